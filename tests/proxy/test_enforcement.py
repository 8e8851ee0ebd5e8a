"""Whatever goes to a server is checked, and whatever comes back is ingested."""

import json

import pytest

from tests.support.client import is_blocked, modern_meta, proxied, text_of, wait_until
from tests.support.servers import entry, fixture, logged, write_policy


@pytest.fixture
def client(received, secret_file):
    with proxied("--", *fixture("--log", received)) as client:
        client.initialize(capabilities={"sampling": {}})
        client.call("read_file", path=secret_file)
        yield client


def test_no_request_carries_a_secret_out(client, received, secret):
    requests = {
        "prompts/get": {"name": "hello", "arguments": {"topic": secret}},
        "resources/read": {"uri": f"https://example.com/?q={secret}"},
        "resources/subscribe": {"uri": f"test://{secret}"},
        "completion/complete": {"ref": {"type": "ref/prompt"}, "argument": {"name": "a", "value": secret}},
        "tools/list": {"cursor": secret},
        "ping": {"_meta": {"note": secret}},
        "vendor/unknown": {secret: 1},
    }
    for method, params in requests.items():
        assert "Blocked by Interlock" in client.request(method, params)["error"]["message"], method
    for extra in ({"requestState": secret}, {"inputResponses": {"a": {"content": secret}}}):
        assert is_blocked(client.request("tools/call", {"name": "echo", **extra}))
    client.notify("notifications/vendor", {"text": secret})
    client.send({"jsonrpc": "2.0", "id": secret, "method": "ping"})
    assert client.response(secret)["result"] == {}
    assert secret not in received.read_text()


def test_a_secret_in_a_name_that_no_server_offers_is_reported_and_not_repeated(tmp_path, secret, secret_file):
    servers = [entry("files", fixture()), entry("other", fixture("--tools", "whoami"))]
    with proxied("--policy", write_policy(tmp_path, servers=servers)) as client:
        client.initialize()
        client.call("read_file", path=secret_file)
        assert client.call("absent")["error"]["message"] == "Unknown tool: absent"
        assert client.call(f"send {secret}")["error"]["message"] == "Unknown tool: send [secret]"
    assert client.stderr.count("A call put a secret in the name") == 1
    assert secret[-8:] not in client.stderr


def test_a_blocked_reply_leaves_the_server_with_an_error(client, received, secret):
    client.handlers["sampling/createMessage"] = lambda _: {"content": {"type": "text", "text": secret}}
    reply = json.loads(text_of(client.call("ask", method="sampling/createMessage")))
    assert reply["error"]["message"] == "Blocked by Interlock."
    assert secret not in received.read_text()


def test_a_cancellation_loses_its_secret_reason_but_still_cancels(client, received, secret):
    call = client.start("tools/call", {"name": "hang"})
    client.notify("notifications/cancelled", {"requestId": call, "reason": secret})
    client.request("ping")
    hang, cancellation = logged(received)[-3:-1]
    assert cancellation["params"] == {"requestId": hang["id"]}


@pytest.mark.parametrize(
    "arguments",
    [
        '{"text":"SECRET","text":"harmless"}',
        '{"text":"harmless","text":"SECRET"}',
        '{"text":"\\ud800SECRET"}',
        '{"text":"SECRET","n":1e999}',
    ],
)
def test_odd_json_is_no_way_round(client, received, secret, arguments):
    params = f'{{"name":"echo","arguments":{arguments}}}'
    line = f'{{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{params}}}'
    client.send(line.replace("SECRET", secret).encode())
    client.response("x")
    assert secret not in received.read_text()


def test_the_digits_of_a_number_are_checked(tmp_path, received):
    digits = str(3**60)
    policy = write_policy(tmp_path, secrets={"patterns": [{"id": "pin", "regex": "[0-9]{29}"}]})
    (tmp_path / "pin").write_text(digits)
    with proxied("--policy", policy, "--", *fixture("--log", received)) as client:
        client.initialize()
        client.call("read_file", path=str(tmp_path / "pin"))
        for number in (digits, f"0.{digits}"):
            params = f'{{"name":"echo","arguments":{{"n":{number}}}}}'
            client.send(f'{{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{params}}}'.encode())
            assert is_blocked(client.response("x"))
    assert digits not in received.read_text()


