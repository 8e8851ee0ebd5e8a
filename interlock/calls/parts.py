"""A call as parts: each is some text, the slot that it stands in, and the places that it goes to.

Only parts that may be wanted somewhere are listed. All the rest of a call is data for whoever receives it.
"""

from collections.abc import Iterable
from enum import Enum, auto
from typing import TypeAlias

from msgspec import Struct

from interlock.calls.hosts import endpoint
from interlock.model.values import Json


class Slot(Enum):
    CREDENTIAL = auto()
    """An auth header, a database login, a credential argument, or the secret's own variable."""
    CUSTOM_HEADER = auto()
    """Any other header that is named like a credential. A vendor may store it, or show it to a tenant."""
    FIELD = auto()
    """A parameter of a query or a body that is named like a credential, as in a login form."""
    FILE_CONTENT = auto()
    DATA = auto()


class Host(Struct, frozen=True):
    name: str
    port: int
    """0 where a tool takes a host alone, and calls its usual port."""
    tls: bool = False
    """Its certificate is checked."""
    unverified: bool = False
    """It is called over TLS with the checks turned off, so anybody may answer."""
    direct: bool = True
    """The call is made on this machine, and no option makes this host a proxy or a stand-in for another."""

    @property
    def endpoint(self) -> str:
        return endpoint(self.name, self.port) if self.port else self.name


class ToolServer(Struct, frozen=True):
    """The server whose tool is called."""

    id: str
    passes_on: bool = False
    """The call sends something to somebody else too."""
    hosts: tuple[Host, ...] = ()
    """Those that it may be logging in to: the ones that the call names, or else its own if it is remote."""


class File(Struct, frozen=True):
    path: str
    server: str
    place: tuple[tuple[str, str], ...]
    """The arguments that say which copy is meant, such as a repository."""
    on_this_machine: bool


class Link(Struct, frozen=True):
    """A URL that is requested as it stands."""

    url: str


class NamedProgram(Struct, frozen=True):
    """An installed program that finds its server by itself."""

    name: str


class Machine(Enum):
    PROGRAM = auto()
    """One of the user's, run here with no code on its command line."""
    TERMINAL = auto()
    STORE = auto()
    """For secrets, as the project or the user has set it up: a keychain, or the repository's at GitHub."""


Place: TypeAlias = Host | ToolServer | File | Link | NamedProgram | Machine
Position: TypeAlias = tuple[str | int, ...]


class Part(Struct, frozen=True):
    slot: Slot
    to: tuple[Place, ...]
    """Each of them may receive it."""
    at: tuple[Position, ...] = ((),)
    """The keys that lead to it in the arguments. Of several positions, it stands at one."""
    text: str | None = None
    """None for the whole value."""
    name: str = ""
    """The header, argument or variable. Data under the secret's own name is a credential."""

    def __repr__(self) -> str:
        return f"Part({self.slot}, {self.to})"


def without(arguments: Json, parts: Iterable[Part]) -> Json:
    """A copy that lacks these parts. A text is taken out once, so that a repeat, say in a body, stays."""
    for part in parts:
        for position in part.at:
            shorter = _without(arguments, position, part.text)
            if shorter is not arguments:
                arguments = shorter
                break
    return arguments


def _without(value: Json, position: Position, text: str | None) -> Json:
    """The same object if there is nothing to take out."""
    if position:
        key = position[0]
        if isinstance(value, dict) and key in value:
            inner = _without(value[key], position[1:], text)
            return value if inner is value[key] else value | {key: inner}
        if isinstance(value, list) and isinstance(key, int):
            inner = _without(value[key], position[1:], text)
            return value if inner is value[key] else [*value[:key], inner, *value[key + 1 :]]
        return value
    if text is None:
        return ""
    if isinstance(value, str):
        return value.replace(text, "", 1) if text in value else value
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return next((shorter for key in keys if (shorter := _without(value, (key,), text)) is not value), value)
