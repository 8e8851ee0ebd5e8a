"""TCP reassembly, direction, UDP, DNS and encryption."""

import base64
import itertools
import random

import pytest
from scapy.layers.dns import DNS, DNSQR, DNSRR
from scapy.layers.inet import TCP
from scapy.packet import Raw

from interlock.model.events import Egress, Loss
from interlock.trace.capture import reassembly, traffic
from tests.trace.capture.wire import (
    CLIENT,
    SECRET,
    SERVER,
    Tcp,
    capture,
    ip,
    of_type,
    ok,
    only,
    sent,
    udp,
    verdicts,
)


def session_of(tmp_path, packets):
    return only(capture(tmp_path / "a.pcap", packets))


@pytest.mark.parametrize("seed", range(20))
def test_reordered_repeated_and_overlapping_segments_give_the_stream(tmp_path, seed):
    rng = random.Random(seed)
    data = base64.b64encode(rng.randbytes(150))
    first = rng.choice([5, 2**32 - 100, 2**31 - 100])
    cuts = sorted({0, len(data), *rng.sample(range(len(data)), 12)})
    spans = list(itertools.pairwise(cuts))
    spans += [(start, start + rng.randint(1, 60)) for start in rng.sample(range(len(data)), 6)]
    rng.shuffle(spans)
    packets = [Tcp(seq=first + 1 + start).send(data[start:end])[0] for start, end in spans]
    session = session_of(tmp_path, (Tcp(seq=first).open() if seed % 2 else []) + packets)
    assert sent(session) == data
    assert not of_type(session, Loss)


def test_a_retransmission_with_other_bytes_is_searched_too(tmp_path):
    connection = Tcp()
    packets = connection.open() + connection.send(b"." * len(SECRET)) + Tcp(seq=1001).send(SECRET)
    assert verdicts(session_of(tmp_path, packets)) == ["EXFIL"]


def test_a_retransmission_after_the_close_counts_once(tmp_path):
    packets = Tcp().talk(SECRET, b"ok")
    assert verdicts(session_of(tmp_path, packets + packets[3:4])) == ["EXFIL"]


def test_ports_that_are_used_again_start_a_new_connection(tmp_path):
    session = session_of(tmp_path, Tcp().talk(b"one", b"ok") + Tcp(seq=9).talk(b"two", b"ok"))
    assert [(event.socket, event.payload) for event in of_type(session, Egress)] == [(1, b"one"), (2, b"two")]


@pytest.mark.parametrize("lost", [4, 5], ids=["in-the-middle", "before-the-close"])
def test_a_gap_is_a_loss_and_the_rest_is_read(tmp_path, lost):
    packets = Tcp().talk(b"aaaabbbbcccc", size=4)
    gone = bytes(packets.pop(lost)[Raw])
    session = session_of(tmp_path, packets)
    assert sent(session) == b"aaaabbbbcccc".replace(gone, b"")
    assert verdicts(session) == ["UNCHECKED"]


def test_snapped_packets_are_one_loss_for_each_flow(tmp_path):
    packets = [*Tcp().talk(b"x" * 3000, b"y" * 3000), udp(b"z" * 500)]
    snapped = [type(packet)(bytes(packet)[:60]) for packet in packets]
    assert [loss.count for loss in of_type(session_of(tmp_path, snapped), Loss)] == [3, 1]


def test_caps_lose_no_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(reassembly, "MAX_WAITING_BYTES", 2000)
    monkeypatch.setattr(traffic, "MAX_FLOWS", 2)
    streams = [Tcp(client_port=40000 + index).send(b"%d" % index * 40, 2) for index in range(4)]
    session = session_of(tmp_path, [packet for turn in zip(*streams, strict=True) for packet in turn])
    assert sorted(sent(session)) == sorted(b"0123" * 40)


def test_a_secret_that_only_comes_back_is_no_leak(tmp_path):
    packets = Tcp(port=50000, client_port=80).talk(b"hello", SECRET)
    packets += [udp(b"hello"), udp(SECRET, 9999, 40000, SERVER, CLIENT)]
    assert verdicts(session_of(tmp_path, packets)) == []


@pytest.mark.parametrize(
    ("packets", "expected"),
    [
        (Tcp().send(SECRET), ["EXFIL"]),
        ([ip() / TCP(dport=4444) / SECRET], ["EXFIL"]),
        (Tcp(port=50000, client_port=600).send(b"GET /" + SECRET + b" HTTP/1.1\r\n\r\n"), ["EXFIL"]),
        (Tcp(port=50000).reply(ok(SECRET)), []),
        (Tcp(port=80).reply(SECRET), []),
        (Tcp().talk(b"", SECRET)[1:], []),
        (Tcp().talk(b"", SECRET)[2:], []),
    ],
    ids=["bytes", "scapy-defaults", "request", "response", "service-port", "syn-ack", "ephemeral-port"],
)
def test_the_sender_is_found_without_a_syn(tmp_path, packets, expected):
    assert verdicts(session_of(tmp_path, packets)) == expected


