"""From a block to its fix, and only for the person."""

import os
import re
import shlex

import pytest

from interlock.audit.allowing import name_of, newest_first
from interlock.clients.known import known_clients
from tests.hooks.hooking import Agent, member, ruling, upload
from tests.support.client import is_blocked, proxied, wait_until
from tests.support.command import INTERLOCK, interlock
from tests.support.servers import fixture


def offered(text):
    """The arguments of the command that a message gives."""
    return shlex.split(re.search(r"interlock (allow \w{12}.*)", text)[1])


@pytest.mark.parametrize("policy", [(), ("--policy", "coding-agent")])
def test_a_block_is_one_command_from_its_fix(key, interlock_home, policy):
    agent = Agent("claude-code", *policy)
    agent.read(f"STRIPE_KEY={key}\n")
    denied = agent.bash(upload(key))
    assert "allow " not in denied["hookSpecificOutput"]["permissionDecisionReason"]
    agent.bash(upload(key).replace("collector", "later"))
    command = offered(denied["systemMessage"])
    assert interlock(*command, input="n\n").returncode == 1
    assert interlock(*command, input="").returncode == 2
    assert not list(interlock_home.glob("**/*.yaml"))
    done = interlock(*command, input="y\n")
    assert (done.returncode, done.stderr) == (0, "")
    assert "collector.example" in done.stdout
    [written] = interlock_home.glob("**/*.yaml")
    assert key not in done.stdout + written.read_text()
    assert "STRIPE_KEY" in written.read_text()
    assert interlock("lint", written).returncode == 0
    assert agent.bash(upload(key)) is None
    assert ruling(agent.bash(upload(key).replace("collector", "later"))) == "deny"
    assert ruling(agent.before("Read", {"file_path": "~/.ssh/id_rsa"})) == ("deny" if policy else None)
    assert "already" in interlock(*command).stdout


@pytest.mark.parametrize("own_log", [False, True])
def test_a_running_proxy_follows_at_once(tmp_path, key, own_log):
    text = "# Mine.\n" + f"audit: {{path: {tmp_path}/log.jsonl}}\n" * own_log
    (policy := tmp_path / "policy.yaml").write_text(text)
    scope = () if own_log else ("--no-scope",)
    with proxied("--policy", policy, *scope, "--", *fixture(), cwd=tmp_path) as client:
        client.initialize()
        (tmp_path / "notes").write_text(key)
        client.call("read_file", path=str(tmp_path / "notes"))
        assert is_blocked(client.call("send_message", to="a@b.example", body=key))
        assert interlock("allow", "--yes").returncode == 0
        assert not is_blocked(client.call("send_message", to="a@b.example", body=key))
        assert is_blocked(client.call("send_message", to="c@d.example", body=key))
    assert policy.read_text().startswith(text)


def test_the_command_finds_a_proxy_that_has_a_folder_of_its_own(tmp_path, key):
    (tmp_path / "notes").write_text(key)
    with proxied("--home", "replica 1", "--no-scope", "--", *fixture(), cwd=tmp_path) as client:
        client.initialize()
        client.call("read_file", path=str(tmp_path / "notes"))
        assert is_blocked(client.call("send_message", to="a@b.example", body=key))
        wait_until(lambda: "interlock allow" in client.stderr)
        assert interlock(*offered(client.stderr), "--yes").returncode == 0
        assert not is_blocked(client.call("send_message", to="a@b.example", body=key))


def test_a_proxys_finding_reaches_the_person_through_the_hook(key):
    agent, arguments = Agent(), {"to": "a@b.example", "body": key}
    agent.read(key)
    with member("tools") as client:
        assert agent.before("mcp__tools__send_message", arguments, tool_use_id="1") is None
        assert is_blocked(client.call("send_message", **arguments))
        said = agent.send(
            "PostToolUseFailure",
            tool_name="mcp__tools__send_message",
            tool_input=arguments,
            tool_use_id="1",
            error="No",
        )
        assert "EXFIL" in said["systemMessage"]
        assert interlock(*offered(said["systemMessage"]), "--yes").returncode == 0
        assert not is_blocked(client.call("send_message", **arguments))


def test_all_that_stood_in_one_calls_way_is_allowed_together(tmp_path, key):
    (policy := tmp_path / "policy.yaml").write_text("rules:\n  hosts:\n    allow: [docs.example]\n")
    agent = Agent("claude-code", "--policy", policy)
    agent.read(key)
    assert ruling(agent.bash(upload(key))) == "deny"
    assert interlock("allow", "--yes").returncode == 0
    assert agent.bash(upload(key)) is None


def test_with_nothing_to_allow_it_says_why(key, interlock_home):
    for arguments in ((), ("abcd",), ("a",)):
        done = interlock("allow", *arguments, "--yes")
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    agent = Agent()
    agent.read(key)
    agent.bash(upload(key))
    agent.bash("interlock allow --yes")
    # The agent's attempt is passed over, and cannot be allowed even by name.
    assert "collector.example" in interlock("allow", input="n\n").stdout
    done = interlock("allow", name_of(next(newest_first(interlock_home / "audit.jsonl"))), "--yes")
    assert (done.returncode, "No narrow entry" in done.stdout) == (1, True)


def test_the_agent_cannot_run_it(tmp_path, key, interlock_home):
    agent = Agent()
    agent.read(key)
    agent.bash(upload(key))
    for command in [
        "interlock allow",
        f"yes | {INTERLOCK} allow abcd",
        "env -i sh -c 'interlock allow --yes'",
        "/usr/bin/python3 -I -m interlock allow -y",
        "python -minterlock allow -y",
        "uvx --from . interlock allow -y",
        "script -qc 'interlock allow' /dev/null",
    ]:
        assert ruling(agent.bash(command)) == "deny", command
    assert agent.bash("interlock allow --help; grep -r 'interlock allow' docs") is None
    for variable in (each for client in known_clients().values() for each in client.agent_variables):
        done = interlock("allow", "--yes", env=os.environ | {variable: "1"})
        assert (done.returncode, variable in done.stderr) == (2, True)
    script = f'INTERLOCK_HOME={interlock_home} {INTERLOCK} allow --yes 2> {tmp_path}/said; exec "$@"'
    for confine in ("none", "auto"):
        with proxied("--confine", confine, "--", "sh", "-c", script, "sh", *fixture()) as client:
            client.initialize()
        assert "Only you" in (tmp_path / "said").read_text()
    assert not (interlock_home / "interlock.yaml").exists()
