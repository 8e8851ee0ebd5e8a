import json
import signal

from tests.scope.hooking import SCOPE, Agent, member, ruling, upload
from tests.support.client import is_blocked, wait_until
from tests.support.command import interlock
from tests.support.servers import entry, fixture, write_policy

NO_RM = {"commands": {"deny": ["^rm"]}}


def policy_in(folder, **document):
    folder.mkdir(exist_ok=True)
    return write_policy(folder, **document)


def test_different_rules_are_refused_by_name(tmp_path):
    lax = policy_in(tmp_path, enforcement="monitor")
    Agent().bash("ls")
    hook = Agent("claude-code", "--policy", lax).run("PreToolUse", tool_name="Bash", tool_input={})
    proxy = interlock("run", "--scope", SCOPE, "--policy", lax, "--", *fixture(), input="")
    for done in (hook, proxy):
        assert done.returncode == 2
        assert "different rules (enforcement)" in done.stderr
        assert "Traceback" not in done.stderr


def test_members_may_list_their_own_servers_and_keep_their_tags(tmp_path, key, dotenv):
    first = policy_in(tmp_path / "a", servers=[entry("files", fixture())])
    second = policy_in(tmp_path / "b", servers=[entry("disk", fixture(), provides_tags=["local"])])
    third = policy_in(tmp_path / "c", servers=[entry("files", fixture(), provides_tags=["local"])])
    with member("files", "--policy", first) as files, member("disk", "--policy", second) as disk:
        files.call("read_file", path=str(dotenv))
        assert not is_blocked(disk.call("echo", text=key))
        assert is_blocked(files.call("echo", text=key))
        refused = interlock("run", "--scope", SCOPE, "--policy", third, input="")
    assert "the tags of the server files" in refused.stderr


def test_the_scope_follows_an_edit_and_survives_a_broken_one(tmp_path, key):
    policy = policy_in(tmp_path)
    agent = Agent("claude-code", "--policy", policy)
    agent.read(f"KEY={key}")
    assert agent.bash("rm notes") is None
    policy_in(tmp_path, rules=NO_RM)
    assert ruling(agent.bash("rm notes")) == "deny"
    policy.write_text("rules: [")
    assert agent.bash("ls") is None
    assert "old policy stays" in agent.stderr
    assert ruling(agent.bash("rm notes")) == "deny"
    assert ruling(agent.bash(upload(key))) == "deny"


def test_a_user_policy_written_later_is_an_edit_too(interlock_home):
    agent = Agent()
    assert agent.bash("rm notes") is None
    (interlock_home / "interlock.yaml").write_text(json.dumps({"rules": NO_RM}))
    assert ruling(agent.bash("rm notes")) == "deny"
    assert ruling(Agent("codex", "--policy", interlock_home / "interlock.yaml").bash("rm x")) == "deny"


def test_sighup_to_a_member_reloads_the_scope(tmp_path):
    with member("tools", "--policy", policy_in(tmp_path)) as tools:
        assert not is_blocked(tools.call("echo", command="rm notes"))
        policy_in(tmp_path, rules=NO_RM)
        tools.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "edited policy" in tools.stderr)
        assert is_blocked(tools.call("echo", command="rm notes"))


def test_hooks_without_a_scope_share_one_for_each_policy(tmp_path, key):
    Agent(scope=None).read(f"KEY={key}")
    assert ruling(Agent("codex", scope=None).bash(upload(key))) == "deny"
    assert (
        ruling(Agent("codex", "--policy", policy_in(tmp_path, rules=NO_RM), scope=None).bash("rm x"))
        == "deny"
    )
