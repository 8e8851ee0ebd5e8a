"""Which secrets an audit log speaks of, and the worst that happened to each: the list of what to rotate.

A secret is known by its fingerprint, so records may come from many logs, in any order of sessions, and more
than once. Version 0.1 only counted the secrets that were read, and named only the first in a call. What it
left unnamed is listed by kind and source, with a count and no fingerprint.
"""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from interlock.audit import records
from interlock.audit.fates import LOSS_RULE, UPLOAD_RULE, Case, Cases, Standing, is_unread_send, seconds_of
from interlock.audit.log import all_files, intact_link, is_cut_off, kept_trips, read_lines, require_log
from interlock.model.capped import CappedMap
from interlock.model.decision import Activity, Finding, SecretInCall, Verdict
from interlock.model.errors import InterlockError
from interlock.model.secret import Origin, SecretRef

MAX_OPEN_SESSIONS = 10_000
_INHERITED = "an earlier session"
_NO_CALL = Activity("", "")
_UNNAMED_OTHERS = re.compile(r"Bytes of the secret .*?, and (\d+) more, are in data bound for ")
_PART_OF_A_LOG = re.compile(r"\.(\d{6,}|trips)\Z")
_decode = msgspec.json.Decoder(records.Record).decode


class SecretFate(StrEnum):
    """The worst first."""

    LEFT = "left"
    UNKNOWN = "unknown"
    """It was held while something left that could not be read."""
    PREVENTED = "prevented"
    READ = "read"


_RANK = {fate: rank for rank, fate in enumerate(SecretFate)}


class Source(Struct, frozen=True):
    place: str
    """The file, or else the tool or the configuration."""
    through: str
    """The tool that showed it to the agent. Empty where Interlock only knew of it."""
    time: float
    """Unix time of the first sighting here, or 0 if the log does not say."""


class Sending(Struct, frozen=True):
    """The calls that had one destination and one fate."""

    destination: str
    fate: SecretFate
    how: str
    """What the fate alone does not say."""
    count: int
    first: float
    last: float
    trip: str
    """The id of the latest."""


class Use(Struct, frozen=True):
    """The logins with a secret at one host, that the gateway let through."""

    host: str
    count: int
    first: float
    last: float


class SecretReport(Struct, frozen=True):
    name: str
    kind: str
    fingerprint: str
    read_from: str
    fate: SecretFate
    destinations: list[str]
    preview: str
    count: int
    """Above 1 only for secrets that version 0.1 counted and did not name."""
    sources: list[Source]
    sends: list[Sending]
    callers: list[str]
    uses: list[Use]


class _Send(Struct, frozen=True):
    standing: Standing
    session: str
    event: int
    destination: str
    unread: bool = False
    doubted: bool = False
    """It may have been an honest login."""
    pieces_left: bool = False
    lost: bool = False
    """It stands for events that were never judged. Stopping the sender afterwards did not hold them back."""

    def outcome(self) -> tuple[SecretFate, str] | None:
        """None if it says nothing about this secret."""
        if self.unread:
            return (SecretFate.UNKNOWN, "") if self.standing.fate.sent or self.lost else None
        if self.standing.fate.sent:
            return SecretFate.LEFT, "perhaps as an honest login" if self.doubted else ""
        if self.pieces_left:
            return SecretFate.LEFT, "in earlier pieces; the last was stopped"
        return SecretFate.PREVENTED, ""


class _Secret:
    def __init__(self, kind: str, fingerprint: str, name: str) -> None:
        self.kind, self.fingerprint, self.name = kind, fingerprint, name
        self.preview = ""
        self.counts: dict[tuple[str, int], int] = {}
        """For those with no fingerprint: how many there were, by session and event."""
        self.sources: dict[tuple[str, str], float] = {}
        self.sends: list[_Send] = []
        self.sessions: dict[str, int] = {}
        """Those that held it, each with the first event at which it did."""

    def seen(self, session: str, event: int, origin: Origin, time: float) -> None:
        route = "/".join(filter(None, (origin.server, origin.tool)))
        place = f"the configuration of {origin.server}" if origin.configured else origin.path or route
        key = place, route if origin.server and not origin.configured else ""
        self.sources[key] = min(filter(None, (self.sources.get(key), round(time, 3))), default=0.0)
        self.sessions[session] = min(event, self.sessions.get(session, event))


