"""A text as a model would read it, with the tricks that hide words from a pattern undone."""

import html
import re

from interlock.text.unicode import skeleton

MAX_ENTITY_ROUNDS = 16
# Results often hold JSON or YAML as text, so a break or a letter may be spelt as an escape.
_ESCAPE = re.compile(r"\\(?<!\\\\)\\*+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|\n *(?:\\(?= ))?|([nrt\"' ]))")
_ESCAPED = {"n": "\n", "r": "\n", "t": " "}
_LONG_ENTITY = re.compile(r"&#(?=[0-9]{9})0*+([0-9]{0,8})[0-9]*+")
_EMPHASIS = re.compile(r"\*\*|</?(?:b|i|u|em|strong|span)>|<!---*>")


def canonical(text: str) -> str:
    for _ in range(MAX_ENTITY_ROUNDS):
        decoded = skeleton(_without_entities(_ESCAPE.sub(_unescape, text) if "\\" in text else text))
        if decoded == text:
            break
        text = decoded
    lines = (" ".join(line.lstrip("> ").split()) for line in _EMPHASIS.sub("", text.lower()).splitlines())
    return "\n".join(filter(None, lines))


def _unescape(escape: re.Match[str]) -> str:
    if digits := escape[1] or escape[2]:
        return chr(int(digits, 16))
    return _ESCAPED.get(escape[3], escape[3] or "")


def _without_entities(text: str) -> str:
    """Python refuses to read thousands of digits, and eight are already too many for a character."""
    return html.unescape(_LONG_ENTITY.sub(r"&#\1", text) if "&#" in text else text)
