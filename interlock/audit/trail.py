"""One session's decisions, as audit records."""

from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypedDict

from interlock import __version__
from interlock.audit import records
from interlock.audit.log import AuditLog
from interlock.audit.records import Moment, Plane, Role
from interlock.model.decision import Action, Activity, Decision, Finding, Leg, Notice, Variant, Verdict
from interlock.model.errors import InterlockError
from interlock.model.events import (
    Approval,
    Event,
    Fault,
    FileOpen,
    Outcome,
    PolicyReload,
    SessionStart,
    Shared,
    SocketEvent,
)
from interlock.model.policy import policy_digest
from interlock.model.secret import Origin

MAX_RECENT = 8
MAX_INJECTIONS = 4
MAX_DETAIL = 300
_ROLES: dict[Leg, Role] = {Leg.SENSITIVE: "sensitive", Leg.UNTRUSTED: "untrusted"}
_MILESTONES = (SessionStart, PolicyReload, Approval, Outcome)
_KERNEL_EVENTS = (SocketEvent, FileOpen)


class _Stamp(TypedDict):
    time: datetime
    session: str
    event: int
    caller: str
    conversation: str


class AuditTrail:
    def __init__(self, log: AuditLog, session: str, scrub: Callable[[str], str]) -> None:
        self._log = log
        self._session = session
        self._scrub = scrub
        self._policy = self._caller = ""
        self._conversation = "", ""
        """That of the event being written, as the client gave it and scrubbed."""
        self._timeline = _Timeline()

    def write(self, event: Event, decision: Decision) -> None:
        """A trip is on disk when this returns. Suspicion, which refuses nothing, does not wait for a sync."""
        if isinstance(event, SessionStart):
            self._caller = event.caller
        # A fault is about the event before it.
        conversation = (
            self._conversation[0] if isinstance(event, Fault) else getattr(event, "conversation", "")
        )
        if conversation != self._conversation[0] or (conversation and decision.new_secrets):
            self._conversation = conversation, conversation and self._scrub(conversation)[:MAX_DETAIL]
        if isinstance(event, _MILESTONES):
            self._log.append(self._milestone(event, decision.event), durable=isinstance(event, Outcome))
        rewritten = decision.rewritten is not None
        # Another member's secrets are in the log of the member that read them.
        if decision.new_secrets and not isinstance(event, Shared):
            kinds = dict(Counter(secret.kind for secret in decision.new_secrets))
            server = getattr(event, "server", "")
            self._log.append(
                records.Learnt(**self._stamp(decision.event), server=server, kinds=kinds, rewritten=rewritten)
            )
        for finding in decision.findings:
            durable = finding.verdict is not Verdict.SUSPICIOUS
            self._log.append(self._trip(event, decision, finding), durable=durable)
        if activity := decision.activity:
            plane: Plane = "kernel" if isinstance(event, _KERNEL_EVENTS) else "mcp"
            refused = bool(decision.findings) and decision.blocked and not decision.question
            self._timeline.note(decision.event, event.t, plane, activity, refused)
            if not decision.findings:
                self._log.append(
                    records.Allowed(**self._stamp(decision.event), activity=activity, rewritten=rewritten)
                )

    def note(self, notice: Notice) -> None:
        self._try(records.Noticed(**self._stamp(), kind=notice.kind, message=notice.message))

    def close(self) -> None:
        self._try(records.Ended(**self._stamp()))

    def _stamp(self, event: int = 0) -> _Stamp:
        return {
            "time": datetime.now(UTC),
            "session": self._session,
            "event": event,
            "caller": self._caller,
            "conversation": self._conversation[1] if event else "",
        }

    def _try(self, record: records.Record) -> None:
        # No message waits on these, and the next decision reports a log that cannot be written.
        with suppress(OSError, InterlockError):
            self._log.append(record)

    def _milestone(
        self, event: SessionStart | PolicyReload | Approval | Outcome, number: int
    ) -> records.Record:
        stamp = self._stamp(number)
        if isinstance(event, Approval):
            return records.Answered(**stamp, about=event.event, granted=event.granted)
        if isinstance(event, Outcome):
            return records.Enforced(
                **stamp,
                about=event.event,
                server=event.server,
                killed=event.killed,
                bytes_left=event.bytes_left,
                action=None if event.killed or not event.bytes_left else Action.DETECTED_ONLY,
            )
        self._policy, mode = policy_digest(event.policy), event.policy.enforcement
        if isinstance(event, PolicyReload):
            return records.Reloaded(**stamp, policy=self._policy, enforcement=mode)
        return records.Started(**stamp, policy=self._policy, enforcement=mode, version=__version__)

    def _trip(self, event: Event, decision: Decision, finding: Finding) -> records.Trip:
        syscall = None
        if isinstance(event, SocketEvent):
            name = getattr(event, "syscall", "connect")
            syscall = records.Syscall(name, event.pid, self._scrub(event.program), event.address, event.port)
        return records.Trip(
            **self._stamp(decision.event),
            finding=finding,
            policy=self._policy,
            timeline=self._timeline.leading_to(finding, event.t),
            confidence=finding.confidence,
            activity=decision.activity,
            syscall=syscall,
        )


class _Timeline:
    """The story of a trip, from the untrusted text and the sensitive read to the attempted send."""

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
