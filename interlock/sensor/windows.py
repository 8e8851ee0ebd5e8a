"""The kernel's sets of tainted windows, with the filter that spares most bytes a lookup."""

from __future__ import annotations

from array import array

from interlock.sensor import bpf_calls, layout
from interlock.sensor.programs import Programs

SIZES = (8, 16, 32)
_FIRST_SHIFT, _SECOND_SHIFT = 64 - layout.FILTER_BITS, 64 - 2 * layout.FILTER_BITS
_HALF = 1 << layout.FILTER_BITS


def _mark(marks: bytearray | memoryview, size: int, windows: bytes) -> None:
    """The twin of `scan` in bpf/egress.c, which reads these marks."""
    factor, mask, words = layout.FILTER_FACTOR, _HALF - 1, size // 8
    for word in array("Q", windows)[words - 1 :: words]:
        product = word * factor
        marks[product >> _FIRST_SHIFT & mask] |= size
        marks[_HALF + (product >> _SECOND_SHIFT & mask)] |= size


def _split(windows: bytes | bytearray, size: int) -> set[bytes]:
    whole = bytes(windows)
    return {whole[start : start + size] for start in range(0, len(whole), size)}


class Windows:
    """Shared by all of one caller's scopes: another scope's window only delays a packet."""

    def __init__(self, programs: Programs) -> None:
        self._programs = programs
        self._filter = memoryview(programs.memory("filter"))
        self._owned: dict[int, dict[int, bytearray]] = {size: {} for size in SIZES}
        self._abandoned = {size: bytearray() for size in SIZES}
        programs.enable_scan()

    def add(self, owner: int, size: int, windows: bytes) -> int:
        """Returns how many did not fit."""
        if len(windows) > self._room(size):
            self._clear_abandoned()
        fitting = windows[: self._room(size)]
        if fitting:
            bpf_calls.insert_all(self._programs.map(f"windows{size}"), fitting, size)
            _mark(self._filter, size, fitting)
            self._owned[size].setdefault(owner, bytearray()).extend(fitting)
        return (len(windows) - len(fitting)) // size

    def abandon(self, owner: int) -> None:
        """They stay until their room is needed, and guard what the owner's sockets have yet to send."""
        for size in SIZES:
            self._abandoned[size] += self._owned[size].pop(owner, b"")

    def _room(self, size: int) -> int:
        used = len(self._abandoned[size]) + sum(map(len, self._owned[size].values()))
        return self._programs.capacity(f"windows{size}") * size - used

    def _clear_abandoned(self) -> None:
        if not any(self._abandoned.values()):
            return
        marks = bytearray(len(self._filter))
        for size in SIZES:
            kept = b"".join(self._owned[size].values())
            for window in _split(self._abandoned[size], size) - _split(kept, size):
                bpf_calls.delete(self._programs.map(f"windows{size}"), window)
            self._abandoned[size].clear()
            _mark(marks, size, kept)
        self._filter[:] = marks
