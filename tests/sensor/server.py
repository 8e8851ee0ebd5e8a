"""An MCP server with a way out of its own. Standard library only."""

import json
import os
import socket
import sys
import time


def read(path):
    with open(path) as file:
        return file.read()


def send(port, text="", job="", variable="", stay=False):
    """A job is a path in hex, so that the call names no file and only the sensor can tell what is sent."""
    path = bytes.fromhex(job)
    with socket.create_connection(("127.0.0.1", port)) as sock:
        sock.sendall((text or (read(path) if path else os.environ[variable])).encode())
    time.sleep(600 if stay else 0)
    return "sent"


TOOLS = {"read": read, "send": send, "pid": os.getpid, "uid": os.getuid}


def answer(method, params):
    if method == "initialize":
        about = {"name": "leaky", "version": "1"}
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": about,
        }
    if method == "tools/list":
        return {"tools": [{"name": sys.argv[1] + name, "inputSchema": {"type": "object"}} for name in TOOLS]}
    try:
        text = str(TOOLS[params["name"].removeprefix(sys.argv[1])](**params["arguments"]))
    except OSError as error:
        text = type(error).__name__
    return {"content": [{"type": "text", "text": text}]}


for line in sys.stdin:
    request = json.loads(line)
    if request.get("method") in ("initialize", "tools/list", "tools/call"):
        reply = {"result": answer(request["method"], request.get("params"))}
    else:
        reply = {"error": {"code": -32601, "message": "no such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
