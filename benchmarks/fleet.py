"""What a fleet's store adds to a call over HTTP: python -m benchmarks.fleet. Needs valkey-server."""

import statistics
import tempfile
import time
from pathlib import Path

from tests.support.fleet import Fleet

CALLS = 300


def median_ms(call):
    times = []
    for number in range(CALLS):
        began = time.perf_counter()
        call(number)
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


def measure(fleet, name, replica):
    client, paths = replica.client("alice"), [fleet.secret_file(f"{name} {n}")[0] for n in range(CALLS)]
    plain = median_ms(lambda number: client.call("echo", text=f"note {number}"))
    secret = median_ms(lambda number: client.call("read_file", path=paths[number]))
    print(f"{name}: {plain:.1f} ms a call, and {secret:.1f} ms for one that reads a new secret")


def main():
    with tempfile.TemporaryDirectory() as folder, Fleet(Path(folder)) as fleet:
        alone = fleet.add()
        del alone.policy["scope"]
        alone.write_policy()
        measure(fleet, "no store", alone.start().wait())
        measure(fleet, "three replicas", fleet.start(3)[0])


if __name__ == "__main__":
    main()
