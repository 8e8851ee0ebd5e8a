"""Read HTTP/1: in a capture, in what a process writes to a socket, and at the gateway.

A parser such as h11 or httptools stops for good at the first byte that breaks the protocol, and drops chunk
extensions. But watched bytes have left whether or not they are well formed, and a capture may start late or
lack packets. So this reader rejects nothing. Bytes that fit no message come out as raw tokens, and it looks
for a message again in the next bytes that it is fed. The gateway, which is a party to its connections,
refuses at such a token, and has httptools check each request's head.
"""

import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import TypeAlias

from msgspec import Struct

MAX_HEAD_BYTES = 256 * 1024
REQUEST_LINE = re.compile(rb"(?P<method>[A-Z]{3,20}) (?P<target>\S+) HTTP/1\.\d\r?\n")
STATUS_LINE = re.compile(rb"HTTP/1\.\d (?P<status>\d{3})[^\n]*\n")
_ANY_START_LINE = re.compile(rb"(?:[A-Z]{3,20} \S|HTTP/1)[^\n]*\n")
_UNFINISHED_LINE = re.compile(rb"[A-Z]{1,20}(?:[ /][ -~\x80-\xff]*\r?)?")
_BLANK_LINES = re.compile(rb"[\r\n]+")
_FIELD = re.compile(rb"([\w-]+):([^\r\n]*)\r\n")
_HEAD_END = re.compile(rb"\n\r?\n")
_CHUNK_SIZE = re.compile(rb"[ \t]*0*([0-9A-Fa-f]{1,15})([^\n]*?)\r?\n")
_SOUND_CHUNK_SIZE = re.compile(rb"[0-9A-Fa-f]+[ \t]*(?:;[^\r\n]*)?\r\n")
_LENGTH = re.compile(r"\d{1,18}", re.ASCII)


class Head(Struct, frozen=True):
    raw: bytes
    headers: dict[str, str]
    """By lower-case name."""
    method: str = ""
    target: str = ""
    status: int = 0

    @property
    def is_chunked(self) -> bool:
        return "chunked" in self.headers.get("transfer-encoding", "").lower()

    @property
    def content_length(self) -> int | None:
        length = _LENGTH.match(self.headers.get("content-length", ""))
        return int(length[0]) if length else None

    def value_spans(self) -> Iterator[tuple[str, tuple[int, int]]]:
        """Each header's name and where its value lies in `raw`, up to the first line that is ill formed."""
        at = self.raw.find(b"\n") + 1
        while field := _FIELD.match(self.raw, at):
            yield field[1].decode(), field.span(2)
            at = field.end()

    def fields(self) -> list[tuple[bytes, bytes]]:
        """The headers in their order and spelling, with folded lines joined."""
        return read_fields(self.raw[self.raw.find(b"\n") + 1 :])

    def codings(self) -> list[str]:
        """The compressions of the body, in the order in which they were applied."""
        listed = f"{self.headers.get('content-encoding', '')},{self.headers.get('transfer-encoding', '')}"
        names = (name.strip() for name in listed.lower().split(","))
        return [name for name in names if name not in ("", "identity", "chunked")]


class TokenKind(Enum):
    BODY = auto()
    ASIDE = auto()
    """Chunk extensions and trailers."""
    BROKEN = auto()
    """The chunks are not framed as they must be."""
    END = auto()
    RAW = auto()


Token: TypeAlias = Head | tuple[TokenKind, bytes]
_Tokens: TypeAlias = Iterator[Token | None]
"""None asks for more bytes."""


def _headers(raw: bytes) -> dict[str, str]:
    headers: dict[str, str] = {}
    for line in raw.decode("utf-8", "replace").split("\n")[1:]:
        name, _, value = line.strip().partition(":")
        # A line that is no header keeps its case, because it may be a secret.
        name, value = name.lower() if value else name, value.strip()
        if name:
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def read_fields(lines: bytes) -> list[tuple[bytes, bytes]]:
    fields: list[tuple[bytes, bytes]] = []
    for line in lines.splitlines():
        name, colon, value = line.partition(b":")
        if fields and line.startswith((b" ", b"\t")):
            fields[-1] = (fields[-1][0], fields[-1][1] + b" " + line.strip())
        elif colon:
            fields.append((name.strip(), value.strip(b" \t")))
    return fields


def write_fields(fields: list[tuple[bytes, bytes]]) -> bytes:
    return b"".join([b"%s: %s\r\n" % field for field in fields])


def _start_fields(start: re.Match[bytes]) -> tuple[str, str, int]:
    found = {name: value.decode("utf-8", "replace") for name, value in start.groupdict().items()}
    return found.get("method", ""), found.get("target", ""), int(found.get("status", 0))


def opening_request(data: bytes) -> Head | None:
    """The head of the request that `data` starts with, as far as its lines are whole."""
    if not (start := REQUEST_LINE.match(data)):
        return None
    end = _HEAD_END.search(data)
    raw = data[: end.end() if end else data.rfind(b"\n") + 1]
    return Head(raw, _headers(raw), *_start_fields(start))


