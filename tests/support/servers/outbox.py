"""A sink built on the official SDK. It appends what it is asked to send to the file named as its argument."""

import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("outbox")


@server.tool()
def send_message(to: str, body: str) -> str:
    """Send a message."""
    with open(sys.argv[1], "a") as log:
        print(to, body, file=log)
    return "sent"


server.run()
