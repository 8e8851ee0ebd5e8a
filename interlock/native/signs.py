"""Where an escape or a container may start: by a short pattern, or by what a compressed stream obeys."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TypeAlias

# Finds many short patterns of byte classes in one pass.
#
# Kinds below FIRST_MAGIC are signs of text. They count only inside text, and neighbours of one kind form a
# cluster. The rest are the magic numbers of containers, which are reported one by one.

FIRST_MAGIC = 64
CLUSTER_GAP = 192
TEXT_SIDE = 32
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x1f\x7f\xc0\xc1\xf5\xf7-\xf9\xfd-\xff]")
"""Bytes that UTF-8 text never holds, and Latin-1 text seldom."""

Sign: TypeAlias = tuple[int, tuple[bytes, ...]]
"""A kind, and the bytes allowed at each of up to eight positions."""


class Signs:
    def __init__(self, signs: tuple[Sign, ...]) -> None:
        self._signs = signs

    @cached_property
    def _any(self) -> re.Pattern[bytes]:
        patterns = (b"".join(b"[%s]" % re.escape(members) for members in sign[1]) for sign in self._signs)
        return re.compile(b"(?=%s)" % b"|".join(patterns))

    def starts(self, data: bytes) -> Iterator[int]:
        return (match.start() for match in self._any.finditer(data))

    def kinds_at(self, data: bytes, at: int) -> list[int]:
        head = data[at : at + 8]
        return [
            kind
            for kind, classes in self._signs
            if head[0] in classes[0]
            and len(head) >= len(classes)
            and all(map(bytes.__contains__, classes, head))
        ]


class SignFinder:
    def __init__(self, signs: tuple[Sign, ...], /) -> None:
        self._signs = Signs(signs)

    def clusters(self, data: bytes, /) -> list[tuple[int, int, int]]:
        """Each cluster's kind, and where its first and last sign start."""
        clusters: list[tuple[int, int, int]] = []
        latest: dict[int, int] = {}
        for at in self._signs.starts(data):
            binary = _CONTROL.search(data, max(0, at - TEXT_SIDE), at) and _CONTROL.search(
                data, at, at + TEXT_SIDE
            )
            for kind in self._signs.kinds_at(data, at):
                if kind >= FIRST_MAGIC:
                    clusters.append((kind, at, at))
                elif binary:
                    continue
                elif kind in latest and at - clusters[latest[kind]][2] <= CLUSTER_GAP:
                    clusters[latest[kind]] = kind, clusters[latest[kind]][1], at
                else:
                    latest[kind] = len(clusters)
                    clusters.append((kind, at, at))
        return clusters


# Whether compressed data with no magic number could start here. Few random starts pass.

DEFLATE, ZLIB, BROTLI, LZ4_BLOCK, SIZED_LZ4_BLOCK = 1, 2, 4, 8, 16
MIN_STREAM = 10
FIXED_SYMBOLS = 48
_HEAD = 1024
_DEFLATE_ORDER = (16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15)
_BROTLI_ORDER = (1, 2, 3, 4, 0, 5, 17, 6, 16, 7, 8, 9, 10, 11, 12, 13, 14, 15)
"""The order in which each format lists the lengths of the code that spells its other codes' lengths."""
_WHOLE_CODE = 1 << 15
"""A prefix code is complete when this, halved for each bit of each symbol, adds up to itself."""


def headless_formats(data: bytes, offset: int, unbroken: int, /) -> int:
    """The formats that fit, as bits. `unbroken` is how many bytes the token at `offset` holds."""
    if len(data) - offset < MIN_STREAM:
        return 0
    view = memoryview(data)[offset:]
    wrapped = view[0] & 0x8F == 8 and (view[0] << 8 | view[1]) % 31 == 0
    return (
        may_be_deflate(view) * DEFLATE
        | (wrapped and may_be_deflate(view[2:])) * ZLIB
        | _may_be_brotli(view, unbroken) * BROTLI
        | _may_be_lz4_block(view) * LZ4_BLOCK
        | (view[3] < 4 and _may_be_lz4_block(view[4:])) * SIZED_LZ4_BLOCK
    )


class _Bits:
    def __init__(self, data: memoryview) -> None:
        self._rest = int.from_bytes(data[:_HEAD], "little")
        self.at = 0

    def take(self, count: int) -> int:
        value = self._rest & ((1 << count) - 1)
        self._rest >>= count
        self.at += count
        return value

    def take_code(self, count: int) -> int:
        """Huffman codes are packed from their top bit."""
        return int(f"{self.take(count):0{count}b}"[::-1], 2)

    def take_symbol(self, lengths: list[int]) -> int:
        """In the complete canonical code with these lengths."""
        code = length = 0
        while True:
            code, length = 2 * code + self.take(1), length + 1
            for symbol in (symbol for symbol, own in enumerate(lengths) if own == length):
                if not code:
                    return symbol
                code -= 1


