"""Put one TCP connection's bytes back in order.

A segment is passed on once all before it has been, and all that it acknowledges of the other side. So a reply
never overtakes its request. What waits in vain is passed on at the end, or at a cap, after a gap.
"""

import heapq
from collections.abc import Iterator
from itertools import count

from msgspec import Struct

from interlock.trace.capture.building import ACK, FIN, SYN
from interlock.trace.capture.packets import Segment

MAX_WAITING_BYTES = 16 * 1024 * 1024
MAX_REMEMBERED_BYTES = 256 * 1024
"""Of each direction's latest bytes, to compare retransmissions with."""
_SEGMENT_OVERHEAD = 400
_SEQUENCE_SPACE = 2**32


class Piece(Struct, frozen=True):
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

    def take(self, start: int, segment: Segment, time: float) -> Iterator[Piece]:
        position = start if self.next is None else self.next
        if start > position:
            yield Piece(time, segment.source, gap=start - position)
            self._recent.clear()
            position = start
        old, new = segment.payload[: position - start], segment.payload[position - start :]
        remembered_at = len(self._recent) - (position - start)
        # A keep-alive probe is one byte of anything.
        if len(old) > 1 and (remembered_at < 0 or not self._recent.startswith(old, remembered_at)):
            yield Piece(time, segment.source, segment.payload, stray=True)
        if new:
            yield Piece(time, segment.source, new)
            self._recent += new
            del self._recent[:-MAX_REMEMBERED_BYTES]
            position += len(new)
        end = start + len(segment.payload) + segment.missing
        if end > position:
            yield Piece(time, segment.source, gap=end - position)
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

    def add(self, segment: Segment) -> Iterator[Piece]:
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

    def release(self, keep: int = 0) -> Iterator[Piece]:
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
