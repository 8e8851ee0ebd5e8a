"""Cut one direction of a connection into HTTP/1 messages.

It rejects nothing, unlike a server's parser. Bytes that fit no message come out as `Raw`, and it looks for a
message again at the next segment, which is how it finds its place in a capture that starts late.
"""

import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import TypeAlias

from msgspec import Struct

MAX_HEAD_BYTES = 256 * 1024
REQUEST_LINE = re.compile(rb"([A-Z]{3,20}) (\S+) HTTP/1\.\d\r?\n")
STATUS_LINE = re.compile(rb"HTTP/1\.\d (\d{3})[^\n]*\n")
_UNFINISHED_LINE = re.compile(rb"[A-Z]{1,20}(?:[ /][ -~]*\r?)?")
_HEAD_END = re.compile(rb"\n\r?\n")
_CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]{1,15})([^\n]*?)\r?\n")
_LENGTH = re.compile(r"\d{1,18}", re.ASCII)


class Head(Struct, frozen=True):
    raw: bytes
    headers: dict[str, str]
    """By lower-case name."""
    method: str = ""
    target: str = ""
    status: int = 0

    def codings(self) -> list[str]:
        """The compressions of the body, in the order in which they were applied."""
        listed = f"{self.headers.get('content-encoding', '')},{self.headers.get('transfer-encoding', '')}"
        names = (name.strip() for name in listed.lower().split(","))
        return [name for name in names if name not in ("", "identity", "chunked")]


class Kind(Enum):
    BODY = auto()
    ASIDE = auto()
    """Chunk extensions and trailers."""
    END = auto()
    RAW = auto()


Part: TypeAlias = Head | tuple[Kind, bytes]
_Parts: TypeAlias = Iterator[Part | None]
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


class HttpReader:
    def __init__(
        self, start_line: re.Pattern[bytes], is_bodiless: Callable[[], bool] = lambda: False
    ) -> None:
        """`is_bodiless` is asked after each response's head, since only its request can tell."""
        self._start_line, self._is_bodiless = start_line, is_bodiless
        self._buffer = bytearray()
        self._parts = self._messages()

    def feed(self, data: bytes) -> Iterator[Part]:
        self._buffer += data
        return iter(lambda: next(self._parts), None)

    def restart(self) -> bytes:
        """Forget the message being read. Returns the bytes that no part has held yet."""
        self._parts = self._messages()
        return self._take(len(self._buffer))

    def _take(self, size: int) -> bytes:
        taken = bytes(self._buffer[:size])
        del self._buffer[:size]
        return taken

    def _messages(self) -> _Parts:
        buffer = self._buffer
        while True:
            start = self._start_line.match(buffer)
            end = start and _HEAD_END.search(buffer)
            if start and end:
                fields = [group.decode("utf-8", "replace") for group in start.groups()]
                raw = self._take(end.end())
                if self._start_line is REQUEST_LINE:
                    yield from self._message(Head(raw, _headers(raw), fields[0], fields[1]))
                else:
                    yield from self._message(Head(raw, _headers(raw), status=int(fields[0])))
            elif not buffer or (
                len(buffer) < MAX_HEAD_BYTES and (start or _UNFINISHED_LINE.fullmatch(buffer))
            ):
                yield None
            else:
                yield Kind.RAW, self._take(2 if buffer.startswith(b"\r\n") else len(buffer))

    def _message(self, head: Head) -> _Parts:
        yield head
        length = _LENGTH.match(head.headers.get("content-length", ""))
        if head.status and (head.status < 200 or head.status in (204, 304) or self._is_bodiless()):
            pass
        elif "chunked" in head.headers.get("transfer-encoding", "").lower():
            yield from self._chunks()
        elif length or head.status:
            yield from self._body(int(length[0]) if length else None)
        yield Kind.END, b""

    def _body(self, size: int | None) -> _Parts:
        """Without a size, it ends when the connection does."""
        while size is None or size > 0:
            data = self._take(size or len(self._buffer))
            size = size and size - len(data)
            yield (Kind.BODY, data) if data else None

    def _line(self) -> _Parts:
        while b"\n" not in self._buffer and len(self._buffer) < MAX_HEAD_BYTES:
            yield None

    def _chunks(self) -> _Parts:
        while True:
            yield from self._line()
            if self._buffer.startswith((b"\r\n", b"\n")):
                self._take(self._buffer.index(b"\n") + 1)
                continue
            if not (line := _CHUNK_SIZE.match(self._buffer)):
                return
            size, extension = int(line[1], 16), bytes(line[2])
            self._take(line.end())
            if extension:
                yield Kind.ASIDE, extension
            if not size:
                break
            yield from self._body(size)
        while True:
            yield from self._line()
            trailer = self._take(self._buffer.find(b"\n") + 1)
            if not trailer.strip():
                return
            yield Kind.ASIDE, trailer


class ServerSentEvents:
    """The name and data of each event in one response."""

    def __init__(self) -> None:
        self._unfinished = bytearray()
        self._after_cr = False

    def __len__(self) -> int:
        return len(self._unfinished)

    def feed(self, data: bytes) -> Iterator[tuple[bytes, bytes]]:
        if not data:
            return
        fresh = data.removeprefix(b"\n") if self._after_cr else data
        self._after_cr = data.endswith(b"\r")
        searched = max(0, len(self._unfinished) - 1)
        self._unfinished += fresh.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        while (end := self._unfinished.find(b"\n\n", searched)) >= 0:
            block, searched = bytes(self._unfinished[:end]).removeprefix(b"\xef\xbb\xbf"), 0
            del self._unfinished[: end + 2]
            fields = [line.partition(b":")[::2] for line in block.split(b"\n")]
            lines = [value.removeprefix(b" ") for name, value in fields if name == b"data"]
            yield dict(fields).get(b"event", b"").strip(), b"\n".join(lines)
