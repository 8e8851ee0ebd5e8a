"""Read a BPF ring buffer."""

from __future__ import annotations

import _thread
import mmap
import struct

from interlock.sensor.loader import layout

_WORD = struct.Struct("=I")
_BUSY, _DISCARDED, _HEADER_BYTES = 1 << 31, 1 << 30, 8
_LENGTH_AT = 24


class Ring:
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
