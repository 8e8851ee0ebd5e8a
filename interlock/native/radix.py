"""Base64 and its like: from symbols to bytes, a glance at ordinary tokens, and the decoder."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from interlock.native.regions import regions
from interlock.native.signs import FIRST_MAGIC, Sign, Signs, headless_formats, may_be_deflate
from interlock.native.text import ALNUM

# Turns a run of symbols into bytes, at each alignment.

TELLING, ZERO_GROUP, SKIP, BREAK = 128, 253, 254, 255
MIN_TOKEN = 14
MAX_LEAD = 48
"""How far into a token its own punctuation may still precede a compressed stream, as in a URL's path."""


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
    glanced: bool = False
    """It and the next alphabet, its rot13, are also tried on tokens outside the regions."""


def convert(alphabet: Alphabet, symbols: bytes) -> bytes:
    base, group, width = alphabet.base, alphabet.group, alphabet.width
    padded = symbols + bytes([84 if base == 85 else 0]) * (-len(symbols) % group)
    # All groups at once, each in eight bytes of one large number.
    total, spread = 0, bytearray(8 * len(padded) // group)
    for place in range(group):
        spread[7::8] = padded[place::group]
        total = total * base + int.from_bytes(spread)
    wide, decoded = total.to_bytes(len(spread)), bytearray(width * len(padded) // group)
    for place in range(width):
        decoded[place::width] = wide[8 - width + place :: 8]
    return bytes(decoded[: len(symbols) * width // group])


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


def decode_groups(alphabet: Alphabet, run: bytes) -> Iterator[tuple[bytes, list[tuple[int, int]]]]:
    group, width = alphabet.group, alphabet.width
    symbols, starts = _read_symbols(alphabet, run)
    for shift in range(group):
        cut = -(-shift * width // group)
        yield (
            convert(alphabet, bytes(shift) + symbols)[cut:],
            [
                ((start + shift) // group * width - cut, unbroken * width // group)
                for start, unbroken in starts
                if (start + shift) % group == 0
            ],
        )


def decode_numbers(alphabet: Alphabet, run: bytes) -> Iterator[tuple[bytes, list[tuple[int, int]]]]:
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


# A look at tokens that read as words or code, for plain ASCII only.
#
# A short secret in base64 or base85 can look like any name, so no token is passed over on its looks.

MIN_TEXT = 8
_ASCII = re.compile(rb"[\0\t-\r -~]{%d,}" % MIN_TEXT)
_SYMBOLS = re.compile(b"[^%s]+" % bytes([ZERO_GROUP, BREAK]))
_PLAIN = bytes(value & ~TELLING for value in range(256))


def glance(alphabet: Alphabet, tokens: bytes, backwards: bool) -> list[bytes]:
    """The lines of text that have MIN_TEXT bytes from the start of a group, in the order of the tokens."""
    group, width = alphabet.group, alphabet.width
    values = tokens.translate(alphabet.values).replace(bytes([SKIP]), b"")
    lines = []
    for run in _SYMBOLS.finditer(values[::-1] if backwards else values):
        for shift in range(group if len(run[0]) > MIN_TEXT else 0):
            for line in _ASCII.finditer(convert(alphabet, run[0][shift:].translate(_PLAIN))):
                first, last = -(-line.start() // width), (line.end() - MIN_TEXT) // width
                if first <= last:
                    at = run.start() + shift + group * (last if backwards else first)
                    lines.append((-at if backwards else at, line[0]))
    return [line for _, line in sorted(lines)]


# Decodes every likely run of base64, base32, base85, hex or numbers, at every alignment and both ways.
#
# Nearly all of that is noise. What is kept is text, and the places where a container may start.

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
