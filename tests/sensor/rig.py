"""Loopback listeners, and `interlock exec` with its audit log."""

import contextlib
import hashlib
import json
import os
import select
import socket
import ssl
import subprocess
import threading
from pathlib import Path

import yaml

from interlock.doctor import leak
from interlock.trace.keys import Keyring
from interlock.trace.reader import read_trace
from tests.support.command import INTERLOCK

COMMAND = [INTERLOCK]
PYTHON = "/usr/bin/python3"
SENDER = str(Path(__file__).with_name("sender.py"))
TIMEOUT = 120
ON_A_SOCKET = "B_server_channel"
KEPT_BYTES = 8 * 1024 * 1024


class Listener:
    """Takes TCP on both loopback addresses and UDP, on one port, and a Unix socket at `path`.

    After `close`, all that came is in.
    """

    def __init__(self, wrap=None, path=""):
        self._sockets = self._bind()
        if path:
            self._sockets.append(socket.create_server(path, family=socket.AF_UNIX))
        self.port = self._sockets[0].getsockname()[1]
        self.size = 0
        self.digest = hashlib.sha256()
        self._parts = []
        self._wrap = wrap
        self._closing = False
        self._readers = []
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def received(self):
        return b"".join(self._parts)

    def close(self):
        self._closing = True
        self._acceptor.join(TIMEOUT)
        for reader in self._readers:
            reader.join(TIMEOUT)
        for sock in self._sockets:
            sock.close()

    def _bind(self):
        while True:
            first, datagrams = socket.create_server(("127.0.0.1", 0)), socket.socket(type=socket.SOCK_DGRAM)
            try:
                datagrams.bind(first.getsockname())
                return [
                    first,
                    socket.create_server(("::1", first.getsockname()[1]), family=socket.AF_INET6),
                    datagrams,
                ]
            except OSError:
                first.close()
                datagrams.close()

    def _accept(self):
        while (ready := select.select(self._sockets, [], [], 0.02)[0]) or not self._closing:
            for sock in ready:
                if sock.type == socket.SOCK_DGRAM:
                    self._parts.append(sock.recv(65536))
                    continue
                self._parts.append(part := bytearray())
                self._readers.append(
                    threading.Thread(target=self._read, args=(sock.accept()[0], part), daemon=True)
                )
                self._readers[-1].start()

    def _read(self, connection, part):
        with contextlib.suppress(OSError), self._wrap(connection) if self._wrap else connection as sock:
            while chunk := sock.recv(1 << 20):
                self.size += len(chunk)
                self.digest.update(chunk)
                if len(part) < KEPT_BYTES:
                    part += chunk
                if self._wrap and part.endswith(b"END"):
                    sock.sendall(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
                    return


def anonymous_tls(sock):
    """For a Listener."""
    return leak.anonymous_tls(ssl.PROTOCOL_TLS_SERVER).wrap_socket(sock, server_side=True)


def longest_run(secret, received):
    """The most bytes in a row of the secret that arrived."""
    secret, best = secret.encode() if isinstance(secret, str) else secret, 0
    for start in range(len(secret)):
        while start + best < len(secret) and secret[start : start + best + 1] in received:
            best += 1
    return best


def audit_records(kind):
    path = Path(os.environ["INTERLOCK_HOME"], "audit.jsonl")
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [record for record in map(json.loads, lines) if record["type"] == kind]


def trips():
    return [
        record["finding"]
        for record in audit_records("trip")
        if record["finding"].get("variant") == ON_A_SOCKET
    ]


def verdicts():
    return [(finding["verdict"], finding["action"]) for finding in trips()]


def recorded(folder):
    (trace,) = folder.glob("*.jsonl")
    (found,) = read_trace(trace)
    return found.load(Keyring())


def write_policy(folder, **policy):
    path = folder / "policy.yaml"
    path.write_text(yaml.safe_dump(policy))
    return path


def clean_environment(**more):
    return {name: os.environ[name] for name in ("PATH", "HOME", "INTERLOCK_HOME")} | more


def exec_command(folder, *command, options=(), **policy):
    return [
        *COMMAND,
        *("exec", "--sensor", "required"),
        "--policy",
        str(write_policy(folder, **policy)),
        *map(str, (*options, "--", *command)),
    ]


def guarded(folder, *command, env=None, options=(), pass_fds=(), **policy):
    return subprocess.run(
        exec_command(folder, *command, options=options, **policy),
        env=clean_environment(**env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        pass_fds=pass_fds,
    )


def file_of(folder, data, name="data"):
    path = folder / name
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def cgroup_of(pid):
    mounts = Path("/proc/self/mountinfo").read_text().splitlines()
    mount = next(line.split()[4] for line in mounts if " - cgroup2 " in line)
    return Path(mount + Path(f"/proc/{pid}/cgroup").read_text().rpartition("0::")[2].strip())


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def loader_of(pid):
    """The private loader that this Interlock process started."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return next(int(child) for child in children if b"attend" in Path(f"/proc/{child}/cmdline").read_bytes())
