"""`interlock run`: the pipes, processes and sockets around the protocol code in `interlock.wire.mcp`."""
