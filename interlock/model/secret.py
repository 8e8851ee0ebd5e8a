"""A secret in memory, and the only form in which it is shown.

A secret's audience, the places where it is wanted, is settled when it is learnt and kept here as plain data:
its service in `Secret.hosts`, and its issuer and its files in each `Origin`. Whoever stores a `HeldSecret`
whole, with its origins in order, has stored its audience.
"""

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
    """The service that it is the credential for: its vendor's API, and the hosts that the user names for it.

    `HOST:PORT` means that port, with TLS or without. A bare host means the usual port, and on the web, TLS.
    Only the catalog and the policy may give a glob.
    """
    whole_text: bool = False
    """A wholly tainted document, where only a long shared run is proof."""
    signed_url: str = ""
    """The URL that it signs, which may be fetched unchanged."""

    def __repr__(self) -> str:
        return f"Secret(kind={self.kind!r}, length={len(self.value)})"


class Issuer(Struct, frozen=True, omit_defaults=True):
    """Who answered with a secret, and so knows it already."""

    host: str = ""
    """The `HOST:PORT` that was fetched. Empty when the answer was the server's own."""
    relayed: bool = False
    """It only showed what somebody wrote, as in a ticket or a mail."""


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
    place: tuple[tuple[str, str], ...] = ()
    """Which copy of `path` is meant, such as a repository's, by argument. Empty for this machine's."""
    issuer: Issuer | None = None
    """None for a file or a command's output. Only a secret's first origin can be its issuer."""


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


class Swap(Struct, frozen=True):
    """A stand-in, and its secret as some text spells it."""

    stand_in: bytes
    real: bytes
    name: str
    fingerprint: str

    def __repr__(self) -> str:
        return f"Swap(fingerprint={self.fingerprint!r})"


class Kept(Struct, frozen=True):
    """What the vault has of a secret."""

    stand_in: bytes
    fingerprint: str
    held: HeldSecret
    withheld: bool = True
    """From an enclosure, and not only redacted."""


class BaseUrl(Struct, frozen=True):
    """An address that a client was given for its model."""

    host: str
    keys: tuple[str, ...] = ()
    """Globs for the names of the secrets that log in there."""
