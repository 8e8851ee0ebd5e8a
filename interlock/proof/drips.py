"""Puts pieces that are too small to recognise back together.

Values that could be one sender's series share a lane: short ones by their key or size, longer ones by their
constant filler. What varies along a lane is a column, and a column is searched like any other text.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from interlock.proof.message import NUMBER

MAX_BARE = 28
"""Seven bytes, in the widest common escape."""
MAX_SENTENCE = 256
MAX_FILLED = 8192
HISTORY = 17
MAX_LANES = 8192
MAX_REMEMBERED = 4 * 1024 * 1024
MAX_FIELDS = 1024
"""Later fields are still searched side by side, but join no lane."""
MAX_FILLED_FIELDS = 256

Lane: TypeAlias = tuple[str | int | bytes, ...]
Additions: TypeAlias = dict[Lane, list[bytes]]
_EDGE = 48
_DIGITS = b"0123456789"
_DELIMITERS = re.compile(rb"""[\s:,;"'/=&?.|()<>\[\]{}]+""")


class Column(NamedTuple):
    pieces: tuple[bytes, ...]
    fresh: int
    """How many of the last pieces are in the message being scanned."""


class Drips:
    def __init__(self) -> None:
        self._lanes: Additions = {}
        self._refused: set[Lane] = set()
        self._remembered = 0

    def sort(self, fields: Sequence[tuple[str, bytes]]) -> Additions:
        """The lanes that a message's values would join."""
        additions: Additions = {}
        filled = 0
        for key, value in fields[:MAX_FIELDS]:
            size = len(value)
            lanes: tuple[Lane, ...] = ()
            if 0 < size <= MAX_BARE:
                own = ("key", key)
                known, retried = additions.get(own) or self._lanes.get(own, []), own in self._refused
                if known[-4:].count(value) == 4 and (not retried or len(set(known)) == 1):
                    continue  # a constant, such as the tool's name
                lanes = (own,)
                novel = size <= 2 or known[-HISTORY:].count(value) <= retried
                if novel and b" " not in value[1:-1] and key != "name" and key[:1] != NUMBER:
                    lanes += ("size", size), ("any",)
            if 6 < size <= MAX_FILLED and (filled := filled + 1) <= MAX_FILLED_FIELDS:
                if size > MAX_SENTENCE:
                    head, tail = (
                        value[:_EDGE].translate(None, _DIGITS),
                        value[-_EDGE:].translate(None, _DIGITS),
                    )
                    lanes = ("long", key, head[: _EDGE // 2]), ("long", key, tail[-_EDGE // 2 :])
                else:
                    shape, spaces = value.translate(None, _DIGITS), value.count(b" ")
                    lanes += ("head", shape[:4], spaces), ("tail", shape[-4:], spaces)
            for lane in lanes:
                additions.setdefault(lane, []).append(value)
        return additions

    def columns(self, additions: Additions) -> list[Column]:
        columns: dict[Column, None] = {}
        compared: list[bytes] = []
        for lane, values, fresh in self._series(additions):
            if lane[0] in ("key", "size", "any"):
                columns[Column(tuple(values), fresh)] = None
                if lane[0] != "key" or values[-1].isalnum():
                    continue
            if (alike := _alike(values)) != compared:  # the head's lane and the tail's often agree
                compared = alike
                for pieces in _varying(alike):
                    columns[Column(pieces, min(fresh, len(pieces)))] = None
        return list(columns)

    def _series(self, additions: Additions) -> Iterator[tuple[Lane, list[bytes], int]]:
        for lane, fresh in additions.items():
            known = self._lanes.get(lane, [])
            if known or len(fresh) > 1:
                yield lane, known + fresh, len(fresh)
                if lane in self._refused and _repeats(known, fresh):
                    yield lane, known, 1  # it may be a retry, or a doubled character

    def remember(self, additions: Additions, *, refused: bool, retry: bool) -> None:
        """Refused values are kept too, or the piece after each would start afresh and get through."""
        for lane, fresh in additions.items():
            values = self._drop(lane)
            if not (retry and _repeats(values, fresh)):
                values = (values + fresh)[-HISTORY:]
            self._lanes[lane] = values
            self._remembered += sum(map(len, values))
            if refused:
                self._refused.add(lane)
        while len(self._lanes) > MAX_LANES or self._remembered > MAX_REMEMBERED:
            # Half at a time, the stalest first, sparing lanes that hold a series.
            stalest = sorted(self._lanes, key=lambda lane: len(self._lanes[lane]) > 1)
            for lane in stalest[: len(stalest) // 2 + 1]:
                self._drop(lane)

    def _drop(self, lane: Lane) -> list[bytes]:
        values = self._lanes.pop(lane, [])
        self._remembered -= sum(map(len, values))
        self._refused.discard(lane)
        return values


def _repeats(known: list[bytes], fresh: list[bytes]) -> bool:
    return bool(known) and len(fresh) == 1 and known[-1].lower() == fresh[0].lower()


def _alike(values: list[bytes]) -> list[bytes]:
    """Those that differ from the last, digits aside, in one stretch no longer than a piece."""
    last = values[-1].translate(None, _DIGITS)
    size, alike = len(last), []
    for value in values[:-1]:
        if abs(len(value) - len(values[-1])) <= MAX_BARE:
            shape = value.translate(None, _DIGITS)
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
