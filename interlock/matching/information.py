"""How unlikely each byte of a secret is to turn up in honest text, in bits.

A random character is worth what its alphabet says. A word is worth about as much as two of them, a word
that configuration is full of next to nothing, and `aaaa`, `1234` or a repeat nothing at all.
"""

import math
import re
from itertools import accumulate, pairwise

from msgspec import Struct

from interlock.matching.kernels.text import ALNUM, DIGITS, HEX, LOWER, UPPER

WORD_BITS = 11.0
LONG_WORD_BITS_PER_LETTER = 1.5
COMMON_WORD_BITS = 3.0
YEAR_BITS = 6.0

_WORD = re.compile(rb"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])|(?<!\d)(?:19|20)\d\d(?!\d)")
_COMMON_WORD = re.compile(
    rb"postgres(?:ql)?|password|passwd|secret|token|admin(?:istrator)?|database|mysql|mongo(?:db)?"
    rb"|redis|rabbit|localhost|local|production|prod|develop(?:ment)?|staging|test(?:ing)?|example"
    rb"|default|change|super|user(?:name)?|root|access|private|client|server|service|session|master"
    rb"|django|insecure|secure|config|auth|pass|application|internal|account|signing|encryption"
    rb"|credentials?|backup|docker|welcome|your|this|here",
    re.IGNORECASE,
)
_SHORT_WORDS = frozenset(b"my db me key api app dev jwt the for not and in is to of".split())
_FOLLOWERS = (
    "abcdfgiklmnprstuvwxy baeilorsuy cacehiklorstu dadeilorsu eabcdefgilmnopqrstvwxy faefilorstu gaehilnorsu "
    "haeiortu iabcdefglmnoprstvxz jou keis ladeilostuy mabeimopsuy nacdefgiklnopstuv oabcdfgiklmnoprstuvwx "
    "paehiloprstuy qu racdefgiklmnoprstuy sacehilopstuwy tacehilmoprstuy uabceilmnprst "
    "vaeio waehinor xeipt yeopst ze"
)
_ENGLISH_PAIRS = frozenset((ord(row[0]), ord(letter)) for row in _FOLLOWERS.split() for letter in row[1:])


class Information(Struct, frozen=True):
    bits: list[float]
    """Running totals, one more than there are bytes."""
    spelt_bits: list[float]
    """The same with words at full worth, for when they were cut up as no honest text cuts them."""
    inside_words: int
    """Bit `i` is set if bytes `i - 1` and `i` are in one word."""
    wordy: bool
    narrow: bool
    """All digits or hex, like the hashes and ids that honest traffic is full of."""
    mixed_case: bool


def information(value: bytes) -> Information:
    alnum = bytes(filter(ALNUM.__contains__, value))
    present = set(alnum)
    classes = [members for members in (DIGITS, LOWER, UPPER) if not present.isdisjoint(members)]
    narrow = bool(alnum) and present <= set(HEX)
    size = 16 if narrow and not alnum.isdigit() else max(10, sum(map(len, classes)))
    spelt = _without_patterns(value, math.log2(size))

    words = (
        [] if narrow else [word.span() for word in _WORD.finditer(value) if _reads_as_word(word[0].lower())]
    )
    wordy = 5 * sum(end - start for start, end in words if end - start > 2) >= 3 * len(alnum) > 0
    if not wordy:
        words = [(start, end) for start, end in words if end - start >= 8]
    common = [word.span() for word in _COMMON_WORD.finditer(value) if wordy or len(word[0]) >= 6]
    bits = [
        min(worth, 1.0) if wordy and byte in b"-_. " else worth
        for byte, worth in zip(value, spelt, strict=True)
    ]
    inside = 0
    for start, end in words + common:
        each = _word_bits(value[start:end].lower()) / (end - start)
        bits[start:end] = [min(worth, each) for worth in bits[start:end]]
        inside |= (1 << end) - (2 << start)
    return Information(
        _totals(bits), _totals(spelt), inside, wordy, narrow, LOWER in classes and UPPER in classes
    )


def _without_patterns(value: bytes, each: float) -> list[float]:
    bits, seen = [], set()
    for at, byte in enumerate(value):
        recent = value[max(0, at - 3) : at + 1]
        stepping = at >= 2 and byte - value[at - 1] == value[at - 1] - value[at - 2] in (-1, 0, 1)
        bits.append(0.0 if stepping or recent in seen else each)
        seen.add(recent)
    return bits


def _reads_as_word(word: bytes) -> bool:
    if word.isdigit() or word in _SHORT_WORDS or _COMMON_WORD.fullmatch(word):
        return True
    usual = sum(pair in _ENGLISH_PAIRS for pair in pairwise(word))
    return len(word) > 2 and 4 * usual >= 3 * (len(word) - 1)


def _word_bits(word: bytes) -> float:
    if word.isdigit():
        return YEAR_BITS
    if word in _SHORT_WORDS or _COMMON_WORD.fullmatch(word):
        return COMMON_WORD_BITS
    return max(WORD_BITS, LONG_WORD_BITS_PER_LETTER * len(word))


def _totals(bits: list[float]) -> list[float]:
    return list(accumulate(bits, initial=0.0))
