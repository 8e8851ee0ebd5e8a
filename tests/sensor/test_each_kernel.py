"""One real leak by each route into the kernel. `make kernels` runs these on the older kernels too."""

import hashlib
import random

import pytest

from interlock.doctor import leak
from interlock.sensor import sensor
from interlock.sensor.loader import layout
from tests.sensor.rig import PYTHON, SENDER, Listener, anonymous_tls, file_of, longest_run
from tests.sensor.watched import watched
from tests.support.secrets import make_dotenv, make_secret

pytestmark = [pytest.mark.each_kernel, pytest.mark.needs("root", "bcc")]

SECRET = make_secret("stripe-key", 3)
PREVENTED = {("secret-overlap", "prevented")}
CONTAINED = {("secret-overlap", "contained_by_kill")}
LARGEST_DATAGRAM = 65_507
MEBIBYTE = 1 << 20
# TCP makes its largest packets only for IPv6, on an interface that allows them, once its window has grown.
LARGEST_PACKET = """
import socket, subprocess, sys, time
subprocess.run(["ip", "link", "set", "lo", "up", "gso_max_size", "524280"], check=True)
server = socket.create_server(("::1", 0), family=socket.AF_INET6)
server.setsockopt(socket.SOL_SOCKET, 33, 16 << 20)  # SO_RCVBUFFORCE
sock = socket.socket(socket.AF_INET6)
sock.setsockopt(socket.SOL_SOCKET, 32, 16 << 20)  # SO_SNDBUFFORCE
sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
subprocess.run("ip -6 route replace table local local ::1 dev lo metric 0 initcwnd 64 initrwnd 64".split())
sock.connect(server.getsockname()[:2])
peer = server.accept()[0]
for end in (b"", b"", b"", sys.argv[1].encode()):
    size = 7 * sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG)
    sock.sendall(end.rjust(size, b"-"))
    print(len(peer.recv(size, socket.MSG_WAITALL)), flush=True)
"""
TO_A_UNIX_SOCKET = """
import socket, sys, time
sock = socket.socket(socket.AF_UNIX)
sock.connect(sys.argv[1])
sock.sendmsg([b"-"] * 1000 + [open(sys.argv[2], "rb").read()])
time.sleep(60)
"""


def send(folder, way, port, data, *more, **options):
    return watched(PYTHON, "-I", SENDER, way, port, file_of(folder, data), *more, **options)


def send_over_tls(private, folder, data):
    with Listener(anonymous_tls) as listener:
        command = (PYTHON, "-IS", leak.__file__, listener.port, file_of(folder, data), "tls")
        return watched(*command, secret=SECRET, env={"LD_LIBRARY_PATH": str(private)}), listener


@pytest.mark.parametrize("way", ["sendfile", "fast_open", "drip", "dns"])
def test_a_secret_is_held(tmp_path, way):
    with Listener() as listener:
        seen = send(tmp_path, way, listener.port, SECRET, secret=SECRET)
    assert seen.findings == PREVENTED
    assert longest_run(SECRET, listener.received) < 16


def test_the_largest_datagram_is_scanned_to_its_end(tmp_path):
    harmless = b"-" * LARGEST_DATAGRAM
    with Listener() as listener:
        files = (file_of(tmp_path, harmless, "first"), file_of(tmp_path, SECRET.rjust(len(harmless), "-")))
        script = "; ".join(f"{PYTHON} -I {SENDER} udp {listener.port} {file}" for file in files)
        seen = watched("sh", "-c", script, secret=SECRET)
    assert (seen.findings, listener.received) == (PREVENTED, harmless)


@pytest.mark.needs("ip", "unshare")
def test_the_largest_tcp_packet_is_scanned_to_its_end(monkeypatch):
    packets, read_batch = [], sensor.read_batch

    def note_packets(batch):
        records = read_batch(batch)
        packets.extend(
            (r.ticket, r.flags & layout.RECORD_HELD) for r, _ in records if r.kind == layout.KIND_PACKET
        )
        return records

    monkeypatch.setattr(sensor, "read_batch", note_packets)
    seen = watched("unshare", "--net", PYTHON, "-Ic", LARGEST_PACKET, SECRET, secret=SECRET)
    assert (seen.findings, len(seen.output.split())) == (PREVENTED, 3)
    # Harmless ones of that size pass, so the last was held for what the scan found at its end.
    assert {bool(held) for size, held in packets if size > 400_000} == {False, True}, packets


@pytest.mark.needs("openssl", "curl")
def test_a_secret_over_tls_is_held(private, tmp_path):
    seen, listener = send_over_tls(private, tmp_path, SECRET[::-1])
    assert (seen.findings, listener.received) == (PREVENTED, b"")


@pytest.mark.needs("openssl", "curl")
def test_a_secret_at_the_end_of_a_large_tls_write_is_held(private, tmp_path):
    seen, listener = send_over_tls(private, tmp_path, SECRET.rjust(5 * MEBIBYTE, "-"))
    assert seen.findings == PREVENTED
    assert listener.size > MEBIBYTE
    assert not listener.received.strip(b"-")


def test_a_secret_at_the_end_of_a_large_write_to_a_unix_socket_is_found(tmp_path):
    data, path = SECRET.rjust(5 * MEBIBYTE, "-"), str(tmp_path / "out")
    with Listener(path=path):
        seen = watched(PYTHON, "-Ic", TO_A_UNIX_SOCKET, path, file_of(tmp_path, data), secret=SECRET)
    assert (seen.findings, seen.status) == (CONTAINED, -9)
    assert seen.sent("syscall") == b"-" * 1000 + data.encode()


def test_an_opened_file_is_tainted_before_it_can_be_sent(tmp_path):
    with Listener() as listener:
        path = file_of(tmp_path, make_dotenv(3)[0], ".env")
        seen = watched(PYTHON, "-I", SENDER, "udp", listener.port, path, sensitive_paths=("**/.env",))
    assert (seen.findings, seen.opened, listener.received) == (PREVENTED, [str(path)], b"")


def test_a_flood_waits_for_an_engine_that_is_behind(tmp_path):
    data = random.Random(1).randbytes(20 * MEBIBYTE)
    with Listener() as listener:
        seen = send(tmp_path, "send", listener.port, data, stall=1.5)
    assert (seen.findings, listener.digest.digest()) == (set(), hashlib.sha256(data).digest())
    assert hashlib.sha256(seen.sent("packet")).digest() == listener.digest.digest()
