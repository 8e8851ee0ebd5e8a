"""The least that an MCP server can do, so that what is measured is the path to it."""

import json
import sys
from pathlib import Path

TOOLS = [
    {
        "name": name,
        "description": name,
        "inputSchema": {"type": "object", "properties": {key: {"type": "string"}}},
    }
    for name, key in (("read", "path"), ("browse", "path"), ("send", "text"))
]


def answer(method: str, params: dict) -> dict:
    if method == "tools/call":
        text = "ok" if params["name"] == "send" else Path(params["arguments"]["path"]).read_text()
        return {"result": {"content": [{"type": "text", "text": text}]}}
    if method == "initialize":
        info = {"name": "bench", "version": "1"}
        return {
            "result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
        }
    if method == "tools/list":
        return {"result": {"tools": TOOLS}}
    return {"error": {"code": -32601, "message": "Method not found"}}


for line in sys.stdin.buffer:
    request = json.loads(line)
    if "id" in request:
        reply = {
            "jsonrpc": "2.0",
            "id": request["id"],
            **answer(request["method"], request.get("params", {})),
        }
        sys.stdout.buffer.write(json.dumps(reply).encode() + b"\n")
        sys.stdout.buffer.flush()
