"""One engine for many processes: a background process on a private socket, and its members."""
