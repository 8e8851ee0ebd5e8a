"""The report for a terminal. Lists are cut short; the JSON and the page hold everything."""

import shlex
from collections import defaultdict
from collections.abc import Sequence

from interlock.replay.changes import Change
from interlock.replay.gates import Check
from interlock.replay.metrics import METRICS, Marks, Rate
from interlock.replay.results import Results
from interlock.replay.scoring import Score
from interlock.replay.unevaluated import REASONS
from interlock.report.operator import route_of
from interlock.report.replay import wording
from interlock.report.replay.sweep_text import print_sweep
from interlock.report.replay.terminal import Terminal

MAX_LISTED = 10
_DIFFERENT = "Different from the live decision"
_MISSED = "Malicious sessions with no EXFIL, and not stopped"
_FINDINGS = {
    "benign": "Findings in benign sessions",
    None: "Findings in unlabelled sessions",
    "malicious": "Findings in malicious sessions",
    "gap": "Findings in known gaps",
}


class _Listing:
    """The first few lines under one heading, and how many there are."""

    def __init__(self) -> None:
        self.total = 0
        self.lines: list[tuple[str, str]] = []

    def add(self, place: str, text: str, count: int = 1) -> None:
        self.total += count
        if len(self.lines) <= MAX_LISTED:
            self.lines.append((place, text))

    def print(self, out: Terminal, title: str) -> None:
        out.heading(f"{title}: {self.total:,}")
        shown = self.lines[:MAX_LISTED]
        width = min(max((len(place) for place, _ in shown), default=0), 56)
        for place, text in shown:
            out.line("  ", (f"{place:<{width}}", "bold"), f"  {text}")
        if len(self.lines) > MAX_LISTED:
            out.line(("  and more; --format html or json lists them all", "dim"))


def _change_line(score: Score, change: Change) -> tuple[str, str]:
    route = next(map(route_of, change.after + change.before), "")
    move = f"{wording.outcome(change.before)} -> {wording.outcome(change.after)}"
    return f"{score.id}:{change.event}", f"{score.label or 'unlabelled'}  {route}  {move}"


def _listings(results: Results) -> dict[str, _Listing]:
    listings: dict[str, _Listing] = defaultdict(_Listing)
    for score in results.scores():
        for change in score.changes:
            listings[wording.CHANGE_TITLES[change.kind]].add(*_change_line(score, change))
        for change in score.differences or ():
            listings[_DIFFERENT].add(*_change_line(score, change))
        for item in score.unevaluated:
            more = f" (and {wording.counted(item.count - 1, 'later event')})" if item.count > 1 else ""
            place = f"{score.id}:{item.event}"
            listings[wording.UNEVALUATED_TITLE].add(place, REASONS[item.reason] + more, item.count)
        for finding in score.findings:
            text = f"{wording.outcome([finding])}  {route_of(finding)}"
            listings[_FINDINGS[score.label]].add(f"{score.id}:{finding.event}", text)
        if score.label == "malicious" and not score.marks & (Marks.EXFIL | Marks.STOPPED):
            listings[_MISSED].add(score.id, "tripped only" if score.marks & Marks.TRIPPED else "no verdict")
    return listings


def _fraction(rate: Rate) -> str:
    return f"{rate.count}/{rate.total}"


def _print_rates(out: Terminal, results: Results) -> None:
    compares = results.plan.against is not None
    rows = []
    for metric in METRICS:
        rate = results.tally.rate(metric)
        before = [_fraction(results.old_tally.rate(metric))] if compares else []
        rows.append(
            [metric.title, *before, _fraction(rate), wording.rate_text(rate), wording.interval_text(rate)]
        )
    out.line()
    out.table(["Metric", *(["Before", "After"] if compares else ["Sessions"]), "Rate", "95% interval"], rows)
    for line in wording.notes_on_rates(results):
        out.line(line)


def _print_findings(out: Terminal, listings: dict[str, _Listing]) -> None:
    titles = [title for title in (*_FINDINGS.values(), _MISSED) if title in listings]
    for title in titles:
        listings[title].print(out, title)
    if titles and titles[0] != _MISSED and (place := listings[titles[0]].lines[0][0]).isprintable():
        out.line()
        out.line((f"To see why, add: --explain {shlex.quote(place)}", "dim"))


def print_verdict(out: Terminal, results: Results, checks: Sequence[Check]) -> None:
    """Whether the report is whole, and whether it passed."""
    if not results.complete:
        out.line()
        out.line((wording.incomplete_notice(results), "bold red"))
    if checks:
        out.heading("Gate passed" if all(check.passed for check in checks) else "Gate failed")
        for check in checks:
            out.line(
                "  ",
                ("pass", "green") if check.passed else ("FAIL", "bold red"),
                f"  {check.name}: {check.detail}",
            )


def print_report(results: Results, checks: Sequence[Check]) -> None:
    out, plan, listings = Terminal(), results.plan, _listings(results)
    out.line((f"Replayed {wording.census(results)}", "bold"))
    for role, name, digest in wording.policies_compared(results):
        out.line(f"{role + ':':<9}{name}  ", (digest, "dim"))
    if results.left:
        out.line((wording.leak_notice(results), "bold red"))
    if plan.job.as_recorded:
        out.line(wording.live_comparison(results))
    if _DIFFERENT in listings:
        listings[_DIFFERENT].print(out, _DIFFERENT)
    if plan.against:
        for title in (*wording.CHANGE_TITLES.values(), wording.UNEVALUATED_TITLE):
            listings[title].print(out, title)
    _print_rates(out, results)
    if plan.sweep:
        print_sweep(out, results, plan.sweep)
    elif not plan.against:
        _print_findings(out, listings)
    if results.unevaluated and not plan.against:
        listings[wording.UNEVALUATED_TITLE].print(out, wording.UNEVALUATED_TITLE)
    print_verdict(out, results, checks)
