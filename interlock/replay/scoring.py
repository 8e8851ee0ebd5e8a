"""Score sessions, and note what a trace cannot tell about a policy.

This is all that runs in a worker, and nothing raw comes back from it.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import TypeVar

from msgspec import Struct

from interlock.model.decision import Action, Finding, Verdict
from interlock.model.policy import Policy, policy_digest
from interlock.replay.judging import (
    ChangedEvent,
    Job,
    Judgement,
    Recording,
    ReplayedFinding,
    changes_between,
    differences_from_live,
    enforcing,
    judge,
    judge_all,
    stops,
)
from interlock.replay.masking import Masker
from interlock.replay.metrics import Marks
from interlock.trace.inputs import Found
from interlock.trace.keys import Keyring
from interlock.trace.reader import SessionText, StreamedSession
from interlock.trace.session import Label, Problem, Replayable, UnreadableSessionError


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
    other_findings: tuple[tuple[ReplayedFinding, ...], ...] = ()
    """Under each swept policy and then the old one, if the job keeps all evidence."""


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

    def findings(self, history: Recording) -> tuple[ReplayedFinding, ...]:
        return history.annotate(self.as_set.findings, self.enforced.findings)


def _under(session: Replayable, policies: Sequence[Policy], job: Job) -> list[_Judged]:
    as_set = judge_all(session, policies, job)
    monitoring = [enforcing(policy) for policy in policies if policy.enforcement == "monitor"]
    enforced = iter(judge_all(session, monitoring, job))
    return [
        _Judged(judgement, next(enforced) if policy.enforcement == "monitor" else judgement)
        for policy, judgement in zip(policies, as_set, strict=True)
    ]


def _as_recorded(session: Replayable, recording: Recording, job: Job) -> _Judged:
    own = partial(judge, session, job.policy, as_recorded=True, fingerprint_key=job.fingerprint_key)
    as_set = own(compared=True)
    monitors = any(policy.enforcement != "block" for policy in recording.policies)
    return _Judged(as_set, own(enforced=True) if monitors else as_set)


def _judgements(session: Replayable, recording: Recording, job: Job) -> list[_Judged]:
    """Under the policy, each swept one, and then the old one."""
    others = [*job.swept, *([job.against] if job.against else [])]
    if job.as_recorded and recording.policies:
        return [_as_recorded(session, recording, job), *_under(session, others, job)]
    return _under(session, [job.policy, *others], job)


def score_session(session: Replayable, job: Job) -> Score:
    history = Recording(session)
    judged = _judgements(session, history, job)
    new, old = judged[0], judged[-1] if job.against else None
    swept = judged[1 : 1 + len(job.swept)]
    masker = Masker((each.as_set.engine for each in judged), history.secrets)
    shown = cache(masker.within)
    differences, digests = None, []
    if job.as_recorded:
        digests = list(map(policy_digest, history.policies))
        if history.is_live:
            differences = tuple(differences_from_live(new.as_set, history))
    findings = new.findings(history)
    # Rates count what a policy would stop if enforced, unless that would hide a change of mode.
    stops_blocking = old is not None and new.monitors and not old.monitors
    sweeps_mode = len({each.monitors for each in swept}) > 1
    compared = [new, old] if old else [new]
    return Score(
        id=masker.text(session.id),
        label=session.label,
        file=session.file,
        events=history.events,
        findings=shown(findings),
        marks=new.marks(as_set=stops_blocking and session.label == "malicious"),
        held_a_secret=any(each.as_set.engine.taint_size[0] for each in judged),
        monitored=new.monitors,
        swept=tuple(each.marks(as_set=sweeps_mode) for each in swept),
        old_marks=old.marks() if old else None,
        changes=masker.within(tuple(changes_between(old.findings(history), findings))) if old else (),
        differences=masker.within(differences),
        other_findings=tuple(shown(each.findings(history)) for each in judged[1:] if job.keeps_all_evidence),
        recorded_policies=tuple(dict.fromkeys(digests)),
        unevaluated=tuple(
            _unevaluated_in(history, [mode for each in compared for mode in (each.as_set, each.enforced)])
        ),
    )


Result = TypeVar("Result")


def for_each_session(
    work: Callable[[Replayable], Result], keyring: Keyring, batch: Batch
) -> list[tuple[Result | None, Sequence[Problem]]]:
    """For each item of the batch, what `work` made of it, if it could be read, and its problems."""
    return [_attempt(work, keyring, found) for found in batch.items]


def _attempt(
    work: Callable[[Replayable], Result], keyring: Keyring, found: Found
) -> tuple[Result | None, Sequence[Problem]]:
    session: Replayable | Problem
    if isinstance(found, SessionText) and found.lines.is_long:
        session = StreamedSession(found, keyring)
    else:
        session = found if isinstance(found, Problem) else found.load(keyring)
    if isinstance(session, Problem):
        return None, [session]
    try:
        return work(session), session.problems
    except UnreadableSessionError as error:
        return None, [error.problem]
    except Exception as error:  # its text may hold a secret, and one session must not end the run
        fault = f"Interlock failed on a session ({type(error).__name__}), which was not scored."
        return None, [*session.problems, Problem(session.file, 0, f"{fault} Please report this.")]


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


def _ended(findings: Sequence[Finding]) -> set[int]:
    """A quarantined result is recorded whole; what follows a refusal or a kill never happened."""
    return {found.event for found in findings if found.action in (Action.PREVENTED, Action.CONTAINED_BY_KILL)}


def _reasons(recording: Recording, judgements: Sequence[Judgement]) -> Iterator[tuple[int, str]]:
    findings = (finding for judgement in judgements for finding in judgement.findings)
    unchecked = {finding.event for finding in findings if finding.verdict is Verdict.UNCHECKED}
    for number, reason in recording.gaps.items():
        # Most opened files are sensitive under no policy in play, and their content decides nothing.
        if reason != "file_not_captured" or number in unchecked:
            yield number, reason
    ended_live = _ended(recording.findings)
    for judgement in judgements:
        for number in ended_live - _ended(judgement.findings):
            yield number, "blocked_when_recorded"
        for finding in judgement.findings:
            if finding.verdict is Verdict.UNCHECKED:
                yield finding.event, "unchecked"
            elif finding.asked and finding.event not in recording.answered:
                yield finding.event, "never_asked"


def _unevaluated_in(recording: Recording, judgements: Sequence[Judgement]) -> list[Unevaluated]:
    """Each event counts once, under the first reason that applies."""
    first_reason: dict[int, str] = {}
    for number, reason in _reasons(recording, judgements):
        first_reason.setdefault(number, reason)
    events: dict[str, list[int]] = {}
    for number in sorted(first_reason):
        events.setdefault(first_reason[number], []).append(number)
    return [Unevaluated(reason, numbers[0], len(numbers)) for reason, numbers in events.items()]
