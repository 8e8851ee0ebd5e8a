"""Everything that a report is written from, and the gates that make it a pass or a fail for CI.

Totals stay in memory. Sessions wait in an unnamed temporary file.
"""

import pickle
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from tempfile import SpooledTemporaryFile

from msgspec import Struct

from interlock.model.errors import InterlockError
from interlock.replay.judging import ChangeKind
from interlock.replay.metrics import Marks, Metric, Tally
from interlock.replay.plan import NoChoice, Plan, Recommendation, Sweep, recommend
from interlock.replay.scoring import Score
from interlock.trace.session import Problem

MAX_SCORE_BYTES_IN_MEMORY = 1024 * 1024
MAX_PROBLEMS = 1000
MAX_LISTED_POLICIES = 10


class Results:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.sessions = 0
        self.events = 0
        self.held_a_secret = False
        self.monitored = False
        self.left = 0
        """EXFIL findings whose bytes really left when they were recorded."""
        self.tally = Tally()
        self.old_tally = Tally()
        self.swept = [Tally() for _ in plan.job.swept]
        self.changes: Counter[ChangeKind] = Counter()
        self.unevaluated = 0
        self.recordings = 0
        """Sessions that were checked against their live decisions."""
        self.differences = 0
        self.recorded_policies: list[str] = []
        self.without_own_policy = 0
        self.problems: list[Problem] = []
        """The first of each kind in each file."""
        self.omissions = 0
        """How many sessions, files or parts of them were left out."""
        self._kinds_in_file: tuple[str, set[str]] = ("", set())
        self._scores = SpooledTemporaryFile(MAX_SCORE_BYTES_IN_MEMORY)  # noqa: SIM115

    def close(self) -> None:
        self._scores.close()

    @property
    def complete(self) -> bool:
        return not self.omissions

    @property
    def stops_blocking(self) -> bool:
        """The old policy blocks, and the new one only monitors."""
        old = self.plan.job.against
        return self.monitored and old is not None and old.enforcement == "block"

    def add_score(self, score: Score) -> None:
        self.sessions += 1
        self.events += score.events
        self.held_a_secret |= score.held_a_secret
        self.monitored |= score.monitored
        self.left += sum(finding.left for finding in score.findings)
        self.tally.add(score.label, score.marks)
        if score.old_marks is not None:
            self.old_tally.add(score.label, score.old_marks)
        for tally, marks in zip(self.swept, score.swept, strict=True):
            tally.add(score.label, marks)
        self.changes.update(change.kind for change in score.changes)
        self.unevaluated += sum(item.count for item in score.unevaluated)
        if score.differences is not None:
            self.recordings += 1
            self.differences += len(score.differences)
        self.without_own_policy += not score.recorded_policies
        for digest in score.recorded_policies:
            if len(self.recorded_policies) < MAX_LISTED_POLICIES and digest not in self.recorded_policies:
                self.recorded_policies.append(digest)
        pickle.dump(score, self._scores)

    def add_problem(self, problem: Problem) -> bool:
        """Returns whether it is news: a wrong key for a thousand sessions in one file is one problem."""
        self.omissions += problem.incomplete
        if self._kinds_in_file[0] != problem.file:
            self._kinds_in_file = (problem.file, set())
        if problem.message in self._kinds_in_file[1]:
            return False
        self._kinds_in_file[1].add(problem.message)
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(problem)
        return True

    def scores(self) -> Iterator[Score]:
        """In the order of the input. Finish one pass before starting another."""
        self._scores.seek(0)
        for _ in range(self.sessions):
            yield pickle.load(self._scores)

    def recommendation(self, sweep: Sweep) -> Recommendation | NoChoice:
        return recommend(sweep, self.swept, self.plan.job.policy)

    def policy_line(self, score: Score, key: str, *, old: bool = False) -> str:
        """Where the key that decided a finding was written, as FILE:LINE:COLUMN, or nothing."""
        if not key or (score.recorded_policies and not old):
            return ""
        if old:
            return (self.plan.against and self.plan.against.locate(key)) or ""
        if any(f"{key}.".startswith(f"{assigned}.") for assigned in self.plan.assignments):
            return "--set"
        return self.plan.policy.locate(key) or ""


