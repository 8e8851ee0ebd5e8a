"""Sessions that start the same command at once."""

import asyncio

import pytest

from interlock.proxy.tasks import exchange
from interlock.proxy.upstream import StartupCheck, Supervisor
from interlock.wire.mcp.downstream import Downstream
from tests.proxy.script import Server, scripted, settle

HELLO = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}}


def connect(startup_check):
    server = Server("silent")
    supervisor = Supervisor(
        "a",
        Downstream(lambda _: None, asyncio.get_running_loop().call_later),
        server.attach,
        lambda _: None,
        30,
        startup_check,
    )
    supervisor.start()
    return server, supervisor, exchange(supervisor.submit, HELLO)


@pytest.mark.parametrize("exits", [True, False])
@scripted
async def test_many_sessions_run_a_program_that_is_no_server_once(exits):
    startup_check = StartupCheck()
    sessions = [connect(startup_check) for _ in range(3)]
    await settle(1)
    if exits:
        sessions[0][1].lost("exited with status 0.")
    await settle(600)
    sessions.append(connect(startup_check))
    for _, _, answer in sessions:
        assert "interlock exec" in (await answer)["error"]["message"]
    assert [len(server.starts) for server, _, _ in sessions] == [1, 0, 0, 0]


@pytest.mark.parametrize("answers", [True, False])
@scripted
async def test_the_next_session_starts_once_the_first_has_an_answer_or_leaves(answers):
    startup_check = StartupCheck()
    (_, first, _), (server, _, _) = connect(startup_check), connect(startup_check)
    await settle(1)
    assert not server.starts
    if answers:
        first.answered()
    else:
        await first.close()
    await settle(1)
    assert len(server.starts) == 1
