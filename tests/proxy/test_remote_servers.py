"""The proxy as a Streamable HTTP client."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.client import is_blocked, modern_meta, proxied, text_of
from tests.support.needs import SDK1_PYTHON
from tests.support.servers import FOLDER, entry, fixture, write_policy
from tests.support.web import HttpClient, listening, serving


class Handler(BaseHTTPRequestHandler):
    """A legacy server. `server.status` makes it refuse everything."""

    def reply(self, status, body="", **headers):
        self.send_response(status)
        for name, value in ({"Content_Type": "application/json"} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_POST(self):
        mock, message = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        mock.seen.append((message, self.headers))
        answer = {"jsonrpc": "2.0", "id": message.get("id")}
        if mock.status:
            self.reply(mock.status, "<html>No.</html>", Location="http://127.0.0.1:1/")
        elif self.path == "/moved":
            self.reply(307, Location="/mcp")
        elif message["method"] == "initialize":
            result = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "mock"},
            }
            self.reply(200, json.dumps(answer | {"result": result}), Mcp_Session_Id=mock.session)
        elif self.headers["Mcp-Session-Id"] != mock.session:
            self.reply(404 if self.headers["Mcp-Session-Id"] else 400)
        elif "id" not in message:
            self.reply(202)
        else:
            mock.pending = json.dumps(answer | {"result": {"content": [{"type": "text", "text": mock.text}]}})
            self.answer(message["params"].get("name"))

    def answer(self, tool):
        if tool in ("interrupted", "dropped"):
            self.reply(
                200,
                "id: 7\r\nretry: 10\r\ndata:\r\n\r\n" * (tool == "interrupted"),
                Content_Type="text/event-stream",
            )
        else:
            self.reply(200, self.server.pending)

    def do_GET(self):
        if self.headers["Last-Event-ID"] == "7":
            self.reply(200, f"data: {self.server.pending}\n\n", Content_Type="text/event-stream")
        else:
            self.reply(405)

    def do_DELETE(self):
        self.server.deleted = self.headers["Mcp-Session-Id"]
        self.reply(200)

    def log_message(self, *_):
        pass


@pytest.fixture
def mock():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.status, server.session, server.text = [], 0, "first", "done"
        server.url = f"http://127.0.0.1:{server.server_port}/mcp"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def modern_url():
    with serving([sys.executable, str(FOLDER / "conformance.py")]) as url:
        yield url


def remote(folder, url, *others, **options):
    return proxied("--policy", write_policy(folder, servers=[{"id": "far", "url": url}, *others]), **options)


@pytest.mark.parametrize(
    ("status", "words"), [(401, "`headers`"), (404, "Streamable HTTP"), (307, "redirect"), (500, "HTTP 500")]
)
def test_a_refusing_server_is_an_error_and_not_an_empty_list(tmp_path, mock, status, words):
    mock.status = status
    with remote(tmp_path, mock.url) as client:
        assert words in client.initialize()["error"]["message"]
        assert words in client.request("tools/list")["error"]["message"]


def test_a_refusing_server_among_others_is_reported(tmp_path, mock):
    mock.status = 401
    with remote(tmp_path, mock.url, entry("near", fixture())) as client:
        assert "'far' answered HTTP 401" in client.initialize()["result"]["instructions"]
        assert "echo" in client.tool_names()
        assert "'far' answered HTTP 401" in client.call("far_away")["error"]["message"]
    assert client.stderr.count("'far' answered HTTP 401") == 1


def test_a_dead_session_is_replaced_and_the_taint_kept(tmp_path, mock, secret):
    with remote(tmp_path, mock.url) as client:
        client.initialize()
        mock.text = f"token: {secret}"
        client.call("read")
        mock.session, mock.text = "second", "done"
        calls = [client.start("tools/call", {"name": "any"}) for _ in range(5)]
        assert [text_of(client.response(call)) for call in calls] == ["done"] * 5
        assert is_blocked(client.call("send", body=secret))
    assert [message["method"] for message, _ in mock.seen].count("initialize") == 2
    assert mock.seen[-1][1]["MCP-Protocol-Version"] == "2025-06-18"
    assert mock.deleted == "second"


def test_a_stream_that_ends_early_is_resumed_or_else_fails(tmp_path, mock):
    with remote(tmp_path, mock.url.replace("/mcp", "/moved"), meta=modern_meta()) as client:
        assert text_of(client.call("interrupted")) == "done"
        assert "without an answer" in client.call("dropped")["error"]["message"]


def test_configured_headers_go_out_and_the_clients_token_does_not(tmp_path, mock):
    options = ["--url-env", "ADDRESS", "--header-env", "X-Key=KEY"]
    with listening(tmp_path, *options, env=os.environ | {"ADDRESS": mock.url, "KEY": "configured"}) as proxy:
        client = HttpClient(proxy.url, "the-clients-own")
        client.initialize()
        assert text_of(client.call("any")) == "done"
    assert {(headers["X-Key"], headers["Authorization"]) for _, headers in mock.seen} == {
        ("configured", None)
    }


def test_a_stdio_clients_arguments_are_mirrored_into_headers(tmp_path, modern_url):
    with remote(tmp_path, modern_url, meta=modern_meta()) as client:
        assert text_of(client.call("mirrored", region=" nördlich ")) == " nördlich "


def test_a_renamed_tool_gets_matching_headers(tmp_path, modern_url):
    with remote(tmp_path, modern_url, {"id": "copy", "url": modern_url}, meta=modern_meta()) as client:
        assert text_of(client.call("copy__mirrored", region="north")) == "north"


def test_a_secret_in_a_forwarded_header_is_blocked(tmp_path, modern_url, secret_file, secret):
    with listening(tmp_path, servers=[{"id": "far", "url": modern_url}, entry("near", fixture())]) as proxy:
        client = HttpClient(proxy.url)
        client.call("read_file", path=secret_file)
        body, headers = client.prepare("tools/call", {"name": "test_simple_text"})
        assert is_blocked(client.send(body, headers | {"Mcp-Param-Note": secret}).messages[-1])


@pytest.mark.needs("mcp1")
@pytest.mark.parametrize("meta", [None, modern_meta()], ids=["legacy", "modern"])
def test_a_server_on_the_first_sdk_serves_both_eras(tmp_path, meta):
    script = (
        "import sys; from mcp.server.fastmcp import FastMCP; server = FastMCP(port=int(sys.argv[1])); "
        "server.add_tool(lambda: 'hello', name='greet'); server.run('streamable-http')"
    )
    with serving([SDK1_PYTHON, "-c", script]) as url, remote(tmp_path, url, meta=meta) as client:
        assert "result" in (client.request("server/discover") if meta else client.initialize())
        assert text_of(client.call("greet")) == "hello"
