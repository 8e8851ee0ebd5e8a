"""The three legs of one session.

A leg is dark until something lights it, and lighting it again renews it. It goes dark `leg_ttl` seconds
later, or once `decay_after_calls` further calls have been made, whichever comes first.
"""

from interlock.model.decision import Leg, LitLeg
from interlock.model.policy import Trifecta
from interlock.model.secret import Origin


class Legs:
    def __init__(self) -> None:
        self._calls = 0
        self._lit: dict[Leg, tuple[LitLeg, int]] = {}

    def count_call(self) -> None:
        self._calls += 1

    def light(self, leg: Leg, origin: Origin, reason: str) -> None:
        self._lit[leg] = (LitLeg(leg, origin, reason), self._calls)

    def lit(self, t: float, trifecta: Trifecta) -> tuple[LitLeg, ...]:
        entries = (self._lit[leg] for leg in Leg if leg in self._lit)
        return tuple(
            lit
            for lit, calls_then in entries
            if t - lit.origin.t < trifecta.leg_ttl and self._calls - calls_then <= trifecta.decay_after_calls
        )

    def all_lit(self, t: float, trifecta: Trifecta) -> bool:
        return len(self._lit) == len(Leg) and len(self.lit(t, trifecta)) == len(Leg)
