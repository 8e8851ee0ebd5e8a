"""Undo the ways in which Unicode lets one text be written as another, in linear time.

Each caller gives up as much of the text as it can afford:

                      unseen characters   compatibility forms   marks and accents    look-alikes
    `visible`         dropped             NFKC                  kept                 kept
    `unmasked`        dropped             where they are ASCII  loose marks dropped  in mostly ASCII text
    `skeleton`        dropped             NFKD                  dropped              always

`visible` is for addresses, where a look-alike is somebody else. `unmasked` is for secrets, which may hold
accented letters of their own. `skeleton` is for phrases, which a model reads through any disguise.
All three spell out tag characters, which copy ASCII and are drawn as nothing.
"""

import re
import unicodedata
from collections.abc import Callable
from itertools import pairwise
from typing import Literal

from interlock.model.values import utf8

MAX_MARKS_IN_A_ROW = 64
MAX_CACHED_CHARACTERS = 20_000

_MAY_BE_MARKS = re.compile(rf"(?:[^\w\0-\x7f]|[\uff9e\uff9f]){{{MAX_MARKS_IN_A_ROW}}}")
_TAGS = range(0xE0000, 0xE0080)
_PRINTABLE_TAGS = range(0xE0020, 0xE007F)
_ASCII_SELECTORS = range(0xE0110, 0xE016F)
"""The 256 variation selectors can stand for one byte each. These are the printable ones."""
_BLANKS = frozenset("\u034f\u115f\u1160\u3164\uffa0" + "".join(map(chr, range(0xFE00, 0xFE10))))
"""Drawn as nothing, though they are not in the category of format characters."""
_MARKS = ("Mn", "Me")
_NO_LETTERS = (*_MARKS, "Cc", "Cs")
_SMALL_CAPITAL = re.compile(r"LATIN LETTER SMALL CAPITAL ([A-Z])")
_NOT_PLAIN = re.compile(r"[^\t\n\r -~]")
_PLAIN_BYTES = b"\t\n\r" + bytes(range(32, 127))
_FEW_CHARACTERS = 24
"""Up to here, a pass for each is quicker than one pass of a pattern."""


def normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Python takes quadratic time to sort a run of marks, so a run longer than any script needs is cut."""
    cuts = [0, *(run.end() for run in _MAY_BE_MARKS.finditer(text)), len(text)]
    return "".join(unicodedata.normalize(form, text[start:end]) for start, end in pairwise(cuts))


def visible(text: str) -> str:
    return text if text.isascii() else normalized("NFKC", text.translate(_VISIBLE))


def unmasked(text: str) -> str:
    text = text.translate(_UNMASKED)
    if text.isascii():
        return text
    latin = text.translate(_LOOK_ALIKES)
    # Otherwise it is really written in another script.
    return latin if len(latin.encode("ascii", "ignore")) > 0.9 * len(latin) else text


def skeleton(text: str) -> str:
    odd = set(utf8(text).translate(None, _PLAIN_BYTES).decode("utf-8", "surrogatepass"))
    if len(odd) > _FEW_CHARACTERS:
        return _NOT_PLAIN.sub(lambda found: _SKELETON[ord(found[0])], text)
    for character in sorted(odd):
        text = text.replace(character, _SKELETON[ord(character)])
    return text


def _visible(character: str) -> str:
    if ord(character) in _PRINTABLE_TAGS:
        return chr(ord(character) - _TAGS.start)
    return "" if unicodedata.category(character) == "Cf" or character in _BLANKS else character


def _unmasked(character: str) -> str:
    if ord(character) in _TAGS:
        return chr(ord(character) - _TAGS.start)
    if ord(character) in _ASCII_SELECTORS:
        return chr(ord(character) - _ASCII_SELECTORS.start + ord(" "))
    if unicodedata.category(character) in _MARKS or not _visible(character):
        return ""
    compatible = unicodedata.normalize("NFKC", character)
    return compatible if compatible.isascii() else character


def _skeleton(character: str) -> str:
    if character.isspace():
        return " "
    parts = filter(None, map(_visible, unicodedata.normalize("NFKD", character)))
    return "".join(_look_alike(part) for part in parts if unicodedata.category(part) not in _NO_LETTERS)


def _look_alike(character: str) -> str:
    """The ASCII that UTS #39 lists as confusable with `character`, or else the character."""
    is_ideograph = unicodedata.category(character) == "Lo" and unicodedata.east_asian_width(character) == "W"
    if character.isascii() or is_ideograph:
        return character
    if small_capital := _SMALL_CAPITAL.fullmatch(unicodedata.name(character, "")):
        return small_capital[1]
    from confusable_homoglyphs.confusables import confusables_data

    for spelling in (character, character.swapcase()):
        for entry in confusables_data.get(spelling, ()):
            if (twin := str(entry["c"])).isascii():
                # The table folds every upright stroke to "l", but a capital one stands for "I".
                return "I" if twin == "l" and spelling.isupper() else twin
    return character


class _Table(dict[int, str]):
    """A table for `str.translate` that is filled in as characters are met."""

    def __init__(self, replace: Callable[[str], str]) -> None:
        self._replace = replace

    def __missing__(self, code: int) -> str:
        replacement = self._replace(chr(code))
        if len(self) < MAX_CACHED_CHARACTERS:
            self[code] = replacement
        return replacement


_VISIBLE, _UNMASKED, _SKELETON, _LOOK_ALIKES = map(_Table, (_visible, _unmasked, _skeleton, _look_alike))
