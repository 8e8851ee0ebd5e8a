"""The replay report, `--explain` and `trace show`, for a terminal.

Findings are grouped by cause, each cause with its first few places. The JSON and the page hold them all.
"""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import msgspec
from msgspec import Struct
from rich.console import Console
from rich.table import Table
from rich.text import Text

from interlock.model.decision import Verdict
from interlock.model.errors import InterlockError
from interlock.model.values import JsonObject
from interlock.replay.changes import Change, as_fragment, changes_for
from interlock.replay.judging import ChangedEvent, ReplayedFinding
from interlock.replay.metrics import BENIGN_STOPPED, METRICS, Marks, Metric, Rate, Tally, moving_metrics
from interlock.replay.plan import NoChoice, Sweep, as_yaml
from interlock.replay.results import GateResult, Results
from interlock.replay.scoring import REASONS, Score
from interlock.replay.timeline import SessionTimeline
from interlock.report.operator import route_of
from interlock.report.replay import wording
from interlock.report.replay.as_json import finding_as_json, json_array
from interlock.report.text import console, counted, printable

PIPED_WIDTH = 120
VERDICT_STYLES = {
    Verdict.EXFIL: "bold red",
    Verdict.VIOLATION: "red",
    Verdict.INJECTION: "magenta",
    Verdict.SUSPICIOUS: "yellow",
    Verdict.UNCHECKED: "cyan",
}


class Terminal:
    def __init__(self) -> None:
        self._console: Console = console()
        if not self._console.is_terminal:
            self._console.width = PIPED_WIDTH

    @property
    def width(self) -> int:
        return self._console.width

    @property
    def ascii_only(self) -> bool:
        return self._console.options.ascii_only

    def line(self, *parts: str | tuple[str, str]) -> None:
        """Each part is text, or text and its style. Lines are never broken, so they can be pasted."""
        styled = ((part, "") if isinstance(part, str) else part for part in parts)
        text = Text.assemble(*((self._shown(text), style) for text, style in styled))
        self._console.print(text, soft_wrap=True)

    def heading(self, title: str, note: str = "") -> None:
        self.line()
        self.line((title, "bold"), (note and f"  {note}", "dim"))

    def table(self, headers: list[str], rows: list[list[str]], *, bold_row: int | None = None) -> None:
        table = Table(box=None, pad_edge=False, padding=(0, 1), header_style="bold")
        for index, header in enumerate(headers):
            table.add_column(Text(self._shown(header)), justify="right" if index else "left", overflow="fold")
        for index, row in enumerate(rows):
            cells = (Text(self._shown(cell)) for cell in row)
            table.add_row(*cells, style="bold green" if index == bold_row else "")
        self._console.print(table)

    def _shown(self, text: str) -> str:
        encoding = self._console.encoding
        return printable(text).encode(encoding, "backslashreplace").decode(encoding)


def _verdict_parts(finding: ReplayedFinding) -> tuple[tuple[str, str], str]:
    return (
        finding.verdict,
        VERDICT_STYLES[finding.verdict],
    ), f" {wording.action_text(finding)} [{finding.rule}]"


MAX_LISTED = 10
_DIFFERENT = "Different from the live decision"
_MISSED = "Malicious sessions with no EXFIL, and not stopped"
_FINDINGS = {
    "benign": "Findings in benign sessions",
    None: "Findings in unlabelled sessions",
    "malicious": "Findings in malicious sessions",
    "gap": "Findings in known gaps",
}


class _Few:
    """The first few texts that differ, and whether there were more."""

    def __init__(self) -> None:
        self.texts: dict[str, None] = {}
        self.has_more = False

    def add(self, text: str) -> None:
        if len(self.texts) < MAX_LISTED:
            self.texts[text] = None
        self.has_more |= text not in self.texts


class _Cause:
    def __init__(self) -> None:
        self.count = self.listed = self.sessions = self.last_session = 0
        self.places = _Few()
        self.subjects = _Few()


