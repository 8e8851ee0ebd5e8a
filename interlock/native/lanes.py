"""A secret sent a few bytes at a time: lanes of like values, and the columns that vary along them."""

import base64
import binascii
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote_to_bytes

from interlock.native.message import NUMBER
from interlock.native.text import ALNUM, DIGITS

# Sorts values into lanes, which hold those that could be one sender's series.
#
# Short values share a lane by their key or size, and longer ones by their constant filler.

MAX_BARE = 28
"""Seven bytes, in the widest common escape."""
MAX_SENTENCE = 256
MAX_FILLED = 8192
HISTORY = 17
MAX_FIELDS = 1024
"""Later fields are still searched side by side, but join no lane."""
MAX_FILLED_FIELDS = 256

Lane: TypeAlias = tuple[str | int | bytes, ...]
Lanes: TypeAlias = dict[Lane, list[bytes]]
_EDGE = 48


def sort_fields(fields: list[tuple[str, bytes]], known_lanes: Lanes, refused: set[Lane], /) -> Lanes:
    """The lanes that a message's values would join."""
    additions: Lanes = {}
    filled = 0
    for key, value in fields[:MAX_FIELDS]:
        size = len(value)
        lanes: tuple[Lane, ...] = ()
        if 0 < size <= MAX_BARE:
            own = ("key", key)
            known, retried = additions.get(own) or known_lanes.get(own, []), own in refused
            if known[-4:].count(value) == 4 and (not retried or len(set(known)) == 1):
                continue  # a constant, such as the tool's name
            lanes = (own,)
            novel = size <= 2 or known[-HISTORY:].count(value) <= retried
            if novel and b" " not in value[1:-1] and key[:1] != NUMBER:
                lanes += ("size", size), ("any",)
        if 6 < size <= MAX_FILLED and (filled := filled + 1) <= MAX_FILLED_FIELDS:
            if size > MAX_SENTENCE:
                head, tail = (
                    value[:_EDGE].translate(None, DIGITS),
                    value[-_EDGE:].translate(None, DIGITS),
                )
                lanes = ("long", key, head[: _EDGE // 2]), ("long", key, tail[-_EDGE // 2 :])
            else:
                shape, spaces = value.translate(None, DIGITS), value.count(b" ")
                lanes += ("head", shape[:4], spaces), ("tail", shape[-4:], spaces)
        for lane in lanes:
            additions.setdefault(lane, []).append(value)
    return additions


def extend_lanes(additions: Lanes, lanes: Lanes, refused: set[Lane], /) -> int:
    """Makes them the newest lanes, and gives the growth in bytes."""
    growth = 0
    for lane, fresh in additions.items():
        known = lanes.pop(lane, [])
        lanes[lane] = (known + fresh)[-HISTORY:]
        growth += sum(map(len, lanes[lane])) - sum(map(len, known))
        refused.discard(lane)
    return growth


def repeats(known: list[bytes], fresh: list[bytes]) -> bool:
    return bool(known) and len(fresh) == 1 and known[-1].lower() == fresh[0].lower()


# The ways to read a column of small pieces that were each encoded on their own.

MAX_LAYERS = 3
_PRINTABLE = re.compile(rb"[ -~]+\n?")
_URLSAFE = bytes.maketrans(b"-_", b"+/")


class Column(NamedTuple):
    pieces: tuple[bytes, ...]
    fresh: int
    """How many of the last pieces are in the message being scanned."""


def _base64(piece: bytes) -> bytes:
    return binascii.a2b_base64(piece.translate(_URLSAFE) + b"==")


def _base32(piece: bytes) -> bytes:
    bare = piece.rstrip(b"=")
    return base64.b32decode(bare + b"=" * (-len(bare) % 8), casefold=True)


_DECODERS: tuple[tuple[str, re.Pattern[bytes], Callable[[bytes], bytes]], ...] = (
    ("base64", re.compile(rb"[I-Za-f][\w+/-]+=*"), _base64),
    ("hex", re.compile(rb"(?:[2-7][0-9a-fA-F])+(?:0[aA])?"), binascii.unhexlify),
    ("base32", re.compile(rb"[E-P][A-Z2-7]+=*|[e-p][a-z2-7]+=*"), _base32),
    ("base85", re.compile(rb"(?:[A-Za-e][!-~]{4})*(?:[A-Za-e][!-~]{1,3})?"), base64.b85decode),
    ("ascii85", re.compile(rb"(?:[+-I][!-u]{4})*(?:[+-I][!-u]{1,3})?"), base64.a85decode),
    ("url_encoded", re.compile(rb".+"), unquote_to_bytes),
    ("byte_list", re.compile(rb"[3-9]\d|1[0-2]\d"), lambda piece: bytes([int(piece)])),
)


@lru_cache(maxsize=4096)
def _decodings(piece: bytes) -> dict[str, bytes]:
    found = {}
    for name, shape, decode in _DECODERS:
        try:
            if shape.fullmatch(piece) and _PRINTABLE.fullmatch(decoded := decode(piece)):
                found[name] = decoded.rstrip(b"\n")
        except ValueError:
            continue
    return found


def readings(column: Column, chain: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Column]]:
    """The column itself, then each decoding that fits two or more of its last pieces."""
    yield chain, column
    pieces, fresh = column
    if len(chain) == MAX_LAYERS:
        return
    for name in _decodings(pieces[-1]):
        decoded = []
        for piece in reversed(pieces):
            if (plain := _decodings(piece).get(name)) is None:
                break
            decoded.append(plain)
        inner = tuple(decoded[::-1])
        if len(inner) > 1 and inner != pieces[-len(inner) :]:
            yield from readings(Column(inner, min(fresh, len(inner))), (*chain, name))


def mirrored(column: Column) -> Column:
    return Column(tuple([piece[::-1] for piece in column.pieces]), column.fresh)


# What varies along a lane is a column, and a column is searched like any other text.

REACH = 24
"""Letters and digits before a message's own pieces: no search needs more to find a run."""
_DELIMITERS = re.compile(rb"""[\s:,;"'/=&?.|()<>\[\]{}]+""")


def column_texts(additions: Lanes, lanes: Lanes, refused: set[Lane], /) -> tuple[list[bytes], list[bytes]]:
    """The end of every reading of every column, and the columns that could be one encoded text cut up."""
    columns, ends = columns_of(additions, lanes, refused), []
    for column in columns:
        for _, reading in readings(column):
            end = _end_of(reading)
            ends.append(b"".join(end.pieces))
            if len(end.pieces[-1]) > 1:
                ends.append(b"".join(mirrored(end).pieces))
    evenly_cut = [b"".join(column.pieces) for column in columns if is_evenly_cut(column)]
    return list(dict.fromkeys(ends)), list(dict.fromkeys(evenly_cut))


def is_evenly_cut(column: Column) -> bool:
    sizes = [len(piece) for piece in column.pieces]
    return len(sizes) >= 3 and sizes[-3] == sizes[-2] >= sizes[-1] and sum(sizes) > 10


def _end_of(column: Column) -> Column:
    pieces, start, symbols = column.pieces, len(column.pieces) - column.fresh, 0
    while start and symbols < REACH:
        start -= 1
        symbols += len(pieces[start]) - len(pieces[start].translate(None, ALNUM))
    return Column(pieces[start:], column.fresh)


def columns_of(additions: Lanes, lanes: Lanes, refused: set[Lane]) -> list[Column]:
    columns: dict[Column, None] = {}
    compared: list[bytes] = []
    for lane, values, fresh in _series(additions, lanes, refused):
        if lane[0] in ("key", "size", "any"):
            columns[Column(tuple(values), fresh)] = None
            if lane[0] != "key" or values[-1].isalnum():
                continue
        if (alike := _alike(values)) != compared:  # the head's lane and the tail's often agree
            compared = alike
            for pieces in _varying(alike):
                columns[Column(pieces, min(fresh, len(pieces)))] = None
    return list(columns)


def _series(additions: Lanes, lanes: Lanes, refused: set[Lane]) -> Iterator[tuple[Lane, list[bytes], int]]:
    for lane, fresh in additions.items():
        known = lanes.get(lane, [])
        if known or len(fresh) > 1:
            yield lane, known + fresh, len(fresh)
            if lane in refused and repeats(known, fresh):
                yield lane, known, 1  # it may be a retry, or a doubled character


def _alike(values: list[bytes]) -> list[bytes]:
    """Those that differ from the last, digits aside, in one stretch no longer than a piece."""
    last = values[-1].translate(None, DIGITS)
    size, alike = len(last), []
    for value in values[:-1]:
        if abs(len(value) - len(values[-1])) <= MAX_BARE:
            shape = value.translate(None, DIGITS)
            head = _common_prefix([shape, last])
            if _is_piece(last[head : size - _common_prefix([shape[head:][::-1], last[head:][::-1]])]):
                alike.append(value)
    return [*alike, values[-1]]


def _is_piece(stretch: bytes) -> bool:
    return len(stretch) <= MAX_BARE and stretch.count(b" ") <= (len(stretch) < 8)


def _varying(values: list[bytes]) -> Iterator[tuple[bytes, ...]]:
    """What is left without the filler; and each token of that, since a counter may vary too."""
    if len(values) < 2 or values[-4:].count(values[-1]) == 4:
        return
    head = _common_prefix(values)
    tail = _common_prefix([value[head:][::-1] for value in values])
    middles = tuple([value[head : len(value) - tail] for value in values])
    if len(middles[-1]) <= MAX_BARE:
        yield middles
    if len(middles[-1]) > MAX_SENTENCE:
        return
    head, tail = max(0, head - 8), max(0, tail - 8)
    rows = [_DELIMITERS.split(value[head : len(value) - tail]) for value in values]
    for aligned in (rows, [row[::-1] for row in rows]):
        varying = [column for column in zip(*aligned, strict=False) if column.count(column[0]) < len(column)]
        if len(varying) <= 3:
            yield from (column for column in varying if len(column[-1]) <= MAX_BARE)


def _common_prefix(values: list[bytes]) -> int:
    low, high = min(values), max(values)
    size = min(len(low), len(high))
    return size - ((int.from_bytes(low[:size]) ^ int.from_bytes(high[:size])).bit_length() + 7) // 8
