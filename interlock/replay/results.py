"""Everything a report is written from. Totals stay in memory; sessions wait in an unnamed temporary file."""

import pickle
from collections import Counter
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile

from interlock.replay.changes import ChangeKind
from interlock.replay.metrics import Tally
from interlock.replay.plan import Plan
from interlock.replay.scoring import Score
from interlock.replay.sweep import Recommendation, recommend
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

    def recommendation(self) -> Recommendation | None:
        return recommend(self.plan.sweep, self.swept, self.plan.job.policy) if self.plan.sweep else None

    def policy_line(self, score: Score, key: str, *, old: bool = False) -> str:
        """Where the key that decided a finding was written, as FILE:LINE:COLUMN, or nothing."""
        if not key or (score.recorded_policies and not old):
            return ""
        if old:
            return (self.plan.against and self.plan.against.locate(key)) or ""
        if any(f"{key}.".startswith(f"{assigned}.") for assigned in self.plan.assignments):
            return "--set"
        return self.plan.policy.locate(key) or ""
