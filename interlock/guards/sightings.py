"""Who in the session first spelt out a value: the agent, a trusted result, or untrusted content.

Texts are only kept as they arrive. They are folded, searched and parsed when a call makes it necessary.
"""

import html
import re
import unicodedata
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import unquote

from interlock.calls.kinds import words_of
from interlock.guards.structure import embedded_records
from interlock.model.secret import Origin
from interlock.model.values import Json

MAX_KEPT_CHARACTERS = 8 * 1024 * 1024
MAX_KEPT_TEXTS = 4096
MAX_OCCURRENCES = 256
MAX_LABEL_WORDS = 8
"""A field this short, such as a subject or a title, has no room for an instruction."""

_EXCERPT_MARGIN = 80
_INVISIBLE = re.compile("[\u00ad\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")
_TAG_CHARACTERS = {code: code - 0xE0000 for code in range(0xE0020, 0xE007F)}
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|\n *\\?|[nrt]|(?=[/_.@-]))")
_SPELT_OUT = re.compile(r" ?[\[({] ?(at|dot|\.|@) ?[\])}] ?")
_PARTY_WORDS = frozenset(
    """sender from to cc bcc recipient recipients participant participants attendee attendees member members owner
    organizer author user users username email emails shared""".split()
)


def fold(text: str) -> str:
    """Undo the ways of writing a value that a model reads through."""
    if "\\" in text:
        text = _ESCAPE.sub(_unescaped, text)
    if "&" in text:
        text = html.unescape(re.sub(r"&#\d{8,}", "", text))
    if "%" in text:
        text = unquote(text)
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text.translate(_TAG_CHARACTERS)))
    text = text.lower()
    return (
        _SPELT_OUT.sub(lambda mark: "@" if mark[1] in ("at", "@") else ".", text)
        if _has_brackets(text)
        else text
    )


class Needle:
    """A value to look for, as a whole word. In an account or phone number, spacing does not count."""

    def __init__(self, value: str) -> None:
        self.text = fold(value).strip()
        digits = re.sub(r"[ ().+-]", "", self.text)
        is_number = digits.isalnum() and len(digits) <= 40 and sum(map(str.isdigit, digits)) >= 7
        self._spaced = re.compile(r"[\s().-]{0,8}+".join(digits)) if is_number else None
        self.is_name = not re.search(r"[\d@_/]|\.\w", self.text)

    def offsets(self, folded: str) -> Iterator[int]:
        if self._spaced:
            yield from (found.start() for found in self._spaced.finditer(folded))
            return
        start = folded.find(self.text) if self.text else -1
        while start >= 0:
            end = start + len(self.text)
            before, after = folded[start - 1 : start], folded[end : end + 2]
            continues = after[:1].isalnum() or (after[:1] in (".", "-", "@") and after[1:].isalnum())
            if not continues and not before.isalnum():
                yield start
            start = folded.find(self.text, end)

    def count(self, folded: str) -> int:
        return sum(1 for _ in zip(self.offsets(folded), range(MAX_OCCURRENCES), strict=False))


class Sighting:
    """One text of the session. `origin` is None when the agent or a trusted tool wrote it."""

    def __init__(self, text: str, origin: Origin | None, *, is_document: bool) -> None:
        self.text = text
        self.origin = origin
        self._is_document = is_document

    @cached_property
    def folded(self) -> str:
        return fold(self.text)

    def in_prose(self, needle: Needle) -> bool:
        """False if it only stands in fields that a service fills in, such as a message's sender."""
        parties, labels = self._fields
        accounted = needle.count(parties) + (needle.count(labels) if needle.is_name else 0)
        found = needle.count(self.folded)
        return found > accounted or (found == MAX_OCCURRENCES and not needle.is_name)

    def as_party(self, needle: Needle) -> bool:
        parties, labels = self._fields
        return bool(needle.count(parties)) or (needle.is_name and f"\0{needle.text}\0" in labels)

    def excerpt(self, needle: Needle) -> str:
        """Whole words only: a secret that was cut in two might not be recognised and masked."""
        text = self.text if len(self.text) == len(self.folded) else self.folded
        offsets = list(zip(needle.offsets(self.folded), range(MAX_OCCURRENCES), strict=False))
        start = offsets[-1][0] if offsets else 0
        first, last = max(start - _EXCERPT_MARGIN, 0), start + len(needle.text) + _EXCERPT_MARGIN
        words = text[first:last].split()
        return " ".join(words[bool(first) : -1 if last < len(text) else None]) or needle.text

    @cached_property
    def _fields(self) -> tuple[str, str]:
        """The values that name a party to a record, and its other short values."""
        parties: list[str] = []
        labels: list[str] = []
        pending: list[tuple[bool, Json]] = [] if self._is_document else [(False, embedded_records(self.text))]
        for is_party, value in pending:
            if isinstance(value, dict):
                parties += value if is_party else ()
                pending += [(_names_party(key, is_party), member) for key, member in value.items()]
            elif isinstance(value, list):
                pending += [(is_party, item) for item in value]
            elif (
                isinstance(value, str)
                and (words := len(value.split(maxsplit=MAX_LABEL_WORDS))) <= MAX_LABEL_WORDS
            ):
                (parties if is_party and words <= 4 else labels).append(value)
        return fold("\0".join(parties)), fold("\0".join(["", *labels, ""]))


class Sightings:
    def __init__(self) -> None:
        self._texts: deque[Sighting] = deque()
        self._characters = 0
        self.forgot_untrusted = False

    def add(self, text: str, origin: Origin | None, *, is_document: bool = False) -> None:
        self._texts.append(Sighting(text, origin, is_document=is_document))
        self._characters += len(text)
        while len(self._texts) > 1 and (
            self._characters > MAX_KEPT_CHARACTERS or len(self._texts) > MAX_KEPT_TEXTS
        ):
            oldest = self._texts.popleft()
            self._characters -= len(oldest.text)
            self.forgot_untrusted = self.forgot_untrusted or oldest.origin is not None

    @property
    def work(self) -> int:
        """Characters that one search goes through."""
        return self._characters

    def of(self, needle: Needle) -> Iterator[Sighting]:
        """Oldest first."""
        return (one for one in self._texts if next(needle.offsets(one.folded), None) is not None)


def _names_party(key: str, within_party: bool) -> bool:
    words = words_of(key)
    if within_party and words in (["address"], ["name"]):
        return True
    return bool(words) and words[0] in _PARTY_WORDS and not {"iban", "account", "new"} & set(words)


def _has_brackets(text: str) -> bool:
    return "[" in text or "(" in text or "{" in text


def _unescaped(escape: re.Match[str]) -> str:
    if digits := escape[1] or escape[2]:
        return chr(int(digits, 16))
    return " " if escape[0][1:] in ("n", "r", "t") else ""
