"""Turn a log's lines into what the page lists, in words that claim no more than the records show.

A later record may revise an earlier trip's entry: a person answers, or a kill succeeds or fails.
"""

from collections.abc import Sequence
from datetime import UTC
from enum import StrEnum

import msgspec
from msgspec import Struct

from interlock.audit import records
from interlock.audit.log import intact_link
from interlock.model.capped import CappedMap
from interlock.model.decision import Action, Activity, Finding, Variant, Verdict
from interlock.model.events import Outcome
from interlock.replay.judging import achieved
from interlock.report.operator import route_of
from interlock.report.text import counted

LOSS_RULE = "events-lost"
UNKNOWN = "Not known whether a secret got out"
EARLIER = "Those bytes left in earlier pieces."
ROTATE = "Treat the secret as exposed, and rotate it."


class Exposure(StrEnum):
    LEAKED = "leaked"
    """Bytes of a secret got out, whatever was done afterwards."""
    STOPPED = "stopped"
    PASSED = "passed"
    WAITING = "waiting"


class Fate(Struct, frozen=True):
    action: str
    """The action that stands, or `held_for_approval` or `approved`."""
    result: Exposure
    sent: bool
    """The call or the bytes went on to where they were going."""
    headline: str
    detail: str


def fates(
    findings: Sequence[Finding], granted: bool | None = None, outcome: Outcome | None = None
) -> list[Fate]:
    """`findings` are all those of one event. `granted` and `outcome` are what later records say of it."""
    if outcome:
        findings = [achieved(finding, outcome) for finding in findings]
    stopped = any(f.action is Action.PREVENTED and not (f.asked and granted) for f in findings)
    waiting = granted is None and any(finding.asked for finding in findings)
    return [
        _waiting(finding) if waiting else _settled(finding, stopped, granted, outcome) for finding in findings
    ]


def _waiting(finding: Finding) -> Fate:
    action = "held_for_approval" if finding.asked else finding.action
    detail = "The log holds no answer. The call is not sent without one."
    return Fate(action, Exposure.WAITING, False, "Held for a person's approval", detail)


def _settled(finding: Finding, stopped: bool, granted: bool | None, outcome: Outcome | None) -> Fate:
    if finding.asked and granted:
        detail = "The call was held until they answered, and then let through."
        return Fate("approved", Exposure.PASSED, True, "A person approved it", detail)
    if finding.action is Action.QUARANTINED:
        detail = "This was a result on its way in, so nothing was being sent."
        return Fate(finding.action, Exposure.STOPPED, True, "The text was withheld from the agent", detail)
    if stopped and finding.rule == LOSS_RULE:
        detail = "What was lost was never judged. The server's traffic was stopped from then on."
        return Fate(finding.action, Exposure.STOPPED, False, UNKNOWN, detail)
    if stopped:
        return _stopped(finding, outcome)
    if finding.verdict is Verdict.EXFIL:
        return _leaked(finding, outcome)
    headline, detail = _LET_THROUGH[finding.verdict]
    return Fate(finding.action, Exposure.PASSED, True, headline, detail)


_LET_THROUGH = {
    Verdict.SUSPICIOUS: (
        "Let through, with no proof of a leak",
        "No known secret was found in it. Suspicion alone never blocks.",
    ),
    Verdict.VIOLATION: ("Let through", "It broke a rule, and Interlock only recorded that."),
    Verdict.INJECTION: (
        "The text reached the agent",
        "This was a result on its way in. Check what the agent did next.",
    ),
    Verdict.UNCHECKED: (
        UNKNOWN,
        "Interlock could not judge all of this, and did not stop it.",
    ),
}


def _stopped(finding: Finding, outcome: Outcome | None) -> Fate:
    if finding.action is not Action.PREVENTED:
        how = "This finding stops nothing, but another one on the same event did."
    elif finding.asked:
        how = "A person was asked, and it was not approved."
    elif finding.variant is Variant.SERVER_CHANNEL:
        how = "The kernel held the bytes, and they were never sent."
    else:
        how = "Interlock held the message, and never passed it on."
    if outcome and outcome.killed:
        how += " The process was killed."
    if finding.bytes_left:
        headline = f"Stopped, but {counted(finding.bytes_left, 'byte')} of the secret had already got out"
        return Fate(finding.action, Exposure.LEAKED, False, headline, f"{how} {EARLIER} {ROTATE}")
    return Fate(finding.action, Exposure.STOPPED, False, "No bytes got out in this attempt", how)


def _leaked(finding: Finding, outcome: Outcome | None) -> Fate:
    contained = finding.action is Action.CONTAINED_BY_KILL
    if contained and outcome:
        headline, how = "Bytes got out, then the process was killed", "This was contained, not prevented."
    elif contained:
        headline, how = (
            "Bytes got out",
            "A kill was ordered. The log does not confirm that it was carried out.",
        )
    elif outcome:
        headline, how = "Bytes got out, and the kill failed", "The process may have sent more since."
    else:
        headline, how = "The secret was let through", "Interlock saw it, and did not stop it."
    if contained:
        how += " Whatever else was sent with it got out too."
    return Fate(finding.action, Exposure.LEAKED, True, headline, f"{how} {ROTATE}")


MAX_OPEN_CASES = 4096
_decode = msgspec.json.Decoder(records.Record).decode


