"""Undo the compression of an HTTP body as it arrives."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import brotli
import zstandard

MAX_BODY_BYTES = 64 * 1024 * 1024
MAX_CODINGS = 4
_SLICE_BYTES = 512
"""zlib and zstd make at most about 16 MiB of this many."""


class UndecodableError(Exception):
    """The body is damaged, over the cap, or in a compression that is not known."""


def _inflater(first: bytes) -> Any:
    # Many senders leave the zlib header off `deflate`. A bare stream does not start with these bits.
    has_header = first.startswith(b"\x1f") or first[0] & 0x0F == 8
    return zlib.decompressobj(zlib.MAX_WBITS | 32 if has_header else -zlib.MAX_WBITS)


class _Members:
    """Compressed streams, one after another."""

    def __init__(self, start: Callable[[bytes], Any]) -> None:
        self._start = start
        self._member: Any = None

    def __call__(self, data: bytes) -> bytes:
        output = bytearray()
        for at in range(0, len(data), _SLICE_BYTES):
            rest = data[at : at + _SLICE_BYTES]
            while rest and len(output) <= MAX_BODY_BYTES:
                if self._member is None or self._member.eof:
                    self._member = self._start(rest)
                output += self._member.decompress(rest)
                rest = self._member.unused_data
        return bytes(output)


def _stage(coding: str) -> Callable[[bytes], bytes]:
    if coding in ("gzip", "x-gzip", "deflate"):
        return _Members(_inflater)
    if coding == "zstd":
        return _Members(lambda first: zstandard.ZstdDecompressor().decompressobj())
    if coding == "br":
        process = brotli.Decompressor().process
        return lambda data: process(data, output_buffer_limit=MAX_BODY_BYTES + 1)
    raise UndecodableError


def encoded(data: bytes, codings: Sequence[str]) -> bytes:
    """In codings that `BodyDecoder` knows, as quickly as each allows."""
    for coding in codings:
        if coding == "zstd":
            data = zstandard.compress(data, 1)
        elif coding == "br":
            data = brotli.compress(data, quality=1)
        else:
            data = zlib.compress(data, 1, zlib.MAX_WBITS if coding == "deflate" else zlib.MAX_WBITS | 16)
    return data


class BodyDecoder:
    """Raises UndecodableError."""

    def __init__(self, codings: Sequence[str]) -> None:
        if len(codings) > MAX_CODINGS:
            raise UndecodableError
        self._stages = [_stage(coding) for coding in reversed(codings)]

    def feed(self, data: bytes) -> bytes:
        for stage in self._stages:
            try:
                data = stage(data) if data else data
            except (zlib.error, zstandard.ZstdError, brotli.error):
                raise UndecodableError from None
            if len(data) > MAX_BODY_BYTES:
                raise UndecodableError
        return data
