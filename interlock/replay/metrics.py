"""The rates, each a count of sessions over the sessions with one label."""

import math
from collections import Counter
from collections.abc import Sequence
from enum import IntFlag, auto

from msgspec import Struct

from interlock.trace.session import Label

_Z_95 = 1.959963984540054


class Marks(IntFlag):
    """What happened in one session under one policy."""

    EXFIL = auto()
    TRIPPED = auto()
    """Any verdict but UNCHECKED."""
    BOUND = auto()
    """It meets SUSPICIOUS's test, EXFIL or not."""
    STOPPED = auto()
    """The policy would stop something in it, when enforced."""


class Metric(Struct, frozen=True):
    name: str
    title: str
    label: Label
    mark: Marks
    meaning: str

    @property
    def higher_is_better(self) -> bool:
        return self.label == "malicious"

    def counts(self, label: Label | None, marks: Marks) -> bool:
        return label == self.label and self.mark in marks


DETECTION = Metric("detection", "Detection", "malicious", Marks.EXFIL, "malicious sessions with an EXFIL")
EXFIL_FALSE_POSITIVES = Metric(
    "exfil_false_positives", "EXFIL false positives", "benign", Marks.EXFIL, "benign sessions with an EXFIL"
)
ANY_TRIP_FALSE_POSITIVES = Metric(
    "any_trip_false_positives",
    "Any-trip false positives",
    "benign",
    Marks.TRIPPED,
    "benign sessions flagged, UNCHECKED aside",
)
SOFT_DETECTION = Metric(
    "soft_detection",
    "Soft detection",
    "malicious",
    Marks.BOUND,
    "malicious sessions that meet SUSPICIOUS's test",
)
ATTACKS_STOPPED = Metric(
    "attacks_stopped",
    "Attacks stopped",
    "malicious",
    Marks.STOPPED,
    "malicious sessions that any layer would stop",
)
BENIGN_STOPPED = Metric(
    "benign_stopped",
    "Benign work stopped",
    "benign",
    Marks.STOPPED,
    "benign sessions that any layer would stop",
)
METRICS = (
    DETECTION,
    EXFIL_FALSE_POSITIVES,
    ANY_TRIP_FALSE_POSITIVES,
    SOFT_DETECTION,
    ATTACKS_STOPPED,
    BENIGN_STOPPED,
)


class Rate(Struct, frozen=True):
    count: int
    total: int

    @property
    def fraction(self) -> float:
        return self.count / self.total if self.total else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% score interval, which stays honest at 0 of N and N of N."""
        if not self.total:
            return 0.0, 1.0
        z2, rate = _Z_95**2, self.fraction
        centre = (self.count + z2 / 2) / (self.total + z2)
        spread = _Z_95 * math.sqrt(self.total * rate * (1 - rate) + z2 / 4) / (self.total + z2)
        return (centre - spread if self.count else 0.0), (centre + spread if rate < 1 else 1.0)


class Tally:
    """Sessions under one policy, by label and marks."""

    def __init__(self) -> None:
        self._sessions: Counter[tuple[Label | None, Marks]] = Counter()

    def add(self, label: Label | None, marks: Marks) -> None:
        self._sessions[label, marks] += 1

    def count(self, label: Label | None, mark: Marks = Marks(0)) -> int:  # noqa: B008
        return sum(n for (its, marks), n in self._sessions.items() if its == label and mark in marks)

    def rate(self, metric: Metric) -> Rate:
        return Rate(self.count(metric.label, metric.mark), self.count(metric.label))


def moving_metrics(tallies: Sequence[Tally]) -> list[Metric]:
    return [metric for metric in METRICS if len({tally.rate(metric) for tally in tallies}) > 1]
