"""Encoded and binary data spell `KEY=...` or a vendor's prefix by chance, given enough of it.

A PDF's ASCII85 streams and a notebook's pictures are such data. What is found there is judged by what stands
on either side of it, so a real secret that is merely next to such data still counts.
"""

import string

from interlock.taint.distinct import looks_random
from interlock.taint.lazy import regex
from interlock.taint.text import Find, Rank

SIDE = 64
"""How many bytes on each side are looked at."""
MIN_PUNCTUATION = 6
"""Different marks in a side, quotes and the like of JSON aside. ASCII85 has about eleven, and code few."""

_LINE_BREAK = regex(rb"\r?\n|\\n")
_BASE64 = regex(rb"[\w+/-]++={0,2}")
_SCHEME = regex(rb"[a-z]{3}://")
_NOT_MARKS = (string.ascii_letters + string.digits + "\"':,._-=/\r\n").encode() + bytes(range(128, 256))
_SPELT_NAME = regex(rb"(?i:passw|secret|token|api.?key|_(?:key|pass|pwd))|[A-Z]{3}_[A-Z]{3}")
"""Too long to turn up by chance."""


def is_chance(data: bytes, find: Find) -> bool:
    if find.rank is Rank.FORMAT:
        return _is_inside_base64(data, find.start, find.end)
    if find.rank is Rank.PATTERN or _SPELT_NAME.search(name := find.name.encode()):
        return False
    before, after = data[max(0, find.start - SIDE) : find.start], data[find.end : find.end + SIDE]
    if find.kind == "url-password":
        return _is_dense(before) and _is_dense(after) and not _SCHEME.search(before)
    if find.rank is not Rank.NAME or not name or (at := before.rfind(name)) < 0:
        return False
    if "\ufffd" in data[find.start : find.end].decode(errors="replace"):
        return (before + after).decode(errors="replace").count("\ufffd") > SIDE // 8
    lead = before[:at]
    if len(name) == 1 and _is_dense(lead + after):
        return True
    if lead.endswith(b"\n"):
        return _is_dense(lead) and _is_wrapped(data, find.start - len(before) + at)
    is_quoted = lead[-1:] in b"\"'" and before.startswith(lead[-1:], at + len(name))
    # A stream may start just before the name, or end just behind the value.
    return not is_quoted and not lead.endswith((b" ", b"\t")) and (_is_dense(lead) or _is_dense(after))


def _is_wrapped(data: bytes, line_start: int) -> bool:
    """Whether this line is as long as the two before it, as encoded data's are."""
    width = data.find(b"\n", line_start, line_start + 4 * SIDE) + 1 - line_start
    return SIDE - 4 <= width < line_start / 2 and all(
        data[line_start - 1 - lines * width] == ord("\n") for lines in (1, 2)
    )


def _is_inside_base64(data: bytes, start: int, end: int) -> bool:
    """Of either alphabet. A token in a list has a line to itself, which one there has not."""
    if not (data[max(0, start - 1) : start] + data[end : end + 1]).strip(b" \r\n\"'=,"):
        return False
    sides = (
        _LINE_BREAK.sub(b"", side) for side in (data[max(0, start - SIDE) : start], data[end : end + SIDE])
    )
    return _BASE64.fullmatch(data, start, end) is not None and all(
        len(side) > SIDE // 2 and _BASE64.fullmatch(side.strip(b"\\")) and looks_random(side)
        for side in sides
    )


def _is_dense(side: bytes) -> bool:
    return b" " not in side and len(set(side.translate(None, _NOT_MARKS))) >= MIN_PUNCTUATION
