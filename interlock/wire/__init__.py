"""Protocols, as state machines: bytes go in, and messages come out.

`http`, `codings`, `dns` and `tls` read traffic that Interlock watches. `lines` and `frames` cut streams into
messages, `mcp` speaks the Model Context Protocol, and `chat` reads the APIs of models. Nothing here touches a
socket, a file or a clock, and nothing here judges.
"""
