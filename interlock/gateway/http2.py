"""Relay HTTP/2, and so gRPC.

The gateway ends the client's connection and has its own with the server, so only requests pass between them:
no ping, setting, padding or unknown frame. Each request is a task. A sender gets its window back only as its
bytes are taken, which bounds what is buffered.
"""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import H2Error, StreamClosedError
from h2.settings import SettingCodes, Settings
from hpack import Decoder, HeaderTuple
from hyperframe.frame import GoAwayFrame

from interlock.gateway.channel import LINGER_SECONDS, Channel, Race
from interlock.gateway.judge import Exchange, Fields, Filter, Peer, RefusedError, Request, Response
from interlock.gateway.relay import header, keep_readable, own_response, pump, split_authority, without
from interlock.gateway.route import MalformedError, Route
from interlock.wire.http import MAX_HEAD_BYTES

STREAM_WINDOW_BYTES = 4 * 1024 * 1024
CONNECTION_WINDOW_BYTES = 64 * 1024 * 1024
MAX_STREAMS = 1000
"""At once on one connection. A client waits, or opens another."""
_METHOD_AND_PATH = re.compile(rb"[\w-]+ (?:\*|/[!-~\x80-\xff]*)")
_FRAME_BYTES = 256 * 1024
_FIRST_WINDOW_BYTES = 65535
_GRPC_PERMISSION_DENIED, _GRPC_INTERNAL = b"7", b"13"


class _ResetError(Exception):
    def __init__(self, code: int = ErrorCodes.CANCEL) -> None:
        self.code = code if code in list(ErrorCodes) else ErrorCodes.INTERNAL_ERROR


class _Trimming(Decoder):
    """h2 refuses a value with a space at its end, which servers accept and `gh auth login` can send."""

    def decode(self, data: bytes, raw: bool = False) -> list[HeaderTuple]:
        fields: Any = super().decode(data, raw)
        return [HeaderTuple(name, value.strip(b" \t")) for name, value in fields]


class _Connection(H2Connection):
    def __init__(self, config: H2Configuration) -> None:
        super().__init__(config)
        self.decoder = _Trimming(self.decoder.max_header_list_size)

    def _receive_goaway_frame(self, frame: GoAwayFrame) -> tuple[list[Any], list[events.Event]]:
        """h2 takes GOAWAY for the end, but the streams that were open before it may still finish."""
        event = events.ConnectionTerminated()
        event.last_stream_id = frame.last_stream_id
        return [], [event]


class _Stream:
    """One stream on one connection: the `Source` of what arrives on it, and the way to send."""

    def __init__(self, side: "_Side", number: int) -> None:
        self._side, self.number = side, number
        self.heads: list[Fields] = []
        self.trailers: Fields = []
        self.has_ended = self.has_sent_head = self.has_sent_end = False
        self.on_reset: Callable[[int], object] = lambda code: None
        self._pieces: list[bytes] = []
        self._unacknowledged = 0
        self._arrived = asyncio.Event()

    def receive(self, event: events.Event) -> None:
        match event:
            case events.DataReceived():
                self._pieces.append(event.data)
                self._unacknowledged += event.flow_controlled_length
            case events.ResponseReceived() | events.InformationalResponseReceived():
                self.heads.append(_fields(event.headers))
            case events.TrailersReceived():
                self.trailers = _fields(event.headers)
            case events.StreamEnded():
                self.has_ended = True
            case events.StreamReset():
                self.on_reset(event.error_code)
        self._arrived.set()

    def take(self) -> tuple[bytes, bool]:
        data, self._pieces = b"".join(self._pieces), []
        if self._unacknowledged:
            self._side.h2.acknowledge_received_data(self._unacknowledged, self.number)
            self._unacknowledged = 0
            self._side.flush()
        return data, self.has_ended

    async def wait(self) -> None:
        self._arrived.clear()
        await self._arrived.wait()

    async def send(self, head: Fields | None, data: bytes, trailers: Fields | None) -> None:
        side, h2 = self._side, self._side.h2
        is_last = trailers == []
        if head is not None:
            h2.send_headers(self.number, head, end_stream=is_last and not data)
        elif is_last and not data:
            h2.end_stream(self.number)
        at = 0
        while at < len(data):
            size = min(h2.local_flow_control_window(self.number), h2.max_outbound_frame_size)
            if size <= 0:
                await side.wait()
                continue
            h2.send_data(self.number, data[at : at + size], end_stream=is_last and at + size >= len(data))
            at += size
        if trailers:
            h2.send_headers(self.number, trailers, end_stream=True)
        self.has_sent_end = trailers is not None
        side.flush()
        await side.channel.drain()

    def close(self, code: int) -> None:
        """Reset it, unless it has ended both ways."""
        with contextlib.suppress(H2Error):
            self.take()
            if not (self.has_ended and self.has_sent_end):
                self._side.h2.reset_stream(self.number, code)
        del self._side.streams[self.number]
        self._side.flush()
        self._side.changed.set()


