"""Edit JSON that may have comments and trailing commas, changing no byte outside the edit."""

import json
import re
from collections.abc import Sequence
from typing import TypeAlias

from msgspec import Struct

from interlock.model.values import Json

KeyPath: TypeAlias = tuple[str | int, ...]

_STRING = r'("(?:[^"\\]++|\\.)*+")'
_COMMENT = re.compile(_STRING + r"|//[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*+[\]}])")
_SEPARATORS = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"^[ \t]+(?=\")", re.MULTILINE)
_decode_at = json.JSONDecoder().raw_decode


class _Item(Struct, frozen=True):
    """A member of an object, or an element of an array."""

    key: str | int
    start: int
    value_start: int
    end: int


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: match[1] or re.sub(r"[^\r\n]", " ", match[0]), text)


class JsonText:
    """Raises json.JSONDecodeError. Of two members with one key the last counts, as in the clients."""

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._read(text)
        indented = _INDENT.search(self._bare)
        self._unit = indented[0] if indented else "  "

    def set(self, path: KeyPath, value: Json) -> None:
        """Replace a member's value, or add the member."""
        opening, items = self._container(path[:-1])
        item = next((item for item in reversed(items) if item.key == path[-1]), None)
        if item is None:
            self._add(opening, items, len(items), [value], f"{json.dumps(path[-1])}: ")
        else:
            spelled = self._spell(value, self._indent_at(item.start))
            self._splice((item.value_start, item.end, spelled))

    def insert(self, path: KeyPath, index: int, values: Sequence[Json]) -> None:
        self._add(*self._container(path), index, values)

    def remove(self, path: KeyPath) -> None:
        opening, items = self._container(path[:-1])
        index = max(index for index, item in enumerate(items) if item.key == path[-1])
        item, commas = items[index], self._with_commas
        cuts = []
        start, end = item.start, item.end
        if (comma := self._comma_after(item)) is not None:
            if commas[end:comma] == self.text[end:comma]:
                end = comma + 1
            else:
                cuts.append((comma, comma + 1, ""))
        elif index and (comma := self._comma_after(items[index - 1])) is not None:
            cuts.append((comma, comma + 1, ""))
        rest_of_line = self.text[end:].partition("\n")[0]
        if self._indent_at(start) is not None and not rest_of_line.strip():
            start, end = self.text.rfind("\n", 0, start) + 1, end + len(rest_of_line) + 1
        elif index + 1 < len(items):
            end += len(rest_of_line) - len(rest_of_line.lstrip(" "))
        else:
            start = max(opening + 1, len(self.text[:start].rstrip(" ")))
        self._splice((start, end, ""), *cuts)

    def _read(self, text: str) -> None:
        self.text = self._with_commas = self._bare = text
        try:
            self.value = json.loads(text)
        except json.JSONDecodeError:
            # Both copies keep every offset of the text.
            self._with_commas = _blank(_COMMENT, text)
            self._bare = _blank(_TRAILING_COMMA, self._with_commas)
            if self._bare.strip():
                self.value = json.loads(self._bare)
            else:
                self._read(text + self._newline * bool(text.strip()) + "{}" + self._newline)

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        text = self.text
        for start, end, new in sorted(edits, key=lambda edit: edit[0], reverse=True):
            text = text[:start] + new + text[end:]
        self._read(text)

    def _skip(self, position: int) -> int:
        separators = _SEPARATORS.match(self._bare, position)
        return separators.end() if separators else position

    def _container(self, path: KeyPath) -> tuple[int, list[_Item]]:
        """Where it opens, and what is in it."""
        opening = self._skip(0)
        for key in path:
            opening = {item.key: item for item in self._items(opening)}[key].value_start
        return opening, self._items(opening)

    def _items(self, opening: int) -> list[_Item]:
        items: list[_Item] = []
        end = opening + 1
        while self._bare[start := self._skip(end)] not in "]}":
            key, value_start = len(items), start
            if self._bare[opening] == "{":
                key, end = _decode_at(self._bare, start)
                value_start = self._skip(end)
            end = _decode_at(self._bare, value_start)[1]
            items.append(_Item(key, start, value_start, end))
        return items

    def _comma_after(self, item: _Item) -> int | None:
        position = self._with_commas.find(",", item.end, self._skip(item.end))
        return None if position < 0 else position

    def _line_indent(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _indent_at(self, position: int) -> str | None:
        """None if something else comes first on its line."""
        indent = self._line_indent(position)
        return indent if self.text[: position - len(indent)].endswith("\n") else None

    def _spell(self, value: Json, indent: str | None) -> str:
        words = isinstance(value, list) and not any(isinstance(item, dict) for item in value)
        if indent is None or words:
            return json.dumps(value, ensure_ascii=False)
        return json.dumps(value, indent=self._unit, ensure_ascii=False).replace("\n", self._newline + indent)

    def _add(
        self, opening: int, items: list[_Item], index: int, values: Sequence[Json], label: str = ""
    ) -> None:
        if items:
            indent = self._indent_at(items[min(index, len(items) - 1)].start)
        else:
            indent = self._line_indent(opening) + self._unit if isinstance(values[0], dict) else None
        gap = " " if indent is None else self._newline + indent
        new = f",{gap}".join(label + self._spell(value, indent) for value in values)
        if index < len(items):
            self._splice((items[index].start, items[index].start, f"{new},{gap}"))
            return
        # After any comment that ends the last item's line.
        closing = self._skip(items[-1].end if items else opening + 1)
        at = len(self.text[:closing].rstrip())
        if indent is None and "\n" in self.text[at:closing] and self._bare[at - 1].isspace():
            gap = self._newline + self._line_indent(closing) + self._unit
        if not items:
            tail = "" if indent is None or "\n" in self.text[at:closing] else gap.removesuffix(self._unit)
            self._splice((at, at, gap.strip(" ") + new if gap == " " else gap + new + tail))
        elif self._comma_after(items[-1]) is not None:
            self._splice((at, at, f"{gap}{new},"))
        else:
            self._splice((at, at, gap + new), (items[-1].end, items[-1].end, ","))
