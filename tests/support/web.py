"""`interlock run` as an HTTP listener, and a raw client for it."""

import contextlib
import http.client
import itertools
import json
import re
import socket
import subprocess
from urllib.parse import urlsplit

from tests.support.client import MODERN, TIMEOUT, modern_meta, proxied, wait_until
from tests.support.servers import write_policy


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(argv):
    """Run an HTTP server that takes its port as its last argument, and yield its URL."""
    port = free_port()

    def is_up():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(
        [*argv, str(port)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            wait_until(is_up)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()


@contextlib.contextmanager
def listening(folder, *arguments, transport=(), env=None, **policy):
    """Yield the proxy's RawClient, for its `process` and `stderr`, with its `url` added."""
    settings = {"mode": "http", "listen": f"127.0.0.1:{free_port()}", **dict(transport)}
    with proxied(
        "--policy", write_policy(folder, transport=settings, **policy), *arguments, env=env
    ) as proxy:
        try:
            wait_until(lambda: "Listening on" in proxy.stderr or proxy.process.poll() is not None)
            assert "Listening on" in proxy.stderr, proxy.stderr
            proxy.url = re.search(r"Listening on (\S+)", proxy.stderr)[1]
            yield proxy
        finally:
            proxy.process.terminate()


class HttpClient:
    """Legacy after `initialize`, and stateless until then."""

    def __init__(self, url, token=None):
        self._address = urlsplit(url)
        self._ids = itertools.count(1)
        self.headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    @contextlib.contextmanager
    def open(self, verb, body=None, headers=()):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with contextlib.closing(
            http.client.HTTPConnection(self._address.netloc, timeout=TIMEOUT)
        ) as connection:
            connection.request(verb, self._address.path, data, self.headers | dict(headers))
            with connection.getresponse() as response:
                yield response

    def send(self, body, headers=(), verb="POST"):
        """The response, with its JSON-RPC messages as `messages`."""
        with self.open(verb, body, headers) as response:
            response.messages = list(messages_in(response))
        return response

    def initialize(self, capabilities=None):
        params = {
            "protocolVersion": "2025-11-25",
            "capabilities": capabilities or {},
            "clientInfo": {"name": "test", "version": "1"},
        }
        response = self.send({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})
        if session := response.getheader("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
            assert self.send({"jsonrpc": "2.0", "method": "notifications/initialized"}).status == 202
        return response

    def prepare(self, method, params=None):
        """A request's body and headers."""
        params, headers = dict(params or {}), {}
        if "Mcp-Session-Id" not in self.headers:
            params["_meta"] = modern_meta() | params.get("_meta", {})
            headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": method}
            headers |= {"Mcp-Name": params["name"]} if "name" in params else {}
        return {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}, headers

    def request(self, method, params=None):
        return self.send(*self.prepare(method, params)).messages[-1]

    def call(self, tool, /, **arguments):
        return self.request("tools/call", {"name": tool, "arguments": arguments})


def messages_in(response):
    if "text/event-stream" in response.getheader("Content-Type", ""):
        yield from (json.loads(line[5:]) for line in response if line.startswith(b"data:"))
    elif body := response.read():
        yield json.loads(body)
