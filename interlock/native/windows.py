"""What the sensor gives the kernel to scan for: windows cut from secrets, and their marks in its table."""

import base64
import struct
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

# Cut secrets into the windows that the kernel looks for.
#
# A window is only a hint, but a wrong one costs a delay, or a datagram. So the smaller the alphabet, the
# longer the window. The kernel tries every position, so a form can be cut at every few characters and still
# be found.

SHORT, LONG, PROSE = 8, 16, 32
MAX_DENSE_BYTES = 256
"""Beyond this much of one span, windows do not overlap."""
MAX_ENCODED_PROSE = 64 * 1024
MIN_DISTINCT = 4
MIN_TELLING = 3
"""Distinctive bytes in a window that is otherwise a vendor's prefix."""
# Bits in a character: (window size, step). Each finds a run of under 16 bytes of the secret.
_ENCODED = {4: (LONG, 2), 5: (LONG, 8), 6: (SHORT, 4)}


class Form(NamedTuple):
    text: bytes
    bits: int
    """That each character carries."""


def encoded_forms(value: bytes) -> Iterator[Form]:
    """Hex, base64 and base32, at each alignment that the value may have in a longer message."""
    hexed = value.hex().encode()
    yield from (Form(text, 4) for text in {hexed, hexed.upper()})
    for skip in range(3):
        part = value[skip:]
        size = len(part) * 8 // 6
        yield from (
            Form(text, 6) for text in {base64.b64encode(part)[:size], base64.urlsafe_b64encode(part)[:size]}
        )
    for skip in range(5):
        part = value[skip:]
        text = base64.b32encode(part)[: len(part) * 8 // 5]
        yield from (Form(text, 5), Form(text.lower(), 5))


def _cut(text: bytes, size: int, step: int) -> Iterator[bytes]:
    last = len(text) - size
    if last >= 0:
        dense = min(last, MAX_DENSE_BYTES)
        starts = (*range(0, dense, step), *range(dense, last, max(step, size // 2)), last)
        yield from (text[start : start + size] for start in starts)


def _is_varied(span: bytes) -> bool:
    """Eight such bytes do not turn up by chance."""
    return span != span.lower() and span != span.upper() and b" " not in span


def _of_span(value: bytes, start: int, end: int) -> Iterator[bytes]:
    span = value[start:end]
    yield from _cut(span, SHORT if len(span) < LONG or _is_varied(span) else LONG, 1)
    yield from _cut(value[max(0, start + MIN_TELLING - LONG) : min(end, start + LONG - 1)], LONG, 1)
    for text, bits in encoded_forms(span):
        size, step = _ENCODED[bits]
        yield from _cut(text, size, step)


def _of_prose(span: bytes) -> Iterator[bytes]:
    yield from _cut(span, PROSE, SHORT)
    for text, _ in encoded_forms(span[:MAX_ENCODED_PROSE]):
        yield from (text[start : start + PROSE] for start in range(0, len(text) - PROSE + 1, PROSE))


def windows_of(value: bytes, start: int, end: int, whole_text: bool) -> Iterator[bytes]:
    """Of one span of a secret. Some come more than once."""
    is_prose = whole_text and end - start >= PROSE
    cut = _of_prose(value[start:end]) if is_prose else _of_span(value, start, end)
    return (window for window in cut if len(set(window)) >= MIN_DISTINCT)


# Windows as the kernel's table holds them. bpf/scan.c reads the table, and bpf/table.h lays it out.

TABLE_BITS = 18
BUCKET_SLOTS = 32
HASH_FACTOR = 0x9E3779B97F4A7C15
FILTER_BYTES = 8 << TABLE_BITS
BUCKETS_BYTES = 4 * BUCKET_SLOTS << TABLE_BITS
_MARK = struct.Struct("=QQ")
"""The hash of a window's last eight bytes, for the filter, and the digest of them all, for the buckets."""
_SHIFT = 64 - TABLE_BITS
_WORD, _HALF = (1 << 64) - 1, (1 << 32) - 1

Span: TypeAlias = tuple[bytes, int, int, bool]
"""A secret's value, where a span of it starts and ends, and whether it is a whole text."""


def _mark(window: bytes) -> bytes:
    words, digest = memoryview(window).cast("Q"), 0
    for word in reversed(words):
        digest = (digest ^ word) * HASH_FACTOR & _WORD
        digest = (digest ^ digest >> 32) * HASH_FACTOR & _WORD
    return _MARK.pack(words[-1] * HASH_FACTOR & _WORD, digest)


def marks_of(spans: list[Span], /) -> bytes:
    """End to end, in no order. Some may come more than once."""
    return b"".join(map(_mark, {window for span in spans for window in windows_of(*span)}))


def put(marks: bytes, filter_: memoryview, buckets: memoryview, placed_as: memoryview, /) -> int:
    """Each goes in the slot that it has in `placed_as`. Returns how many found none.

    Where that is `buckets` itself, an earlier free slot will do, which spares reading the whole bucket.
    """
    words, slots, model, left_out = filter_.cast("Q"), buckets.cast("I"), placed_as.cast("I"), 0
    for ending, digest in _MARK.iter_unpack(marks):
        first, fingerprint = (digest >> _SHIFT) * BUCKET_SLOTS, digest >> _SHIFT - 32 & _HALF | 1
        fitting = (fingerprint, 0) if placed_as is buckets else (fingerprint,)
        slot = next((slot for slot in range(first, first + BUCKET_SLOTS) if model[slot] in fitting), None)
        if slot is not None:
            slots[slot] = fingerprint
            words[ending >> _SHIFT] |= 1 << (ending >> _SHIFT - 6 & 63) | 1 << (ending >> _SHIFT - 12 & 63)
        else:
            left_out += 1
    return left_out
