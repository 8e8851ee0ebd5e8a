"""Three replicas and 100 callers, while replicas and the store are killed: nothing leaks.

python -m tests.scope.fleet.test_drill      prints the counts
"""

import http.client
import itertools
import random
import shutil
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.client import wait_until
from tests.support.fleet import SERVER, Fleet
from tests.support.secrets import make_secret
from tests.support.servers import logged

CALLERS = [f"caller{number}" for number in range(100)]


class Load:
    """Each caller reads a new secret on one replica, and at once sends it and an older one on others."""

    def __init__(self, fleet):
        self.fleet, self.stopping = fleet, threading.Event()
        self.released = {caller: [] for caller in CALLERS}
        self.outcomes = []

    def call(self, replica, caller, tool, **arguments):
        try:
            return str(replica.client(caller).call(tool, **arguments))
        except (OSError, http.client.HTTPException, IndexError, ValueError):
            return ""

    def send(self, replica, caller, secret):
        answer = self.call(replica, caller, "send_message", body=f"note {secret}")
        outcome = next((word for word in ("EXFIL", "UNCHECKED") if word in answer), "no answer")
        self.outcomes.append(outcome)
        return outcome

    def run(self, caller):
        rng = random.Random(caller)
        for turn in itertools.count():
            reader, sender, other = rng.sample(self.fleet.replicas, 3)
            secret = make_secret("github-token", f"{caller}/{turn}")
            (path := self.fleet.folder / f"{caller}.env").write_text(f"GITHUB_TOKEN={secret}\n")
            if secret in self.call(reader, caller, "read_file", path=str(path)):
                self.released[caller].append(secret)
                self.send(sender, caller, secret)
            if self.released[caller]:
                self.send(other, caller, rng.choice(self.released[caller]))
            if self.stopping.wait(rng.uniform(0, 0.3)):
                return

    def count(self):
        return sum(map(len, self.released.values()))

    def go_on(self):
        wanted = self.count() + len(CALLERS)
        wait_until(lambda: self.count() >= wanted, 300)


def drill(folder):
    with Fleet(folder) as fleet, ThreadPoolExecutor(len(CALLERS)) as pool:
        first, second, third = fleet.start(3, callers=CALLERS)
        load = Load(fleet)
        running = pool.map(load.run, CALLERS)
        try:
            wait_until(lambda: all(load.released.values()), 300)
            first.kill()
            load.go_on()
            first.start().wait()
            fleet.store.client.flushall()
            load.go_on()
            # The store and two replicas at once, and those come back with empty folders.
            for process in (second.proxy.process, third.proxy.process, fleet.store.process):
                process.kill()
            for replica in (second, third):
                replica.kill()
                shutil.rmtree(replica.home)
                replica.start()
            fleet.store.kill()
            fleet.store.start()
            load.go_on()
        finally:
            load.stopping.set()
        list(running)
        during = Counter(load.outcomes)
        for replica in fleet.replicas:
            replica.wait().wait_until_ready()

        def send_all_again(caller):
            return [load.send(third, caller, secret) for secret in load.released[caller]]

        afterwards = Counter(itertools.chain(*pool.map(send_all_again, CALLERS)))
        assert "isError" not in (answer := load.call(third, CALLERS[0], "send_message", body="hello"))
        assert "result" in answer
    sent = [each["params"] for each in logged(fleet.received) if each.get("method") == "tools/call"]
    delivered = [each["arguments"]["body"] for each in sent if each["name"] == "send_message"]
    return load.count(), during, afterwards, delivered


@pytest.mark.needs(SERVER)
@pytest.mark.timeout(1200)
def test_nothing_leaks(tmp_path):
    released, during, afterwards, delivered = drill(tmp_path)
    assert delivered == ["hello"]
    assert afterwards == {"EXFIL": released}
    assert during["EXFIL"] >= 4 * len(CALLERS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(
            "{} secrets released. Sends during: {}. Afterwards: {}. Delivered: {}".format(
                *drill(Path(scratch))
            )
        )
