"""A secret in memory, and the only form in which it is shown."""

from msgspec import Struct


class Secret(Struct, frozen=True):
    """A tainted value. It never leaves memory unsealed."""

    value: bytes
    kind: str
    """A format id (`stripe-key`), a policy pattern's id, or the place it was known by (`dotenv-value`)."""
    spans: tuple[tuple[int, int], ...]
    """The distinctive ranges of `value`. The rest (a vendor prefix, a key preamble) proves nothing."""
    name: str = ""
    """The variable, field or column that held it."""
    hosts: tuple[str, ...] = ()
    """Host globs of the service that it is the credential for."""
    whole_text: bool = False
    """A wholly tainted document, where only a long shared run is proof."""
    signed_url: str = ""
    """The URL that it signs, which may be fetched unchanged."""

    def __repr__(self) -> str:
        return f"Secret(kind={self.kind!r}, length={len(self.value)})"


class Origin(Struct, frozen=True, omit_defaults=True):
    """Where something entered the session."""

    event: int
    t: float
    server: str = ""
    tool: str = ""
    path: str = ""
    """The file that it was read from, when known."""
    configured: bool = False
    """It is one of the server's own configured credentials."""


class SecretRef(Struct, frozen=True, omit_defaults=True):
    """A secret as logs, pages and terminals may show it."""

    kind: str
    fingerprint: str
    length: int
    origin: Origin
    preview: str = ""
    name: str = ""


class HeldSecret(Struct, frozen=True):
    """A secret with every place it was seen, as one session hands it to the next."""

    secret: Secret
    origins: tuple[Origin, ...]
