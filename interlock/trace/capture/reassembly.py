"""Put IP fragments back together, and one TCP connection's bytes back in order.

A segment is passed on once all before it has been, and all that it acknowledges of the other side. So a reply
never overtakes its request. What waits in vain is passed on at the end, or at a cap, after a gap.
"""

import heapq
from collections.abc import Iterator
from itertools import count
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from interlock.trace.capture.files import ACK, FIN, SYN

MAX_OPEN_DATAGRAMS = 1024
MAX_FRAGMENTS = 8192
MAX_HELD_BYTES = 256 * 1024
"""For one datagram, repeats included."""
_NO_PROTOCOL = 255

_Key: TypeAlias = tuple[str, str, int, int]

MAX_WAITING_BYTES = 16 * 1024 * 1024
MAX_REMEMBERED_BYTES = 256 * 1024
"""Of each direction's latest bytes, to compare retransmissions with."""
_SEGMENT_OVERHEAD = 400
_SEQUENCE_SPACE = 2**32


class Datagram(Struct, frozen=True):
    time: float
    source: str
    target: str
    protocol: int
    body: bytes
    missing: int
    """How many bytes of the body were not captured."""


class _Partial(Struct):
    pieces: list[tuple[int, Datagram]] = []
    held: int = 0
    size: int | None = None

    def runs(self) -> list[tuple[int, bytearray]]:
        """Each unbroken run of bytes, with its offset."""
        runs: list[tuple[int, bytearray]] = []
        for offset, piece in sorted(self.pieces, key=lambda entry: entry[0]):
            if not runs or offset > runs[-1][0] + len(runs[-1][1]):
                runs.append((offset, bytearray()))
            start, run = runs[-1]
            run += piece.body[start + len(run) - offset :]
        return runs

    def is_whole(self) -> bool:
        if self.size is None or self.held < self.size:
            return False
        start, run = self.runs()[0]
        return start == 0 and len(run) >= self.size

    def datagrams(self) -> list[Datagram]:
        """A run that lacks the transport header is passed on as bare bytes, so that it is still searched."""
        last, runs = self.pieces[-1][1], self.runs()
        present = sum(len(run) for _, run in runs)
        missing = max(0, (self.size or runs[-1][0] + len(runs[-1][1]) + 1) - present)
        return [
            replace(
                last,
                protocol=_NO_PROTOCOL if start else last.protocol,
                body=bytes(run),
                missing=0 if index else missing,
            )
            for index, (start, run) in enumerate(runs)
        ]


class Fragments:
    def __init__(self) -> None:
        self._open: dict[_Key, _Partial] = {}
        self._whole: dict[_Key, bytes] = {}
        """The latest bodies, to tell a late repeat from the start of a datagram that never ends."""

    def add(self, piece: Datagram, identity: int, offset: int, more: bool) -> list[Datagram]:
        """The datagram that `piece` completes, or what there is of one that a cap pushes out."""
        key = (piece.source, piece.target, piece.protocol, identity)
        if key in self._whole and key not in self._open and self._whole[key].startswith(piece.body, offset):
            return []
        partial = self._open.setdefault(key, _Partial())
        partial.pieces.append((offset, piece))
        partial.held += len(piece.body)
        if not more:
            partial.size = offset + len(piece.body) + piece.missing
        if partial.is_whole():
            self._whole[key] = bytes(partial.runs()[0][1])
            if len(self._whole) > MAX_OPEN_DATAGRAMS:
                del self._whole[next(iter(self._whole))]
            return self._open.pop(key).datagrams()
        if partial.held > MAX_HELD_BYTES or len(partial.pieces) >= MAX_FRAGMENTS:
            return self._open.pop(key).datagrams()
        if len(self._open) > MAX_OPEN_DATAGRAMS:
            return self._open.pop(next(iter(self._open))).datagrams()
        return []

    def give_up(self) -> list[Datagram]:
        partials, self._open = self._open.values(), {}
        return [datagram for partial in partials for datagram in partial.datagrams()]


class Segment(Struct, frozen=True):
    """What one whole IP datagram carried."""

    time: float
    protocol: int
    source: tuple[str, int]
    target: tuple[str, int]
    payload: bytes
    missing: int = 0
    """How many bytes followed `payload` on the wire, and were not captured."""
    flags: int = 0
    seq: int = 0
    ack: int = 0

    def __repr__(self) -> str:
        return f"Segment(time={self.time})"


