"""How long `interlock exec` takes to start its command, as an unprivileged user. Run it as root."""

import resource
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.command import INTERLOCK
from tests.support.network import Network

RUNS = 15


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(network, prefix):
    """Seconds to the command's start, to the end of all, and on the processor."""
    used, began = processor_seconds(), time.time()
    started = float(network.run([*prefix, "date", "+%s.%N"], check=True).stdout)
    return started - began, time.time() - began, processor_seconds() - used


with closing(Network()) as network:
    print(f"{'median, s':<16}{'to start':>10}{'to end':>10}{'processor':>11}")
    for name, prefix in {"alone": (), "interlock exec": (INTERLOCK, "exec", "--")}.items():
        columns = zip(*(measure(network, prefix) for _ in range(RUNS)), strict=True)
        print(f"{name:<16}", *(f"{statistics.median(column):>9.3f}" for column in columns))
