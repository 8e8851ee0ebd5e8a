"""Cut a byte stream into messages: lines on stdio, server-sent events on HTTP."""

import json
import re
from contextlib import suppress

from msgspec import Struct

from interlock.model.values import Json
from interlock.wire.mcp.codec import OverLimitError

_EDGE_BYTES = 1024
_MEMBER = rb'\s*"(\w{1,32})"\s*:\s*("(?:[^"\\]|\\.){0,256}"|-?\d{1,32}|null)\s*'
_LEADING = re.compile(rb"\s*\{((?:" + _MEMBER + rb',)*)\s*(?:"(?P<next>\w+)")?')
_TRAILING = re.compile(rb"((?:," + _MEMBER + rb")+)\}\s*$")


class Oversize(Struct, frozen=True):
    """The two ends of a message that was too large to keep."""

    edges: bytes


def too_large(limit: int) -> OverLimitError:
    size = f"{limit >> 20} MiB" if limit % (1 << 20) == 0 else f"{limit} bytes"
    return OverLimitError(f"it is larger than the limit of {size} (transport.max_message_bytes)")


def identify(data: bytes) -> tuple[Json, bool]:
    """The id of a message that cannot be parsed, if it stands at either end, and whether it is a response."""
    leading = _LEADING.match(data[:_EDGE_BYTES])
    if not leading:
        return None, False
    trailing = _TRAILING.search(data[-_EDGE_BYTES:])
    members = dict(re.findall(_MEMBER, (trailing[1] if trailing else b"") + leading[1]))
    keys = {leading["next"], *members}
    is_response = bool(keys & {b"result", b"error"}) or (
        b"jsonrpc" in keys and not keys & {b"method", b"params"}
    )
    with suppress(KeyError, ValueError):
        return json.loads(members[b"id"]), is_response
    return None, is_response


class Lines:
    """Holds at most `limit` bytes of an unfinished line."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._parts: list[bytes] = []
        self._size = 0

    def feed(self, chunk: bytes) -> list[bytes | Oversize]:
        if not self._parts and chunk.find(b"\n") + 1 == len(chunk) <= self._limit and chunk:
            return [chunk[:-1]]
        lines: list[bytes | Oversize] = []
        start = 0
        while (end := chunk.find(b"\n", start)) >= 0:
            if self._parts or end - start > self._limit:
                self._keep(chunk[start:end])
                lines.append(self.rest())
            else:
                lines.append(chunk[start:end])
            start = end + 1
        if start < len(chunk):
            self._keep(chunk[start:])
        return lines

    def rest(self) -> bytes | Oversize:
        """Take the unfinished line."""
        line = b"".join(self._parts)
        # The CR of a CRLF is no part of the message.
        fits = self._size - line.endswith(b"\r") <= self._limit
        self._parts, self._size = [], 0
        return line if fits else Oversize(_edges(line))

    def _keep(self, part: bytes) -> None:
        self._parts.append(part)
        self._size += len(part)
        if self._size > self._limit + 1:
            self._parts = [_edges(b"".join(self._parts))]


def _edges(data: bytes) -> bytes:
    return data if len(data) <= 2 * _EDGE_BYTES else data[:_EDGE_BYTES] + data[-_EDGE_BYTES:]


class Events:
    """The data of each server-sent event in one response."""

    def __init__(self, limit: int) -> None:
        self.last_id = ""
        self.retry: float | None = None
        self._limit = limit
        self._lines = Lines(limit + len(b"data: "))
        self._data: list[bytes] = []
        self._size = 0
        self._kind = b""
        self._id: str | None = None
        self._after_cr = False

    def continued(self) -> "Events":
        """A reader for the response that resumes this one."""
        events = Events(self._limit)
        events.last_id, events.retry = self.last_id, self.retry
        return events

    def feed(self, chunk: bytes) -> list[bytes | Oversize]:
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        events: list[bytes | Oversize] = []
        for line in self._lines.feed(chunk):
            if isinstance(line, Oversize):
                self._size += self._limit
                self._field(line.edges)
            elif line:
                self._field(line)
            else:
                data = b"\n".join(self._data)
                if data.strip() and self._kind in (b"", b"message"):
                    events.append(Oversize(data) if self._size > self._limit else data)
                self.last_id = self.last_id if self._id is None else self._id
                self._data, self._size, self._kind = [], 0, b""
        return events

    def _field(self, line: bytes) -> None:
        name, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._size += len(value) + bool(self._data)
            self._data.append(value)
            if self._size > self._limit:
                self._data = [_edges(b"\n".join(self._data))]
        elif name == b"event":
            self._kind = value
        elif name == b"id":
            self._id = value[:_EDGE_BYTES].decode(errors="replace")
        elif name == b"retry" and value.isdigit():
            self.retry = int(value[:9]) / 1000
