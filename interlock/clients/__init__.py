"""The configuration files of MCP clients: find them, wrap their servers, and undo it."""
