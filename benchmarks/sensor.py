"""What the sensor costs, in CPU time. Needs root, bcc, make and a C compiler.

    python benchmarks/sensor.py build [--rounds N]
    python benchmarks/sensor.py bulk [--mebibytes N] [--secrets N]

Each run has a cgroup of its own, whose counter takes in the job, Interlock, the loader and the kernel's
work for them. What Interlock takes to start and end is measured apart. Exits 1 on a miss.
"""

import argparse
import contextlib
import hashlib
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from interlock.policy.catalog import load_catalog
from interlock.sensor.loader.cgroups import Hierarchy
from interlock.taint.samples import sample

WATCHED_TARGET, UNWATCHED_TARGET = 0.10, 0.02
INTERLOCK = str(Path(sys.executable).with_name("interlock"))
KINDS = ("stripe-key", "github-token", "aws-access-key")
MEBIBYTE = 1 << 20
SOURCE_FILES = 12
HEADERS = ("stdio", "stdlib", "string", "unistd", "pthread", "signal", "sys/socket", "sys/stat", "math")
SEND = """
import socket, sys
socket.create_connection(("127.0.0.1", sys.argv[1])).sendfile(open(sys.argv[2], "rb"))
"""


def secrets(count: int) -> dict[str, str]:
    rng = random.Random(1)
    return {f"KEY_{number}": sample(load_catalog(), KINDS[number % 3], rng) for number in range(count)}


def guarded(folder: Path, *command: str) -> list[str]:
    policy = folder / "policy.yaml"
    policy.write_text('sensitive_paths: ["**/.env", "~/.ssh/**"]\n')
    return [INTERLOCK, "exec", "--sensor", "required", "--policy", str(policy), "--", *command]


@contextlib.contextmanager
def metered() -> Iterator[tuple[list[str], Callable[[], float]]]:
    """A prefix that runs a command in a new cgroup, and that cgroup's CPU seconds so far."""
    cgroup = Hierarchy().of_process(os.getpid()) / f"benchmark-{os.urandom(4).hex()}"
    cgroup.mkdir()
    try:
        join = ["sh", "-c", f'echo $$ > {cgroup}/cgroup.procs && exec "$@"', "sh"]
        yield join, lambda: int((cgroup / "cpu.stat").read_text().split()[1]) / 1e6
    finally:
        while "populated 1" in (cgroup / "cgroup.events").read_text():
            time.sleep(0.01)
        cgroup.rmdir()


def cpu_seconds(command: list[str], env: dict[str, str]) -> tuple[float, str]:
    """And what it wrote to stderr."""
    with metered() as (join, used):
        done = subprocess.run([*join, *command], env=env, capture_output=True, text=True, check=True)
        return used(), done.stderr


def write_project(folder: Path) -> None:
    """Many small files with many headers: as many opens and processes as a build has for its CPU time."""
    includes = "".join(f"#include <{header}.h>\n" for header in HEADERS)
    for number in range(SOURCE_FILES):
        body = f'int f{number}(int n) {{ int s = 0; while (n--) s += printf("%f", sqrt(n)); return s; }}\n'
        (folder / f"f{number}.c").write_text(includes + body)
    (folder / "Makefile").write_text("CFLAGS = -O2\nall: $(patsubst %.c,%.o,$(wildcard *.c))\n")


@contextlib.contextmanager
def builder(folder: Path, env: dict[str, str], *, guard: bool) -> Iterator[Callable[[], float]]:
    """A shell that is already running, and builds the project when called. The call gives the CPU seconds."""
    shell = ["sh", "-c", f"while echo && read line; do make -sBC {folder}; done"]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with metered() as (join, used):
        command = [*join, *(guarded(folder, *shell) if guard else shell)]
        with subprocess.Popen(command, env=env, bufsize=0, **streams) as process:

            def build_once() -> float:
                before = used()
                process.stdin.write(b"\n")
                process.stdout.read(1)
                return used() - before

            process.stdout.read(1)
            yield build_once


