"""The configuration files of MCP clients: find them, wrap their servers, and undo it.

`known` says where the files are, `document` edits one in place, and `entries` rewrites one server or
hook. `wrapping` plans a `change`, which is shown and backed up before it is applied. Only `probe`
starts a process.
"""
