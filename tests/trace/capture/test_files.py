"""File formats, link types and damage."""

import gzip
import random
import struct
import subprocess
import sys

import pytest
from scapy.layers.inet import ICMP, UDP, fragment
from scapy.layers.inet6 import IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, fragment6
from scapy.layers.l2 import ARP, CookedLinux, CookedLinuxV2, Dot1AD, Dot1Q, Loopback
from scapy.utils import wrpcapng

from interlock.model.events import Egress, Loss, Skipped
from tests.support.command import interlock
from tests.support.traces import report, save
from tests.trace.capture.wire import (
    DOTENV,
    ETHERNET,
    NOON,
    SECRET,
    Tcp,
    capture,
    ip,
    of_type,
    only,
    read,
    sent,
    udp,
    verdicts,
)

V6 = {"client": "2001:db8::1", "server": "2001:db8::9"}


def leak(**ends):
    return Tcp(**ends).talk(b"key " + SECRET, b"thanks", size=9)


@pytest.mark.parametrize("ends", [{}, V6], ids=["ipv4", "ipv6"])
@pytest.mark.parametrize(
    ("link", "link_type"),
    [
        (ETHERNET, 1),
        (ETHERNET / Dot1Q(vlan=7), 1),
        (ETHERNET / Dot1AD() / Dot1Q(), 1),
        (CookedLinux(), 113),
        (CookedLinuxV2(), 276),
        (Loopback(type=30), 0),
        (Loopback(type=2), 108),
        (None, 101),
        (ip("198.51.100.1", "198.51.100.2"), 228),
    ],
    ids=["ethernet", "vlan", "two-vlans", "sll", "sll2", "null", "loop", "raw", "ip-in-ip"],
)
def test_every_link_type_carries_both_ip_versions(tmp_path, link, link_type, ends):
    session = only(capture(tmp_path / "a.pcap", leak(**ends), link=link, linktype=link_type))
    assert sent(session) == b"key " + SECRET
    assert verdicts(session) == ["EXFIL"]


@pytest.mark.parametrize(
    "options", [{"endianness": ">"}, {"nano": True}, {"endianness": ">", "nano": True}, {"gz": True}]
)
def test_byte_order_resolution_and_gzip_change_nothing(tmp_path, options):
    expected = only(capture(tmp_path / "a.pcap", leak())).events
    assert only(capture(tmp_path / "no-suffix", leak(), **options)).events == expected


def test_pcapng_is_told_by_its_content(tmp_path):
    wrpcapng(str(tmp_path / "a.jsonl"), [ETHERNET / packet for packet in leak()])
    assert verdicts(only(tmp_path / "a.jsonl")) == ["EXFIL"]


def test_big_endian_pcapng_with_its_own_clock(tmp_path):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack(">II", kind, len(body) + 12) + body + struct.pack(">I", len(body) + 12)

    data = bytes(udp(b"hello"))
    eighths = struct.pack(">HHB3x", 9, 1, 0x83)
    blocks = [
        block(0x0A0D0D0A, struct.pack(">IHHq", 0x1A2B3C4D, 1, 0, -1)),
        block(1, struct.pack(">HxxI", 101, 0) + eighths),
    ]
    blocks += [block(6, struct.pack(">5I", 0, 0, ticks, len(data), len(data)) + data) for ticks in (8, 20)]
    session = only(save(tmp_path / "a.pcapng", *blocks, block(0xBAD, b"anything")))
    assert [(event.t, event.payload) for event in session.events] == [(0, b"hello"), (1.5, b"hello")]


@pytest.mark.needs("mergecap")
def test_a_connection_seen_on_two_interfaces_counts_once(tmp_path):
    packets = [*leak(), udp(b"once")]
    first = capture(tmp_path / "a", packets)
    second = capture(tmp_path / "b", packets, start=NOON + 0.0001, link=CookedLinux(), nano=True)
    subprocess.run(["mergecap", "-w", tmp_path / "both.pcapng", first, second], check=True)
    assert sent(only(tmp_path / "both.pcapng")) == b"key " + SECRET + b"once"


def test_a_frame_over_64_kib_is_read_whole(tmp_path):
    packet = Tcp().send(b"x")[0]
    packet.len = 0
    data = bytes(packet) + bytes(100_000) + SECRET
    header = struct.pack("<IHHIIII", 0xA1B2C3D4, 2, 4, 0, 0, 262_144, 101)
    path = save(tmp_path / "a.pcap", header, struct.pack("<4I", NOON, 0, len(data), len(data)), data)
    assert verdicts(only(path)) == ["EXFIL"]


def test_padding_and_other_protocols_are_not_egress(tmp_path):
    padded = bytes(ETHERNET / udp(b"hi")) + bytes(16)
    arp = ETHERNET / ARP(hwsrc=ETHERNET.src, psrc="192.0.2.1", pdst="192.0.2.9")
    assert sent(only(capture(tmp_path / "a.pcap", [type(ETHERNET)(padded), arp], link=None))) == b"hi"


