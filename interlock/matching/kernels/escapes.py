"""The stretches of a text that hold escapes, and the commonest kind of escape undone."""

import re

from interlock.matching.kernels.signs import FIRST_MAGIC
from interlock.matching.kernels.text import ALNUM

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
