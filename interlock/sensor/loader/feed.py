"""Read the two BPF ring buffers into batches for the client, in the order in which things happened.

The client asks for each batch, so the rings fill when it is behind. The kernel then makes senders wait, and
puts a record in the ring for each. On coming to that record the feed has the sender go on.
"""

from __future__ import annotations

import _thread
import mmap
import os
import struct
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator

from interlock.sensor.loader import files, layout, wire
from interlock.sensor.loader.groups import Groups, Watched
from interlock.sensor.loader.programs import BpfPrograms

_WORD = struct.Struct("=I")
_BUSY, _DISCARDED, _HEADER_BYTES = 1 << 31, 1 << 30, 8
_LENGTH_AT, _KIND_AT, _FLAGS_AT = 24, 50, 52
PIECE_BYTES = 128 * 1024
BATCH_BYTES = 512 * 1024
MAX_UNSENT_EVENTS = 4096
MAX_REMEMBERED_OPENS = 4 * MAX_UNSENT_EVENTS
MAX_CREDITS = 2
MAX_FLUSHES = 4096
COUNT_LOSSES_EVERY = 1.0


_Action = Callable[[layout.KernelRecord], None]


class _Ring:
    def __init__(self, descriptor: int, size: int) -> None:
        self.descriptor = descriptor
        self._mask = size - 1
        self._consumer = memoryview(mmap.mmap(descriptor, mmap.PAGESIZE)).cast("Q")
        # The kernel maps the data twice in a row, so a record that wraps reads as one piece.
        shared = mmap.mmap(descriptor, mmap.PAGESIZE + 2 * size, prot=mmap.PROT_READ, offset=mmap.PAGESIZE)
        self._producer = memoryview(shared)[:8].cast("Q")
        self._data = memoryview(shared)[mmap.PAGESIZE :]
        self._lock = _thread.allocate_lock()
        self._lock.acquire()

    @property
    def written(self) -> int:
        return self._producer[0]

    @property
    def read(self) -> int:
        return self._consumer[0]

    def take(self, budget: int) -> list[bytes]:
        """The oldest records, each cut to its own length, up to about `budget` bytes of the ring."""
        position = self.read
        end = min(self.written, position + budget)
        self._fence()
        starts = []
        while position < end:
            (word,) = _WORD.unpack_from(self._data, position & self._mask)
            if word & _BUSY:
                break
            if not word & _DISCARDED:
                starts.append((position & self._mask) + _HEADER_BYTES)
            position += (word & ~_DISCARDED) + _HEADER_BYTES + 7 & ~7
        self._fence()
        records = [bytes(self._data[start : start + self._size_at(start)]) for start in starts]
        self._fence()
        self._consumer[0] = position
        return records

    def _size_at(self, start: int) -> int:
        length: int = _WORD.unpack_from(self._data, start + _LENGTH_AT)[0]
        return layout.RECORD.size + length

    def _fence(self) -> None:
        """Python has no memory barrier of its own, and Arm needs one here."""
        self._lock.release()
        self._lock.acquire()


