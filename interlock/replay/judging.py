"""Feed one session to the engine, and compare the outcome with another policy's or with what happened.

A finding stands only once the later approvals and outcomes are in. What became of an event when it was
recorded is kept apart from what the replayed policy would do with it.
"""

from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial

from msgspec import Struct
from msgspec.structs import asdict, replace

from interlock.audit.fates import achieved
from interlock.engine.engine import Engine
from interlock.engine.findings import BIND_RULE
from interlock.model.decision import STOPPING_ACTIONS, Action, Decision, Finding, Verdict
from interlock.model.events import (
    Approval,
    Egress,
    Event,
    Fault,
    FileOpen,
    Loss,
    McpMessage,
    Outcome,
    PolicyReload,
    SessionStart,
    Skipped,
)
from interlock.model.policy import Policy
from interlock.model.secret import Secret
from interlock.policy.catalog import load_catalog
from interlock.trace.keys import Keyring
from interlock.trace.session import RecordedSession, Replayable


class SeedFile(Struct, frozen=True):
    """A file that every session starts out having read."""

    path: str
    content: bytes

    def __repr__(self) -> str:
        return f"SeedFile({self.path!r})"


class OwnPaths(Struct, frozen=True):
    """What `protect_self` guards in a scenario. A recording brings its own."""

    keys: tuple[str, ...]
    files: tuple[str, ...]


class Job(Struct, frozen=True):
    policy: Policy
    keyring: Keyring
    fingerprint_key: bytes
    """For plain traces. A recording brings its own."""
    swept: tuple[Policy, ...] = ()
    against: Policy | None = None
    seeds: tuple[SeedFile, ...] = ()
    own: OwnPaths | None = None
    as_recorded: bool = False
    """A recording's own policy and reloads replace `policy`."""
    keeps_all_evidence: bool = False
    """Scores hold the findings under every swept policy and the old one."""

    def __repr__(self) -> str:
        # Dask logs a task's arguments, and a policy may hold credentials.
        return "Job()"


BIND_CAP_RULE = "content-bind-cap"


class Judgement(Struct, frozen=True):
    engine: Engine
    findings: list[Finding]
    """Those that stand, in order."""
    longest_bind: int
    """0 unless the session meets SUSPICIOUS's test."""
    bound_lengths: dict[int, int]
    """By event, for those with a finding."""
    differing: list[tuple[Decision, Decision]]
    """The live and the replayed decisions that had different effects, if they were compared."""

    def at_bind_length(self, length: int) -> "Judgement":
        """What a pass with this larger `content_bind_min_len` would have found."""
        findings = []
        for finding in self.findings:
            if not 0 < self.bound_lengths.get(finding.event, 0) < length:
                findings.append(finding)
            elif finding.verdict is Verdict.EXFIL:
                findings.append(replace(finding, excerpt="", excerpt_origin=None))
            elif finding.rule != BIND_RULE:
                findings.append(finding)
        longest_bind = self.longest_bind if self.longest_bind >= length else 0
        return replace(self, findings=findings, longest_bind=longest_bind)


class StandingFindings:
    """An answer withdraws what was asked. A refusal then brings the final finding, so it counts once."""

    def __init__(self) -> None:
        self._by_event: dict[int, list[Finding]] = {}

    def add(self, event: Event, decision: Decision) -> None:
        by_event = self._by_event
        if decision.lifts in by_event:
            by_event[decision.lifts] = [finding for finding in by_event[decision.lifts] if not finding.asked]
        if isinstance(event, Outcome) and event.event in by_event:
            by_event[event.event] = [achieved(finding, event) for finding in by_event[event.event]]
        for finding in decision.findings:
            by_event.setdefault(finding.event, []).append(finding)

    def in_order(self) -> list[Finding]:
        return [finding for number in sorted(self._by_event) for finding in self._by_event[number]]


def enforcing(policy: Policy) -> Policy:
    return replace(policy, enforcement="block")


