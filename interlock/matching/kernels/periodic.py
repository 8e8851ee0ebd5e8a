"""Takes out a separator that recurs at a fixed distance, even one that the text between also uses."""

import re
from itertools import pairwise

from interlock.matching.kernels.text import ALNUM

SHORT_TEXT = 2048
MAX_PERIOD = 132
SHORT_PERIOD = 10
"""Longer groups with a space in them are lines of text that happen to be equally long."""
LONG_WORD = 7
MAX_ROW = 24
MIN_ROWS = 3
"""Short groups may be rows with a label or a number, as in `3. abc`. So many tell which columns those are."""
MIN_PAYLOAD = 8
MAX_OVERLAP = 256
BINARY_REPEATS = 3
"""Between groups of binary data, fewer equal gaps than this are chance."""
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x1f]")
_WORD = re.compile(rb"[a-z]+")
_SPACE, _LINE_FEED = b" \n"
_CANDIDATE = re.compile(rb"([^0-9A-Za-z\xc0-\xff])\1*")
"""A doubled separator counts once."""


def without_separators(data: bytes, /) -> tuple[bytes, bytes]:
    """The joined groups, a line for each stretch: those that NUL did not separate, and those that it did."""
    joined = bytearray(), bytearray()
    last, gaps, repeats = [0] * 256, [0] * 256, [0] * 256
    done, needed_spaces = 0, 6 if len(data) > SHORT_TEXT else 4
    for candidate in _CANDIDATE.finditer(data):
        at, byte = candidate.start(), candidate[1][0]
        if not at:
            continue
        gap = at - last[byte]
        count = repeats[byte] = repeats[byte] + 1 if gap == gaps[byte] else 0
        last[byte], gaps[byte] = at, gap
        if count < (1 if byte < 0x80 else 2) or not 2 <= gap <= MAX_PERIOD or at <= done:
            continue
        # At a distance of 2, the text's own spaces run into the separators and cut the count short.
        if byte == _SPACE and count < (2 if gap == 2 else needed_spaces - 2 * (gap >= LONG_WORD)):
            continue
        is_row = byte == _LINE_FEED and gap <= MAX_ROW and count >= MIN_ROWS - 1
        if gap > SHORT_PERIOD and not is_row and _SPACE in data[at - gap + 2 : at - 1]:
            continue
        if count < BINARY_REPEATS and _CONTROL.search(data, at - gap + 1, at):
            continue
        # Binary data is full of short periods. It must not come out larger than it went in.
        spare = at + MAX_OVERLAP - len(joined[0]) - len(joined[1])
        if spare > 0:
            floor = max(0, done - min(spare, MAX_OVERLAP))
            done = _join_groups(data, at, gap, floor, joined[byte == 0]) or done
    return bytes(joined[0]), bytes(joined[1])


def _join_groups(data: bytes, at: int, period: int, floor: int, joined: bytearray) -> int:
    first = last = at
    while first >= floor + period and data[first - period] == data[at]:
        first -= period
    while last + period < len(data) and data[last + period] == data[at]:
        last += period
    if last - first < 2 * period:
        return 0
    left = right = 0  # the separator's other bytes
    while left + 2 < period and _is_constant(data[first + period - left - 1 : last - left : period]):
        left += 1
    while left + right + 2 < period and _is_constant(data[first + right + 1 : last : period]):
        right += 1
    group = period - 1 - left - right
    if ((last - first) // period + 2) * group >= MIN_PAYLOAD:
        joined += data[max(0, first - left - group) : max(0, first - left)]
        # The end of a longer word is likely no group, and would hide where a headerless stream starts.
        if first - left > group and _WORD.fullmatch(data, first - left - group - 1, first - left):
            joined += b"\n"
        for start in range(first + right + 1, last + right + 2, period):
            joined += data[start : start + group]
        joined += b"\n"
        if period <= MAX_ROW and last - first >= MIN_ROWS * period:
            joined += _without_labels(data, first + right + 1, last, period, group)
    return last


def _without_labels(data: bytes, start: int, end: int, period: int, group: int) -> bytes:
    """The groups again, less their constant and counting columns. Empty if that is all or none of them."""
    edge = period * (end - start > (MIN_ROWS + 1) * period)  # the text beside the rows may fit by chance
    kept = [at for at in range(group) if not _is_label(data[start + edge + at : end - edge : period])]
    if len(kept) in (0, group):
        return b""
    places = (row + column for row in range(start - period, end + period, period) for column in kept)
    return bytes(data[at] for at in places if 0 <= at < len(data)) + b"\n"


def _is_label(column: bytes) -> bool:
    if column.count(column[0]) == len(column):
        return True
    digits = column.replace(b" ", b"0")
    return digits.isdigit() and all((after - before) % 10 <= 1 for before, after in pairwise(digits))


def _is_constant(column: bytes) -> bool:
    return column[0] not in ALNUM and column.count(column[0]) == len(column)
