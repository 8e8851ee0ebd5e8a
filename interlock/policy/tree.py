"""A document in which every value remembers where it was written, through merging and all."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from msgspec import Struct

from interlock.model.values import Json
from interlock.policy.source import Span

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