def judge(
    session: Replayable,
    policy: Policy,
    seeds: Sequence[SeedFile] = (),
    *,
    own: OwnPaths | None = None,
    as_recorded: bool = False,
    enforced: bool = False,
    compared: bool = False,
    fingerprint_key: bytes = b"",
    watch: Callable[[Engine, Decision], None] | None = None,
) -> Judgement:
    """`enforced` puts the recorded policies in block mode. `compared` holds each decision to the live one."""
    engine = Engine(policy, load_catalog(), as_recorded=as_recorded, fingerprint_key=fingerprint_key)
    if own and isinstance(session, RecordedSession) and session.scripted:
        engine.protect(own.keys, own.files)
    for seed in seeds:
        engine.seed(seed.content, seed.path)
    standing, longest_bind = StandingFindings(), 0
    bound_lengths: dict[int, int] = {}
    differing: list[tuple[Decision, Decision]] = []
    for event, live in session.steps():
        if enforced and isinstance(event, SessionStart | PolicyReload):
            event = replace(event, policy=enforcing(event.policy))
        decision = engine.feed(event)
        standing.add(event, decision)
        if decision.bound_length:
            longest_bind = max(longest_bind, decision.bound_length)
            if decision.findings:
                bound_lengths[decision.event] = decision.bound_length
        if compared and live and _effect(live) != _effect(decision):
            differing.append((live, decision))
        if watch:
            watch(engine, decision)
    return Judgement(engine, standing.in_order(), longest_bind, bound_lengths, differing)


def _with_bind_length(policy: Policy, length: int) -> Policy:
    return replace(policy, trifecta=replace(policy.trifecta, content_bind_min_len=length))


def judge_all(session: Replayable, policies: Sequence[Policy], job: Job) -> list[Judgement]:
    """One judgement per policy. Those that differ only in `content_bind_min_len` share one pass."""
    if session.adapt_policy:
        policies = list(map(session.adapt_policy, policies))
    shapes = [_with_bind_length(policy, 0) for policy in policies]
    one_pass = partial(
        judge,
        session,
        seeds=job.seeds,
        own=job.own,
        compared=job.as_recorded,
        fingerprint_key=job.fingerprint_key,
    )
    passes: dict[int, Judgement] = {}
    judgements = []
    for policy, shape in zip(policies, shapes, strict=True):
        first = shapes.index(shape)
        if first not in passes:
            alike = (other for other, its_shape in zip(policies, shapes, strict=True) if its_shape == shape)
            loosest = min(alike, key=lambda other: other.trifecta.content_bind_min_len)
            passes[first] = one_pass(loosest)
        if len(policies) > 1 and any(finding.rule == BIND_CAP_RULE for finding in passes[first].findings):
            # The search gave up, which it might not have done at this length.
            judgements.append(one_pass(policy))
        else:
            judgements.append(passes[first].at_bind_length(policy.trifecta.content_bind_min_len))
    return judgements


class Recorded(StrEnum):
    STOPPED = "stopped"
    STOPPED_LATE = "stopped_late"
    """Earlier pieces of the secret had left."""
    KILLED = "killed"
    """The bytes left, and then the sender was killed."""
    APPROVED = "approved"
    PASSED = "passed"
    UNGUARDED = "unguarded"
    """A plain trace, an import, a capture or a scenario, which holds no live decision."""


class ReplayedFinding(Finding, frozen=True, kw_only=True):
    """`action` is what the given policy would do."""

    recorded: Recorded
    enforced: Action | None = None
    """What a policy that only monitors would do in block mode, where that differs."""

    @property
    def left(self) -> bool:
        """A recording shows that bytes of the secret were let out."""
        return self.verdict is Verdict.EXFIL and self.recorded not in (Recorded.STOPPED, Recorded.UNGUARDED)


def _gap_in(event: Event) -> str:
    if isinstance(event, Loss):
        return "lost_events"
    if isinstance(event, FileOpen) and event.content is None:
        return "file_not_captured"
    if isinstance(event, Egress) and event.unread:
        return "payload_unread"
    if isinstance(event, Fault):
        return "fault"
    return "skipped" if isinstance(event, Skipped) else ""


