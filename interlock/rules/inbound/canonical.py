"""A text as a model would read it, with the tricks that hide words from a pattern undone."""

import html
import re
import unicodedata
from functools import lru_cache

from interlock.model.values import utf8

MAX_ENTITY_ROUNDS = 16
MAX_CACHED_CHARACTERS = 8192
_TAG_CHARACTERS = range(0xE0020, 0xE007F)
_INVISIBLE_CATEGORIES = frozenset({"Cf", "Mn", "Me", "Cc", "Cs"})
_BLANK_FILLERS = frozenset("\u115f\u1160\u3164\uffa0")
_SMALL_CAPITAL = re.compile(r"LATIN LETTER SMALL CAPITAL ([A-Z])")
_NOT_PLAIN = re.compile(r"[^\t\n\r -~]")
_PLAIN_BYTES = b"\t\n\r" + bytes(range(32, 127))
_FEW_CHARACTERS = 24
"""Up to here, a pass for each is quicker than one pass of a pattern."""
# Results often hold JSON or YAML as text, so a break or a letter may be spelt as an escape.
_ESCAPE = re.compile(r"\\(?<!\\\\)\\*+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|\n *(?:\\(?= ))?|([nrt\"' ]))")
_ESCAPED = {"n": "\n", "r": "\n", "t": " "}
_LONG_ENTITY = re.compile(r"&#(?=[0-9]{9})0*+([0-9]{0,8})[0-9]*+")
_EMPHASIS = re.compile(r"\*\*|</?(?:b|i|u|em|strong|span)>|<!---*>")


def canonical(text: str) -> str:
    for _ in range(MAX_ENTITY_ROUNDS):
        decoded = _fold(_without_entities(_ESCAPE.sub(_unescape, text) if "\\" in text else text))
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


def _fold(text: str) -> str:
    odd = set(utf8(text).translate(None, _PLAIN_BYTES).decode("utf-8", "surrogatepass"))
    if len(odd) > _FEW_CHARACTERS:
        return _NOT_PLAIN.sub(lambda found: _plain(found[0]), text)
    for character in sorted(odd):
        text = text.replace(character, _plain(character))
    return text


@lru_cache(MAX_CACHED_CHARACTERS)
def _plain(character: str) -> str:
    if ord(character) in _TAG_CHARACTERS:
        return chr(ord(character) - 0xE0000)
    if character.isspace():
        return " "
    # The decomposed form of NFKC, so that accents can be dropped.
    parts = unicodedata.normalize("NFKD", character)
    visible = (
        p for p in parts if unicodedata.category(p) not in _INVISIBLE_CATEGORIES and p not in _BLANK_FILLERS
    )
    return "".join(part if part.isascii() else _look_alike(part) for part in visible)


def _look_alike(character: str) -> str:
    """The ASCII that UTS #39 lists as confusable with `character`, or else the character."""
    if small_capital := _SMALL_CAPITAL.fullmatch(unicodedata.name(character, "")):
        return small_capital[1]
    if unicodedata.category(character) == "Lo" and unicodedata.east_asian_width(character) == "W":
        return character
    from confusable_homoglyphs.confusables import confusables_data

    for spelling in (character, character.swapcase()):
        for entry in confusables_data.get(spelling, ()):
            if (twin := str(entry["c"])).isascii():
                # The table folds every upright stroke to "l", but a capital one stands for "I".
                return "I" if twin == "l" and spelling.isupper() else twin
    return character
