"""Decompression that stops at a limit, and keeps what it read before any damage."""

import bz2
import lzma
import zlib
from collections.abc import Callable
from functools import partial
from typing import Protocol

from msgspec import Struct

from interlock.matching.budget import MAX_IN_MEMORY, MIB, TOO_LARGE_AT_ONCE, Budget

SLICE = 4 * MIB
MAX_WINDOW = 2048 * MIB
"""The largest that xz and zstd write. Only as much of it as a stream fills is ever touched."""
_MAX_STEP = 1 << 16
_SHORTEST = 9
"""No brotli stream that holds a piece ends within this many bytes, so failing there was chance."""
_NOISE = 256
"""Raw deflate that fails this early was chance, and is not worth a second reading."""


class Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...

    @property
    def unused_data(self) -> bytes: ...

    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class _DamageError(ValueError):
    """One byte of some formats can stand for megabytes, so what a failed call did must be paid for."""

    def __init__(self, wasted_bytes: int) -> None:
        self.wasted_bytes = wasted_bytes


class _Bzip2:
    BLOCK = 900_000
    """It reads a whole block before it gives a byte."""

    def __init__(self) -> None:
        self._stream = bz2.BZ2Decompressor()
        self.eof, self.unused_data = False, b""

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        output = bytearray()
        while len(output) < max_length and not self.eof:
            try:
                more = self._stream.decompress(data, min(self.BLOCK, max_length - len(output)))
            except OSError:
                raise _DamageError(len(output) + self.BLOCK) from None
            output += more
            data, self.eof, self.unused_data = b"", self._stream.eof, self._stream.unused_data
            if not more:
                break
        return bytes(output)


class _Brotli:
    unused_data = b""  # the library takes trailing bytes for damage

    def __init__(self) -> None:
        import brotli

        self._stream, self._error = brotli.Decompressor(), brotli.error
        self.eof = False

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        output = b""
        try:
            while len(output) < max_length and not self.eof:
                more = self._stream.process(data, output_buffer_limit=max_length - len(output))
                self.eof = self._stream.is_finished()
                if not more:
                    break
                output, data = output + more, b""
        except self._error:
            raise _DamageError(len(output)) from None
        return output


class _Zstd:
    STEP = 256
    """The library has no output limit, but this much input cannot give more than 8 MiB."""

    def __init__(self) -> None:
        import zstandard

        self._stream = zstandard.ZstdDecompressor(max_window_size=MAX_WINDOW).decompressobj()
        self._error = zstandard.ZstdError
        self.eof, self.unused_data = False, b""

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        output = bytearray()
        for at in range(0, len(data), self.STEP):
            try:
                output += self._stream.decompress(data[at : at + self.STEP])
            except self._error as error:
                raise ValueError(error) from None
            if self._stream.eof:
                self.eof, self.unused_data = True, self._stream.unused_data + data[at + self.STEP :]
            if self.eof or len(output) >= max_length:
                break
        return bytes(output)


class _Lz4Frame:
    STEP = MIB
    """The library allocates the whole of the limit that it is given."""

    def __init__(self) -> None:
        import lz4.frame

        self._stream = lz4.frame.LZ4FrameDecompressor()
        self.eof, self.unused_data = False, b""

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        output = bytearray()
        while len(output) < max_length and not self.eof:
            more = self._stream.decompress(data, self.STEP)
            output += more
            data = b""
            self.eof, self.unused_data = self._stream.eof, self._stream.unused_data or b""
            if len(more) < self.STEP:
                break
        return bytes(output)


DECOMPRESSORS: dict[str, Callable[[], Decompressor]] = {
    "gzip": partial(zlib.decompressobj, 31),
    "zlib": partial(zlib.decompressobj, 15),
    "deflate": partial(zlib.decompressobj, -15),
    "bzip2": _Bzip2,
    "xz": partial(lzma.LZMADecompressor, lzma.FORMAT_XZ),
    "lzma": partial(lzma.LZMADecompressor, lzma.FORMAT_ALONE, MAX_WINDOW),
    "brotli": _Brotli,
    "zstd": _Zstd,
    "lz4": _Lz4Frame,
}
DAMAGE = (zlib.error, lzma.LZMAError, OSError, ValueError, RuntimeError, EOFError)


class Inflated(Struct, frozen=True):
    content: bytes
    consumed: int
    finished: bool
    """The stream's own end was reached. If not, it was damaged, capped or cut short."""


def inflate(
    name: str, data: memoryview, budget: Budget, spill: Callable[[bytes], None] | None = None
) -> Inflated:
    """`spill` takes a long stream's content in slices as it comes, and only the rest is returned.

    Libraries drop the output of a call that fails, so a failed step is read again in smaller ones.
    """
    sound, largest, first = 0, _MAX_STEP, _SHORTEST if name == "brotli" else 32
    stream, at = DECOMPRESSORS[name](), 0
    output: list[bytes] = []
    size = given = wasted = 0
    repeated = 0  # how much of what comes next was given before the stream was started again
    while at < len(data) and not stream.eof and size <= budget.bytes_left:
        step = min(min(_MAX_STEP, sound - at) if at < sound else min(largest, at + first), len(data) - at)
        room = min(budget.bytes_left, MAX_IN_MEMORY) + 1 - size + repeated
        try:
            more = stream.decompress(bytes(data[at : at + step]), room)
        except DAMAGE as error:
            if step > 1 and (name != "deflate" or at > _NOISE) and (name != "brotli" or at):
                sound, largest = at, max(1, min(largest, step // 8))
                stream, at, repeated = DECOMPRESSORS[name](), 0, given
                continue
            wasted = error.wasted_bytes if isinstance(error, _DamageError) else 0
            break
        more, repeated = more[repeated:], max(0, repeated - len(more))
        output.append(more)
        size, given, at = size + len(more), given + len(more), at + step
        if size > MAX_IN_MEMORY:
            budget.note(TOO_LARGE_AT_ONCE)
            break
        if spill and SLICE <= size <= budget.bytes_left:
            budget.spend(size)
            content, output, size = b"".join(output), [], 0
            spill(content)
    content = b"".join(output)[: budget.bytes_left]
    budget.spend(size + max(wasted, at - given))
    return Inflated(content, at - len(stream.unused_data) if stream.eof else at, stream.eof)


def inflate_lz4_block(data: memoryview, budget: Budget) -> Inflated:
    """A block states neither its size nor its end, which the library needs. This reads until it fails."""
    output, at, sequences = bytearray(), 0, 0
    while at < len(data) and max(len(output), 64 * sequences) <= budget.bytes_left:
        token, sequences = data[at], sequences + 1
        length, at = _lz4_length(data, at + 1, token >> 4)
        output += data[at : at + length]
        at += length
        distance = int.from_bytes(data[at : at + 2], "little")
        if at + 2 > len(data) or not 0 < distance <= len(output):
            break
        length, at = _lz4_length(data, at + 2, token & 15)
        length = min(length + 4, budget.bytes_left + 1)
        output += (
            output[-distance : length - distance if length < distance else None] * -(-length // distance)
        )[:length]
    content = bytes(output[: budget.bytes_left])
    budget.spend(max(len(output), 64 * sequences))
    return Inflated(content, min(at, len(data)), at <= len(data))


def _lz4_length(data: memoryview, at: int, length: int) -> tuple[int, int]:
    more = length == 15
    while more and at < len(data):
        length, more, at = length + data[at], data[at] == 255, at + 1
    return length, at
