"""Bulk traffic, senders that wait, lost events, and a kernel that cannot hold packets."""

import contextlib
import hashlib
import os
import random
import signal
import subprocess

import pytest

from interlock.model.events import Egress
from interlock.sensor import traffic
from interlock.sensor.loader.cgroups import Cgroup
from tests.sensor.rig import (
    PYTHON,
    SENDER,
    TIMEOUT,
    Listener,
    anonymous_tls,
    cgroup_of,
    file_of,
    guarded,
    verdicts,
)
from tests.sensor.watched import watched
from tests.support.secrets import make_secret

pytestmark = pytest.mark.needs("root", "bcc")

SECRET = make_secret("stripe-key", 8)
CONNECT = "import socket, sys, time; s = socket.create_connection(('127.0.0.1', sys.argv[1]))\n"
FLOOD_BYTES = 24 << 20
FLOOD = CONNECT + f"s.sendall(bytes({FLOOD_BYTES}))\n"
THEN_LEAK = f"s.sendall({SECRET.encode()!r})"
# As Node and asyncio do: all is encrypted into memory, and the plaintext is gone before any is sent.
AHEAD = """
import mmap, socket, ssl, sys, threading
port, path, way = sys.argv[1:]
context = ssl._create_unverified_context()
context.maximum_version = ssl.TLSVersion.TLSv1_2
context.set_ciphers("aNULL:!eNULL:@SECLEVEL=0")
def upload():
    sock, incoming, outgoing = socket.create_connection(("127.0.0.1", port)), ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = context.wrap_bio(incoming, outgoing)
    while not tls.version():
        try:
            tls.do_handshake()
        except ssl.SSLWantReadError:
            sock.sendall(outgoing.read())
            incoming.write(sock.recv(65536))
    file = open(path, "rb")
    data = mmap.mmap(file.fileno(), 0, flags=mmap.MAP_PRIVATE) if way == "mapped" else bytearray(file.read())
    done = 0
    while done < len(data):
        done += tls.write(memoryview(data)[done : done + 16384 if way == "pieces" else None])
    data[:] = bytes(len(data))
    sock.sendall(outgoing.read())
for _ in range(2 if way == "threads" else 1):
    threading.Thread(target=upload).start()
"""
OPENSSL = """
import ctypes, select, socket, sys, time
ssl, pointer = ctypes.CDLL("libssl.so.3"), ctypes.c_void_p
ssl.TLS_client_method.restype = ssl.SSL_CTX_new.restype = ssl.SSL_new.restype = pointer
tls = pointer(ssl.SSL_new(pointer(ssl.SSL_CTX_new(pointer(ssl.TLS_client_method())))))
sock = socket.create_connection(("127.0.0.1", sys.argv[1]))
ssl.SSL_set_cipher_list(tls, b"aNULL:!eNULL:@SECLEVEL=0")
ssl.SSL_set_fd(tls, sock.fileno())
ssl.SSL_connect(tls)
"""
# As libpq does: no partial writes, so the same call is made again whenever the socket is full.
RETRYING = f"""{OPENSSL}
sock.setblocking(False)
buffer = ctypes.create_string_buffer(6 << 20)
for text in sys.argv[2:]:
    buffer[5 << 20 : (5 << 20) + len(text)] = text.encode()
    while ssl.SSL_write(tls, buffer, len(buffer)) <= 0:
        select.select([], [sock], [])
"""
GIVING_UP = f"""{OPENSSL}
ssl.SSL_ctrl(tls, 33, 1, None)  # SSL_MODE_ENABLE_PARTIAL_WRITE
for text in (bytes(6 << 20), sys.argv[2].encode()):
    ssl.SSL_write(tls, text, len(text))
    time.sleep(2)
"""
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


def run(script, port, **options):
    return watched(PYTHON, "-Ic", script, port, **{"secret": SECRET} | options)


def as_a_job(*command):
    """In a shell with a terminal and job control."""
    script = "import pty, sys; sys.exit(pty.spawn(['sh', '-mc', '\"$@\"; exit', 'sh', *sys.argv[1:]]))"
    return PYTHON, "-Ic", script, *command


def test_a_form_that_only_the_engine_knows_is_found_behind_a_flood():
    with Listener() as listener:
        seen = run(FLOOD + f"s.sendall({SECRET[::-1].encode()!r})", listener.port, stall=1.5)
    assert seen.findings == {("secret-overlap", "contained_by_kill")}


def test_monitor_mode_slows_nothing_and_reports_its_losses():
    with Listener() as listener:
        seen = run(FLOOD, listener.port, stall=TIMEOUT, enforcement="monitor")
    assert (seen.findings, listener.size) == ({("events-lost", "allowed_monitor")}, FLOOD_BYTES)


def test_a_flood_of_datagrams_is_read_whole():
    script = (
        "import socket, sys; s = socket.socket(type=socket.SOCK_DGRAM); s.bind(('127.0.0.1', 0))\n"
        "for _ in range(800): s.sendto(bytes(30_000), s.getsockname())"
    )
    seen = run(script, 0, secret="", stall=1.5)
    assert (seen.findings, len(seen.sent("packet"))) == (set(), 800 * 30_000)