class StreamChunk(Struct, frozen=True):
    """Either bytes or a gap."""

    time: float
    sender: tuple[str, int]
    data: bytes = b""
    gap: int = 0
    stray: bool = False
    """Sent for a place in the stream that is already past, and not known to repeat what stood there."""


class _Direction:
    def __init__(self) -> None:
        self.syn: int | None = None
        self.next: int | None = None
        """The position of the next byte to pass on. Positions are sequence numbers that do not wrap."""
        self.waiting: list[tuple[int, int, Segment]] = []
        self.latest: int | None = None
        self.finished = False
        self._recent = bytearray()

    def position(self, number: int) -> int:
        if self.latest is None:
            return number
        half = _SEQUENCE_SPACE // 2
        return self.latest + (number - self.latest + half) % _SEQUENCE_SPACE - half

    def has_passed(self, ack: int) -> bool:
        if self.next is None:
            return not self.waiting or self.position(ack) <= self.waiting[0][0]
        return self.position(ack) <= self.next + self.finished

    def take(self, start: int, segment: Segment, time: float) -> Iterator[StreamChunk]:
        position = start if self.next is None else self.next
        if start > position:
            yield StreamChunk(time, segment.source, gap=start - position)
            self._recent.clear()
            position = start
        old, new = segment.payload[: position - start], segment.payload[position - start :]
        remembered_at = len(self._recent) - (position - start)
        # A keep-alive probe is one byte of anything.
        if len(old) > 1 and (remembered_at < 0 or not self._recent.startswith(old, remembered_at)):
            yield StreamChunk(time, segment.source, segment.payload, stray=True)
        if new:
            yield StreamChunk(time, segment.source, new)
            self._recent += new
            del self._recent[:-MAX_REMEMBERED_BYTES]
            position += len(new)
        end = start + len(segment.payload) + segment.missing
        if end > position:
            yield StreamChunk(time, segment.source, gap=end - position)
            self._recent.clear()
        self.next = max(position, end)
        self.finished |= bool(segment.flags & FIN)


class Reassembly:
    def __init__(self, first: Segment) -> None:
        self.opener: tuple[str, int] | None = None
        """Known only if the handshake was captured."""
        self.waiting_bytes = 0
        self.ends = (first.source, first.target)
        self.time = first.time
        self._directions = {first.source: _Direction(), first.target: _Direction()}
        self._arrivals = count()

    def is_replaced_by(self, segment: Segment) -> bool:
        """Whether `segment` starts a new connection between the same ports."""
        if segment.flags & (SYN | ACK) != SYN:
            return False
        direction = self._directions[segment.source]
        if direction.syn is not None:
            return direction.syn != segment.seq or direction.finished
        return bool(direction.waiting) and direction.waiting[0][0] != direction.position(segment.seq + 1)

    def heard_from(self, end: tuple[str, int]) -> bool:
        return self._directions[end].latest is not None

    def add(self, segment: Segment) -> Iterator[StreamChunk]:
        direction = self._directions[segment.source]
        start = direction.latest = direction.position(segment.seq) + bool(segment.flags & SYN)
        if segment.flags & SYN and direction.next is None:
            direction.syn, direction.next = segment.seq, start
            self.opener = self.opener or (segment.target if segment.flags & ACK else segment.source)
        # A FIN shows whether bytes before it went missing.
        if segment.payload or segment.missing or segment.flags & FIN:
            heapq.heappush(direction.waiting, (start, next(self._arrivals), segment))
            self.waiting_bytes += len(segment.payload) + _SEGMENT_OVERHEAD
        yield from self.release(keep=MAX_WAITING_BYTES)

    def release(self, keep: int = 0) -> Iterator[StreamChunk]:
        """Pass on all that is ready, and then more until at most `keep` bytes wait."""
        while candidates := [direction for direction in self._directions.values() if direction.waiting]:
            direction = next(filter(self._is_ready, candidates), None)
            if direction is None:
                if self.waiting_bytes <= keep:
                    return
                direction = min(candidates, key=lambda blocked: blocked.waiting[0][1])
            start, _, segment = heapq.heappop(direction.waiting)
            self.waiting_bytes -= len(segment.payload) + _SEGMENT_OVERHEAD
            self.time = max(self.time, segment.time)
            yield from direction.take(start, segment, self.time)

    def _is_ready(self, direction: _Direction) -> bool:
        start, _, segment = direction.waiting[0]
        if direction.next is None or start > direction.next:
            return False
        return not segment.flags & ACK or self._directions[segment.target].has_passed(segment.ack)
