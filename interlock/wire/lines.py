"""Cut a byte stream into lines, and lines into server-sent events, in bounded memory."""

from msgspec import Struct

EDGE_BYTES = 1024
"""What is kept of each end of a message that is over the limit: enough to find its id."""


class Oversize(Struct, frozen=True):
    """The two ends of a message that was too large to keep."""

    edges: bytes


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

    @property
    def is_over_limit(self) -> bool:
        return self._size > self._limit + 1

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
        if self.is_over_limit:
            self._parts = [_edges(b"".join(self._parts))]


def _edges(data: bytes) -> bytes:
    return data if len(data) <= 2 * EDGE_BYTES else data[:EDGE_BYTES] + data[-EDGE_BYTES:]


class Events:
    """The name and data of each server-sent event in one response. An event without data is dropped."""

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

    @property
    def is_over_limit(self) -> bool:
        """Whether the unfinished event is too large already."""
        return self._size > self._limit or self._lines.is_over_limit

    def continued(self) -> "Events":
        """A reader for the response that resumes this one."""
        events = Events(self._limit)
        events.last_id, events.retry = self.last_id, self.retry
        return events

    def feed(self, chunk: bytes) -> list[tuple[bytes, bytes | Oversize]]:
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        events: list[tuple[bytes, bytes | Oversize]] = []
        for line in self._lines.feed(chunk):
            if isinstance(line, Oversize):
                self._size += self._limit
                self._field(line.edges)
            elif line:
                self._field(line)
            else:
                data = b"\n".join(self._data)
                if data.strip():
                    events.append(
                        (self._kind or b"message", Oversize(data) if self._size > self._limit else data)
                    )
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
            self._id = value[:EDGE_BYTES].decode(errors="replace")
        elif name == b"retry" and value.isdigit():
            self.retry = int(value[:9]) / 1000
