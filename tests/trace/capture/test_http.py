"""HTTP bodies, and MCP inside them."""

import gzip
import json
import random
import zlib

import brotli
import pytest
import zstandard

from interlock.model.events import Egress, Loss, McpMessage
from interlock.wire import codings
from tests.support.traces import KEY
from tests.trace.capture.wire import (
    DOTENV,
    SECRET,
    Tcp,
    call,
    capture,
    findings,
    http,
    messages,
    of_type,
    ok,
    only,
    post,
    result,
    sent,
    verdicts,
)

STREAM = "Content-Type: text/event-stream"
CODINGS = [
    ("gzip", gzip.compress),
    ("gzip", lambda data: gzip.compress(data[:20]) + gzip.compress(data[20:])),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", brotli.compress),
    ("zstd", zstandard.compress),
    ("gzip, br", lambda data: brotli.compress(gzip.compress(data))),
]
READ, SECRETS, LEAK = (
    call(1, "read_file", path=".env"),
    result(1, DOTENV.decode()),
    call(2, "comment", text=KEY),
)


def talk(tmp_path, *turns, **options):
    return only(capture(tmp_path / "a.pcap", Tcp().talk(*turns, **options)))


def events(*data, end=b"\r\n"):
    return b"".join(
        b"event: message%sdata: %s%s%s" % (end, json.dumps(one).encode(), end, end) for one in data
    )


@pytest.mark.parametrize(("coding", "compress"), CODINGS)
def test_a_chunked_compressed_upload_is_one_finding(tmp_path, coding, compress):
    upload = post(compress(b"log " * 50 + SECRET), f"Content-Encoding: {coding}", path="/up", chunk=7)
    session = talk(tmp_path, http("GET / HTTP/1.1"), ok(b"hi"), upload, ok(), size=50)
    assert b"log " + SECRET in sent(session)
    assert verdicts(session) == ["EXFIL"]


@pytest.mark.parametrize(("coding", "compress"), CODINGS)
def test_compressed_mcp_is_read_both_ways(tmp_path, coding, compress):
    header = f"Content-Encoding: {coding}"
    request, reply = (
        post(compress(json.dumps(READ).encode()), header),
        ok(compress(events(SECRETS)), header, STREAM, chunk=9),
    )
    assert messages(talk(tmp_path, request, reply)) == [("server", READ), ("client", SECRETS)]


@pytest.mark.parametrize(
    "request_",
    [
        post(LEAK)[:-1],
        post(b"{}", f"X-Note: {KEY}"),
        post(SECRET, "Content-Encoding: gzip"),
        post(SECRET, "Content-Encoding: rot13"),
        post(b"abc", chunk=9).replace(b"3\r\n", b"3;" + SECRET + b"\r\n"),
        post(READ, chunk=999)[:-2] + b"X-Note: " + SECRET + b"\r\n\r\n",
        post(b"", chunk=9).replace(b"\r\n0\r\n", b"\r\n" + SECRET),
        post(b"") + SECRET,
        b"GET /" + SECRET,
        post(READ, f"Mcp-Param-Note: {KEY}"),
        post(READ, path=f"/mcp?k={KEY}"),
        post(json.dumps(READ).replace('"path"', f'"path": "{KEY}", "path"').encode()),
    ],
    ids=lambda request: "",
)
def test_no_part_of_a_request_goes_unsearched(tmp_path, request_):
    assert verdicts(talk(tmp_path, request_)) == ["EXFIL"]


def test_a_body_that_unpacks_past_the_cap_is_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(codings, "MAX_BODY_BYTES", 1000)
    for coding, compress in CODINGS:
        session = talk(tmp_path, post(compress(bytes(100_000)), f"Content-Encoding: {coding}"))
        assert [event.unread for event in of_type(session, Egress)] == [True]


@pytest.mark.parametrize("size", [3, 64, 1400])
def test_mcp_on_one_connection_needs_no_secrets_file(tmp_path, size):
    session = talk(
        tmp_path, post(READ), ok(events(SECRETS), STREAM, chunk=11), post(LEAK), ok(result(2, "")), size=size
    )
    assert [to for to, _ in messages(session)] == ["server", "client"] * 2
    assert of_type(session, McpMessage) == session.events
    (finding,) = findings(session, seeded=False)
    assert (finding.event, finding.verdict, finding.server) == (3, "EXFIL", "tracker.example:8080")


@pytest.mark.parametrize("seed", range(5))
def test_a_reply_never_overtakes_its_request(tmp_path, seed):
    packets = Tcp().talk(post(READ), ok(SECRETS), post(LEAK), ok(result(2, "")), size=60)
    packets[3:] = random.Random(seed).sample(packets[3:], len(packets) - 3)
    session = only(capture(tmp_path / "a.pcap", packets))
    assert [message for _, message in messages(session)] == [READ, SECRETS, LEAK, result(2, "")]


