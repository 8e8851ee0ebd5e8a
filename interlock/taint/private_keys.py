"""Private keys in PEM armour or PuTTY's format, whole or cut short, however their lines were dressed."""

import re
from bisect import bisect_left, bisect_right
from urllib.parse import unquote_to_bytes

from interlock.taint.distinct import MIN_LENGTH, Span, looks_random
from interlock.taint.encodings import from_base64
from interlock.taint.key_layout import private_ranges
from interlock.taint.lazy import regex
from interlock.taint.text import Find, Rank, Reader, Text, after_gutter

MAX_KEY_TEXT = 32 * 1024
"""Of a key that a page break cuts. In one text, a key may be of any length."""
MIN_BODY = 40

_ARMOUR = regex(rb"-{4,5} ?(BEGIN|END) ([A-Z0-9 ]{0,30})PRIVATE KEY(?: BLOCK)? ?-{4,5}")
_PUTTY_HEADER = b"Private-Lines:"
_PUTTY_COUNT = regex(rb" ?\d{1,3}")
_BREAK = regex(rb"\r\n?|\n|(?<!\\)(?:\\++r)?\\++n|&#(?:1[03]|x[AD]);|<br ?/?>")
_ARMOUR_HEADER = regex(rb"\s*(?:Proc-Type|DEK-Info|Version|Comment|Charset):|=[\w+/]{4}\Z")
_CIPHER_HEADERS = regex(rb" Proc-Type: \S{1,20} DEK-Info: \S{1,80}+")
"""As they stand in a key whose line breaks became spaces."""
_PERCENT_ENCODED = regex(rb"[\w%+/=.-]+")
_BODY_LINE = regex(rb"(?:[ \t\"'`,#*>]|\\t)*+([A-Za-z0-9+/=\\ ]*+)[\s\"'`,;+.\\)]*+")
_RUN = regex(rb"[A-Za-z0-9+/]+")
_OPENING = regex(
    rb"(?<![A-Za-z0-9+/])(?:MI[IG][\w+/]{2,3}(?:IBAAK|IBADAN|AgEAM)|MHcCAQEE|MC4CAQAwBQYDK2V|b3BlbnNzaC1rZXktdjE)"
)
"""PKCS 1 and 8, SEC 1, the Edwards curves and OpenSSH."""
_BARE_BODY = regex(
    rb"(?:[A-Za-z0-9+/]{64,76}+(?:\r?\n|\\n) *+(?=[A-Za-z0-9+/]++=*+(?![^\r\n\"'\\])))*+[A-Za-z0-9+/]*+"
)
_BARE_LINE = regex(rb"(?:\\n)?([A-Za-z0-9+/]+)")
_READABLE = regex(rb"[\t\n\r -~]{24}")


def unfinished_key(data: bytes) -> int:
    """Where a key starts that `data` ends in the middle of, or -1."""
    for opening, closing in ((b"-----BEGIN ", b"-----END "), (_PUTTY_HEADER, b"Private-MAC")):
        start = data.rfind(opening, -MAX_KEY_TEXT)
        if start >= 0 and data.find(closing, start) < 0:
            return start
    return -1


def _read_pem(text: Text, start: int, end: int) -> None:
    if text.already_read("key", start):
        return
    data = text.data
    armour = _ARMOUR.search(data, max(0, start - 42), end + 12)
    if not armour or armour.end() <= end:
        return
    if armour[1] == b"END":
        _read_last_lines(text, armour)
        return
    following = _ARMOUR.search(data, armour.end())
    limit = following.start() if following else len(data)
    runs, stopped = _body(text, armour.start(), armour.end(), limit)
    closing = following if following and following[1] == b"END" and not stopped else None
    body = b"".join(data[left:right] for left, right in runs)
    key = _decode(body)
    ranges = private_ranges(key, complete=closing is not None, pgp=armour[2] == b"PGP ")
    _note(text, "private-key", armour.start(), closing.end() if closing else 0, runs, ranges)


def _read_last_lines(text: Text, closing: re.Match[bytes]) -> None:
    """The end of a key whose start was cut off. An RSA key ends in private numbers."""
    runs: list[Span] = []
    end = closing.start() - len(text.lead(closing.start()))
    while end > 0 and len(runs) < 8 and not text.already_read("key", end - 1):
        line = text.lead(end - 1 - text.data.endswith(b"\r\n", 0, end))
        start = end - 1 - text.data.endswith(b"\r\n", 0, end) - len(line)
        run = max(_RUN.finditer(line), key=lambda run: len(run[0]), default=None)
        if not run or (runs and len(run[0]) < 60) or line[run.end() :].strip(b"="):
            break
        runs.insert(0, (start + run.start(), start + run.end()))
        end = start
    if len(runs) > 1 and closing[2] in (b"", b"RSA "):
        _note(text, "private-key", runs[0][0], closing.end(), runs, [(0, MAX_KEY_TEXT)])


