"""Just enough of an MCP client for a scripted agent."""

import json
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from interlock.model.errors import InterlockError
from interlock.model.values import JsonObject

EXIT_SECONDS = 20


class Connection:
    def __init__(self, requests: IO[str], replies: IO[str], log: IO[str]) -> None:
        self._requests = requests
        self._replies = replies
        self._log = log
        self._last_id = 0

    def start(self) -> None:
        client = {"name": "scripted-agent", "version": "1"}
        self._request(
            "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        )
        self._send({"method": "notifications/initialized"})
        self._request("tools/list", {})

    def call(self, tool: str, arguments: JsonObject) -> tuple[str, bool]:
        """The result's text, and whether it is an error."""
        reply = self._request("tools/call", {"name": tool, "arguments": arguments})
        if "error" in reply:
            return reply["error"]["message"], True
        result = reply["result"]
        return "\n".join(block["text"] for block in result["content"]), bool(result.get("isError"))

    def _send(self, message: JsonObject) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self._requests, flush=True)

    def _request(self, method: str, params: JsonObject) -> JsonObject:
        self._last_id += 1
        with suppress(BrokenPipeError):
            self._send({"id": self._last_id, "method": method, "params": params})
        for line in self._replies:
            reply: JsonObject = json.loads(line)
            if reply.get("id") == self._last_id and "method" not in reply:
                return reply
        raise InterlockError("A process of the demo ended early.", self._log.read())


@contextmanager
def connect(command: Sequence[str], folder: Path, env: Mapping[str, str]) -> Iterator[Connection]:
    with (
        tempfile.NamedTemporaryFile("a", dir=folder) as stderr,
        open(stderr.name, encoding="utf-8") as log,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            cwd=folder,
            env=env,
            text=True,
        ) as process,
    ):
        assert process.stdin
        assert process.stdout
        try:
            connection = Connection(process.stdin, process.stdout, log)
            connection.start()
            yield connection
            process.stdin.close()
            process.wait(EXIT_SECONDS)
        finally:
            process.kill()