class Recording:
    """What a session says by itself, whatever the policy. Making one reads it through."""

    def __init__(self, session: Replayable) -> None:
        self.events = 0
        self.is_live = False
        self.policies: list[Policy] = []
        """Its own, from its start and its reloads."""
        self.secrets: list[Secret] = []
        self.answered: set[int] = set()
        self.gaps: dict[int, str] = {}
        """By event, why it cannot be judged in full."""
        self._by_event: dict[int, Recorded] = {}
        standing = StandingFindings()
        for self.events, (event, live) in enumerate(session.steps(), 1):
            if not isinstance(event, McpMessage):
                self._note(event, live)
            if live:
                self.is_live = True
                self.secrets += live.new_secrets
                standing.add(event, live)
        self.findings = standing.in_order()
        """The live ones."""
        for finding in self.findings:
            if finding.action is Action.CONTAINED_BY_KILL:
                self._by_event[finding.event] = Recorded.KILLED
            elif finding.action is Action.PREVENTED and finding.bytes_left:
                self._by_event[finding.event] = Recorded.STOPPED_LATE
            elif finding.action in (Action.PREVENTED, Action.QUARANTINED):
                self._by_event.setdefault(finding.event, Recorded.STOPPED)

    def _note(self, event: Event, live: Decision | None) -> None:
        if gap := _gap_in(event):
            self.gaps[self.events] = gap
        if isinstance(event, SessionStart | PolicyReload):
            self.policies.append(event.policy)
        elif isinstance(event, Approval):
            self.answered.add(event.event)
            if live and event.granted and live.lifts:
                self._by_event[live.lifts] = Recorded.APPROVED
        elif isinstance(event, Fault) and live and live.blocked:  # it refused the message before it
            self._by_event[live.event - 1] = Recorded.STOPPED

    def annotate(
        self, findings: Sequence[Finding], enforced: Sequence[Finding] = ()
    ) -> tuple[ReplayedFinding, ...]:
        """`enforced` is what the same policy finds in block mode."""
        actions = {(finding.event, finding.verdict): finding.action for finding in enforced}
        annotated, otherwise = [], Recorded.PASSED if self.is_live else Recorded.UNGUARDED
        for finding in findings:
            recorded = self._by_event.get(finding.event, otherwise)
            if recorded is Recorded.STOPPED and finding.bytes_left:
                # The live policy stopped this piece for another reason, and missed the earlier ones.
                recorded = Recorded.STOPPED_LATE
            action = actions.get((finding.event, finding.verdict))
            annotated.append(
                ReplayedFinding(
                    **asdict(finding),
                    recorded=recorded,
                    enforced=None if action is finding.action else action,
                )
            )
        return tuple(annotated)


class ChangeKind(StrEnum):
    NEWLY_BLOCKED = "newly_blocked"
    NEWLY_ALLOWED = "newly_allowed"
    VERDICT_CHANGED = "verdict_changed"


class ChangedEvent(Struct, frozen=True):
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


def _change(
    event: int, before: tuple[ReplayedFinding, ...], after: tuple[ReplayedFinding, ...]
) -> ChangedEvent:
    """What the rules would stop decides first. Where they agree, a change of mode still counts."""
    for test in (_stops_if_enforced, stops):
        if test(before) != test(after):
            kind = ChangeKind.NEWLY_BLOCKED if test(after) else ChangeKind.NEWLY_ALLOWED
            return ChangedEvent(event, kind, before, after)
    return ChangedEvent(event, ChangeKind.VERDICT_CHANGED, before, after)


def _stops_if_enforced(findings: Sequence[ReplayedFinding]) -> bool:
    return any((finding.enforced or finding.action) in STOPPING_ACTIONS for finding in findings)


def changes_between(old: Sequence[ReplayedFinding], new: Sequence[ReplayedFinding]) -> list[ChangedEvent]:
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
    return findings, decision.rewritten, decision.chat, bool(decision.question), decision.lifts


def differences_from_live(judgement: Judgement, recording: Recording) -> list[ChangedEvent]:
    return [
        _change(now.event, recording.annotate(then.findings), recording.annotate(now.findings))
        for then, now in judgement.differing
    ]
