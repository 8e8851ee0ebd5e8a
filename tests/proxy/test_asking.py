"""`ask` rules put a call to the person, through elicitation."""

import pytest

from tests.support.client import is_blocked, modern_meta, proxied, text_of, wait_until
from tests.support.servers import fixture, write_policy

CAN_ASK = {"elicitation": {}}


@pytest.fixture
def target(tmp_path):
    return tmp_path / "guarded.txt"


@pytest.fixture
def write(target):
    return {"name": "write_file", "arguments": {"path": str(target), "content": "new"}}


def asking(folder, timeout="5m", **options):
    rules = {"paths": {"ask": ["**/guarded.txt"]}, "ask_timeout": timeout}
    return proxied("--policy", write_policy(folder, rules=rules), "--", *fixture(), **options)


@pytest.mark.parametrize("action", ["accept", "decline", "cancel"])
def test_a_legacy_client_is_asked_while_other_calls_go_on(tmp_path, target, write, action):
    with asking(tmp_path) as client:
        client.initialize(capabilities=CAN_ASK)
        held = client.start("tools/call", write)
        question = client.expect("elicitation/create")
        assert "guarded.txt" in question["params"]["message"]
        assert text_of(client.call("echo", text="meanwhile")) == "meanwhile"
        assert not target.exists()
        client.send({"jsonrpc": "2.0", "id": question["id"], "result": {"action": action}})
        assert is_blocked(client.response(held)) == (action != "accept")
    assert target.exists() == (action == "accept")


@pytest.mark.parametrize("action", ["accept", "decline"])
def test_a_modern_client_is_asked_in_a_result(tmp_path, target, write, action):
    with asking(tmp_path, meta=modern_meta(CAN_ASK)) as client:
        asked = client.request("tools/call", write)["result"]
        [(key, question)] = asked["inputRequests"].items()
        assert question["method"] == "elicitation/create"
        answer = {"requestState": asked["requestState"], "inputResponses": {key: {"action": action}}}
        other = {"name": "write_file", "arguments": {"path": str(target), "content": "other"}}
        assert "error" in client.request("tools/call", other | answer)
        assert is_blocked(client.request("tools/call", write | answer)) == (action != "accept")
        assert "error" in client.request("tools/call", write | answer), "an answer counts once"
    assert target.exists() == (action == "accept")


@pytest.mark.parametrize("capabilities", [{}, {"elicitation": {"url": {}}}])
def test_a_client_that_cannot_ask_means_no(tmp_path, target, write, capabilities):
    with asking(tmp_path) as client:
        client.initialize(capabilities=capabilities)
        assert is_blocked(client.request("tools/call", write))
    assert not target.exists()


def test_silence_means_no_and_a_late_yes_changes_nothing(tmp_path, target, write):
    with asking(tmp_path, timeout="1s") as client:
        client.initialize(capabilities=CAN_ASK)
        assert is_blocked(client.request("tools/call", write))
        question = client.expect("elicitation/create")
        assert client.expect("notifications/cancelled")["params"]["requestId"] == question["id"]
        client.send({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept"}})
        client.request("ping")
    assert not target.exists()


def test_cancelling_the_call_withdraws_the_question(tmp_path, target, write):
    with asking(tmp_path) as client:
        client.initialize(capabilities=CAN_ASK)
        held = client.start("tools/call", write)
        question = client.expect("elicitation/create")
        wait_until(lambda: "held for approval" in client.stderr)
        client.notify("notifications/cancelled", {"requestId": held})
        assert client.expect("notifications/cancelled")["params"]["requestId"] == question["id"]
        client.send({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept"}})
        client.request("ping")
    assert not target.exists()
