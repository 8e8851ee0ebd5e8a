"""The story of a trip, from the untrusted text and the sensitive read to the attempted send."""

from collections import deque

from interlock.audit.records import Moment, Plane, Role
from interlock.model.decision import Activity, Finding, Leg, Variant, Verdict
from interlock.model.secret import Origin

MAX_RECENT = 8
MAX_INJECTIONS = 4
MAX_DETAIL = 300
_ROLES: dict[Leg, Role] = {Leg.SENSITIVE: "sensitive", Leg.UNTRUSTED: "untrusted"}


class Timeline:
    def __init__(self) -> None:
        self._recent: deque[tuple[int, float, Plane, Activity, bool]] = deque(maxlen=MAX_RECENT)
        self._injections: deque[Moment] = deque(maxlen=MAX_INJECTIONS)

    def note(self, event: int, t: float, plane: Plane, activity: Activity, refused: bool) -> None:
        self._recent.append((event, t, plane, activity, refused))

    def leading_to(self, finding: Finding, t: float) -> tuple[Moment, ...]:
        moments = [
            Moment(
                event, then, plane, "activity", activity.server, activity.tool, _summary(activity, refused)
            )
            for event, then, plane, activity, refused in self._recent
        ]
        moments += (
            _moment(lit.origin, _ROLES[lit.leg], lit.reason) for lit in finding.legs if lit.leg in _ROLES
        )
        moments += self._injections
        if secret := finding.secret:
            where = "its configuration" if secret.origin.configured else secret.origin.path
            moments.append(
                _moment(secret.origin, "sensitive", " in ".join(filter(None, (secret.kind, where))))
            )
        if origin := finding.excerpt_origin:
            role: Role = "injection" if finding.excerpt else "sensitive"
            moments.append(_moment(origin, role, finding.excerpt or origin.path))
        plane: Plane = "kernel" if finding.variant is Variant.SERVER_CHANNEL else "mcp"
        last = Moment(finding.event, t, plane, "attempt", finding.server, finding.tool, finding.destination)
        if finding.verdict is Verdict.INJECTION:
            last = Moment(finding.event, t, plane, "injection", finding.server, finding.tool, finding.excerpt)
            self._injections.append(last)
        # A later entry knows more about the same event, and an injection says all that "untrusted" would.
        telling = {(m.event, m.role == "sensitive"): m for m in moments if m.event < finding.event}
        return (*(telling[key] for key in sorted(telling)), last)


def _moment(origin: Origin, role: Role, detail: str) -> Moment:
    plane: Plane = "kernel" if origin.tool == "open" and origin.path else "mcp"
    return Moment(origin.event, origin.t, plane, role, origin.server, origin.tool, detail[:MAX_DETAIL])


def _summary(activity: Activity, refused: bool) -> str:
    touched = ", ".join((*activity.programs, *activity.paths, *activity.hosts))[:MAX_DETAIL]
    return f"{touched} (refused)".strip() if refused else touched
