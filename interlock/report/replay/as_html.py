"""The replay report as one self-contained page.

A plain string is always text: only `Markup` is HTML. Each session names the groups that it is in, so
that any number on the page can select its own, and holds its evidence under each policy that was tried.
A sweep is drawn as SVG, each gain beside its cost.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

from msgspec import Struct

from interlock.replay.judging import ChangedEvent, Recorded, ReplayedFinding
from interlock.replay.metrics import METRICS, Marks, Metric, Rate, Tally, moving_metrics
from interlock.replay.plan import TRADE_OFFS, NoChoice, Sweep, as_yaml
from interlock.replay.results import GateResult, Results
from interlock.replay.scoring import REASONS, Score
from interlock.report.page import Page, styles
from interlock.report.replay import wording
from interlock.report.text import counted, printable


class Markup(str):
    """HTML that is already safe."""


def _escaped(text: str) -> str:
    return text if isinstance(text, Markup) else escape(printable(text))


def joined(parts: Iterable[str]) -> Markup:
    return Markup("".join(map(_escaped, parts)))


def tag(name: str, *children: str, **attributes: object) -> Markup:
    """`name` may carry classes, as in `td.number`. In an attribute's name, `_` stands for `-`."""
    element, *classes = name.split(".")
    if classes:
        attributes["class"] = " ".join(filter(None, classes))
    written = "".join(
        f' {key.replace("_", "-")}="{escape(printable(str(value)))}"' for key, value in attributes.items()
    )
    return Markup(f"<{element}{written}>{joined(children)}</{element}>")


HERE = Path(__file__).parent
NOW, BEFORE = "n", "b"


def _selects(text: str, name: str, title: str, *, without: str = "", under: str | int = NOW) -> Markup:
    """A number that shows the sessions behind it, each with its evidence `under` that number's policy."""
    selection = {"data_group": name, "data_without": without, "data_under": under, "data_title": title}
    return tag("a", text, href=f"#{'-not-'.join(filter(None, (name, without))) or 'all'}", **selection)


def _header(results: Results) -> Markup:
    policies = (
        tag("div", tag("dt", role), tag("dd", name, " ", tag("code.quiet", digest)))
        for role, name, digest in wording.policies_compared(results)
    )
    return tag(
        "header", tag("h1", "Interlock replay"), tag("p.lead", wording.census(results)), tag("dl", *policies)
    )


def _banners(results: Results, checks: Sequence[GateResult]) -> Iterator[Markup]:
    if checks:
        passed = all(check.passed for check in checks)
        items = (
            tag("li", "Pass: " if c.passed else "Fail: ", tag("code", c.name), f" ({c.detail})")
            for c in checks
        )
        title = tag("strong", "Gate passed" if passed else "Gate failed")
        yield tag(f"div.banner.{'good' if passed else 'bad'}", title, tag("ul", *items))
    if results.left:
        yield tag("div.banner.bad", wording.leak_notice(results))
    if results.problems:
        title = tag("strong", "Warnings" if results.complete else wording.incomplete_notice(results))
        problems = tag("ul", *(tag("li", str(problem)) for problem in results.problems))
        yield tag("div.banner" if results.complete else "div.banner.bad", title, problems)
    if results.plan.job.as_recorded:
        text = wording.live_comparison(results)
        shown = (
            _selects(text, "different", "Different from the live decisions") if results.differences else text
        )
        yield tag("div.banner.bad" if results.differences else "div.banner", shown)


def _changes(results: Results) -> Markup:
    counts = [(str(kind), title, results.changes[kind]) for kind, title in wording.CHANGE_TITLES.items()]
    counts.append(("unevaluated", wording.UNEVALUATED_TITLE, results.unevaluated))
    cards = (
        tag(
            "div.card",
            tag("h3", title),
            tag(
                "p.figure",
                _selects(f"{count:,}", name, title),
                tag("span.quiet", "event" if count == 1 else "events"),
            ),
        )
        for name, title, count in counts
    )
    return tag("section", tag("h2", "What changes"), tag("div.cards.four", *cards))


def _fraction(metric: Metric, rate: Rate, scope: str | int, note: str = "") -> Markup:
    return _selects(f"{rate.count}/{rate.total}", group(metric, scope), metric.title + note, under=scope)


