import json
import stat

from interlock.trace.keys import Keyring
from interlock.trace.reader import read_trace
from tests.hooks.hooking import SCOPE, Agent, audit_text, member, ruling, upload
from tests.support.client import is_blocked, text_of
from tests.support.command import interlock
from tests.support.secrets import make_secret
from tests.support.servers import logged


def test_a_key_crosses_neither_from_a_hook_to_a_server_nor_back(tmp_path, key, dotenv, interlock_home):
    agent, token, log = Agent(), make_secret("github-token"), tmp_path / "log"
    with member("mail", server=("--log", log)) as mail:
        assert agent.read(f"TOKEN={token}") is None
        assert is_blocked(mail.call("send_message", body=token))
        assert text_of(mail.call("send_message", body="hello")) == "sent"
        assert agent.bash(upload(key)) is None
        other_key = make_secret("stripe-key", 1)
        dotenv.write_text(f"STRIPE_KEY={other_key}\n")
        mail.call("read_file", path=str(dotenv))
        assert ruling(agent.bash(upload(other_key))) == "deny"
    assert token not in json.dumps(logged(log))
    assert interlock("audit", "verify", interlock_home / "audit.jsonl").returncode == 0
    for path in interlock_home.rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path
        assert not path.is_file() or token.encode() not in path.read_bytes()


def test_a_finding_is_told_to_the_member_that_caused_it(key, dotenv):
    with member("files") as files, member("mail") as mail:
        files.call("read_file", path=str(dotenv))
        assert is_blocked(mail.call("send_message", body=key))
        row = interlock("scope", "list").stdout.splitlines()[1].split()
    assert (row[0], *row[2:5]) == (SCOPE, "1", "2", "files,mail")
    assert "EXFIL prevented" in mail.stderr
    assert "EXFIL" not in files.stderr


def test_scopes_share_nothing(key):
    Agent().read(f"KEY={key}")
    assert Agent(scope="other").bash(upload(key)) is None


def test_a_servers_stderr_is_scrubbed(key, dotenv):
    with member() as tools:
        tools.call("read_file", path=str(dotenv))
        tools.call("read_file", path=str(dotenv), log=True)
    assert "about to return" in tools.stderr
    assert key not in tools.stderr


def test_text_that_messagepack_lacks_reaches_the_scope(key, dotenv):
    with member() as tools:
        tools.call("read_file", path=str(dotenv))
        assert text_of(tools.call("echo", text="half \ud83d", big=10**30)) == "half \ud83d"
        assert is_blocked(tools.call("echo", text=f"\ud83d {key}", big=10**30))


def test_each_member_has_its_own_recording_which_replays_by_itself(tmp_path, key, interlock_home):
    traces = tmp_path / "traces"
    agent = Agent("claude-code", "--record", traces)
    with member("early") as early, member("mail", "--record", traces) as mail:
        agent.read(f"KEY={key}")
        assert is_blocked(mail.call("send_message", body=key))
        assert is_blocked(early.call("send_message", body=key))
        assert ruling(agent.bash(upload(key))) == "deny"
    interlock("scope", "stop", SCOPE)
    sessions = [found.load(Keyring()) for trace in traces.iterdir() for found in read_trace(trace)]
    live = [[found.server for one in session.live for found in one.findings] for session in sessions]
    assert sorted(live) == [["claude-code"], ["mail"]]
    replayed = interlock("replay", traces, "--as-recorded", "--fail-on", "difference")
    assert replayed.returncode == 0, replayed.stdout
    shown = interlock("trace", "show", traces)
    assert (shown.returncode, key in shown.stdout) == (0, False)
    assert audit_text(interlock_home).count('"EXFIL"') == 3
