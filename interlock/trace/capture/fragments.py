"""Put IP fragments back together."""

from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

MAX_OPEN_DATAGRAMS = 1024
MAX_FRAGMENTS = 8192
MAX_HELD_BYTES = 256 * 1024
"""For one datagram, repeats included."""
_NO_PROTOCOL = 255

_Key: TypeAlias = tuple[str, str, int, int]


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
