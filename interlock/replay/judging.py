"""Feed one session to the engine, and settle what stands once approvals and outcomes are in."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from interlock.engine.engine import Engine
from interlock.engine.findings import BIND_RULE
from interlock.model.decision import Action, Decision, Finding, Verdict
from interlock.model.events import Event, Outcome
from interlock.model.policy import Policy
from interlock.policy.catalog import load_catalog
from interlock.replay.job import Job, Seed
from interlock.trace.session import Session

BIND_CAP_RULE = "content-bind-cap"


class Judgement(Struct, frozen=True):
    engine: Engine
    decisions: list[Decision]
    findings: list[Finding]
    """Those that stand, in order."""
    longest_bind: int
    """0 unless the session meets SUSPICIOUS's test."""

    def at_bind_length(self, length: int) -> "Judgement":
        """What a pass with this larger `content_bind_min_len` would have found."""
        findings = []
        for finding in self.findings:
            if not 0 < self.decisions[finding.event - 1].bound_length < length:
                findings.append(finding)
            elif finding.verdict is Verdict.EXFIL:
                findings.append(replace(finding, excerpt="", excerpt_origin=None))
            elif finding.rule != BIND_RULE:
                findings.append(finding)
        longest_bind = self.longest_bind if self.longest_bind >= length else 0
        return replace(self, findings=findings, longest_bind=longest_bind)


def achieved(finding: Finding, outcome: Outcome) -> Finding:
    if finding.action is Action.CONTAINED_BY_KILL or (
        finding.action is Action.PREVENTED and outcome.bytes_left
    ):
        return replace(finding, action=Action.CONTAINED_BY_KILL if outcome.killed else Action.DETECTED_ONLY)
    return finding


def standing_findings(events: Sequence[Event], decisions: Sequence[Decision]) -> list[Finding]:
    """An answer withdraws what was asked. A refusal then brings the final finding, so it counts once."""
    by_event: dict[int, list[Finding]] = {}
    for event, decision in zip(events, decisions, strict=True):
        if decision.lifts in by_event:
            by_event[decision.lifts] = [finding for finding in by_event[decision.lifts] if not finding.asked]
        if isinstance(event, Outcome) and event.event in by_event:
            by_event[event.event] = [achieved(finding, event) for finding in by_event[event.event]]
        for finding in decision.findings:
            by_event.setdefault(finding.event, []).append(finding)
    return [finding for number in sorted(by_event) for finding in by_event[number]]


def judge(
    session: Session,
    policy: Policy,
    seeds: Sequence[Seed] = (),
    *,
    as_recorded: bool = False,
    fingerprint_key: bytes = b"",
) -> Judgement:
    engine = Engine(policy, load_catalog(), as_recorded=as_recorded, fingerprint_key=fingerprint_key)
    for seed in seeds:
        engine.seed(seed.content, seed.path)
    decisions = list(map(engine.feed, session.events))
    longest_bind = max((decision.bound_length for decision in decisions), default=0)
    return Judgement(engine, decisions, standing_findings(session.events, decisions), longest_bind)


def _with_bind_length(policy: Policy, length: int) -> Policy:
    return replace(policy, trifecta=replace(policy.trifecta, content_bind_min_len=length))


def judge_all(session: Session, policies: Sequence[Policy], job: Job) -> list[Judgement]:
    """One judgement per policy. Those that differ only in `content_bind_min_len` share one pass."""
    if session.adapt_policy:
        policies = list(map(session.adapt_policy, policies))
    shapes = [_with_bind_length(policy, 0) for policy in policies]
    passes: dict[int, Judgement] = {}
    judgements = []
    for policy, shape in zip(policies, shapes, strict=True):
        first = shapes.index(shape)
        if first not in passes:
            alike = (other for other, its_shape in zip(policies, shapes, strict=True) if its_shape == shape)
            loosest = min(alike, key=lambda other: other.trifecta.content_bind_min_len)
            passes[first] = judge(session, loosest, job.seeds, fingerprint_key=job.fingerprint_key)
        if len(policies) > 1 and any(finding.rule == BIND_CAP_RULE for finding in passes[first].findings):
            # The search gave up, which it might not have done at this length.
            judgements.append(judge(session, policy, job.seeds, fingerprint_key=job.fingerprint_key))
        else:
            judgements.append(passes[first].at_bind_length(policy.trifecta.content_bind_min_len))
    return judgements
