import json
import signal

from tests.hooks.hooking import Agent, member, ruling, upload
from tests.support.client import is_blocked, wait_until
from tests.support.servers import entry, fixture, write_policy

NO_RM = {"commands": {"deny": ["^rm"]}}


def policy_in(folder, **document):
    folder.mkdir(exist_ok=True)
    return write_policy(folder, **document)


def test_each_member_is_judged_by_its_own_policy(tmp_path, key):
    lax = policy_in(tmp_path / "lax", enforcement="monitor", audit={"path": "own.jsonl"})
    ignoring = policy_in(tmp_path / "ignoring", secrets={"ignore": ["STRIPE_*"]})
    Agent("claude-code", "--policy", lax).read(f"STRIPE_KEY={key}")
    assert ruling(Agent().bash(upload(key))) == "deny"
    assert "EXFIL" not in (tmp_path / "lax" / "own.jsonl").read_text()
    with member("lax", "--policy", lax) as watching, member("ignoring", "--policy", ignoring) as blind:
        assert not is_blocked(watching.call("send_message", body=key))
        assert not is_blocked(blind.call("send_message", body=key))
    assert ("EXFIL" in watching.stderr, "EXFIL" in blind.stderr) == (True, False)


def test_members_may_list_their_own_servers_and_keep_their_tags(tmp_path, key, dotenv):
    first = policy_in(tmp_path / "a", servers=[entry("files", fixture())])
    second = policy_in(tmp_path / "b", servers=[entry("disk", fixture(), provides_tags=["local"])])
    third = policy_in(tmp_path / "c", servers=[entry("files", fixture(), provides_tags=["local"])])
    with member("files", "--policy", first) as files, member("disk", "--policy", second) as disk:
        files.call("read_file", path=str(dotenv))
        assert not is_blocked(disk.call("echo", text=key))
        assert is_blocked(files.call("echo", text=key))
        with member("files", "--policy", third) as namesake:
            assert not is_blocked(namesake.call("echo", text=key))
        assert is_blocked(files.call("echo", text=key))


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


def test_sighup_to_a_member_reloads_it(tmp_path):
    with member("tools", "--policy", policy_in(tmp_path)) as tools:
        assert not is_blocked(tools.call("echo", command="rm notes"))
        policy_in(tmp_path, rules=NO_RM)
        tools.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "Reloaded the policy" in tools.stderr)
        assert is_blocked(tools.call("echo", command="rm notes"))


def test_a_member_follows_an_edit_once_another_has_been_at_work(tmp_path):
    policy = policy_in(tmp_path)
    with member("tools", "--policy", policy) as tools:
        assert not is_blocked(tools.call("echo", command="rm notes"))
        policy_in(tmp_path, rules=NO_RM)
        Agent("claude-code", "--policy", policy).bash("ls")
        assert is_blocked(tools.call("echo", command="rm notes"))


def test_hooks_without_a_scope_share_the_default_one(tmp_path, key):
    Agent(scope=None).read(f"KEY={key}")
    assert ruling(Agent("codex", scope=None).bash(upload(key))) == "deny"
    other = Agent("codex", "--policy", policy_in(tmp_path, rules=NO_RM), scope=None)
    assert ruling(other.bash("rm x")) == ruling(other.bash(upload(key))) == "deny"
    assert Agent(scope=None).bash("rm x") is None
