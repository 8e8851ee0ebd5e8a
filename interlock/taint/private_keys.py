"""Private keys in PEM armour or PuTTY's format, whole or cut short, however their lines were dressed.

Only a key's private numbers are evidence. The rest is its public half, or the same in every key.
"""

import re
from bisect import bisect_left, bisect_right
from urllib.parse import unquote_to_bytes

from interlock.matching.escapes import from_base64
from interlock.taint.randomness import MIN_LENGTH, looks_random
from interlock.taint.text import Candidate, KeywordReader, Rank, Span, Text, after_gutter, regex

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
    rb"(?<![A-Za-z0-9+/])(?:MI[IG][\w+/]{1,3}(?:IBAAK|IBADAN|AgEAM)|MHcCAQEE|MC4CAQAwBQYDK2V|b3BlbnNzaC1rZXktdjE)"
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
    ranges = _private_ranges(key, complete=closing is not None, pgp=armour[2] == b"PGP ")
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
    _note(text, "private-key", body.start(), 0, runs, _private_ranges(key, complete=False))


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
    text.finds.append(Candidate(start, end, kind, Rank.FORMAT, spans, decoded=((key, ranges),)))


READERS: dict[bytes, KeywordReader] = {
    b"PRIVATE KEY": _read_pem,
    _PUTTY_HEADER: _read_putty,
    **dict.fromkeys(
        (b"IBAAK", b"IBADAN", b"AgEAM", b"MHcCAQEE", b"MC4CAQAw", b"b3BlbnNz"), _read_without_armour
    ),
    b"-----BEGIN%20": _read_percent_encoded,
    b"-----BEGIN+": _read_percent_encoded,
}


_OPENSSH_MAGIC = b"openssh-key-v1\0"
_INTEGER, _OCTETS, _SEQUENCE = 0x02, 0x04, 0x30
_DER_PREAMBLE, _OPENSSH_PREAMBLE = 40, 64
_PUBLIC_FIELDS = {b"ssh-rsa": 2, b"ssh-dss": 4, b"ssh-ed25519": 1}
_PGP_SECRET_PACKETS = (5, 7)
_PGP_PUBLIC_PARTS = {1: "nn", 2: "nn", 3: "nn", 16: "nnn", 17: "nnnn", 18: "sns", 19: "sn", 22: "sn"}
"""By algorithm: `n` is a number with its length in bits, `s` a string with its length in one byte."""


class _UnknownLayoutError(Exception):
    pass


def _private_ranges(key: bytes, *, complete: bool, pgp: bool = False) -> list[Span]:
    """A key that was cut short gives what private bytes it has. With an unknown layout, all count."""
    try:
        if pgp:
            ranges = _pgp(key)
        elif key.startswith(_OPENSSH_MAGIC):
            ranges = _openssh(key)
        else:
            tag, start, end = _der_element(key, 0)
            if tag != _SEQUENCE or end < len(key) - 2 or (complete and end > len(key)):
                raise _UnknownLayoutError
            ranges = _der(key, start, end)
        if complete and (not ranges or ranges[-1][1] > len(key)):
            raise _UnknownLayoutError
    except (_UnknownLayoutError, IndexError, KeyError):
        preamble = (
            _OPENSSH_PREAMBLE if key.startswith(_OPENSSH_MAGIC) else _DER_PREAMBLE * key.startswith(b"0")
        )
        ranges = [(preamble, len(key))]
    return [(start, min(end, len(key))) for start, end in ranges if start < len(key)]


def _der_element(key: bytes, position: int) -> tuple[int, int, int]:
    size, start = key[position + 1], position + 2
    if size > 0x82:
        raise _UnknownLayoutError
    if size & 0x80:
        size, start = int.from_bytes(key[start : start + (size & 0x7F)]), start + (size & 0x7F)
    return key[position], start, start + size


def _der(key: bytes, position: int, end: int, *, wrapped: bool = False) -> list[Span]:
    tags, spans = [], []
    while position < min(end, len(key) - 1):
        tag, start, position = _der_element(key, position)
        tags.append(tag)
        spans.append((start, position))
    if tags[:3] == [_INTEGER, _SEQUENCE, _OCTETS] and not wrapped:  # PKCS #8
        tag, start, end = _der_element(key, spans[2][0])
        return _der(key, start, end, wrapped=True) if tag == _SEQUENCE else [(start, end)]
    if tags[:2] in ([_INTEGER, _OCTETS], [_SEQUENCE, _OCTETS]):  # SEC 1, or encrypted PKCS #8
        return [spans[1]]
    if set(tags) != {_INTEGER}:
        raise _UnknownLayoutError
    is_dsa = len(spans) > 2 and spans[2][1] - spans[2][0] > 8
    return spans[5:] if is_dsa else spans[3:]


def _ssh_strings(key: bytes, position: int, count: int) -> list[Span]:
    spans: list[Span] = []
    while len(spans) < count and position + 4 <= len(key):
        start = position + 4
        position = start + int.from_bytes(key[position:start])
        spans.append((start, position))
    return spans


def _openssh(key: bytes) -> list[Span]:
    cipher, _, options = _ssh_strings(key, len(_OPENSSH_MAGIC), 3)[:3] if len(key) > 64 else ((0, 0),) * 3
    sections = _ssh_strings(key, options[1] + 4, 2)
    if len(sections) < 2 or key[slice(*cipher)] != b"none":
        return sections[1:]
    fields = _ssh_strings(key, sections[1][0] + 8, 7)
    if not fields:
        return []
    algorithm = key[slice(*fields[0])]
    private = fields[1 + _PUBLIC_FIELDS.get(algorithm, 2) :]
    if algorithm == b"ssh-ed25519":  # The seed, and then the public key again.
        return [(start, start + 32) for start, _ in private[:1]]
    return private[: 4 if algorithm == b"ssh-rsa" else 1]


def _pgp(key: bytes) -> list[Span]:
    ranges = []
    position = 0
    while position < len(key) - 6:
        tag, start, position = _pgp_packet(key, position)
        if tag in _PGP_SECRET_PACKETS:
            private = start + 6
            for part in _PGP_PUBLIC_PARTS[key[start + 5]]:
                bits = int.from_bytes(key[private : private + 2])
                private += 2 + (bits + 7) // 8 if part == "n" else 1 + key[private]
            ranges.append((private + 3, position))
    return ranges


def _pgp_packet(key: bytes, position: int) -> tuple[int, int, int]:
    header, first = key[position], key[position + 1]
    if not header & 0x80:
        raise _UnknownLayoutError
    if not header & 0x40:
        start = position + 1 + (1 << (header & 3))
        return header >> 2 & 15, start, start + int.from_bytes(key[position + 1 : start])
    if first < 192:
        start, size = position + 2, first
    elif first < 224:
        start, size = position + 3, (first - 192 << 8) + key[position + 2] + 192
    else:
        start, size = position + 6, int.from_bytes(key[position + 2 : position + 6])
    return header & 63, start, start + size
