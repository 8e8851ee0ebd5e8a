"""Windows as the kernel's table holds them. bpf/scan.c reads the table, and _marks.c is this file's twin."""

import struct
from typing import TypeAlias

from interlock.sensor.loader.layout import BUCKET_SLOTS, HASH_FACTOR, TABLE_BITS
from interlock.sensor.windows import windows_of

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
