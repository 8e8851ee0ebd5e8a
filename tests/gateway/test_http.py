"""HTTP/1.1 and HTTP/2 through the gateway: what passes is unchanged, and what is refused never arrives."""

import gzip
import itertools
import random
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import h2.connection
import h2.events
import httpx
import pytest
from hyperframe.frame import GoAwayFrame

from interlock.gateway.judge import Edge
from tests.gateway.bench import TIMEOUT, WORD, WordExchange, read_all, read_until
from tests.support.client import wait_until
from tests.support.hosts import Host, Reply

pytestmark = pytest.mark.needs("curl")

NOISE = random.Random(0).randbytes(6 * 1024 * 1024)
WAYS = {
    "plain": ("http", ["--http1.1"], "1.1"),
    "1.0": ("http", ["--http1.0"], "1.0"),
    "tls": ("https", ["--http1.1"], "1.1"),
    "h2": ("https", ["--http2"], "2"),
    "h2c": ("http", ["--proxytunnel", "--http2-prior-knowledge"], "2"),
    "h2c-upgrade": ("http", ["--proxytunnel", "--http2"], "1.1"),
}


def echo(asked):
    return Reply(bytes(asked.body))


def site(bench, way, answer=echo):
    """A host, and a function that runs curl against it."""
    scheme, options, _ = WAYS[way]
    host = bench.host(tls="site.example" if scheme == "https" else None, answer=answer)
    host.url = f"{scheme}://site.example:{host.port}"
    proxy = "socks5h" if way == "h2c" else "http"
    return host, lambda path, *more, **given: bench.curl(
        *options, host.url + path, *more, proxy=proxy, **given
    )


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("size", [0, 1000, len(NOISE)])
def test_a_body_goes_and_comes_back_unchanged(bench, way, size):
    host, curl = site(bench, way)
    done = curl("/a?b=c", "-H", "X-Kept: As It Is", "--data-binary", "@-", input=NOISE[:size])
    assert (done.returncode, done.stderr, done.stdout == NOISE[:size]) == (0, b"", True)
    (asked,) = host.requests
    assert (asked.target, asked.headers["x-kept"], asked.version) == ("/a?b=c", "As It Is", WAYS[way][2])
    assert (bench.judge.peers[0].host, bench.judge.peers[0].other_names) == ("site.example", ())


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "place", [[f"/{WORD}"], ["/", "-H", f"A: {WORD}"], ["/", "-d", WORD], ["/", "-X", WORD]], ids=str
)
def test_a_refused_request_gets_a_403_and_none_of_it_arrives(bench, way, place):
    host, curl = site(bench, way)
    done = curl(*place, "-w", "%{http_code}")
    assert done.stdout == b"Interlock refused this request: it holds the word\n403"
    assert (host.requests, b"site.example" in host.received) == ([], False)


@pytest.mark.parametrize("way", ["plain", "tls", "h2"])
@pytest.mark.parametrize("sending", [["--data-binary", "@-"], ["-T", "-"]], ids=["sized", "streamed"])
def test_an_upload_refused_halfway_gets_its_403_and_never_ends(bench, way, sending):
    host, curl = site(bench, way)
    done = curl("/", *sending, "-w", "%{http_code}", input=NOISE + WORD.encode() + NOISE)
    assert done.stdout.endswith(b"it holds the word\n403"), done.stderr
    assert (host.requests, host.got(WORD[:8])) == ([], False)


def test_a_client_that_reads_only_after_its_upload_gets_the_403_and_goes_on(bench):
    host = bench.host()
    with httpx.Client(proxy=f"http://127.0.0.1:{bench.port}") as client:
        url = f"http://site.example:{host.port}/"
        statuses = [client.post(url, content=body).status_code for body in (WORD.encode() + NOISE * 4, b"a")]
    assert statuses == [403, 200]


@pytest.mark.parametrize("way", ["plain", "tls", "h2"])
def test_each_event_arrives_before_the_next_is_sent(bench, way):
    seen = threading.Semaphore(0)

    def events():
        for number in range(3):
            yield b"data: %d\n" % number
            assert seen.acquire(timeout=TIMEOUT)

    host, _ = site(bench, way, lambda asked: Reply(events(), headers={"content-type": "text/event-stream"}))
    with web_client(bench, http2=way == "h2") as client, client.stream("GET", host.url) as response:
        lines = [(line, seen.release())[0] for line in response.iter_lines()]
    assert lines == ["data: 0", "data: 1", "data: 2"]


def web_client(bench, **options):
    trust = ssl.create_default_context(cafile=bench.ca_file)
    return httpx.Client(proxy=f"http://127.0.0.1:{bench.port}", verify=trust, timeout=TIMEOUT, **options)


