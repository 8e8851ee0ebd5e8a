"""Sorts values into lanes, which hold those that could be one sender's series.

Short values share a lane by their key or size, and longer ones by their constant filler.
"""

from typing import TypeAlias

from interlock.matching.kernels.fields import NUMBER
from interlock.matching.kernels.text import DIGITS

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
