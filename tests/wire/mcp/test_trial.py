"""Sessions that start the same command at once."""

import pytest

from interlock.wire.mcp.calls import exchange
from interlock.wire.mcp.client import Client
from interlock.wire.mcp.trial import Trial
from interlock.wire.mcp.upstream import Upstream
from tests.wire.mcp.script import Server, scripted, settle

HELLO = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}}


def connect(trial):
    server = Server("silent")
    upstream = Upstream("a", Client(lambda _: None), server.attach, lambda _: None, 30, trial)
    upstream.start()
    return server, upstream, exchange(upstream.submit, HELLO)


@pytest.mark.parametrize("exits", [True, False])
@scripted
async def test_many_sessions_run_a_program_that_is_no_server_once(exits):
    trial = Trial()
    sessions = [connect(trial) for _ in range(3)]
    await settle(1)
    if exits:
        sessions[0][1].lost("exited with status 0.")
    await settle(600)
    sessions.append(connect(trial))
    for _, _, answer in sessions:
        assert "interlock exec" in (await answer)["error"]["message"]
    assert [len(server.starts) for server, _, _ in sessions] == [1, 0, 0, 0]


@pytest.mark.parametrize("answers", [True, False])
@scripted
async def test_the_next_session_starts_once_the_first_has_an_answer_or_leaves(answers):
    trial = Trial()
    (_, first, _), (server, _, _) = connect(trial), connect(trial)
    await settle(1)
    assert not server.starts
    if answers:
        first.answered()
    else:
        await first.close()
    await settle(1)
    assert len(server.starts) == 1
