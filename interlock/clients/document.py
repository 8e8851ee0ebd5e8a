"""A client's JSON or TOML file, changed only where its value changes.

The JSON may have comments and trailing commas. `JsonText` and `TomlText` offer the same operations.
"""

import json
import os
import re
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import tomlkit
from msgspec import Struct
from tomlkit.exceptions import ParseError, TOMLKitError

from interlock.model.errors import InterlockError
from interlock.model.values import Json, JsonObject
from interlock.system.home import whole_file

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


class TomlText:
    """Raises tomlkit's ParseError."""

    def __init__(self, text: str) -> None:
        # tomlkit ends the lines that it adds with LF alone.
        self._crlf = 0 < text.count("\r\n") == text.count("\n")
        self._document = tomlkit.parse(text.replace("\r\n", "\n") if self._crlf else text)

    @property
    def text(self) -> str:
        text = self._document.as_string()
        return text.replace("\n", "\r\n") if self._crlf else text

    @property
    def value(self) -> Json:
        return self._document.unwrap()

    def set(self, path: KeyPath, value: Json) -> None:
        if isinstance(value, dict):
            table = tomlkit.inline_table()
            table.update(value)
            value = table
        self._at(path[:-1])[path[-1]] = value

    def insert(self, path: KeyPath, index: int, values: Sequence[Json]) -> None:
        array = self._at(path)
        if "\n" in array.as_string():
            for value in reversed(values):
                array.insert(index, value)
            return
        # On one line, tomlkit would leave out the spaces after the commas.
        items = [item.as_string() for item in array]
        items[index:index] = [tomlkit.item(value).as_string() for value in values]
        self.set(path, tomlkit.array(f"[{', '.join(items)}]"))

    def remove(self, path: KeyPath) -> None:
        del self._at(path[:-1])[path[-1]]

    def _at(self, path: KeyPath) -> Json:
        item: Json = self._document
        for key in path:
            item = item[key]
        return item


MAX_FILE_BYTES = 128 * 1024 * 1024


def read_file(path: Path) -> bytes | None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
            raise InterlockError(f"{path} is not a file of at most {MAX_FILE_BYTES >> 20} MiB.")
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InterlockError(f"Cannot read {path}: {error.strerror}.", "Check its permissions.") from None


def write_file(path: Path, content: bytes) -> None:
    """All at once, through any symlink, keeping the file's mode and owner."""
    target = Path(os.path.realpath(path))
    with whole_file(target, "It is unchanged.") as file:
        if target.exists():
            os.close(os.open(target, os.O_WRONLY))  # A read-only file is meant to stay as it is.
            status = target.stat()
            os.fchown(file.fileno(), status.st_uid, status.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(status.st_mode))
        file.write(content)


class ConfigFile:
    def __init__(self, path: Path, content: bytes | None) -> None:
        self.path = path
        content = content or b""
        self._encoding = json.detect_encoding(content)
        try:
            text = content.decode(self._encoding, "surrogateescape")
        except UnicodeError:
            raise InterlockError(f"{path} is not UTF-8 or UTF-16 text.", "Save it as UTF-8.") from None
        self._text = self._parse(text)
        if not isinstance(self._text.value, dict):
            raise InterlockError(f"{path}:1:1: the file does not hold an object.", "Fix it, and try again.")

    @property
    def value(self) -> JsonObject:
        return dict(self._text.value)

    @property
    def content(self) -> bytes:
        return self._text.text.encode(self._encoding, "surrogateescape")

    def become(self, value: JsonObject) -> None:
        try:
            self._change((), self.value, value)
            sound = ConfigFile(self.path, self.content).value == value
        except (InterlockError, ValueError, TOMLKitError):
            sound = False
        if not sound:
            raise InterlockError(f"{self.path} cannot be edited safely.", "Make the change by hand.")

    def _parse(self, text: str) -> JsonText | TomlText:
        try:
            return TomlText(text) if self.path.suffix == ".toml" else JsonText(text)
        except json.JSONDecodeError as error:
            fault = f"{error.lineno}:{error.colno}: not valid JSON ({error.msg.removesuffix(' at')})"
        except ParseError as error:
            # Its own message may quote the file.
            fault = f"{error.line}:{error.col + 1}: not valid TOML"
        except (TOMLKitError, RecursionError, ValueError):
            fault = "1:1: a key is given twice, or a value is too deep or too long"
        raise InterlockError(f"{self.path}:{fault}.", "Fix it, and try again.")

    def _change(self, path: KeyPath, old: Json, new: Json) -> None:
        if old == new:
            return
        if isinstance(old, dict) and isinstance(new, dict):
            for key, value in new.items():
                if key in old:
                    self._change((*path, key), old[key], value)
                else:
                    self._text.set((*path, key), value)
            for key in [key for key in old if key not in new]:
                self._text.remove((*path, key))
        elif isinstance(old, list) and isinstance(new, list):
            self._change_list(path, old, new)
        else:
            self._text.set(path, new)

    def _change_list(self, path: KeyPath, old: list[Json], new: list[Json]) -> None:
        """Only what lies between the common end and the common start is touched."""
        old, new = old[:], new[:]
        while old and new and old[-1] == new[-1]:
            del old[-1], new[-1]
        first = 0
        while first < min(len(old), len(new)) and old[first] == new[first]:
            first += 1
        if new[first:]:
            self._text.insert(path, len(old), new[first:])
        for index in reversed(range(first, len(old))):
            self._text.remove((*path, index))
