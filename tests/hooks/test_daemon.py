import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from interlock.hooks import relay
from interlock.scope.members import running_members
from interlock.scope.place import scope_folder, scopes_folder
from interlock.scope.store import JOURNAL
from interlock.system.home import home
from tests.hooks.hooking import SCOPE, Agent, is_serving, kill_scope, member, ruling, scope_pid, upload
from tests.support.client import is_blocked, text_of, wait_until
from tests.support.command import INTERLOCK, interlock
from tests.support.secrets import make_secret
from tests.support.servers import fixture, write_policy


def test_taint_outlives_a_kill_and_a_stop_until_it_is_forgotten(key):
    agent = Agent()
    agent.read(f"KEY={key}")
    kill_scope()
    assert interlock("scope", "list").stdout.splitlines()[1].split()[:4] == [SCOPE, "-", "1", "0"]
    assert ruling(agent.bash(upload(key))) == "deny"
    assert interlock("scope", "stop", SCOPE).returncode == 0
    assert not is_serving()
    assert ruling(agent.bash(upload(key))) == "deny"
    interlock("scope", "stop", SCOPE, "--forget")
    assert agent.bash(upload(key)) is None


def test_forgetting_reaches_running_members(key, dotenv):
    own = make_secret("github-token")
    with (
        member("files") as files,
        member("mail", "--pass-env", "TOKEN", env=os.environ | {"TOKEN": own}) as mail,
    ):
        files.call("read_file", path=str(dotenv))
        assert is_blocked(mail.call("send_message", body=key))
        interlock("scope", "stop", SCOPE)
        assert is_blocked(mail.call("send_message", body=key))
        interlock("scope", "stop", SCOPE, "--forget")
        assert text_of(mail.call("send_message", body=key)) == "sent"
        assert is_blocked(mail.call("send_message", body=own))
        files.call("read_file", path=str(dotenv))
        assert is_blocked(mail.call("send_message", body=key))


def test_a_member_that_is_killed_as_its_result_arrives_has_saved_the_secret(tmp_path):
    with member("mail") as mail:
        for seed in range(3):
            (path := tmp_path / ".env").write_text(f"KEY={(key := make_secret('stripe-key', seed))}")
            with member("files") as files:
                assert key in text_of(files.call("read_file", path=str(path)))
                files.process.kill()
            assert "EXFIL" in text_of(mail.call("send_message", body=key))


def test_saved_taint_expires_and_an_idle_scope_ends(tmp_path, key):
    policy = write_policy(tmp_path, scope={"taint_ttl": "1s", "idle_timeout": "1s"})
    agent = Agent("claude-code", "--policy", policy)
    agent.read(f"KEY={key}")
    expiry = time.time() + 1
    wait_until(
        lambda: (
            not is_serving(policy=policy)
            and not running_members(Path(scope_folder(SCOPE)))
            and time.time() > expiry
        )
    )
    assert agent.bash(upload(key)) is None


def test_a_cut_short_record_is_ignored_and_damage_is_not(key):
    agent, saved = Agent(), Path(scope_folder(SCOPE)) / JOURNAL
    agent.read(f"KEY={key}")
    kill_scope()
    saved.write_bytes(saved.read_bytes() + b"AAAA")
    assert ruling(agent.bash(upload(key))) == "deny"
    kill_scope()
    saved.write_bytes(saved.read_bytes()[:-30] + bytes(range(30)))
    refused = agent.run("PreToolUse", tool_name="Bash", tool_input={"command": "ls"})
    assert refused.returncode == 2
    assert "--forget" in refused.stderr
    assert "(unreadable)" in interlock("scope", "list").stdout
    interlock("scope", "stop", SCOPE, "--forget")
    assert agent.bash("ls") is None


def test_a_result_is_withheld_when_its_secret_cannot_be_saved(key):
    agent = Agent()
    agent.bash("ls")
    (journal := Path(scope_folder(SCOPE)) / JOURNAL).unlink()
    journal.mkdir()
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


def test_a_silent_daemon_is_given_up_on(monkeypatch):
    Agent().bash("ls")
    os.kill(scope_pid(), signal.SIGSTOP)
    monkeypatch.setattr(relay, "SILENCE_SECONDS", 0.1)
    with pytest.raises(relay.InterlockError, match="scope stop"):
        relay.call_daemon(SCOPE, "", "", "claude-code", b"{}")


def test_a_scope_that_cannot_be_written_says_the_fix_or_follows_the_policy(tmp_path, interlock_home):
    interlock_home.mkdir()
    (interlock_home / "scopes").write_text("in the way")
    run = ("run", "--sensor", "disabled")
    refused = interlock(*run, "--", *fixture(), input="")
    assert (refused.returncode, "--no-scope" in refused.stderr, "Traceback" in refused.stderr) == (
        2,
        True,
        False,
    )
    assert interlock(*run, "--no-scope", "--", *fixture(), input="").returncode == 0
    lax = interlock(*run, "--policy", write_policy(tmp_path, fail_closed=False), "--", *fixture(), input="")
    assert (lax.returncode, "shares no taint" in lax.stderr) == (0, True)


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
    wait_until(lambda: not is_serving())
