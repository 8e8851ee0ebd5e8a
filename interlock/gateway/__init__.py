"""The gateway: an enclosure's only way out. It reads TLS, holds what is sent, and asks a judge.

`server.Gateway` is handed listening sockets. `judge` is all that it knows of the engine, and `judging`
answers it from a session. `authority` is the run's certificate authority, and `network` the way out to real
hosts. The other modules each relay one protocol.
"""