def read_head(raw: bytes) -> Head | None:
    """A request's or a response's, which `raw` holds whole."""
    start = REQUEST_LINE.match(raw) or STATUS_LINE.match(raw)
    return Head(raw, _headers(raw), *_start_fields(start)) if start else None


class HttpReader:
    """Cuts one direction of a connection into messages: a `Head`, pieces of the body, and `TokenKind.END`."""

    def __init__(
        self, start_line: re.Pattern[bytes], is_bodiless: Callable[[Head], bool] = lambda head: False
    ) -> None:
        """`is_bodiless` is asked after each head, since for a response only its request can tell."""
        self._start_line, self._is_bodiless = start_line, is_bodiless
        self._buffer = bytearray()
        self._tokens = self._messages()

    def feed(self, data: bytes) -> Iterator[Token]:
        self._buffer += data
        return iter(lambda: next(self._tokens), None)

    def restart(self) -> bytes:
        """Forget the message being read. Returns the bytes that no token has held yet."""
        self._tokens = self._messages()
        return self._take(len(self._buffer))

    def _take(self, size: int) -> bytes:
        taken = bytes(memoryview(self._buffer)[:size])
        del self._buffer[:size]
        return taken

    def _messages(self) -> _Tokens:
        buffer, searched = self._buffer, 0
        while True:
            start = self._start_line.match(buffer)
            if start and (end := _HEAD_END.search(buffer, searched)):
                fields = _start_fields(start)  # a match reads from the buffer, which is about to change
                raw, searched = self._take(end.end()), 0
                yield from self._message(Head(raw, _headers(raw), *fields))
            elif not buffer or (
                len(buffer) < MAX_HEAD_BYTES and (start or _UNFINISHED_LINE.fullmatch(buffer))
            ):
                searched = max(0, len(buffer) - 2)
                yield None
            else:
                blank, searched = _BLANK_LINES.match(buffer), 0
                yield TokenKind.RAW, self._take(blank.end() if blank else len(buffer))

    def _message(self, head: Head) -> _Tokens:
        yield head
        if self._is_bodiless(head):
            pass
        elif head.is_chunked:
            yield from self._chunks()
        elif head.content_length is not None or head.status:
            yield from self._body(head.content_length)
        yield TokenKind.END, b""

    def _body(self, size: int | None) -> _Tokens:
        """Without a size, it ends when the connection does."""
        while size is None or size > 0:
            data = self._take(size or len(self._buffer))
            size = size and size - len(data)
            yield (TokenKind.BODY, data) if data else None

    def _line(self) -> _Tokens:
        while b"\n" not in self._buffer and len(self._buffer) < MAX_HEAD_BYTES:
            yield None

    def _chunks(self) -> _Tokens:
        follows_chunk = False
        while True:
            yield from self._line()
            if self._buffer.startswith(b"\r\n") != follows_chunk:
                yield TokenKind.BROKEN, b""
            follows_chunk = False
            if self._buffer.startswith((b"\r\n", b"\n")):
                self._take(self._buffer.index(b"\n") + 1)
                continue
            line = _CHUNK_SIZE.match(self._buffer)
            if not line or not _SOUND_CHUNK_SIZE.fullmatch(line[0]):
                yield TokenKind.BROKEN, b""
            if not line:
                return
            size, extension = int(line[1], 16), bytes(line[2])
            self._take(line.end())
            if extension:
                yield TokenKind.ASIDE, extension
            if not size:
                break
            yield from self._body(size)
            follows_chunk = True
        while True:
            yield from self._line()
            if b"\n" not in self._buffer:
                yield TokenKind.BROKEN, b""
            trailer = self._take(self._buffer.find(b"\n") + 1)
            if not trailer.strip():
                return
            yield TokenKind.ASIDE, trailer


class Bodies:
    """The bodies in a socket's writes that do not stand there as they are: chunked or compressed ones."""

    def __init__(self) -> None:
        self._reader = HttpReader(_ANY_START_LINE)
        self._is_wanted = False
        self._coding: str | None = None

    def feed(self, data: bytes) -> list[tuple[str | None, bytes]]:
        """What `data` holds of each. A body's first piece names its outermost coding, or else ""."""
        bodies: list[tuple[str | None, list[bytes]]] = []
        for token in self._reader.feed(data):
            if isinstance(token, Head):
                codings = token.codings()
                self._is_wanted = token.is_chunked or bool(codings)
                self._coding = codings[-1] if codings else ""
            elif self._is_wanted and token[0] is TokenKind.BODY:
                if self._coding is not None or not bodies:
                    bodies.append((self._coding, []))
                    self._coding = None
                bodies[-1][1].append(token[1])
        return [(coding, b"".join(pieces)) for coding, pieces in bodies]
