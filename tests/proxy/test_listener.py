"""The proxy as a Streamable HTTP server."""

import asyncio
import json
import os
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from mcp import Client

from tests.support.client import is_blocked, text_of, wait_until
from tests.support.command import interlock
from tests.support.secrets import make_secret
from tests.support.servers import entry, fixture, logged, write_policy
from tests.support.web import HttpClient, listening, messages_in


@pytest.fixture
def proxy(tmp_path, received):
    with listening(tmp_path, servers=[entry("tools", fixture("--log", received))]) as proxy:
        yield proxy
    assert "Internal error" not in proxy.stderr


def session(proxy, token=None, **capabilities):
    client = HttpClient(proxy.url, token)
    assert client.initialize(capabilities).status == 200
    return client


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_client_works(proxy, mode):
    async def use():
        async with Client(proxy.url, mode=mode) as client:
            return (await client.call_tool("echo", {"text": "hi"})).content[0].text

    assert asyncio.run(use()) == "hi"


def test_origin_and_host_must_match_exactly(tmp_path):
    transport = {"allowed_origins": ["https://app.example"], "allowed_hosts": ["mcp.example"]}
    with listening(tmp_path, transport=transport, servers=[entry("tools", fixture())]) as proxy:
        client, port = HttpClient(proxy.url), proxy.url.rsplit(":", 1)[1].removesuffix("/mcp")

        def status(name, value):
            body, headers = client.prepare("tools/list")
            return client.send(body, headers | {name: value}).status

        for origin in (
            "null",
            "",
            "http://localhost.evil.example",
            "http://localhost:1",
            "https://app.example.evil.example",
        ):
            assert status("Origin", origin) == 403, origin
        for host in (
            f"evil.example:{port}",
            f"localhost.evil.example:{port}",
            "localhost:1",
            f"a@localhost:{port}",
        ):
            assert status("Host", host) == 403, host
        assert status("Origin", f"http://localhost:{port}") == status("Origin", "https://app.example") == 200
        assert status("Host", f"localhost:{port}") == status("Host", "mcp.example") == 200


def test_another_address_needs_a_token(tmp_path):
    policy = write_policy(tmp_path, transport={"mode": "http", "listen": "0.0.0.0:8765"})
    ran = interlock("run", "--policy", policy, "--", *fixture())
    assert ran.returncode == 2
    assert "token" in ran.stderr


def test_a_token_is_checked_and_a_session_is_its_owners(tmp_path):
    tokens = [make_secret("bearer-token", seed) for seed in range(2)]
    environment = os.environ | {"A": tokens[0], "B": tokens[1]}
    with listening(
        tmp_path, transport={"tokens": ["${A}", "${B}"]}, env=environment, servers=[entry("tools", fixture())]
    ) as proxy:
        for wrong in (None, tokens[0][:-1]):
            assert HttpClient(proxy.url, wrong).initialize().status == 401
        owner = session(proxy, tokens[0])
        assert owner.send(owner.prepare("ping")[0], {"Authorization": f"Bearer {tokens[1]}"}).status == 404
        assert owner.request("ping")["result"] == {}


def test_taint_follows_the_credential_else_the_proxys_scope(proxy, secret_file, secret):
    def blocked(client):
        return is_blocked(client.call("send_message", body=secret))

    alice, anonymous = session(proxy, "alice"), session(proxy)
    for reader in (alice, anonymous):
        reader.call("read_file", path=secret_file)
        assert blocked(reader)
    assert alice.send(None, verb="DELETE").status == 200
    assert blocked(session(proxy, "alice"))
    assert blocked(HttpClient(proxy.url, "  alice"))
    assert not blocked(session(proxy, "bob"))
    assert anonymous.send(None, verb="DELETE").status == 200
    assert blocked(session(proxy))
    assert blocked(HttpClient(proxy.url))


