"""What arrives at the gateway, from a client and from a server. No socket is opened."""

import asyncio
import contextlib
import ssl
from functools import cache
from pathlib import Path

import dns.message
import h2.config
import h2.connection
import h11
from wsproto.frame_protocol import FrameProtocol

from benchmarks.fuzz.target import Target
from interlock.gateway.authority import Authority
from interlock.gateway.channel import Channel
from interlock.gateway.connection import Connection
from interlock.gateway.judge import Peer
from interlock.gateway.network import Network
from interlock.gateway.route import Route
from interlock.gateway.sniff import Kind, sniff
from interlock.wire import socks
from interlock.wire.dns import read_query
from tests.gateway.bench import WORD, WordJudge

_SEPARATOR = b"<and the server says>"
_TURNS_TO_SETTLE = 150


class _Script(Channel):
    """Says its bytes in pieces, and then ends. A server first waits until it is spoken to."""

    def __init__(self, data, *, is_server):
        super().__init__()
        self.written = bytearray()
        size = (4096, 1, 7, 64)[len(data) % 4]
        self._pieces = [data[at : at + size] for at in reversed(range(0, len(data), size))]
        self._may_speak = asyncio.Event()
        if not is_server:
            self._may_speak.set()

    async def _receive(self):
        await self._may_speak.wait()
        for _ in range(0 if self._pieces else _TURNS_TO_SETTLE):
            await asyncio.sleep(0)
        return self._pieces.pop() if self._pieces else b""

    def write(self, data):
        self.written += data
        self.write_eof()

    async def drain(self):
        pass

    def write_eof(self):
        self._may_speak.set()

    close = reset = write_eof


@cache
def _shared():
    return Authority(), Network({}, Path("/nonexistent"))


async def _converse(said, answered):
    authority, network = _shared()
    judge, server = WordJudge(), _Script(answered, is_server=True)

    async def dial(peer):
        return server

    route = Route(judge, network, Peer(host="127.0.0.1", address="127.0.0.1", port=1), dial)
    async with asyncio.timeout(10):
        await Connection(_Script(said, is_server=False), route, authority).serve()
    assert judge.open_filters == 0
    return bytes(server.written), judge


def check_connection(data):
    """It ends without a fault or a hang, the word stays in, and h11 sees no request that was not judged."""
    said, _, answered = data.partition(_SEPARATOR)
    left, judge = asyncio.run(_converse(said, answered))
    assert WORD.encode() not in left
    if said and sniff(said) is Kind.HTTP1 and b" 101" not in answered and b"CONNECT" not in said:
        assert _count_requests(left) <= len(judge.peers)


def _count_requests(data):
    count = 0
    with contextlib.suppress(h11.RemoteProtocolError):
        while data:
            (parser := h11.Connection(h11.SERVER)).receive_data(data)
            while not isinstance(event := parser.next_event(), h11.EndOfMessage):
                if event is h11.NEED_DATA:
                    return count
                count += isinstance(event, h11.Request)
            data = parser.trailing_data[0]
    return count


def _http2(word):
    client, server = (
        h2.connection.H2Connection(),
        h2.connection.H2Connection(h2.config.H2Configuration(False)),
    )
    for peer in (client, server):
        peer.initiate_connection()
    for number in (1, 3):
        client.send_headers(
            number, [(":method", "PUT"), (":scheme", "http"), (":authority", "a"), (":path", "/")]
        )
        client.send_data(number, word if number == 3 else b"a", pad_length=3)
        client.send_headers(number, [("a", "b")], end_stream=True)
    server.receive_data(said := client.data_to_send())
    server.send_headers(1, [(":status", "200")])
    server.send_data(1, b"ok", end_stream=True)
    server.reset_stream(3)
    server.close_connection()
    return said, server.data_to_send()


def _client_hello():
    context, outgoing = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.set_alpn_protocols(["h2", "odd"])
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="a.example").do_handshake()
    return outgoing.read()


def _query():
    return dns.message.make_query("a.example", "A", use_edns=0, id=1).to_wire()


def _connection_seeds():
    word, ok = WORD.encode(), b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
    post = b"POST /a HTTP/1.1\r\nHost: a.example:80\r\n"
    sized = post + b"Expect: 100-continue\r\nContent-Length: 26\r\n\r\n" + word
    chunks = b"Transfer-Encoding: chunked\r\n\r\n1;a=b\r\na\r\n0\r\nA: b\r\n\r\n"
    upgrade = (
        b"Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Extensions: permessage-deflate\r\n\r\n"
    )
    frames = FrameProtocol(True, [])
    messages = (
        frames.send_data("é", False) + frames.ping(b"a") + frames.send_data("b") + frames.close(1000, "c")
    )
    query = len(_query()).to_bytes(2) + _query()
    conversations = [
        (post + chunks + sized, b"HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 200 OK\r\n" + chunks + ok),
        (b"HEAD http://a.example:8/?b HTTP/1.0\r\nProxy-Authorization: a\r\n\r\n" + sized, ok),
        (b"CONNECT [::1]:80 HTTP/1.1\r\n\r\n" + post + b"\r\n" + sized, b"HTTP/1.1 200 OK\r\n\r\n" + ok),
        (post + upgrade + messages, b"HTTP/1.1 101 Switching\r\n" + upgrade + b"\xc1\x03\x4b\x04\x00"),
        (
            b"\x05\x01\x02\x01\x01u\x01p" + socks.request("a.example", 80) + sized,
            b"\x05\x02\x01\x00" + socks.reply(5, granted=True),
        ),
        (b"\x04\x01\x00\x50\0\0\0\x01me\0a.example\0" + sized, socks.reply(4, granted=True)),
        (_client_hello(), b"\x15\x03\x03\x00\x02\x02\x28"),
        (b"EHLO a\r\nSTARTTLS\r\n" + _client_hello()[:40] + word, b"220 a\r\n"),
        (b"SSH-2.0-a\r\n", b"SSH-2.0-b\r\n"),
        (query, query),
        _http2(word),
    ]
    return [
        said + _SEPARATOR + answered + b" " * more for said, answered in conversations for more in range(4)
    ]


def check_question(data):
    """dnspython finds one question and nothing else in what is forwarded, and a response in what is not."""
    query = read_query(data)
    if query and len(query.question) < 255:
        asked = dns.message.from_wire(query.afresh)
        assert ([len(section) for section in asked.sections], asked.options) == ([1, 0, 0, 0], ())
        assert asked.is_response(dns.message.from_wire(query.empty_response(3)))


TARGETS = {
    "gateway": Target(_connection_seeds, check_connection),
    "questions": Target(lambda: [_query()], check_question),
}
