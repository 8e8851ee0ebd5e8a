"""What the sensor costs, in CPU time. Needs root, bcc, make, a C compiler, openssl, curl and node.

    python benchmarks/sensor.py build [--rounds N]
    python benchmarks/sensor.py bulk [--mebibytes N] [--secrets N]
    python benchmarks/sensor.py upload [--mebibytes N] [--secrets N]
    python benchmarks/sensor.py requests [--rounds N] [--secrets N]
    python benchmarks/sensor.py compile

Each run has a cgroup of its own, whose counter takes in the job, Interlock, the loader and the kernel's
work for them. What Interlock takes to start and end is measured apart. Exits 1 on a miss.
"""

import argparse
import contextlib
import hashlib
import http.server
import os
import random
import shutil
import socket
import ssl
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from interlock.policy.catalog import load_catalog
from interlock.sensor.loader.cgroups import Hierarchy
from interlock.sensor.loader.image import ENVIRONMENT, loader_command
from interlock.taint.samples import sample

WATCHED_TARGET, UNWATCHED_TARGET = 0.10, 0.02
INTERLOCK = str(Path(sys.executable).with_name("interlock"))
KINDS = ("stripe-key", "github-token", "aws-access-key")
MEBIBYTE = 1 << 20
SOURCE_FILES = 12
SMALL_REQUESTS = 500
HEADERS = ("stdio", "stdlib", "string", "unistd", "pthread", "signal", "sys/socket", "sys/stat", "math")
SEND = """
import socket, sys
socket.create_connection(("127.0.0.1", sys.argv[1])).sendfile(open(sys.argv[2], "rb"))
"""
POST = """
import http.client, ssl, sys
connection = http.client.HTTPSConnection("127.0.0.1", sys.argv[1], context=ssl._create_unverified_context())
connection.request("POST", "/", open(sys.argv[2], "rb").read())
connection.getresponse()
"""
NODE_POST = """
const [port, file] = process.argv.slice(1);
const options = {host: "127.0.0.1", port, method: "POST", rejectUnauthorized: false, agent: false};
require("https").request(options, (reply) => reply.resume()).end(require("fs").readFileSync(file));
"""
REQUESTS = """
import http.client, ssl, sys, time
port, count, reuse = map(int, sys.argv[1:])
connection = http.client.HTTPSConnection("127.0.0.1", port, context=ssl._create_unverified_context())
began = time.monotonic()
for number in range(count):
    connection.request("GET", f"/items/{number}?page=2", headers={"Accept": "application/json"})
    connection.getresponse().read()
    if not reuse:
        connection.close()
print(time.monotonic() - began)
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


class Run(NamedTuple):
    cpu: float
    seconds: float
    stdout: str
    stderr: str


def measure(command: list[str], env: dict[str, str]) -> Run:
    with metered() as (join, used):
        began = time.monotonic()
        done = subprocess.run([*join, *command], env=env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{command[0]} exited with {done.returncode}:\n{done.stderr}")
        return Run(used(), time.monotonic() - began, done.stdout, done.stderr)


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
    print(f"start and end    {measure(guarded(folder, 'true'), env).cpu:.2f} s")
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


def transfer(folder: Path, env: dict[str, str], *, guard: bool) -> tuple[Run, float, bytes]:
    """The run, the seconds from the first byte to the last, and the digest of what arrived."""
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
        run = measure(guarded(folder, *command) if guard else command, env)
        receiver.join()
    return run, times[1] - times[0], digest.digest()


def fault_of(run: Run, sent: bytes, arrived: bytes) -> str:
    if arrived != sent or "EXFIL" in run.stderr:
        return "DAMAGED"
    return "LOST EVENTS" if "events-lost" in run.stderr else ""


def bulk(folder: Path, env: dict[str, str], mebibytes: int, count: int) -> bool:
    env, met = env | secrets(count), True
    start = measure(guarded(folder, "true"), env).cpu
    print(f"start and end with {count} secrets: {start:.2f} s")
    for kind in ("random", "text"):
        sent = write_traffic(folder / "traffic", kind, mebibytes)
        for guard in (False, True):
            run, seconds, arrived = transfer(folder, env, guard=guard)
            fault = fault_of(run, sent, arrived)
            met = met and not fault
            print(
                f"{kind:<7}{'watched' if guard else 'alone':<8} {run.cpu - start * guard:6.2f} CPU s "
                f"{mebibytes / seconds:6.0f} MiB/s  {fault or 'intact, and no event lost'}"
            )
    return met


class Sink(http.server.BaseHTTPRequestHandler):
    """Keeps the digest of the last body."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    digest = b""

    def do_GET(self) -> None:
        self.send_response_only(204)
        self.end_headers()

    def do_POST(self) -> None:
        digest, left = hashlib.sha256(), int(self.headers["Content-Length"])
        while left and (chunk := self.rfile.read(min(left, MEBIBYTE))):
            digest.update(chunk)
            left -= len(chunk)
        Sink.digest = digest.digest()
        self.do_GET()