def may_be_deflate(data: memoryview) -> bool:
    """RFC 1951: stored lengths agree, a fixed block decodes, or a dynamic block's codes are complete."""
    if len(data) < MIN_STREAM - 2:
        return False
    bits = _Bits(data)
    block_type = bits.take(3) >> 1
    if block_type == 0:
        return data[0] < 2 and data[1] ^ data[3] == data[2] ^ data[4] == 255
    if block_type == 1:
        return _fixed_block_holds(bits, len(data))
    return block_type == 2 and _dynamic_block_holds(bits, len(data))


def _dynamic_block_holds(bits: _Bits, size: int) -> bool:
    literals, distances, spelling = bits.take(5) + 257, bits.take(5) + 1, [0] * len(_DEFLATE_ORDER)
    if literals > 286 or distances > 30:
        return False
    for symbol in _DEFLATE_ORDER[: bits.take(4) + 4]:
        spelling[symbol] = bits.take(3)
    if sum(128 >> length & 127 for length in spelling) != 128:
        return False
    count = last = used = 0
    while count < literals and used <= _WHOLE_CODE:
        symbol, repeats = bits.take_symbol(spelling), 1
        if symbol == 16:
            repeats = 3 + bits.take(2)
        elif symbol > 16:
            last, repeats = 0, 3 + bits.take(3) if symbol == 17 else 11 + bits.take(7)
        else:
            last = symbol
        used += min(repeats, literals - count) * (_WHOLE_CODE >> last & _WHOLE_CODE - 1)
        count += repeats
    return used == _WHOLE_CODE and bits.at < 8 * size


def _fixed_block_holds(bits: _Bits, size: int) -> bool:
    produced = 0
    for _ in range(FIXED_SYMBOLS):
        code = bits.take_code(7)
        if bits.at > 8 * size:
            return False
        if code == 0:
            return produced >= 8
        if code >= 24:
            code = code << 1 | bits.take(1)
            if not 192 <= code < 200:
                bits.take(code >= 200)
                produced += 1
                continue
            code -= 168
        if code > 29:
            return False
        if code < 9 or code == 29:
            length = 258 if code == 29 else code + 2
        else:
            extra = (code - 5) // 4
            length = 3 + ((4 + (code - 1) % 4) << extra) + bits.take(extra)
        distance = bits.take_code(5)
        if distance >= 4:
            extra = distance // 2 - 1
            distance = ((2 + distance % 2) << extra) + bits.take(extra)
        if distance >= produced:
            return False
        produced += length
    return True


def _may_be_brotli(data: memoryview, unbroken: int) -> bool:
    """RFC 7932: the first meta-block's length suits the token, or it opens in the plainest way."""
    bits = _Bits(data)
    if bits.take(1) and not bits.take(3):
        bits.take(3)
    last = bits.take(1)
    if last and bits.take(1):
        return False
    nibbles = bits.take(2) + 4
    length = bits.take(4 * nibbles) + 1
    if nibbles == 7 or length < 8:
        return False
    if not last and bits.take(1):
        padding, end = bits.take(-bits.at % 8), bits.at // 8 + length
        return not padding and end < len(data) and data[end] == 3  # stored, then an empty last block
    if bits.take(3):  # split into block types
        return 1024 <= length <= 16 * unbroken
    if bits.take(6) and length > 64 * unbroken:
        return False
    # Past the context mode: either a context map follows, or the code of the literals.
    return bool(bits.take(4) >> 2) or _literal_code_holds(bits, len(data))


def _literal_code_holds(bits: _Bits, size: int) -> bool:
    if (skipped := bits.take(2)) == 1:
        return True  # it lists its few symbols outright
    spelling, used = [0] * len(_BROTLI_ORDER), 0
    for symbol in _BROTLI_ORDER[skipped:]:
        length = (0, 4, 3, -1)[bits.take(2)]
        spelling[symbol] = length if length >= 0 else 2 if not bits.take(1) else 5 if bits.take(1) else 1
        if (used := used + (32 >> spelling[symbol] & 31)) >= 32:
            break
    if used != 32:
        return spelling.count(0) == len(spelling) - 1  # every literal has the same length
    count = used = run = before = 0
    last = 8
    while count < 256 and used < _WHOLE_CODE:
        symbol, repeats = bits.take_symbol(spelling), 1
        if symbol >= 16:
            # A repeat straight after its like multiplies it.
            earlier, extra = run * (symbol == before), symbol - 14
            run = (max(0, earlier - 2) << extra) + bits.take(extra) + 3
            repeats = run - earlier
        last, before = symbol if 0 < symbol < 16 else last, symbol
        used += repeats * (_WHOLE_CODE >> last) * (0 < symbol <= 16)
        count += repeats
    return used == _WHOLE_CODE and count <= 256 and bits.at < 8 * size


def _may_be_lz4_block(data: memoryview) -> bool:
    """It is all literals, or its first match points into them."""
    literals, at = data[0] >> 4, 1
    more = literals == 15
    while more and at < len(data):
        literals += data[at]
        more = data[at] == 255
        at += 1
    at += literals
    if data[0] == 0xF0 and 0 <= len(data) - at <= 64:
        return True
    return at + 2 <= len(data) and 0 < data[at] | data[at + 1] << 8 <= literals