class TripEvidence(Struct, frozen=True, omit_defaults=True):
    trip: records.Trip
    fate: Fate
    later: tuple[records.Answered | records.Enforced, ...] = ()


class LogEntry(Struct, frozen=True):
    number: int
    """Counts lines from 1. An entry replaces an earlier one of the same number."""
    seq: int
    """The record's place in the chain, or 0 if its hash is wrong."""
    type: str
    summary: str
    time: float = 0
    session: str = ""
    route: str = ""
    activity: Activity | None = None
    evidence: TripEvidence | None = None


class _Case:
    """The trips of one event, and what later records say about them."""

    def __init__(self) -> None:
        self.trips: list[tuple[int, int, records.Trip]] = []
        self.answer: records.Answered | None = None
        self.enforced: records.Enforced | None = None

    def finding_like(self, finding: Finding) -> Finding | None:
        known = (trip.finding for _, _, trip in self.trips)
        return next((other for other in known if other.verdict is finding.verdict), None)

    def entries(self) -> list[LogEntry]:
        done = self.enforced
        outcome = Outcome(event=done.about, killed=done.killed, bytes_left=done.bytes_left) if done else None
        granted = self.answer.granted if self.answer else None
        later = tuple(record for record in (self.answer, done) if record)
        settled = fates([trip.finding for _, _, trip in self.trips], granted, outcome)
        return [
            LogEntry(
                number,
                seq,
                "trip",
                _title(trip.finding),
                _seconds(trip),
                trip.session,
                route_of(trip.finding),
                # One call counts once, however many findings it has.
                trip.activity if number == self.trips[0][0] else None,
                TripEvidence(trip, fate, later),
            )
            for (number, seq, trip), fate in zip(self.trips, settled, strict=True)
        ]


class Interpreter:
    def __init__(self) -> None:
        self.lines = 0
        self.unreadable = 0
        self._cases: CappedMap[tuple[str, int], _Case] = CappedMap(MAX_OPEN_CASES)
        # Kept apart, so that a flood of trips cannot push out one whose answer is still to come.
        self._asked: CappedMap[tuple[str, int], _Case] = CappedMap(MAX_OPEN_CASES)

    def read(self, line: bytes) -> list[LogEntry]:
        self.lines += 1
        link = intact_link(line)
        seq = link.seq if link else 0
        try:
            record = _decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            self.unreadable += 1
            # Its text is not shown: nothing says that it was ever scrubbed.
            return [LogEntry(self.lines, seq, "unreadable", f"A line of {len(line):,} bytes cannot be read.")]
        revised: list[LogEntry] = []
        if isinstance(record, records.Trip):
            if revised := self._add_trip(seq, record):
                return revised
        elif isinstance(record, records.Answered | records.Enforced):
            revised = self._settle(record)
        activity = record.activity if isinstance(record, records.Allowed) else None
        route = route_of(activity) if activity else getattr(record, "server", "")
        kind = "refusal" if isinstance(record, records.Trip) else str(record.__struct_config__.tag)
        time = _seconds(record)
        return [
            LogEntry(self.lines, seq, kind, _summary(record), time, record.session, route, activity),
            *revised,
        ]

    def _case(self, key: tuple[str, int]) -> _Case | None:
        return self._cases.get(key) or self._asked.get(key)

    def _add_trip(self, seq: int, trip: records.Trip) -> list[LogEntry]:
        """Empty for the refusal that follows a "no", which is the trip that asked over again."""
        key = (trip.session, trip.finding.event)
        case = self._case(key) or _Case()
        earlier = case.finding_like(trip.finding)
        if earlier and earlier.asked and case.answer and not case.answer.granted and not trip.finding.asked:
            return []
        if earlier:
            # An event has one finding per verdict, so this is a repeated record and stands alone.
            case = _Case()
        case.trips.append((self.lines, seq, trip))
        self._cases.put(key, case)
        if trip.finding.asked:
            self._asked.put(key, case)
        return case.entries()

    def _settle(self, record: records.Answered | records.Enforced) -> list[LogEntry]:
        case = self._case((record.session, record.about))
        if case is None:
            return []
        if isinstance(record, records.Enforced):
            case.enforced = record
        elif case.answer is None:
            case.answer = record
        return case.entries()


def _title(finding: Finding) -> str:
    if finding.verdict is Verdict.EXFIL and finding.secret:
        where = finding.destination or route_of(finding)
        return f"{finding.secret.name or finding.secret.kind} bound for {where}"
    if finding.verdict is Verdict.INJECTION:
        return f"Instructions in a result of {route_of(finding)}"
    return finding.message or finding.rule


def _seconds(record: records.Record) -> float:
    time = record.time
    return round((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp(), 3)


def _summary(record: records.Record) -> str:
    match record:
        case records.Started() | records.Reloaded():
            return f"{record.enforcement} mode, policy {record.policy[:19]}"
        case records.Learnt():
            return ", ".join(f"{count:,} {kind}" for kind, count in record.kinds.items())
        case records.Answered():
            return f"Event {record.about} was {'approved' if record.granted else 'not approved'}."
        case records.Enforced():
            return f"The kill after event {record.about} {'succeeded' if record.killed else 'failed'}."
        case records.Trip():
            return record.finding.message
        case records.Noticed():
            return record.message
        case records.Continued():
            return "The log was rotated."
        case records.Recovered():
            return "A crash cut off the line that stood here."
    return ""
