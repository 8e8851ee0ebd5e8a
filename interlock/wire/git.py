"""Open the pack in a git push as it arrives, in bounded memory.

A push is lines that each start with their length in hex, and then a pack: a header, and objects that are each
compressed by themselves. An object may be a delta, which copies stretches of an earlier object and inserts
new bytes between them. Libraries for git read a pack from a file, and need the base of every delta. But this
pack is still on its way, and a base is often an object that only the remote has.
"""

import hashlib
import re
import zlib
from collections.abc import Generator, Iterator
from typing import TypeAlias

MAX_KEPT_BYTES = 32 * 1024 * 1024
"""Of the latest objects, as bases for deltas. Git writes a delta soon after its base."""
MAX_OBJECT_BYTES = 8 * 1024 * 1024
"""A larger one is read in slices, and not kept."""
SLICE = 1024 * 1024
SEAM = 256
"""So much of each end of a copy is given again. Its middle has been given with the base."""

_COST_OF_AN_OBJECT = 256
_KINDS = {1: b"commit", 2: b"tree", 3: b"blob", 4: b"tag"}
_OFFSET_DELTA, _REF_DELTA = 6, 7
_MAX_NUMBER_BYTES = 10
_LENGTH = re.compile(rb"[0-9a-fA-F]{4}")
_PUSH = re.compile(rb"[0-9a-f]{4}(?:git-receive-pack |shallow |push-cert\0|[0-9a-f]{40,64} [0-9a-f]{40})")

_Parts: TypeAlias = Iterator[bytes | None]
"""None asks for more bytes."""
_Object: TypeAlias = tuple[bytes, bytes]
"""Its kind and content."""


class _DamageError(Exception):
    pass


def starts_a_push(data: bytes) -> bool:
    return _PUSH.match(data) is not None


class PushReader:
    """Gives all that a push carries. From where the bytes stop being a push, it gives them as they are."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._position = 0
        self._hash = "sha1"
        self._kept: dict[int, tuple[_Object, bytes]] = {}
        """By position, with its id."""
        self._positions: dict[bytes, int] = {}
        self._kept_bytes = 0
        self.is_in_the_pack = self.is_damaged = False
        self._parts = self._read()

    def feed(self, data: bytes) -> Iterator[bytes]:
        self._buffer += data
        return iter(lambda: next(self._parts), None)

    def rest(self) -> bytes:
        """The bytes that it is waiting to understand."""
        return bytes(self._buffer)

    def _take(self, size: int) -> bytes:
        taken = bytes(self._buffer[:size])
        del self._buffer[:size]
        self._position += len(taken)
        return taken

    def _need(self, size: int) -> Iterator[None]:
        while len(self._buffer) < size:
            yield None

    def _read(self) -> _Parts:
        try:
            yield from self._lines()
            self.is_in_the_pack = True
            yield from self._need(12)
            for _ in range(int.from_bytes(self._take(12)[8:])):
                yield from self._object()
        except (_DamageError, zlib.error):
            self.is_damaged = True
        self.is_in_the_pack, self._kept, self._positions = False, {}, {}
        while True:
            yield self._take(len(self._buffer)) or None

    def _lines(self) -> _Parts:
        while True:
            yield from self._need(4)
            if self._buffer.startswith(b"PACK"):
                return
            if not _LENGTH.match(self._buffer):
                raise _DamageError
            size = max(4, int(self._buffer[:4], 16))
            yield from self._need(size)
            line = self._take(size)
            if b"object-format=sha256" in line:
                self._hash = "sha256"
            yield line

    def _number(self) -> Generator[None, None, bytes]:
        """Seven bits in each byte, and the eighth says that another follows."""
        for size in range(1, _MAX_NUMBER_BYTES):
            yield from self._need(size)
            if self._buffer[size - 1] < 0x80:
                return self._take(size)
        raise _DamageError

    def _object(self) -> _Parts:
        start, base = self._position, None
        kind = (yield from self._number())[0] >> 4 & 7
        if kind == _OFFSET_DELTA:
            distance = -1
            for byte in (yield from self._number()):
                distance = (distance + 1) << 7 | byte & 0x7F
            base = start - distance
        elif kind == _REF_DELTA:
            yield from self._need(size := hashlib.new(self._hash).digest_size)
            yield (name := self._take(size))
            base = self._positions.get(name)
        elif kind not in _KINDS:
            raise _DamageError
        yield b"\n"
        content = yield from self._content()
        if content is None:
            return
        if kind in _KINDS:
            self._keep(start, (_KINDS[kind], content))
            return
        kind_of_base, original = self._kept[base][0] if base in self._kept else (b"", b"")
        news, result = _applied(content, original)
        yield b"\n" + news + b"\n"
        if kind_of_base and result is not None:
            self._keep(start, (kind_of_base, result))

    def _content(self) -> Generator[bytes | None, None, bytes | None]:
        """Gives it as it is inflated. Also returns it, unless it is too large to keep."""
        stream, slices, size, is_full = zlib.decompressobj(), [], 0, False
        while not stream.eof:
            yield from self._need(0 if is_full else 1)
            # zlib copies all that it does not use, and most objects are small.
            given = self._buffer[: min(SLICE, 1024 + size)]
            part = stream.decompress(given, SLICE)
            self._take(len(given) - len(stream.unused_data or stream.unconsumed_tail))
            size, is_full = size + len(part), len(part) == SLICE
            if size <= MAX_OBJECT_BYTES:
                slices.append(part)
            yield part
        return b"".join(slices) if size <= MAX_OBJECT_BYTES else None

    def _keep(self, position: int, kept: _Object) -> None:
        kind, content = kept
        name = hashlib.new(self._hash, b"%s %d\0%s" % (kind, len(content), content)).digest()
        self._kept[position], self._positions[name] = (kept, name), position
        self._kept_bytes += len(content) + _COST_OF_AN_OBJECT
        if self._kept_bytes > MAX_KEPT_BYTES:
            for oldest in list(self._kept)[: len(self._kept) // 4 + 1]:
                (_, content), name = self._kept.pop(oldest)
                self._positions.pop(name, None)
                self._kept_bytes -= len(content) + _COST_OF_AN_OBJECT


def _applied(delta: bytes, base: bytes) -> tuple[bytes, bytes | None]:
    """What a delta makes, less the middle of each long copy. And all of it, unless that is too large."""
    news, result, at = bytearray(), bytearray(), 0
    for _ in ("the size of the base", "the size of the result"):
        while at < len(delta) and delta[at] & 0x80:
            at += 1
        at += 1
    original = memoryview(base)
    while at < len(delta) and len(news) <= MAX_KEPT_BYTES:
        order, at = delta[at], at + 1
        if order < 0x80:
            piece = memoryview(delta)[at : at + order]
            at += order
        else:
            # Its low bits say which bytes of the offset and the size follow.
            fields = 0
            for place in range(7):
                if order >> place & 1:
                    fields |= int.from_bytes(delta[at : at + 1]) << 8 * place
                    at += 1
            piece = original[fields & 0xFFFFFFFF :][: fields >> 32 or 0x10000]
        news += piece if len(piece) <= 2 * SEAM else b"%s\n%s" % (piece[:SEAM], piece[-SEAM:])
        if len(result) <= MAX_OBJECT_BYTES:
            result += piece
    return bytes(news), bytes(result) if len(result) <= MAX_OBJECT_BYTES else None
