"""The runs of bytes that a text shares with many values, or with one earlier text."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from interlock.native.text import ALNUM, LOWER, ORIENTATIONS, REVERSED, ROT13, all_but, orient

# Finds the runs that a text shares with many values, whatever their case, direction or rot13.
#
# Only the `kept` bytes, the symbols, take part; all others are skipped on both sides. Every `stride`-th gram
# of a value is indexed if it is near one of the `anchors`. A gram that is found is followed both ways, and
# runs of `shortest` symbols or more are reported. The text is probed just often enough to meet each such run.

CROWD = 16
"""A gram that this many values already share tells them apart no further, and is not indexed again."""
LONG_RUN = 128
OPEN_END = 32
"""Inside a long run, its value is not looked for again until this near the end. A value that repeats itself
would otherwise match a text that does in as many ways as the product of their lengths."""
CONTEXT = 8
_LETTER = b"0"
_NOT_ALNUM = all_but(ALNUM)
_PAIRED = bytes.maketrans(LOWER[13:], LOWER[:13])

Match: TypeAlias = tuple[int, int, int, int, bytes, bytes, bytes]
"""Slot, orientation, first symbol in the value, symbols shared, and the text before, in and after the run.

Of the text beside it, only the punctuation that touches it is kept, with a 0 for the letter or digit beyond.
So a run that a text repeats a million times is still one match.
"""


class GramIndex:
    def __init__(self, kept: bytes, anchors: bytes, gram: int, stride: int, shortest: int) -> None:
        self._kept = frozenset(kept)
        self._skipped = all_but(kept)
        self._anchors = frozenset(anchors)
        self._gram, self._stride, self._shortest = gram, stride, shortest
        self._step = max(1, shortest - gram + 1) if stride == 1 else 1
        self._symbols: dict[int, bytes] = {}
        self._postings: dict[bytes, list[tuple[int, int]]] = {}

    def add(self, slot: int, value: bytes) -> None:
        """Slots are small numbers that the caller reuses."""
        self.remove(slot)
        symbols = self._symbols[slot] = value.translate(None, self._skipped).lower()
        indexed, passed_over = False, None
        for offset, key in self._keys(symbols):
            if self._anchors.isdisjoint(
                symbols[max(0, offset + 1 - self._step) : offset + self._gram + self._step - 1]
            ):
                continue
            postings = self._postings.setdefault(key, [])
            if len(postings) < CROWD:
                postings.append((slot, offset))
                indexed = True
            else:
                passed_over = postings, offset
        if passed_over and not indexed:
            passed_over[0].append((slot, passed_over[1]))

    def remove(self, slot: int) -> None:
        for _, key in self._keys(self._symbols.pop(slot, b"")):
            if others := [posting for posting in self._postings.pop(key, ()) if posting[0] != slot]:
                self._postings[key] = others

    def find(self, data: bytes, /) -> list[Match]:
        """Each match once, in no fixed order."""
        if not self._postings:
            return []
        symbols = data.translate(None, self._skipped).lower()
        offsets: list[int] = []
        found = set()
        for slot, orientation, start, first, end in self._runs(symbols):
            offsets = offsets or [at for at, byte in enumerate(data) if byte in self._kept]
            left, right = offsets[first], offsets[end - 1] + 1
            before, after = data[max(0, left - CONTEXT) : left], data[right : right + CONTEXT]
            before, after = _edge(before[::-1])[::-1], _edge(after)
            found.add((slot, orientation, start, end - first, before, data[left:right], after))
        return list(found)

    def _keys(self, symbols: bytes) -> Iterator[tuple[int, bytes]]:
        paired = symbols.translate(_PAIRED)
        for offset in range(0, len(symbols) - self._gram + 1, self._stride):
            gram = paired[offset : offset + self._gram]
            yield offset, min(gram, gram[::-1])

    def _runs(self, symbols: bytes) -> Iterator[tuple[int, int, int, int, int]]:
        size, postings = self._gram, self._postings
        paired, turned = symbols.translate(_PAIRED), (symbols, orient(symbols, ROT13))
        followed: dict[tuple[int, int, int], int] = {}
        covered: dict[int, int] = {}
        for at in range(0, len(symbols) - size + 1, self._step):
            gram = paired[at : at + size]
            if not (places := postings.get(gram) or postings.get(gram[::-1])):
                continue
            for slot, offset in [place for place in places if at + OPEN_END >= covered.get(place[0], 0)]:
                for orientation in ORIENTATIONS:
                    step = -1 if orientation & REVERSED else 1
                    diagonal = (offset + size - 1 if step < 0 else offset) - step * at
                    if followed.get((slot, orientation, diagonal), 0) > at:
                        continue
                    text = turned[bool(orientation & ROT13)]
                    first, end = _follow(text, self._symbols[slot], at, diagonal, step)
                    if end - at >= size:
                        followed[slot, orientation, diagonal] = end
                        if end - first >= LONG_RUN:
                            covered[slot] = max(covered.get(slot, 0), end)
                        if end - first >= self._shortest:
                            yield slot, orientation, diagonal + (first if step > 0 else 1 - end), first, end


def _edge(beside: bytes) -> bytes:
    beyond = beside.lstrip(_NOT_ALNUM)
    return beside[: -len(beyond)] + _LETTER if beyond else beside


def _follow(text: bytes, value: bytes, at: int, diagonal: int, step: int) -> tuple[int, int]:
    def agrees(index: int) -> bool:
        other = diagonal + step * index
        return 0 <= index < len(text) and 0 <= other < len(value) and text[index] == value[other]

    first = end = at
    while agrees(end):
        end += 1
    while end > at and agrees(first - 1):
        first -= 1
    return first, end


# The runs of bytes that a text shares with earlier ones.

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
