"""What one member of a scope tells the others, besides its secrets.

Each entry is one change to an engine's memory, which another engine repeats. A secret is named by
`digest_of`, because its id means nothing elsewhere. In the member that hears an entry, `origin.event` is 0
and `origin.t` is the true time on that member's clock: negative for what happened before it started.
"""

import hashlib
from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct

from interlock.model.decision import Leg
from interlock.model.secret import Origin

RECENT_SECONDS = 3600.0
"""How long what another member read or wrote counts. Its secrets last longer: see `scope.taint_ttl`."""

PieceFields: TypeAlias = tuple[int, int, float, tuple[str, ...], bool, bool, bool, int]
"""A `proof.pieces.Piece` without its secret's id."""


def digest_of(value: bytes) -> bytes:
    return hashlib.blake2b(value, digest_size=16).digest()


class _Entry(Struct, frozen=True, tag=str.lower, omit_defaults=True):
    def __repr__(self) -> str:
        # Fields hold raw secrets, and a repr ends up in logs.
        return f"{type(self).__name__}(...)"


class Marked(_Entry, frozen=True):
    """A file holds a secret."""

    origin: Origin
    path: str


class Placeholder(_Entry, frozen=True):
    """The stand-in `name` took the place of `text`. Both are bytes, spelt in Latin-1."""

    name: str
    text: str
    secrets: tuple[bytes, ...]


class Pieces(_Entry, frozen=True):
    """Parts of a secret that left, or were refused."""

    secret: bytes
    pieces: tuple[PieceFields, ...]
    left: bool


class Sent(_Entry, frozen=True):
    """A message's values by key, any of which may turn out to be one of a series of tiny pieces."""

    fields: list[tuple[str, bytes]]
    size: int
    digits: int
    left: bool = True
    retry: bool = False


class Written(_Entry, frozen=True):
    """The agent's own words, in a call that was let through."""

    origin: Origin
    text: str
    saved: bool = False
    """The call wrote a file."""


class Shown(_Entry, frozen=True):
    """The text of a result."""

    origin: Origin
    text: str
    untrusted: bool


class Lit(_Entry, frozen=True):
    origin: Origin
    leg: Leg
    reason: str


class Sighted(_Entry, frozen=True):
    """A text in which `rules.recipients.from_untrusted` looks for who first named a recipient."""

    origin: Origin
    text: str
    untrusted: bool = False
    is_document: bool = False


class Spent(_Entry, frozen=True):
    """A call counted against the `rules.limits` entry with this tool, argument and period."""

    origin: Origin
    tool: str
    argument: str
    per: float | None
    amount: float
    size: float


Entry: TypeAlias = Marked | Placeholder | Pieces | Sent | Written | Shown | Lit | Sighted | Spent
Tell: TypeAlias = Callable[[Entry], None]


def tell_nobody(entry: Entry) -> None:
    """For a part of the engine that is used by itself."""
