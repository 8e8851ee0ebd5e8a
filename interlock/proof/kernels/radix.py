"""Decodes every likely run of base64, base32, base85, hex or numbers, at every alignment and both ways.

Nearly all of that is noise. What is kept is text, and the places where a container may start.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from interlock.proof.kernels.headless import headless_formats, may_be_deflate
from interlock.proof.kernels.regions import regions
from interlock.proof.kernels.signs import FIRST_MAGIC, Sign, Signs
from interlock.proof.kernels.text import ALNUM, DIGITS, LOWER, UPPER

TELLING, ZERO_GROUP, SKIP, BREAK = 128, 253, 254, 255
ZLIB_MAGIC = FIRST_MAGIC
"""Two bytes turn up by chance too often, so this kind is checked further."""
MIN_TEXT = 8
MIN_LAYER = 12
"""A shorter line, a scrap, may be a piece but cannot hold an encoded one. Most chance text is scraps."""
MAX_LOPSIDED = 256
MIN_TOKEN = 14
MAX_LEAD = 48
"""How far into a token its own punctuation may still precede a compressed stream, as in a URL's path."""
PERIOD = 60

_CHARACTER = rb"[\0\t-\r -~]|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}"
_TEXT = re.compile(b"(?:%s)*+" % _CHARACTER)
_ONE_CHARACTER = re.compile(_CHARACTER)

_Texts: TypeAlias = tuple[bytearray, bytearray]
Packed: TypeAlias = tuple[int, bytes, int, int]
"""A reading, its bytes, an offset in them, and a magic kind or the bits of `headless_formats`."""


class Alphabet(NamedTuple):
    family: int
    """Whose regions it is tried on."""
    base: int
    group: int
    """Symbols that make `width` bytes; 0 for a list of numbers, each one byte."""
    width: int
    shortest: int
    values: bytes
    """For each byte: its value, ZERO_GROUP, SKIP or BREAK. A run needs one value with TELLING added."""


class RadixDecoder:
    def __init__(self, alphabets: tuple[Alphabet, ...], signs: tuple[Sign, ...], /) -> None:
        self._alphabets = alphabets
        self._signs = Signs(signs)

    def decode(self, data: bytes, /) -> tuple[list[tuple[int, int, bytes]], list[Packed]]:
        """Each reading's lines of text (marked 0) and scraps (marked 1), and the possible containers.

        A reading is an alphabet's number times two, plus one if it was read backwards.
        """
        texts: dict[int, _Texts] = {}
        packed: list[Packed] = []
        for reading, decoded, starts in self._decodings(data):
            for at, kind in self._sift(decoded, texts.setdefault(reading, (bytearray(), bytearray()))):
                packed.append((reading, decoded, at, kind))
            for at, unbroken in starts:
                if formats := headless_formats(decoded, at, unbroken):
                    packed.append((reading, decoded, at, formats))
        lines = [
            (reading, scrap, bytes(texts[reading][scrap])) for reading in sorted(texts) for scrap in (0, 1)
        ]
        return [line for line in lines if line[2]], packed

    def _decodings(self, data: bytes) -> Iterator[tuple[int, bytes, list[tuple[int, int]]]]:
        for family, region in regions(data):
            for number, alphabet in enumerate(self._alphabets):
                decode = _decode_groups if alphabet.group else _decode_numbers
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


def _runs(alphabet: Alphabet, region: bytes) -> Iterator[bytes]:
    start = 0
    for values in region.translate(alphabet.values).split(bytes([BREAK])):
        symbols = values.replace(bytes([SKIP]), b"")
        if len(symbols) >= alphabet.shortest and max(symbols) >= TELLING:
            run = region[start : start + len(values)]
            if alphabet.base != 85 or not _is_lopsided(run, len(symbols)):
                yield run
        start += len(values) + 1


def _is_lopsided(run: bytes, count: int) -> bool:
    """Code and timestamps use base85's symbols too, but mostly one class. `z` and `0` spell zeros."""
    lower, upper, digits = (
        len(run) - len(run.translate(None, members)) for members in (LOWER[:-1], UPPER, DIGITS[1:])
    )
    return count <= MAX_LOPSIDED and (
        10 * lower > 6 * count + 15 or 10 * upper > 7 * count + 20 or 10 * digits > 4 * count + 20
    )


def _keep_text(decoded: bytes, floor: int, start: int, text: _Texts) -> int:
    end = match.end() if (match := _TEXT.match(decoded, start)) else start
    length = 1
    while length <= 4 and start - length >= floor:
        if _ONE_CHARACTER.fullmatch(decoded, start - length, start):
            start, length = start - length, 0
        length += 1
    line = decoded[start:end]
    if len(line) > 4 * PERIOD and line[PERIOD : -2 * PERIOD] == line[2 * PERIOD : -PERIOD]:
        line = line[: 2 * PERIOD] + line[-2 * PERIOD :]  # padding decodes to padding, without end
    if len(line) >= MIN_TEXT:
        text[len(line) < MIN_LAYER].extend(line + b"\n")
    return end


def _read_symbols(alphabet: Alphabet, run: bytes) -> tuple[bytes, list[tuple[int, int]]]:
    """The values, and where a compressed stream could begin, with the unbroken length from there."""
    symbols = bytearray()
    starts: list[tuple[int, int]] = []
    pending: list[int] = []
    token, after_mark = 0, True
    for byte, value in zip(run + b"\0", run.translate(alphabet.values) + bytes([SKIP]), strict=True):
        count = len(symbols)
        if value == SKIP:
            for start in pending:
                if not starts or count - start >= MIN_TOKEN:
                    starts.append((start, count - start))
            pending, token, after_mark = [], count, True
            continue
        if count - token <= MAX_LEAD:
            if after_mark:
                pending.append(count)
            after_mark = byte not in ALNUM
        if value == ZERO_GROUP:
            symbols += bytes(5)
        else:
            symbols.append(value & ~TELLING)
    return bytes(symbols), starts


def _decode_groups(alphabet: Alphabet, run: bytes) -> Iterator[tuple[bytes, list[tuple[int, int]]]]:
    base, group, width = alphabet.base, alphabet.group, alphabet.width
    symbols, starts = _read_symbols(alphabet, run)
    for shift in range(group):
        padded = bytes(shift) + symbols + bytes([84 if base == 85 else 0]) * (-(len(symbols) + shift) % group)
        # All groups at once, each in eight bytes of one large number.
        total, spread = 0, bytearray(8 * len(padded) // group)
        for place in range(group):
            spread[7::8] = padded[place::group]
            total = total * base + int.from_bytes(spread)
        wide, decoded = total.to_bytes(len(spread)), bytearray(width * len(padded) // group)
        for place in range(width):
            decoded[place::width] = wide[8 - width + place :: 8]
        cut = -(-shift * width // group)
        yield (
            bytes(decoded[cut : (len(symbols) + shift) * width // group]),
            [
                ((start + shift) // group * width - cut, unbroken * width // group)
                for start, unbroken in starts
                if (start + shift) % group == 0
            ],
        )


def _decode_numbers(alphabet: Alphabet, run: bytes) -> Iterator[tuple[bytes, list[tuple[int, int]]]]:
    lists = [bytearray()]
    for digits in filter(None, run.translate(alphabet.values).split(bytes([SKIP]))):
        number = 0
        for digit in digits:
            number = min(256, number * alphabet.base + (digit & ~TELLING))
        if number < 256:
            lists[-1].append(number)
        elif lists[-1]:
            lists.append(bytearray())
    for numbers in lists:
        yield bytes(numbers), [(offset, len(numbers)) for offset in range(3)]
