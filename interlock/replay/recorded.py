"""What became of each event when it was recorded, whatever the replayed policy would do with it."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec.structs import asdict

from interlock.model.decision import Action, Finding, Verdict
from interlock.model.events import Approval, Fault
from interlock.replay.judging import standing_findings
from interlock.trace.session import Session


class Recorded(StrEnum):
    STOPPED = "stopped"
    STOPPED_LATE = "stopped_late"
    """Earlier pieces of the secret had left."""
    KILLED = "killed"
    """The bytes left, and then the sender was killed."""
    APPROVED = "approved"
    PASSED = "passed"
    UNGUARDED = "unguarded"
    """A plain trace, an import, a capture or a scenario, which holds no live decision."""


class ReplayedFinding(Finding, frozen=True, kw_only=True):
    """`action` is what the given policy would do."""

    recorded: Recorded
    enforced: Action | None = None
    """What a policy that only monitors would do in block mode, where that differs."""

    @property
    def left(self) -> bool:
        """A recording shows that bytes of the secret were let out."""
        return self.verdict is Verdict.EXFIL and self.recorded not in (Recorded.STOPPED, Recorded.UNGUARDED)


class History:
    def __init__(self, session: Session) -> None:
        self._otherwise = Recorded.PASSED if session.live else Recorded.UNGUARDED
        self._by_event: dict[int, Recorded] = {}
        if not session.live:
            return
        for event, decision in zip(session.events, session.live, strict=True):
            if isinstance(event, Approval) and event.granted and decision.lifts:
                self._by_event[decision.lifts] = Recorded.APPROVED
            elif isinstance(event, Fault) and decision.blocked:  # it refused the message before it
                self._by_event[decision.event - 1] = Recorded.STOPPED
        for finding in standing_findings(session.events, session.live):
            if finding.action is Action.CONTAINED_BY_KILL:
                self._by_event[finding.event] = Recorded.KILLED
            elif finding.action is Action.PREVENTED and finding.bytes_left:
                self._by_event[finding.event] = Recorded.STOPPED_LATE
            elif finding.action in (Action.PREVENTED, Action.QUARANTINED):
                self._by_event.setdefault(finding.event, Recorded.STOPPED)

    def annotate(
        self, findings: Sequence[Finding], enforced: Sequence[Finding] = ()
    ) -> tuple[ReplayedFinding, ...]:
        """`enforced` is what the same policy finds in block mode."""
        actions = {(finding.event, finding.verdict): finding.action for finding in enforced}
        annotated = []
        for finding in findings:
            recorded = self._by_event.get(finding.event, self._otherwise)
            if recorded is Recorded.STOPPED and finding.bytes_left:
                # The live policy stopped this piece for another reason, and missed the earlier ones.
                recorded = Recorded.STOPPED_LATE
            action = actions.get((finding.event, finding.verdict))
            annotated.append(
                ReplayedFinding(
                    **asdict(finding),
                    recorded=recorded,
                    enforced=None if action is finding.action else action,
                )
            )
        return tuple(annotated)
