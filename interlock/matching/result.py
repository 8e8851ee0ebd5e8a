"""What a scan found."""

from msgspec import Struct

from interlock.matching.pieces import Piece
from interlock.native.lanes import Lanes


class Hit(Struct, frozen=True):
    secret_id: int
    chain: tuple[str, ...]
    """The forms that were unwrapped, outermost first; `("literal",)` when plain."""
    matched: int
    """Distinctive bytes of the secret in this message."""
    bytes_left: int = 0
    """Bytes that earlier, allowed pieces had already carried out."""


class Traffic(Struct, frozen=True, gc=False):
    """How much text has had the chance to match by accident."""

    messages: int = 0
    size: int = 0
    digits: int = 0

    def __add__(self, other: "Traffic") -> "Traffic":
        return Traffic(self.messages + other.messages, self.size + other.size, self.digits + other.digits)


class Carried(Struct, frozen=True):
    """What the matcher must remember of a message once its fate is known."""

    traffic: Traffic
    pieces: dict[int, list[Piece]]
    drips: Lanes
    fields: list[tuple[str, bytes]]
    """What `drips` was sorted from."""

    def __repr__(self) -> str:
        return "Carried(...)"


class Scan(Struct, frozen=True):
    hits: tuple[Hit, ...] = ()
    unchecked: tuple[str, ...] = ()
    """The caps that were hit, in words."""
    touched: frozenset[int] = frozenset()
    """The secrets with a hit in this message, or a piece that is more than chance."""
    carried: Carried | None = None