class RecordFeed:
    def __init__(self, programs: BpfPrograms, groups: Groups, inspect: _Action, wake: _Action) -> None:
        self._payloads = _Ring(programs.map("payloads"), programs.capacity("payloads"))
        self._events = _Ring(programs.map("events"), programs.capacity("events"))
        self._groups = groups
        self._inspect = inspect
        self._wake = wake
        self._taken: deque[bytes] = deque()
        """Payloads that have left the ring, and wait behind a stretch of memory."""
        self._stretch: Iterator[bytes] = iter(())
        self._passed = 0
        """All before this position in the ring of payloads has gone into a batch."""
        self._paused: dict[tuple[int, int], int] = {}
        """By cgroup and pid: how far the ring of payloads has to be read before the process goes on."""
        self._unsent: list[bytes] = []
        self._credits = MAX_CREDITS
        self._flushes: list[tuple[int, int, int]] = []
        self._counted_at = 0.0
        self.opens: OrderedDict[tuple[int, int], tuple[layout.KernelRecord, bytes]] = OrderedDict()
        """By cgroup and inode: the only files that the client can ask to have read."""

    def awaited_rings(self) -> list[int]:
        """A ring that is not read fills up, and the kernel counts what it then loses."""
        rings = [self._payloads] if self._credits else []
        if len(self._unsent) < MAX_UNSENT_EVENTS:
            rings.append(self._events)
        return [ring.descriptor for ring in rings]

    def allow_more(self) -> None:
        self._credits = min(MAX_CREDITS, self._credits + 1)

    def flush(self, mark: int) -> None:
        """Name `mark` in the batch that completes all that has happened until now."""
        if len(self._flushes) >= MAX_FLUSHES:
            raise ValueError("too many flushes")
        self._flushes.append((mark, self._payloads.written, self._events.written))

    def resume(self, record: layout.KernelRecord) -> None:
        """Once all that is in the ring has been read: another of its threads may have a stretch there."""
        self._paused[record.cgroup, record.pid] = self._payloads.written

    def next_batch(self) -> bytes:
        """Empty when there is nothing to send, or the client has yet to ask."""
        # Payloads are taken first and sent last, so that the opens and connects before them come with them.
        payloads = self._next_payloads() if self._credits else []
        for cgroup, pid in [key for key, position in self._paused.items() if self._has_passed(position, 0)]:
            del self._paused[cgroup, pid]
            if watched := self._groups.watched.get(cgroup):
                self._groups.resume(watched, pid)
        events_before = self._events.written
        while self._events.read < events_before and (payloads or len(self._unsent) < MAX_UNSENT_EVENTS):
            position = self._events.read
            for data in self._events.take(BATCH_BYTES):
                self._note(data)
            if self._events.read == position:
                break
        if not self._credits:
            return b""
        done = [flush for flush in self._flushes if self._has_passed(*flush[1:])]
        losses = self._losses() if done or time.monotonic() > self._counted_at + COUNT_LOSSES_EVERY else []
        records, self._unsent = self._unsent + payloads, []
        if not (records or done or losses):
            return b""
        self._credits -= 1
        self._flushes = self._flushes[len(done) :]
        return wire.frame({"flushed": [flush[0] for flush in done], "lost": losses}, b"".join(records))

    def _has_passed(self, payloads: int, events: int) -> bool:
        return self._passed >= payloads and self._events.read >= events

    def _next_payloads(self) -> list[bytes]:
        """Empty only when the ring is."""
        batch: list[bytes] = []
        room = BATCH_BYTES
        while room > 0:
            if piece := next(self._stretch, b""):
                batch.append(piece)
                room -= len(piece)
            elif self._taken:
                data = self._taken.popleft()
                if _WORD.unpack_from(data, _FLAGS_AT)[0] & layout.RECORD_IN_MEMORY:
                    self._stretch = self._read_stretch(data)
                elif data[_KIND_AT] == layout.KIND_WAITING:
                    self._wake(layout.read_record(data))
                else:
                    batch.append(data)
                    room -= len(data)
            else:
                self._passed = self._payloads.read
                self._taken += self._payloads.take(room)
                if self._payloads.read == self._passed:
                    break
        return batch

    def _read_stretch(self, data: bytes) -> Iterator[bytes]:
        """Its bytes, in records like the kernel's own."""
        record = layout.read_record(data)
        watched = self._groups.watched.get(record.cgroup)
        if not watched:
            return
        flags = record.flags & ~(layout.RECORD_IN_MEMORY | layout.RECORD_PAUSED)
        try:
            for piece in self._pieces(
                watched, record.pid, *layout.STRETCH.unpack_from(data, layout.RECORD.size)
            ):
                yield layout.RECORD.pack(*record._replace(length=len(piece), flags=flags)) + piece
                flags |= layout.RECORD_CONTINUED
        except (OSError, OverflowError):
            # After a kill for a leak, all that the process sent counts as exposed already.
            watched.unread_stretches += not (
                watched.was_killed and watched.shared.flags & layout.GROUP_STOPPED
            )
        watched.shared.pauses_ended += 1
        self.resume(record)

    def _pieces(self, watched: Watched, pid: int, start: int, length: int, last_word: int) -> Iterator[bytes]:
        """Raises OSError if the bytes are no longer there."""
        if not length:
            return
        end = start + length
        # Once open, it stands for that very process, whoever comes to have the pid.
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            if not self._groups.holds(watched, pid):
                raise ProcessLookupError
            while start < end:
                piece = os.pread(memory.fileno(), min(PIECE_BYTES, end - start), start)
                if not piece:
                    raise ProcessLookupError
                start += len(piece)
                yield piece
            if last_word and os.pread(memory.fileno(), 8, end - 8) != struct.pack("=Q", last_word):
                raise OSError("it has changed")

    def _note(self, data: bytes) -> None:
        record = layout.read_record(data)
        if record.kind == layout.KIND_INSPECT:
            self._inspect(record)
            return
        if record.kind == layout.KIND_OPEN:
            path = files.path_of(record, data[layout.RECORD.size :])
            self.opens.pop((record.cgroup, record.token), None)
            self.opens[record.cgroup, record.token] = record, path
            if len(self.opens) > MAX_REMEMBERED_OPENS:
                self.opens.popitem(last=False)
            data = layout.RECORD.pack(*record._replace(length=len(path))) + path
        self._unsent.append(data)

    def _losses(self) -> list[tuple[int, int, int]]:
        self._counted_at = time.monotonic()
        counts = ((cgroup, *watched.new_losses()) for cgroup, watched in self._groups.watched.items())
        return [count for count in counts if any(count[1:])]
