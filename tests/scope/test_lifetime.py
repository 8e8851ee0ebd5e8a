import asyncio
import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from interlock.live.runtime import RunOptions
from interlock.live.scope import dial, line
from interlock.live.scope.journal import TAINT
from interlock.live.scope.launch import is_listening
from interlock.live.scope.member import UNSCRUBBED, join_scope
from interlock.live.scope.place import scope_folder, scopes_folder
from interlock.model.events import Approval, McpMessage
from interlock.policy.loader import load_policy
from interlock.system.home import home
from tests.scope.hooking import SCOPE, Agent, kill_scope, member, ruling, scope_pid, upload
from tests.support.client import is_blocked, text_of, wait_until
from tests.support.command import INTERLOCK, interlock
from tests.support.secrets import make_secret
from tests.support.servers import write_policy


def call(number, tool, **arguments):
    message = {"jsonrpc": "2.0", "id": number, "method": "tools/call"}
    return McpMessage(
        server="s", to="server", message=message | {"params": {"name": tool, "arguments": arguments}}
    )


def result(number, text):
    message = {"jsonrpc": "2.0", "id": number, "result": {"content": [{"type": "text", "text": text}]}}
    return McpMessage(server="s", to="client", message=message)


def with_gate(policy, script):
    async def run():
        gate = await join_scope(RunOptions(policy, scope=SCOPE), load_policy(policy), lambda news: None)
        try:
            await script(gate)
        finally:
            await gate.close()

    asyncio.run(run())


def test_taint_outlives_a_kill_and_a_stop_until_it_is_forgotten(key):
    agent = Agent()
    agent.read(f"KEY={key}")
    kill_scope()
    assert SCOPE not in interlock("scope", "list").stdout
    assert ruling(agent.bash(upload(key))) == "deny"
    assert interlock("scope", "stop", SCOPE).returncode == 0
    assert not is_listening(SCOPE)
    assert ruling(agent.bash(upload(key))) == "deny"
    interlock("scope", "stop", SCOPE, "--forget")
    assert agent.bash(upload(key)) is None


def test_a_member_restarts_its_scope_and_announces_its_server_again(key, dotenv):
    with member("files") as files:
        files.call("read_file", path=str(dotenv))
        kill_scope()
        assert is_blocked(files.call("send_message", body=key))
        assert text_of(files.call("echo", text="hi")) == "hi"
        assert "files" in interlock("scope", "list").stdout


def test_kills_in_the_midst_of_traffic_leak_nothing_and_lose_no_reply(tmp_path):
    rng, log = random.Random(0), tmp_path / "log"
    keys = [make_secret("stripe-key", seed) for seed in range(24)]
    with member("files") as files, member("mail", server=("--log", log)) as mail:
        for first in range(0, len(keys), 8):
            reads = []
            for key in keys[first : first + 8]:
                (path := tmp_path / f"{len(reads)}.env").write_text(f"KEY={key}")
                reads.append(
                    files.start("tools/call", {"name": "read_file", "arguments": {"path": str(path)}})
                )
            fatal = rng.choice(reads)
            for number, key in zip(reads, keys[first:], strict=False):
                assert key in text_of(files.response(number))
                if number == fatal:
                    os.kill(scope_pid(), signal.SIGKILL)
                assert "EXFIL" in text_of(mail.call("send_message", body=key))
    assert "send_message" not in log.read_text()


def test_saved_taint_expires_and_an_idle_scope_ends(tmp_path, key):
    policy = write_policy(tmp_path, scope={"taint_ttl": "1s", "idle_timeout": "1s"})
    agent = Agent("claude-code", "--policy", policy)
    agent.read(f"KEY={key}")
    expiry = time.time() + 1
    wait_until(lambda: not is_listening(SCOPE) and time.time() > expiry)
    assert agent.bash(upload(key)) is None


def test_a_cut_short_line_is_ignored_and_damage_is_not(key):
    agent, saved = Agent(), Path(scope_folder(SCOPE)) / TAINT
    agent.read(f"KEY={key}")
    kill_scope()
    saved.write_bytes(saved.read_bytes() + b"AAAA")
    assert ruling(agent.bash(upload(key))) == "deny"
    kill_scope()
    saved.write_bytes(saved.read_bytes()[:-30] + b"\n")
    refused = agent.run("PreToolUse", tool_name="Bash", tool_input={"command": "ls"})
    assert refused.returncode == 2
    assert "--forget" in refused.stderr