def build(folder: Path, env: dict[str, str], rounds: int) -> bool:
    write_project(folder)
    env = env | secrets(10)
    plain, watched, unwatched = [], [], []
    with builder(folder, env, guard=False) as outside:
        before = outside()
        for _ in range(rounds):
            with builder(folder, env, guard=True) as inside:
                within, beside = inside(), outside()
            after = outside()
            plain.append((before + after) / 2)
            watched.append(within / plain[-1] - 1)
            unwatched.append(beside / plain[-1] - 1)
            before = after
    print(f"build alone      {statistics.median(plain):.2f} s")
    print(f"start and end    {cpu_seconds(guarded(folder, 'true'), env)[0]:.2f} s")
    met = True
    for name, added, target in (
        ("watched", watched, WATCHED_TARGET),
        ("unwatched", unwatched, UNWATCHED_TARGET),
    ):
        low, median, high = statistics.quantiles(added, n=4)
        print(f"{name:<16} {median:+.1%} (quartiles {low:+.1%} and {high:+.1%}; target {target:.0%})")
        met = met and median <= target
    return met


def write_traffic(path: Path, kind: str, mebibytes: int) -> bytes:
    """Returns its digest. The text is the standard library's lines in a random order."""
    rng, digest = random.Random(2), hashlib.sha256()
    lines = [line for source in sorted(Path(os.__file__).parent.glob("*.py")) for line in source.open("rb")]
    phrases = [b" ".join(line.split()) for line in lines if line.strip()]
    with path.open("wb") as file:
        for _ in range(mebibytes):
            block = rng.randbytes(MEBIBYTE) if kind == "random" else b" ".join(rng.choices(phrases, k=32_000))
            digest.update(block[:MEBIBYTE].ljust(MEBIBYTE))
            file.write(block[:MEBIBYTE].ljust(MEBIBYTE))
    return digest.digest()


def transfer(folder: Path, env: dict[str, str], *, guard: bool) -> tuple[float, float, bytes, str]:
    """CPU seconds, seconds from the first byte to the last, the digest of what arrived, and stderr."""
    digest, times = hashlib.sha256(), []

    def receive(server: socket.socket) -> None:
        with server.accept()[0] as peer:
            times.append(time.monotonic())
            while chunk := peer.recv(MEBIBYTE):
                digest.update(chunk)
            times.append(time.monotonic())

    with socket.create_server(("127.0.0.1", 0)) as server:
        receiver = threading.Thread(target=receive, args=[server], daemon=True)
        receiver.start()
        command = [sys.executable, "-Ic", SEND, str(server.getsockname()[1]), str(folder / "traffic")]
        cpu, stderr = cpu_seconds(guarded(folder, *command) if guard else command, env)
        receiver.join()
    return cpu, times[1] - times[0], digest.digest(), stderr


def bulk(folder: Path, env: dict[str, str], mebibytes: int, count: int) -> bool:
    env, met = env | secrets(count), True
    start = cpu_seconds(guarded(folder, "true"), env)[0]
    print(f"start and end with {count} secrets: {start:.2f} s")
    for kind in ("random", "text"):
        sent = write_traffic(folder / "traffic", kind, mebibytes)
        for guard in (False, True):
            cpu, seconds, arrived, stderr = transfer(folder, env, guard=guard)
            intact = arrived == sent and "EXFIL" not in stderr
            met = met and intact
            print(
                f"{kind:<7}{'watched' if guard else 'alone':<8} {cpu - start * guard:6.2f} CPU s "
                f"{mebibytes / seconds:6.0f} MiB/s  {'intact' if intact else 'DAMAGED'}"
                + ("  (the engine fell behind: UNCHECKED)" if "events-lost" in stderr else "")
            )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("build", "bulk"))
    parser.add_argument("--rounds", type=int, default=31)
    parser.add_argument("--mebibytes", type=int, default=1024)
    parser.add_argument("--secrets", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, env = Path(name), {"PATH": os.environ["PATH"], "HOME": name, "INTERLOCK_HOME": f"{name}/home"}
        subprocess.run(guarded(folder, "true"), env=env, capture_output=True, check=True)  # compiles, once
        if options.what == "build":
            return 0 if build(folder, env, options.rounds) else 1
        return 0 if bulk(folder, env, options.mebibytes, options.secrets) else 1


if __name__ == "__main__":
    sys.exit(main())
