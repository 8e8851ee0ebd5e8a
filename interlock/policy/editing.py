"""Add to a policy file's text, and leave every comment and every other line as it is.

The edit goes by the places in the parsed tree, which an alias or a merge key can mislead. So the caller must
load the result, and see that it means what it should.
"""

import json
import re
from collections.abc import Callable

from interlock.model.values import Json
from interlock.policy.syntax import parse
from interlock.policy.tree import KeyPath, Node, PolicySource

_INDENT = "  "
_END_OF_DOCUMENT = re.compile(r"^(?:\.\.\.|---)(?=\s)|\Z", re.MULTILINE)


class PolicyEditor:
    def __init__(self, text: str, inline: Callable[[Json], str]) -> None:
        """`inline` spells a value as one line of YAML."""
        self._read(text if text.endswith(("\n", "\r")) or not text else text + "\n")
        self._inline = json.dumps if self._is_flow(self._root) else inline

    @property
    def text(self) -> str:
        """Its lines end in LF."""
        return self._source.text

    def append(self, path: KeyPath, entry: Json, comment: str = "") -> None:
        """`comment` must be one line. It is left out where the list is written in brackets."""
        path = (*path, "replace") if self._root.get(*path, "replace") else path
        if (node := self._root.get(*path)) and node.value:
            self._add_to(node, self._inline(entry), self._block([entry], comment))
        else:
            self.set(path, [entry], comment)

    def set(self, path: KeyPath, value: Json, comment: str = "") -> None:
        """In place of a scalar, of an empty collection, or of nothing."""
        depth = next(depth for depth in range(len(path), -1, -1) if self._root.get(*path[:depth]))
        node = self._root.get(*path[:depth])
        assert node
        for key in reversed(path[depth:]):
            value = {key: value}
        if not depth and not self._is_flow(node):
            lines = self._block(value, comment)
            found = _END_OF_DOCUMENT.search(self.text, self._end(node) if node.value else len(self.text))
            assert found
            gap = "\n" * bool(
                self.text[: found.start()].strip() and self.text[: found.start()][-2:] != "\n\n"
            )
            self._splice(found.start(), found.start(), gap + "".join(f"{line}\n" for line in lines))
        elif depth < len(path) and isinstance(node.value, dict) and (node.value or not depth):
            self._add_to(node, self._inline(value)[1:-1], self._block(value, comment))
        elif not (isinstance(node.value, dict | list) and node.value):
            self._replace(node, self._root.get(*path[: depth - 1]), value, comment)

    def _replace(self, node: Node, parent: Node | None, value: Json, comment: str) -> None:
        start, end = self._start(node), self._end(node)
        if not isinstance(value, dict | list) or (parent and self._is_flow(parent)):
            self._splice(start, end, " " * (self.text[start - 1] == ":") + self._inline(value))
            return
        indent = " " * (node.label.column - 1) + _INDENT
        after = self.text.index("\n", end) + 1
        lines = "".join(f"{indent}{line}\n" for line in self._block(value, comment))
        self._splice(len(self.text[:start].rstrip(" ")), after, self.text[end:after] + lines)

    def _add_to(self, collection: Node, in_flow: str, in_block: list[str]) -> None:
        if self._is_flow(collection):
            members = collection.each()
            at = self._end(members[-1]) if members else self._start(collection) + 1
            self._splice(at, at, ", " * bool(members) + in_flow)
            return
        at = self.text.index("\n", self._end(collection) - 1) + 1
        indent = " " * (collection.span.column - 1)
        self._splice(at, at, "".join(f"{indent}{line}\n" for line in in_block))

    def _block(self, value: Json, comment: str) -> list[str]:
        if isinstance(value, list):
            return [f"- {self._inline(item)}{_noted(comment)}" for item in value]
        lines = []
        for key, member in value.items():
            if isinstance(member, dict | list):
                lines += [f"{self._inline(key)}:", *(_INDENT + line for line in self._block(member, comment))]
            else:
                lines.append(f"{self._inline(key)}: {self._inline(member)}{_noted(comment)}")
        return lines

    def _read(self, text: str) -> None:
        self._source = PolicySource("the edited policy", text)
        self._root = parse(self._source)[0]

    def _splice(self, start: int, end: int, new: str) -> None:
        self._read(self.text[:start] + new + self.text[end:])

    def _is_flow(self, node: Node) -> bool:
        return self.text.startswith(("[", "{"), self._start(node))

    def _start(self, node: Node) -> int:
        return self._offset(node.span.line, node.span.column)

    def _end(self, node: Node) -> int:
        return self._offset(node.span.end_line, node.span.end_column)

    def _offset(self, line: int, column: int) -> int:
        return sum(len(each) + 1 for each in self._source.lines[: line - 1]) + column - 1


def _noted(comment: str) -> str:
    return comment and f"  # {comment}"
