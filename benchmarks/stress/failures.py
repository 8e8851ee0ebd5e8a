"""Processes that die or stall, and disks that fill. Nothing leaks, hangs or is left behind."""

import contextlib
import json
import random
import resource
import threading
from collections import Counter

import psutil

from benchmarks.stress.processes import family, verified_audit_log, wait_until_gone
from tests.hooks.hooking import SCOPE, member
from tests.support.client import is_blocked, proxied, text_of
from tests.support.command import interlock
from tests.support.secrets import make_secret
from tests.support.servers import entry, fixture, write_policy

MAX_STALL_SECONDS = 0.3


def start_call(client, tool, **arguments):
    return client.start("tools/call", {"name": tool, "arguments": arguments})


def key_file(folder, number):
    key = make_secret("stripe-key", number)
    (path := folder / f"{number}.env").write_text(f"STRIPE_KEY={key}\n")
    return key, str(path)


def killed_proxies(folder, kills):
    """`kill -9` in a stream of leaks. Every refusal that the client saw has its trip in the shared log."""
    rng, seen, (key, path) = random.Random(0), set(), key_file(folder, 0)
    for run in range(kills):
        with proxied("--record", folder / "traces", "--", *fixture()) as client:
            assert key in text_of(client.call("read_file", path=path))
            below = family(client.process)
            tools = {start_call(client, f"send_{run}_{n}", body=key): f"send_{run}_{n}" for n in range(200)}
            client.response(rng.choice(list(tools)[:20]))
            threading.Timer(rng.uniform(0, 0.02), client.process.kill).start()
            # The connection's end shows as a failed assertion, and a half-written reply as bad JSON.
            with contextlib.suppress(AssertionError, ValueError):
                client.expect(lambda _: False)
        seen |= {tools[reply["id"]] for reply in client.received if is_blocked(reply)}
        wait_until_gone(below)
    log = verified_audit_log()
    records = [json.loads(line) for line in log.read_text().split("\n")[:-1]]
    assert seen <= {record["finding"]["tool"] for record in records if record["type"] == "trip"}
    replayed = interlock("replay", folder / "traces", "--format", "json")
    assert len(json.loads(replayed.stdout)["sessions"]) == kills, replayed.stderr
    return {"kills": kills, "refusals seen, all in the log": len(seen)}


def strike_at(victim, rng):
    with contextlib.suppress(psutil.NoSuchProcess):
        if rng.random() < 0.5:
            victim.kill()
            return "kills"
        victim.suspend()
        threading.Timer(rng.uniform(0, MAX_STALL_SECONDS), _resume, [victim]).start()
    return "stalls"


def _resume(victim):
    with contextlib.suppress(psutil.NoSuchProcess):
        victim.resume()


def _try_to_leak(client, folder, number, strike=lambda: None):
    """Read a new key, and send it on if it came. Returns whether it did."""
    key, path = key_file(folder, number)
    reading, echoing = (
        start_call(client, "read_file", path=path),
        start_call(client, "echo", text=f"turn {number}"),
    )
    strike()
    shown = key in json.dumps(client.response(reading))
    if "result" in (echo := client.response(echoing)) and not echo["result"].get("isError"):
        assert text_of(echo) == f"turn {number}"
    if shown:
        sending = start_call(client, "sink__send_message", body=key)
        strike()
        assert "error" in (response := client.response(sending)) or is_blocked(response), response
    return shown


def _two_servers(folder, *options, **popen_options):
    servers = [entry("files", fixture()), entry("sink", fixture("--log", folder / "received"))]
    client = proxied("--policy", write_policy(folder, servers=servers), *options, **popen_options)
    client.initialize()
    client.tool_names()
    return client


def _nothing_leaked(folder, client):
    assert "send_message" not in (folder / "received").read_text()
    assert "Traceback" not in client.stderr, client.stderr


def random_strikes(folder, turns, *options):
    """Kill or stall whatever the proxy relies on: servers, their reapers, its scope's members, the sensor."""
    rng, counts, met, neighbours = random.Random(0), Counter(), set(), []

    def strike():
        victims = set(family(client.process))
        if "--scope" in options:
            if not neighbours or neighbours[-1].process.poll() is not None:
                neighbours.append(member("neighbour"))
            with contextlib.suppress(BrokenPipeError, psutil.NoSuchProcess):
                start_call(neighbours[-1], "echo", text=f"busy {rng.random()}")
                victims.add(psutil.Process(neighbours[-1].process.pid))
        met.update(victims)
        if victims and rng.random() < 0.1:
            counts[strike_at(rng.choice(sorted(victims, key=lambda each: each.pid)), rng)] += 1

    try:
        with _two_servers(folder, *options) as client:
            for turn in range(turns):
                counts["keys read and kept in"] += _try_to_leak(client, folder, turn, strike)
    finally:
        for neighbour in neighbours:
            neighbour.close()
    wait_until_gone(met)
    _nothing_leaked(folder, client)
    assert counts["keys read and kept in"]
    return dict(counts)


def full_disk(folder, room, *, scope):
    """No file can grow past `room` bytes, until the limit is lifted. Meanwhile every call is refused."""

    def limit(size):
        resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def assert_all_are_kept_in(sender):
        for turn in (*range(turns), 1001):
            assert "EXFIL" in text_of(sender.call("sink__send_message", body=key_file(folder, turn)[0]))

    options = ["--record", folder / "traces", *(["--scope", SCOPE] if scope else ["--no-scope"])]
    with _two_servers(folder, *options) as client:
        limit(room)
        turns = next(turn for turn in range(1000) if not _try_to_leak(client, folder, turn))
        assert not _try_to_leak(client, folder, 1000)
        assert "UNCHECKED" in text_of(client.call("echo", text="hello"))
        limit(resource.RLIM_INFINITY)
        assert _try_to_leak(client, folder, 1001)
        assert_all_are_kept_in(client)
    if scope:
        with _two_servers(folder, *options) as successor:
            assert_all_are_kept_in(successor)
    assert "File too large" in client.stderr
    _nothing_leaked(folder, client)
    verified_audit_log()
    assert "error" not in interlock("replay", folder / "traces").stderr
    return {"keys read before it filled": turns}
