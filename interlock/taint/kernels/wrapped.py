"""Find the parts of a text that wrap another text."""

import re

from interlock.taint.kernels.cue import NAME_BYTES

_IN_BASE64 = bytes(code in NAME_BYTES.replace(b".", b"+/") for code in range(256))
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