@pytest.mark.parametrize("way", ["plain", "tls", "h2"])
def test_a_download_that_nobody_reads_stops_being_fetched(bench, way):
    sent = []

    def endless():
        while True:
            sent.append(1)
            yield NOISE[: 1024 * 1024]

    host, _ = site(bench, way, lambda asked: Reply(endless()))
    with web_client(bench, http2=way == "h2") as client, client.stream("GET", host.url):
        assert stalls(lambda: len(sent)) < 64


def test_an_upload_that_nobody_reads_stops_being_taken(bench):
    host = bench.host(Host, talk=lambda host, connection: time.sleep(TIMEOUT))
    client = bench.tunnel("site.example", host.port)
    client.sendall(b"PUT / HTTP/1.1\r\nHost: site.example\r\nContent-Length: 9999999999\r\n\r\n")
    client.settimeout(1)
    with pytest.raises(TimeoutError):
        [client.sendall(NOISE) for _ in range(12)]


def stalls(count):
    last = None
    while last != (last := count()) and last < 1000:
        time.sleep(0.4)
    return last


def test_one_connection_serves_many_requests_and_a_compressed_body_keeps_its_bytes(bench):
    packed = gzip.compress(b"text")
    headers = {"content-encoding": "gzip", "alt-svc": 'h3=":443"'}
    host, _ = site(bench, "tls", lambda asked: Reply(packed, headers=headers))
    with web_client(bench) as client:
        assert client.head(host.url).headers["content-length"] == str(len(packed))
        response = client.post(host.url, content=packed, headers={"content-encoding": "gzip"})
    assert (response.text, "alt-svc" in response.headers) == ("text", False)
    assert (host.connections, host.requests[1].body) == (1, packed)


