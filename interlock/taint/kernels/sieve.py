"""Find the few places in a text that are worth a look."""

import re
from collections.abc import Sequence

from interlock.matching.literals import literals
from interlock.taint.kernels.cue import MAX_NAME, NAME_BYTES, Cue

_NAME = re.compile(rb"[\w.-]*")


class Sieve:
    """It is fastest when cues that start alike are neighbours."""

    def __init__(self, cues: Sequence[Cue]) -> None:
        self._cues = cues
        self._longest = max(len(cue.keyword) for cue in cues)
        self._automaton = literals([cue.keyword for cue in cues])

    def hits(self, data: bytes, first: int, limit: int, /) -> list[tuple[int, int, int]]:
        """The cue's index, start and end for each keyword that starts from `first` to before `limit`."""
        found = self._automaton.find_matches_as_indexes(data[first : limit + self._longest], overlapping=True)
        hits = []
        named_to = 0
        for start, index in sorted([(first + start, index) for index, start, _ in found]):
            keyword, alphabet, least, in_name = self._cues[index]
            end = start + len(keyword)
            if start >= limit or end + least > len(data) or data[end : end + least].strip(alphabet):
                continue
            if not in_name:
                hits.append((index, start, end))
            elif start >= named_to:
                named_to = _NAME.match(data, start).end()  # type: ignore[union-attr]
                window = max(0, named_to - MAX_NAME)
                hits.append((index, window + len(data[window:named_to].rstrip(NAME_BYTES)), named_to))
        return hits
