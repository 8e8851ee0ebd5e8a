"""The parts of a text that are worth decoding, so that radix.py need not decode it all."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise

from interlock.native import text

# Tells tokens that could spell binary data from words, names, numbers and paths.
#
# Encoded binary data is uniformly random. Each pair of neighbours scores how much likelier it is in source
# code, logs and JSON than in noise, and a token is passed over only if every window of it scores well.

WINDOW = 12
"""Pairs in the shortest token that can hold a compressed secret."""
HONEST_SCORE = 6
_MEMBERS = (
    b"ae",
    b"bcdf",
    b"iou",
    b"ghlmnprst",
    b"jkqvwxyz",
    text.UPPER,
    text.DIGITS,
    b"\"'(),-./:=[]_",
    b"!#$%&*+;<>?@\\^`{|}~",
)
UNSCORED = len(_MEMBERS)
KINDS = bytes(
    next((kind for kind, members in enumerate(_MEMBERS) if byte in members), UNSCORED) for byte in range(256)
)
GAINS = (
    (2, 4, -2, 5, 0, -8, -4, -1, -8),
    (6, 1, 5, 2, -2, -6, -1, 1, -8),
    (4, 3, 3, 6, -2, -8, -8, -6, -8),
    (8, 2, 5, 3, -3, -8, -8, 1, -8),
    (7, -1, 6, 3, -5, -8, -6, 1, -8),
    (3, -6, 2, 1, -4, 2, 0, 0, -8),
    (1, 1, -8, -8, -8, -3, 5, 1, -8),
    (2, 3, 1, 2, -4, -4, 2, 3, -8),
    (0, 0, -2, 1, -2, -6, -3, 0, 3),
)
"""In half bits, by the kinds of the first and the second byte."""


def looks_random(token: bytes) -> bool:
    kinds = token.translate(KINDS).replace(bytes([UNSCORED]), b"")
    totals = list(accumulate((GAINS[left][right] for left, right in pairwise(kinds)), initial=0))
    return any(end - start < HONEST_SCORE for start, end in zip(totals, totals[WINDOW:], strict=False))


# A window of 64 bytes moves in steps of 32, with one bit per byte for each class of byte. What could spell
# binary data is decoded in full. Every other token that is long enough gets a glance (see radix.py).

FAMILIES = BASE64, BASE32, BASE85, DIGITS = range(4)
GLANCED = BASE64, BASE32, BASE85
STEP = 32
MAX_REACH = 64
MAX_GAP = 16
NO_WORD = 64
"""Base64 of other scripts can score as honest, but honest tokens are seldom this long."""
LONG_TOKEN = 256
"""Encoded binary data of this length has digits in it."""
LONG_REGION = 192
SHORTEST_BASE32 = 16
REPEAT = 40
"""A region goes on through text that repeats at this distance, as an encoded run of one byte does."""

_ALL = (1 << 2 * STEP) - 1
_HALF = (1 << STEP) - 1
_ALPHABET64 = text.ALNUM + b"+/-_"
_GRAPHIC = text.between(33, 126)
_CLASSES = [
    bytes(b"01"[byte in members] for byte in range(256))
    for members in (
        text.UPPER,
        text.LOWER,
        text.DIGITS,
        _ALPHABET64,
        _GRAPHIC,
        b"234567",
        b"ghijklmtuvwxyzGHIJKLMTUVWXYZ",  # no hex digits, with or without rot13
        b"\r\n",
    )
]
_JOINS = [members + b"\r\n" for members in (_ALPHABET64, text.ALNUM, _GRAPHIC, text.ALNUM)]


def regions(data: bytes) -> Iterator[tuple[int, list[bytes], bytes]]:
    """Each family, its regions widened to whole tokens, and its other tokens end to end."""
    marks = ["".join(f"{row:0{STEP}b}"[::-1] for row in rows)[: len(data)] for rows in _mark(data)]
    for family in FAMILIES:
        spans = _widened(data, marks[family], family)
        tokens = _uncovered(marks[len(FAMILIES) + family], spans, family) if family in GLANCED else ()
        yield (
            family,
            [data[start:end] for start, end in spans],
            b"".join(data[start:end] for start, end in tokens),
        )


def _uncovered(marks: str, spans: list[tuple[int, int]], family: int) -> Iterator[tuple[int, int]]:
    """A token that a region covers in part is taken whole, unless the region is sure to hold all its text."""
    ends = [end for _, end in spans]
    for start, end in _marked(marks):
        touching = spans[bisect_right(ends, start) : bisect_left(spans, (end,))]
        if touching and touching[0][0] <= start and end <= touching[0][1]:
            continue
        at = start
        for first, last in touching:
            if family != BASE85 and last - first >= LONG_REGION:
                yield at, max(at, first)
                at = min(last, end)
        yield at, end


def _marked(marks: str) -> Iterator[tuple[int, int]]:
    return (stretch.span() for stretch in re.finditer("1+", marks))


def _may_be_binary(token: bytes, family: int) -> bool:
    needs_digit = family == DIGITS or (len(token) >= LONG_TOKEN and family != BASE85)
    if needs_digit and token.translate(None, text.DIGITS) == token:
        return False
    if family == BASE64 and len(token) >= NO_WORD:
        return True
    return len(token) >= SHORTEST_BASE32 if family == BASE32 else family == DIGITS or looks_random(token)


def _widened(data: bytes, marks: str, family: int) -> list[tuple[int, int]]:
    """Only base64 is followed to the end of its token: to base85, compact code is one endless token."""
    spans: list[tuple[int, int]] = []
    joins, reach = _JOINS[family], len(data) if family == BASE64 else MAX_REACH
    for first, last in _marked(marks):
        start, end = spans[-1] if spans else (0, 0)
        if not _may_be_binary(data[first:last], family):
            continue
        if spans and first <= end + MAX_GAP:
            spans.pop()
        else:
            lead = data[max(end, first - reach) : first]
            start = first - len(lead) + len(lead.rstrip(joins))
        end = max(end, last)
        while end < min(len(data), last + reach) and data[end] in joins:
            end += 1
        spans.append((start, end))
    return spans


def _mark(data: bytes) -> list[list[int]]:
    steps = max(2, -(-len(data) // STEP))
    marks = [[0] * steps for _ in (*FAMILIES, *GLANCED)]
    classes = [data.translate(table) for table in _CLASSES]
    for step in range(1, steps):
        at = step * STEP
        masks = [int(b"0" + bits[at - STEP : at + STEP][::-1], 2) for bits in classes]
        for rows, window in zip(marks, _judge_window(masks), strict=True):
            rows[step - 1] |= window & _HALF
            rows[step] = window >> STEP
        if step > 1 and masks[4] >> STEP and data[at : at + STEP] == data[at - REPEAT : at - REPEAT + STEP]:
            for rows in marks[: len(FAMILIES)]:
                if rows[step - 1] | rows[step - 2]:
                    rows[step - 1] = rows[step] = _HALF
    return marks


def _judge_window(masks: list[int]) -> tuple[int, ...]:
    """The marks of each family, then those of each that is glanced at."""
    upper, lower, digit, alphabet64, graphic, digit32, not_hex, breaks = masks
    uppers, lowers = upper.bit_count(), lower.bit_count()
    in_capital_words = (upper & upper >> 1 & upper >> 2 & upper >> 3).bit_count()
    spaced64 = uppers >= 12 and lowers >= 6 and 5 * in_capital_words < 2 * uppers
    tokens64 = _ALL if spaced64 else _runs(alphabet64 | breaks, 11)
    tokens32 = _runs(upper | digit32, 13) | _runs(lower | digit32, 13)
    if uppers >= 24 and lowers < 12:
        tokens32 = _ALL
    tokens85 = _runs(graphic, 10)
    digits = _runs(~not_hex & _ALL, 16) if digit.bit_count() >= 8 else 0
    base64 = tokens64 if tokens64 & upper else 0
    few_marks = uppers >= 16 + 3 * (tokens85 & ~alphabet64).bit_count()  # base85 is full of punctuation
    base85 = 0 if few_marks or alphabet64.bit_count() > 60 or not tokens85 & (upper | digit) else tokens85
    # Even a few odd capitals may be a short secret with separators put in.
    odd_case = upper & (lower | digit) << 1 | lower & upper << 1 & upper << 2
    glanced64 = _ALL if uppers - in_capital_words >= 8 or odd_case.bit_count() >= 2 else tokens64
    return base64, tokens32, base85, digits, glanced64, _ALL if uppers >= 9 else tokens32, tokens85


def _runs(bits: int, length: int) -> int:
    """The bits that lie in runs of at least `length` (9 to 16)."""
    shifts = 1, 2, 4, length - 8
    for shift in shifts:
        bits &= bits >> shift
    if bits:
        for shift in shifts:
            bits |= bits << shift
    return bits
