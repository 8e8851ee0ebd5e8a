"""Bulk traffic, lost events, and a kernel that cannot hold packets."""

import asyncio
import hashlib
import os
import random
import subprocess
import time

import pytest

from interlock.engine.engine import Engine
from interlock.model.decision import Finding
from interlock.model.events import ServerStart
from interlock.model.policy import Policy
from interlock.policy.catalog import load_catalog
from interlock.sensor.guard import KernelGuard
from interlock.sensor.sensor import open_sensor
from interlock.session.session import Session
from tests.sensor.rig import (
    PYTHON,
    SENDER,
    TIMEOUT,
    Listener,
    cgroup_of,
    file_of,
    guarded,
    longest_run,
    verdicts,
)
from tests.support.secrets import make_secret

pytestmark = pytest.mark.needs("root", "bcc")

SECRET = make_secret("stripe-key", 8)
CONNECT = "import socket, sys, time; s = socket.create_connection(('127.0.0.1', sys.argv[1]))\n"
FLOOD = CONNECT + "s.sendall(bytes(40 << 20))\n"
THEN_LEAK = f"s.sendall({SECRET.encode()!r})"
STORM = (
    "import socket, sys\n"
    "closed = socket.socket(); closed.bind(('127.0.0.1', 0))\n"
    "for _ in range(20_000): socket.socket().connect_ex(closed.getsockname())\n"
    f"socket.create_connection(('127.0.0.1', sys.argv[1])).sendall({SECRET[::-1].encode()!r})"
)


def test_random_and_text_traffic_arrive_intact_with_a_thousand_secrets_held(tmp_path):
    rng = random.Random(1)
    words = [rng.randbytes(rng.randint(1, 6)).hex().encode() for _ in range(5000)] + [
        b"the",
        b"sk_live_",
    ] * 500
    data = rng.randbytes(2 << 20) + b" ".join(rng.choices(words, k=300_000))
    held = {
        f"KEY_{seed}": make_secret(("stripe-key", "github-token")[seed % 2], seed) for seed in range(1000)
    }
    with Listener() as listener:
        result = guarded(
            tmp_path, PYTHON, "-I", SENDER, "send", listener.port, file_of(tmp_path, data), env=held
        )
    assert (result.returncode, listener.digest.digest()) == (0, hashlib.sha256(data).digest())
    assert "EXFIL" not in dict(verdicts())


def findings_of(script, port, *, hold=True, stall=True, **policy):
    """Runs it in a cgroup that the test made. With `stall`, the engine hears nothing until it has ended."""
    news, cgroup = [], cgroup_of("self") / f"test-{os.urandom(4).hex()}"

    async def watch():
        session = Session("test", Engine(Policy(**policy), load_catalog()), news.append)
        await session.decide(ServerStart(server="other", env={"STRIPE_KEY": SECRET}))
        async with open_sensor(session.policy, hold=hold) as sensor, KernelGuard(sensor, session) as guard:
            await guard.watch("job", cgroup)
            join = f'echo $$ > {cgroup}/inner/cgroup.procs && exec "$@"'
            job = subprocess.Popen(["sh", "-c", join, "sh", PYTHON, "-Ic", script, str(port)])
            if stall:
                job.wait(TIMEOUT)
            await asyncio.to_thread(job.wait, TIMEOUT)
            deadline = time.monotonic() + TIMEOUT
            while (
                hold
                and not any(getattr(item, "secret", None) for item in news)
                and time.monotonic() < deadline
            ):
                await asyncio.sleep(0.05)

    (cgroup / "inner").mkdir(parents=True)
    try:
        asyncio.run(watch())
    finally:
        (cgroup / "inner").rmdir()
        cgroup.rmdir()
    return {(item.rule, item.action) for item in news if isinstance(item, Finding)}


def test_losses_are_reported_and_the_kernels_scan_goes_on():
    with Listener() as listener:
        found = findings_of(FLOOD + THEN_LEAK, listener.port)
    assert found == {("events-lost", "allowed_monitor"), ("secret-overlap", "prevented")}
    assert 39 << 20 < listener.size <= 40 << 20


def test_a_storm_of_connects_does_not_starve_payloads():
    with Listener() as listener:
        found = findings_of(STORM, listener.port)
    assert found == {("events-lost", "allowed_monitor"), ("secret-overlap", "contained_by_kill")}


def test_where_packets_cannot_be_held_a_leak_is_contained():
    script = CONNECT + THEN_LEAK
    with Listener() as listener:
        found = findings_of(script + "; time.sleep(600)", listener.port, hold=False, stall=False)
    assert found == {("secret-overlap", "contained_by_kill")}
    assert longest_run(SECRET, listener.received) == len(SECRET)


@pytest.mark.parametrize(("fail_closed", "action"), [(True, "prevented"), (False, "allowed_monitor")])
def test_where_packets_cannot_be_held_a_loss_follows_fail_closed(fail_closed, action):
    with Listener() as listener:
        assert ("events-lost", action) in findings_of(
            FLOOD, listener.port, hold=False, fail_closed=fail_closed
        )
