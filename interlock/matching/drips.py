"""Remembers recent values, so that pieces too small to recognise can be put back together."""

from interlock.matching.kernels import extend_lanes
from interlock.matching.kernels.lanes import Lane, Lanes, repeats

MAX_LANES = 8192
MAX_REMEMBERED = 4 * 1024 * 1024


class Drips:
    def __init__(self) -> None:
        self.lanes: Lanes = {}
        self.refused: set[Lane] = set()
        """The lanes whose last value was in a refused message."""
        self._remembered = 0

    def remember(self, additions: Lanes) -> None:
        self._remembered += extend_lanes(additions, self.lanes, self.refused)
        while len(self.lanes) > MAX_LANES or self._remembered > MAX_REMEMBERED:
            self._forget_half()

    def remember_refused(self, additions: Lanes, *, retry: bool) -> None:
        """Refused values are kept too, or the piece after each would start afresh and get through."""
        again = {
            lane for lane, fresh in additions.items() if retry and repeats(self.lanes.get(lane, []), fresh)
        }
        self.remember({lane: [] if lane in again else fresh for lane, fresh in additions.items()})
        self.refused.update(lane for lane in additions if lane in self.lanes)

    def _forget_half(self) -> None:
        """The stalest first, sparing lanes that hold a series."""
        stalest = [lane for lane, values in self.lanes.items() if len(values) == 1]
        stalest += [lane for lane, values in self.lanes.items() if len(values) != 1]
        del stalest[len(stalest) // 2 + 1 :]
        self._remembered -= sum([len(value) for lane in stalest for value in self.lanes.pop(lane)])
        self.refused.difference_update(stalest)
