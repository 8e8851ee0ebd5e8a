"""What became of each trip, in words that claim no more than the records show.

A later record may revise a trip's fate: a person answers, or a kill succeeds or fails.
"""

from collections.abc import Sequence
from datetime import UTC
from enum import StrEnum
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import replace

from interlock.audit import records
from interlock.audit.log import ChainLink
from interlock.model.capped import CappedMap
from interlock.model.decision import Action, Finding, Variant, Verdict
from interlock.model.events import Outcome

UPLOAD_RULE = "tainted-upload"
LOSS_RULE = "events-lost"
_NOT_ABOUT_SENT_SECRETS = ("content-bind-cap", "provenance", "taint-cap")
UNKNOWN = "Not known whether a secret got out"
EARLIER = "Those bytes left in earlier pieces."
ROTATE = "Treat the secret as exposed, and rotate it."
ROTATE_ALL = "Treat each of these secrets as exposed, and rotate it."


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


def achieved(finding: Finding, outcome: Outcome) -> Finding:
    if finding.action is Action.CONTAINED_BY_KILL or (
        finding.action is Action.PREVENTED and outcome.bytes_left
    ):
        return replace(finding, action=Action.CONTAINED_BY_KILL if outcome.killed else Action.DETECTED_ONLY)
    return finding


def is_unread_send(trip: records.Trip) -> bool:
    """Whether the finding says that something was going out in which a secret could not have been seen."""
    finding = trip.finding
    if finding.verdict is not Verdict.UNCHECKED:
        return finding.rule == UPLOAD_RULE
    if finding.rule in _NOT_ABOUT_SENT_SECRETS:
        return False
    if finding.variant is Variant.SERVER_CHANNEL:
        return finding.tool != "open"
    # A result has no activity. A fault does not say which way its message went.
    return trip.activity is not None or finding.rule == "internal-fault"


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
    if finding.secret:
        detail = "It may have been an honest login. If you do not know the host, rotate the credential."
        return Fate(finding.action, Exposure.PASSED, True, "A credential was sent", detail)
    headline, detail = _LET_THROUGH_BY_RULE.get(finding.rule) or _LET_THROUGH[finding.verdict]
    return Fate(finding.action, Exposure.PASSED, True, headline, detail)


_LET_THROUGH_BY_RULE = {
    UPLOAD_RULE: (
        "A file that holds a secret was let through",
        "Interlock did not see the file's bytes, so it has no proof. Treat the file's secrets as exposed.",
    ),
    "unreadable-sink": (UNKNOWN, "Interlock could not read this connection. Suspicion alone never blocks."),
}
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
        how = f"{'The kernel' if outcome else 'Interlock'} held the bytes, and they were never sent."
    else:
        how = "Interlock held the message, and never passed it on."
    if outcome and outcome.killed:
        how += " The process was killed."
    if finding.bytes_left:
        pieces = f"{finding.bytes_left:,} byte{'s' * (finding.bytes_left > 1)}"
        whose = (
            finding.secret.name or finding.secret.kind if finding.secret and finding.others else "the secret"
        )
        headline = f"Stopped, but {pieces} of {whose} had already got out"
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
        headline = "The secrets were let through" if finding.others else "The secret was let through"
        how = "Interlock saw it, and did not stop it."
    if contained:
        how += " Whatever else was sent with it got out too."
    advice = ROTATE_ALL if finding.others else ROTATE
    return Fate(finding.action, Exposure.LEAKED, True, headline, f"{how} {advice}")


MAX_OPEN_CASES = 4096


def seconds_of(record: records.Record) -> float:
    time = record.time
    return round((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp(), 3)


def id_of(trip: records.Trip) -> str:
    """Unlike its line or its place in the chain, this stays the same when the log is rotated."""
    return trip_id(trip.session, trip.event, trip.finding)


def trip_id(session: str, event: int, finding: Finding) -> str:
    return _short_id(session, event, finding.event, finding.verdict.value)


def notice_id(session: str, fix: str) -> str:
    return _short_id(session, fix)


def _short_id(*parts: str | int) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:12]


class Standing(Struct):
    """Where a trip is in the log, and its fate so far. It is small enough to keep for every trip."""

    line: int
    seq: int
    id: str
    time: float
    fate: Fate


class Case:
    """The trips of one event, and what later records say about them."""

    def __init__(self) -> None:
        self.trips: list[tuple[records.Trip, Standing]] = []
        self.answer: records.Answered | None = None
        self.enforced: records.Enforced | None = None

    def settle(self) -> None:
        done = self.enforced
        outcome = Outcome(event=done.about, killed=done.killed, bytes_left=done.bytes_left) if done else None
        settled = fates(
            [trip.finding for trip, _ in self.trips], self.answer.granted if self.answer else None, outcome
        )
        for (_, standing), fate in zip(self.trips, settled, strict=True):
            standing.fate = fate


class Cases:
    def __init__(self) -> None:
        self._cases: CappedMap[tuple[str, int], Case] = CappedMap(MAX_OPEN_CASES)
        # Kept apart, so that a flood of trips cannot push out one whose answer is still to come.
        self._asked: CappedMap[tuple[str, int], Case] = CappedMap(MAX_OPEN_CASES)

    def note(self, record: records.Record, line: int, link: ChainLink | None) -> Case | None:
        """The case that the record opens, revises or continues."""
        match record:
            case records.Trip():
                return self._add(record, line, link.seq if link else 0)
            case records.Answered() | records.Enforced():
                return self._settle(record)
            case records.MoreSecrets():
                return self._continue(record)
        return None

    def _of(self, session: str, event: int) -> Case | None:
        return self._cases.get((session, event)) or self._asked.get((session, event))

    def _add(self, trip: records.Trip, line: int, seq: int) -> Case | None:
        """None for the refusal that follows a "no", which is the trip that asked over again."""
        finding, key = trip.finding, (trip.session, trip.finding.event)
        case = self._of(*key) or Case()
        known = (other.finding for other, _ in case.trips)
        if earlier := next((other for other in known if other.verdict is finding.verdict), None):
            if earlier.asked and case.answer and not case.answer.granted and not finding.asked:
                return None
            # An event has one finding per verdict, so this is a repeated record and stands alone.
            case = Case()
        case.trips.append((trip, Standing(line, seq, id_of(trip), seconds_of(trip), _waiting(finding))))
        case.settle()
        self._cases.put(key, case)
        if finding.asked:
            self._asked.put(key, case)
        return case

    def _continue(self, record: records.MoreSecrets) -> Case | None:
        if not (record.others and (case := self._of(record.session, record.event))):
            return None
        trip, standing = case.trips[-1]
        finding = replace(trip.finding, others=trip.finding.others + record.others)
        case.trips[-1] = replace(trip, finding=finding), standing
        return case

    def _settle(self, record: records.Answered | records.Enforced) -> Case | None:
        if case := self._of(record.session, record.about):
            if isinstance(record, records.Enforced):
                case.enforced = record
            elif case.answer is None:
                case.answer = record
            case.settle()
        return case