def _rate_card(results: Results, metric: Metric) -> Markup:
    rate = results.tally.rate(metric)
    notes = [f"95% interval {wording.interval_text(rate)}" if rate.total else f"No {metric.label} sessions"]
    if metric.higher_is_better and (missed := rate.total - rate.count):
        title = f"{metric.title}: missed"
        notes += [" · ", _selects(f"{missed:,} missed", metric.label, title, without=group(metric, NOW))]
    if results.plan.against:
        notes += [
            Markup("<br>"),
            "Old policy: ",
            _fraction(metric, results.old_tally.rate(metric), BEFORE, ", old policy"),
        ]
    bar = tag("svg.meter", tag("rect", width=f"{rate.fraction:.2%}", height="100%"), aria_hidden="true")
    return tag(
        f"div.card.{'gain' if metric.higher_is_better else 'cost'}",
        tag("h3", metric.title),
        tag("p.quiet", metric.meaning),
        tag("p.figure", wording.rate_text(rate), tag("span", _fraction(metric, rate, NOW))),
        bar,
        tag("p.quiet", *notes),
    )


def _rates(results: Results) -> Markup:
    cards = (_rate_card(results, metric) for pair in TRADE_OFFS for metric in pair)
    apart = (tag("p.quiet", line.replace("`", "")) for line in wording.notes_on_rates(results))
    return tag("section", tag("h2", "Rates"), tag("div.cards.pairs", *cards), *apart)


def _sweep_table(results: Results, sweep: Sweep, best: int | None) -> Markup:
    rows = []
    for index, (value, tally) in enumerate(zip(map(as_yaml, sweep.values), results.swept, strict=True)):
        cells = (
            tag(
                "td",
                _fraction(metric, rate, index, f" at {value}"),
                tag(
                    "small",
                    f"{wording.rate_text(rate)} ({wording.interval_text(rate)})" if rate.total else "",
                ),
            )
            for metric, rate in zip(METRICS, map(tally.rate, METRICS), strict=True)
        )
        rows.append(tag("tr.chosen" if index == best else "tr", tag("th", value, scope="row"), *cells))
    head = tag("tr", *(tag("th", title, scope="col") for title in ("Value", *(m.title for m in METRICS))))
    return tag("div.scrolls", tag("table", tag("thead", head), tag("tbody", *rows)))


def _sweep(results: Results, sweep: Sweep) -> Markup:
    best, index = results.recommendation(sweep), None
    if isinstance(best, NoChoice):
        advice = tag("div.banner", tag("strong", wording.NO_CHOICE_TITLE), " ", best.reason)
    else:
        index = best.index
        title = f"Recommended: {as_yaml(sweep.values[best.index])}" + ", as now" * best.is_current
        advice = tag(
            "div.banner.good",
            tag("strong", title),
            tag("p", " ".join(best.reasons)),
            tag("pre", best.policy_line),
        )
    moving = moving_metrics(results.swept)
    pairs = [pair for pair in TRADE_OFFS if pair == TRADE_OFFS[0] or set(pair) & set(moving)]
    measured = ([metric for metric in pair if results.tally.rate(metric).total] for pair in pairs)
    curves = (curve(metrics, sweep, results.swept, index) for metrics in measured if metrics)
    return tag(
        "section",
        tag("h2", "Sweep of ", tag("code", sweep.key)),
        advice,
        tag("div.curves", *curves),
        tag("p.quiet", "Bands and brackets are 95% Wilson intervals. Select a count to list its sessions."),
        _sweep_table(results, sweep, index),
    )


def _session_controls(results: Results) -> Markup:
    labels = [
        label or "unlabelled" for label in ("benign", "malicious", "gap", None) if results.tally.count(label)
    ]
    filters = [("", "All"), ("findings", "With findings"), *((label, label.capitalize()) for label in labels)]
    search = '<input type="search" placeholder="Search ids and evidence" aria-label="Search sessions">'
    return joined(
        [
            tag("h2", "Sessions"),
            tag("div.controls", *(_selects(title, name, title) for name, title in filters), Markup(search)),
            tag("p.quiet", id="selection", aria_live="polite"),
        ]
    )


def html_report(results: Results, checks: Sequence[GateResult]) -> Iterator[str]:
    """In ASCII, so that no encoding of stdout can spoil it."""
    for part in _page(results, checks):
        yield part.encode("ascii", "xmlcharrefreplace").decode() + "\n"


def _page(results: Results, checks: Sequence[GateResult]) -> Iterator[str]:
    document = Page("Interlock replay", styles(HERE / "page.css"), (HERE / "page.js").read_text("ascii"))
    yield f"{document.opening}<main>"
    yield _header(results)
    yield from _banners(results, checks)
    if results.plan.against:
        yield _changes(results)
    if results.plan.sweep:
        yield _sweep(results, results.plan.sweep)
    yield _rates(results)
    yield f'<section id="sessions">{_session_controls(results)}<div id="list">'
    yield from (_session_row(results, score) for score in results.scores())
    yield '</div><button id="more" type="button" hidden>Show more</button></section>'
    yield f"</main>\n{document.closing}"


