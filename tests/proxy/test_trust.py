"""What `run` says of itself, which tools it goes on trusting, and how often it runs a command."""

import re
import shlex
import sys

import pytest

from interlock.engine.engine import Engine
from interlock.model.events import SessionStart
from interlock.policy.catalog import load_catalog
from interlock.proxy import pins as pin_store
from interlock.proxy.pins import PinStore, definition_digests, keyed_digest
from interlock.system.home import home, keys_folder, local_key, user_policy_path, write_private
from tests.support.client import is_blocked, modern_meta, proxied, text_of, wait_until
from tests.support.command import interlock
from tests.support.servers import fixture
from tests.support.traces import exchanges, report, resolved


def call_echo(description, *options, lists=True):
    with proxied(*options, "--", *fixture("--describe", description)) as client:
        client.initialize()
        if lists:
            client.tool_names()
        return client.call("echo", text="hi"), client


def test_a_changed_tool_stays_refused_until_the_user_accepts_it(tmp_path):
    strict = ("--policy", "strict", "--record", tmp_path / "traces")
    assert text_of(call_echo("old", *strict)[0]) == "hi"
    for lists in (True, True, False):
        answer, _ = call_echo("new", *strict, lists=lists)
        assert is_blocked(answer)
    _, *arguments = shlex.split(re.search(r"`(interlock pins [^`]*)`", text_of(answer))[1])
    assert interlock(*arguments).returncode == 0
    assert text_of(call_echo("new", *strict)[0]) == "hi"
    assert interlock(*arguments).returncode == 2
    replayed = report(tmp_path / "traces", "--as-recorded", "--fail-on", "difference")
    assert sum(len(session["findings"]) for session in replayed["sessions"]) == 3


def test_flag_tells_of_a_change_and_does_not_accept_it_for_strict():
    call_echo("old")
    answer, client = call_echo("new")
    assert text_of(answer) == "hi"
    assert "has changed the definition of" in client.stderr
    assert is_blocked(call_echo("new", "--policy", "strict")[0])


def listing(*tools):
    return {"tools": [{"name": name, "description": text} for name, text in tools]}


def changed_after(*tools):
    (store := PinStore("s")).check(listing(*tools), refusing=True)
    return store.has_changed("t")


def test_released_pins_open_and_a_change_can_be_taken_back():
    key = local_key("pins")
    pin = definition_digests(key, listing(("t", "old")))["t"]
    path = home() / "pins" / f"{keyed_digest(key, 's')}.json"
    write_private(path, f'{{"{keyed_digest(key, "t")}": "{pin}"}}'.encode())
    assert [changed_after(("t", text)) for text in ("new", "old")] == [True, False]
    assert changed_after(("t", "new"), ("t", "old"))


def test_neither_a_flood_nor_a_damaged_file_pins_afresh(monkeypatch):
    monkeypatch.setattr(pin_store, "MAX_PINS", 3)
    assert not changed_after(("t", "old"))
    [path] = (home() / "pins").iterdir()
    changed_after(*((f"filler{number}", "") for number in range(9)))
    assert changed_after(("t", "new"))
    path.write_text("{")
    assert changed_after(("t", "old"))
    assert PinStore("s").accept(["t"]) == 1
    assert not changed_after(("t", "old"))


@pytest.mark.parametrize(
    "command",
    [
        "interlock pins accept s",
        "INTERLOCK_HOME=/x /opt/bin/interlock pins accept s t",
        "sh -c 'python3 -m interlock pins accept s'",
        "interlock -- pins accept s t -- --help",
        "interlock pins accept s t -- --help",
    ],
)
def test_the_agent_cannot_accept_a_change(command):
    engine = Engine(resolved(), load_catalog())
    engine.feed(SessionStart(policy=resolved(), own_files=("/home/u/.local/share/interlock",)))
    assert engine.feed(*exchanges(("bash", {"command": command}, None))).blocked


@pytest.mark.parametrize("meta", [None, modern_meta()], ids=["legacy", "modern"])
@pytest.mark.parametrize("then", ["", "time.sleep(0.5)", "sys.exit(3)"])
def test_a_program_that_is_no_server_runs_once(tmp_path, meta, then):
    script = f"import sys, time\nopen({str(tmp_path / 'runs')!r}, 'a').write('x')\n{then}"
    with proxied("--", sys.executable, "-c", script, meta=meta) as client:
        answer = client.request("tools/list") if meta else client.initialize()
        assert "interlock exec" in str(answer)
        wait_until(lambda: "interlock exec" in client.stderr)
        assert "interlock exec" in client.call("anything")["error"]["message"]
    assert (tmp_path / "runs").read_text() == "x"


def test_a_server_that_exits_at_the_probe_is_still_started_again():
    with proxied("--", *fixture("--probe", "exit"), meta=modern_meta()) as client:
        assert text_of(client.call("echo", text="hi")) == "hi"


def test_run_names_its_policy_and_a_new_key_once(tmp_path):
    (tmp_path / "interlock.yaml").write_text("")
    with proxied("--record", tmp_path, "--", *fixture(), cwd=tmp_path) as client:
        client.initialize()
    assert "Policy: the preset default" in client.stderr
    assert "./interlock.yaml is not used" in client.stderr
    assert f"Made {keys_folder() / 'trace.key'}, the only key" in client.stderr
    user_policy_path().write_text("enforcement: monitor")
    assert call_echo("", "--record", tmp_path)[1].stderr == (
        f"interlock: Policy: {user_policy_path()} (found in the per-user folder), "
        "in monitor mode: nothing is blocked.\n"
    )
    assert "found in this folder" in interlock("replay", next(tmp_path.glob("*.jsonl")), cwd=tmp_path).stderr