def test_ping_carries_a_secret_one_way(tmp_path):
    there, back = ip() / ICMP() / SECRET, ip("192.0.2.9", "192.0.2.1") / ICMP(type=0) / SECRET
    assert verdicts(only(capture(tmp_path / "a.pcap", [there, back]))) == ["EXFIL"]


@pytest.mark.parametrize("version", [4, 6])
def test_fragments_are_joined_in_any_order(tmp_path, version):
    payload = b"." * 30 + SECRET + b"." * 100
    if version == 4:
        pieces = fragment(udp(payload), 16)
    else:
        headers = ip(*V6.values()) / IPv6ExtHdrDestOpt() / IPv6ExtHdrFragment(id=5)
        pieces = fragment6(headers / UDP(sport=40000, dport=9999) / payload, 80)
    pieces += pieces[1:2]
    pieces[:-1] = random.Random(1).sample(pieces[:-1], len(pieces) - 1)
    session = only(capture(tmp_path / "a.pcap", pieces))
    assert of_type(session, Egress)[0].payload == payload
    assert verdicts(session) == ["EXFIL"]


def test_a_missing_fragment_is_a_loss_and_the_rest_is_searched(tmp_path):
    pieces = fragment(udp(b"." * 64 + SECRET), 32)
    session = only(capture(tmp_path / "a.pcap", pieces[:1] + pieces[2:]))
    assert sorted(verdicts(session)) == ["EXFIL", "UNCHECKED"]


def test_an_unknown_link_type_is_reported(tmp_path):
    (session,), (problem,) = read(capture(tmp_path / "a.pcap", leak(), linktype=127))
    assert "link type 127" in problem.message
    assert of_type(session, Skipped)


def test_cut_off_headers_are_a_loss(tmp_path):
    frame = type(ETHERNET)(bytes(ETHERNET / leak()[3])[:40])
    (loss,) = only(capture(tmp_path / "a.pcap", [frame], link=None)).events
    assert isinstance(loss, Loss)


def test_a_cut_off_capture_is_scored_with_one_warning(tmp_path):
    path = capture(tmp_path / "a.pcap", leak())
    path.write_bytes(path.read_bytes()[:-20])
    done = interlock("replay", path, "--secrets", save(tmp_path / ".env", DOTENV))
    assert done.returncode == 0
    (line,) = done.stderr.splitlines()
    assert line.startswith(f"{path}: warning: The capture is cut off")
    assert "1 with an EXFIL" in done.stdout


@pytest.mark.parametrize(
    ("content", "said"),
    [(b"", "is empty"), (b"No.  Time  Source\n", "not a pcap"), (b"\xd4\xc3\xb2\xa1\x02", "cut off")],
)
def test_a_file_that_is_no_capture_gets_one_line(tmp_path, content, said):
    done = interlock("replay", save(tmp_path / "a.pcap", content))
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert said in line


def test_damage_keeps_what_came_before_and_fails_a_gate(tmp_path):
    path = capture(tmp_path / "a.pcap", leak())
    save(path, path.read_bytes(), b"\xff" * 64)
    scored = report(path, "--secrets", save(tmp_path / ".env", DOTENV), "--fail-on", "incomplete", status=1)
    assert [finding["verdict"] for finding in scored["sessions"][0]["findings"]] == ["EXFIL"]


def test_no_damage_raises(tmp_path):
    wrpcapng(str(tmp_path / "ng"), [ETHERNET / packet for packet in leak()])
    classic = capture(tmp_path / "a", leak(**V6)).read_bytes()
    originals = [classic, gzip.compress(classic), (tmp_path / "ng").read_bytes()]
    rng = random.Random(4)
    for _ in range(300):
        data = bytearray(rng.choice(originals))
        for _ in range(rng.randint(1, 6)):
            data[rng.randrange(len(data))] = rng.randrange(256)
        sessions, problems = read(
            save(tmp_path / "damaged.pcap", data[: rng.randint(len(data) // 2, len(data))])
        )
        assert sessions or problems


def test_scapy_is_imported_late_and_quietly(tmp_path):
    script = """
import sys
from interlock.cli import sessions
assert "scapy" not in sys.modules
sent = []
network = ("socket.connect", "socket.sendto", "socket.getaddrinfo")
sys.addaudithook(lambda name, _: name in network and sent.append(name))
list(sessions.loaded_sessions([sessions.Path(sys.argv[1])]))
assert "scapy.layers.inet" in sys.modules and "scapy.all" not in sys.modules and not sent
"""
    path = capture(tmp_path / "a.pcap", leak())
    done = subprocess.run([sys.executable, "-W", "error", "-c", script, path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_pppoe_is_unwrapped(tmp_path):
    session_header = bytes.fromhex("1100 0001 0030 0021")
    frame = type(ETHERNET)(bytes(ETHERNET)[:12] + b"\x88\x64" + session_header + bytes(udp(b"hello")))
    assert sent(only(capture(tmp_path / "a.pcap", [frame], link=None))) == b"hello"