WIDTH, HEIGHT = 520, 260
LEFT, RIGHT, TOP, BOTTOM = 54, 506, 26, 230
MAX_LABELS = 10
MAX_LABEL_LENGTH = 12
_INSET = 22


def _x(index: int, count: int) -> float:
    """Values are evenly spaced, in the order given: they need not be numbers."""
    share = index / (count - 1) if count > 1 else 0.5
    return round(LEFT + _INSET + share * (RIGHT - LEFT - 2 * _INSET), 1)


def _y(fraction: float) -> float:
    return round(BOTTOM - fraction * (BOTTOM - TOP), 1)


def _axes(names: Sequence[str], best: int | None) -> Iterator[Markup]:
    for quarter in range(5):
        y = _y(quarter / 4)
        yield tag("line.grid", x1=LEFT, x2=RIGHT, y1=y, y2=y)
        yield tag("text", f"{quarter * 25}%", x=LEFT - 8, y=y + 4, text_anchor="end")
    for index in range(0, len(names), math.ceil(len(names) / MAX_LABELS)):
        name = (
            names[index]
            if len(names[index]) <= MAX_LABEL_LENGTH
            else names[index][: MAX_LABEL_LENGTH - 1] + "…"
        )
        yield tag("text", name, x=_x(index, len(names)), y=BOTTOM + 20, text_anchor="middle")
    if best is not None:
        x = _x(best, len(names))
        yield tag("line.best", x1=x, x2=x, y1=TOP - 4, y2=BOTTOM)
        yield tag(
            "text", "recommended", x=min(max(x, LEFT + 40), RIGHT - 34), y=TOP - 10, text_anchor="middle"
        )


def _tone(metric: Metric) -> str:
    return "gain" if metric.higher_is_better else "cost"


def _series(metric: Metric, names: Sequence[str], tallies: Sequence[Tally]) -> Markup:
    rates = [tally.rate(metric) for tally in tallies]
    xs = [_x(index, len(rates)) for index in range(len(rates))]
    lows, highs = (
        [f"{x},{_y(rate.interval[end])}" for x, rate in zip(xs, rates, strict=True)] for end in (0, 1)
    )
    points = (
        tag(
            "circle",
            tag(
                "title",
                f"{metric.title} at {name}: {wording.rate_in_full(rate)}",
            ),
            cx=x,
            cy=_y(rate.fraction),
            r=4 if len(rates) <= 2 * MAX_LABELS else 2,
        )
        for name, x, rate in zip(names, xs, rates, strict=True)
    )
    line = " ".join(f"{x},{_y(rate.fraction)}" for x, rate in zip(xs, rates, strict=True))
    band = " ".join(highs + lows[::-1])
    return tag(f"g.{_tone(metric)}", tag("polygon", points=band), tag("polyline", points=line), *points)


def curve(metrics: Sequence[Metric], sweep: Sweep, tallies: Sequence[Tally], best: int | None) -> Markup:
    names = list(map(as_yaml, sweep.values))
    drawing = tag(
        "svg",
        *_axes(names, best),
        *(_series(metric, names, tallies) for metric in metrics),
        viewBox=f"0 0 {WIDTH} {HEIGHT}",
        role="img",
        aria_label=f"{' and '.join(metric.title for metric in metrics)} by {sweep.key}",
    )
    legend = (tag(f"span.key.{_tone(metric)}", metric.title) for metric in metrics)
    return tag("figure", tag("figcaption", *legend), drawing)


def group(metric: Metric, scope: str | int) -> str:
    """`scope` is NOW, BEFORE, or a place in the sweep."""
    return f"m{METRICS.index(metric)}-{scope}"


def _groups(score: Score) -> Iterator[str]:
    yield score.label or "unlabelled"
    scopes: list[tuple[str | int, Marks | None]] = [(NOW, score.marks), (BEFORE, score.old_marks)]
    for scope, marks in [*scopes, *enumerate(score.swept)]:
        yield from (group(metric, scope) for metric in METRICS if marks and metric.counts(score.label, marks))
    yield from dict.fromkeys(change.kind for change in score.changes)
    details = {"findings": score.findings, "unevaluated": score.unevaluated, "different": score.differences}
    yield from (name for name, present in details.items() if present)