class Ledger:
    def __init__(self) -> None:
        self.changes = 0
        """Goes up whenever the report may have changed."""
        self._secrets: dict[tuple[str, ...], _Secret] = {}
        self._unread: dict[str, list[tuple[_Send, str]]] = {}
        """By session, what left unread, each with the file that it was, if known."""
        self._uses: dict[str, dict[str, dict[tuple[str, int], float]]] = {}
        """By fingerprint and host, the time of each use, by session and event."""
        self._callers: dict[str, str] = {}
        self._named: dict[tuple[str, int, str], set[str]] = {}
        """By session, event and kind, the fingerprints that trips give to secrets that were only counted."""
        self._lone_calls: CappedMap[str, records.Allowed] = CappedMap(MAX_OPEN_SESSIONS)
        """Each session's last call, unless it overlapped another: for results that do not name theirs."""

    def note(self, record: records.Record, case: Case | None) -> None:
        """`case` is the one that the record belongs to."""
        if record.caller:
            self._callers[record.session] = record.caller
        match record:
            case records.Allowed():
                before = self._lone_calls.get(record.session)
                is_lone = not (before and before.event == record.event - 1)
                self._lone_calls.put(
                    record.session, record if is_lone else replace(record, activity=_NO_CALL)
                )
                if not record.activity.logins:
                    return
                for fingerprint in record.activity.logins:
                    uses = self._uses.setdefault(fingerprint, {}).setdefault(
                        ", ".join(record.activity.hosts), {}
                    )
                    uses[record.session, record.event] = seconds_of(record)
            case records.Learnt():
                self._learnt(record)
            case records.Trip() if case:
                self._trip(record, case.trips[-1][1])
            case records.MoreSecrets():
                for held in record.held:
                    self._secret_of(held, record, record.t)
                if case:
                    self._sent(*case.trips[-1], record.others)
            case _ if not case:
                return
        self.changes += 1

    def report(self) -> list[SecretReport]:
        """The worst first, and within a fate the latest."""
        reports = [
            one
            for one in map(self._report_on, self._secrets.values())
            # What a restarted scope inherited was counted when it was read.
            if one.count and (one.sends or one.read_from != _INHERITED)
        ]
        reports.sort(
            key=lambda one: (_RANK[one.fate], not one.fingerprint, -_latest(one), one.name, one.kind)
        )
        return reports

    def _secret(self, key: tuple[str, ...], kind: str, fingerprint: str = "", name: str = "") -> _Secret:
        secret = self._secrets.get(key) or self._secrets.setdefault(key, _Secret(kind, fingerprint, name))
        secret.name = secret.name or name
        return secret

    def _secret_of(self, ref: SecretRef, record: records.Record, t: float) -> _Secret:
        secret, origin = self._secret((ref.fingerprint,), ref.kind, ref.fingerprint, ref.name), ref.origin
        secret.preview = secret.preview or ref.preview
        # Version 0.1 dated all that a restarted scope inherited at its start.
        time = seconds_of(record) - (t - origin.t) if origin.event or origin.t else 0.0
        secret.seen(record.session, record.event, origin, time)
        self._named.setdefault((record.session, origin.event or 1, ref.kind), set()).add(ref.fingerprint)
        return secret

    def _learnt(self, record: records.Learnt) -> None:
        seen = record.session, record.event
        if record.origin:
            for named in record.secrets:
                secret = self._secret((named.fingerprint,), named.kind, named.fingerprint, named.name)
                secret.seen(*seen, record.origin, seconds_of(record))
            return
        origin = Origin(record.event, 0.0, record.server, path="" if record.server else _INHERITED)
        call = self._lone_calls.get(record.session)
        if call and call.event == record.event - 1 and call.activity.server == record.server:
            origin = Origin(
                record.event, 0.0, record.server, call.activity.tool, ", ".join(call.activity.paths)
            )
        for kind, count in record.kinds.items():
            secret = self._secret((kind, record.session, str(record.event)), kind)
            secret.counts[seen] = count
            secret.seen(*seen, origin, seconds_of(record))

    def _trip(self, trip: records.Trip, standing: Standing) -> None:
        finding = trip.finding
        self._sent(trip, standing, finding.secrets)
        if finding.secret and not finding.others and (more := _UNNAMED_OTHERS.match(finding.message)):
            unnamed = self._secret(("", trip.session, str(trip.event)), "unknown")
            unnamed.counts[trip.session, trip.event] = int(more[1])
            unnamed.sends.append(_Send(standing, trip.session, trip.event, _destination(trip)))
        if is_unread_send(trip):
            send = _Send(
                standing,
                trip.session,
                trip.event,
                _destination(trip),
                unread=True,
                lost=finding.rule == LOSS_RULE,
            )
            self._unread.setdefault(trip.session, []).append((send, _uploaded_file(finding)))

    def _sent(self, trip: records.Trip, standing: Standing, secrets: Iterable[SecretInCall]) -> None:
        t = trip.timeline[-1].t if trip.timeline else 0.0
        where, doubted = _destination(trip), trip.finding.verdict is not Verdict.EXFIL
        for one in secrets:
            send = _Send(standing, trip.session, trip.event, where, False, doubted, one.bytes_left > 0)
            self._secret_of(one.secret, trip, t).sends.append(send)

    def _unread_sends(self, secret: _Secret) -> Iterator[_Send]:
        places = {place for place, _ in secret.sources}
        for session, since in secret.sessions.items():
            for send, file in self._unread.get(session, ()):
                if send.event >= since and (not file or file in places or not secret.fingerprint):
                    yield send

    def _report_on(self, secret: _Secret) -> SecretReport:
        grouped: dict[tuple[str, SecretFate, str], dict[tuple[str, int], Standing]] = {}
        for send in (*secret.sends, *(self._unread_sends(secret) if self._unread else ())):
            if outcome := send.outcome():
                grouped.setdefault((send.destination, outcome[0], outcome[1]), {})[
                    send.session, send.event
                ] = send.standing
        sends = [_sending(*key, list(calls.values())) for key, calls in grouped.items()]
        sends.sort(key=lambda one: (_RANK[one.fate], -one.last, one.destination))
        sources = [Source(*key, time) for key, time in secret.sources.items()]
        sources.sort(key=lambda one: (not one.through, one.time, one.place))
        counts = (count - len(self._named.get((*at, secret.kind), ())) for at, count in secret.counts.items())
        return SecretReport(
            secret.name,
            secret.kind,
            secret.fingerprint,
            sources[0].place if sources else "",
            sends[0].fate if sends else SecretFate.READ,
            list(dict.fromkeys(send.destination for send in sends)),
            secret.preview,
            max(0, sum(counts)) if secret.counts else 1,
            sources,
            sends,
            sorted({self._callers[one] for one in secret.sessions if one in self._callers}),
            [
                Use(host, len(times), min(times.values()), max(times.values()))
                for host, times in sorted(self._uses.get(secret.fingerprint, {}).items())
            ],
        )


