"""A policy file's text, and places in it."""

import re
from pathlib import Path

from msgspec import Struct

_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")


class Source:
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

    source: Source
    line: int = 0
    column: int = 0
    end_line: int = 0
    end_column: int = 0

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}" if self.line else self.source.name