def _badge(verdict: str, text: str = "") -> Markup:
    return tag(f"span.badge.{verdict.lower()}", text or verdict)


def _finding(finding: ReplayedFinding, policy_line: str, note: str = "") -> Markup:
    rows = (
        tag("div", tag("dt", label), tag("dd", text))
        for label, text in wording.evidence(finding, policy_line)
    )
    facts = tag(
        "span.quiet", f"event {finding.event} · {wording.action_text(finding)} · {finding.rule}{note}"
    )
    return tag(
        "article", tag("h4", _badge(finding.verdict), facts), tag("p", finding.message), tag("dl", *rows)
    )


def _change(title: str, change: ChangedEvent) -> Markup:
    move = f"{wording.outcome(change.before)} → {wording.outcome(change.after)}"
    return tag("p.note", tag("strong", f"{title}, event {change.event}: "), move)


class _Evidence(Struct, frozen=True):
    """A session under one policy."""

    scope: str | int
    findings: tuple[ReplayedFinding, ...]
    stopped: bool


def _evidence_of(score: Score) -> Iterator[tuple[str, _Evidence]]:
    """Each with the scopes that it is shown under. Swept values that give the same share it."""
    yield NOW, _Evidence(NOW, score.findings, Marks.STOPPED in score.marks)
    alike: dict[tuple[tuple[ReplayedFinding, ...], bool], list[int]] = {}
    for index, (findings, marks) in enumerate(zip(score.other_findings, score.swept, strict=False)):
        alike.setdefault((findings, Marks.STOPPED in marks), []).append(index)
    for same, indices in alike.items():
        yield " ".join(map(str, indices)), _Evidence(indices[0], *same)
    if score.old_marks is not None:
        yield BEFORE, _Evidence(BEFORE, score.other_findings[-1], Marks.STOPPED in score.old_marks)


def _notes(score: Score) -> Iterator[Markup]:
    yield from (_change(wording.CHANGE_TITLES[change.kind], change) for change in score.changes)
    yield from (_change("Differs from the live decision", change) for change in score.differences or ())
    for item in score.unevaluated:
        title = f"{wording.UNEVALUATED_TITLE}, {counted(item.count, 'event')} from event {item.event}: "
        yield tag("p.note", tag("strong", title), REASONS[item.reason])


def _body(results: Results, score: Score, evidence: _Evidence) -> Iterator[Markup]:
    sweep, is_now = results.plan.sweep, evidence.scope == NOW
    yield from _notes(score) if is_now else ()
    for finding in evidence.findings:
        line = results.policy_line(score, finding.policy_key, old=evidence.scope == BEFORE)
        is_swept = (
            sweep and isinstance(evidence.scope, int) and f"{finding.policy_key}.".startswith(f"{sweep.key}.")
        )
        yield _finding(finding, "--sweep" if is_swept else line)
    for change in score.changes if is_now else ():
        for finding in change.gone:
            line = results.policy_line(score, finding.policy_key, old=True)
            yield _finding(finding, line, " · under the old policy")


def _badges(score: Score, evidence: _Evidence) -> Iterator[Markup]:
    findings = evidence.findings
    for verdict, count in Counter(finding.verdict for finding in findings).items():
        yield _badge(verdict, f"{verdict} {count}" if count > 1 else "")
    kinds = dict.fromkeys(change.kind for change in score.changes if evidence.scope == NOW)
    yield from (_badge("plain", wording.CHANGE_TITLES[kind].lower()) for kind in kinds)
    left = any(finding.left for finding in findings)
    if evidence.stopped and not kinds:
        was_stopped = any(finding.recorded is Recorded.STOPPED for finding in findings)
        yield _badge("plain", "stopped" if was_stopped and not left else "would be stopped")
    if left:
        yield _badge("exfil", "secret left")


def _session_row(results: Results, score: Score) -> Markup:
    badges, bodies = [], []
    for scopes, evidence in _evidence_of(score):
        if evidence.scope == NOW or evidence.findings:
            shown = {"data_under": scopes} | ({} if evidence.scope == NOW else {"hidden": ""})
            badges.append(tag("span.badges", *_badges(score, evidence), **shown))
            bodies.append(tag("div.evidence", *_body(results, score, evidence), **shown))
    summary = tag(
        "summary", tag("span.id", score.id), *badges, tag("span.label", score.label or "unlabelled")
    )
    body = tag("div.body", tag("p.quiet", f"{counted(score.events, 'event')} in {score.file}"), *bodies)
    return tag("details", summary, body, data_in=" ".join(_groups(score)))
