"""What varies along a lane is a column, and a column is searched like any other text."""

import re
from collections.abc import Iterator

from interlock.matching.kernels.lanes import MAX_BARE, MAX_SENTENCE, Lane, Lanes, repeats
from interlock.matching.kernels.readings import Column, mirrored, readings
from interlock.matching.kernels.text import ALNUM, DIGITS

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
