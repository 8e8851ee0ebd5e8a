"""Decodes every likely run of base64, base32, base85, hex or numbers, at every alignment and both ways.

Nearly all of that is noise. What is kept is text, and the places where a container may start.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TypeAlias

from interlock.matching.kernels.glance import MIN_TEXT, glance
from interlock.matching.kernels.groups import (
    BREAK,
    SKIP,
    TELLING,
    ZERO_GROUP,
    Alphabet,
    decode_groups,
    decode_numbers,
)
from interlock.matching.kernels.headless import headless_formats, may_be_deflate
from interlock.matching.kernels.regions import regions
from interlock.matching.kernels.signs import FIRST_MAGIC, Sign, Signs

ZLIB_MAGIC = FIRST_MAGIC
"""Two bytes turn up by chance too often, so this kind is checked further."""
MIN_LAYER = 12
"""A shorter line, a scrap, may be a piece but cannot hold an encoded one. Most chance text is scraps."""
PERIOD = 60

_CHARACTER = rb"[\0\t-\r -~]|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}"
_TEXT = re.compile(b"(?:%s)*+" % _CHARACTER)
_ONE_CHARACTER = re.compile(_CHARACTER)

_Texts: TypeAlias = tuple[bytearray, bytearray]
Packed: TypeAlias = tuple[int, bytes, int, int]
"""A reading, its bytes, an offset in them, and a magic kind or the bits of `headless_formats`."""
Decoded: TypeAlias = tuple[list[tuple[int, bytes]], list[tuple[int, bytes]], list[Packed]]


class RadixDecoder:
    def __init__(self, alphabets: tuple[Alphabet, ...], signs: tuple[Sign, ...], /) -> None:
        self._alphabets = alphabets
        self._signs = Signs(signs)

    def decode(self, data: bytes, /) -> Decoded:
        """Each reading's lines of text, each reading's scraps, and the possible containers.

        A reading is an alphabet's number times two, plus one if it was read backwards.
        """
        texts: defaultdict[int, _Texts] = defaultdict(lambda: (bytearray(), bytearray()))
        packed: list[Packed] = []
        for family, found, tokens in regions(data):
            for reading, decoded, starts in self._decodings(family, found):
                packed += [(reading, decoded, at, kind) for at, kind in self._sift(decoded, texts[reading])]
                for at, unbroken in starts:
                    if formats := headless_formats(decoded, at, unbroken):
                        packed.append((reading, decoded, at, formats))
            for number, alphabet in enumerate(self._alphabets):
                if alphabet.glanced and alphabet.family == family and _is_told(alphabet, tokens):
                    for reading in range(2 * number, 2 * number + 4):
                        for line in glance(self._alphabets[reading // 2], tokens, bool(reading % 2)):
                            _keep_line(line, texts[reading])
        lines, scraps = (
            [(reading, bytes(texts[reading][size])) for reading in sorted(texts) if texts[reading][size]]
            for size in (0, 1)
        )
        return lines, scraps, packed

    def _decodings(
        self, family: int, found: list[bytes]
    ) -> Iterator[tuple[int, bytes, list[tuple[int, int]]]]:
        for region in found:
            for number, alphabet in enumerate(self._alphabets):
                decode = decode_groups if alphabet.group else decode_numbers
                for run in _runs(alphabet, region) if alphabet.family == family else ():
                    for backwards in (0, 1):
                        for decoded, starts in decode(alphabet, run[::-1] if backwards else run):
                            if len(decoded) >= MIN_TEXT:
                                yield 2 * number + backwards, decoded, starts

    def _sift(self, decoded: bytes, text: _Texts) -> Iterator[tuple[int, int]]:
        text_end = 0
        for at in self._signs.starts(decoded):
            for kind in self._signs.kinds_at(decoded, at):
                if kind < FIRST_MAGIC:
                    if at >= text_end:
                        text_end = _keep_text(decoded, text_end, at, text)
                elif kind != ZLIB_MAGIC or may_be_deflate(memoryview(decoded)[at + 2 :]):
                    yield at, kind


def _is_told(alphabet: Alphabet, tokens: bytes) -> bool:
    """Without its own two marks, URL-safe base64 reads as the plain one does."""
    return alphabet.base == 85 or any(
        TELLING <= value < ZERO_GROUP for value in tokens.translate(alphabet.values)
    )


def _runs(alphabet: Alphabet, region: bytes) -> Iterator[bytes]:
    start = 0
    for values in region.translate(alphabet.values).split(bytes([BREAK])):
        symbols = values.replace(bytes([SKIP]), b"")
        if len(symbols) >= alphabet.shortest and max(symbols) >= TELLING:
            yield region[start : start + len(values)]
        start += len(values) + 1


def _keep_text(decoded: bytes, floor: int, start: int, text: _Texts) -> int:
    end = match.end() if (match := _TEXT.match(decoded, start)) else start
    length = 1
    while length <= 4 and start - length >= floor:
        if _ONE_CHARACTER.fullmatch(decoded, start - length, start):
            start, length = start - length, 0
        length += 1
    _keep_line(decoded[start:end], text)
    return end


def _keep_line(line: bytes, text: _Texts) -> None:
    if len(line) > 4 * PERIOD and line[PERIOD : -2 * PERIOD] == line[2 * PERIOD : -PERIOD]:
        line = line[: 2 * PERIOD] + line[-2 * PERIOD :]  # padding decodes to padding, without end
    if len(line) >= MIN_TEXT:
        text[len(line) < MIN_LAYER].extend(line + b"\n")
