"""One self-contained page. It loads nothing, and its policy lets only its own style and script run.

A page opened from a file cannot import JavaScript modules, so they are joined into one script. They
keep to two forms: `import { a, b } from "./file.js";` and `export` before a declaration.
"""

import base64
import hashlib
import re
from html import escape
from pathlib import Path

from msgspec import Struct

THEME = Path(__file__).with_name("theme.css")


def styles(*sheets: Path) -> str:
    return "".join(sheet.read_text("ascii") for sheet in (THEME, *sheets))


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


class Page(Struct, frozen=True):
    """The page's content goes between `opening` and `closing`."""

    title: str
    style: str
    script: str
    live: bool = False
    """It may connect to the server that it came from."""

    @property
    def policy(self) -> str:
        connect = "connect-src 'self'; " if self.live else ""
        return (
            f"default-src 'none'; style-src {_hash(self.style)}; script-src {_hash(self.script)}; {connect}"
            "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        )

    @property
    def opening(self) -> str:
        return (
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{self.policy}">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{escape(self.title)}</title>\n<style>{self.style}</style>\n</head>\n<body>\n"
        )

    @property
    def closing(self) -> str:
        return f"<script>{self.script}</script>\n</body>\n</html>\n"


_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|class|const) (\w+))", re.MULTILINE)


def joined_modules(entry: Path) -> str:
    names: dict[Path, str] = {}
    parts = ['"use strict";']

    def include(file: Path) -> str:
        file = file.resolve()
        if file not in names:
            source = _IMPORT.sub(
                lambda found: f"const {found[1]} = {include(file.parent / found[2])};",
                file.read_text("ascii"),
            )
            exported = ", ".join(name for _, name in _EXPORT.findall(source))
            body = _EXPORT.sub(r"\1", source)
            names[file] = f"module{len(names)}"
            parts.append(
                f"// {file.name}\nconst {names[file]} = (() => {{\n{body}return {{ {exported} }};\n}})();"
            )
        return names[file]

    include(entry)
    return "\n".join(parts)
