"""What a sender puts among a secret's bytes, taken out again: escapes, quoting and separators."""

import re
from itertools import pairwise

from interlock.native.signs import FIRST_MAGIC
from interlock.native.text import ALNUM

# The stretches of a text that hold escapes, and the commonest kind of escape undone.

MARGIN = 72
"""The text kept on each side of an escape. It then widens to the end of any encoded token there."""
_TOKEN_BYTES = ALNUM + b"+/=_-\r\n"
_TOKEN = re.compile(b"[%s]*" % re.escape(_TOKEN_BYTES))
_NUMERIC = re.compile(
    rb"((?:\\x[0-9a-fA-F]{2})+)|((?:\\u[0-9a-fA-F]{4})+)|\\U([0-9a-fA-F]{8})"
    rb"|\\[ux]\{([0-9a-fA-F]{1,6})\}|\\([0-3][0-7]{2})"
)
_SIMPLE = [
    (b"\\" + bytes([name]), bytes([byte])) for name, byte in zip(b"nrt\"'/bf", b"\n\r\t\"'/\b\f", strict=True)
]


def escaped_stretches(data: bytes, clusters: list[tuple[int, int, int]], /) -> dict[int, list[bytes]]:
    """By kind of sign, the text round its clusters. Stretches that touch are joined."""
    ranges: dict[int, list[list[int]]] = {}
    for kind, first, last in clusters:
        if kind >= FIRST_MAGIC:
            continue
        known = ranges.setdefault(kind, [])
        floor = known[-1][1] if known else 0
        if last + MARGIN <= floor:
            continue
        start, end = _token_start(data, first - MARGIN, floor), _token_end(data, last + MARGIN)
        if known and start <= floor:
            known[-1][1] = end
        else:
            known.append([start, end])
    return {kind: [data[start:end] for start, end in known] for kind, known in ranges.items()}


def _token_start(data: bytes, at: int, floor: int) -> int:
    step = 64
    while at > floor:
        lead = data[max(floor, at - step) : at]
        rest = len(lead.rstrip(_TOKEN_BYTES))
        at, step = at - len(lead) + rest, step * 4
        if rest:
            break
    return max(at, floor)


def _token_end(data: bytes, at: int) -> int:
    return token.end() if (token := _TOKEN.match(data, at)) else at


def character(code: int) -> bytes:
    """A small code is a byte, as when binary data is escaped."""
    return bytes([code]) if code < 256 else chr(min(code, 0x10FFFF)).encode("utf-8", "surrogatepass")


def undo_backslashes(text: bytes, /) -> bytes:
    if b"\\\\" in text:
        parts = text.split(b"\\\\")
        return b"\\".join([undo_backslashes(part) if b"\\" in part else part for part in parts])
    for escape, byte in _SIMPLE:
        text = text.replace(escape, byte)
    return _NUMERIC.sub(_numeric, text) if b"\\" in text else text


def _numeric(match: re.Match[bytes]) -> bytes:
    if match[1]:
        return bytes.fromhex(match[1].replace(b"\\x", b"").decode())
    if match[2]:
        units = bytes.fromhex(match[2].replace(b"\\u", b"").decode())
        return units.decode("utf-16-be", "surrogatepass").encode("utf-8", "surrogatepass")
    return character(int(match[5], 8) if match[5] else int(match[3] or match[4], 16))


# Find the parts of a text that wrap another text.

_IN_BASE64 = bytes(code in ALNUM + b"+/-_" for code in range(256))
_ESCAPE_IN_LINE = re.compile(rb"\\[n\"'/u][^\n]*")
_STRING_OPENING = re.compile(rb"\": ?\"|\A\[[\"']")
_ESCAPE = re.compile(
    rb"\\(?:u((?i:d[89ab][0-9a-f]{2}))\\u((?i:d[c-f][0-9a-f]{2}))|u([0-9a-fA-F]{4})|([nrt\"'/\\]))"
)
_ESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t"}


def base64_starts(data: bytes, least: int, /) -> list[int]:
    """Where each run of at least `least` bytes of either base64 alphabet starts."""
    marks, wanted = data.translate(_IN_BASE64) + b"\0", b"\1" * least
    starts = []
    end = 0
    while (start := marks.find(wanted, end)) >= 0:
        starts.append(start)
        end = marks.find(b"\0", start)
    return starts


def escaped_lines(data: bytes, /) -> bytes:
    """The lines that may hold a quoted document, with a break where a JSON string opens."""
    lines = [
        data[data.rfind(b"\n", 0, rest.start()) + 1 : rest.end()] for rest in _ESCAPE_IN_LINE.finditer(data)
    ]
    return _STRING_OPENING.sub(b"\n", b"\n".join(lines))


def unescape(text: bytes, /) -> bytes:
    """One level of the escapes that JSON and Python's `repr` write."""
    return _ESCAPE.sub(_meaning, text)


def _meaning(escape: re.Match[bytes]) -> bytes:
    high, low, unit, letter = escape.groups()
    if letter:
        return _ESCAPED.get(letter, letter)
    units = bytes.fromhex((unit or high + low).decode())
    return units.decode("utf-16-be", "surrogatepass").encode("utf-8", "surrogatepass")


# Takes out a separator that recurs at a fixed distance, even one that the text between also uses.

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
