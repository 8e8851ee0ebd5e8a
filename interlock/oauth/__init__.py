"""Signing in to remote servers, by MCP's authorization specification.

`sign_in` is what `interlock login` does, and `grants` keeps what it gets and refreshes it for the proxy.
Both go through `authorization`, which finds a server's authorization server and talks to it. Authlib words
those requests, and aiohttp sends them, so that they take the same proxy and trust the same roots as the rest.
"""
