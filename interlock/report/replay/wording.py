"""What the text and the page both say."""

from collections.abc import Iterable, Iterator, Sequence

from interlock.model.decision import Action, Finding, Leg
from interlock.model.policy import policy_digest
from interlock.replay.judging import ChangeKind, Recorded, ReplayedFinding
from interlock.replay.metrics import Marks, Rate
from interlock.replay.results import Results
from interlock.report.operator import describe_origin, finding_details, route_of
from interlock.report.text import counted

CHANGE_TITLES = {
    ChangeKind.NEWLY_BLOCKED: "Newly blocked",
    ChangeKind.NEWLY_ALLOWED: "Newly allowed",
    ChangeKind.VERDICT_CHANGED: "Verdict changed",
}
NO_CHOICE_TITLE = "The data supports no choice."
UNEVALUATED_TITLE = "Could not be evaluated"
_LEG_NAMES = {Leg.SENSITIVE: "sensitive leg", Leg.UNTRUSTED: "untrusted leg", Leg.SINK: "sink leg"}
_WOULD = {
    Action.PREVENTED: "would block",
    Action.CONTAINED_BY_KILL: "would kill",
    Action.QUARANTINED: "would quarantine",
}
_CAME_TRUE = {
    Action.PREVENTED: Recorded.STOPPED,
    Action.CONTAINED_BY_KILL: Recorded.KILLED,
    Action.QUARANTINED: Recorded.STOPPED,
}
_WHEN_RECORDED = {
    Recorded.STOPPED: "it was stopped",
    Recorded.STOPPED_LATE: "part of the secret had already left",
    Recorded.KILLED: "it left, and the sender was killed",
    Recorded.APPROVED: "a person approved it, and it went through",
    Recorded.PASSED: "it went through",
    Recorded.UNGUARDED: "no live decision shows that anything stopped it",
}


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
    if results.stops_blocking:
        lines.append(
            "The old policy blocks and this one only monitors, so it stops no attack. "
            "Other work counts as stopped if it would be when enforced."
        )
    elif results.monitored:
        lines.append("This policy only monitors and stops nothing. Here, stopped means if it were enforced.")
    if total := tally.count(None):
        lines.append(
            f"Unlabelled, and in no rate: {counted(total, 'session')}; "
            f"{tally.count(None, Marks.EXFIL)} with an EXFIL, "
            f"{tally.count(None, Marks.TRIPPED)} tripped, "
            f"{tally.count(None, Marks.STOPPED)} would be stopped."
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


def leak_notice(results: Results) -> str:
    return (
        f"Bytes of a secret LEFT in {counted(results.left, 'event')} when recorded. "
        "No replay undoes that: rotate each secret that was not meant to go."
    )


def action_text(finding: ReplayedFinding) -> str:
    """An action that stops is named only if it really happened."""
    if finding.enforced in _WOULD:
        return f"{finding.action}, {_WOULD[finding.enforced]} if enforced"
    if finding.action not in _WOULD or _CAME_TRUE[finding.action] is finding.recorded:
        return finding.action
    if finding.recorded is Recorded.STOPPED_LATE and finding.action is Action.PREVENTED:
        return "blocks the rest"
    return "would ask" if finding.asked else _WOULD[finding.action]


def _when_recorded(finding: ReplayedFinding) -> str:
    if finding.left and finding.recorded is Recorded.PASSED:
        return "the secret LEFT"
    return _WHEN_RECORDED[finding.recorded]


def recorded_note(finding: ReplayedFinding) -> str:
    """Nothing where the action has said it already."""
    said = _CAME_TRUE.get(finding.action, Recorded.PASSED) is finding.recorded and not finding.left
    if said or finding.recorded is Recorded.UNGUARDED:
        return ""
    return f" (when recorded, {_when_recorded(finding)})"


def outcome(findings: Sequence[ReplayedFinding]) -> str:
    each = (f"{one.verdict} {action_text(one)} [{one.rule}]{recorded_note(one)}" for one in findings)
    return ", ".join(each) or "no finding"


def subjects(findings: Iterable[Finding]) -> Iterator[str]:
    """What tells one finding from others of its rule and tool: its secrets, and where it was going."""
    for finding in findings:
        where = finding.destination if finding.destination != route_of(finding) else ""
        for one in finding.secrets:
            yield " to ".join(filter(None, (one.secret.name or one.secret.kind, where)))
        if where and not finding.secret:
            yield where


def evidence(finding: ReplayedFinding, policy_line: str) -> list[tuple[str, str]]:
    """Why a finding was made, as labelled lines."""
    rows = [("when recorded", _when_recorded(finding)), *finding_details(finding)]
    fix = [rows.pop()] if finding.fix else []
    lit = {leg.leg: f"{leg.reason}, at {describe_origin(leg.origin)}" for leg in finding.legs}
    rows += [(name, lit.get(leg, "dark")) for leg, name in _LEG_NAMES.items()]
    if finding.policy_key:
        place = f" at {policy_line}" if policy_line else ""
        why = ", where no entry covers this flow" if finding.policy_key == "allow_flows" else ""
        rows.append(("decided by", finding.policy_key + place + why))
    return rows + fix
