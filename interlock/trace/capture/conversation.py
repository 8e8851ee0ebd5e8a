"""Turn the two byte streams of one TCP connection into events.

HTTP that carries MCP becomes MCP messages, in both directions. Anything else that the client sent becomes
socket events. Of what else the server sent, only DNS answers are kept.
"""

import json
import re
from collections import deque
from collections.abc import Iterable
from typing import Any, Literal
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from interlock.model.events import Connect, Egress, Event, Lookup, Loss, McpMessage, SocketClose
from interlock.model.values import Json, JsonObject
from interlock.trace.capture.naming import PATH_HEADER, server_id
from interlock.trace.capture.reassembly import StreamChunk
from interlock.trace.format import parse_json
from interlock.wire.codings import MAX_BODY_BYTES, BodyDecoder, UndecodableError
from interlock.wire.dns import read_answer
from interlock.wire.http import REQUEST_LINE, STATUS_LINE, Head, HttpReader, Token, TokenKind
from interlock.wire.lines import Events, Oversize

SERVER = "capture"
"""A capture does not say which process sent a packet."""
DNS_PORT = 53
MAX_NAMES = 65_536
MAX_JOINED_BYTES = 1024 * 1024
JOIN_SECONDS = 1.0
_EVENT_OVERHEAD = 300
# A TLS or DTLS record, SSH, and HTTP/2, whose headers are compressed.
_UNREADABLE_START = re.compile(rb"[\x14-\x17](?:\x03[\x00-\x04]|\xfe[\xfd\xff])|SSH-2\.0-|PRI \* HTTP/2\.0")
_ENCRYPTED_PORTS = frozenset({22, 443, 465, 636, 853, 993, 995, 4500, 8443, 51820})
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1a\xf8-\xff]")
_METHOD_FAMILIES = frozenset(
    "completion elicitation initialize logging notifications ping prompts resources roots sampling server "  # noqa: SIM905
    "subscriptions tasks tools".split()
)
_RESULT_KEYS = frozenset({"content", "contents", "messages", "protocolVersion", "tools"})
_BOM = b"\xef\xbb\xbf"
MAX_UNANSWERED_REQUESTS = 1024
_SWITCHING_PROTOCOLS = 101


