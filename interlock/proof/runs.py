"""Find every maximal run of bytes that one text shares with others."""

from collections import defaultdict
from collections.abc import Iterator

from ahocorasick_rs import BytesAhoCorasick, Implementation

MAX_GRAM = 12
"""Longer grams would cost more to index and rule out little more."""
BYTES_PER_STEP = 256


class WorkCapError(Exception):
    """The texts repeat each other too much to compare in bounded time."""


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


class RunFinder:
    """Indexes evenly spaced grams of `text`, such that any run of `min_length` bytes holds one."""

    def __init__(self, text: bytes, min_length: int, max_work: int) -> None:
        self._text = text
        self._min_length = min_length
        self._work_left = max_work
        self._gram = min(min_length, max(7, min_length * 3 // 4), MAX_GRAM)
        starts: defaultdict[bytes, list[int]] = defaultdict(list)
        for start in range(0, len(text) - self._gram + 1, min_length - self._gram + 1):
            starts[text[start : start + self._gram]].append(start)
        self._starts = list(starts.values())
        self._grams = BytesAhoCorasick(list(starts), implementation=Implementation.ContiguousNFA)

    def runs(self, other: bytes) -> Iterator[tuple[int, int, int]]:
        """Each shared run's start in the indexed text, its start in `other`, and its length."""
        text = self._text
        covered_to: dict[int, int] = {}
        for gram, position, _ in self._grams.find_matches_as_indexes(other, overlapping=True):
            self._work_left -= len(self._starts[gram])
            if self._work_left < 0:
                raise WorkCapError
            for start in self._starts[gram]:
                shift = position - start
                if covered_to.get(shift, 0) > start:
                    continue
                end = covered_to[shift] = start + _common_prefix(text, start, other, position)
                first, floor = start, max(0, -shift)
                while first > floor and text[first - 1] == other[first - 1 + shift]:
                    first -= 1
                self._work_left -= (end - first) // BYTES_PER_STEP
                if self._work_left < 0:
                    raise WorkCapError
                if end - first >= self._min_length:
                    yield first, first + shift, end - first