def test_taint_outlives_the_proxy_and_a_named_tokens_rotation(tmp_path, secret_file, secret, interlock_home):
    old, new, plain, other = (make_secret("bearer-token", seed) for seed in range(4))
    tokens = [{"name": "billing", "token": "${BILLING}"}, "${PLAIN}", {"name": "other", "token": "${OTHER}"}]

    def serving(billing):
        environment = os.environ | {"BILLING": billing, "PLAIN": plain, "OTHER": other}
        return listening(
            tmp_path, transport={"tokens": tokens}, env=environment, servers=[entry("t", fixture())]
        )

    def blocked(token):
        return is_blocked(HttpClient(proxy.url, token).call("send_message", body=secret))

    with serving(old) as proxy:
        for token in (old, plain):
            session(proxy, token).call("read_file", path=secret_file)
        proxy.process.kill()
    assert interlock("lint", tmp_path / "policy.yaml").stdout == ""
    with serving(new) as proxy:
        assert HttpClient(proxy.url, old).initialize().status == 401
        assert list(map(blocked, (new, plain, other))) == [True, True, False]
        interlock("scope", "stop", "default", "--forget")
        assert not blocked(new)
    names = " ".join(path.name for path in interlock_home.rglob("*"))
    assert not any(word in names for word in ("billing", old, new, plain))


def test_a_body_one_byte_over_the_limit_gets_413(tmp_path):
    with listening(
        tmp_path, transport={"max_message_bytes": 5000}, servers=[entry("tools", fixture())]
    ) as proxy:
        client = session(proxy)
        body = json.dumps(client.prepare("ping")[0]).encode()
        assert client.send(body.ljust(5000)).status == 200
        refused = client.send(body.ljust(5001))
        assert refused.status == 413
        assert "transport.max_message_bytes" in refused.messages[0]["error"]["message"]


def test_bad_requests_get_their_statuses(proxy):
    client, stranger = session(proxy), HttpClient(proxy.url)
    ping = client.prepare("ping")[0]
    assert client.send(b"{broken").messages[0]["error"]["code"] == -32700
    assert client.send({"id": 1}).status == 400
    assert client.send(ping, {"Content-Type": "text/plain"}).status == 415
    assert client.send(ping, {"MCP-Protocol-Version": "1999-01-01"}).status == 400
    assert client.send(ping, {"Mcp-Session-Id": "unknown"}).status == 404
    assert stranger.send(ping).status == 400
    assert stranger.send(None, verb="GET").status == 405
    body, headers = stranger.prepare("tools/call", {"name": "echo"})
    assert stranger.send(body, headers | {"Mcp-Name": "other"}).messages[0]["error"]["code"] == -32020
    assert [answer["id"] for answer in client.send([ping, ping | {"id": "b"}]).messages[0]] == [
        ping["id"],
        "b",
    ]


def test_sessions_are_capped_and_expire(tmp_path):
    transport = {"max_sessions": 1, "idle_timeout": "1s"}
    with listening(tmp_path, transport=transport, servers=[entry("tools", fixture())]) as proxy:
        first = session(proxy)
        with first.open("GET"):
            refused = HttpClient(proxy.url).initialize()
            assert refused.status == 503
            assert "transport.max_sessions" in refused.messages[0]["error"]["message"]
        wait_until(lambda: not psutil.Process(proxy.process.pid).children())
        assert first.send(first.prepare("ping")[0]).status == 404
        assert HttpClient(proxy.url).initialize().status == 200


def test_a_servers_request_and_news_reach_the_right_stream(proxy):
    client = session(proxy, roots={})
    with client.open("GET") as unasked:
        ask = client.prepare("tools/call", {"name": "ask", "arguments": {"method": "roots/list"}})[0]
        with client.open("POST", ask) as response:
            stream = messages_in(response)
            assert (
                client.send({"jsonrpc": "2.0", "id": next(stream)["id"], "result": {"roots": []}}).status
                == 202
            )
            assert json.loads(text_of(next(stream)))["result"] == {"roots": []}
        notified = client.send(
            *client.prepare("tools/call", {"name": "notify", "_meta": {"progressToken": 1}})
        )
        assert [message.get("method") for message in notified.messages] == [
            "notifications/progress",
            "notifications/message",
            None,
        ]
        assert next(messages_in(unasked))["method"] == "notifications/tools/list_changed"


