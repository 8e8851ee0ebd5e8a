"""Scripted conversations with the state machines alone: no event loop, and time passes only when told to."""

import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import pytest

from interlock.wire.mcp import listing, messages
from interlock.wire.mcp.calls import RpcCall
from interlock.wire.mcp.downstream import Downstream, Router
from interlock.wire.mcp.names import TOOLS
from interlock.wire.mcp.upstream import Upstream
from tests.support.client import MODERN, modern_meta

LEGACY_HELLO = messages.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}})
MODERN_HELLO = messages.request("tools/list", {"_meta": modern_meta()})
DISCOVERED = {"result": {"supportedVersions": [MODERN]}}
INITIALIZED = {"result": {"protocolVersion": "2025-11-25"}}
DECLINED = {"error": {"code": messages.METHOD_NOT_FOUND}}
QUESTION = {"method": "elicitation/create", "params": {"message": "Sure?"}}


class Script:
    """`sent` holds what reached the server, and `told` what reached the client."""

    def __init__(self):
        self.sent, self.told, self.timers = [], [], {}
        client = Downstream(self.told.append, self.later)
        self.upstream = Upstream(
            "a", client, lambda sent, _: self.sent.append(sent), lambda c: self.upstream.submit(c), self.later
        )
        self.router = Router(client, self.upstream)

    def later(self, _, action):
        self.timers[key := object()] = action
        return SimpleNamespace(cancel=partial(self.timers.pop, key, None))

    def wait(self):
        for key in list(self.timers):
            self.timers.pop(key)()

    def begin(self, step, request):
        step(call := RpcCall(request, self.told.append))
        return call

    def client(self, **message):
        self.router.receive(message, SimpleNamespace(send=self.told.append, end=lambda: None))

    def server(self, method, reply):
        request = next(sent for sent in reversed(self.sent) if sent["method"] == method)
        self.upstream.receive({"id": request["id"]} | reply)

    def methods(self):
        return [sent["method"] for sent in self.sent]


def legacy_client_of_a_modern_server():
    script = Script()
    script.begin(script.upstream.greet, LEGACY_HELLO)
    script.server("initialize", DECLINED)
    script.server("server/discover", DISCOVERED)
    assert script.told.pop()["result"]["protocolVersion"] == "2025-06-18"
    script.client(id="mine", method="tools/call", params={"name": "t"})
    return script


def test_the_protocol_needs_no_event_loop():
    code = (
        "import sys; from interlock.wire.mcp import downstream, headers, listing, upstream; "
        "sys.exit('asyncio' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("replies", "era"),
    [
        ([("server/discover", DISCOVERED)], "modern"),
        ([("initialize", INITIALIZED)], "legacy"),
        ([("initialize", DECLINED), ("server/discover", DISCOVERED)], "modern"),
        ([("server/discover", DECLINED), ("initialize", INITIALIZED)], "legacy"),
        ([("server/discover", DECLINED), ("initialize", DECLINED)], "legacy"),
    ],
)
def test_a_slow_server_has_the_era_of_its_first_success(replies, era):
    script = Script()
    probe = script.begin(script.upstream.handshake.probe, MODERN_HELLO)
    script.wait()
    for reply in replies:
        assert not probe.done
        script.server(*reply)
    assert (probe.done, script.upstream.handshake.era, script.upstream.requests.calls) == (True, era, {})
    assert script.methods() == ["server/discover", "initialize"]


def test_a_handshake_that_is_given_up_sends_nothing_more():
    script = Script()
    for step in (script.upstream.handshake.probe, script.upstream.greet):
        script.begin(step, MODERN_HELLO).cancel(messages.notification(messages.CANCELLED))
    script.wait()
    assert (script.methods(), script.upstream.requests.calls) == (["server/discover", "initialize"], {})


def test_a_modern_server_that_comes_back_legacy_is_initialized():
    script = legacy_client_of_a_modern_server()
    script.upstream.handshake.greeting = None
    script.begin(script.upstream.greet, LEGACY_HELLO)
    script.server("server/discover", DECLINED)
    script.server("initialize", INITIALIZED)
    assert (script.upstream.handshake.era, script.told[-1]["result"]) == ("legacy", INITIALIZED["result"])


def test_questions_are_put_one_by_one_and_withdrawn_with_their_call():
    script = legacy_client_of_a_modern_server()
    asking = {"resultType": "input_required", "inputRequests": {"p": QUESTION, "q": QUESTION}}
    script.server("tools/call", {"result": asking})
    for answer in ("first", "second"):
        [question] = script.told
        script.told.clear()
        script.client(id=question["id"], result=answer)
    assert script.sent[-1]["params"]["inputResponses"] == {"p": "first", "q": "second"}
    script.server("tools/call", {"result": asking})
    script.client(method=messages.CANCELLED, params={"requestId": "mine"})
    question, withdrawal = script.told
    assert withdrawal["params"] == {"requestId": question["id"]}


@pytest.mark.parametrize(("cancelled", "calls"), [(False, 2), (True, 1)])
def test_a_server_is_polled_after_a_pause_unless_the_call_was_cancelled(cancelled, calls):
    script = legacy_client_of_a_modern_server()
    script.server("tools/call", {"result": {"resultType": "input_required", "requestState": "s"}})
    assert script.methods().count("tools/call") == 1
    if cancelled:
        script.client(method=messages.CANCELLED, params={"requestId": "mine"})
    script.wait()
    assert script.methods().count("tools/call") == calls


@pytest.mark.parametrize(("cursors", "whole"), [(["a", None], True), (["a", "a"], True), ("abc", False)])
def test_pages_are_joined_until_a_cursor_ends_or_repeats_or_the_cap_is_met(cursors, whole, monkeypatch):
    monkeypatch.setattr(listing, "MAX_PAGES", 3)
    script = Script()
    script.begin(
        partial(listing.list_all, "a", script.upstream.submit, TOOLS), messages.request("tools/list")
    )
    for page, cursor in enumerate(cursors):
        script.server("tools/list", {"result": {"tools": [page], "nextCursor": cursor}})
    [answer] = script.told
    assert answer["result"]["tools"] == [0, 1] if whole else "more than 3 pages" in answer["error"]["message"]
