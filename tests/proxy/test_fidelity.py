"""Whatever is not blocked arrives unchanged."""

import asyncio
import base64
import json
import os
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from tests.support.client import RawClient, modern_meta, proxied, text_of, wait_until
from tests.support.command import INTERLOCK
from tests.support.servers import FOLDER, entry, fixture, logged, npm_server, write_policy


@pytest.fixture(params=["alone", "merged"])
def client(request, tmp_path, received):
    others = [entry("other", fixture("--tools", "other"))] if request.param == "merged" else []
    policy = write_policy(tmp_path, servers=[entry("main", fixture("--log", received)), *others])
    with proxied("--policy", policy) as client:
        client.initialize()
        yield client


def test_unknown_fields_and_pictures_pass(client, received):
    picture = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4).decode()
    blocks = [
        {"type": "image", "data": picture, "mimeType": "image/png", "x-vendor": None},
        {"type": "text", "text": f"data:image/png;base64,{picture}"},
        {"type": "hologram"},
    ]
    result = {"content": blocks, "_meta": {"vendor": "text"}, "extra": [1, 2.5]}
    params = {"name": "result", "arguments": {"result": result}, "_meta": {"progressToken": "p"}, "x": {}}
    client.send({"jsonrpc": "2.0", "id": "mine", "method": "tools/call", "params": params, "trace": 7})
    assert client.response("mine") == {"jsonrpc": "2.0", "id": "mine", "result": result}
    assert logged(received)[-1]["params"] == params
    assert logged(received)[-1]["trace"] == 7


def test_odd_numbers_and_strings_keep_their_spelling(client, received):
    odd = f'[1.10,1e999,0.{"123456789" * 5},{"9" * 60},"\\ud800"]'
    params = f'{{"name":"echo","arguments":{{"odd":{odd}}}}}'
    client.send(f'{{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{params}}}'.encode())
    assert "isError" not in client.response("x")["result"]
    assert odd in received.read_text()
    answer = client.call("raw", line='{"jsonrpc":"2.0","id":$ID,"result":{"odd":' + odd + "}}")
    assert answer["result"]["odd"] == json.loads(odd)


def test_notifications_during_a_call_arrive_in_order(client):
    client.request("tools/call", {"name": "notify", "_meta": {"progressToken": "mine"}})
    progress, log, change, _ = client.received[-4:]
    assert progress["params"]["progressToken"] == "mine"
    assert (log["method"], change["method"]) == ("notifications/message", "notifications/tools/list_changed")


def test_a_tool_added_later_is_announced_and_can_be_called(client):
    client.tool_names()
    client.call("add_tool", name="fresh")
    client.expect("notifications/tools/list_changed")
    assert text_of(client.call("fresh")) == "fixture"