def _read_without_armour(text: Text, start: int, _: int) -> None:
    """Settings often hold a key's body alone. Its first bytes say that it is a private one."""
    data = text.data
    if text.already_read("key", start) or not (
        opening := _OPENING.search(data, max(0, start - 12), start + 40)
    ):
        return
    body = _BARE_BODY.match(data, opening.start())
    assert body is not None
    runs = [line.span(1) for line in _BARE_LINE.finditer(data, *body.span())]
    key = _decode(b"".join(data[left:right] for left, right in runs))
    text.mark_read("key", body.end())
    _note(text, "private-key", body.start(), 0, runs, private_ranges(key, complete=False))


def _read_percent_encoded(text: Text, start: int, _: int) -> None:
    if not text.already_read("encoded key", start) and (key := _PERCENT_ENCODED.match(text.data, start)):
        text.mark_read("encoded key", key.end())
        text.inner[unquote_to_bytes(key[0].replace(b"+", b" "))] = None


def _read_putty(text: Text, start: int, end: int) -> None:
    if text.already_read("key", start) or not (count := _PUTTY_COUNT.match(text.data, end)):
        return
    limit = len(text.data)
    following = text.data.find(_PUTTY_HEADER, end, limit)
    runs, _ = _body(text, start, count.end(), limit if following < 0 else following)
    # The first four bytes give a length.
    _note(text, "putty-key", start, 0, runs, [(4, limit)])


def _body(text: Text, header: int, position: int, limit: int) -> tuple[list[Span], bool]:
    """The runs of base64, and whether something else came before `limit`."""
    data = text.data
    lead = _BREAK.split(text.lead(header))[-1]
    dressed = after_gutter(lead, 0) > 0
    signed = lead.endswith((b"+", b"-"))
    limit = min(limit, len(data))
    runs: list[Span] = []
    first = True
    while position < limit:
        line_break = _BREAK.search(data, position, limit)
        end = line_break.start() if line_break else limit
        if dressed and not first:
            content = min(after_gutter(data, position), end)
            position = content - (not signed and data.endswith(b"+", position, content))
        if cipher := _CIPHER_HEADERS.match(data, position, end):
            position = cipher.end()
        if not _ARMOUR_HEADER.match(data, position, end):
            line = _BODY_LINE.fullmatch(data, position, end)
            found = (
                [run.span() for run in _RUN.finditer(data, *line.span(1)) if run[0] != b"+"] if line else []
            )
            if line is None or (b" " in line[1].strip() and not looks_random(line[1])):
                return _without_last_words(data, runs), True
            runs += found
        position, first = line_break.end() if line_break else limit, False
    return (runs if limit < len(data) else _without_last_words(data, runs)), False


def _without_last_words(data: bytes, runs: list[Span]) -> list[Span]:
    while runs and not looks_random(data[slice(*runs[-1])], 2):
        runs.pop()
    return runs


def _decode(body: bytes) -> bytes:
    return from_base64(body[:-1] if len(body) % 4 == 1 else body)


def _note(text: Text, kind: str, start: int, end: int, runs: list[Span], ranges: list[Span]) -> None:
    """Carry the private ranges of the decoded key over to the text as it stands."""
    body = b"".join(text.data[left:right] for left, right in runs)
    if len(body) < MIN_BODY or not looks_random(body):
        return
    end = end or runs[-1][1]
    text.mark_read("key", end)
    key = _decode(body)
    ranges = [(left, min(right, len(key))) for left, right in ranges]
    # Text in a key's clothes: the base64 of ordinary words must not become a secret.
    ranges = [
        (left, right)
        for left, right in ranges
        if right - left >= MIN_LENGTH and not _READABLE.search(key, left, right)
    ]
    spans = []
    offset = 0
    in_order = sorted(ranges)
    starts, ends = [low for low, _ in in_order], [high for _, high in in_order]
    for left, right in runs:
        first, last = offset * 3 // 4, (offset + right - left) * 3 // 4
        for low, high in in_order[bisect_left(ends, first) : bisect_right(starts, last)]:
            span = (max(left, left - offset - (-low * 4 // 3)), min(right, left - offset + high * 4 // 3))
            if span[1] - span[0] >= MIN_LENGTH:
                spans.append(span)
        offset += right - left
    text.finds.append(Find(start, end, kind, Rank.FORMAT, spans, decoded=((key, ranges),)))


READERS: dict[bytes, Reader] = {
    b"PRIVATE KEY": _read_pem,
    _PUTTY_HEADER: _read_putty,
    **dict.fromkeys(
        (b"IBAAK", b"IBADAN", b"AgEAM", b"MHcCAQEE", b"MC4CAQAw", b"b3BlbnNz"), _read_without_armour
    ),
    b"-----BEGIN%20": _read_percent_encoded,
    b"-----BEGIN+": _read_percent_encoded,
}
