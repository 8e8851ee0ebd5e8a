"""Edit TOML with the same operations as `JsonText`."""

from collections.abc import Sequence

import tomlkit

from interlock.clients.jsonc import KeyPath
from interlock.model.values import Json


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