@pytest.mark.parametrize("way", ["pieces", "whole", "threads", "mapped"])
@pytest.mark.needs("openssl", "curl")
def test_tls_that_is_encrypted_ahead_of_its_socket_is_read_whole(private, tmp_path, way):
    data = random.Random(2).randbytes(18 << 20)
    with Listener(anonymous_tls) as listener:
        env = {"LD_LIBRARY_PATH": str(private)}
        seen = watched(
            PYTHON, "-Ic", AHEAD, listener.port, file_of(tmp_path, data), way, secret=SECRET, env=env
        )
    read = {}
    for event in seen.events:
        if isinstance(event, Egress) and event.via == "tls":
            read.setdefault(event.socket, hashlib.sha256()).update(event.payload)
    count = 2 if way == "threads" else 1
    assert (seen.findings, seen.status, listener.size) == (set(), 0, count * len(data))
    assert [digest.digest() for digest in read.values()] == [hashlib.sha256(data).digest()] * count


@pytest.mark.needs("openssl", "curl")
def test_a_large_write_is_read_once_however_often_it_is_tried_and_again_when_it_is_new(private):
    with Listener(anonymous_tls) as listener:
        command = (PYTHON, "-Ic", RETRYING, listener.port, "harmless", SECRET)
        seen = watched(*command, secret=SECRET, env={"LD_LIBRARY_PATH": str(private)})
    assert (seen.findings, seen.sent("tls").count(b"harmless")) == ({("secret-overlap", "prevented")}, 1)
    assert 6 << 20 <= listener.size <= 11 << 20


@pytest.mark.needs("openssl", "curl")
def test_what_is_released_of_a_write_that_was_given_up_does_not_cover_the_next(private):
    with Listener(anonymous_tls) as listener:
        command = (PYTHON, "-Ic", GIVING_UP, listener.port, SECRET)
        seen = watched(*command, secret=SECRET, env={"LD_LIBRARY_PATH": str(private)})
    assert (seen.findings, listener.received.strip(b"\0")) == ({("secret-overlap", "prevented")}, b"")


@pytest.mark.needs("openssl", "curl")
def test_plaintext_past_the_cap_is_reported_as_lost(private, tmp_path, monkeypatch):
    monkeypatch.setattr(traffic, "ASSURED_PLAINTEXT_BYTES", 1 << 20)
    monkeypatch.setattr(traffic, "MAX_PLAINTEXT_BYTES", 2 << 20)
    with Listener(anonymous_tls) as listener:
        command = (PYTHON, "-Ic", AHEAD, listener.port, file_of(tmp_path, bytes(3 << 20)), "whole")
        seen = watched(*command, secret=SECRET, env={"LD_LIBRARY_PATH": str(private)})
    assert (seen.findings, listener.size) == ({("events-lost", "allowed_monitor")}, 3 << 20)


def test_a_storm_of_connects_does_not_starve_payloads():
    with Listener() as listener:
        seen = run(STORM, listener.port, stall=TIMEOUT)
    assert seen.findings == {("events-lost", "allowed_monitor"), ("secret-overlap", "contained_by_kill")}


def test_where_packets_cannot_be_held_a_leak_behind_a_flood_is_contained():
    with Listener() as listener:
        seen = run(FLOOD + THEN_LEAK + "; time.sleep(600)", listener.port, hold=False)
    assert seen.findings == {("secret-overlap", "contained_by_kill")}
    assert listener.size == FLOOD_BYTES + len(SECRET)


@pytest.mark.parametrize(("fail_closed", "action"), [(True, "prevented"), (False, "allowed_monitor")])
def test_a_shells_job_is_never_paused_and_its_loss_follows_fail_closed(fail_closed, action):
    with Listener() as listener:
        command = as_a_job(PYTHON, "-Ic", FLOOD, listener.port)
        seen = watched(*command, secret=SECRET, hold=False, stall=TIMEOUT, fail_closed=fail_closed)
    assert (seen.findings, seen.status, listener.size) == ({("events-lost", action)}, 0, FLOOD_BYTES)


@pytest.mark.parametrize("was_ended", [True, False])
def test_a_watch_resumes_only_what_a_dead_loader_left_paused(was_ended):
    path = cgroup_of("self") / f"test-{os.urandom(4).hex()}"
    path.mkdir()
    with contextlib.closing(Cgroup(path)) as cgroup, subprocess.Popen(["sleep", "600"]) as process:
        try:
            cgroup.admit(process.pid)
            cgroup.begin_watch()
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED)
            if was_ended:
                cgroup.end_watch()
            cgroup.begin_watch()
            assert bool(os.waitid(os.P_PID, process.pid, os.WCONTINUED | os.WNOHANG)) != was_ended
        finally:
            cgroup.remove()
