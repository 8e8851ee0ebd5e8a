"""Find many fixed strings in one pass.

ahocorasick-rs does it where it is installed. It has no wheel for the newest Python, and needs Rust to build.
"""

from collections import defaultdict
from collections.abc import Sequence

_Occurrence = tuple[int, int, int]
"""A string's index, and its start and end in the text."""


class PlainLiterals:
    """Gives the library's answers, more slowly."""

    def __init__(self, strings: Sequence[bytes]) -> None:
        self._head = min(map(len, strings), default=1)
        self._indexes: defaultdict[bytes, list[int]] = defaultdict(list)
        self._lengths: defaultdict[bytes, set[int]] = defaultdict(set)
        for index, string in enumerate(strings):
            self._indexes[string].append(index)
            self._lengths[string[: self._head]].add(len(string))

    def find_matches_as_indexes(self, data: bytes, overlapping: bool = False) -> list[_Occurrence]:
        """Every match in order of its end, or else the leftmost and longest ones that do not overlap."""
        head, lengths = self._head, self._lengths
        matches = [
            (index, start, start + length)
            for start in range(len(data) - head + 1)
            if data[start : start + head] in lengths
            for length in sorted(lengths[data[start : start + head]], reverse=True)
            if start + length <= len(data)
            for index in self._indexes.get(data[start : start + length], ())
        ]
        if overlapping:
            return sorted(matches, key=lambda match: match[2])
        apart: list[_Occurrence] = []
        for match in matches:
            if not apart or match[1] >= apart[-1][2]:
                apart.append(match)
        return apart


try:
    from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind
except ImportError:
    _HAS_LIBRARY = False
else:
    _HAS_LIBRARY = True


def literals(strings: Sequence[bytes], *, longest: bool = False) -> "BytesAhoCorasick | PlainLiterals":
    """Ask for overlapping matches, or with `longest`, for those that do not overlap."""
    if not _HAS_LIBRARY:
        return PlainLiterals(strings)
    kind = MatchKind.LeftmostLongest if longest else MatchKind.Standard
    return BytesAhoCorasick(strings, kind, Implementation.ContiguousNFA)