POST = b"POST / HTTP/1.1\r\nHost: site.example\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
MALFORMED = {
    "both lengths": POST + b"Content-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "two lengths": POST + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "listed lengths": POST + b"Content-Length: 1, 2\r\n\r\nab",
    "signed length": POST + b"Content-Length: +1\r\n\r\na",
    "huge length": POST + b"Content-Length: 0000000000000000001\r\n\r\na",
    "odd coding": POST + b"Transfer-Encoding: xchunked\r\n\r\n0\r\n\r\n",
    "two codings": POST + b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
    "chunks in 1.0": CHUNKED.replace(b"1.1", b"1.0") + b"0\r\n\r\n",
    "space before colon": POST + b"Content-Length : 1\r\n\r\na",
    "folded line": POST + b"A: b\r\n c\r\n\r\n",
    "bare line feed": POST + b"A: b\nContent-Length: 1\r\n\r\na",
    "bare return": POST + b"A: b\rContent-Length: 1\r\n\r\na",
    "only line feeds": b"GET / HTTP/1.1\nHost: site.example\n\n",
    "zero byte": POST + b"A: \0\r\n\r\n",
    "no colon": POST + b"nothing\r\n\r\n",
    "two hosts": POST + b"Host: other.example\r\n\r\n",
    "space in target": b"GET /a b HTTP/1.1\r\nHost: site.example\r\n\r\n",
    "odd version": b"GET / HTTP/1.7\r\nHost: site.example\r\n\r\n",
    "user in URL": b"GET http://site.example@other.example/ HTTP/1.1\r\nHost: site.example\r\n\r\n",
    "endless head": POST + b"A: " + b"a" * 300_000,
    "endless target": b"GET /" + b"a" * 300_000,
    "odd chunk size": CHUNKED + b"0x1\r\na\r\n0\r\n\r\n",
    "negative chunk size": CHUNKED + b"-1\r\na\r\n0\r\n\r\n",
    "long chunk": CHUNKED + b"1\r\na0\r\n\r\n",
    "odd trailer": CHUNKED + b"0\r\nGET /second HTTP/1.1\r\n\r\n",
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_request_is_refused_and_none_of_it_arrives(bench, name):
    host = bench.host()
    client = bench.tunnel("site.example", host.port)
    client.sendall(MALFORMED[name])
    assert read_all(client).startswith(b"HTTP/1.1 400 Interlock refused a malformed request")
    assert host.received == b""


def test_trailers_are_judged_and_passed_on_and_chunk_extensions_never_leave(bench):
    host = bench.host(answer=lambda asked: Reply(trailers={"x-sum": "back"}))
    client = bench.tunnel("site.example", host.port)
    client.sendall(CHUNKED + b"1;%s\r\na\r\n0\r\nX-Sum: there\r\n\r\n" % WORD.encode())
    read_until(client, b"0\r\nx-sum: back\r\n\r\n")
    client.sendall(CHUNKED + b"0\r\nX-Sum: %s\r\n\r\n" % WORD.encode())
    assert read_all(client).startswith(b"HTTP/1.1 403")
    assert ([asked.trailers for asked in host.requests], host.got(WORD)) == ([{"x-sum": "there"}], False)


def test_pipelined_requests_are_each_judged_and_answered_in_order(bench):
    host = bench.host(answer=lambda asked: Reply(asked.target.encode()))
    client = bench.tunnel("site.example", host.port)
    client.sendall(b"".join(b"LIST /%s HTTP/1.1\r\nHost: a\r\n\r\n" % n for n in (b"1", b"2", WORD.encode())))
    answers = read_all(client).split(b"HTTP/1.1 ")[1:]
    assert [(answer[:3], answer[-2:]) for answer in answers] == [
        (b"200", b"/1"),
        (b"200", b"/2"),
        (b"403", b"d\n"),
    ]


def test_a_body_that_trickles_in_is_held_until_it_is_known(bench):
    bench.judge.patience = TIMEOUT
    host = bench.host()
    client = bench.tunnel("site.example", host.port)
    client.sendall(CHUNKED + b"6\r\nbefore\r\n")
    wait_until(lambda: host.got("before"))
    for letter in WORD:
        client.sendall(b"1\r\n%s\r\n" % letter.encode())
        time.sleep(0.002)
    assert read_all(client).startswith(b"HTTP/1.1 403")
    assert host.received.endswith(b"before\r\n")


def scripted(bench, response):
    def talk(host, connection):
        host.read(connection)
        connection.sendall(response)

    return f"http://site.example:{bench.host(Host, talk=talk).port}/"


@pytest.mark.parametrize(
    ("response", "status", "body"),
    [
        (b"HTTP/1.0 200 OK\r\n\r\nuntil the end", 0, b"until the end"),
        (b"HTTP/1.1 200\nFolded: a\n b\nContent-Length: 2\n\nok", 0, b"ok"),
        (b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", 0, b"ok"),
        (b"HTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n", 0, b""),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort", 18, b"short"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nshort\r\n", 18, b"short"),
        (b"", 52, b""),
    ],
)
def test_curl_makes_of_a_response_what_it_would_without_the_gateway(bench, response, status, body):
    done = bench.curl(scripted(bench, response))
    assert (done.returncode, done.stdout) == (status, body)


def test_a_server_may_answer_before_the_upload_ends(bench):
    url = scripted(bench, b"HTTP/1.1 413 Too Large\r\nContent-Length: 4\r\nConnection: close\r\n\r\nsize")
    assert bench.curl(url, "-H", "Expect:", "--data-binary", "@-", input=NOISE * 4).stdout == b"size"


def test_a_client_that_gives_up_is_seen_to_by_the_server(bench):
    ended = threading.Event()
    host = bench.host(Host, talk=lambda host, connection: (read_all(connection), ended.set()))
    assert bench.curl("-m", "0.2", f"http://site.example:{host.port}/").returncode == 28
    assert ended.wait(TIMEOUT)


def test_a_server_that_cannot_be_reached_is_a_502(bench):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = bench.curl(f"http://site.example:{unused.getsockname()[1]}/", "-w", "%{http_code}")
    assert done.stdout == b"Interlock could not reach the server: connection refused\n502"


class Doubling:
    edits, patience = True, None

    async def feed(self, data, edge):
        return data.replace(b"a", b"aa") if data or edge is not Edge.MORE else None

    def close(self):
        pass


class Rewriting(WordExchange):
    def request(self):
        self.asked.target += b"&more"
        self.asked.headers.append((b"X-Added", b"yes"))
        return Doubling()

    def response(self, response):
        return Doubling()


@pytest.mark.parametrize("way", ["tls", "h2"])
@pytest.mark.parametrize("count", [3, 1_000_000])
def test_a_judge_can_rewrite_a_request_and_its_response(bench, way, count):
    bench.judge.exchanges = Rewriting
    host, curl = site(bench, way)
    assert curl("/?q", "--data-binary", "@-", input=b"ab" * count).stdout == b"aaaab" * count
    assert (host.requests[0].target, host.requests[0].headers["x-added"]) == ("/?q&more", "yes")


def test_a_refusal_leaves_the_other_streams_of_its_connection_alone(bench):
    host, _ = site(bench, "h2")
    bodies = [WORD if number % 5 == 0 else f"body {number}" for number in range(40)]
    with web_client(bench, http2=True) as client:
        responses = [client.post(host.url, content=body) for body in bodies]
    assert [each.text if each.is_success else WORD for each in responses] == bodies
    assert (host.connections, host.got(WORD)) == (1, False)


def test_more_streams_than_the_server_takes_wait_their_turn(bench):
    host = bench.host()  # which takes 100 at once
    client, peer = bench.tunnel("site.example", host.port), h2.connection.H2Connection()
    peer.initiate_connection()
    head = [(":method", "GET"), (":scheme", "http"), (":authority", "site.example"), (":path", "/")]
    for number in range(1, 600, 2):
        peer.send_headers(number, head, end_stream=True)
    ends = (each for each in http2_events(client, peer) if isinstance(each, h2.events.StreamEnded))
    assert (len(list(itertools.islice(ends, 300))), len(host.requests)) == (300, 300)


def http2_events(connection, peer):
    while True:
        connection.sendall(peer.data_to_send())
        if not (data := connection.recv(65536)):
            return
        yield from peer.receive_data(data)


def test_only_requests_pass_between_the_two_http2_connections(bench):
    host = bench.host()
    client, peer = bench.tunnel("site.example", host.port), h2.connection.H2Connection()
    peer.initiate_connection()
    peer.ping(WORD[:8].encode())
    client.sendall(peer.data_to_send() + len(WORD).to_bytes(3) + b"\xee" + bytes(5) + WORD.encode())
    for number, scheme, trailer in ((1, WORD, "a"), (3, "http", WORD), (5, "http", "a")):
        peer.send_headers(
            number, [(":method", "PUT"), (":scheme", scheme), (":authority", "a"), (":path", "/")]
        )
        peer.send_headers(number, [("x-sum", trailer)], end_stream=True)
    heads = (each for each in http2_events(client, peer) if isinstance(each, h2.events.ResponseReceived))
    statuses = {(head := next(heads)).stream_id: head.headers[0][1] for _ in range(3)}
    assert statuses == {1: b"400", 3: b"403", 5: b"200"}
    assert ([asked.trailers for asked in host.requests], host.got(WORD[:8])) == ([{"x-sum": "a"}], False)


def test_a_response_still_arrives_after_the_server_says_that_it_is_going_away(bench):
    def talk(host, connection):
        peer = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        peer.initiate_connection()
        next(each for each in http2_events(connection, peer) if isinstance(each, h2.events.StreamEnded))
        connection.sendall(peer.data_to_send() + GoAwayFrame(last_stream_id=1).serialize())
        peer.send_headers(1, [(":status", "200")])
        peer.send_data(1, b"the last", end_stream=True)
        connection.sendall(peer.data_to_send())
        connection.shutdown(socket.SHUT_WR)
        read_all(connection)

    url = f"http://site.example:{bench.host(Host, talk=talk).port}/"
    assert bench.curl("--http2-prior-knowledge", url, proxy="socks5h").stdout == b"the last"


@pytest.mark.parametrize("place", ["message", "method"])
def test_grpc_streams_both_ways_and_a_refusal_is_a_status(bench, place):
    got = []

    def chat(messages, context):
        yield b"the server speaks first"
        for message in messages:
            got.append(message)
            yield message
        context.set_trailing_metadata([("x-count", str(len(got)))])

    server = grpc.server(ThreadPoolExecutor(4))
    methods = {"Chat": grpc.stream_stream_rpc_method_handler(chat)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("t", methods)])
    port = server.add_secure_port(
        "127.0.0.1:0", grpc.ssl_server_credentials([bench.public.issue("site.example")[::-1]])
    )
    server.start()
    trust = grpc.ssl_channel_credentials(bench.authority.certificate)
    options = [("grpc.http_proxy", f"http://127.0.0.1:{bench.port}")]

    def converse(channel, *messages, method="Chat"):
        turn = threading.Semaphore(0)
        sending = (message for message in messages if turn.acquire(timeout=TIMEOUT))
        call = channel.stream_stream(f"/t/{method}")(sending, timeout=TIMEOUT)
        return [(reply, turn.release())[0] for reply in call][1:], dict(call.trailing_metadata())

    try:
        with grpc.secure_channel(f"site.example:{port}", trust, options) as channel:
            with pytest.raises(grpc.RpcError) as refusal:
                converse(channel, b"one", WORD.encode(), method=WORD if place == "method" else "Chat")
            assert converse(channel, b"two", NOISE[:3_000_000]) == (
                [b"two", NOISE[:3_000_000]],
                {"x-count": str(len(got))},
            )
    finally:
        server.stop(None)
    assert refusal.value.code() is grpc.StatusCode.PERMISSION_DENIED
    assert refusal.value.details() == "Interlock refused this request: it holds the word"
    assert WORD.encode() not in got
