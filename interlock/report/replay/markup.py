"""HTML in which a plain string is always text."""

from collections.abc import Iterable
from html import escape

from interlock.report.text import printable


class Markup(str):
    """HTML that is already safe."""


def _escaped(text: str) -> str:
    return text if isinstance(text, Markup) else escape(printable(text))


def joined(parts: Iterable[str]) -> Markup:
    return Markup("".join(map(_escaped, parts)))


def tag(name: str, *children: str, **attributes: object) -> Markup:
    """`name` may carry classes, as in `td.number`. In an attribute's name, `_` stands for `-`."""
    element, *classes = name.split(".")
    if classes:
        attributes["class"] = " ".join(filter(None, classes))
    written = "".join(
        f' {key.replace("_", "-")}="{escape(printable(str(value)))}"' for key, value in attributes.items()
    )
    return Markup(f"<{element}{written}>{joined(children)}</{element}>")
