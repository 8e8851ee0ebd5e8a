"""How two judgements of one session differ."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from interlock.model.decision import STOPPING_ACTIONS, Decision, Finding
from interlock.replay.recorded import History, ReplayedFinding


class ChangeKind(StrEnum):
    NEWLY_BLOCKED = "newly_blocked"
    NEWLY_ALLOWED = "newly_allowed"
    VERDICT_CHANGED = "verdict_changed"


class Change(Struct, frozen=True):
    event: int
    kind: ChangeKind
    before: tuple[ReplayedFinding, ...]
    after: tuple[ReplayedFinding, ...]

    @property
    def gone(self) -> list[ReplayedFinding]:
        """The earlier findings whose rule no longer fires."""
        return [old for old in self.before if all(old.rule != new.rule for new in self.after)]


def stops(findings: Sequence[Finding]) -> bool:
    return any(finding.action in STOPPING_ACTIONS for finding in findings)


def by_event(findings: Sequence[ReplayedFinding]) -> dict[int, tuple[ReplayedFinding, ...]]:
    grouped: dict[int, tuple[ReplayedFinding, ...]] = {}
    for finding in findings:
        grouped[finding.event] = (*grouped.get(finding.event, ()), finding)
    return grouped


def _change(event: int, before: tuple[ReplayedFinding, ...], after: tuple[ReplayedFinding, ...]) -> Change:
    """What the rules would stop decides first. Where they agree, a change of mode still counts."""
    for test in (_stops_if_enforced, stops):
        if test(before) != test(after):
            kind = ChangeKind.NEWLY_BLOCKED if test(after) else ChangeKind.NEWLY_ALLOWED
            return Change(event, kind, before, after)
    return Change(event, ChangeKind.VERDICT_CHANGED, before, after)


def _stops_if_enforced(findings: Sequence[ReplayedFinding]) -> bool:
    return any((finding.enforced or finding.action) in STOPPING_ACTIONS for finding in findings)


def changes_between(old: Sequence[ReplayedFinding], new: Sequence[ReplayedFinding]) -> list[Change]:
    """The events that one policy stops and the other does not, or on which their verdicts differ."""
    before, after = by_event(old), by_event(new)
    candidates = (
        _change(n, before.get(n, ()), after.get(n, ())) for n in sorted(before.keys() | after.keys())
    )
    return [
        change
        for change in candidates
        if change.kind is not ChangeKind.VERDICT_CHANGED
        or {finding.verdict for finding in change.before} != {finding.verdict for finding in change.after}
    ]


def _effect(decision: Decision) -> tuple[object, ...]:
    """What a decision did. Its wording is left out, because that may improve between versions."""
    findings = [(finding.verdict, finding.action, finding.rule) for finding in decision.findings]
    return findings, decision.rewritten, bool(decision.question), decision.lifts


def differences_from_live(
    live: Sequence[Decision], replayed: Sequence[Decision], history: History
) -> list[Change]:
    return [
        _change(now.event, history.annotate(then.findings), history.annotate(now.findings))
        for then, now in zip(live, replayed, strict=False)
        if _effect(then) != _effect(now)
    ]
