"""A stdio server whose one tool really runs a command in bash."""

import json
import subprocess
import sys

for line in sys.stdin:
    request = json.loads(line)
    result = {}
    if request.get("method") == "initialize":
        info = {"name": "shell", "version": "1"}
        result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
    elif request.get("method") == "tools/list":
        result = {"tools": [{"name": "run_command", "inputSchema": {"type": "object"}}]}
    elif request.get("method") == "tools/call":
        command = ["bash", "-c", request["params"]["arguments"]["command"]]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        result = {"content": [{"type": "text", "text": f"exit {done.returncode}"}]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