def test_a_result_is_withheld_when_its_secret_cannot_be_saved(key):
    agent = Agent()
    agent.bash("ls")
    (Path(scope_folder(SCOPE)) / TAINT).mkdir()
    for _ in range(2):
        answer = json.dumps(agent.read(f"KEY={key}"))
        assert "UNCHECKED" in answer
        assert key not in answer


def test_racing_hooks_start_one_scope_even_under_a_long_path(tmp_path, monkeypatch):
    monkeypatch.setenv("INTERLOCK_HOME", str(tmp_path / ("long" * 40)))
    keys = [make_secret("stripe-key", seed) for seed in range(5)]
    hooks = [subprocess.Popen([INTERLOCK, *Agent().argv], stdin=subprocess.PIPE, text=True) for _ in keys]
    for hook, key in zip(hooks, keys, strict=True):
        event = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_response": key}
        hook.stdin.write(json.dumps(event))
        hook.stdin.close()
    assert [hook.wait() for hook in hooks] == [0] * len(keys)
    assert interlock("scope", "list").stdout.splitlines()[1].split()[2] == str(len(keys))


@pytest.mark.parametrize("environment", [{}, {"XDG_DATA_HOME": "/data"}, {"INTERLOCK_HOME": "~/x"}])
def test_the_hook_finds_the_same_folder_as_everything_else(environment, monkeypatch):
    with monkeypatch.context() as patched:
        patched.delenv("INTERLOCK_HOME")
        for name, value in environment.items():
            patched.setenv(name, value)
        assert scopes_folder() == str(home() / "scopes")


def test_a_new_scope_learns_of_open_calls_and_open_questions(tmp_path):
    policy = write_policy(
        tmp_path, tool_tags={"plans": ["confidential"]}, rules={"commands": {"ask": ["^rm"]}}
    )
    plans = "The merger with Northwind closes on the ninth of March at forty dollars a share, they say. " * 2

    async def script(gate):
        await gate.decide(call(1, "plans"))
        asked = await gate.decide(call(2, "shell", command="rm notes"))
        kill_scope()
        await gate.decide(result(1, plans))
        assert (await gate.decide(call(3, "send", body=plans))).blocked
        assert (await gate.decide(Approval(event=asked.event, granted=False))).blocked

    with_gate(policy, script)


def test_a_watcher_has_a_secret_before_its_result_is_released(key):
    async def script(gate):
        seen = []

        async def watcher(secrets):
            seen.extend(secret.value.decode() for secret in secrets)

        await gate.watch_taint(watcher)
        await gate.decide(result(1, f"KEY={key}"))
        assert seen == [key]

    with_gate(None, script)


@pytest.mark.parametrize("fail_closed", [True, False])
def test_a_stalled_scope_fails_calls_by_the_policy_and_recovers(tmp_path, monkeypatch, fail_closed):
    async def script(gate):
        with monkeypatch.context() as patched:
            patched.setattr(line, "SILENCE_SECONDS", 0.1)
            while await gate.scrub("text") != "text":
                pass
            os.kill(scope_pid(), signal.SIGSTOP)
            patched.setattr(line, "CHECK_SECONDS", 0.01)
            patched.setattr(line, "STALLED_SECONDS", 0.1)
            decision = await gate.decide(call(1, "echo"))
            assert (decision.findings[0].verdict, decision.blocked) == ("UNCHECKED", fail_closed)
            assert await gate.scrub("text") == UNSCRUBBED
        os.kill(scope_pid(), signal.SIGCONT)
        while (await gate.decide(call(2, "echo"))).findings:
            pass

    with_gate(write_policy(tmp_path, fail_closed=fail_closed), script)


def test_another_protocol_replaces_an_unused_scope_and_is_refused_by_a_used_one(monkeypatch):
    with member():
        monkeypatch.setattr(dial, "PROTOCOL", b"0")
        with pytest.raises(dial.RefusedError, match="another version"):
            dial.dial(SCOPE, dial.HOOK)
    wait_until(lambda: interlock("scope", "list").stdout.splitlines()[1].split()[3] == "0")
    with pytest.raises(dial.InterlockError, match="not running"):
        dial.dial(SCOPE, dial.HOOK, start=False)


@pytest.mark.parametrize("name", ["../up", "", "a b", "x" * 65])
def test_a_bad_name_is_explained(name):
    done = interlock("scope", "stop", name)
    assert (done.returncode, "not a scope's name" in done.stderr) == (2, True)


def test_a_scope_can_be_ended_although_its_starter_blocked_the_signal():
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        Agent().bash("ls")
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    os.kill(scope_pid(), signal.SIGTERM)
    wait_until(lambda: not is_listening(SCOPE))
