"""The lines of a trace as JSON, and the format's version."""

import json
from collections.abc import Callable
from decimal import Decimal

import msgspec

from interlock.model.events import Event
from interlock.model.values import Json, JsonObject

VERSION_FIELD = "interlock_trace"
VERSION = 1
CONVERTERS: dict[int, Callable[[JsonObject], JsonObject]] = {}
"""`CONVERTERS[N]` turns an event of format N into one of format N + 1. Raising VERSION takes one more."""
MAX_INTEGER_DIGITS = 1_000_000


def _integer(digits: str) -> int:
    if len(digits) > MAX_INTEGER_DIGITS:
        raise ValueError("integer too long")
    return int(Decimal(digits))  # int(str) refuses more than 4,300 digits


def parse_json(line: bytes) -> Json:
    """Raises ValueError or RecursionError. Takes lone surrogates and huge numbers, which msgspec refuses."""
    try:
        return msgspec.json.decode(line)
    except (msgspec.MsgspecError, UnicodeDecodeError):
        return json.loads(line.decode("utf-8", "surrogatepass"), parse_int=_integer)


def json_line(value: Json) -> bytes:
    """A header or a plain event as one line."""
    try:
        return msgspec.json.encode(value) + b"\n"
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode() + b"\n"


def header_line(session_id: str, **fields: Json) -> bytes:
    """The line that starts a session. Fields that are None are left out."""
    given = {name: value for name, value in fields.items() if value is not None}
    return json_line({VERSION_FIELD: VERSION, "id": session_id, **given})


def upgraded(fields: JsonObject, version: int) -> Event:
    """Raises msgspec.ValidationError."""
    for step in range(version, VERSION):
        fields = CONVERTERS[step](fields)
    event: Event = msgspec.convert(fields, Event)
    return event
