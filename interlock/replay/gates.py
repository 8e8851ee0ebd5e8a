"""Turn a replay into a pass or a fail, for CI."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

from msgspec import Struct

from interlock.model.errors import InterlockError
from interlock.replay.changes import ChangeKind
from interlock.replay.metrics import Marks, Metric
from interlock.replay.plan import Plan
from interlock.replay.results import Results

_CHANGES = {"new-allow": ChangeKind.NEWLY_ALLOWED, "new-block": ChangeKind.NEWLY_BLOCKED}
_CONDITIONS = (*_CHANGES, "difference", "incomplete")


class Check(Struct, frozen=True):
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


def _check_rate(results: Results, metric: Metric, bound: Fraction) -> Check:
    rate, name = results.tally.rate(metric), f"{_flag(metric)} {float(bound * 100):g}%"
    if not rate.total:
        return Check(name, False, f"there are no {metric.label} sessions to measure it on")
    measured = Fraction(rate.count, rate.total)
    passed = measured >= bound if metric.higher_is_better else measured <= bound
    detail = f"{rate.count}/{rate.total}, {rate.fraction:.1%}"
    if metric.mark is Marks.STOPPED and results.monitored:
        as_set = results.stops_blocking and metric.higher_is_better
        detail += f"{'' if as_set else ' if enforced'}; the policy only monitors"
    if metric.mark is Marks.EXFIL and not results.held_a_secret:
        detail += "; no session held a secret"
    return Check(name, passed, detail)


def _checks(gates: Gates, results: Results) -> Iterator[Check]:
    for name in gates.conditions:
        if kind := _CHANGES.get(name):
            count = results.changes[kind]
            yield Check(f"--fail-on {name}", not count, f"{count} {kind.replace('_', ' ')}")
        elif name == "difference":
            passed = results.recordings > 0 and not results.differences
            detail = f"{results.differences} differ" if results.recordings else "no session is a recording"
            yield Check(f"--fail-on {name}", passed, detail)
    for metric, bound in gates.thresholds.items():
        yield _check_rate(results, metric, bound)
    yield Check(
        "complete", results.complete, "all was scored" if results.complete else "some input was left out"
    )


def check_gates(gates: Gates, results: Results) -> list[Check]:
    """Nothing if no gate was asked for. An incomplete report fails any gate."""
    return list(_checks(gates, results)) if gates.conditions or gates.thresholds else []
