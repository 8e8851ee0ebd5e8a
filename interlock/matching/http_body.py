"""Follows HTTP/1.1 requests on a socket far enough to hand over their bodies."""

import re
from collections.abc import Iterator
from enum import Enum, auto

MAX_HEAD = 64 * 1024
MAX_SIZE_LINE = 256
_START = re.compile(rb"(?:\r\n)?(?:[A-Z]{3,10} \S|HTTP/1)")
_START_LENGTH = 14
_LENGTH = re.compile(rb"\r\ncontent-length:[ \t]*(\d{1,18})", re.IGNORECASE)
_CHUNKED = re.compile(rb"\r\ntransfer-encoding:[^\r]*chunked", re.IGNORECASE)
_ENCODING = re.compile(rb"\r\ncontent-encoding:[ \t]*([a-z-]+)", re.IGNORECASE)
_SIZE = re.compile(rb"\s*([0-9a-fA-F]{1,15})[^\n]*\n")


class _State(Enum):
    HEAD = auto()
    BODY = auto()
    SIZE = auto()
    CHUNK = auto()


class Bodies:
    def __init__(self) -> None:
        self._state = _State.HEAD
        self._held = b""
        self._left = 0
        self._encoding: str | None = None
        self._encoded = False

    def feed(self, data: bytes) -> Iterator[tuple[str | None, bytes]]:
        """Parts of the bodies that are chunked or encoded. A body's first part names its encoding, or ""."""
        data, self._held = self._held + data, b""
        at, parts = 0, []
        while at < len(data):
            if self._state in (_State.BODY, _State.CHUNK):
                part = data[at : at + self._left]
                at, self._left = at + len(part), self._left - len(part)
                if self._state is _State.CHUNK or self._encoded:
                    parts.append(part)
                if not self._left:
                    self._state = _State.SIZE if self._state is _State.CHUNK else _State.HEAD
                continue
            if self._state is _State.HEAD and parts:
                yield self._take(parts)
            at = self._read_head(data, at) if self._state is _State.HEAD else self._read_size(data, at)
        if parts:
            yield self._take(parts)

    def _take(self, parts: list[bytes]) -> tuple[str | None, bytes]:
        encoding, self._encoding, body = self._encoding, None, b"".join(parts)
        parts.clear()
        return encoding, body

    def _read_head(self, data: bytes, at: int) -> int:
        """Anything that is not HTTP is passed over, and the next write gets a fresh look."""
        end = data.find(b"\r\n\r\n", at + 1, at + MAX_HEAD) if _START.match(data, at) else None
        if end is None or end < 0:
            if len(data) - at < (_START_LENGTH if end is None else MAX_HEAD):
                self._held = data[at:]
            return len(data)
        encoding, length = _ENCODING.search(data, at, end), _LENGTH.search(data, at, end)
        self._encoding, self._encoded = encoding[1].decode().lower() if encoding else "", bool(encoding)
        if _CHUNKED.search(data, at, end):
            self._state = _State.SIZE
        elif length and int(length[1]):
            self._state, self._left = _State.BODY, int(length[1])
        return end + 4

    def _read_size(self, data: bytes, at: int) -> int:
        if size := _SIZE.match(data, at, at + MAX_SIZE_LINE):
            self._left = int(size[1], 16)
            self._state = _State.CHUNK if self._left else _State.HEAD
            return size.end()
        if len(data) - at < MAX_SIZE_LINE:
            self._held = data[at:]
        else:
            self._state = _State.HEAD
        return len(data)
