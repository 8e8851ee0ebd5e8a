"""Names that several servers want. The first owner keeps a name for good, and later ones are prefixed."""

import hashlib
import string
from collections.abc import Callable

from interlock.model.values import utf8

MAX_NAME_LENGTH = 64
MAX_NAMES = 100_000
_NAME_CHARACTERS = frozenset(string.ascii_letters + string.digits + "_-")


def _digest(*parts: str) -> str:
    return hashlib.sha256(utf8("\0".join(parts))).hexdigest()[:8]


def prefixed_name(server: str, name: str, attempt: int) -> str:
    """`SERVER__NAME`, made to fit the strictest client's `[A-Za-z0-9_-]{1,64}`."""
    plain = "".join(letter if letter in _NAME_CHARACTERS else "_" for letter in f"{server}__{name}")
    if len(plain) <= MAX_NAME_LENGTH and not attempt:
        return plain
    suffix = f"_{_digest(server, name, str(attempt))}"
    return plain[: MAX_NAME_LENGTH - len(suffix)] + suffix


def _split_scheme(uri: str) -> tuple[str, str]:
    scheme, colon, rest = uri.partition(":")
    if not colon:
        return "", uri
    return (f"{scheme}://", rest[2:]) if rest.startswith("//") else (f"{scheme}:", rest)


def _marker(server: str) -> str:
    """Lower case, since clients treat it as a host name."""
    plain = server.isascii() and server.replace("-", "").isalnum() and server == server.lower()
    return f"{server if plain else _digest(server)}.interlock/"


def prefixed_uri(server: str, uri: str, attempt: int = 0) -> str:
    """`demo://a/{b}` becomes `demo://SERVER.interlock/a/{b}`: the scheme and any template still work."""
    scheme, rest = _split_scheme(uri)
    return scheme + _marker(server) * (attempt + 1) + rest


def unprefixed_uri(server: str, uri: str) -> str | None:
    scheme, rest = _split_scheme(uri)
    return scheme + rest.removeprefix(_marker(server)) if rest.startswith(_marker(server)) else None


def fits_template(template: str, uri: str) -> bool:
    """Whether `uri` has the template's literal parts, in order. The server does the exact matching."""
    first, *others = template.split("{")
    if not others or not uri.startswith(first):
        return uri == template
    *middle, last = (part.partition("}")[2] for part in others)
    position = len(first)
    for literal in middle:
        if (position := uri.find(literal, position)) < 0:
            return False
        position += len(literal)
    return uri[position:].endswith(last)


class Names:
    """One namespace. A name stays taken when its owner withdraws it, so that no other server inherits it."""

    def __init__(
        self,
        prefix: Callable[[str, str, int], str],
        on_shadow: Callable[[str, str, str, str], None] | None = None,
    ) -> None:
        """`on_shadow` gets the later server, its name, the name it is shown under, and the first owner."""
        self.owners: dict[str, tuple[str, str]] = {}
        """The server and its own name, by the name that the client sees."""
        self._shown: dict[tuple[str, str], str] = {}
        self._prefix = prefix
        self._on_shadow = on_shadow

    def shown(self, server: str, name: str) -> str | None:
        return self._shown.get((server, name))

    def claim(self, server: str, name: str) -> str:
        if (known := self._shown.get((server, name))) is not None:
            return known
        if len(self.owners) >= MAX_NAMES:
            self._make_room()
        shown, attempt = name, 0
        while shown in self.owners:
            shown, attempt = self._prefix(server, name, attempt), attempt + 1
        self.owners[shown], self._shown[server, name] = (server, name), shown
        if attempt and self._on_shadow:
            self._on_shadow(server, name, shown, self.owners[name][0])
        return shown

    def _make_room(self) -> None:
        """The newest tenth goes, so that a flood of names cannot push out an earlier owner."""
        for _ in range(MAX_NAMES // 10):
            del self._shown[self.owners.popitem()[1]]
