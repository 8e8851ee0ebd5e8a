"""One self-contained page. It loads nothing, and its policy lets only its own style and script run."""

import base64
import hashlib
from html import escape
from pathlib import Path

from msgspec import Struct

THEME = Path(__file__).with_name("theme.css")


def styles(*sheets: Path) -> str:
    return "".join(sheet.read_text("ascii") for sheet in (THEME, *sheets))


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


class Document(Struct, frozen=True):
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
