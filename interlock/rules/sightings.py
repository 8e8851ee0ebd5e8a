"""Who in the session first spelt out a value: the agent, a trusted result, or untrusted content.

Texts are only kept as they arrive. They are folded, searched and parsed when a call makes it necessary.
"""

import html
import math
import re
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

from interlock.model.secret import Origin
from interlock.model.shared import Sighted
from interlock.model.values import Json
from interlock.rules.office import Mention, Office
from interlock.rules.structure import embedded_records
from interlock.text.unicode import visible
from interlock.text.words import words_of

MAX_NEEDLE_LENGTH = 512
MAX_OCCURRENCES = 256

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
    text = visible(text).lower().replace("**", "")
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
        return [start for start, _ in self.spans(folded)]

    def spans(self, folded: str) -> list[tuple[int, int]]:
        if not self._number and (not self.text or self.text not in folded):
            return []
        return [found.span() for found in islice(self._regex.finditer(folded), MAX_OCCURRENCES)]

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


MAX_KEPT_CHARACTERS = 8 * 1024 * 1024
MAX_KEPT_TEXTS = 32_768
MAX_PARTY_WORDS = 4
MAX_LABEL_WORDS = 8
SAME_PASSAGE = 200
"""Two values in one field, this many characters apart or fewer, were named together."""

_EXCERPT_MARGIN = 80
_RECORD_BREAK = re.compile(r"(?<!\\)\\n|(?<=[]})]), ?(?=[\[{(])")
_PARTY_WORDS = frozenset(
    {"sender", "from", "to", "cc", "bcc", "recipient", "participant", "attendee", "organizer", "member"}
    | {"owner", "author", "user", "username", "email", "shared"}
    | {"creator", "requester", "reporter", "assignee", "guest", "invitee", "organiser", "collaborator"}
)
_OWN_ADDRESS_WORDS = frozenset({"work", "home", "primary", "customer"})
_BODY_WORDS = frozenset({"body", "content", "text", "message", "description", "comment", "note", "review"})


class _Fields(Struct, frozen=True):
    """The values of the records in a text, folded and joined by NUL."""

    parties: str
    """Those that a service fills in to say who is involved, such as a message's sender."""
    labels: str
    """Other short ones, such as a title."""
    prose: str


