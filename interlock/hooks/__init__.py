"""The way in for a coding client's built-in tools.

The client runs `relay` before and after each tool. That passes the event over a Unix socket to a `daemon`,
which keeps a session warm. There `handler` has it judged, and `dialects` and `editors` know each client's
JSON. The daemon reads the clients' settings and the files that a prompt mentions, and runs no tool.
"""
