"""A shell word after expansion, and the text rules that lead to one."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec import Struct

from interlock.calls.references import Sources

MAX_ALTERNATIVES = 1024
UNKNOWN = "$(...)"
"""Stands in a word's text for output that cannot be guessed."""

_Item = TypeVar("_Item")
_ESCAPE = re.compile(r"\\(?:\n|(.))", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\(?:\n|([$`"\\]))')
_C_ESCAPE = re.compile(
    r"\\(?:x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|U([0-9a-fA-F]{1,8})|([0-7]{1,3})|(.))", re.DOTALL
)
_C_LETTERS = dict(zip("abefnrtv\\'\"?", "\a\b\x1b\f\n\r\t\v\\'\"?", strict=True))
_ALTERNATIVES = re.compile(r"(?<!\$)\{([^{},]*+,[^{}]*+)\}")
_RANGE = re.compile(r"\{\w+\.\.\w+(?:\.\.\w+)?\}")


class Word(Struct, frozen=True):
    """An argument, a variable's value, or what flows through a pipe."""

    text: str
    computed: bool = False
    """It is only settled at run time. `text` is the best guess, with `$` wherever there is none."""
    sources: Sources = ()
    """The files, variables and outputs whose content is in it."""
    pattern: bool = False
    written: str = ""
    """How a computed word stands in the script."""
    verbatim: bool = False
    """It is its one source and nothing else, so what a filter leaves of it can be worked out."""

    @property
    def unknown(self) -> bool:
        return self.computed and "$" in self.text

    def part(self, text: str) -> "Word":
        return Word(text, self.computed, self.sources, self.pattern, self.written)


NOTHING = Word("")


def unknown_word(sources: Sources = ()) -> Word:
    return Word(UNKNOWN, True, sources)


def merged(*groups: tuple[_Item, ...]) -> tuple[_Item, ...]:
    return tuple(dict.fromkeys(use for group in groups for use in group))


def sources_of(words: Iterable[Word]) -> Sources:
    return tuple(dict.fromkeys(source for word in words for source in word.sources))


def joined(words: Sequence[Word], separator: str = " ") -> Word:
    return Word(
        separator.join(word.text for word in words),
        any(word.computed for word in words),
        sources_of(words),
        any(word.pattern for word in words),
    )


def positional(words: list[Word]) -> dict[str, Word]:
    """`$1`, `$2` and `$@`."""
    every = Word("\0".join(word.text for word in words), True, sources_of(words))
    return {**{str(number): word for number, word in enumerate(words[:9], 1)}, "@": every, "*": every}


def unescape(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text


def unescape_quoted(text: str) -> str:
    return _ESCAPE_IN_QUOTES.sub(r"\1", text) if "\\" in text else text


def unescape_c(text: str) -> str:
    """The inside of `$'...'`."""

    def character(escape: re.Match[str]) -> str:
        if digits := escape[1] or escape[2] or escape[3]:
            return chr(min(int(digits, 16), 0x10FFFF))
        return chr(int(escape[4], 8) & 0xFF) if escape[4] else _C_LETTERS.get(escape[5], escape[0])

    return _C_ESCAPE.sub(character, text).partition("\0")[0]


def expand_braces(text: str) -> list[str] | None:
    """`a{b,c}` gives ab and ac, and a range becomes a wildcard. None if there are too many to list."""
    finished: list[str] = []
    pending = [_RANGE.sub("*", text)]
    while pending:
        if len(finished) + len(pending) > MAX_ALTERNATIVES:
            return None
        word = pending.pop()
        if group := _ALTERNATIVES.search(word):
            before, after = word[: group.start()], word[group.end() :]
            pending += [before + choice + after for choice in group[1].split(",", MAX_ALTERNATIVES)[::-1]]
        else:
            finished.append(word)
    return finished