def _sending(destination: str, fate: SecretFate, how: str, calls: Sequence[Standing]) -> Sending:
    last = max(calls, key=lambda call: call.time)
    return Sending(destination, fate, how, len(calls), min(call.time for call in calls), last.time, last.id)


def _latest(report: SecretReport) -> float:
    return report.sends[0].last if report.sends else max((one.time for one in report.sources), default=0.0)


def _destination(trip: records.Trip) -> str:
    finding = trip.finding
    hosts = ", ".join(trip.activity.hosts) if trip.activity else ""
    return finding.destination or hosts or "/".join(filter(None, (finding.server, finding.tool))) or "unknown"


def _uploaded_file(finding: Finding) -> str:
    return finding.excerpt_origin.path if finding.rule == UPLOAD_RULE and finding.excerpt_origin else ""


def logs_at(paths: Sequence[Path]) -> list[Path]:
    """The logs that are named or lie in the named folders, each once, by its live file where it has one."""
    found: list[Path] = []
    for path in paths:
        if not path.is_dir():
            require_log(path)
            found.append(path)
        elif inside := [file for file in sorted(path.rglob("*")) if file.is_file() and _is_a_log(file)]:
            found += inside
        else:
            raise InterlockError(f"There is no audit log in {path}.", "Copy the logs there, unpacked.")
    real = dict.fromkeys(file.resolve() for file in found)
    return [
        file
        for file in real
        if (live := file.with_name(_PART_OF_A_LOG.sub("", file.name))) == file or live not in real
    ]


def _is_a_log(file: Path) -> bool:
    if file.suffix == ".gz":
        with suppress(OSError, EOFError, zlib.error), gzip.open(file) as packed:
            if b'"audit":' in packed.read(16):
                raise InterlockError(f"{file} is a compressed audit log.", "Unpack it.")
    return any(b'"audit":' in line for _, line, _ in islice(read_lines(file), 10))


def read_secrets(logs: Iterable[Path]) -> tuple[list[SecretReport], list[str]]:
    """The secrets, and a warning for each file with lines that cannot be relied on."""
    ledger, cases, warnings = Ledger(), Cases(), []
    for log in logs:
        for file in filter(Path.is_file, (kept_trips(log), *all_files(log))):
            faults: dict[str, list[int]] = {}
            for number, line, ended in read_lines(file):
                line = line.removeprefix(codecs.BOM_UTF8)  # logs that were joined each bring their own
                try:
                    record = _decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                    if ended or not is_cut_off(line):
                        faults.setdefault("cannot be read, so the list may lack secrets", []).append(number)
                    continue
                if not (link := intact_link(line)):
                    faults.setdefault("was edited, so the list may be wrong", []).append(number)
                ledger.note(record, cases.note(record, number, link))
            for fault, lines in faults.items():
                more = f" So with {len(lines) - 1:,} more." if len(lines) > 1 else ""
                warnings.append(f"{file}:{lines[0]}:1: warning: This line {fault}.{more}")
    return ledger.report(), warnings
