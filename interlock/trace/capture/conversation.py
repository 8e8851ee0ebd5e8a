"""Turn the two byte streams of one TCP connection into events."""

from collections import deque
from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from interlock.model.events import McpMessage
from interlock.model.values import JsonObject
from interlock.trace.capture.mcp import (
    PATH_HEADER,
    Exchange,
    ResponseBody,
    exchange_of,
    messages_in,
    repeats_a_key,
    server_id,
)
from interlock.trace.capture.outlet import DNS_PORT, Outlet, Timeline
from interlock.trace.capture.tcp import Piece
from interlock.wire.codings import MAX_BODY_BYTES, BodyDecoder, UndecodableError
from interlock.wire.http import REQUEST_LINE, STATUS_LINE, Head, HttpReader, Kind, Token

MAX_UNANSWERED_REQUESTS = 1024
_SWITCHING_PROTOCOLS = 101


class Conversation:
    def __init__(self, timeline: Timeline, time: float, server: tuple[str, int]) -> None:
        self._timeline, self._server, self._time = timeline, server, time
        self._outlet = Outlet(timeline, time, server, "tcp")
        address, port = server
        authority = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
        self._unasked = Exchange(server_id(authority), f"connection {self._outlet.number}")
        """For a response whose request was not captured. It is marked once the connection has carried MCP."""
        self._requests = HttpReader(REQUEST_LINE)
        self._responses = HttpReader(STATUS_LINE, self._is_bodiless)
        self._unanswered: deque[Exchange] = deque(maxlen=MAX_UNANSWERED_REQUESTS)
        self._exchange = self._answered = self._unasked
        self._head: Head | None = None
        self._body, self._asides = bytearray(), bytearray()
        self._sent_at = self._heard_at = time
        self._response: ResponseBody | None = None
        self._missed_a_response = False
        self._dns_answers = bytearray()

    def take(self, piece: Piece) -> None:
        self._time = piece.time
        if piece.sender == self._server:
            self._hear(piece)
        elif piece.stray:
            stray = Outlet(self._timeline, piece.time, self._server, "tcp")
            stray.packet(piece.time, piece.data)
            stray.close(piece.time)
        elif piece.gap:
            self._break_off_request()
            self._outlet.lose(piece.time)
        else:
            self._sent_at = piece.time
            self._read_requests(self._requests.feed(piece.data))

    def close(self, *, saw_handshake: bool) -> None:
        self._break_off_request()
        self._end_response()
        if self._missed_a_response:
            self._lose_response()
        if saw_handshake and not self._unasked.is_mcp:
            self._outlet.connect()
        self._outlet.close(self._time)

    def _read_requests(self, tokens: Iterable[Token]) -> None:
        for token in tokens:
            match token:
                case Head():
                    self._head, self._exchange = token, exchange_of(token, self._unasked)
                    self._unanswered.append(self._exchange)
                case Kind.END, _:
                    self._end_request()
                case kind, data if kind is Kind.RAW or self._head is None:
                    self._outlet.stream(self._sent_at, data)
                case kind, data:
                    (self._body if kind is Kind.BODY else self._asides).extend(data)
                    if len(self._body) + len(self._asides) > MAX_BODY_BYTES:
                        self._end_request()

    def _break_off_request(self) -> None:
        self._end_request()
        if rest := self._requests.restart():
            self._outlet.stream(self._sent_at, rest)

    def _end_request(self) -> None:
        head, sent, asides = self._head, bytes(self._body), bytes(self._asides)
        if head is None:
            return
        self._head, self._body, self._asides = None, bytearray(), bytearray()
        try:
            body, unread = BodyDecoder(head.codings()).feed(sent), False
        except UndecodableError:
            body, unread = sent, True
        messages = messages_in(body, self._exchange)
        if messages and not asides and not repeats_a_key(body):
            headers = {PATH_HEADER: head.target, **head.headers}
            self._add(self._sent_at, "server", self._exchange, messages, headers, len(body))
        else:
            # One event, so that one leak is one finding. Compressed bytes can hide more than they unpack to.
            rest = b"".join(b"\n" + more for more in (asides, b"" if body == sent else sent) if more)
            self._outlet.send(self._sent_at, head.raw + body + rest, unread=unread)

    def _hear(self, piece: Piece) -> None:
        self._outlet.flush()
        self._heard_at = piece.time
        if piece.gap:
            self._responses.restart()
            self._dns_answers.clear()
            self._lose_response()
        elif piece.stray:
            return
        elif self._server[1] == DNS_PORT:
            self._read_dns(piece.data)
        else:
            self._read_responses(self._responses.feed(piece.data))

    def _read_dns(self, data: bytes) -> None:
        answers = self._dns_answers
        answers += data
        while len(answers) >= (end := 2 + int.from_bytes(answers[:2])):
            self._timeline.learn(self._heard_at, bytes(answers[2:end]))
            del answers[:end]

    def _read_responses(self, tokens: Iterable[Token]) -> None:
        for token in tokens:
            try:
                match token:
                    case Head():
                        self._start_response(token)
                    case Kind.BODY, data if self._response:
                        self._add(
                            self._heard_at, "client", self._answered, self._response.feed(data), {}, len(data)
                        )
                    case Kind.END, _:
                        self._end_response()
                    case Kind.RAW, data if data.strip():
                        self._missed_a_response = True
            except UndecodableError:
                self._lose_response()

    def _start_response(self, head: Head) -> None:
        if head.status < 200:
            self._outlet.unread |= head.status == _SWITCHING_PROTOCOLS  # a WebSocket client masks its frames
            return
        asked = self._unanswered.popleft() if self._unanswered else None
        self._answered = asked or replace(self._answered, method="")
        content_type = head.headers.get("content-type", "").lower()
        if self._answered.is_mcp or "event-stream" in content_type or (not asked and "json" in content_type):
            self._response = ResponseBody(head, self._answered)

    def _is_bodiless(self, head: Head) -> bool:
        return head.status < 200 or head.status in (204, 304) or self._answered.method in ("HEAD", "CONNECT")

    def _end_response(self) -> None:
        try:
            if self._response:
                self._add(self._heard_at, "client", self._answered, self._response.finish(), {}, 0)
        except UndecodableError:
            self._lose_response()
        self._response = None

    def _lose_response(self) -> None:
        """Only MCP's responses are evidence."""
        self._response = None
        if self._unasked.is_mcp or self._answered.is_mcp:
            self._outlet.lose(self._heard_at)

    def _add(
        self,
        time: float,
        to: Literal["server", "client"],
        exchange: Exchange,
        messages: list[JsonObject],
        headers: dict[str, str],
        size: int,
    ) -> None:
        self._timeline.size += size
        for message in messages:
            exchange.is_mcp = self._unasked.is_mcp = True
            event = McpMessage(
                t=time,
                server=exchange.server,
                to=to,
                message=message,
                channel=exchange.channel,
                headers=headers,
            )
            self._timeline.add(event)
            headers = {}  # they left once for a whole batch
