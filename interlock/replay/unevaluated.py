"""What a trace cannot tell about a policy."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from interlock.model.decision import Action, Finding, Verdict
from interlock.model.events import Approval, Egress, Event, Fault, FileOpen, Loss, Skipped
from interlock.replay.judging import Judgement, standing_findings
from interlock.trace.session import Session

REASONS = {
    "lost_events": "events were lost while recording",
    "file_not_captured": "a file was opened, but its content was not captured",
    "payload_unread": "bytes left that were encrypted or not captured",
    "fault": "Interlock failed on a message while recording",
    "skipped": "a line was not judged",
    "blocked_when_recorded": "it was blocked when recorded, so what would have followed is unknown",
    "never_asked": "the policy would ask a person, and no answer was recorded",
    "unchecked": "a cap or a fault kept the engine from judging",
}


class Unevaluated(Struct, frozen=True):
    reason: str
    """A key of REASONS."""
    event: int
    """The first event that it applies to."""
    count: int


def _reason_in(event: Event, is_unchecked: bool) -> str | None:
    if isinstance(event, Loss):
        return "lost_events"
    # Most opened files are sensitive under no policy in play, and their content decides nothing.
    if isinstance(event, FileOpen) and event.content is None and is_unchecked:
        return "file_not_captured"
    if isinstance(event, Egress) and event.unread:
        return "payload_unread"
    if isinstance(event, Fault):
        return "fault"
    return "skipped" if isinstance(event, Skipped) else None


def _ended(findings: Sequence[Finding]) -> set[int]:
    """A quarantined result is recorded whole; what follows a refusal or a kill never happened."""
    return {found.event for found in findings if found.action in (Action.PREVENTED, Action.CONTAINED_BY_KILL)}


def _reasons(session: Session, judgements: Sequence[Judgement]) -> Iterator[tuple[int, str]]:
    findings = (finding for judgement in judgements for finding in judgement.findings)
    unchecked = {finding.event for finding in findings if finding.verdict is Verdict.UNCHECKED}
    for number, event in enumerate(session.events, 1):
        if reason := _reason_in(event, number in unchecked):
            yield number, reason
    ended_live = _ended(standing_findings(session.events, session.live)) if session.live else set()
    answered = {event.event for event in session.events if isinstance(event, Approval)}
    for judgement in judgements:
        for number in ended_live - _ended(judgement.findings):
            yield number, "blocked_when_recorded"
        for finding in judgement.findings:
            if finding.verdict is Verdict.UNCHECKED:
                yield finding.event, "unchecked"
            elif finding.asked and finding.event not in answered:
                yield finding.event, "never_asked"


def unevaluated_in(session: Session, judgements: Sequence[Judgement]) -> list[Unevaluated]:
    """Each event counts once, under the first reason that applies."""
    first_reason: dict[int, str] = {}
    for number, reason in _reasons(session, judgements):
        first_reason.setdefault(number, reason)
    events: dict[str, list[int]] = {}
    for number in sorted(first_reason):
        events.setdefault(first_reason[number], []).append(number)
    return [Unevaluated(reason, numbers[0], len(numbers)) for reason, numbers in events.items()]
