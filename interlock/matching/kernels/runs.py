"""The runs of bytes that a text shares with earlier ones."""

import re
from typing import TypeAlias

MAX_GRAM = 12
"""Longer grams would rule out little more."""
BYTES_PER_STEP = 256
_RULED_LINE = re.compile(rb"[-=_*#~.+]{4,}")

Runs: TypeAlias = dict[tuple[int, int], int]
"""By a run's start and end in the text: where it first stands in the earlier one."""


def squeeze(text: bytes, /) -> bytes:
    """Layout is shared by unrelated texts, so a run of blanks or a ruled line counts as one byte."""
    return _RULED_LINE.sub(b"-", b" ".join(text.split()))


def shared_runs(text: bytes, earlier: bytearray, shortest: int, max_work: int, /) -> tuple[Runs, bool]:
    """Every maximal run of at least `shortest` bytes, and whether the search stopped at `max_work` steps.

    All grams of `text` are indexed. Those of `earlier` are tried at a stride that no such run can slip by.
    """
    gram = min(shortest, max(7, shortest * 3 // 4), MAX_GRAM)
    stride, other = shortest - gram + 1, bytes(earlier)
    starts: dict[bytes, list[int]] = {}
    for start in range(len(text) - gram + 1 if len(other) >= shortest else 0):
        starts.setdefault(text[start : start + gram], []).append(start)
    runs: Runs = {}
    for at in [at for at in range(0, len(other) - gram + 1, stride) if other[at : at + gram] in starts]:
        for start in starts[other[at : at + gram]]:
            before, room = 0, min(stride, start, at)
            while before < room and text[start - before - 1] == other[at - before - 1]:
                before += 1
            # A run that reaches back a whole stride was found there.
            after = 0 if before == stride else _common_prefix(text, start, other, at)
            max_work -= 1 + (before + after) // BYTES_PER_STEP
            if max_work < 0:
                return runs, True
            if before + after >= shortest:
                runs.setdefault((start - before, start + after), at - before)
    return runs, False


def _common_prefix(left: bytes, start: int, right: bytes, position: int) -> int:
    length, step = 0, 32
    room = min(len(left) - start, len(right) - position)
    while step:
        end = length + step
        if end <= room and left[start + length : start + end] == right[position + length : position + end]:
            length, step = end, step * 2
        else:
            step //= 2
    return length
