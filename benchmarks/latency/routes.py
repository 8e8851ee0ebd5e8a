"""The ways of reaching the server that are compared."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
SERVER = [sys.executable, str(HERE / "server.py")]
INTERLOCK = str(Path(sys.executable).with_name("interlock"))
TAGS = "tool_tags: {read: [sensitive_source], send: [external_sink]}\n"
FASTMCP = """
import json, sys
from fastmcp.server import create_proxy
create_proxy(json.loads(sys.argv[1])).run(show_banner=False)
"""


def commands(folder: Path, peers: Path | None) -> dict[str, list[str]]:
    (folder / "default.yaml").write_text(TAGS)
    (folder / "strict.yaml").write_text(f"extends: [strict]\n{TAGS}")

    def interlock(*flags: str, policy: str = "default.yaml") -> list[str]:
        return [INTERLOCK, "run", "--policy", str(folder / policy), *flags, "--", *SERVER]

    routes = {
        "direct": SERVER,
        "relay": [sys.executable, str(HERE / "relay.py"), *SERVER],
        "interlock": interlock(),
        "no sensor": interlock("--confine", "none", "--sensor", "disabled"),
        "recording": interlock("--record", str(folder / "traces")),
        "strict": interlock(policy="strict.yaml"),
        "no scope": interlock("--no-scope"),
    }
    if peers:
        servers = {"bench": {"command": SERVER[0], "args": SERVER[1:]}}
        (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"mcp-gateway": {"servers": servers}}}))
        routes["fastmcp"] = [
            str(peers / "fastmcp/bin/python"),
            "-c",
            FASTMCP,
            json.dumps({"mcpServers": servers}),
        ]
        routes["mcp-gateway"] = [
            str(peers / "mcp-gateway/bin/mcp-gateway"),
            "--mcp-json-path",
            str(folder / "mcp.json"),
        ]
    return routes


class Route:
    def __init__(self, command: list[str], folder: Path, name: str) -> None:
        # A home each, or one route's audit records would be work for the others.
        self.home = folder / name
        homes = {"HOME": str(self.home), "INTERLOCK_HOME": str(self.home)}
        env = {"PATH": os.environ["PATH"], **homes, "FASTMCP_CHECK_FOR_UPDATES": "off"}
        began = time.perf_counter()
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=env,
            cwd=folder,
        )
        self._id = 0
        client = {"name": "bench", "version": "1"}
        self._request(
            "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        )
        self._process.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        listed = self._request("tools/list", {})[1]["tools"]
        self.startup = time.perf_counter() - began
        self._names = {tool["name"].rpartition("_")[2]: tool["name"] for tool in listed}

    def call(self, tool: str, **arguments: str) -> tuple[float, bool]:
        """The round trip in seconds, and whether the call was refused."""
        seconds, result = self._request("tools/call", {"name": self._names[tool], "arguments": arguments})
        return seconds, bool(result.get("isError"))

    def resident_bytes(self) -> int:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self._process.pid)])) * 1024

    def close(self) -> None:
        self._process.stdin.close()
        self._process.wait(60)

    def _request(self, method: str, params: dict) -> tuple[float, dict]:
        self._id += 1
        line = (
            json.dumps({"jsonrpc": "2.0", "id": self._id, "method": method, "params": params}).encode()
            + b"\n"
        )
        began = time.perf_counter()
        self._process.stdin.write(line)
        self._process.stdin.flush()
        while True:
            answer = self._process.stdout.readline()
            seconds = time.perf_counter() - began
            if (reply := json.loads(answer)).get("id") == self._id:
                return seconds, reply["result"]
