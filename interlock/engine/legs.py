"""The three legs of one session.

A leg is dark until something lights it, and lighting it again renews it. It goes dark `leg_ttl` seconds
later, or once `decay_after_calls` further calls have been made, whichever comes first.
"""

from interlock.model.decision import Leg, LitLeg
from interlock.model.policy import Trifecta
from interlock.model.secret import Origin
from interlock.model.shared import Lit, Tell

_LEGS = tuple(Leg)


class Legs:
    def __init__(self, tell: Tell) -> None:
        self.calls = 0
        self._tell = tell
        self._lit: dict[Leg, tuple[Origin, str, int]] = {}

    def light(self, leg: Leg, origin: Origin, reason: str) -> None:
        self._lit[leg] = (origin, reason, self.calls)
        # The sink leg is lit by the very call that is judged, so no other member needs it.
        if leg is not Leg.SINK:
            self._tell(Lit(origin, leg, reason))

    def lit(self, t: float, trifecta: Trifecta) -> tuple[LitLeg, ...]:
        return tuple(LitLeg(leg, *self._lit[leg][:2]) for leg in _LEGS if self._is_lit(leg, t, trifecta))

    def all_lit(self, t: float, trifecta: Trifecta) -> bool:
        return (
            self._is_lit(Leg.SENSITIVE, t, trifecta)
            and self._is_lit(Leg.UNTRUSTED, t, trifecta)
            and self._is_lit(Leg.SINK, t, trifecta)
        )

    def _is_lit(self, leg: Leg, t: float, trifecta: Trifecta) -> bool:
        if leg not in self._lit:
            return False
        origin, _, calls_then = self._lit[leg]
        return t - origin.t < trifecta.leg_ttl and self.calls - calls_then <= trifecta.decay_after_calls
