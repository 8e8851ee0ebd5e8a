"""The replay report as one self-contained page."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from interlock.replay.gates import Check
from interlock.replay.metrics import METRICS, Metric, Rate, moving_metrics
from interlock.replay.results import Results
from interlock.replay.sweep import TRADE_OFFS, Sweep, as_yaml
from interlock.report.page.document import Document, styles
from interlock.report.replay import wording
from interlock.report.replay.curves import curve
from interlock.report.replay.markup import Markup, joined, tag
from interlock.report.replay.page_sessions import BEFORE, NOW, group, session_row

HERE = Path(__file__).parent


def _selects(text: str, name: str, title: str, *, without: str = "") -> Markup:
    """A number that shows the sessions behind it."""
    return tag("a", text, href="#sessions", data_group=name, data_without=without, data_title=title)


def _header(results: Results) -> Markup:
    policies = (
        tag("div", tag("dt", role), tag("dd", name, " ", tag("code.quiet", digest)))
        for role, name, digest in wording.policies_compared(results)
    )
    return tag(
        "header", tag("h1", "Interlock replay"), tag("p.lead", wording.census(results)), tag("dl", *policies)
    )


def _banners(results: Results, checks: Sequence[Check]) -> Iterator[Markup]:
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
    return _selects(f"{rate.count}/{rate.total}", group(metric, scope), metric.title + note)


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
    best = results.recommendation()
    index = best.index if best else None
    advice = tag(
        "div.banner", "No value can be recommended, because no session is labelled benign or malicious."
    )
    if best:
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


def html_report(results: Results, checks: Sequence[Check]) -> Iterator[str]:
    """In ASCII, so that no encoding of stdout can spoil it."""
    for part in _page(results, checks):
        yield part.encode("ascii", "xmlcharrefreplace").decode() + "\n"


def _page(results: Results, checks: Sequence[Check]) -> Iterator[str]:
    document = Document("Interlock replay", styles(HERE / "page.css"), (HERE / "page.js").read_text("ascii"))
    yield f"{document.opening}<main>"
    yield _header(results)
    yield from _banners(results, checks)
    if results.plan.against:
        yield _changes(results)
    if results.plan.sweep:
        yield _sweep(results, results.plan.sweep)
    yield _rates(results)
    yield f'<section id="sessions">{_session_controls(results)}<div id="list">'
    yield from (session_row(results, score) for score in results.scores())
    yield '</div><button id="more" type="button" hidden>Show more</button></section>'
    yield f"</main>\n{document.closing}"
