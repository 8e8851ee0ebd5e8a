"""Replicas that share taint through a real store, which fails in each way that it can."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from interlock.engine.engine import Engine
from interlock.policy.catalog import load_catalog
from interlock.trace.keys import Keyring
from interlock.trace.reader import read_trace
from tests.hooks.hooking import read_output, upload
from tests.support.client import is_blocked, proxied, text_of, wait_until
from tests.support.command import interlock
from tests.support.fleet import FLEET_KEY, PASSWORD, SERVER, Fleet, is_open
from tests.support.needs import ROOT
from tests.support.servers import fixture, write_policy
from tests.support.web import free_port

pytestmark = pytest.mark.needs(SERVER)
SEEDS = itertools.count()


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as fleet:
        yield fleet


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """Two replicas, for the tests that leave them running. Their recordings must replay exactly."""
    with Fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        limits = [{"tool": "whoami", "calls": 10, "per": "1h"}]
        callers = ["alice", "bob", "carol", "dave"]
        fleet.start(2, "--record", "traces", callers=callers, rules={"limits": limits})
        yield fleet
    for replica in fleet.replicas:
        logged = replica.proxy.stderr + (replica.home / "audit.jsonl").read_text()
        assert not any(
            text in logged for text in (FLEET_KEY, PASSWORD, str(fleet.store.url), "Internal error")
        )
        for trace in replica.folder.glob("traces/*"):
            [session] = [found.load(Keyring([replica.home / "keys"])) for found in read_trace(trace)]
            engine = Engine(session.events[0].policy, load_catalog(), as_recorded=True)
            assert list(map(engine.feed, session.events)) == list(session.live)


@pytest.fixture
def pair(running):
    for replica in running.replicas:
        replica.wait_until_ready()
    return running.replicas


def read(fleet, replica, caller="alice"):
    path, secret = fleet.secret_file(next(SEEDS))
    assert secret in text_of(replica.client(caller).call("read_file", path=path))
    return secret


def send(replica, text, caller="alice"):
    """`sent`, or the verdict that refused it."""
    answer = replica.client(caller).call("send_message", body=text)
    if "result" in answer and not is_blocked(answer):
        return "sent"
    return next(verdict for verdict in ("EXFIL", "UNCHECKED") if verdict in str(answer))


def assert_held_throughout(fleet, replica, secret):
    wait_until(
        lambda: {"EXFIL": True, "UNCHECKED": False}[send(replica, secret)] and send(replica, "hi") == "sent"
    )
    assert secret not in fleet.received.read_text()


def test_a_secret_read_on_one_is_refused_on_the_other_at_once_and_only_for_its_caller(running, pair):
    for reader, sender in [pair, pair[::-1]] * 10:
        secret = read(running, reader)
        assert send(sender, secret) == "EXFIL"
    assert (send(sender, secret, "bob"), send(sender, "hello")) == ("sent", "sent")


def test_records_name_the_caller_and_its_conversation_and_fingerprints_agree(running, pair):
    secret, first, second = read(running, pair[0], "carol"), *(replica.client("carol") for replica in pair)
    call = {"name": "send_message", "arguments": {"body": secret}}
    first.request("tools/call", call | {"_meta": {"vscode.conversationId": "chat-7"}})
    second.initialize()
    second.request("tools/call", call)
    trips = [replica.records("trip")[-1] for replica in pair]
    assert [(trip["caller"], trip["conversation"]) for trip in trips] == [
        ("carol", "chat-7"),
        ("carol", second.headers["Mcp-Session-Id"]),
    ]
    assert len({trip["finding"]["secret"]["fingerprint"] for trip in trips}) == 1


def test_a_trip_tells_once_of_a_read_on_another_replica(running, pair):
    assert send(pair[1], read(running, pair[0], "dave"), "dave") == "EXFIL"
    timeline = pair[1].records("trip")[-1]["timeline"]
    [told] = [moment["detail"] for moment in timeline if moment["role"] == "sensitive"]
    assert told.startswith(f"github-token in {running.folder}")


def test_pieces_add_up_across_replicas(running, pair):
    secret = read(running, pair[0])
    pieces = [secret[at : at + 10] for at in range(4, len(secret), 10)]
    assert "EXFIL" in [send(replica, piece) for replica, piece in zip(itertools.cycle(pair), pieces)]


def test_a_limit_holds_for_calls_that_cross(pair):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda replica: replica.client("bob").call("whoami"), pair * 20))
    assert sum(not is_blocked(answer) for answer in answers) == 10


def test_the_store_holds_nothing_readable_and_nothing_for_ever(running, pair):
    secret, client = read(running, pair[0]), running.store.client
    send(pair[1], "words of the agent's own")
    stored = [
        (name, client.hgetall(name) if client.type(name) == b"hash" else client.xrange(name))
        for name in client.scan_iter()
    ]
    assert len(stored) > 3
    for text in (secret[8:20], "GITHUB", "alice", "agent's own", "read_file", ".env", FLEET_KEY):
        assert text not in str(stored)
    assert all(0 < client.ttl(name) <= 86_400 for name, _ in stored)


def test_a_result_waits_for_a_slow_replicas_copy(running, pair):
    reader, slow = pair
    send(reader, "hello")
    slow.proxy.process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        try:
            reading = pool.submit(read, running, reader)
            with pytest.raises(TimeoutError):
                reading.result(1)
        finally:
            slow.proxy.process.send_signal(signal.SIGCONT)
        assert send(slow, reading.result()) == "EXFIL"


def wipe(store):
    store.client.flushall()


def evict_the_stream(store):
    store.client.delete("interlock:{default}:taint")


def evict_the_state(store):
    store.client.delete("interlock:{default}:state")


def swap_the_last_entry_for_a_damaged_one(store):
    [(entry_id, fields)] = store.client.xrevrange("interlock:{default}:taint", count=1)
    with store.client.pipeline() as both:
        both.xdel("interlock:{default}:taint", entry_id)
        both.xadd("interlock:{default}:taint", {name: value[:-1] for name, value in fields.items()})
        both.execute()


@pytest.mark.parametrize(
    "loss", [wipe, evict_the_stream, evict_the_state, swap_the_last_entry_for_a_damaged_one]
)
def test_what_the_store_loses_is_put_back(running, pair, loss):
    secret = read(running, pair[0])
    entries = [fields for _, fields in running.store.client.xrange("interlock:{default}:taint")]
    loss(running.store)
    wait_until(lambda: "wiped" in pair[1].health()[1] and pair[1].health()[0] == 503)
    assert_held_throughout(running, pair[1], secret)
    assert "wiped" in pair[1].health()[1]
    restored = [fields for _, fields in running.store.client.xrange("interlock:{default}:taint")]
    assert all(entry in restored for entry in entries)


@pytest.mark.parametrize(
    ("words", "begin", "end"),
    [
        ("is down", lambda store: store.kill(), lambda store: store.start()),
        (
            "too slow",
            lambda store: store.process.send_signal(signal.SIGSTOP),
            lambda store: store.process.send_signal(signal.SIGCONT),
        ),
        (
            "out of memory",
            lambda store: store.client.config_set("maxmemory", 1),
            lambda store: store.client.config_set("maxmemory", 0),
        ),
    ],
)
def test_nothing_is_released_or_sent_while_the_store_fails(running, pair, words, begin, end):
    secret, (path, unread) = read(running, pair[0]), running.secret_file(next(SEEDS))
    assert send(pair[1], "hello") == "sent"
    begin(running.store)
    try:
        assert unread not in str(pair[0].client("alice").call("read_file", path=path))
        assert (send(pair[1], secret), send(pair[1], "hello")) == ("EXFIL", "UNCHECKED")
        status, text = pair[1].health()
        assert (status, pair[1].health("/livez")[0]) == (503, 200)
        assert words in text
    finally:
        end(running.store)
    assert_held_throughout(running, pair[1], secret)
    assert any(words in notice["message"] for notice in pair[1].records("notice"))


def test_forgetting_reaches_every_replica_and_outlasts_a_wipe(running, pair):
    secret, first = read(running, pair[0]), pair[0]
    refused = interlock("scope", "stop", "default", "--forget", env=first.env)
    assert (refused.returncode, "--policy" in refused.stderr) == (2, True)
    elsewhere = first.env | {"INTERLOCK_HOME": str(running.folder / "laptop")}
    ran = interlock("scope", "stop", "default", "--forget", "--policy", first.policy_path, env=elsewhere)
    assert ran.returncode == 0, ran.stderr
    assert [send(replica, secret) for replica in pair] == ["sent", "sent"]
    later = read(running, pair[1])
    wipe(running.store)
    assert_held_throughout(running, first, later)
    assert send(first, secret) == "sent"


def test_a_replica_with_another_key_or_password_does_not_start(running, pair):
    def refusal(replica):
        return interlock("run", "--sensor", "disabled", "--policy", replica.policy_path, env=replica.env)

    with Fleet(running.folder) as other, ThreadPoolExecutor() as pool:
        other.replicas += [None] * 2
        cases = (
            ({"key": FLEET_KEY[::-1], "url": running.store.url}, "another scope.key"),
            ({"url": running.store.url.replace(PASSWORD, PASSWORD[::-1])}, "refused the login"),
            ({"url": running.store.url.replace(PASSWORD, f"1/{PASSWORD}")}, "not the URL"),
            ({"url": f"{running.store.url}?colour={PASSWORD}"}, "not the URL"),
            ({"url": f"{running.store.url}/99"}, "no database of that number"),
            ({"key": FLEET_KEY[:31]}, "shorter than 32"),
            ({"key": " "}, "is empty"),
        )
        runs = pool.map(refusal, [other.add(**settings) for settings, _ in cases])
        for (_, words), ran in zip(cases, runs, strict=True):
            assert (ran.returncode, words in ran.stderr) == (2, True), ran.stderr
            assert not any(text in ran.stderr for text in (PASSWORD, PASSWORD[::-1], FLEET_KEY[:31]))


def test_a_new_replica_gets_a_secret_whose_reader_died_with_the_store(fleet):
    reader, survivor = fleet.start(2)
    secret = read(fleet, reader)
    reader.kill()
    fleet.store.kill()
    newcomer = fleet.add().start().wait()
    assert (newcomer.health()[0], send(newcomer, secret)) == (503, "UNCHECKED")
    fleet.store.start()
    assert_held_throughout(fleet, newcomer, secret)

    # And from one replica's folder, when everything was killed.
    for process in (survivor, newcomer, fleet.store):
        process.kill()
    fleet.store.start()
    assert send(survivor.start().wait(), secret) == "EXFIL"


def test_replicas_that_start_before_their_store_serve_once_it_is_up_and_may_share_a_folder(fleet):
    fleet.store.kill()
    first, second = (fleet.add(metrics={}) for _ in range(2))
    second.env = first.env
    for replica in (first.start(), second.start()):
        assert send(replica.wait(), "hello") == "UNCHECKED"
        assert "UNCHECKED" in str(replica.client("bob").initialize().messages)
    fleet.store.start()
    wait_until(lambda: send(first, "hello") == send(second, "hello") == "sent")
    assert "result" in second.client("bob").initialize().messages[0]
    assert send(second, read(fleet, first)) == "EXFIL"


def test_a_store_that_comes_back_from_an_older_snapshot_is_made_whole(fleet):
    [first] = fleet.start(1)
    read(fleet, first)
    fleet.store.client.save()
    secret = read(fleet, first)
    fleet.store.kill()
    fleet.store.start()
    first.wait_until_ready()
    assert_held_throughout(fleet, first, secret)
    first.kill()
    shutil.rmtree(first.home)
    assert send(first.start().wait(), secret) == "EXFIL"


def test_taint_expires_from_the_store_and_from_the_copies(fleet):
    [replica] = fleet.start(1, scope={"taint_ttl": "2s"})
    read(fleet, replica)
    [copy] = replica.home.glob("scopes/default/fleet-*/journal")
    assert copy.stat().st_size > 200
    wait_until(
        lambda: fleet.store.client.keys() == [b"interlock:{default}:state"] and copy.stat().st_size < 50
    )
    assert replica.health() == (200, "ok\n")
    replica.stop()
    wait_until(lambda: not fleet.store.client.keys())


@pytest.mark.needs("openssl")
def test_members_on_stdio_share_over_tls_as_a_user_with_few_rights(tmp_path, monkeypatch):
    port, pem = free_port(), tmp_path / "store.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=store -addext"
    subprocess.run(
        ["openssl", *request.split(), "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", f"{pem}.crt"],
        check=True,
        capture_output=True,
    )
    tls = [
        "--tls-port",
        port,
        "--tls-cert-file",
        f"{pem}.crt",
        "--tls-key-file",
        pem,
        "--tls-auth-clients",
        "no",
    ]
    with Fleet(tmp_path, *tls) as fleet:
        rights = re.search("`(~interlock:.*)`", (ROOT / "docs" / "operations.md").read_text())[1].split()
        fleet.store.client.execute_command("ACL", "SETUSER", "interlock", "on", f">{PASSWORD}", *rights)
        wait_until(lambda: is_open(port))
        policy = write_policy(tmp_path, scope={"store": "${STORE_URL}", "key": FLEET_KEY})
        url, (path, secret) = f"rediss://interlock:{PASSWORD}@127.0.0.1:{port}/3", fleet.secret_file(0)
        monkeypatch.setenv("STORE_URL", url)
        refused = interlock("run", "--sensor", "disabled", "--policy", policy, "--", *fixture(), input="")
        assert (refused.returncode, "not trusted" in refused.stderr) == (2, True)
        monkeypatch.setenv("STORE_URL", f"{url}?ssl_ca_certs={pem}.crt")

        def once(machine, tool, **arguments):
            with proxied("--home", tmp_path / machine, "--policy", policy, "--", *fixture()) as client:
                client.initialize()
                return client.call(tool, **arguments)

        assert secret in text_of(once("first", "read_file", path=path))
        assert "EXFIL" in text_of(once("second", "send_message", body=secret))


def test_hooks_on_two_machines_share_and_no_output_shows_a_key_written_in_the_policy(fleet, tmp_path):
    policy = write_policy(tmp_path, scope={"store": fleet.store.url, "key": FLEET_KEY})
    (path, secret), traces, shown = fleet.secret_file(0), tmp_path / "traces", []

    def run(machine, *arguments, **options):
        ran = interlock(*arguments, env=os.environ | {"INTERLOCK_HOME": str(tmp_path / machine)}, **options)
        shown.append(ran.stdout + ran.stderr)
        return ran

    def hook(machine, phase, **event):
        event |= {"hook_event_name": phase, "session_id": f"chat-{machine}", "tool_use_id": "1", "cwd": "/"}
        options = ["--policy", policy, "--record", traces / machine]
        return run(machine, "hook", "claude-code", *options, input=json.dumps(event)).stdout

    try:
        output = read_output(path, f"GITHUB_TOKEN={secret}")
        hook("a", "PostToolUse", tool_name="Read", tool_input={"file_path": path}, tool_response=output)
        assert "EXFIL" in hook("b", "PreToolUse", tool_name="Bash", tool_input={"command": upload(secret)})
        assert "(in a store)" in run("b", "scope", "list").stdout
    finally:
        for machine in "ab":
            run(machine, "scope", "stop", "default")
    log, [trace] = (tmp_path / "b" / "audit.jsonl").read_text(), (traces / "b").iterdir()
    [trip] = [record for record in map(json.loads, log.splitlines()) if record["type"] == "trip"]
    assert trip["conversation"] == "chat-b"
    assert run("b", "trace", "show", trace).returncode == 0
    assert "EXFIL" in run("b", "replay", trace, "--policy", policy, "--format", "json").stdout
    assert "literal-secret" in run("b", "lint", policy).stdout
    assert not any(text in output for text in (FLEET_KEY, PASSWORD) for output in (log, *shown))
