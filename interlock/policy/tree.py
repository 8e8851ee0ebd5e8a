"""A policy as it was written: its text, places in it, its values, and what is wrong with them.

Every value remembers where it was written, through merging and all, so that any fault has a line.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from msgspec import Struct

from interlock.model.errors import InterlockError
from interlock.model.values import Json

_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")


class PolicySource:
    """One policy's text. `path` is None when it came from somewhere other than a file."""

    def __init__(self, name: str, text: str = "", path: Path | None = None, *, preset: bool = False) -> None:
        self.name = name
        self.text = text.replace("\r\n", "\n").replace("\r", "\n")
        self.lines = _LINE_BREAK.split(self.text)
        self.path = path
        self.preset = preset
        """Bundled with Interlock, and so already known to be valid."""

    def span(self, start: int, end: int) -> "Span":
        """The place between two offsets into `text`."""
        return Span(self, *self._position(start), *self._position(end))

    def _position(self, offset: int) -> tuple[int, int]:
        lines = _LINE_BREAK.split(self.text[:offset])
        return len(lines), len(lines[-1]) + 1


class Span(Struct, frozen=True):
    """Lines and columns count characters from 1, and the end is exclusive. Line 0 is the whole source."""

    source: PolicySource
    line: int = 0
    column: int = 0
    end_line: int = 0
    end_column: int = 0

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}" if self.line else self.source.name


KeyPath: TypeAlias = tuple[str | int, ...]


class Node(Struct, frozen=True):
    value: Json
    """A scalar, a list of nodes, or a dict of nodes."""
    span: Span
    key_span: Span | None = None
    written: str | None = None
    """A scalar as it was typed, before YAML made a number or a boolean of it."""
    unquoted: bool = False
    replaces: bool = False
    """A list that was written `{replace: [...]}`."""
    incomplete: bool = False
    """An invalid part was left out, so what seems to be missing may not be."""

    @property
    def label(self) -> Span:
        """The value's key, or the value itself where it has none."""
        return self.key_span or self.span

    def children(self) -> Iterator[tuple[str | int, "Node"]]:
        if isinstance(self.value, dict):
            yield from self.value.items()
        elif isinstance(self.value, list):
            yield from enumerate(self.value)

    def get(self, *path: str | int) -> "Node | None":
        node = self
        for step in path:
            try:
                node = node.value[step]
            except (LookupError, TypeError):
                return None
            if not isinstance(node, Node):
                return None
        return node

    def each(self, *path: str | int) -> list["Node"]:
        """The members of the list or map at `path`, if there is one."""
        parent = self.get(*path)
        return [child for _, child in parent.children()] if parent else []

    def walk(self, path: KeyPath = ()) -> Iterator[tuple[KeyPath, "Node"]]:
        yield path, self
        for step, child in self.children():
            yield from child.walk((*path, step))

    def plain(self) -> Json:
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.plain() for child in self.value]
        return self.value

    def find(self, dotted_key: str) -> "Node | None":
        """Like `get`, for a dotted key. The keys of a map may themselves hold dots."""
        for step, child in self.children():
            if dotted_key == str(step):
                return child
            if dotted_key.startswith(f"{step}.") and (found := child.find(dotted_key[len(f"{step}.") :])):
                return found
        return None


def from_plain(value: Json, span: Span) -> Node:
    if isinstance(value, dict):
        return Node({str(key): from_plain(child, span) for key, child in value.items()}, span)
    if isinstance(value, list | tuple):
        return Node([from_plain(child, span) for child in value], span)
    return Node(value, span)


def dotted(path: Sequence[str | int]) -> str:
    return ".".join(map(str, path))


MAX_QUOTED = 60
MAX_LISTED_FAULTS = 20
_WORD = re.compile(r"[A-Za-z0-9+=]{8,}")


class PolicyFault(Struct, frozen=True):
    rule: str
    span: Span
    message: str
    fix: str
    fatal: bool = False
    """The policy is invalid, and nothing will run under it."""

    def __str__(self) -> str:
        return f"{self.span}: {self.message} {self.fix} [{self.rule}]"


def invalid(rule: str, span: Span, message: str, fix: str) -> PolicyFault:
    return PolicyFault(rule, span, message, fix, fatal=True)


def in_order(faults: Iterable[PolicyFault]) -> list[PolicyFault]:
    """By place, without the repeats that aliases and shared files cause."""
    unique = {(f.span.source.name, f.span.line, f.span.column, f.rule, f.message): f for f in faults}
    return [unique[place] for place in sorted(unique)]


class PolicyError(InterlockError):
    def __init__(self, *faults: PolicyFault) -> None:
        self.faults = faults
        listed = [str(fault) for fault in faults[:MAX_LISTED_FAULTS]]
        if len(faults) > MAX_LISTED_FAULTS:
            listed.append(f"{len(faults) - MAX_LISTED_FAULTS} more; `interlock lint` lists them all.")
        super().__init__("\n".join(["The policy is not valid.", *listed]))

    def __reduce__(self) -> tuple[type["PolicyError"], tuple[PolicyFault, ...]]:
        return PolicyError, self.faults


def unreadable(name: str, readable: str, message: str, fix: str) -> PolicyError:
    """At the end of the `readable` start. No text is kept: nothing can tell which parts are safe to show."""
    place = PolicySource(name, readable).span(len(readable), len(readable))
    place.source.lines.clear()
    return PolicyError(invalid("unreadable-file", place, message, fix))


def quoted(text: str) -> str:
    """Text from a policy, for a message. Whatever could be a misplaced credential is left out."""
    shown = _WORD.sub(lambda word: word[0] if _is_plain(word[0]) else "…", text)
    return f"`{shown}`" if len(shown) <= MAX_QUOTED else f"`{shown[: MAX_QUOTED - 1]}…`"


def _is_plain(word: str) -> bool:
    return word.isalpha() and len(word) < 20 and (word.isupper() or sum(map(str.isupper, word)) <= 3)


def listing(names: Sequence[str], conjunction: str = "or") -> str:
    *others, last = (f"`{name}`" for name in names)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def closest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    """The known name that `word` is most likely a slip for."""
    from difflib import get_close_matches

    folded = {_fold(name): name for name in known}
    typed = _fold(word[:MAX_QUOTED])
    matches = get_close_matches(typed, folded, n=1, cutoff=cutoff)
    if not matches and len(typed) >= 4:
        matches = [name for name in folded if name.startswith(typed) or name.endswith(typed)]
    return folded[matches[0]] if len(matches) == 1 else None


def _fold(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").strip()


def suggestion(word: str, known: Sequence[str]) -> str:
    if match := closest(word, known):
        return f"Did you mean `{match}`?"
    return f"Use {listing(known)}." if known else "Remove it."
