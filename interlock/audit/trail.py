"""One session's decisions, as audit records."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from interlock import __version__
from interlock.audit import records
from interlock.audit.log import AuditLog
from interlock.audit.timeline import Timeline
from interlock.model.decision import Action, Decision, Finding, Notice, Verdict
from interlock.model.errors import InterlockError
from interlock.model.events import (
    Approval,
    Event,
    FileOpen,
    Outcome,
    PolicyReload,
    SessionStart,
    Shared,
    SocketEvent,
)
from interlock.model.policy import policy_digest

_MILESTONES = (SessionStart, PolicyReload, Approval, Outcome)
_KERNEL_EVENTS = (SocketEvent, FileOpen)


class AuditTrail:
    def __init__(self, log: AuditLog, session: str, scrub: Callable[[str], str]) -> None:
        self._log = log
        self._session = session
        self._scrub = scrub
        self._policy = ""
        self._timeline = Timeline()

    def write(self, event: Event, decision: Decision) -> None:
        """A trip is on disk when this returns. Suspicion, which refuses nothing, does not wait for a sync."""
        if isinstance(event, _MILESTONES):
            self._log.append(self._milestone(event, decision.event), durable=isinstance(event, Outcome))
        rewritten = decision.rewritten is not None
        # Another member's secrets are in the log of the member that read them.
        if decision.new_secrets and not isinstance(event, Shared):
            kinds: dict[str, int] = {}
            for secret in decision.new_secrets:
                kinds[secret.kind] = kinds.get(secret.kind, 0) + 1
            server = getattr(event, "server", "")
            self._log.append(
                records.Learnt(
                    time=datetime.now(UTC),
                    session=self._session,
                    event=decision.event,
                    server=server,
                    kinds=kinds,
                    rewritten=rewritten,
                )
            )
        for finding in decision.findings:
            durable = finding.verdict is not Verdict.SUSPICIOUS
            self._log.append(self._trip(event, decision, finding), durable=durable)
        if activity := decision.activity:
            plane: records.Plane = "kernel" if isinstance(event, _KERNEL_EVENTS) else "mcp"
            refused = bool(decision.findings) and decision.blocked and not decision.question
            self._timeline.note(decision.event, event.t, plane, activity, refused)
            if not decision.findings:
                self._log.append(
                    records.Allowed(
                        time=datetime.now(UTC),
                        session=self._session,
                        event=decision.event,
                        activity=activity,
                        rewritten=rewritten,
                    )
                )

    def note(self, notice: Notice) -> None:
        now = datetime.now(UTC)
        self._try(records.Noticed(time=now, session=self._session, kind=notice.kind, message=notice.message))

    def close(self) -> None:
        self._try(records.Ended(time=datetime.now(UTC), session=self._session))

    def _try(self, record: records.Record) -> None:
        # No message waits on these, and the next decision reports a log that cannot be written.
        with suppress(OSError, InterlockError):
            self._log.append(record)

    def _milestone(
        self, event: SessionStart | PolicyReload | Approval | Outcome, number: int
    ) -> records.Record:
        now, session = datetime.now(UTC), self._session
        if isinstance(event, Approval):
            return records.Answered(
                time=now, session=session, event=number, about=event.event, granted=event.granted
            )
        if isinstance(event, Outcome):
            return records.Enforced(
                time=now,
                session=session,
                event=number,
                about=event.event,
                server=event.server,
                killed=event.killed,
                bytes_left=event.bytes_left,
                action=None if event.killed or not event.bytes_left else Action.DETECTED_ONLY,
            )
        self._policy, mode = policy_digest(event.policy), event.policy.enforcement
        if isinstance(event, PolicyReload):
            return records.Reloaded(
                time=now, session=session, event=number, policy=self._policy, enforcement=mode
            )
        return records.Started(
            time=now,
            session=session,
            event=number,
            policy=self._policy,
            enforcement=mode,
            version=__version__,
        )

    def _trip(self, event: Event, decision: Decision, finding: Finding) -> records.Trip:
        syscall = None
        if isinstance(event, SocketEvent):
            name = getattr(event, "syscall", "connect")
            syscall = records.Syscall(name, event.pid, self._scrub(event.program), event.address, event.port)
        return records.Trip(
            time=datetime.now(UTC),
            session=self._session,
            event=decision.event,
            finding=finding,
            policy=self._policy,
            timeline=self._timeline.leading_to(finding, event.t),
            confidence=finding.confidence,
            activity=decision.activity,
            syscall=syscall,
        )