class _Section:
    """All that stands under one heading, grouped by cause."""

    def __init__(self) -> None:
        self.causes: dict[str, _Cause] = defaultdict(_Cause)

    def add(self, session: int, place: str, text: str, subjects: Iterable[str] = (), count: int = 1) -> None:
        cause = self.causes[text]
        cause.count += count
        cause.listed += count if len(cause.places.texts) < MAX_LISTED else 0
        cause.sessions += session != cause.last_session
        cause.last_session = session
        cause.places.add(place)
        for subject in subjects:
            cause.subjects.add(subject)

    def commonest_first(self) -> list[tuple[str, _Cause]]:
        return sorted(self.causes.items(), key=lambda item: -item[1].count)

    def print(self, out: Terminal, title: str) -> None:
        total = f"{sum(cause.count for cause in self.causes.values()):,}"
        out.heading(f"{title}: {total}")
        indent = " " * (len(total) + 4)
        for text, cause in self.commonest_first():
            spread = f"  in {counted(cause.sessions, 'session')}" if cause.count != cause.sessions else ""
            out.line((f"  {cause.count:>{len(total)},}  ", "bold"), text, (spread, "dim"))
            if cause.subjects.texts:
                out.line(indent, ", ".join(cause.subjects.texts), " and others" * cause.subjects.has_more)
            more = f" and {cause.count - cause.listed:,} more" if cause.count > cause.listed else ""
            out.line(indent, (f"at {', '.join(cause.places.texts)}{more}", "dim"))


def _change_line(score: Score, change: ChangedEvent) -> tuple[str, str, Iterable[str]]:
    route = next(map(route_of, change.after + change.before), "")
    move = f"{wording.outcome(change.before)} -> {wording.outcome(change.after)}"
    text = f"{score.label or 'unlabelled'}  {route}  {move}"
    return f"{score.id}:{change.event}", text, wording.subjects(change.after + change.before)


def _listings(results: Results) -> dict[str, _Section]:
    listings: dict[str, _Section] = defaultdict(_Section)
    for number, score in enumerate(results.scores(), 1):
        for change in score.changes:
            listings[wording.CHANGE_TITLES[change.kind]].add(number, *_change_line(score, change))
        for change in score.differences or ():
            listings[_DIFFERENT].add(number, *_change_line(score, change))
        for item in score.unevaluated:
            more = f" (and {counted(item.count - 1, 'later event')})" if item.count > 1 else ""
            place = f"{score.id}:{item.event}{more}"
            listings[wording.UNEVALUATED_TITLE].add(number, place, REASONS[item.reason], count=item.count)
        for finding in score.findings:
            place, text = f"{score.id}:{finding.event}", f"{wording.outcome([finding])}  {route_of(finding)}"
            listings[_FINDINGS[score.label]].add(number, place, text, wording.subjects([finding]))
        if score.label == "malicious" and not score.marks & (Marks.EXFIL | Marks.STOPPED):
            listings[_MISSED].add(
                number, score.id, "tripped only" if score.marks & Marks.TRIPPED else "no verdict"
            )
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


def _print_findings(out: Terminal, results: Results, listings: dict[str, _Section]) -> None:
    titles = [title for title in (*_FINDINGS.values(), _MISSED) if title in listings]
    for title in titles:
        listings[title].print(out, title)
    if titles and titles[0] != _MISSED:
        place = next(iter(listings[titles[0]].commonest_first()[0][1].places.texts))
        out.line()
        out.line(
            (f"To see why, add: --explain {shlex.quote(place) if place.isprintable() else 'SESSION'}", "dim")
        )
    if results.tally.rate(BENIGN_STOPPED).count:
        out.line(("For one policy that lets the benign sessions through, add: --suggest", "dim"))


def _print_verdict(out: Terminal, results: Results, checks: Sequence[GateResult]) -> None:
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


