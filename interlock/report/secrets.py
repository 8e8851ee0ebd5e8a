"""`interlock audit secrets`, as text and as JSON."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import msgspec

from interlock.audit.secrets import SecretFate, SecretReport, Sending, Source, Use
from interlock.model.values import JsonObject
from interlock.report.text import counted, printable

_HEADINGS = {
    SecretFate.LEFT: "LEFT: bytes of these got out. Rotate them.",
    SecretFate.UNKNOWN: "UNKNOWN: held while something left unread. Rotate them, unless you trust it.",
    SecretFate.PREVENTED: "PREVENTED: every attempt that Interlock saw was stopped.",
    SecretFate.READ: "READ: no attempt to send these was seen, other than wanted flows.",
}
_SENDS = {SecretFate.LEFT: "left for", SecretFate.UNKNOWN: "unread to", SecretFate.PREVENTED: "stopped to"}
_UNNAMED = "Version 0.1 counted some secrets without naming them. One secret may be in several such counts."


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _source(source: Source) -> tuple[str, str]:
    through = f" through {source.through}" if source.through not in ("", source.place) else ""
    when = f", {_time(source.time)}" if source.time else ""
    return "read from" if source.through else "known from", f"{source.place}{through}{when}"


def _sending(send: Sending) -> tuple[str, str]:
    return _SENDS[send.fate], ", ".join(filter(None, (send.destination, send.how, _when(send))))


def _when(calls: Sending | Use) -> str:
    last = _time(calls.last)
    return f"{calls.count:,} times from {_time(calls.first)} to {last}" if calls.count > 1 else last


def _described(secret: SecretReport) -> Iterator[str]:
    name = secret.name or ("(no name)" if secret.fingerprint else f"({secret.count:,} not named)")
    yield "  " + "  ".join(filter(None, (name, secret.kind, secret.preview, secret.fingerprint, secret.fate)))
    rows = [*map(_source, secret.sources), *map(_sending, secret.sends)]
    rows += [("used at", f"{use.host}, {_when(use)}") for use in secret.uses]
    rows += [("callers", ", ".join(secret.callers))] if secret.callers else []
    yield from (f"    {label + ':':<12}{text}" for label, text in rows)


def as_text(secrets: Sequence[SecretReport]) -> Iterator[str]:
    totals: Counter[SecretFate] = Counter()
    for secret in secrets:
        totals[secret.fate] += secret.count
    by_fate = ", ".join(f"{totals[fate]:,} {fate}" for fate in SecretFate if totals[fate])
    yield f"{counted(totals.total(), 'secret')}: {by_fate}" if secrets else "The log speaks of no secret."
    for fate in totals:
        yield from ("", _HEADINGS[fate])
        yield from (printable(line) for one in secrets if one.fate is fate for line in _described(one))
    if not all(secret.fingerprint for secret in secrets):
        yield from ("", _UNNAMED)


def _as_json(secret: SecretReport) -> JsonObject:
    fields: JsonObject = msgspec.to_builtins(secret)
    for entry in (*fields["sources"], *fields["sends"], *fields["uses"]):
        entry.pop("trip", None)
        for key in entry.keys() & {"time", "first", "last"}:
            entry[key] = _time(entry[key]) if entry[key] else None
    return fields


def as_json(secrets: Sequence[SecretReport]) -> Iterator[str]:
    yield '{"secrets": ['
    for number, secret in enumerate(secrets, 1):
        yield f"  {json.dumps(_as_json(secret))}{',' * (number < len(secrets))}"
    yield "]}"
