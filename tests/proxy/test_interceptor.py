"""Refusals that only a fault brings about, such as a full disk: nobody is left waiting."""

import json

import pytest

from interlock.model.decision import Action, Decision, Finding, Verdict
from interlock.model.policy import Policy
from interlock.proxy.pins import PinStore
from interlock.proxy.tasks import Backpressure
from interlock.proxy.upstream import Interceptor
from tests.proxy.script import Conversation, scripted

REFUSED = Decision(1, (Finding(1, Verdict.UNCHECKED, Action.PREVENTED, "internal-fault", "No room."),))


class Harness:
    """The session, and the server's transport, around one interceptor."""

    forwards_headers = False

    def __init__(self, judge, **policy):
        self.judge, self.policy, self.written = judge, Policy(**policy), []

    def attach(self, supervisor):
        self.interceptor = Interceptor(supervisor, self, "", PinStore("a"), Backpressure(), lambda _: self)
        return self.interceptor

    async def decide(self, event):
        return self.judge(event)

    async def open(self):
        pass

    def write(self, message, data, headers):
        self.written.append(json.loads(data))


@scripted
async def test_a_refused_result_and_a_refused_question_are_both_answered():
    harness = Harness(lambda event: REFUSED if event.to == "client" else Decision(1))
    client = Conversation(a=harness)
    call, read = await client.request("tools/call", name="t"), await client.request("resources/read")
    for message in (
        {"id": 9, "method": "roots/list"},
        {"id": 1, "result": "private"},
        {"id": 2, "result": "private"},
    ):
        harness.interceptor.receive(json.dumps(message).encode())
    assert call.result["isError"]
    assert "No room." in read[0]["error"]["message"]
    assert "private" not in str([call, read])
    assert (harness.written[-1]["id"], "error" in harness.written[-1], client.told) == (9, True, [])


@pytest.mark.parametrize(
    ("policy", "forwarded"), [({}, False), ({"fail_closed": False}, True), ({"enforcement": "monitor"}, True)]
)
@scripted
async def test_a_broken_session_follows_fail_closed(policy, forwarded):
    def broken(event):
        raise RuntimeError("private")

    client = Conversation(a=(harness := Harness(broken, **policy)))
    stream = await client.request("tools/call", name="t")
    assert (bool(harness.written), stream.ended) == (forwarded, not forwarded)
    assert "RuntimeError" in client.notices[0].message
    assert "private" not in str([stream, client.notices])
