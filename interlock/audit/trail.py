"""One session's decisions, as audit records."""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import accumulate
from typing import Protocol, TypedDict, TypeVar

from msgspec.structs import replace

from interlock import __version__
from interlock.audit import records
from interlock.audit.fates import is_unread_send
from interlock.audit.log import AuditLog
from interlock.audit.records import Moment, Plane, Role
from interlock.model.capped import CappedMap
from interlock.model.decision import Action, Activity, Decision, Finding, Leg, Notice, Verdict
from interlock.model.errors import InterlockError
from interlock.model.events import (
    Approval,
    Event,
    Fault,
    FileOpen,
    GatewayEvent,
    Loss,
    Outcome,
    PolicyReload,
    SessionStart,
    SocketEvent,
)
from interlock.model.policy import policy_digest
from interlock.model.secret import Origin, SecretRef

MAX_RECENT = 8
MAX_INJECTIONS = 4
MAX_DETAIL = 300
MAX_READS = 8
"""The places in a timeline where the call's secrets were read. Each secret has its own origin besides."""
SAME_READ_SECONDS = 0.5
MAX_LIST_LENGTH = 128 * 1024
"""Of the secrets in one record. More go into the next."""
MAX_SIGHTINGS = 200_000
"""Past this many, a secret that is seen again in the same place may be logged again."""
_ROLES: dict[Leg, Role] = {Leg.SENSITIVE: "sensitive", Leg.UNTRUSTED: "untrusted"}
_MILESTONES = (SessionStart, PolicyReload, Approval, Outcome)
_KERNEL_EVENTS = (SocketEvent, FileOpen, Loss)


class _Stamp(TypedDict):
    time: datetime
    session: str
    event: int
    caller: str
    conversation: str


class Taint(Protocol):
    """What the trail asks of the engine, right after each decision."""

    def scrub(self, text: str) -> str: ...
    def sightings(self) -> Sequence[tuple[Origin, Sequence[int]]]: ...
    def secret_ids(self) -> Collection[int]: ...
    def shown(self, secret_id: int) -> SecretRef: ...