class _Side:
    """The connection with the client, or with the server."""

    def __init__(self, channel: Channel, *, is_to_server: bool) -> None:
        self.channel = channel
        self.streams: dict[int, _Stream] = {}
        self.changed = asyncio.Event()
        """A window may have grown, or a stream ended."""
        self.is_going_away = False
        self.max_streams = 1
        """That may be opened on it. One, until its settings have come."""
        config = H2Configuration(
            client_side=is_to_server,
            validate_inbound_headers=not is_to_server,
            validate_outbound_headers=False,
        )
        h2 = self.h2 = _Connection(config)
        settings = {
            SettingCodes.ENABLE_PUSH: 0,
            SettingCodes.INITIAL_WINDOW_SIZE: STREAM_WINDOW_BYTES,
            SettingCodes.MAX_FRAME_SIZE: _FRAME_BYTES,
            SettingCodes.MAX_CONCURRENT_STREAMS: MAX_STREAMS,
            SettingCodes.MAX_HEADER_LIST_SIZE: MAX_HEAD_BYTES,
        }
        h2.local_settings = Settings(client=is_to_server, initial_values=settings)
        h2.max_inbound_frame_size = _FRAME_BYTES
        h2.decoder.max_header_list_size = MAX_HEAD_BYTES
        h2.initiate_connection()
        h2.increment_flow_control_window(CONNECTION_WINDOW_BYTES - _FIRST_WINDOW_BYTES)
        self.flush()

    def flush(self) -> None:
        self.channel.write(self.h2.data_to_send())

    async def wait(self) -> None:
        self.flush()
        self.changed.clear()
        await self.changed.wait()

    async def read(self, on_event: Callable[[events.Event], None]) -> None:
        """Until the connection ends. `on_event` gets those that belong to no open stream."""
        while data := await self.channel.read():
            try:
                received = self.h2.receive_data(data)
            except H2Error:
                self.flush()  # h2 has written the GOAWAY that says why
                return
            for event in received:
                if stream := self.streams.get(getattr(event, "stream_id", 0)):
                    stream.receive(event)
                elif isinstance(event, events.DataReceived):
                    self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                else:
                    on_event(event)
            self.changed.set()
            if answers := self.h2.data_to_send():
                await self.channel.send(answers)


def _fields(headers: Any) -> Fields:
    return [(name, value) for name, value in headers]


def _with_length(fields: Fields, through: Filter | None, data: bytes, trailers: Fields | None) -> Fields:
    if not through or not through.edits or not header(fields, b"content-length"):
        return fields
    length = [] if trailers is None else [(b"content-length", b"%d" % len(data))]
    return without(fields, b"content-length") + length


