"""`--explain`: the evidence behind one finding, or behind all of a session's."""

from collections.abc import Iterator, Sequence

from interlock.model.errors import InterlockError
from interlock.replay.gates import Check
from interlock.replay.recorded import ReplayedFinding
from interlock.replay.results import Results
from interlock.replay.scoring import Score
from interlock.report.replay.as_text import print_verdict
from interlock.report.replay.terminal import Terminal, verdict_parts
from interlock.report.replay.wording import evidence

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
    out.line((f"{score.id}:{finding.event}  ", "bold"), *verdict_parts(finding), confidence + under)
    out.line(f"  {finding.message}")
    rows = [("session", f"{score.label or 'unlabelled'}, in {score.file}")]
    for label, text in rows + evidence(finding, results.policy_line(score, finding.policy_key, old=old)):
        out.line((f"  {label + ':':<16}", "dim"), text)


def print_explanation(results: Results, checks: Sequence[Check], target: str) -> None:
    """`target` is SESSION or SESSION:EVENT. An id may hold colons itself."""
    session_id, _, number = target.rpartition(":")
    out, explained = Terminal(), 0
    others: list[int] | None = None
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
    print_verdict(out, results, checks)
