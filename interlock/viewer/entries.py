"""Turn a log's lines into what the page lists. A later record may revise an earlier trip's entry."""

import re
from collections.abc import Iterable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from interlock.audit import records
from interlock.audit.fates import Case, Cases, Fate, seconds_of
from interlock.audit.log import intact_link
from interlock.audit.secrets import Ledger
from interlock.model.decision import Activity, Finding, Verdict
from interlock.model.secret import SecretRef
from interlock.report.operator import describe_origin, route_of

MAX_NAMED = 3
_OLD_SCOPE = re.compile(r"\w+-scope-(.+)-[0-9a-f]{8}")
"""Version 0.1 named a session's scope only in its id."""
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
    caller: str = ""
    conversation: str = ""
    scope: str = ""
    id: str = ""
    """A trip's, for the page's address."""


def _entries_of(case: Case) -> list[LogEntry]:
    later = tuple(record for record in (case.answer, case.enforced) if record)
    return [
        LogEntry(
            standing.line,
            standing.seq,
            "trip",
            _title(trip.finding),
            standing.time,
            trip.session,
            route_of(trip.finding),
            # One call counts once, however many findings it has.
            trip.activity if trip is case.trips[0][0] else None,
            TripEvidence(trip, standing.fate, later),
            trip.caller,
            trip.conversation,
            id=standing.id,
        )
        for trip, standing in case.trips
    ]


class Interpreter:
    def __init__(self) -> None:
        self.lines = 0
        self.unreadable = 0
        self._cases = Cases()
        self.ledger = Ledger()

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
        case = self._cases.note(record, self.lines, link)
        self.ledger.note(record, case)
        revised = _entries_of(case) if case else []
        if case and isinstance(record, records.Trip):
            return revised
        activity = record.activity if isinstance(record, records.Allowed) else None
        route = route_of(activity) if activity else getattr(record, "server", "")
        kind = "refusal" if isinstance(record, records.Trip) else str(record.__struct_config__.tag)
        time = seconds_of(record)
        return [
            LogEntry(
                self.lines,
                seq,
                kind,
                _summary(record),
                time,
                record.session,
                route,
                activity,
                None,
                record.caller,
                record.conversation,
                _scope(record),
            ),
            *revised,
        ]


def _scope(record: records.Record) -> str:
    if not isinstance(record, records.Started):
        return ""
    named = _OLD_SCOPE.fullmatch(record.session)
    return record.scope or (named[1] if named else "")


def _some(secrets: Iterable[SecretRef | records.NamedSecret]) -> str:
    names = [secret.name or secret.kind for secret in secrets]
    more = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more


def _title(finding: Finding) -> str:
    if finding.verdict is Verdict.EXFIL and finding.secret:
        where = finding.destination or route_of(finding)
        return f"{_some(one.secret for one in finding.secrets)} bound for {where}"
    if finding.verdict is Verdict.INJECTION:
        return f"Instructions in a result of {route_of(finding)}"
    return finding.message or finding.rule


def _summary(record: records.Record) -> str:
    match record:
        case records.Started() | records.Reloaded():
            return f"{record.enforcement} mode, policy {record.policy[:19]}"
        case records.Learnt() if record.origin:
            return f"{_some(record.secrets)} in {describe_origin(replace(record.origin, event=0))}"
        case records.MoreSecrets():
            listed = _some((*(one.secret for one in record.others), *record.held))
            return f"{'Held at' if record.held else 'Also in'} event {record.event}: {listed}"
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