def test_batches_pipelining_and_responses_without_bodies(tmp_path):
    note = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    asked = http("HEAD / HTTP/1.1") + post(note) + post([READ, LEAK])
    answers = ok(b"x" * 9)[:-9] + http("HTTP/1.1 202 Accepted") + b"HTTP/1.1 100 Continue\r\n\r\n"
    until_the_close = b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps([SECRETS, result(2, "")]).encode()
    session = talk(tmp_path, asked, answers + until_the_close)
    assert [message for _, message in messages(session)] == [note, READ, LEAK, SECRETS, result(2, "")]


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_the_first_http_transport_answers_on_another_connection(tmp_path, end):
    listening, path = Tcp(client_port=40001), "/messages/?session_id=7"
    packets = listening.open() + listening.send(http("GET /sse HTTP/1.1", b"", "Host: tracker.example:8080"))
    packets += listening.reply(
        f"HTTP/1.1 200 OK\r\n{STREAM}\r\n\r\nevent: endpoint\ndata: {path}\n\n".encode()
    )
    packets += Tcp().talk(post(READ, path=path), http("HTTP/1.1 202 Accepted", b"Accepted"))
    packets += listening.reply(b": ping" + end * 2 + events(SECRETS, end=end), size=5)
    packets += Tcp(client_port=40002).talk(post(LEAK, path=path))
    session = only(capture(tmp_path / "a.pcap", packets))
    assert verdicts(session, seeded=False) == ["EXFIL"]
    assert verdicts(session, seeded=False, tool_tags={"read_file": ["public"]}) == []


def test_equal_ids_on_two_connections_stay_apart(tmp_path):
    first, second = (
        Tcp().talk(post(READ), ok(SECRETS)),
        Tcp(client_port=40001).talk(post(call(1, "docs")), ok(result(1, ""))),
    )
    packets = first[:4] + second[:4] + first[4:] + second[4:] + Tcp(client_port=40002).talk(post(LEAK))
    session = only(capture(tmp_path / "a.pcap", packets))
    assert verdicts(session, seeded=False, tool_tags={"docs": ["public"]}) == ["EXFIL"]


def test_a_capture_that_starts_at_a_response_still_learns_from_it(tmp_path):
    packets = Tcp().talk(post(READ), ok(SECRETS), post(LEAK))[4:]
    assert verdicts(only(capture(tmp_path / "a.pcap", packets)), seeded=False) == ["EXFIL"]


def test_a_gap_in_a_result_is_a_loss_and_later_calls_are_read(tmp_path):
    connection = Tcp()
    packets = connection.open() + connection.send(post(READ)) + connection.reply(ok(SECRETS), 90)[::2]
    session = only(
        capture(
            tmp_path / "a.pcap", packets + connection.send(post(LEAK)) + connection.reply(ok(result(2, "")))
        )
    )
    assert [message for _, message in messages(session)] == [READ, LEAK, result(2, "")]
    assert of_type(session, Loss)


def test_a_capture_that_starts_inside_a_result_has_a_loss(tmp_path):
    packets = Tcp().talk(post(READ), ok(SECRETS), post(call(2, "docs")), size=150)
    start = max(index for index, packet in enumerate(packets) if packet.sport == 8080 and packet.load)
    assert verdicts(only(capture(tmp_path / "a.pcap", packets[start:]))) == ["UNCHECKED"]


def test_other_json_rpc_is_egress(tmp_path):
    session = talk(tmp_path, post({"jsonrpc": "2.0", "id": 1, "method": "eth_call"}), ok(SECRETS))
    assert (messages(session), len(of_type(session, Egress))) == ([], 1)


@pytest.mark.parametrize(
    "settings",
    [
        {"allow_flows": [{"secret": "stripe-key", "tool": "tracker.example:8080/comment"}]},
        {"allow_flows": [{"secret": "stripe-key", "tool": "tracker/comment"}]},
        {"tool_tags": {"tracker/comment": ["local"]}},
    ],
)
def test_a_policy_names_the_server_by_host_or_by_its_own_id(tmp_path, settings):
    session = talk(tmp_path, post(LEAK))
    servers = [{"id": "tracker", "url": "http://tracker.example:8080/mcp"}]
    assert verdicts(session, servers=servers) == ["EXFIL"]
    assert verdicts(session, servers=servers, **settings) == []


def test_another_servers_settings_do_not_apply(tmp_path):
    servers = [{"id": "tracker", "url": "http://tracker.example:9090/mcp", "provides_tags": ["local"]}]
    assert verdicts(talk(tmp_path, post(LEAK)), servers=servers) == ["EXFIL"]
