"""A record as a line of the chain.

    {"audit":1,"seq":7,"prev":"<hash of record 6>",<the record's own fields>,"hash":"<hash>"}

The hash is SHA-256 over the line's bytes up to `,"hash"`, so checking it needs no canonical form of JSON.
"""

import json
import re
from hashlib import sha256

import msgspec
from msgspec import Struct

from interlock.audit.records import Record

FORMAT_VERSION = 1
_OPENING = re.compile(rb'\{"audit":(\d{1,9}),"seq":(\d{1,18}),"prev":"([0-9a-f]{64})",')
_CLOSING = re.compile(rb',"hash":"([0-9a-f]{64})"\}')
_CLOSING_LENGTH = len(b',"hash":""}') + 64
_FRESH_HASH = sha256()
"""OpenSSL copies a context faster than it sets one up."""
_encode = msgspec.json.Encoder().encode


class Link(Struct, frozen=True):
    seq: int
    hash: str
    prev: str = ""
    version: int = FORMAT_VERSION


GENESIS = Link(0, "0" * 64)


def next_line(head: Link, record: Record) -> tuple[bytes, Link]:
    try:
        fields = _encode(record)
    except UnicodeEncodeError:
        # A lone surrogate is not text, and other readers of the log would choke on it.
        text = json.dumps(msgspec.to_builtins(record), ensure_ascii=False, separators=(",", ":"))
        fields = text.encode("utf-8", "replace")
    return _chained(head, fields[1:-1])


def copied_line(head: Link, line: bytes) -> tuple[bytes, Link]:
    """An intact line of another chain as the next of this one. `was` is the hash that it had there."""
    fields = _OPENING.sub(b"", line[:-_CLOSING_LENGTH], 1)
    return _chained(head, b'%b,"was":"%b"' % (fields, line[-66:-2]))


def _chained(head: Link, fields: bytes) -> tuple[bytes, Link]:
    seq = head.seq + 1
    hashed = b'{"audit":%d,"seq":%d,"prev":"%b",%b' % (FORMAT_VERSION, seq, head.hash.encode(), fields)
    hasher = _FRESH_HASH.copy()
    hasher.update(hashed)
    digest = hasher.hexdigest()
    return b'%b,"hash":"%b"}\n' % (hashed, digest.encode()), Link(seq, digest, head.hash)


def intact_link(line: bytes) -> Link | None:
    """The link that `line`, without its line ending, is. None unless its hash is right."""
    opening, closing = _OPENING.match(line), _CLOSING.fullmatch(line[-_CLOSING_LENGTH:])
    if not opening or not closing or sha256(line[:-_CLOSING_LENGTH]).hexdigest().encode() != closing[1]:
        return None
    return Link(int(opening[2]), closing[1].decode(), opening[3].decode(), int(opening[1]))


def is_cut_off(line: bytes) -> bool:
    """Whether a crash could have left this: the start of a line, and not a whole one that was altered."""
    return line[:9] == b'{"audit":'[: len(line)] and not _CLOSING.search(line)
