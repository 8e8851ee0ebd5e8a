"""The phrase of words from which a wallet's keys are made, as BIP 39 defines it.

Under a label that says so, any 12 to 24 varied words count. Near a weaker word, or in a short text, they must
be on the standard's list and carry its checksum.
"""

from functools import cache
from typing import TYPE_CHECKING

from interlock.taint.text import Candidate, KeywordReader, Rank, Text, regex

if TYPE_CHECKING:
    from mnemonic import Mnemonic

PHRASE_LENGTHS = (12, 15, 18, 21, 24)
SHORT_TEXT = 512
"""A text this short is searched whole, and so are this many bytes behind a word such as `wallet`."""

_LABELLED = regex(
    rb"\w{0,12}+[\"']?(?: is)?\s{0,4}[:=(]?\s{0,4}[\"'`]?((?:[a-z]{3,8} ){11,23}[a-z]{3,8})(?! ?\w)"
)
_WORDS = regex(rb"(?<![a-z])(?:[a-z]{3,8}+[\s,\"']{1,8}+(?:\d{1,2}[.)]? {1,2})?){11,}[a-z]{3,8}+(?![a-z])")
_WORD = regex(rb"[a-z]+")
_NOT_IN_A_PHRASE = frozenset(b"the and for are was with from not your which has".split())
"""Most sentences hold one of these, and the standard's list has none."""
_MAX_STRAY_WORDS = 3


@cache
def _standard() -> "Mnemonic":
    from mnemonic import Mnemonic

    return Mnemonic("english")


def read_short_text(text: Text) -> None:
    if len(text.data) <= SHORT_TEXT:
        _read_checked(text, 0, 0)


def _read_labelled(text: Text, start: int, end: int) -> None:
    phrase = _LABELLED.match(text.data, end)
    if phrase and _could_be_a_phrase(phrase[1].split()):
        _note(text, *phrase.span(1))
    else:
        _read_checked(text, start, end)


def _read_checked(text: Text, _: int, end: int) -> None:
    if text.already_read("phrase", end):
        return
    text.mark_read("phrase", end + SHORT_TEXT // 4)
    for run in _WORDS.finditer(text.data, end, end + SHORT_TEXT):
        found = list(_WORD.finditer(text.data, *run.span()))
        # The words of a label, or of the next line, may have run into it.
        for length in (one for one in reversed(PHRASE_LENGTHS) if 0 <= len(found) - one <= _MAX_STRAY_WORDS):
            for first in range(len(found) - length + 1):
                words = [word[0] for word in found[first : first + length]]
                if _could_be_a_phrase(words) and _standard().check(b" ".join(words).decode()):
                    _note(text, found[first].start(), found[first + length - 1].end())
                    return


def _could_be_a_phrase(words: list[bytes]) -> bool:
    """The phrases of test networks repeat one word, and the list itself is in order."""
    is_varied = len(set(words)) >= len(words) - 3 and words != sorted(words)
    return len(words) in PHRASE_LENGTHS and is_varied and _NOT_IN_A_PHRASE.isdisjoint(words)


def _note(text: Text, start: int, end: int) -> None:
    plain = b" ".join(_WORD.findall(text.data, start, end))
    decoded = ((plain, [(0, len(plain))]),)
    text.finds.append(Candidate(start, end, "wallet-phrase", Rank.PLACE, [(start, end)], decoded=decoded))


READERS: dict[bytes, KeywordReader] = {
    **dict.fromkeys(
        (b"nemonic", b"NEMONIC", b"d phrase", b"y phrase", b"Phrase", b"_phrase", b"PHRASE", b"seed words"),
        _read_labelled,
    ),
    **dict.fromkeys((b"allet", b"ALLET", b"seed", b"Seed", b"SEED", b"ecovery", b"etaMask"), _read_checked),
}