class AuditTrail:
    def __init__(
        self, log: AuditLog, session: str, taint: Taint, scope: str = "", policy_file: str = ""
    ) -> None:
        self._log = log
        self._policy_file = policy_file
        self._session = session
        self._taint = taint
        self._scope = scope
        self._sighted: CappedMap[tuple[int, str, str, str], None] = CappedMap(MAX_SIGHTINGS)
        self._listed_up_to = 0
        self._policy = self._caller = ""
        self._conversation = "", ""
        """That of the event being written, as the client gave it and scrubbed."""
        self._timeline = _Timeline()

    def write(self, event: Event, decision: Decision) -> None:
        """A trip is on disk when this returns. Suspicion, which refuses nothing, does not wait for a sync."""
        if isinstance(event, SessionStart):
            self._caller = event.caller
        # A fault is about the event before it.
        conversation = (
            self._conversation[0] if isinstance(event, Fault) else getattr(event, "conversation", "")
        )
        if conversation != self._conversation[0] or (conversation and decision.new_secrets):
            self._conversation = conversation, conversation and self._taint.scrub(conversation)[:MAX_DETAIL]
        if isinstance(event, _MILESTONES):
            self._log.append(self._milestone(event, decision.event), durable=isinstance(event, Outcome))
        rewritten = decision.rewritten is not None
        self._write_sightings(event, decision)
        for finding in decision.findings:
            self._write_trip(event, decision, finding)
        if activity := decision.activity:
            refused = bool(decision.findings) and decision.blocked and not decision.question
            self._timeline.note(decision.event, event.t, _plane_of(event), activity, refused)
            if not decision.findings:
                self._log.append(
                    records.Allowed(**self._stamp(decision.event), activity=activity, rewritten=rewritten)
                )

    def note(self, notice: Notice, fix: str = "") -> None:
        record = records.Noticed(**self._stamp(), kind=notice.kind, message=notice.message)
        self._try(replace(record, fix=fix, policy_file=self._where(fix)))

    def close(self) -> None:
        self._try(records.Ended(**self._stamp()))

    def _stamp(self, event: int = 0) -> _Stamp:
        return {
            "time": datetime.now(UTC),
            "session": self._session,
            "event": event,
            "caller": self._caller,
            "conversation": self._conversation[1] if event else "",
        }

    def _where(self, fix: str) -> str:
        return fix and self._policy_file and self._taint.scrub(self._policy_file)

    def _try(self, record: records.Record) -> None:
        # No message waits on these, and the next decision reports a log that cannot be written.
        with suppress(OSError, InterlockError):
            self._log.append(record)

    def _milestone(
        self, event: SessionStart | PolicyReload | Approval | Outcome, number: int
    ) -> records.Record:
        stamp = self._stamp(number)
        if isinstance(event, Approval):
            return records.Answered(**stamp, about=event.event, granted=event.granted)
        if isinstance(event, Outcome):
            return records.Enforced(
                **stamp,
                about=event.event,
                server=event.server,
                killed=event.killed,
                bytes_left=event.bytes_left,
                action=None if event.killed or not event.bytes_left else Action.DETECTED_ONLY,
            )
        self._policy, mode = policy_digest(event.policy), event.policy.enforcement
        if isinstance(event, PolicyReload):
            return records.Reloaded(**stamp, policy=self._policy, enforcement=mode)
        return records.Started(
            **stamp, policy=self._policy, enforcement=mode, version=__version__, scope=self._scope
        )

    def _write_sightings(self, event: Event, decision: Decision) -> None:
        """Another member's secrets are in the log of the member that read them."""
        for origin, ids in self._taint.sightings():
            place = origin.server, origin.tool, origin.path
            fresh = [one for one in dict.fromkeys(ids) if (one, *place) not in self._sighted]
            shown = map(self._taint.shown, fresh)
            for named in _batches(records.NamedSecret(one.kind, one.fingerprint, one.name) for one in shown):
                self._log.append(
                    records.Learnt(
                        **self._stamp(decision.event),
                        server=getattr(event, "server", ""),
                        kinds=dict(Counter(secret.kind for secret in named)),
                        rewritten=decision.rewritten is not None,
                        origin=origin,
                        secrets=named,
                    )
                )
            for secret_id in fresh:
                self._sighted.put((secret_id, *place), None)

    def _write_trip(self, event: Event, decision: Decision, finding: Finding) -> None:
        stamp, trip = self._stamp(decision.event), self._trip(event, decision, finding)
        fitting, *rest = list(_batches(finding.others)) or [()]
        lines: list[records.Record] = [replace(trip, finding=replace(finding, others=fitting))]
        lines += (records.MoreSecrets(**stamp, t=event.t, others=others) for others in rest)
        unlisted: list[int] = []
        if is_unread_send(trip) and (decision.question or not decision.blocked or isinstance(event, Loss)):
            unlisted = [one for one in self._taint.secret_ids() if one > self._listed_up_to]
            held = (replace(self._taint.shown(one), preview="") for one in unlisted)
            lines += (records.MoreSecrets(**stamp, t=event.t, held=batch) for batch in _batches(held))
        for line in lines:
            self._log.append(line, durable=line is lines[-1] and finding.verdict is not Verdict.SUSPICIOUS)
        self._listed_up_to = max(unlisted, default=self._listed_up_to)

    def _trip(self, event: Event, decision: Decision, finding: Finding) -> records.Trip:
        syscall = None
        if isinstance(event, SocketEvent):
            name = getattr(event, "syscall", "connect")
            syscall = records.Syscall(
                name, event.pid, self._taint.scrub(event.program), event.address, event.port
            )
        return records.Trip(
            **self._stamp(decision.event),
            finding=finding,
            policy=self._policy,
            timeline=self._timeline.leading_to(finding, event.t, _plane_of(event)),
            confidence=finding.confidence,
            activity=decision.activity,
            syscall=syscall,
            policy_file=self._where(finding.fix),
        )


_Item = TypeVar("_Item")


def _batches(items: Iterable[_Item]) -> Iterator[tuple[_Item, ...]]:
    batch: list[_Item] = []
    length = 0
    for item in items:
        batch.append(item)
        if (length := length + len(ascii(item))) > MAX_LIST_LENGTH:
            yield tuple(batch)
            batch, length = [], 0
    if batch:
        yield tuple(batch)


