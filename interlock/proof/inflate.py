"""Decompression that stops at a limit, and keeps what it read before any damage."""

import bz2
import lzma
import zlib
from collections.abc import Callable
from functools import partial
from typing import Protocol

from msgspec import Struct

from interlock.proof.budget import MIB, Budget

MAX_WINDOW = 256 * MIB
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
    "xz": partial(lzma.LZMADecompressor, lzma.FORMAT_XZ, MAX_WINDOW),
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


def inflate(name: str, data: memoryview, budget: Budget) -> Inflated:
    """Libraries drop the output of a call that fails, so a failed step is read again in smaller ones."""
    sound, largest, first = 0, _MAX_STEP, _SHORTEST if name == "brotli" else 32
    while True:
        stream, output, size, at, step = DECOMPRESSORS[name](), [], 0, 0, 0
        try:
            while at < len(data) and not stream.eof and size <= budget.bytes_left:
                step = min(sound - at if at < sound else min(largest, at + first), len(data) - at)
                output.append(stream.decompress(bytes(data[at : at + step]), budget.bytes_left + 1 - size))
                size, at = size + len(output[-1]), at + step
        except DAMAGE as error:
            if step > 1 and (name != "deflate" or at > _NOISE) and (name != "brotli" or at):
                sound, largest = at, max(1, step // 8)
                continue
            size += error.wasted_bytes if isinstance(error, _DamageError) else 0
        content = b"".join(output)[: budget.bytes_left]
        budget.spend(max(size, at))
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