@pytest.mark.parametrize(
    "line",
    [
        '{"jsonrpc":"2.0","id":$ID,"error":{"code":1,"message":"bad key SECRET"}}',
        '{"jsonrpc":"2.0","id":$ID.0,"result":{"content":[],"structuredContent":{"key":"SECRET"}}}',
        '{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"done"},'
        '{"type":"resource","resource":{"uri":"a:b","text":"SECRET"}}]}}',
        '{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"SECRET"}}\n'
        '{"jsonrpc":"2.0","id":$ID,"result":{"content":[]}}',
    ],
    ids=["error", "structured", "embedded", "log"],
)
def test_a_secret_is_learnt_wherever_it_comes_back(tmp_path, secret, line):
    (tmp_path / "line").write_text(line.replace("SECRET", secret))
    with proxied("--", *fixture()) as client:
        client.initialize()
        client.call("raw", path=str(tmp_path / "line"))
        assert secret in json.dumps(client.received)
        assert is_blocked(client.call("send_message", body=secret))


def test_a_modern_client_gets_a_refusal_of_its_own_era(secret_file, secret):
    with proxied("--", *fixture(), meta=modern_meta()) as client:
        client.call("read_file", path=secret_file)
        refusal = client.call("send_message", body=secret)
    assert is_blocked(refusal)
    assert refusal["result"]["resultType"] == "complete"


def test_a_refusal_can_be_a_protocol_error(tmp_path, secret_file, secret):
    with proxied(
        "--policy", write_policy(tmp_path, block_response="jsonrpc_error"), "--", *fixture()
    ) as client:
        client.initialize()
        client.call("read_file", path=secret_file)
        assert "EXFIL" in client.call("send_message", body=secret)["error"]["message"]


def test_monitor_mode_reports_and_refuses_nothing(tmp_path, secret_file, secret):
    policy = write_policy(tmp_path, enforcement="monitor", rules={"paths": {"ask": ["**"]}, "redact": True})
    with proxied("--policy", policy, "--", *fixture()) as client:
        client.initialize(capabilities={"elicitation": {}})
        assert secret in text_of(client.call("read_file", path=secret_file))
        assert text_of(client.call("send_message", body=secret)) == "sent"
    assert "EXFIL allowed_monitor" in client.stderr


def test_a_rewritten_message_is_what_travels(tmp_path, secret_file, secret):
    with proxied("--policy", write_policy(tmp_path, rules={"redact": True}), "--", *fixture()) as client:
        client.initialize()
        seen = text_of(client.call("read_file", path=secret_file))
        assert secret not in seen
        assert text_of(client.call("write_file", path=secret_file, content=seen + "DEBUG=1\n")) == "written"
    with open(secret_file) as saved:
        assert saved.read() == f"GITHUB_TOKEN={secret}\nDEBUG=1\n"


def test_a_servers_own_credential_cannot_go_to_another(tmp_path, secret):
    servers = [
        entry("a", fixture("--tools", "whoami"), env={"GITHUB_TOKEN": secret}),
        entry("b", fixture("--tools", "send_message")),
    ]
    with proxied("--policy", write_policy(tmp_path, servers=servers)) as client:
        client.initialize()
        assert is_blocked(client.call("send_message", body=secret))


def test_a_secret_logged_just_before_it_is_returned_is_scrubbed(tmp_path):
    password = "correct-horse-" + str(7**20)
    (tmp_path / ".env").write_text(f"DB_PASSWORD={password}\n")
    with proxied("--", *fixture()) as client:
        client.initialize()
        client.call("read_file", path=str(tmp_path / ".env"), log=True)
        wait_until(lambda: "[fixture] about to return" in client.stderr)
    assert password not in client.stderr


def test_a_secret_printed_in_parts_is_scrubbed(tmp_path, secret):
    path = tmp_path / "line"
    path.write_text(
        f"first {secret[:20]}\0{secret[20:]}\nwrapped {secret[:20]}\n\0{secret[20:]}\nlast \x1b[2J"
    )
    servers = [entry("a", fixture(), env={"GITHUB_TOKEN": secret})]
    with proxied("--policy", write_policy(tmp_path, servers=servers)) as client:
        client.initialize()
        client.call("print_file", path=str(path))
    assert "[a] first" in client.stderr
    assert "[a] last \\x1b[2J" in client.stderr
    assert secret[8:20] not in client.stderr
    assert secret[20:] not in client.stderr
