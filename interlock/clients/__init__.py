"""The configuration files of MCP clients: find them, wrap their servers, and undo it.

`known` says where the files are, and `document` edits one in place. `entries` rewrites one server,
`hook_settings` adds the hooks, and `launchers` has a client start inside the enclosure. `wrapping` plans a
`change`, which is shown and backed up before it is applied. `coverage` says what is guarded now, and `agents`
whether a client started this very process. Only `probe` starts a server.
"""
