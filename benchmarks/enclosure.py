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
from tests.support.secrets import make_dotenv

RUNS = 15


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(network, prefix):
    """Seconds to the command's start, to the end of all, and on the processor."""
    used, began = processor_seconds(), time.time()
    started = float(network.run([*prefix, "date", "+%s.%N"], check=True).stdout)
    return started - began, time.time() - began, processor_seconds() - used


def show(name, network, prefix):
    columns = zip(*(measure(network, prefix) for _ in range(RUNS)), strict=True)
    print(f"{name:<16}", *(f"{statistics.median(column):>9.3f}" for column in columns))


def make_a_big_project(network):
    """50,000 files in 5,000 folders, and 50 dotenv files."""
    for number in range(50):
        network.write(f"packages/{number}/.env", make_dotenv(number)[0])
    files = "for p in packages/*; do mkdir -p $p/src/{1..100}; touch $p/src/{1..100}/{1..10}.ts; done"
    network.run(["bash", "-ec", f"{files}; git init -q; echo .env > .gitignore; git add -A"], check=True)


with closing(Network()) as network:
    print(f"{'median, s':<16}{'to start':>10}{'to end':>10}{'processor':>11}")
    plain = network.write("~/plain.yaml", "version: 1\nsecrets: {stand_ins: false}\n")
    masked, unmasked = (INTERLOCK, "exec", "--"), (INTERLOCK, "exec", "--policy", plain, "--")
    show("alone", network, ())
    show("interlock exec", network, masked)
    make_a_big_project(network)
    show("a big project", network, masked)
    show("with no masks", network, unmasked)
    deleting = "mkdir many; (cd many; seq 20000 | xargs touch); TIMEFORMAT=%R; time rm -r many >&2"
    for name, prefix in {"with masks": masked, "without": unmasked}.items():
        seconds = network.run([*prefix, "bash", "-c", f"({deleting}) 2>&1"]).stdout.strip()
        print(f"Deleting 20,000 files {name}: {seconds} s")
