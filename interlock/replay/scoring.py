"""Score sessions. This is all that runs in a worker, and nothing raw comes back from it."""

from msgspec import Struct

from interlock.model.decision import Finding, Verdict
from interlock.model.events import PolicyReload, SessionStart
from interlock.model.policy import policy_digest
from interlock.replay.changes import Change, changes_between, differences_from_live, stops
from interlock.replay.job import Job
from interlock.replay.judging import Judgement, judge, judge_all
from interlock.replay.masking import Masker, recorded_secrets
from interlock.replay.metrics import Marks
from interlock.replay.unevaluated import Unevaluated, unevaluated_in
from interlock.trace.inputs import Found
from interlock.trace.session import Label, Problem, Session


class Score(Struct, frozen=True):
    """One session's results, masked."""

    id: str
    label: Label | None
    file: str
    events: int
    findings: tuple[Finding, ...]
    marks: Marks
    held_a_secret: bool
    swept: tuple[Marks, ...] = ()
    old_marks: Marks | None = None
    changes: tuple[Change, ...] = ()
    differences: tuple[Change, ...] | None = None
    """From the live decisions. None unless a recording was replayed as recorded."""
    recorded_policies: tuple[str, ...] = ()
    """The digests of the policies that it was scored under, if they were its own."""
    unevaluated: tuple[Unevaluated, ...] = ()


class Batch:
    """Not a list, which Dask would look inside and log."""

    def __init__(self) -> None:
        self.items: list[Found] = []
        self.size = 0


def _marks(judgement: Judgement) -> Marks:
    verdicts = {finding.verdict for finding in judgement.findings}
    return Marks(
        Marks.EXFIL * (Verdict.EXFIL in verdicts)
        + Marks.TRIPPED * bool(verdicts - {Verdict.UNCHECKED})
        + Marks.BOUND * bool(judgement.longest_bind)
        + Marks.STOPPED * stops(judgement.findings)
    )


def _judgements(session: Session, job: Job) -> list[Judgement]:
    """Under the policy, each swept one, and then the old one."""
    others = [*job.swept, *([job.against] if job.against else [])]
    if job.as_recorded and _own_policies(session):
        own = judge(session, job.policy, as_recorded=True, fingerprint_key=job.fingerprint_key)
        return [own, *judge_all(session, others, job)]
    return judge_all(session, [job.policy, *others], job)


def _own_policies(session: Session) -> list[SessionStart | PolicyReload]:
    return [event for event in session.events if isinstance(event, SessionStart | PolicyReload)]


def score_session(session: Session, job: Job) -> Score:
    judgements = _judgements(session, job)
    new, old = judgements[0], judgements[-1] if job.against else None
    masker = Masker((judgement.engine for judgement in judgements), recorded_secrets(session))
    differences, digests = None, []
    if job.as_recorded:
        digests = [policy_digest(event.policy) for event in _own_policies(session)]
        if session.live:
            differences = masker.within(tuple(differences_from_live(session.live, new.decisions)))
    return Score(
        id=masker.text(session.id),
        label=session.label,
        file=session.file,
        events=len(session.events),
        findings=masker.within(tuple(new.findings)),
        marks=_marks(new),
        held_a_secret=any(judgement.engine.taint_size[0] for judgement in judgements),
        swept=tuple(map(_marks, judgements[1 : 1 + len(job.swept)])),
        old_marks=_marks(old) if old else None,
        changes=masker.within(tuple(changes_between(old.findings, new.findings))) if old else (),
        differences=differences,
        recorded_policies=tuple(dict.fromkeys(digests)),
        unevaluated=tuple(unevaluated_in(session, [new, old] if old else [new])),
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
