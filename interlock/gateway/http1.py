"""Relay HTTP/1.

Each message is read, judged and written out afresh, with framing of the gateway's own. So the server cannot
take for a request what the judge took for a body, and chunk extensions never leave. One task reads requests
and another responses, since a server may answer before the upload ends, or close a connection that is idle.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeAlias

import httptools
from msgspec.structs import replace

from interlock.gateway.channel import Channel, Race
from interlock.gateway.judge import Exchange, Fields, Filter, Peer, RefusedError, Request, Response
from interlock.gateway.network import UnreachableError, is_loopback, plain_host, proxy_login
from interlock.gateway.relay import (
    header,
    keep_readable,
    own_response,
    pump,
    split_authority,
    without,
)
from interlock.gateway.route import MalformedError, Route
from interlock.gateway.tcp import relay_tcp
from interlock.wire.http import (
    MAX_HEAD_BYTES,
    STATUS_LINE,
    Head,
    HttpReader,
    TokenKind,
    read_fields,
    write_fields,
)

_REQUEST_LINE = re.compile(rb"(?P<method>[A-Za-z][\w-]{0,39}) (?P<target>[!-~\x80-\xff]+) HTTP/1\.[01]\r\n")
_ABSOLUTE = re.compile(rb"(https?|wss?|ftp)://([^/?#]*)(.*)", re.IGNORECASE)
_TRAILER = re.compile(rb"[\w!#$%&'*+.^`|~-]+:[\t -~\x80-\xff]*\r\n")
_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443, "ftp": 21}
_FRAMING = (b"content-length", b"transfer-encoding")

Sequel: TypeAlias = Route | Callable[[], Awaitable[None]] | None
"""What the connection goes on as: a tunnel to be sniffed afresh, another protocol, or nothing."""


class _Incoming:
    """The messages that arrive on a channel. As a `Source`, it is the body of the latest."""

    def __init__(self, channel: Channel, reader: HttpReader, *, is_server: bool) -> None:
        self._channel, self._reader, self._is_server = channel, reader, is_server
        self._tokens = reader.feed(b"")
        self._ends_with_connection = self._has_ended = False
        self._trailer_bytes = 0
        self.trailers: Fields = []

    async def head(self) -> Head | None:
        """None when the connection has ended."""
        while True:
            for token in self._tokens:
                if isinstance(token, Head):
                    self.trailers, self._trailer_bytes = [], 0
                    self._ends_with_connection = _ends_with_connection(token)
                    return token
                if token[1].strip(b"\r\n"):
                    raise MalformedError("it has no valid first line, or its head is over 256 KiB")
            try:
                await self.wait()
            except ConnectionResetError:
                if not self._is_server:
                    raise
                return None  # many close in this way, and the last response must still reach the client
            if self._has_ended:
                return None

    async def wait(self) -> None:
        data = await self._channel.read()
        self._has_ended = not data
        self._tokens = self._reader.feed(data)

    def take(self) -> tuple[bytes, bool]:
        pieces = []
        for token in self._tokens:
            assert not isinstance(token, Head)
            kind, data = token
            if kind is TokenKind.BODY:
                pieces.append(data)
            elif kind is TokenKind.END:
                return b"".join(pieces), True
            elif kind is TokenKind.BROKEN:
                raise MalformedError("its chunks are not framed correctly")
            elif data.endswith(b"\n"):
                self._add_trailer(data)
        if self._has_ended and not self._ends_with_connection:
            raise EOFError
        return b"".join(pieces), self._has_ended

    def leave(self) -> None:
        """Give the channel back, with the bytes that follow the last message."""
        self._channel.put_back(self._reader.restart())

    def _add_trailer(self, line: bytes) -> None:
        self._trailer_bytes += len(line)
        if not _TRAILER.fullmatch(line) or self._trailer_bytes > MAX_HEAD_BYTES:
            raise MalformedError("its trailers are not valid")
        self.trailers += read_fields(line)


class _Outgoing:
    """One message. Its head is written out with the first bytes, as the filter has left it."""

    def __init__(
        self,
        read: Head,
        message: Request | Response,
        begin: Callable[[], Awaitable[tuple[Channel, bytes]]],
        *,
        is_edited: bool,
        may_chunk: bool,
    ) -> None:
        """`begin` gives the channel and the first line."""
        self._read, self._message, self._begin = read, message, begin
        self._is_edited, self._may_chunk = is_edited, may_chunk
        self._is_chunked = read.is_chunked
        self._channel: Channel | None = None
        self.head = b""
        self.ends_with_connection = _ends_with_connection(read)

    async def send(self, data: bytes, trailers: Fields | None) -> None:
        start = b""
        if self._channel is None:
            self._channel, first_line = await self._begin()
            if self._is_edited and not self._is_chunked and not self.ends_with_connection:
                self._mend_length(None if trailers is None else len(data))
            start = self.head = b"%s\r\n%s\r\n" % (first_line, write_fields(self._message.headers))
        if self._is_chunked:
            data = b"%x\r\n%s\r\n" % (len(data), data) if data else b""
            if trailers is not None:
                data += b"0\r\n%s\r\n" % write_fields(trailers)
        await self._channel.send(start + data)

    def _mend_length(self, length: int | None) -> None:
        if length == (self._read.content_length or 0):
            return
        headers = self._message.headers = without(self._message.headers, *_FRAMING)
        if length is not None:
            headers.append((b"Content-Length", b"%d" % length))
        elif self._may_chunk:
            headers.append((b"Transfer-Encoding", b"chunked"))
            self._is_chunked = True
        else:
            self.ends_with_connection = True


def _ends_with_connection(head: Head) -> bool:
    return bool(head.status) and not head.is_chunked and head.content_length is None


def check_request(head: Head) -> None:
    """Refuse a head that two servers could read in two ways."""
    if len(head.raw) > MAX_HEAD_BYTES:
        raise MalformedError("its head is over 256 KiB")
    # The reader has checked the first line. llhttp would refuse methods that it does not know, such as LIST.
    fields = head.raw[head.raw.index(b"\n") :]
    try:
        httptools.HttpRequestParser(None).feed_data(b"POST / HTTP/1.1\r" + fields)
    except httptools.HttpParserUpgrade:
        pass
    except httptools.HttpParserError as error:
        raise MalformedError(str(error)) from None
    coding = head.headers.get("transfer-encoding")
    if coding is not None and (coding.lower() != "chunked" or _version(head) == b"HTTP/1.0"):
        raise MalformedError("its Transfer-Encoding is not HTTP/1.1's `chunked`")
    if len(head.headers.get("content-length", "")) > 18:
        raise MalformedError("its Content-Length is too long")


def _version(request: Head) -> bytes:
    end = request.raw.index(b"\r")
    return request.raw[end - 8 : end]


class _Turn:
    """One request, until its response has ended."""

    peer: Peer
    exchange: Exchange

    def __init__(self, head: Head) -> None:
        self.head = head
        self.version = _version(head)
        target = head.raw[len(head.method) + 1 : head.raw.index(b"\r") - 9]
        self.request = Request(method=head.method.encode(), target=target, headers=head.fields())
        self.origin = b""
        """What stands before the path, towards a proxy."""
        self.proxy_headers: Fields = []
        self.tunnel: Route | None = None
        self.sent: _Outgoing | None = None
        self.may_switch = head.method == "CONNECT" or "upgrade" in head.headers
        self.is_answering = False
        self.answered = asyncio.Event()


class Http1Relay:
    def __init__(self, client: Channel, route: Route) -> None:
        self._client, self._route = client, route
        self._requests = _Incoming(client, HttpReader(_REQUEST_LINE), is_server=False)
        self._race = Race[Sequel]()
        self._turn: _Turn | None = None
        self._listening: asyncio.Task[Sequel] | None = None
        self._onward: tuple[tuple[str, str, int], Route] | None = None
        """Where the last request with a whole URL led."""
        self._first: Peer | None = None

    async def run(self) -> Sequel:
        try:
            return await self._race.run(self._read_requests())
        except (RefusedError, MalformedError, UnreachableError) as error:
            # The sender is told of a server that cannot be reached as it would have been: by the socket.
            is_silent = isinstance(error, UnreachableError) and not self._route.is_gateway
            if is_silent or (self._turn and self._turn.is_answering):
                raise
            self._route.reset()
            self._refuse(error)
            return None
        except EOFError:
            return None  # one side broke a message off, and so the other sees it broken off
        finally:
            if self._onward:
                self._onward[1].close()

    def _refuse(self, error: Exception) -> None:
        response, body = own_response(error)
        fields = write_fields([*response.headers, (b"Connection", b"close")])
        body = b"" if self._turn and self._turn.head.method == "HEAD" else body
        self._client.write(b"HTTP/1.1 %d %s\r\n%s\r\n%s" % (response.status, response.reason, fields, body))

    async def _read_requests(self) -> Sequel:
        while True:
            try:
                head = await self._requests.head()
            except MalformedError:
                await self._answered()
                raise
            if head is None:
                server = (self._onward[1] if self._onward else self._route).server or self._route.server
                if self._turn and server:
                    server.write_eof()
                await self._answered()
                return None
            await self._answered()
            check_request(head)
            turn = self._turn = _Turn(head)
            if head.method == "CONNECT" and not self._route.peer.inbound:
                if tunnel := await self._begin_tunnel(turn):
                    return tunnel
                proxy = self._route.peer
                await self._send(turn, self._route, self._after_the_first(proxy) if self._first else proxy)
            else:
                await self._send(turn, *await self._destination(turn))
            if turn.may_switch:
                await self._answered()

    async def _answered(self) -> None:
        if self._turn:
            await self._turn.answered.wait()
            self._turn = None

    async def _begin_tunnel(self, turn: _Turn) -> Route | None:
        """Returns the tunnel if the gateway has granted it by itself."""
        if turn.head.is_chunked or turn.head.content_length:
            raise MalformedError("CONNECT has a body")
        tunnel = turn.tunnel = await self._route.onward(*split_authority(turn.request.target))
        tunnel.peer = self._after_the_first(tunnel.peer) if self._first else tunnel.peer
        # Few clients show what a proxy says to CONNECT, so a refusal waits for the request inside.
        try:
            await tunnel.admit(tunnel.peer)
            if not self._route.is_gateway:
                return None
            await tunnel.connect()
        except RefusedError as refusal:
            tunnel.refuse(refusal)
        self._requests.leave()
        self._client.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        return tunnel

    async def _destination(self, turn: _Turn) -> tuple[Route, Peer]:
        """The route on which the request goes, and the peer that it is for."""
        request, route = turn.request, self._route
        host = header(request.headers, b"host")
        named = route
        if not request.target.startswith(b"/") and request.target != b"*" and not route.peer.inbound:
            named = await self._follow_url(turn)
            route = named if route.is_gateway else route
        elif route.is_gateway:
            raise MalformedError("this is a proxy, and the request names no host")
        peer = self._after_the_first(named.peer_named(split_authority(host)[0]))
        await named.admit(peer)
        return route, peer

    def _after_the_first(self, peer: Peer) -> Peer:
        """A simple proxy sends all of a connection to where its first request went."""
        first = self._first = self._first or peer
        if self._route.is_gateway or first is peer:
            return peer
        known = (peer.host, *peer.other_names)
        more = [
            name for name in (first.host, *first.other_names) if name not in known and not is_loopback(name)
        ]
        return replace(peer, other_names=(*peer.other_names, *more)) if more else peer

    async def _follow_url(self, turn: _Turn) -> Route:
        """For a request to a proxy, which has a whole URL."""
        request, route = turn.request, self._route
        if not (url := _ABSOLUTE.fullmatch(request.target)):
            raise MalformedError("its target is neither a path nor a URL")
        scheme, (name, port) = url[1].decode().lower(), split_authority(url[2])
        where = (scheme, name, port or _PORTS[scheme])
        request.target = url[3] if url[3].startswith(b"/") else b"/" + url[3]
        if not route.is_gateway and (plain_host(name), where[2]) == (route.peer.host, route.peer.port):
            return route  # a server may be asked for its own URL
        if self._onward is None or self._onward[0] != where:
            if self._onward and route.is_gateway:
                self._stop_listening()
                self._onward[1].close()
            self._onward = where, await route.onward(name, where[2], "http")
        onward = self._onward[1]
        await onward.admit(onward.peer)
        login = [field for field in request.headers if field[0].lower() == b"proxy-authorization"]
        request.headers = without(request.headers, b"proxy-authorization", b"proxy-connection")
        if not route.is_gateway:
            if login:  # it is for the proxy, so it is not judged by the final host
                await route.vet(write_fields(login))
            turn.origin, turn.proxy_headers = b"%s://%s" % (url[1], url[2]), login
        elif scheme not in ("http", "ws"):
            raise MalformedError("only an http URL can be fetched without CONNECT")
        elif (
            proxy := route.network.proxy_for("http", onward.peer.host, where[2])
        ) and "http" in proxy.scheme:
            onward.server = onward.server or await route.network.connect_to_proxy(proxy)
            turn.origin, turn.proxy_headers = b"http://" + url[2], proxy_login(proxy)
        return onward

    async def _send(self, turn: _Turn, route: Route, peer: Peer) -> None:
        head, request = turn.head, turn.request

        async def begin() -> tuple[Channel, bytes]:
            server = await route.connect_admitted(None if turn.origin else peer)
            if self._listening is None:
                self._listening = self._race.start(self._read_responses(server, route))
            request.headers = request.headers + turn.proxy_headers
            return server, b"%s %s%s %s" % (request.method, turn.origin, request.target, turn.version)

        if "upgrade" in head.headers:
            _offer_readable_upgrades(request)
        if head.headers.get("expect", "").lower() == "100-continue" and turn.version == b"HTTP/1.1":
            # The server cannot be asked, because the head is held back with the body.
            self._client.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        turn.peer, turn.exchange = peer, route.judge.exchange(peer, request)
        through = turn.exchange.request()
        turn.sent = _Outgoing(head, request, begin, is_edited=_edits(through), may_chunk=True)
        try:
            await pump(self._requests, through, turn.sent.send)
        except BrokenPipeError:
            await asyncio.Future()  # the server may have answered first, and the other task passes that on

    def _stop_listening(self) -> None:
        if self._listening:
            self._listening.cancel()
            self._listening = None

    async def _read_responses(self, server: Channel, route: Route) -> Sequel:
        responses = _Incoming(server, HttpReader(STATUS_LINE, self._is_bodiless), is_server=True)
        try:
            while (head := await responses.head()) and (turn := self._turn):
                if turn.answered.is_set() or not turn.sent or not turn.sent.head:
                    break  # such as a 408 on a connection that was idle
                if head.status == 100:
                    responses.take()
                    continue
                response, is_last = await self._pass_response(turn, head, responses)
                if head.status == 101 or (turn.head.method == "CONNECT" and head.status // 100 == 2):
                    responses.leave()
                    return self._switch(turn, response, route)
                if head.status >= 200:
                    turn.is_answering = False
                    turn.answered.set()
                    if is_last:
                        break
        except MalformedError:
            raise UnreachableError("its response is not valid HTTP") from None
        return None

    def _is_bodiless(self, head: Head) -> bool:
        method = self._turn.head.method if self._turn else ""
        is_tunnel = method == "CONNECT" and head.status < 300
        return method == "HEAD" or is_tunnel or head.status < 200 or head.status in (204, 304)

    async def _pass_response(self, turn: _Turn, head: Head, body: _Incoming) -> tuple[Response, bool]:
        """Also returns whether the connection must end with it."""
        first_line = head.raw[: head.raw.index(b"\n")]
        reason = first_line[12:].strip().replace(b"\r", b" ")
        response = Response(status=head.status, reason=reason, headers=head.fields())
        keep_readable(response)
        if head.is_chunked:
            response.headers = without(response.headers, b"content-length")

        async def begin() -> tuple[Channel, bytes]:
            turn.is_answering = head.status >= 200
            return self._client, b"%s %03d %s" % (first_line[:8], response.status, response.reason)

        through = turn.exchange.response(response)
        is_bodiless = self._is_bodiless(head)
        framing = Head(b"", {}) if is_bodiless else head
        may_chunk = turn.version == first_line[:8] == b"HTTP/1.1"
        sent = _Outgoing(framing, response, begin, is_edited=_edits(through), may_chunk=may_chunk)
        await pump(body, through, sent.send)
        return response, sent.ends_with_connection

    def _switch(self, turn: _Turn, response: Response, route: Route) -> Sequel:
        if not turn.may_switch:
            raise ConnectionResetError("the server switched protocols unasked")
        self._requests.leave()
        if turn.tunnel and turn.sent:
            route.hand_over(turn.tunnel, [turn.sent.head])
            return turn.tunnel
        # A route that `run` would close must last, and so must the name that this request gave.
        self._route.server, self._route.peer, self._onward = route.server, turn.peer, None
        if header(response.headers, b"upgrade").lower() != b"websocket":
            return partial(relay_tcp, self._client, self._route)
        from interlock.gateway.websocket import relay_websocket

        assert route.server
        is_deflated = b"permessage-deflate" in header(response.headers, b"sec-websocket-extensions").lower()
        return partial(relay_websocket, self._client, route.server, turn.exchange, is_deflated=is_deflated)


def _edits(through: Filter | None) -> bool:
    return through is not None and through.edits


def _offer_readable_upgrades(request: Request) -> None:
    """Any server may decline an upgrade to h2c, or a WebSocket extension, so clients do without."""
    if b"h2c" in header(request.headers, b"upgrade").lower():
        options = header(request.headers, b"connection").split(b",")
        request.headers = without(request.headers, b"upgrade", b"http2-settings", b"connection")
        if kept := [each for each in options if each.strip().lower() not in (b"upgrade", b"http2-settings")]:
            request.headers.append((b"Connection", b",".join(kept).strip()))
    offers = header(request.headers, b"sec-websocket-extensions").split(b",")
    known = [offer for offer in offers if offer.split(b";")[0].strip() in (b"permessage-deflate", b"")]
    if known != offers:
        request.headers = without(request.headers, b"sec-websocket-extensions")
        request.headers += [(b"Sec-WebSocket-Extensions", offer.strip()) for offer in known]
