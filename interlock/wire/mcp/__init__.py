"""The Model Context Protocol as state machines.

`downstream` is the client's side of a connection and `upstream` is one server's. A request travels between
them as a call (`calls`), and is translated where the two speak different eras (`eras`, `handshake`,
`translation`). `names` and `listing` show several servers as one.

Nothing here waits, or touches a clock, a file or a socket. Messages come in as method calls and leave through
callbacks, and a timeout is asked of the caller, through `Later`. `interlock.proxy` supplies both.
"""