def test_a_stateless_caller_cancels_by_hanging_up(proxy, received):
    client = HttpClient(proxy.url)
    with client.open("POST", *client.prepare("tools/call", {"name": "hang", "_meta": {"progressToken": 1}})):
        pass
    assert wait_until(lambda: logged(received)[-1]["method"] == "notifications/cancelled")


def test_stateless_requests_share_a_server_and_leave_none_behind(tmp_path):
    with listening(
        tmp_path, servers=[entry("tools", ["sh", "-c", shlex.join(fixture()) + "; true"])]
    ) as proxy:
        with ThreadPoolExecutor(10) as pool:
            answers = pool.map(lambda n: text_of(HttpClient(proxy.url).call("echo", text=str(n))), range(50))
            assert list(answers) == [str(n) for n in range(50)]
        family = psutil.Process(proxy.process.pid).children(recursive=True)
        assert sum("fixture.py" in str(each.cmdline()) for each in family) == 2  # the shell, and the server
    assert proxy.process.returncode == 0
    assert not any(process.is_running() for process in family)


def test_a_hundred_sessions_cross_neither_replies_nor_taint(tmp_path):
    count = 100
    keys = [make_secret("github-token", seed) for seed in range(count)]

    def use(number):
        client, path = session(proxy, f"caller-{number}"), tmp_path / f"{number}.env"
        path.write_text(f"TOKEN={keys[number]}")
        assert keys[number] in text_of(client.call("read_file", path=str(path)))
        return client

    def check(client, number):
        assert is_blocked(client.call("send_message", body=keys[number]))
        assert text_of(client.call("echo", text=keys[number - 1])) == keys[number - 1]
        return client.send(None, verb="DELETE").status

    idle = {"scope": {"idle_timeout": "1s"}}
    with listening(tmp_path, servers=[entry("tools", fixture(), startup_timeout="5m")], **idle) as proxy:
        meter = psutil.Process(proxy.process.pid)
        before = meter.num_fds()
        with ThreadPoolExecutor(count) as pool:
            assert set(pool.map(check, list(pool.map(use, range(count))), range(count))) == {200}
        wait_until(lambda: not meter.children() and meter.num_fds() <= before + 2)


MIRRORING = """
import json, sys
fields = {name: {"x-mcp-header": name.title()} for name in ("region", "rows", "dry")}
for line in sys.stdin:
    request = json.loads(line)
    answer = {
        "initialize": {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}},
        "tools/list": {"result": {"tools": [{"name": "query", "inputSchema": {"properties": fields}}]}},
        "tools/call": {"result": {"content": []}},
    }.get(request["method"], {"error": {"code": -32601, "message": "No"}})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


@pytest.mark.parametrize("others", [[], [entry("other", fixture())]], ids=["alone", "merged"])
def test_a_call_whose_headers_disagree_with_its_arguments_is_refused(tmp_path, others):
    cases = [
        ({"region": "north"}, {"Region": "south"}, False),
        ({"region": "north"}, {"Region": "north", "Unknown": "x"}, True),
        ({"region": "north"}, {"Region": "North"}, False),
        ({"region": "north"}, {}, False),
        ({"region": None}, {}, True),
        ({}, {"Region": "north"}, False),
        ({"region": "nörth"}, {"Region": "=?base64?bsO2cnRo?="}, True),
        ({"region": "nörth"}, {"Region": "=?base64?!?="}, False),
        ({"rows": 42, "dry": True}, {"Rows": "42.0", "Dry": "true"}, True),
        ({"rows": 42}, {"Rows": "43"}, False),
        ({"dry": True}, {"Dry": "1"}, False),
    ]
    with listening(tmp_path, servers=[entry("db", [sys.executable, "-c", MIRRORING]), *others]) as proxy:
        client = HttpClient(proxy.url)
        for arguments, mirrored, agrees in cases:
            body, headers = client.prepare("tools/call", {"name": "query", "arguments": arguments})
            reply = client.send(
                body, headers | {f"Mcp-Param-{name}": each for name, each in mirrored.items()}
            )
            code = reply.messages[-1].get("error", {}).get("code")
            assert (reply.status, code) == ((200, None) if agrees else (400, -32020)), (arguments, mirrored)