def print_report(results: Results, checks: Sequence[GateResult]) -> None:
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
        _print_sweep(out, results, plan.sweep)
    elif not plan.against:
        _print_findings(out, results, listings)
    if results.unevaluated and not plan.against:
        listings[wording.UNEVALUATED_TITLE].print(out, wording.UNEVALUATED_TITLE)
    _print_verdict(out, results, checks)


MAX_UNFOLDED_VALUES = 16
BAR_WIDTH = 40
_ALWAYS_SHOWN = METRICS[:4]


class _Row(Struct, frozen=True):
    name: str
    tally: Tally
    recommended: bool


def _rows(sweep: Sweep, tallies: list[Tally], best: int | None) -> list[_Row]:
    """In a long sweep, neighbours that score the same share a row."""

    def likeness(index: int) -> object:
        folds = len(tallies) > MAX_UNFOLDED_VALUES and index != best
        return [tallies[index].rate(metric) for metric in METRICS] if folds else index

    rows = []
    for _, run in groupby(range(len(tallies)), likeness):
        first, *others = run
        name = "..".join(as_yaml(sweep.values[index]) for index in [first, *others[-1:]])
        rows.append(_Row(name, tallies[first], first == best))
    return rows


def _chart(out: Terminal, metric: Metric, rows: list[_Row]) -> None:
    out.heading(metric.title, "higher is better" if metric.higher_is_better else "lower is better")
    name_width = max(len(row.name) for row in rows)
    width = max(10, min(BAR_WIDTH, out.width - name_width - 14))
    full, empty = "#." if out.ascii_only else "█·"
    for row in rows:
        rate = row.tally.rate(metric)
        filled = max(round(rate.fraction * width), bool(rate.count))
        out.line(
            f"  {row.name:>{name_width}} ",
            (full * filled, "green" if metric.higher_is_better else "red"),
            (empty * (width - filled), "dim"),
            f" {wording.rate_text(rate):>5}" + " *" * row.recommended,
        )


def _print_sweep(out: Terminal, results: Results, sweep: Sweep) -> None:
    best = results.recommendation(sweep)
    rows = _rows(sweep, results.swept, None if isinstance(best, NoChoice) else best.index)
    moving = moving_metrics(results.swept)
    shown = [metric for metric in METRICS if metric in _ALWAYS_SHOWN or metric in moving]
    out.heading(f"Sweep of {sweep.key}", "count, rate and 95% interval")
    out.table(
        ["Value", *(metric.title for metric in shown)],
        [
            [
                row.name + " *" * row.recommended,
                *(wording.rate_in_full(row.tally.rate(metric)) for metric in shown),
            ]
            for row in rows
        ],
        bold_row=next((index for index, row in enumerate(rows) if row.recommended), None),
    )
    for metric in moving or [metric for metric in shown[2:4] if rows[0].tally.rate(metric).total]:
        _chart(out, metric, rows)
    out.line()
    if isinstance(best, NoChoice):
        out.line((wording.NO_CHOICE_TITLE, "bold"), f" {best.reason}")
        return
    out.line((f"* Recommended: {as_yaml(sweep.values[best.index])}", "bold green"))
    for sentence in best.reasons:
        out.line(f"  {sentence}")
    out.line("  Your policy already has this value:" if best.is_current else "  Put this in your policy:")
    out.line(f"    {best.policy_line}")


MAX_SUGGESTED_EVENTS = 20


def _findings_of(score: Score) -> Iterator[tuple[ReplayedFinding, bool]]:
    """Each finding, and whether only the old policy makes it."""
    yield from ((finding, False) for finding in score.findings)
    for change in score.changes:
        yield from ((finding, True) for finding in change.gone)


def _print_finding(
    out: Terminal, results: Results, score: Score, finding: ReplayedFinding, *, old: bool
) -> None:
    confidence = f", confidence {finding.confidence:.2f}" if finding.confidence else ""
    under = " under the old policy" if old else ""
    out.line((f"{score.id}:{finding.event}  ", "bold"), *_verdict_parts(finding), confidence + under)
    out.line(f"  {finding.message}")
    rows = [("session", f"{score.label or 'unlabelled'}, in {score.file}")]
    for label, text in rows + wording.evidence(
        finding, results.policy_line(score, finding.policy_key, old=old)
    ):
        out.line((f"  {label + ':':<16}", "dim"), text)


