"""What a scan found."""

from msgspec import Struct


class Hit(Struct, frozen=True):
    secret_id: int
    chain: tuple[str, ...]
    """The forms that were unwrapped, outermost first; `("literal",)` when plain."""
    matched: int
    """Distinctive bytes of the secret in this message."""
    bytes_left: int = 0
    """Bytes that earlier, allowed pieces had already carried out."""


class Scan(Struct, frozen=True):
    hits: tuple[Hit, ...] = ()
    unchecked: tuple[str, ...] = ()
    """The caps that were hit, in words."""
    touched: frozenset[int] = frozenset()
    """The secrets with a hit or a piece in this message."""
