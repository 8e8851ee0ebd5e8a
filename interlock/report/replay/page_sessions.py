"""The page's list of sessions. Each names the groups that it is in, so that any number can select its own."""

from collections.abc import Iterator

from interlock.replay.changes import Change
from interlock.replay.metrics import METRICS, Marks, Metric
from interlock.replay.recorded import Recorded, ReplayedFinding
from interlock.replay.results import Results
from interlock.replay.scoring import Score
from interlock.replay.unevaluated import REASONS
from interlock.report.replay import wording
from interlock.report.replay.markup import Markup, tag

NOW, BEFORE = "n", "b"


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


def _change(title: str, change: Change) -> Markup:
    move = f"{wording.outcome(change.before)} → {wording.outcome(change.after)}"
    return tag("p.note", tag("strong", f"{title}, event {change.event}: "), move)


def _body(results: Results, score: Score) -> Iterator[Markup]:
    yield tag("p.quiet", f"{wording.counted(score.events, 'event')} in {score.file}")
    yield from (_change(wording.CHANGE_TITLES[change.kind], change) for change in score.changes)
    yield from (_change("Differs from the live decision", change) for change in score.differences or ())
    for item in score.unevaluated:
        title = (
            f"{wording.UNEVALUATED_TITLE}, {wording.counted(item.count, 'event')} from event {item.event}: "
        )
        yield tag("p.note", tag("strong", title), REASONS[item.reason])
    for finding in score.findings:
        yield _finding(finding, results.policy_line(score, finding.policy_key))
    for change in score.changes:
        for finding in change.gone:
            line = results.policy_line(score, finding.policy_key, old=True)
            yield _finding(finding, line, " · under the old policy")


def session_row(results: Results, score: Score) -> Markup:
    verdicts = [finding.verdict for finding in score.findings]
    badges = [
        _badge(verdict, f"{verdict} {verdicts.count(verdict)}" if verdicts.count(verdict) > 1 else "")
        for verdict in dict.fromkeys(verdicts)
    ]
    kinds = dict.fromkeys(change.kind for change in score.changes)
    badges += [_badge("plain", wording.CHANGE_TITLES[kind].lower()) for kind in kinds]
    left = any(finding.left for finding in score.findings)
    if Marks.STOPPED in score.marks and not kinds:
        was_stopped = any(finding.recorded is Recorded.STOPPED for finding in score.findings)
        badges.append(_badge("plain", "stopped" if was_stopped and not left else "would be stopped"))
    if left:
        badges.append(_badge("exfil", "secret left"))
    summary = tag(
        "summary",
        tag("span.id", score.id),
        tag("span.badges", *badges),
        tag("span.label", score.label or "unlabelled"),
    )
    return tag("details", summary, tag("div.body", *_body(results, score)), data_in=" ".join(_groups(score)))
