"""`interlock run`: the event loop, pipes and sockets around the protocol in `interlock.wire.mcp`.

To follow a call from the wire to the engine, read `connection` and then `upstream`. `listener` and `sessions`
serve clients over HTTP; `child` and `remote` carry messages to servers; `aggregator` shows several servers as
one. All that waits or keeps time for MCP is here. Nothing is decided here: each message goes to the session.
"""
