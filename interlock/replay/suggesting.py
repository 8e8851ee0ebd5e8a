"""`replay --suggest`: the narrowest policy that lets the benign sessions through, and no attack.

Each finding that stops a benign session is a *need*, with one or more ways to meet it. A change is *refused*
if, in a malicious session, it lifts any finding that stops something. That goes for every event there, since
a label does not say which of them is the attack. The first way that has no refused change is taken.

Meeting one need can uncover the next, because a call reports only its gravest findings. So it goes in rounds,
until one brings nothing new. At the end the very text that is printed is loaded, and scored on all sessions.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Protocol, TypeAlias, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.globs import glob_escape
from interlock.engine.engine import Engine
from interlock.lint.linter import diagnose
from interlock.model.decision import STOPPING_ACTIONS, Decision, Finding, Verdict
from interlock.model.errors import InterlockError
from interlock.model.values import JsonObject
from interlock.policy.tree import PolicyError
from interlock.replay.changes import (
    SUGGESTED,
    Change,
    PolicyText,
    applied,
    changes_for,
    extending,
    limits_lifted,
    merged,
    own_document,
    with_assignments,
)
from interlock.replay.judging import ChangeKind, Job, Judgement, Recording, enforcing, judge
from interlock.replay.masking import Masker
from interlock.replay.metrics import Marks, Tally
from interlock.replay.plan import Plan
from interlock.replay.scoring import score_session
from interlock.trace.session import Label, Problem, Replayable

MAX_ROUNDS = 20
"""A need that is uncovered only later is reported as not met."""
MAX_PROBES = 128
"""Of the search for one ceiling in one session."""
_SHADOWED = "shadowed"
_ATTACKS = ("malicious", "gap")

Result = TypeVar("Result")
Way: TypeAlias = tuple[Change, ...]


class Sessions(Protocol):
    def each(
        self, work: Callable[[Replayable], Result], only: Collection[int] | None = None
    ) -> Iterator[tuple[Result | None, Sequence[Problem]]]: ...


class Need(Struct, frozen=True):
    session: str
    finding: Finding
    ways: tuple[Way, ...]


class Refusal(Struct, frozen=True):
    """Why a change cannot be made."""

    place: str = ""
    """The event of a malicious session that it would let through."""
    lint: str = ""


class Unmet(Struct, frozen=True):
    session: str
    finding: Finding
    refusal: Refusal | None
    way: Way = ()
    """What would have met it."""


class Suggestion(Struct, frozen=True):
    policy: str
    base: str
    changes: dict[Change, list[Need]]
    unmet: list[Unmet]
    before: Tally
    after: Tally
    unlabelled_allowed: list[str]
    """The events of unlabelled sessions that it newly allows."""
    omissions: int
    monitors: bool
    extends_file: bool


class _Trial(Struct, frozen=True):
    """What a worker is given."""

    job: Job
    changes: tuple[Change, ...]

    def __repr__(self) -> str:
        return "_Trial()"

    def judge(
        self,
        session: Replayable,
        changes: Iterable[Change],
        watch: Callable[[Engine, Decision], None] | None = None,
    ) -> Judgement:
        job, policy = self.job, applied(self.job.policy, changes)
        policy = enforcing(session.adapt_policy(policy) if session.adapt_policy else policy)
        return judge(
            session, policy, job.seeds, own=job.own, fingerprint_key=job.fingerprint_key, watch=watch
        )


def _stopping(judgement: Judgement) -> list[Finding]:
    return [finding for finding in judgement.findings if finding.action in STOPPING_ACTIONS]


def _needs_of(session: Replayable, trial: _Trial) -> tuple[Label | None, list[Need]]:
    if session.label != "benign":
        return session.label, []
    calls: dict[int, JsonObject | None] = {}

    def note_call(engine: Engine, decision: Decision) -> None:
        if decision.blocked and all(one.verdict is not Verdict.EXFIL for one in decision.findings):
            calls[decision.event] = engine.bounds_of_call()

    judgement = trial.judge(session, trial.changes, note_call)
    if not (stopping := _stopping(judgement)):
        return session.label, []
    masker = Masker([judgement.engine], Recording(session).secrets)
    ceilings: dict[object, Change] = {}
    needs = []
    for finding in stopping:
        own = merged(changes_for(finding), judgement.engine.policy)
        for change in own:
            if change.is_ceiling and change.path not in ceilings:
                ceilings[change.path] = _least_ceiling(session, trial, change)
        ways = [tuple(ceilings.get(change.path, change) for change in own)]
        # An entry of a rule's own list holds for every tool. A waiver may tell this call from an attack's.
        if own and finding.verdict is Verdict.VIOLATION and (bounds := calls.get(finding.event)):
            ways.append((Change.of(("waivers",), {"rule": finding.rule, **bounds}, is_entry=True),))
        # An entry must not spell a secret that was learnt only later.
        fit = (
            way
            for way in ways
            if way and all(masker.is_fit_to_show([list(one.path), one.value]) for one in way)
        )
        shown = masker.within(replace(finding, legs=(), fix=""))
        needs.append(Need(masker.text(session.id), shown, tuple(dict.fromkeys(fit))))
    return session.label, needs


def _least_ceiling(session: Replayable, trial: _Trial, lowest: Change) -> Change:
    """A refused call counts towards no total, so a finding asks only for the next step. This searches."""
    others = [change for change in limits_lifted(trial.job.policy) if change.path != lowest.path]

    def wanted_under(value: float) -> Change | None:
        judgement = trial.judge(session, (*trial.changes, *others, Change.of(lowest.path, value)))
        asked = (change for finding in _stopping(judgement) for change in changes_for(finding))
        return next((one for one in asked if one.path == lowest.path and one.value > value), None)

    enough = None
    for _ in range(MAX_PROBES):
        if not (higher := wanted_under(lowest.value)):
            break
        lowest = higher
        probe = 2 * lowest.value if enough is None else lowest.value + (enough - lowest.value) // 2
        if higher := wanted_under(probe):
            lowest = higher
        else:
            enough = probe
    return lowest


def _refusals_by(session: Replayable, trial: _Trial) -> dict[Change, Refusal] | None:
    """None if nothing stops this session in any case."""
    before = trial.judge(session, ())
    if not (stopped := _stopping(before)):
        return None
    kept: list[Change] = []
    refused: dict[Change, Refusal] = {}

    def sift(changes: Sequence[Change]) -> None:
        after = {
            (one.event, one.verdict, one.asked) for one in _stopping(trial.judge(session, (*kept, *changes)))
        }
        # A refusal that becomes a question is lifted too.
        lifted = [
            one
            for one in stopped
            if (one.event, one.verdict, False) not in after
            and (one.event, one.verdict, one.asked) not in after
        ]
        if not lifted:
            kept.extend(changes)
        elif len(changes) == 1:
            refused[changes[0]] = Refusal(f"{before.engine.scrub(session.id)}:{lifted[0].event}")
        else:
            sift(changes[: len(changes) // 2])
            sift(changes[len(changes) // 2 :])

    if trial.changes:
        sift(trial.changes)
    return refused


class _Search:
    def __init__(self, plan: Plan, sessions: Sessions) -> None:
        self._job, self._sessions = plan.job, sessions
        self.document = _document_of(plan)
        _, self._old_warnings = self._lint(())
        self.refused: dict[Change, Refusal] = {}
        self._needs: dict[tuple[int, int, tuple[Way, ...]], Need] = {}
        """By the session's place in the input, the event and the ways."""
        self._stopped: set[tuple[int, int]] = set()
        self._attacks: list[int] = []

    def run(self, on_problem: Callable[[Problem], None]) -> dict[Change, list[Need]]:
        changes: tuple[Change, ...] = ()
        troubled = self._first_round(on_problem)
        for _ in range(MAX_ROUNDS):
            if set(safe := self._safe_changes()) == set(changes):
                break
            changes, self._stopped = safe, set()
            work = partial(_needs_of, trial=_Trial(self._job, changes))
            for place, (found, _) in zip(troubled, self._sessions.each(work, set(troubled)), strict=True):
                self._note(place, found[1] if found else [])
        # A change is of no use to an event that something else still stops.
        chosen = self._chosen(need for key, need in self._needs.items() if key[:2] not in self._stopped)
        covered, _ = self._lint(chosen)
        return {one: chosen[one] for one in merged(chosen, self._job.policy) if one not in covered}

    def ways_for(self, session: str, finding: Finding) -> tuple[Way, ...]:
        return self._ways.get((session, finding.event, finding.verdict), ())

    @cached_property
    def _ways(self) -> dict[tuple[str, int, Verdict], tuple[Way, ...]]:
        return {
            (one.session, one.finding.event, one.finding.verdict): one.ways for one in self._needs.values()
        }

    def _first_round(self, on_problem: Callable[[Problem], None]) -> list[int]:
        """Returns the places of the benign sessions that something stops."""
        readable = False
        for place, (found, problems) in enumerate(
            self._sessions.each(partial(_needs_of, trial=_Trial(self._job, ())))
        ):
            for problem in problems:
                on_problem(problem)
            if found:
                readable = True
                self._note(place, found[1])
                if found[0] in _ATTACKS:
                    self._attacks.append(place)
        if not readable:
            raise InterlockError("No session could be read.")
        return sorted({place for place, _ in self._stopped})

    def _note(self, place: int, needs: Iterable[Need]) -> None:
        for need in needs:
            self._needs[place, need.finding.event, need.ways] = need
            self._stopped.add((place, need.finding.event))

    def _chosen(self, needs: Iterable[Need]) -> dict[Change, list[Need]]:
        chosen: dict[Change, list[Need]] = defaultdict(list)
        by_name = self._by_name()
        for need in needs:
            for change in next((way for way in need.ways if self.refused.keys().isdisjoint(way)), ()):
                chosen[by_name.get(change, change)].append(need)
        return chosen

    def _by_name(self) -> dict[Change, Change]:
        """Where one variable had several values in the same flow, a fingerprint would miss the next one."""
        named: dict[Change, Change] = {}
        for need in self._needs.values():
            names = {one.secret.fingerprint: one.secret.name for one in need.finding.secrets}
            for change in need.ways[0] if need.ways and names else ():
                if change.path == ("allow_flows",) and (name := names.get(change.value["secret"])):
                    named[change] = Change.of(
                        change.path, change.value | {"secret": glob_escape(name)}, is_entry=True
                    )
        values = Counter(named.values())
        return {
            change: wider
            for change, wider in named.items()
            if values[wider] > 1 and wider not in self.refused
        }

    def _safe_changes(self) -> tuple[Change, ...]:
        """Each refusal may bring in another way, which has to be tried in its turn."""
        while True:
            changes = tuple(self._chosen(self._needs.values()))
            refused = self._spoiling(changes) or self._linted(changes) or self._tried(changes)
            if not refused:
                return changes
            self.refused = refused | self.refused

    def _linted(self, changes: Sequence[Change]) -> dict[Change, Refusal]:
        """One that only another change shadows is not refused: that one may yet be, and else does its job."""
        faulty, _ = self._lint(changes)
        if len(faulty) < len(changes) and _SHADOWED in faulty.values():
            others = {change: Refusal(lint=rule) for change, rule in faulty.items() if rule != _SHADOWED}
            return others or self._linted(list(faulty))
        return {change: Refusal(lint=rule) for change, rule in faulty.items()}

    def _spoiling(self, changes: Sequence[Change]) -> dict[Change, Refusal]:
        """Those that bring a warning on another line, as by shadowing an entry of the policy's own."""
        if not (fresh := self._lint(changes)[1] - self._old_warnings):
            return {}
        if len(changes) == 1:
            return {changes[0]: Refusal(lint=next(iter(fresh)))}
        return self._spoiling(changes[: len(changes) // 2]) | self._spoiling(changes[len(changes) // 2 :])

    def _lint(self, changes: Iterable[Change]) -> tuple[dict[Change, str], Counter[str]]:
        """The rules that are broken by changes, and those that are broken on other lines."""
        text = PolicyText(self.document, self._job.policy, dict.fromkeys(changes, ""))
        faulty, elsewhere = dict[Change, str](), Counter[str]()
        for one in diagnose(*text.load()):
            if one.file == SUGGESTED and one.line in text.change_at:
                faulty[text.change_at[one.line]] = one.rule
            else:
                elsewhere[one.rule] += 1
        return faulty, elsewhere

    def _tried(self, changes: tuple[Change, ...]) -> dict[Change, Refusal]:
        refused: dict[Change, Refusal] = {}
        if changes and (places := self._attacks):
            work, self._attacks = partial(_refusals_by, trial=_Trial(self._job, changes)), []
            for place, (found, _) in zip(places, self._sessions.each(work, set(places)), strict=True):
                if found is not None:
                    self._attacks.append(place)
                    refused = found | refused
        return refused


def _document_of(plan: Plan) -> JsonObject:
    """The policy's own text, unless a copy would spell a secret or lose the comments that silence lint."""
    document = with_assignments(own_document(plan.policy), plan.policy, plan.assignments)
    loaded, faults = PolicyText(document, plan.job.policy, {}).load()
    fresh = {one.rule for one in diagnose(loaded, faults)} - (
        {one.rule for one in diagnose(plan.policy)} - {"literal-secret"}
    )
    if fresh or loaded.policy != plan.job.policy:
        return with_assignments(extending(plan.policy), plan.policy, plan.assignments)
    return document


def _comment(needs: Sequence[Need], change: Change) -> str:
    wanted = change.value["secret"] if change.path == ("allow_flows",) else ""
    secrets = (one.secret for one in needs[0].finding.secrets if one.secret.fingerprint == wanted)
    whose = "".join(f"{secret.name or secret.kind} in " for secret in secrets)
    more = f" and {len(needs) - 1:,} more" if len(needs) > 1 else ""
    return f"{whose}{needs[0].session}:{needs[0].finding.event}{more}"


def suggest(plan: Plan, sessions: Sessions, on_problem: Callable[[Problem], None]) -> Suggestion:
    """`on_problem` hears once of each kind of problem in each file."""
    told: dict[tuple[str, str], bool] = {}

    def tell_once(problem: Problem) -> None:
        if (problem.file, problem.message) not in told:
            on_problem(problem)
        told[problem.file, problem.message] = problem.incomplete

    search = _Search(plan, sessions)
    changes = search.run(tell_once)
    text = PolicyText(
        search.document, plan.job.policy, {one: _comment(needs, one) for one, needs in changes.items()}
    )
    loaded, faults = text.load()
    if faults:
        raise PolicyError(*faults)
    job = replace(plan.job, policy=enforcing(loaded.policy), against=enforcing(plan.job.policy))
    before, after, unmet, unlabelled = Tally(), Tally(), list[Unmet](), list[str]()
    for score, _ in sessions.each(partial(score_session, job=job)):
        if score is None:
            continue
        before.add(score.label, score.old_marks or Marks(0))
        after.add(score.label, score.marks)
        allowed = [f"{score.id}:{one.event}" for one in score.changes if one.kind is ChangeKind.NEWLY_ALLOWED]
        if allowed and score.label in _ATTACKS:
            raise InterlockError(f"The policy that was found allows {allowed[0]}.", "Please report this.")
        unlabelled += allowed if score.label is None else ()
        for finding in score.findings if score.label == "benign" else ():
            if finding.action in STOPPING_ACTIONS:
                ways = search.ways_for(score.id, finding)
                refusal = next(
                    (search.refused[one] for way in ways for one in way if one in search.refused), None
                )
                unmet.append(Unmet(score.id, finding, refusal, ways[0] if ways else ()))
    return Suggestion(
        text.text,
        plan.policy.name,
        changes,
        unmet,
        before,
        after,
        unlabelled,
        sum(told.values()),
        plan.job.policy.enforcement == "monitor",
        any(str(file) in search.document.get("extends", ()) for file in plan.policy.files[1:2]),
    )