def _plane_of(event: Event) -> Plane:
    if isinstance(event, GatewayEvent):
        return "gateway"
    return "kernel" if isinstance(event, _KERNEL_EVENTS) else "mcp"


class _Timeline:
    """The story of a trip, from the untrusted text and the sensitive read to the attempted send."""

    def __init__(self) -> None:
        self._recent: deque[tuple[int, float, Plane, Activity, bool]] = deque(maxlen=MAX_RECENT)
        self._injections: deque[Moment] = deque(maxlen=MAX_INJECTIONS)

    def note(self, event: int, t: float, plane: Plane, activity: Activity, refused: bool) -> None:
        self._recent.append((event, t, plane, activity, refused))

    def leading_to(self, finding: Finding, t: float, plane: Plane) -> tuple[Moment, ...]:
        moments = [
            Moment(
                event,
                then,
                its_plane,
                "activity",
                activity.server,
                activity.tool,
                _summary(activity, refused),
            )
            for event, then, its_plane, activity, refused in self._recent
        ]
        reads = list(_reads(finding))
        legs = (_moment(lit.origin, _ROLES[lit.leg], lit.reason) for lit in finding.legs if lit.leg in _ROLES)
        moments += (leg for leg in legs if not any(_is_same_read(leg, read) for read in reads))
        moments += self._injections
        moments += reads
        if origin := finding.excerpt_origin:
            role: Role = "injection" if finding.excerpt else "sensitive"
            moments.append(_moment(origin, role, finding.excerpt or origin.path))
        last = Moment(finding.event, t, plane, "attempt", finding.server, finding.tool, finding.destination)
        if finding.verdict is Verdict.INJECTION:
            last = Moment(finding.event, t, plane, "injection", finding.server, finding.tool, finding.excerpt)
            self._injections.append(last)
        # A later entry knows more about the same event, and an injection says all that "untrusted" would.
        telling = {_key(moment): moment for moment in moments if moment.event < finding.event}
        return (*(telling[key] for key in sorted(telling)), last)


def _key(moment: Moment) -> tuple[float, int, bool]:
    """By time, as the events of other sessions have no numbers."""
    return moment.t, moment.event, moment.role == "sensitive"


def _is_same_read(one: Moment, other: Moment) -> bool:
    """Another session's leg and its secret come in two records, whose times differ a little."""
    is_alike = replace(one, t=other.t, detail=other.detail) == other
    return is_alike and abs(one.t - other.t) < SAME_READ_SECONDS


def _reads(finding: Finding) -> Iterator[Moment]:
    """One for each event that brought some of the call's secrets."""
    by_event: dict[tuple[float, int], list[SecretRef]] = {}
    for one in finding.secrets:
        by_event.setdefault((one.secret.origin.t, one.secret.origin.event), []).append(one.secret)
    for secrets in list(by_event.values())[:MAX_READS]:
        places = (("its configuration" if one.origin.configured else one.origin.path) for one in secrets)
        told = (
            " in ".join(filter(None, pair)) for pair in zip((s.kind for s in secrets), places, strict=True)
        )
        yield _moment(secrets[0].origin, "sensitive", _listed(list(dict.fromkeys(told))))


def _listed(names: Sequence[str]) -> str:
    """As many as fit into a moment's detail, and the number of the rest."""
    lengths = accumulate(len(name) + 2 for name in names)
    count = max(1, sum(length < MAX_DETAIL - 20 for length in lengths))
    more = f" and {len(names) - count:,} more" if len(names) > count else ""
    return ", ".join(names[:count])[: MAX_DETAIL - 20] + more


def _moment(origin: Origin, role: Role, detail: str) -> Moment:
    plane: Plane = "kernel" if origin.tool == "open" and origin.path else "mcp"
    return Moment(origin.event, origin.t, plane, role, origin.server, origin.tool, detail[:MAX_DETAIL])


def _summary(activity: Activity, refused: bool) -> str:
    touched = _listed((*activity.programs, *activity.paths, *activity.hosts))
    return f"{touched} (refused)".strip() if refused else touched
