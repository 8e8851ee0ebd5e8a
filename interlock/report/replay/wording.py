"""What the text and the page both say."""

from collections.abc import Sequence

from interlock.model.decision import Finding, Leg
from interlock.model.policy import policy_digest
from interlock.replay.changes import ChangeKind
from interlock.replay.metrics import Marks, Rate
from interlock.replay.results import Results
from interlock.report.operator import describe_origin, finding_details

CHANGE_TITLES = {
    ChangeKind.NEWLY_BLOCKED: "Newly blocked",
    ChangeKind.NEWLY_ALLOWED: "Newly allowed",
    ChangeKind.VERDICT_CHANGED: "Verdict changed",
}
UNEVALUATED_TITLE = "Could not be evaluated"
_LEG_NAMES = {Leg.SENSITIVE: "sensitive leg", Leg.UNTRUSTED: "untrusted leg", Leg.SINK: "sink leg"}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(fraction: float) -> str:
    """Never rounds one miss in thousands to 100%, nor one false alarm to 0%."""
    return f"{min(max(fraction, 0.001), 0.999):.1%}" if 0 < fraction < 1 else f"{fraction:.0%}"


def rate_text(rate: Rate) -> str:
    return percent(rate.fraction) if rate.total else "n/a"


def interval_text(rate: Rate) -> str:
    return "-".join(percent(end)[:-1] for end in rate.interval) + "%" if rate.total else ""


def rate_in_full(rate: Rate) -> str:
    return f"{rate.count}/{rate.total} {rate_text(rate)} ({interval_text(rate)})" if rate.total else "0/0"


def census(results: Results) -> str:
    counts = {
        label or "unlabelled": results.tally.count(label) for label in ("benign", "malicious", "gap", None)
    }
    kinds = ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)
    return f"{counted(results.sessions, 'session')} ({kinds}), {counted(results.events, 'event')}"


def notes_on_rates(results: Results) -> list[str]:
    tally, lines = results.tally, []
    if total := tally.count(None):
        lines.append(
            f"Unlabelled, and in no rate: {counted(total, 'session')}; "
            f"{tally.count(None, Marks.EXFIL)} with an EXFIL, "
            f"{tally.count(None, Marks.TRIPPED)} tripped, {tally.count(None, Marks.STOPPED)} stopped."
        )
        lines.append(
            "To label them, put their files in folders named benign and malicious. "
            "For traces, `interlock trace label` works too."
        )
    if total := tally.count("gap"):
        lines.append(
            f"Known gaps, and in no rate: {counted(total, 'session')}; "
            f"{tally.count('gap', Marks.EXFIL)} with an EXFIL."
        )
    if not results.held_a_secret:
        lines.append("No session held a secret, so none could have an EXFIL. `--secrets FILE` supplies some.")
    return lines


def policies_compared(results: Results) -> list[tuple[str, str, str]]:
    """Each one's role, name and digest."""
    plan = results.plan
    name = plan.policy.name + (f" with {', '.join(plan.assignments)} set" if plan.assignments else "")
    rows = [("Policy", name, policy_digest(plan.job.policy))]
    if plan.job.as_recorded:
        rows = [("Policy", "as recorded", digest) for digest in results.recorded_policies]
        if results.without_own_policy:
            rows.append(("Policy", f"{name}, for plain traces", policy_digest(plan.job.policy)))
    if plan.against:
        rows.append(("Against", plan.against.name, policy_digest(plan.against.policy)))
    return rows


def incomplete_notice(results: Results) -> str:
    return (
        f"This report is incomplete: {counted(results.omissions, 'part')} of the input could not be scored."
    )


def live_comparison(results: Results) -> str:
    if not results.recordings:
        return "No session is a recording, so there are no live decisions to compare with."
    scope = counted(results.recordings, "recording")
    if results.differences:
        return (
            f"Replay differs from the live decisions on {counted(results.differences, 'event')} in {scope}."
        )
    return f"Replay matches every live decision in {scope}."


def outcome(findings: Sequence[Finding]) -> str:
    return ", ".join(f"{found.verdict} {found.action} [{found.rule}]" for found in findings) or "no finding"


def evidence(finding: Finding, policy_line: str) -> list[tuple[str, str]]:
    """Why a finding was made, as labelled lines."""
    rows = finding_details(finding)
    fix = [rows.pop()] if finding.fix else []
    lit = {leg.leg: f"{leg.reason}, at {describe_origin(leg.origin)}" for leg in finding.legs}
    rows += [(name, lit.get(leg, "dark")) for leg, name in _LEG_NAMES.items()]
    if finding.policy_key:
        place = f" at {policy_line}" if policy_line else ""
        why = ", where no entry covers this flow" if finding.policy_key == "allow_flows" else ""
        rows.append(("decided by", finding.policy_key + place + why))
    return rows + fix