@contextlib.contextmanager
def web_server(folder: Path, *, tls: bool) -> Iterator[str]:
    """Gives its port."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Sink) as server:
        if tls:
            make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out cert"
            subprocess.run(["openssl", *make.split()], cwd=folder, check=True, capture_output=True)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(folder / "cert", folder / "key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield str(server.server_port)
        server.shutdown()


def private_copies(folder: Path) -> dict[str, str]:
    """Copies libssl and node, so that no file that another program runs is probed. Gives the variables."""
    needed = subprocess.run(["ldd", shutil.which("curl")], capture_output=True, text=True).stdout.split()
    shutil.copy(next(word for word in needed if "/libssl.so" in word), folder)
    node = Path(shutil.which("node")).resolve()
    (folder / "bin").mkdir()
    shutil.copy(node, folder / "bin/node")
    # A node that is built on shared libraries looks for the rest of them beside itself.
    (folder / "lib").symlink_to(node.parents[1] / "lib")
    return {"LD_LIBRARY_PATH": str(folder)}


def upload(folder: Path, env: dict[str, str], mebibytes: int, count: int) -> bool:
    env, met, path = env | secrets(count) | private_copies(folder), True, str(folder / "traffic")
    start = measure(guarded(folder, "true"), env)
    print(f"start and end with {count} secrets, left out below: {start.cpu:.2f} CPU s, {start.seconds:.2f} s")
    with web_server(folder, tls=False) as plain, web_server(folder, tls=True) as tls:
        curl = ["curl", "-sSk", "-H", "Expect:", "-X", "POST", "-T", path]
        clients = {
            "curl": [*curl, f"http://127.0.0.1:{plain}/"],
            "curl, TLS": [*curl, f"https://127.0.0.1:{tls}/"],
            "Python, TLS": [sys.executable, "-Ic", POST, tls, path],
            "Node, TLS": [str(folder / "bin/node"), "-e", NODE_POST, tls, path],
        }
        for kind in ("random", "text"):
            sent = write_traffic(Path(path), kind, mebibytes)
            for name, command in clients.items():
                alone, Sink.digest = measure(command, env), b""
                watched = measure(guarded(folder, *command), env)
                fault = fault_of(watched, sent, Sink.digest)
                met = met and not fault
                print(
                    f"{kind:<7}{name:<12} alone {alone.cpu:5.2f} CPU s, {alone.seconds:5.2f} s; watched "
                    f"{watched.cpu - start.cpu:5.2f} CPU s, {watched.seconds - start.seconds:5.2f} s  "
                    f"{fault or 'intact, and no event lost'}"
                )
    return met


def requests(folder: Path, env: dict[str, str], rounds: int, count: int) -> bool:
    env, met = env | secrets(count) | private_copies(folder), True
    start = statistics.median(measure(guarded(folder, "true"), env).cpu for _ in range(rounds))
    with web_server(folder, tls=True) as port:
        for name, reuse in (("a connection each", "0"), ("one connection", "1")):
            command = [sys.executable, "-Ic", REQUESTS, port, str(SMALL_REQUESTS), reuse]
            pairs = [(measure(command, env), measure(guarded(folder, *command), env)) for _ in range(rounds)]
            met = met and not any("events-lost" in watched.stderr for _, watched in pairs)
            alone = statistics.median(float(run.stdout) for run, _ in pairs)
            watched = statistics.median(float(run.stdout) for _, run in pairs)
            cpu = statistics.median(guarded.cpu - start - plain.cpu for plain, guarded in pairs)
            each = 1000 / SMALL_REQUESTS
            print(
                f"{SMALL_REQUESTS} TLS requests, {name}: alone {alone:.2f} s, watched {watched:.2f} s; "
                f"each adds {(watched - alone) * each:.2f} ms, and {cpu * each:.2f} CPU ms"
            )
    return met


def compile_once() -> bool:
    cpu = measure(loader_command("compile"), ENVIRONMENT).cpu
    print(f"the first compile: {cpu:.1f} CPU s")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("build", "bulk", "upload", "requests", "compile"))
    parser.add_argument("--rounds", type=int, help="31 for build, 5 for requests")
    parser.add_argument("--mebibytes", type=int, help="1024 for bulk, 100 for upload")
    parser.add_argument("--secrets", type=int, help="1000 for bulk, else 10")
    options = parser.parse_args()
    rounds, size, count = options.rounds, options.mebibytes, options.secrets
    with tempfile.TemporaryDirectory() as name:
        folder, env = Path(name), {"PATH": os.environ["PATH"], "HOME": name, "INTERLOCK_HOME": f"{name}/home"}
        os.chdir(folder)
        subprocess.run(guarded(folder, "true"), env=env, capture_output=True, check=True)  # compiles, once
        jobs = {
            "build": lambda: build(folder, env, rounds or 31),
            "bulk": lambda: bulk(folder, env, size or 1024, count or 1000),
            "upload": lambda: upload(folder, env, size or 100, count or 10),
            "requests": lambda: requests(folder, env, rounds or 5, count or 10),
            "compile": compile_once,
        }
        return 0 if jobs[options.what]() else 1


if __name__ == "__main__":
    sys.exit(main())
