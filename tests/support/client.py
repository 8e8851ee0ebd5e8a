"""A small raw MCP client on stdio, which shows exactly what is on the wire.

with proxied("--name", "tools", "--", *fixture()) as client:
    client.initialize()
    assert text_of(client.call("echo", text="hi")) == "hi"
"""

import itertools
import json
import queue
import subprocess
import threading
import time

from tests.support.command import INTERLOCK

TIMEOUT = 90
MODERN = "2026-07-28"


def modern_meta(capabilities=None):
    return {
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": capabilities or {},
    }


def text_of(response):
    """The text blocks of a tool call's response."""
    return "".join(block.get("text", "") for block in response["result"]["content"])


def is_blocked(response):
    return bool(response.get("result", {}).get("isError")) and "Blocked by Interlock" in text_of(response)


def wait_until(condition, timeout=TIMEOUT):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition did not come true in time"
        time.sleep(0.02)
    return value


class RawClient:
    """`handlers` answers a server's requests by method. `meta`, if set, goes into every request."""

    def __init__(self, argv, *, handlers=None, meta=None, **popen_options):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            [*map(str, argv)], stdin=pipe, stdout=pipe, stderr=pipe, **popen_options
        )
        self.handlers = handlers or {}
        self.meta = meta
        self.received = []
        self.stderr = ""
        self._unread = []
        self._lines = queue.SimpleQueue()
        self._ids = itertools.count(1)
        self._threads = [
            threading.Thread(target=target, daemon=True) for target in (self._read, self._read_log)
        ]
        for thread in self._threads:
            thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """Hang up and return the exit status. After this, `stderr` is complete."""
        try:
            self.process.stdin.close()
            self.process.wait(TIMEOUT)
        except BrokenPipeError:
            pass
        finally:
            self.process.kill()
        for thread in self._threads:
            thread.join(TIMEOUT)
        return self.process.wait()

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def notify(self, method, params=None):
        self.send({"jsonrpc": "2.0", "method": method} | ({} if params is None else {"params": params}))

    def start(self, method, params=None):
        """Send a request without waiting, and return its id."""
        params = dict(params or {})
        if self.meta:
            params["_meta"] = self.meta | params.get("_meta", {})
        request_id = next(self._ids)
        self.send({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
        return request_id

    def expect(self, wanted):
        """The first unread message that has this method, or that this function accepts."""
        accepts = wanted if callable(wanted) else lambda message: message.get("method") == wanted
        for message in self._unread:
            if accepts(message):
                self._unread.remove(message)
                return message
        while True:
            line = self._lines.get(timeout=TIMEOUT)
            assert line is not None, f"the connection ended; stderr:\n{self.stderr}"
            message = json.loads(line)
            self.received.append(message)
            if accepts(message):
                return message
            if "id" in message and (handler := self.handlers.get(message.get("method"))):
                self.send({"jsonrpc": "2.0", "id": message["id"], "result": handler(message.get("params"))})
            else:
                self._unread.append(message)

    def response(self, request_id):
        return self.expect(lambda message: "method" not in message and message.get("id") == request_id)

    def request(self, method, params=None):
        return self.response(self.start(method, params))

    def initialize(self, version="2025-11-25", capabilities=None):
        info = {"name": "test", "version": "1"}
        params = {"protocolVersion": version, "capabilities": capabilities or {}, "clientInfo": info}
        response = self.request("initialize", params)
        self.notify("notifications/initialized")
        return response

    def call(self, tool, /, **arguments):
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    def tool_names(self):
        return [tool["name"] for tool in self.request("tools/list")["result"]["tools"]]

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(None)

    def _read_log(self):
        with self.process.stderr as lines:
            for line in lines:
                self.stderr += line.decode(errors="replace")


def proxied(*arguments, **options):
    """A client of `interlock run ARGUMENTS`."""
    sensor = () if "--sensor" in arguments else ("--sensor", "disabled")
    return RawClient([INTERLOCK, "run", *sensor, *arguments], **options)
