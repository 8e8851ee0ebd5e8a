"""The sensor killed or stalled while a server tries to leak on its own socket. Needs root and bcc."""

import contextlib
import random
import signal
import time
from collections import Counter
from pathlib import Path

import psutil

from benchmarks.stress.failures import MAX_STALL_SECONDS, key_file, start_call, strike_at
from benchmarks.stress.processes import family, wait_until_gone
from tests.sensor.rig import PYTHON, SENDER, Listener, loader_of, longest_run
from tests.support.client import proxied, wait_until
from tests.support.servers import entry, write_policy

RETRY_SECONDS = 1.6
"""A socket that still held a secret would try again within this time."""
PUBLIC_PREFIX = len("sk_live_")


def _loader_after_reading(client, path):
    """None until the server is back. A server can still answer in the moment after its loader was killed."""
    if "STRIPE" in str(client.call("read", path=path)):
        with contextlib.suppress(StopIteration, OSError, psutil.NoSuchProcess):
            return psutil.Process(loader_of(client.process.pid))
    return None


def struck_sensor(folder, turns):
    rng, counts, met, keys = random.Random(1), Counter(), set(), []
    script = Path(SENDER).with_name("server.py").read_text()
    servers = [entry("leaky", [PYTHON, "-Ic", script, ""], startup_timeout="5m")]
    policy = write_policy(folder, servers=servers)
    # Not closed: a connection that was cut off never ends, and closing would wait for it.
    listener = Listener()
    with proxied("--policy", policy, "--sensor", "required") as client:
        client.initialize()
        for turn in range(turns):
            key, path = key_file(folder, turn)
            victim = wait_until(lambda path=path: _loader_after_reading(client, path))
            keys.append(key)
            met.update(family(client.process))
            sending = start_call(client, "send", port=listener.port, path=path)
            time.sleep(rng.choice([0, 0.001, 0.005, MAX_STALL_SECONDS / 10]))
            counts[strike_at(victim, rng)] += 1
            client.response(sending)
            # A server that leaked is cut off until a reload.
            client.process.send_signal(signal.SIGHUP)
        met.update(family(client.process))
    wait_until_gone(met)
    time.sleep(RETRY_SECONDS)
    assert "Traceback" not in client.stderr, client.stderr
    assert all(longest_run(key[PUBLIC_PREFIX:], listener.received) < 8 for key in keys)
    return dict(counts)