class CapturedEvents:
    """Events in the order in which they became clear. `t` is the capture's own clock."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.size = 0
        self.flows = 0
        self.names: dict[str, str] = {}
        """The name that a DNS answer last gave for each address."""

    def add(self, event: Event, size: int = 0) -> None:
        self.events.append(event)
        self.size += size + _EVENT_OVERHEAD

    def learn(self, time: float, dns_message: bytes) -> None:
        if not (answer := read_answer(dns_message)):
            return
        name, addresses = answer
        self.add(Lookup(t=time, name=name, addresses=addresses))
        self.names.update(dict.fromkeys(addresses, name))
        while len(self.names) > MAX_NAMES:
            del self.names[next(iter(self.names))]


class FlowEvents:
    """One flow, away from whoever opened it."""

    def __init__(
        self,
        timeline: CapturedEvents,
        time: float,
        target: tuple[str, int],
        protocol: Literal["tcp", "udp", "other"],
    ) -> None:
        timeline.flows += 1
        self.number = timeline.flows
        self.unread = False
        self.connected = False
        self._timeline = timeline
        self._address, self._port = target
        self._is_tcp = protocol == "tcp"
        self._socket: dict[str, Any] = {
            "server": SERVER,
            "socket": self.number,
            "address": self._address,
            "port": self._port,
            "protocol": protocol,
            "host": timeline.names.get(self._address, ""),
        }
        self._opened_at = time
        self._joined = bytearray()
        self._joined_since = self._time = time
        self._lost = 0
        self._lost_at = 0.0

    def connect(self) -> None:
        if not self.connected and self._is_tcp:
            self._timeline.add(Connect(t=self._opened_at, **self._socket))
        self.connected = True

    def stream(self, time: float, data: bytes) -> None:
        """Segments that follow each other closely make one event, as they were one write."""
        if time - self._joined_since > JOIN_SECONDS or len(self._joined) >= MAX_JOINED_BYTES:
            self.flush()
        if not self._joined:
            self._joined_since = time
        self._joined += data
        self._time = time

    def flush(self) -> None:
        joined, self._joined = bytes(self._joined), bytearray()
        if joined:
            self.packet(self._time, joined)

    def packet(self, time: float, data: bytes) -> None:
        """Bytes of no protocol that we read. Encrypted ones are searched too, as anything can pose as TLS."""
        on_encrypted_port = self._port in _ENCRYPTED_PORTS
        self.unread |= self._port != DNS_PORT and bool(_UNREADABLE_START.match(data))
        self.send(time, data, unread=self.unread or (on_encrypted_port and bool(_NOT_TEXT.search(data))))

    def send(self, time: float, data: bytes, *, unread: bool = False) -> None:
        self.flush()
        self.connect()
        self._time = max(self._time, time)
        self._timeline.add(
            Egress(t=time, **self._socket, payload=data, via="capture", unread=unread), len(data)
        )

    def lose(self, time: float) -> None:
        self.flush()
        self._lost_at = self._lost_at if self._lost else time
        self._lost += 1

    def close(self, time: float) -> None:
        self.flush()
        if self._lost:
            where = f"packets missing or cut short in the capture, to {self._address} port {self._port}"
            self._timeline.add(Loss(t=self._lost_at, where=where, count=self._lost, server=SERVER))
        if self.connected and self._is_tcp:
            self._timeline.add(SocketClose(t=max(time, self._time), **self._socket))


class _Exchange(Struct):
    """What a request says about its response."""

    server: str
    channel: str
    is_mcp: bool = False
    method: str = ""


def _exchange_of(request: Head, fallback: _Exchange) -> _Exchange:
    headers = request.headers
    # The HTTP+SSE transport names its session in the URL.
    in_url = request.target if "session" in request.target.partition("?")[2].lower() else ""
    return _Exchange(
        server=server_id(headers.get("host", "")) or fallback.server,
        channel=headers.get("mcp-session-id") or in_url or fallback.channel,
        is_mcp=any(name.startswith("mcp-") for name in headers),
        method=request.method,
    )


def _looks_like_mcp(message: JsonObject) -> bool:
    method, result = message.get("method"), message.get("result")
    if isinstance(method, str):
        return method.partition("/")[0] in _METHOD_FAMILIES
    return isinstance(result, dict) and not _RESULT_KEYS.isdisjoint(result)


def messages_in(body: bytes, exchange: _Exchange) -> list[JsonObject]:
    """One message or a batch. Empty if it is not MCP: plenty of other services speak JSON-RPC."""
    if b"jsonrpc" not in body:
        return []
    try:
        value = parse_json(body.removeprefix(_BOM))
    except (ValueError, RecursionError):
        return []
    batch = value if isinstance(value, list) else [value]
    if not all(isinstance(message, dict) and "jsonrpc" in message for message in batch):
        return []
    return batch if exchange.is_mcp or any(map(_looks_like_mcp, batch)) else []


def _repeats_a_key(body: bytes) -> bool:
    """Parsing keeps the last of two equal keys, though both left."""
    repeats = False

    def note(pairs: list[tuple[str, Json]]) -> None:
        nonlocal repeats
        repeats |= len(dict(pairs)) < len(pairs)

    try:
        json.loads(body, object_pairs_hook=note, parse_int=str)
    except (ValueError, RecursionError):
        return True
    return repeats


class _ResponseBody:
    """Raises UndecodableError."""

    def __init__(self, head: Head, exchange: _Exchange) -> None:
        self.exchange = exchange
        self._succeeded = head.status < 300
        self._decoder = BodyDecoder(head.codings())
        self._is_stream = "event-stream" in head.headers.get("content-type", "").lower()
        self._events = Events(MAX_BODY_BYTES)
        self._whole = bytearray()

    def feed(self, data: bytes) -> list[JsonObject]:
        data = self._decoder.feed(data)
        if len(self._whole) + len(data) > MAX_BODY_BYTES:
            raise UndecodableError
        if not self._is_stream:
            self._whole += data
            return []
        messages = []
        for name, text in self._events.feed(data):
            if isinstance(text, Oversize):
                raise UndecodableError
            if name.strip() == b"endpoint":
                self._follow(text.decode("utf-8", "replace").strip())
            else:
                messages += self._messages(text)
        return messages

    def finish(self) -> list[JsonObject]:
        if self._events.is_over_limit:
            raise UndecodableError
        return self._messages(bytes(self._whole))

    def _messages(self, text: bytes) -> list[JsonObject]:
        messages = messages_in(text, self.exchange)
        if messages:
            self.exchange.is_mcp = True
        elif self.exchange.is_mcp and self._succeeded and text.lstrip().startswith((b"{", b"[")):
            raise UndecodableError
        return messages

    def _follow(self, endpoint: str) -> None:
        """In the HTTP+SSE transport, this stream answers what is posted to `endpoint`."""
        try:
            url = urlsplit(endpoint)
        except ValueError:
            return
        self.exchange.is_mcp, self.exchange.channel = True, f"{url.path}?{url.query}"


class Conversation:
    def __init__(self, timeline: CapturedEvents, time: float, server: tuple[str, int]) -> None:
        self._timeline, self._server, self._time = timeline, server, time
        self._flow = FlowEvents(timeline, time, server, "tcp")
        address, port = server
        authority = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
        self._unasked = _Exchange(server_id(authority), f"connection {self._flow.number}")
        """For a response whose request was not captured. It is marked once the connection has carried MCP."""
        self._requests = HttpReader(REQUEST_LINE)
        self._responses = HttpReader(STATUS_LINE, self._is_bodiless)
        self._unanswered: deque[_Exchange] = deque(maxlen=MAX_UNANSWERED_REQUESTS)
        self._exchange = self._answered = self._unasked
        self._head: Head | None = None
        self._body, self._asides = bytearray(), bytearray()
        self._sent_at = self._heard_at = time
        self._response: _ResponseBody | None = None
        self._missed_a_response = False
        self._dns_answers = bytearray()

    def take(self, piece: StreamChunk) -> None:
        self._time = piece.time
        if piece.sender == self._server:
            self._hear(piece)
        elif piece.stray:
            stray = FlowEvents(self._timeline, piece.time, self._server, "tcp")
            stray.packet(piece.time, piece.data)
            stray.close(piece.time)
        elif piece.gap:
            self._break_off_request()
            self._flow.lose(piece.time)
        else:
            self._sent_at = piece.time
            self._read_requests(self._requests.feed(piece.data))

    def close(self, *, saw_handshake: bool) -> None:
        self._break_off_request()
        self._end_response()
        if self._missed_a_response:
            self._lose_response()
        if saw_handshake and not self._unasked.is_mcp:
            self._flow.connect()
        self._flow.close(self._time)

    def _read_requests(self, tokens: Iterable[Token]) -> None:
        for token in tokens:
            match token:
                case Head():
                    self._head, self._exchange = token, _exchange_of(token, self._unasked)
                    self._unanswered.append(self._exchange)
                case TokenKind.END, _:
                    self._end_request()
                case kind, data if kind is TokenKind.RAW or self._head is None:
                    self._flow.stream(self._sent_at, data)
                case kind, data:
                    (self._body if kind is TokenKind.BODY else self._asides).extend(data)
                    if len(self._body) + len(self._asides) > MAX_BODY_BYTES:
                        self._end_request()

    def _break_off_request(self) -> None:
        self._end_request()
        if rest := self._requests.restart():
            self._flow.stream(self._sent_at, rest)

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
        if messages and not asides and not _repeats_a_key(body):
            headers = {PATH_HEADER: head.target, **head.headers}
            self._add(self._sent_at, "server", self._exchange, messages, headers, len(body))
        else:
            # One event, so that one leak is one finding. Compressed bytes can hide more than they unpack to.
            rest = b"".join(b"\n" + more for more in (asides, b"" if body == sent else sent) if more)
            self._flow.send(self._sent_at, head.raw + body + rest, unread=unread)

    def _hear(self, piece: StreamChunk) -> None:
        self._flow.flush()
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
                    case TokenKind.BODY, data if self._response:
                        self._add(
                            self._heard_at, "client", self._answered, self._response.feed(data), {}, len(data)
                        )
                    case TokenKind.END, _:
                        self._end_response()
                    case TokenKind.RAW, data if data.strip():
                        self._missed_a_response = True
            except UndecodableError:
                self._lose_response()

    def _start_response(self, head: Head) -> None:
        if head.status < 200:
            self._flow.unread |= head.status == _SWITCHING_PROTOCOLS  # a WebSocket client masks its frames
            return
        asked = self._unanswered.popleft() if self._unanswered else None
        self._answered = asked or replace(self._answered, method="")
        content_type = head.headers.get("content-type", "").lower()
        if self._answered.is_mcp or "event-stream" in content_type or (not asked and "json" in content_type):
            self._response = _ResponseBody(head, self._answered)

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
            self._flow.lose(self._heard_at)

    def _add(
        self,
        time: float,
        to: Literal["server", "client"],
        exchange: _Exchange,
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
