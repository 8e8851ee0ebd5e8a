"""What Interlock's own captures say beside their packets.

Notes are pcapng comments. Nothing on a network can write one, so captured traffic cannot pose as an export.
"""

import json
from collections.abc import Callable, Sequence
from typing import TypeAlias

import msgspec
from msgspec import Struct

from interlock.model.policy import Policy
from interlock.model.values import Json, JsonObject
from interlock.trace.capture.building import MAX_COMMENT_BYTES
from interlock.trace.format import VERSION, parse_json
from interlock.trace.session import Label

_PREFIX = b"interlock:"
_PIECE = MAX_COMMENT_BYTES - len(_PREFIX)

ReadSettings: TypeAlias = Callable[[Json], Callable[[Policy], Policy]]
"""Turns `SessionNote.settings` back into a session's `adapt_policy`. Raises msgspec.ValidationError."""


class SessionNote(Struct, frozen=True, kw_only=True):
    """On a section. Each session has a section of its own."""

    version: int = VERSION
    id: str
    label: Label | None = None
    revealed: bool
    events: int | None = None
    """How many follow, unless it was written live."""
    settings: Json = None
    """A scenario's own policy settings."""


class EventNote(Struct, frozen=True):
    """On an event's last packet, in a revealed capture."""

    fields: JsonObject
    """All of the event that its packets do not carry."""
    crc: int
    """Of the payloads since the last note."""


def to_comments(note: SessionNote | EventNote) -> list[bytes]:
    text = json.dumps(msgspec.to_builtins(note), separators=(",", ":")).encode()
    return [_PREFIX + text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]


def note_in(comments: Sequence[bytes]) -> Json:
    """None if there is none. Raises ValueError or RecursionError."""
    text = b"".join(comment.removeprefix(_PREFIX) for comment in comments if comment.startswith(_PREFIX))
    return parse_json(text) if text else None


def session_note(comments: Sequence[bytes]) -> SessionNote | None:
    try:
        return msgspec.convert(note_in(comments), SessionNote)
    except (ValueError, RecursionError, msgspec.ValidationError):
        return None
