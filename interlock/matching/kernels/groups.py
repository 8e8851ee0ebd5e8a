"""Turns a run of symbols into bytes, at each alignment."""

from collections.abc import Iterator
from typing import NamedTuple

from interlock.matching.kernels.text import ALNUM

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
