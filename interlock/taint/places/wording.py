"""Secrets that only the words before them name: passwords in other scripts, and wallets' phrases."""

from interlock.taint.lazy import regex
from interlock.taint.names import FOREIGN_PASSWORDS, Role
from interlock.taint.places.tables import read_table
from interlock.taint.places.take import take
from interlock.taint.text import Find, Rank, Reader, Text
from interlock.taint.values import Context, is_wording

PHRASE_LENGTHS = (12, 15, 18, 21, 24)
"""In words, as BIP 39 allows."""

_VALUE = regex(rb"[\"']? ?(?:[:=]|\xef\xbc\x9a) ?[\"']?([!#-&(-~]{8,256}+)(?![^\s\"'])")
_PHRASE = regex(
    rb"\w{0,12}+[\"']?(?: is)?\s{0,4}[:=(]?\s{0,4}[\"'`]?((?:[a-z]{3,8} ){11,23}[a-z]{3,8})(?! ?\w)"
)
_NOT_IN_A_PHRASE = frozenset(b"the and for are was with from not your which has".split())
"""Most sentences hold one of these, and BIP 39's list has none."""


def _read_password(text: Text, start: int, end: int) -> None:
    if not read_table(text, end) and (value := _VALUE.match(text.data, end)) and not is_wording(value[1]):
        name = text.data[start:end].decode()
        take(text, value.span(1), Role.PASSWORD, Context.DATA, "config-value", name=name)


def _read_phrase(text: Text, _: int, end: int) -> None:
    if not (phrase := _PHRASE.match(text.data, end)):
        return
    words = phrase[1].split()
    # The phrases of test networks repeat one word.
    is_varied = len(set(words)) >= len(words) - 3
    if len(words) in PHRASE_LENGTHS and is_varied and _NOT_IN_A_PHRASE.isdisjoint(words):
        text.finds.append(Find(*phrase.span(1), "wallet-phrase", Rank.PLACE, [phrase.span(1)]))


READERS: dict[bytes, Reader] = {
    **{
        spelling.encode(): _read_password
        for word in sorted(FOREIGN_PASSWORDS)
        for spelling in (word, word.capitalize(), word.upper())
    },
    **dict.fromkeys(
        (b"nemonic", b"NEMONIC", b"d phrase", b"y phrase", b"Phrase", b"_phrase", b"PHRASE", b"seed words"),
        _read_phrase,
    ),
}
