"""Where a text came from, and which part of a value counts when a stranger could have written it.

A hostile page may call the project's name a password, or put words behind a vendor's prefix. So only what
honest text would not hold is taken from it, and the passphrases that people really choose.
"""

from enum import IntEnum

from msgspec import Struct

from interlock.taint.randomness import (
    MIN_LENGTH,
    is_english,
    is_passphrase,
    looks_random,
    without_phrases,
)
from interlock.taint.text import Candidate, Rank, Span, regex
from interlock.taint.values import is_hash_or_uuid


class Author(IntEnum):
    """Who may have written it. A stranger must not make ordinary text a secret by calling it one."""

    USER = 0
    """The user's own files, commands and services."""
    SHARED = 1
    """An issue, a browser, or an answer to a login. Sentences and short names do not count."""
    PUBLIC = 2
    """A page that anybody can fetch. By place only random values count, and no hash or UUID."""
    MANUAL = 3
    """Documentation, whose values are examples. Only vendor formats and policy patterns count."""


class Source(Struct, frozen=True):
    path: str = ""
    """The file that it came from, as a hint to its syntax."""
    author: Author = Author.USER
    whole: bool = False
    """Taint the whole text too."""
    stream: str = ""
    """Consecutive results with the same non-empty stream may continue each other."""


PAGE_FIELD = "page-field"
"""The kind of what a browser shows in a field, or beside a label."""
MIN_PUBLIC_NOISE = 12
MAX_CHOSEN_LENGTH = 64
"""A person's password is shorter. Anything longer that is mostly words is text."""

_RUN = regex(rb"[A-Za-z0-9]{16,}")
_NAME_OR_PROSE = regex(
    rb"(?:(?:[A-Za-z\x80-\xff]++\d{0,2}+|\d++)(?:[-_./:]++|\Z))++|[A-Za-z\x80-\xff,'.-]++[!?]?|[^ ]*+ (?s:.*)"
)


def spans_from(author: Author, value: bytes, spans: list[Span], find: Candidate) -> list[Span]:
    """Those of `spans` that count."""
    if author is Author.USER or (author is Author.SHARED and find.rank is Rank.PATTERN):
        return spans
    unspoken = without_phrases(value, spans)
    if find.rank <= Rank.FORMAT:
        return unspoken
    unspoken = [(start, end) for start, end in unspoken if looks_random(value[start:end], MIN_LENGTH // 2)]
    # A browser may be logged in, whatever page it was sent to.
    if author is Author.PUBLIC and find.kind != PAGE_FIELD:
        return unspoken if _is_random(value, MIN_PUBLIC_NOISE) and not is_hash_or_uuid(value) else []
    if is_passphrase(value):
        return spans
    if _is_random(value, MIN_LENGTH) and unspoken:
        return unspoken
    if keys := [run.span() for run in _RUN.finditer(value) if _is_random(run[0], MIN_PUBLIC_NOISE)]:
        return keys
    if len(value) > MAX_CHOSEN_LENGTH:
        return []
    is_typed = find.kind == PAGE_FIELD and b" " not in value
    return spans if is_typed or not is_name_or_prose(value) else []


def is_name_or_prose(value: bytes) -> bool:
    return _NAME_OR_PROSE.fullmatch(value) is not None and (
        is_passphrase(value) or not _is_random(value, MIN_LENGTH)
    )


def _is_random(value: bytes, least: int) -> bool:
    return looks_random(value, least) and not is_english(value)
