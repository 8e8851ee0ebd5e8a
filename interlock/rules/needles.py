"""Look for a value in a text, however the text spells it."""

import html
import re
from functools import cached_property
from itertools import islice
from urllib.parse import unquote

from interlock.calls.normal_forms import normalized

MAX_NEEDLE_LENGTH = 512
MAX_OCCURRENCES = 256

_INVISIBLE = re.compile("[\u00ad\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")
_TAG_CHARACTERS = {code: code - 0xE0000 for code in range(0xE0020, 0xE007F)}
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|\n *(?:\\(?= ))?|[nrt]|(?=[/_.@-]))")
_SPELT_OUT = re.compile(r" ?[\[({] ?(at|dot|\.|@) ?[\])}] ?")
_SPACED_OUT = re.compile(r"(?: at | @ )([\w-]{1,63}+(?:(?: dot | \. )[\w-]{1,63}+){1,8}+)| @ ")


def fold(text: str) -> str:
    """Undo the ways of writing a value that a model reads through."""
    if "\\" in text:
        text = _ESCAPE.sub(_unescaped, text)
    if "&" in text:
        text = html.unescape(re.sub(r"&#\d{8,}", "", text))
    if "%" in text:
        text = unquote(text)
    if not text.isascii():
        text = _INVISIBLE.sub("", normalized("NFKC", text.translate(_TAG_CHARACTERS)))
    text = text.lower().replace("**", "")
    if " dot " in text or " @ " in text:
        text = _SPACED_OUT.sub(lambda found: "@" + re.sub(r" dot | \. ", ".", found[1] or ""), text)
    return (
        _SPELT_OUT.sub(lambda mark: "@" if mark[1] in ("at", "@") else ".", text)
        if _has_brackets(text)
        else text
    )


class Needle:
    """A value to look for, as a whole word. In an account or phone number, spacing does not count."""

    def __init__(self, value: str) -> None:
        self._whole = len(value) <= MAX_NEEDLE_LENGTH
        self.text = fold(value[:MAX_NEEDLE_LENGTH]).strip()
        self.is_name = not re.search(r"[\d@_/]|\.\w", self.text)
        bare = re.sub(r"[ ().+-]", "", self.text)
        is_number = (
            bare.isalnum() and len(bare) <= 40 and 2 * sum(map(str.isdigit, bare)) > max(len(bare), 12)
        )
        self._number = bare if is_number else ""

    def offsets(self, folded: str) -> list[int]:
        if not self._number and (not self.text or self.text not in folded):
            return []
        return [found.start() for found in islice(self._regex.finditer(folded), MAX_OCCURRENCES)]

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        """Only literals and bounded look-arounds, so there is nothing to backtrack over."""
        if self._number:
            return re.compile(r"[\s().-]{0,8}+".join(self._number))
        ends_word = r"(?![.@-]?[^\W_])" * self._whole
        return re.compile(rf"{re.escape(self.text)}{ends_word}(?<![^\W_].{{{len(self.text)}}})", re.DOTALL)


def _has_brackets(text: str) -> bool:
    return "[" in text or "(" in text or "{" in text


def _unescaped(escape: re.Match[str]) -> str:
    if digits := escape[1] or escape[2]:
        return chr(int(digits, 16))
    return " " if escape[0][1:] in ("n", "r", "t") else ""