class Http2Relay:
    def __init__(self, client: Channel, route: Route) -> None:
        self._client = _Side(client, is_to_server=False)
        self._route = route
        self._server: _Side | None = None
        self._connecting = asyncio.Lock()
        self._race = Race[None]()

    async def run(self) -> None:
        if self._route.server:
            await self._connect(self._route.peer)
        await self._race.run(self._client.read(self._from_client))

    def _from_client(self, event: events.Event) -> None:
        if isinstance(event, events.RequestReceived):
            stream = self._client.streams[event.stream_id] = _Stream(self._client, event.stream_id)
            self._race.start_beside(_Call(self._route, stream, self._open).run(_fields(event.headers)))

    def _from_server(self, event: events.Event) -> None:
        if isinstance(event, events.RemoteSettingsChanged) and self._server:
            self._server.max_streams = self._server.h2.remote_settings.max_concurrent_streams
        elif isinstance(event, events.ConnectionTerminated) and self._server:
            self._server.is_going_away = True
            for number, stream in self._server.streams.items():
                if number > (event.last_stream_id or 0):
                    stream.on_reset(ErrorCodes.REFUSED_STREAM)
            self._client.flush()
            last = self._client.h2.highest_inbound_stream_id
            self._client.channel.write(GoAwayFrame(last_stream_id=last).serialize())

    async def _connect(self, peer: Peer) -> _Side:
        async with self._connecting:
            if self._server is None:
                self._server = _Side(await self._route.connect_admitted(peer), is_to_server=True)
                self._race.start(self._read_server(self._server))
        return self._server

    async def _read_server(self, server: _Side) -> None:
        with contextlib.suppress(OSError):
            await server.read(self._from_server)
        server.is_going_away = True
        server.changed.set()
        for stream in server.streams.values():
            stream.on_reset(ErrorCodes.INTERNAL_ERROR)
        while server.streams:  # responses that arrived whole are still being passed on
            await server.wait()

    async def _open(self, peer: Peer) -> _Stream:
        """The caller must send the head before it next waits, since streams must open in order."""
        server = self._server or await self._connect(peer)
        while len(server.streams) >= server.max_streams and not server.is_going_away:
            await server.wait()
        if server.is_going_away:
            raise _ResetError(ErrorCodes.REFUSED_STREAM)  # which tells the client that it may try again
        number = server.h2.get_next_available_stream_id()
        stream = server.streams[number] = _Stream(server, number)
        return stream