_CHANGES = {"new-allow": ChangeKind.NEWLY_ALLOWED, "new-block": ChangeKind.NEWLY_BLOCKED}
_CONDITIONS = (*_CHANGES, "difference", "incomplete")


class GateResult(Struct, frozen=True):
    name: str
    passed: bool
    detail: str


class Gates(Struct, frozen=True):
    conditions: tuple[str, ...]
    thresholds: dict[Metric, Fraction]


def _flag(metric: Metric) -> str:
    return f"--{'min' if metric.higher_is_better else 'max'}-{metric.name.replace('_', '-')}"


def _parse_rate(metric: Metric, written: str) -> Fraction:
    text = written.strip()
    try:
        rate = Fraction(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except (ValueError, ZeroDivisionError):
        rate = Fraction(-1)
    if not 0 <= rate <= 1:
        raise InterlockError(f"{_flag(metric)} takes a rate, not {written}.", "Write it as 0.95 or as 95%.")
    return rate


def parse_gates(plan: Plan, fail_on: Sequence[str], thresholds: Mapping[Metric, str | None]) -> Gates:
    conditions = tuple(dict.fromkeys(name.strip() for listed in fail_on for name in listed.split(",")))
    for name in conditions:
        if name not in _CONDITIONS:
            raise InterlockError(
                f"--fail-on does not know {name!r}.", f"Choose from {', '.join(_CONDITIONS)}."
            )
        if name in _CHANGES and not plan.against:
            raise InterlockError(
                f"--fail-on {name} compares two policies.", "Name the old one with --against."
            )
        if name == "difference" and not plan.job.as_recorded:
            raise InterlockError(
                "--fail-on difference compares with the live decisions.", "Add --as-recorded."
            )
    given = {metric: _parse_rate(metric, text) for metric, text in thresholds.items() if text is not None}
    return Gates(conditions, given)


def _check_rate(results: Results, metric: Metric, bound: Fraction) -> GateResult:
    rate, name = results.tally.rate(metric), f"{_flag(metric)} {float(bound * 100):g}%"
    if not rate.total:
        return GateResult(name, False, f"there are no {metric.label} sessions to measure it on")
    measured = Fraction(rate.count, rate.total)
    passed = measured >= bound if metric.higher_is_better else measured <= bound
    detail = f"{rate.count}/{rate.total}, {rate.fraction:.1%}"
    if metric.mark is Marks.STOPPED and results.monitored:
        as_set = results.stops_blocking and metric.higher_is_better
        detail += f"{'' if as_set else ' if enforced'}; the policy only monitors"
    if metric.mark is Marks.EXFIL and not results.held_a_secret:
        detail += "; no session held a secret"
    return GateResult(name, passed, detail)


def _checks(gates: Gates, results: Results) -> Iterator[GateResult]:
    for name in gates.conditions:
        if kind := _CHANGES.get(name):
            count = results.changes[kind]
            yield GateResult(f"--fail-on {name}", not count, f"{count} {kind.replace('_', ' ')}")
        elif name == "difference":
            passed = results.recordings > 0 and not results.differences
            detail = f"{results.differences} differ" if results.recordings else "no session is a recording"
            yield GateResult(f"--fail-on {name}", passed, detail)
    for metric, bound in gates.thresholds.items():
        yield _check_rate(results, metric, bound)
    yield GateResult(
        "complete", results.complete, "all was scored" if results.complete else "some input was left out"
    )


def check_gates(gates: Gates, results: Results) -> list[GateResult]:
    """Nothing if no gate was asked for. An incomplete report fails any gate."""
    return list(_checks(gates, results)) if gates.conditions or gates.thresholds else []