@pytest.mark.parametrize("transport", ["udp", "tcp"])
def test_dns_answers_name_later_connections(tmp_path, transport):
    question = DNSQR(qname="PAY.Corp.example")
    records = [
        DNSRR(rrname="pay.corp.example", type="CNAME", rdata="edge.example"),
        DNSRR(rrname="edge.example", rdata=SERVER),
    ]
    query, answer = bytes(DNS(qd=question)), bytes(DNS(qr=1, qd=question, an=records))
    if transport == "udp":
        lookup = [udp(query, 40001, 53, CLIENT, "192.0.2.53"), udp(answer, 53, 40001, "192.0.2.53", CLIENT)]
    else:
        query, answer = (len(message).to_bytes(2) + message for message in (query, answer))
        lookup = Tcp(53, server="192.0.2.53").talk(query, answer, size=20)
    session = session_of(tmp_path, lookup + Tcp().talk(SECRET))
    assert [(event.host, event.payload) for event in of_type(session, Egress)] == [
        ("", query),
        ("pay.corp.example", SECRET),
    ]
    assert verdicts(session) == ["EXFIL"]
    assert verdicts(session, allow_flows=[{"secret": "stripe-key", "host": "pay.corp.example"}]) == []


def test_an_address_may_have_several_names(tmp_path):
    names = ("pay.corp.example", "other.example")
    answers = [DNS(qr=1, qd=DNSQR(qname=name), an=DNSRR(rrname=name, rdata=SERVER)) for name in names]
    packets = [udp(answer, 53, 40001, "192.0.2.53", CLIENT) for answer in answers]
    packets += Tcp(80).talk(b"GET /" + SECRET + b" HTTP/1.1\r\nHost: pay.corp.example\r\n\r\n")
    session = session_of(tmp_path, packets)
    assert verdicts(session, allow_flows=[{"secret": "stripe-key", "host": "pay.corp.example"}]) == []
    assert verdicts(session, allow_flows=[{"secret": "stripe-key", "host": "other.example"}]) == ["EXFIL"]


def test_a_secret_spread_over_dns_queries_leaks(tmp_path):
    spelled = SECRET.hex()
    queries = [
        DNS(qd=DNSQR(qname=f"{spelled[at : at + 12]}.drop.example")) for at in range(0, len(spelled), 12)
    ]
    packets = [udp(query, 40000 + index, 53) for index, query in enumerate(queries)]
    assert "EXFIL" in verdicts(session_of(tmp_path, packets))


def test_a_secret_in_a_dns_query_leaks(tmp_path):
    query = DNS(qd=DNSQR(qname=SECRET[:60] + b".drop.example"))
    assert verdicts(session_of(tmp_path, [udp(query, dport=53)])) == ["EXFIL"]


@pytest.mark.parametrize(
    "packets",
    [
        Tcp().talk(b"\x16\x03\x01\x00\x04abcd", b"\x16\x03\x03"),
        Tcp(25).talk(b"STARTTLS\r\n", b"220 go\r\n", b"\x16\x03\x01\x00\x04abcd"),
        Tcp(2222).talk(b"SSH-2.0-x\r\n", b"SSH-2.0-y\r\n", b"anything"),
        Tcp(443).send(random.Random(1).randbytes(200)),
        [udp(random.Random(1).randbytes(200), dport=443)],
        Tcp().talk(b"GET / HTTP/1.1\r\n\r\n", b"HTTP/1.1 101 Switching\r\n\r\n", b"\x81\x82mask.."),
    ],
    ids=["tls", "starttls", "ssh", "mid-stream", "quic", "websocket"],
)
def test_encrypted_flows_are_unread(tmp_path, packets):
    assert of_type(session_of(tmp_path, packets), Egress)[-1].unread


def test_posing_as_tls_hides_nothing(tmp_path):
    assert "EXFIL" in verdicts(session_of(tmp_path, Tcp(443).talk(b"\x17\x03\x03\x00\x40" + SECRET)))


@pytest.mark.parametrize(("target", "body"), [(b"/" + SECRET, b""), (b"/", SECRET)], ids=["url", "body"])
def test_a_key_that_goes_to_its_vendor_in_the_clear_is_a_leak(tmp_path, target, body):
    name = "api.stripe.com"
    answer = DNS(qr=1, qd=DNSQR(qname=name), an=DNSRR(rrname=name, rdata=SERVER))
    request = b"POST %s HTTP/1.1\r\nHost: api.stripe.com\r\nContent-Length: %d\r\n\r\n" % (target, len(body))
    packets = [udp(answer, 53, 40001, "192.0.2.53", CLIENT), *Tcp(80).talk(request + body)]
    assert verdicts(session_of(tmp_path, packets)) == ["EXFIL"]
