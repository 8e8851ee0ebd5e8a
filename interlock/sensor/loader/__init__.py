"""The root process that loads bpf/ and does what only root can.

It runs under the distribution's Python, so it imports only bcc and the standard library, and keeps to what
Python 3.9 has. It judges nothing: interlock/sensor/ is its client.
"""