class _Call:
    """One request and its response."""

    def __init__(
        self, route: Route, client: _Stream, open_stream: Callable[[Peer], Awaitable[_Stream]]
    ) -> None:
        self._route, self._client, self._open = route, client, open_stream
        self._server: _Stream | None = None
        self._race = Race[None]()
        self._reset: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._method = b""
        client.on_reset = self._on_reset

    async def run(self, fields: Fields) -> None:
        code: int = ErrorCodes.NO_ERROR
        try:
            self._race.start_beside(self._pass_request(fields))
            await self._race.run(self._until_reset())
        except (RefusedError, MalformedError) as error:
            self._close_server()
            code = await self._refuse(error, header(fields, b"content-type").startswith(b"application/grpc"))
        except _ResetError as reset:
            code = reset.code
        except H2Error:
            code = ErrorCodes.INTERNAL_ERROR
        finally:
            self._close_server()
            self._client.close(code)

    def _close_server(self) -> None:
        if self._server:
            self._server.close(ErrorCodes.CANCEL)
            self._server = None

    def _on_reset(self, code: int) -> None:
        if not self._reset.done():
            self._reset.set_result(code)

    def _on_server_reset(self, code: int) -> None:
        # A server that has answered in full may stop the upload. Its answer must still arrive.
        if self._server and not self._server.has_ended:
            self._on_reset(code)

    async def _until_reset(self) -> None:
        raise _ResetError(await asyncio.shield(self._reset))

    async def _pass_request(self, fields: Fields) -> None:
        pseudo = {name: value for name, value in fields if name.startswith(b":")}
        if pseudo.get(b":scheme") not in (b"http", b"https") or b":protocol" in pseudo:
            raise MalformedError("over HTTP/2, only http and https URLs can be fetched")
        if not _METHOD_AND_PATH.fullmatch(b"%s %s" % (pseudo[b":method"], pseudo[b":path"])):
            raise MalformedError("its method or its path is not valid")
        authority = pseudo.get(b":authority") or header(fields, b"host")
        headers = [(b"host", authority), *without(fields, b"host", *pseudo)]
        request = Request(method=pseudo[b":method"], target=pseudo[b":path"], headers=headers)
        self._method = request.method
        peer = self._route.peer_named(split_authority(authority)[0])
        await self._route.admit(peer)
        if header(headers, b"expect").lower() == b"100-continue":
            await self._client.send([(b":status", b"100")], b"", None)
        exchange = self._route.judge.exchange(peer, request)
        through = exchange.request()

        async def send(data: bytes, trailers: Fields | None) -> None:
            head = None
            if self._server is None:
                server = self._server = await self._open(peer)
                server.on_reset = self._on_server_reset
                self._race.start(self._pass_response(exchange, server))
                head = [
                    (b":method", request.method),
                    (b":scheme", pseudo[b":scheme"]),
                    (b":authority", header(request.headers, b"host")),
                    (b":path", request.target),
                    *_with_length(without(request.headers, b"host"), through, data, trailers),
                ]
            with contextlib.suppress(StreamClosedError, BrokenPipeError):  # the server's reader reports these
                await self._server.send(head, data, trailers)

        await pump(self._client, through, send)

    async def _pass_response(self, exchange: Exchange, server: _Stream) -> None:
        while True:
            while not server.heads:
                await server.wait()
            fields = server.heads.pop(0)
            if not (status := header(fields, b":status")).isdigit() or len(status) != 3:
                raise _ResetError(ErrorCodes.PROTOCOL_ERROR)
            if int(status) >= 200:
                break  # hints such as 103 are dropped, which any intermediary may do
        response = Response(status=int(status), headers=without(fields, b":status"))
        keep_readable(response)
        through = exchange.response(response)
        has_body = self._method != b"HEAD" and response.status not in (204, 304)

        async def send(data: bytes, trailers: Fields | None) -> None:
            head = None
            if not self._client.has_sent_head:
                self._client.has_sent_head = True
                headers = _with_length(response.headers, through if has_body else None, data, trailers)
                head = [(b":status", b"%d" % response.status), *headers]
            await self._client.send(head, data, trailers)

        await pump(server, through, send)

    async def _refuse(self, error: Exception, is_grpc: bool) -> int:
        """Returns the code with which to reset what is left of the stream."""
        client, (response, body) = self._client, own_response(error)
        status = [(b":status", b"%d" % response.status)]
        code = _GRPC_PERMISSION_DENIED if isinstance(error, RefusedError) else _GRPC_INTERNAL
        text = quote(body.strip(), safe=" :,").encode()
        outcome = [(b"grpc-status", code), (b"grpc-message", text)]
        with contextlib.suppress(H2Error, TimeoutError):
            async with asyncio.timeout(LINGER_SECONDS):
                if is_grpc and client.has_sent_head:
                    await client.send(None, b"", outcome)
                elif is_grpc:
                    # Of a response that is not a 200, Go's client shows nothing but the type.
                    kind = b'text/plain; reason="%s"' % text
                    await client.send([*status, (b"content-type", kind), *outcome], b"", [])
                elif not client.has_sent_head:
                    await client.send(status + response.headers, b"" if self._method == b"HEAD" else body, [])
            # Some clients drop the answer if they are reset while they upload.
            while client.has_sent_end and not is_grpc and not client.take()[1] and not self._reset.done():
                await asyncio.wait_for(client.wait(), LINGER_SECONDS)
        return ErrorCodes.NO_ERROR if client.has_sent_end else ErrorCodes.CANCEL
