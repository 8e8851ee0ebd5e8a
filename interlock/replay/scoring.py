"""Score sessions, and note what a trace cannot tell about a policy.

This is all that runs in a worker, and nothing raw comes back from it.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from interlock.model.decision import Action, Finding, Verdict
from interlock.model.events import (
    Approval,
    Egress,
    Event,
    Fault,
    FileOpen,
    Loss,
    PolicyReload,
    SessionStart,
    Skipped,
)
from interlock.model.policy import Policy, policy_digest
from interlock.replay.judging import (
    ChangedEvent,
    Job,
    Judgement,
    LiveOutcomes,
    ReplayedFinding,
    changes_between,
    differences_from_live,
    judge,
    judge_all,
    standing_findings,
    stops,
)
from interlock.replay.masking import Masker, recorded_secrets
from interlock.replay.metrics import Marks
from interlock.trace.inputs import Found
from interlock.trace.session import Label, Problem, RecordedSession


class Unevaluated(Struct, frozen=True):
    reason: str
    """A key of REASONS."""
    event: int
    """The first event that it applies to."""
    count: int


class Score(Struct, frozen=True):
    """One session's results, masked."""

    id: str
    label: Label | None
    file: str
    events: int
    findings: tuple[ReplayedFinding, ...]
    marks: Marks
    held_a_secret: bool
    monitored: bool = False
    """The policy that it was scored under only monitors."""
    swept: tuple[Marks, ...] = ()
    old_marks: Marks | None = None
    changes: tuple[ChangedEvent, ...] = ()
    differences: tuple[ChangedEvent, ...] | None = None
    """From the live decisions. None unless a recording was replayed as recorded."""
    recorded_policies: tuple[str, ...] = ()
    """The digests of the policies that it was scored under, if they were its own."""
    unevaluated: tuple[Unevaluated, ...] = ()


class Batch:
    """Not a list, which Dask would look inside and log."""

    def __init__(self) -> None:
        self.items: list[Found] = []
        self.size = 0


class _Judged(Struct, frozen=True):
    """A session under one policy, as it is set and in block mode. If it blocks, the two are one."""

    as_set: Judgement
    enforced: Judgement

    @property
    def monitors(self) -> bool:
        return self.enforced is not self.as_set

    def marks(self, *, as_set: bool = False) -> Marks:
        verdicts = {finding.verdict for finding in self.as_set.findings}
        return Marks(
            Marks.EXFIL * (Verdict.EXFIL in verdicts)
            + Marks.TRIPPED * bool(verdicts - {Verdict.UNCHECKED})
            + Marks.BOUND * bool(self.as_set.longest_bind)
            + Marks.STOPPED * stops((self.as_set if as_set else self.enforced).findings)
        )

    def findings(self, history: LiveOutcomes) -> tuple[ReplayedFinding, ...]:
        return history.annotate(self.as_set.findings, self.enforced.findings)


def _enforcing(policy: Policy) -> Policy:
    return replace(policy, enforcement="block")


def _under(session: RecordedSession, policies: Sequence[Policy], job: Job) -> list[_Judged]:
    as_set = judge_all(session, policies, job)
    monitoring = [_enforcing(policy) for policy in policies if policy.enforcement == "monitor"]
    enforced = iter(judge_all(session, monitoring, job))
    return [
        _Judged(judgement, next(enforced) if policy.enforcement == "monitor" else judgement)
        for policy, judgement in zip(policies, as_set, strict=True)
    ]


def _as_recorded(session: RecordedSession, job: Job) -> _Judged:
    own = judge(session, job.policy, as_recorded=True, fingerprint_key=job.fingerprint_key)
    if all(event.policy.enforcement == "block" for event in _own_policies(session)):
        return _Judged(own, own)
    events = [
        replace(event, policy=_enforcing(event.policy))
        if isinstance(event, SessionStart | PolicyReload)
        else event
        for event in session.events
    ]
    enforced = replace(session, events=events)
    return _Judged(own, judge(enforced, job.policy, as_recorded=True, fingerprint_key=job.fingerprint_key))


def _judgements(session: RecordedSession, job: Job) -> list[_Judged]:
    """Under the policy, each swept one, and then the old one."""
    others = [*job.swept, *([job.against] if job.against else [])]
    if job.as_recorded and _own_policies(session):
        return [_as_recorded(session, job), *_under(session, others, job)]
    return _under(session, [job.policy, *others], job)


def _own_policies(session: RecordedSession) -> list[SessionStart | PolicyReload]:
    return [event for event in session.events if isinstance(event, SessionStart | PolicyReload)]


def score_session(session: RecordedSession, job: Job) -> Score:
    judged, history = _judgements(session, job), LiveOutcomes(session)
    new, old = judged[0], judged[-1] if job.against else None
    swept = judged[1 : 1 + len(job.swept)]
    masker = Masker((each.as_set.engine for each in judged), recorded_secrets(session))
    differences, digests = None, []
    if job.as_recorded:
        digests = [policy_digest(event.policy) for event in _own_policies(session)]
        if session.live:
            differences = tuple(differences_from_live(session.live, new.as_set.decisions, history))
    findings = new.findings(history)
    # Rates count what a policy would stop if enforced, unless that would hide a change of mode.
    stops_blocking = old is not None and new.monitors and not old.monitors
    sweeps_mode = len({each.monitors for each in swept}) > 1
    compared = [new, old] if old else [new]
    return Score(
        id=masker.text(session.id),
        label=session.label,
        file=session.file,
        events=len(session.events),
        findings=masker.within(findings),
        marks=new.marks(as_set=stops_blocking and session.label == "malicious"),
        held_a_secret=any(each.as_set.engine.taint_size[0] for each in judged),
        monitored=new.monitors,
        swept=tuple(each.marks(as_set=sweeps_mode) for each in swept),
        old_marks=old.marks() if old else None,
        changes=masker.within(tuple(changes_between(old.findings(history), findings))) if old else (),
        differences=masker.within(differences),
        recorded_policies=tuple(dict.fromkeys(digests)),
        unevaluated=tuple(
            _unevaluated_in(session, [mode for each in compared for mode in (each.as_set, each.enforced)])
        ),
    )


def score_batch(job: Job, batch: Batch) -> list[Score | Problem]:
    results: list[Score | Problem] = []
    for found in batch.items:
        session = found if isinstance(found, Problem) else found.load(job.keyring)
        if isinstance(session, Problem):
            results.append(session)
            continue
        results += session.problems
        try:
            results.append(score_session(session, job))
        except Exception as error:  # its text may hold a secret, and one session must not end the run
            fault = f"Interlock failed on a session ({type(error).__name__}), which was not scored."
            results.append(Problem(session.file, 0, f"{fault} Please report this."))
    return results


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


def _reasons(session: RecordedSession, judgements: Sequence[Judgement]) -> Iterator[tuple[int, str]]:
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


def _unevaluated_in(session: RecordedSession, judgements: Sequence[Judgement]) -> list[Unevaluated]:
    """Each event counts once, under the first reason that applies."""
    first_reason: dict[int, str] = {}
    for number, reason in _reasons(session, judgements):
        first_reason.setdefault(number, reason)
    events: dict[str, list[int]] = {}
    for number in sorted(first_reason):
        events.setdefault(first_reason[number], []).append(number)
    return [Unevaluated(reason, numbers[0], len(numbers)) for reason, numbers in events.items()]