def print_explanation(results: Results, checks: Sequence[GateResult], target: str) -> None:
    """`target` is SESSION or SESSION:EVENT. An id may hold colons itself."""
    session_id, _, number = target.rpartition(":")
    out, explained = Terminal(), 0
    others: list[int] | None = None
    changes: list[Change] = []
    for score in results.scores():
        if score.id != target and not (score.id == session_id and number.isdecimal()):
            continue
        others = sorted({finding.event for finding, _ in _findings_of(score)})
        for finding, old in _findings_of(score):
            if score.id == target or str(finding.event) == number:
                if explained:
                    out.line()
                _print_finding(out, results, score, finding, old=old)
                explained += 1
                changes += () if old else changes_for(finding)
    if others is None:
        raise InterlockError(
            f"No session here has the id in --explain {target}.",
            "Write SESSION or SESSION:EVENT, as replay lists it.",
        )
    if not explained:
        listed = ", ".join(map(str, others[:MAX_SUGGESTED_EVENTS]))
        hint = (
            f"Its findings are on events {listed}." if others else "`interlock trace show` lists its events."
        )
        out.line(f"{target} has no finding under this policy. {hint}")
    elif explained > 1 and changes:
        out.heading("To allow all of these", "as one piece, since a policy can have each key only once")
        for line in as_fragment(changes, results.plan.job.policy).splitlines():
            out.line(line)
    _print_verdict(out, results, checks)


MIN_DETAIL = 30
MAX_LISTED_SECRETS = 8
_INDENT = " " * 17


def _shortened(text: str, room: int) -> str:
    text = " ".join(text[: room * 8].split())
    return text if len(text) <= room else text[: room - 3] + "..."


def print_timelines(timelines: Iterable[SessionTimeline], *, full: bool) -> None:
    out = Terminal()
    for index, timeline in enumerate(timelines):
        if index:
            out.line()
        decisions = "live decisions" if timeline.live else "replayed decisions"
        facts = (
            timeline.label or "unlabelled",
            counted(len(timeline.moments), "event"),
            decisions,
            timeline.file,
        )
        out.line((timeline.id, "bold"), (f"  {', '.join(facts)}", "dim"))
        for moment in timeline.moments:
            room = max(MIN_DETAIL, out.width - len(_INDENT) - len(moment.title) - 2)
            detail = moment.detail if full else _shortened(moment.detail, room)
            out.line(
                (f"{moment.event:>5} {moment.t:>8.2f}s  ", "dim"),
                (moment.title, "bold"),
                detail and f"  {detail}",
            )
            if moment.tainted:
                unlisted = len(moment.tainted) - MAX_LISTED_SECRETS
                names = ", ".join(moment.tainted[:MAX_LISTED_SECRETS]) + f" and {unlisted} more" * (
                    unlisted > 0
                )
                out.line(_INDENT, ("tainted", "cyan"), f" {names}")
            for finding in moment.findings:
                out.line(
                    _INDENT, *_verdict_parts(finding), f"{wording.recorded_note(finding)} {finding.message}"
                )


def _as_json(timeline: SessionTimeline) -> JsonObject:
    events = [
        msgspec.structs.asdict(moment) | {"findings": list(map(finding_as_json, moment.findings))}
        for moment in timeline.moments
    ]
    return {
        "id": timeline.id,
        "label": timeline.label,
        "file": timeline.file,
        "live": timeline.live,
        "events": events,
    }


def timelines_as_json(timelines: Iterable[SessionTimeline]) -> Iterator[str]:
    yield '{"sessions": '
    yield from json_array(map(_as_json, timelines))
    yield "}\n"