@pytest.mark.parametrize("size", [200 * 1024, 3 * 1024 * 1024])
def test_a_long_line_arrives_whole(client, size):
    text = "some words " * (size // 11)
    assert text_of(client.call("echo", text=text)) == text


def test_a_slow_call_holds_up_no_other(client):
    client.start("tools/call", {"name": "hang"})
    calls = {
        client.start("tools/call", {"name": "echo", "arguments": {"text": str(n)}}): str(n)
        for n in range(300)
    }
    assert {call: text_of(client.response(call)) for call in calls} == calls
    client.process.terminate()


def test_bad_lines_get_errors_and_the_session_goes_on(client):
    for line in (b"not json", b"\xff\xfe", b"7", b"[]", b'{"id":null,"method":"ping"}', b"{}"):
        client.send(line)
        assert client.response(None)["error"]["code"] in (-32700, -32600), line
    client.send(
        b'{"jsonrpc":"2.0","id":"deep","method":"ping","params":' + b"[" * 50_000 + b"]" * 50_000 + b"}"
    )
    assert "200 levels" in client.response("deep")["error"]["message"]
    client.send(b'\r\n\xef\xbb\xbf{"jsonrpc":"2.0","id":"marked","method":"ping"}\r')
    assert client.response("marked")["result"] == {}


def test_a_broken_answer_fails_its_call_alone(client):
    for line in ('{"jsonrpc":"2.0","id":$ID,"result":{"cut', '{"jsonrpc":"2.0","id":$ID}'):
        assert "sent an answer that was refused" in client.call("raw", line=line)["error"]["message"]
    assert text_of(client.call("echo", text="still here")) == "still here"


def test_an_oversize_message_is_refused_by_name_in_both_directions(tmp_path):
    policy = write_policy(tmp_path, transport={"max_message_bytes": 100_000})
    with proxied("--policy", policy, "--", *fixture()) as client:
        client.initialize()
        for refused in (client.call("echo", text="x" * 100_000), client.call("big", size=100_000)):
            assert "100000 bytes (transport.max_message_bytes)" in refused["error"]["message"]
        assert len(text_of(client.call("big", size=99_000))) == 99_000


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_the_handshake_is_the_servers_own(version):
    with RawClient(fixture()) as direct, proxied("--", *fixture()) as guarded:
        assert guarded.initialize(version) == direct.initialize(version)


@pytest.mark.parametrize("probe", ["error", "exit", "silence"])
def test_a_modern_client_reaches_a_legacy_server_however_it_takes_the_probe(probe):
    with proxied("--", *fixture("--probe", probe), meta=modern_meta({"elicitation": {}})) as client:
        assert client.request("server/discover")["result"]["supportedVersions"] == ["2026-07-28"]
        assert client.call("echo", text="hi")["result"] == {
            "resultType": "complete",
            "content": [{"type": "text", "text": "hi"}],
        }


@pytest.mark.parametrize("probe", ["error", "exit", "silence"])
def test_a_client_of_both_eras_can_fall_back(probe):
    with proxied("--", *fixture("--probe", probe)) as client:
        assert "error" in client.request("server/discover", {"_meta": modern_meta({"tasks": {}})})
        assert client.initialize("2025-06-18")["result"]["protocolVersion"] == "2025-06-18"
        assert text_of(client.call("whoami")) == "fixture"


def test_files_work_as_stdin_and_stdout(tmp_path):
    lines = [
        {"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": {"name": "whoami"}} for n in range(3)
    ]
    (tmp_path / "in").write_text("\n".join(map(json.dumps, lines)))
    with open(tmp_path / "in") as source, open(tmp_path / "out", "w") as target:
        subprocess.run(
            [INTERLOCK, "run", "--", *fixture()], stdin=source, stdout=target, check=True, timeout=90
        )
    assert [answer["id"] for answer in logged(tmp_path / "out")] == [0, 1, 2]


@pytest.mark.needs("node")
@pytest.mark.parametrize(
    "others", [[], [entry("other", fixture("--tools", "other"))]], ids=["alone", "merged"]
)
def test_the_filesystem_server_gets_the_clients_roots(tmp_path, others):
    (root := tmp_path / "root").mkdir()
    policy = write_policy(tmp_path, servers=[entry("files", npm_server("filesystem")), *others])
    with proxied(
        "--policy", policy, handlers={"roots/list": lambda _: {"roots": [{"uri": root.as_uri()}]}}
    ) as client:
        client.initialize(capabilities={"roots": {}})
        assert wait_until(lambda: str(root) in text_of(client.call("list_allowed_directories")))


@pytest.mark.needs("node")
def test_two_copies_of_a_server_keep_their_prompts_resources_and_tasks_apart(tmp_path):
    servers = [entry(name, npm_server("everything", "stdio"), env={"COPY": name}) for name in ("one", "two")]
    with proxied("--policy", write_policy(tmp_path, servers=servers)) as client:
        client.initialize(capabilities={"tasks": {}})
        assert json.loads(text_of(client.call("get-env")))["COPY"] == "one"
        assert json.loads(text_of(client.call("two__get-env")))["COPY"] == "two"
        assert client.request("prompts/get", {"name": "two__simple-prompt"})["result"]["messages"]
        uris = [resource["uri"] for resource in client.request("resources/list")["result"]["resources"]]
        assert len(uris) == len(set(uris))
        for uri in (uris[0], uris[-1], "demo://two.interlock/resource/dynamic/text/1"):
            assert client.request("resources/read", {"uri": uri})["result"]["contents"][0]["uri"] == uri
        research = {"name": "two__simulate-research-query", "arguments": {"topic": "tea"}, "task": {}}
        task = client.request("tools/call", research)["result"]["task"]["taskId"]
        assert client.request("tasks/get", {"taskId": task})["result"]["taskId"] == task
        client.process.terminate()
    assert "Shadowing: the server 'two' also offers the tool 'echo'" in client.stderr


@pytest.mark.needs("node")
def test_the_filesystem_server_gets_a_modern_clients_roots(tmp_path):
    params = {"name": "list_allowed_directories", "arguments": {}}

    def allowed():
        response = client.request("tools/call", params)
        if asked := response["result"].get("inputRequests"):
            answers = {key: {"roots": [{"uri": tmp_path.as_uri()}]} for key in asked}
            response = client.request(
                "tools/call",
                params | {"requestState": response["result"]["requestState"], "inputResponses": answers},
            )
        return text_of(response)

    with proxied("--", *npm_server("filesystem"), meta=modern_meta({"roots": {}})) as client:
        assert wait_until(lambda: str(tmp_path) in allowed())


def test_a_legacy_client_answers_a_modern_servers_rounds():
    handlers = {
        "elicitation/create": lambda _: {"action": "accept", "content": {"name": "Ada", "color": "teal"}}
    }
    with proxied("--", sys.executable, FOLDER / "conformance.py", handlers=handlers) as client:
        # The SDK's server keeps to the first era that it hears.
        assert "result" in client.request("server/discover", {"_meta": modern_meta()})
        assert (
            client.initialize(capabilities={"elicitation": {}})["result"]["serverInfo"]["name"]
            == "conformance"
        )
        assert "teal" in text_of(client.call("test_input_required_result_multi_round"))
        assert client.request("resources/subscribe", {"uri": "test://watched-resource"})["result"] == {}
        client.call("touch", uri="test://watched-resource")
        assert client.expect("notifications/resources/updated")["params"] == {
            "uri": "test://watched-resource"
        }


def test_the_official_client_hears_a_legacy_server_although_it_went_modern():
    heard = []

    async def hear(message):
        heard.append(message.method)

    async def progress(*_):
        heard.append("progress")

    async def use():
        proxy = StdioServerParameters(command=INTERLOCK, args=["run", "--", *fixture()], env=dict(os.environ))
        async with Client(proxy, message_handler=hear) as client:
            assert client.protocol_version == "2026-07-28"
            await client.call_tool("notify", {}, progress_callback=progress)
            await client.list_tools()

    asyncio.run(use())
    assert {"progress", "notifications/message", "notifications/tools/list_changed"} <= set(heard)
