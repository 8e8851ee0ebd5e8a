"""Judge what processes do on their own: sockets and opened files, live or from a capture."""