class Sighting:
    """One text of the session. `origin` is None when the agent or a trusted tool wrote it."""

    def __init__(self, sighted: Sighted, *, shared: bool) -> None:
        self.text = sighted.text
        self.origin: Origin | None = sighted.origin if sighted.untrusted else None
        self.shared_at = sighted.origin.t if shared else math.inf
        """When it was seen, if that was by another member of the scope."""
        self._is_document = sighted.is_document

    @cached_property
    def folded(self) -> str:
        return fold(self.text)

    def in_prose(self, needle: Needle) -> bool:
        """Counted against the whole text, so that a comment or a repeated key hides nothing."""
        fields = self._fields
        accounted = len(needle.offsets(fields.parties))
        if needle.is_name:
            accounted += len(needle.offsets(fields.labels))
        return len(needle.offsets(self.folded)) > accounted or (
            accounted >= MAX_OCCURRENCES and bool(needle.offsets(fields.prose))
        )

    def mentions(self, needle: Needle, office: Office) -> list[Mention]:
        mentions = [office.mention(self._by_line, *span) for span in needle.spans(self._by_line)]
        # Only a service's own layout makes a header one.
        has_headers = not self._is_document and not self._fields.labels
        return mentions if has_headers else [replace(one, is_header=False) for one in mentions]

    @cached_property
    def _by_line(self) -> str:
        return fold(_RECORD_BREAK.sub("\n", self.text))

    def as_party(self, needle: Needle) -> bool:
        return bool(needle.offsets(self._fields.parties)) or f"\0{needle.text}\0" in self._fields.labels

    def passages_with(self, needle: Needle) -> str:
        prose = self._fields.prose
        return "\0".join(
            prose[max(offset - SAME_PASSAGE, 0) : offset].rpartition("\0")[2]
            + prose[offset : offset + SAME_PASSAGE].partition("\0")[0]
            for offset in needle.offsets(prose)
        )

    def excerpt(self, needle: Needle) -> str:
        """Whole words, as written: a secret that was cut in two or folded might not be masked."""
        text, lowered = self.text, self.text.lower()
        offsets = needle.offsets(lowered) if len(lowered) == len(text) else []
        if not offsets:
            return needle.text
        start = offsets[-1]
        first, last = max(start - _EXCERPT_MARGIN, 0), start + len(needle.text) + _EXCERPT_MARGIN
        words = text[first:last].split()
        return " ".join(words[bool(first) : -1 if last < len(text) else None]) or needle.text

    @cached_property
    def _fields(self) -> _Fields:
        records = None if self._is_document else embedded_records(self.text)
        if records is None:
            return _Fields("", "", self.folded)
        values: dict[str, list[str]] = {"parties": [], "labels": [], "prose": []}
        pending: list[tuple[str, Json]] = [("labels", records)]
        for role, value in pending:
            if isinstance(value, dict) and value.keys() == {"name", "value"}:
                # A mail header, as some services list them.
                pending.append((_role_of(str(value["name"]), role), value["value"]))
            elif isinstance(value, dict):
                values["parties"] += filter(lambda key: " " not in key, value) if role == "parties" else ()
                pending += [(_role_of(key, role), member) for key, member in value.items()]
            elif isinstance(value, list):
                pending += [(role, item) for item in value]
            elif isinstance(value, str):
                most = MAX_PARTY_WORDS if role == "parties" else MAX_LABEL_WORDS
                values[role if len(value.split(maxsplit=most)) <= most else "prose"].append(value)
        return _Fields(**{role: fold("\0".join(["", *texts, ""])) for role, texts in values.items()})


class Sightings:
    def __init__(self) -> None:
        self._texts: deque[Sighting] = deque()
        self._characters = self._shared = 0
        self._forgot_at = -math.inf
        """The latest `shared_at` of the untrusted texts that there was no room for."""

    @property
    def forgot_untrusted(self) -> bool:
        return self._forgot_at > -math.inf

    def add(self, sighted: Sighted, *, shared: bool = False) -> None:
        self._texts.append(Sighting(sighted, shared=shared))
        self._characters += len(sighted.text)
        self._shared += shared
        while len(self._texts) > 1 and (
            self._characters > MAX_KEPT_CHARACTERS or len(self._texts) > MAX_KEPT_TEXTS
        ):
            # Other members' texts give way first, so that their flood costs this one none of its own.
            oldest = next(one for one in self._texts if not self._shared or one.shared_at < math.inf)
            self._texts.remove(oldest)
            self._characters -= len(oldest.text)
            self._shared -= bool(self._shared)
            if oldest.origin:
                self._forgot_at = max(self._forgot_at, oldest.shared_at)

    def expire(self, before: float) -> None:
        """Drop what other members saw before this time."""
        self._texts = deque(one for one in self._texts if one.shared_at >= before)
        self._characters = sum(len(one.text) for one in self._texts)
        self._shared = sum(one.shared_at < math.inf for one in self._texts)
        if self._forgot_at < before:
            self._forgot_at = -math.inf

    @property
    def work(self) -> int:
        """Characters that one search goes through."""
        return self._characters

    def of(self, needle: Needle) -> Iterator[Sighting]:
        """Oldest first."""
        return (sighting for sighting in self._texts if needle.offsets(sighting.folded))


def _role_of(key: str, outer: str) -> str:
    words = [word.removesuffix("s") for word in words_of(key)] or [""]
    if words[-1] in _BODY_WORDS:
        return "prose"
    if outer == "parties" and words in (["addres"], ["name"], ["login"], ["display", "name"]):
        return outer
    is_party = words[0] in _PARTY_WORDS or (words[0] in _OWN_ADDRESS_WORDS and words[-1] == "email")
    return "parties" if is_party and {"iban", "account", "new"}.isdisjoint(words) else "labels"
