"""Turns a shared run into evidence: which bytes of the secret, in what form, and how surprising.

Surprise is counted in bits. A random character is worth what its alphabet says. A word is worth about as much
as two of them, a word that configuration is full of next to nothing, and `aaaa`, `1234` or a repeat nothing.
"""

import math
import re
from bisect import bisect_right
from itertools import accumulate, pairwise

from msgspec import Struct

from interlock.matching.index import KEPT, LINE_BREAKS, PIECE, PROOF, View, searched_range
from interlock.model.secret import Secret
from interlock.native.search import CONTEXT, Match
from interlock.native.text import (
    ALNUM,
    DIGITS,
    HEX,
    LOWER,
    ORIENTATION_NAMES,
    REVERSED,
    UPPER,
    all_but,
    orient,
)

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


def _information(value: bytes) -> Information:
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


MIN_BITS = 18
"""Less than this, such as one word, is no piece at all."""
LOOSE_WORDS_BITS = 48
"""Words with other punctuation between them are just words, unless there are this many."""
_CASELESS = 0.87
_NOT_ALNUM = all_but(ALNUM)
_GAPS = re.compile(rb"([^0-9A-Za-z]+)")


class Piece(Struct, frozen=True):
    secret_id: int
    start: int
    end: int
    """The range of the secret that it carries."""
    bits: float
    chain: tuple[str, ...]
    standalone: bool = False
    """It is a token of its own. Chance matches are nearly all inside longer ones."""
    tidy: bool = True
    """Whatever was done to it was done evenly."""
    dripped: bool = False
    """It was put together from smaller ones."""
    earlier: int = 0
    """How many of its first bytes came in earlier messages."""


class Profile:
    """What judging needs to know of one secret. Made when the secret is first matched."""

    def __init__(self, secret_id: int, secret: Secret) -> None:
        self.secret_id = secret_id
        first, last = searched_range(secret)
        self.value = secret.value[first:last]
        self.distinctive = 0
        for start, end in secret.spans:
            self.distinctive |= (1 << end - first) - (1 << start - first)
        self.size = self.distinctive.bit_count()
        self.information = _information(self.value)
        self.limit = self.size // 2 + 1
        """Pieces that add up to this many bytes are a leak. It allows for a public prefix going first."""
        if self.size >= PROOF:
            self.limit = max(PIECE + 1, min(self.limit, PROOF, PROOF + 1 - first))
        self._offsets: dict[View, list[int]] = {}

    def mask(self, piece: Piece) -> int:
        return self.distinctive & (1 << piece.end) - (1 << piece.start)

    def piece(self, view: View, match: Match, chain: tuple[str, ...], dripped: bool = False) -> Piece | None:
        _, orientation, symbol, length, before, text, after = match
        if view not in self._offsets:
            self._offsets[view] = [at for at, byte in enumerate(self.value) if byte in KEPT[view]]
        offsets = self._offsets[view][symbol : symbol + length]
        if orientation & REVERSED:
            before, after = after, before
        before, text, after = (orient(part, orientation) for part in (before, text, after))
        own = self.value[offsets[0] : offsets[-1] + 1]
        start = offsets[0] - _shared_punctuation(self.value[: offsets[0]][:-9:-1], before[::-1])
        end = offsets[-1] + 1 + _shared_punctuation(self.value[offsets[-1] + 1 :][:8], after)
        covered = self.distinctive & (1 << end) - (1 << start)
        whole = covered == self.distinctive
        if (self.size < PIECE and end - start < len(self.value)) or (
            covered.bit_count() < (self.limit if view is View.SHORT else PIECE) and not whole
        ):
            return None

        letters = text.translate(None, _NOT_ALNUM)
        recased = letters != own.translate(None, _NOT_ALNUM)
        intact = text.translate(None, LINE_BREAKS).lower() == own.translate(None, LINE_BREAKS).lower()
        separated = text.lower() != own.lower()
        spelt = separated and self._cuts(text, offsets, view) >= (1 if dripped else 2)
        bits = self._bits(start, end, spelt) * (_CASELESS if recased and self.information.mixed_case else 1)
        if not intact and not _is_subsequence(own.lower(), text.lower()):
            bits *= len(letters) / (end - start)
        loose = separated and not spelt and not (intact and (b"\0" in text or not own.isalnum()))
        if (self.information.wordy and loose and bits < LOOSE_WORDS_BITS) or (bits < MIN_BITS and not whole):
            return None

        forms = ORIENTATION_NAMES[orientation] + ("case",) * recased
        if separated and not dripped:
            forms = ("utf16" if b"\0" in text else "separators" if text.isascii() else "unicode", *forms)
        evenly_cased = not recased or letters.isupper() or letters.islower() or letters.swapcase() in own
        standalone = not (before[-1:] + text[:1]).isalnum() or not before
        standalone &= not (text[-1:] + after[:1]).isalnum() or not after
        tidy = evenly_cased and (intact or _is_evenly_separated(text, own))
        return Piece(self.secret_id, start, end, bits, chain + forms, standalone, tidy, dripped)

    def _bits(self, start: int, end: int, spelt: bool) -> float:
        totals = self.information.spelt_bits if spelt else self.information.bits
        share = (self.distinctive & (1 << end) - (1 << start)).bit_count() / (end - start)
        return (totals[end] - totals[start]) * share

    def _cuts(self, text: bytes, offsets: list[int], view: View) -> int:
        """How often a gap in the text falls inside one of the secret's words."""
        if not self.information.inside_words:
            return 0
        places = [at for at, byte in enumerate(text) if byte in KEPT[view]]
        return sum(
            right - left > 1 and self.information.inside_words >> offset & 1
            for (left, right), offset in zip(pairwise(places), offsets[1:], strict=True)
        )


def _shared_punctuation(own: bytes, beside: bytes) -> int:
    """How much of the punctuation next to a run in the secret is also next to it in the text."""
    gap = iter(beside[: len(beside) - len(beside.lstrip(_NOT_ALNUM))])
    return next((at for at, byte in enumerate(own) if byte not in gap), len(own))


def _is_subsequence(short: bytes, long: bytes) -> bool:
    rest = iter(long)
    return all(byte in rest for byte in short)


def _is_evenly_separated(text: bytes, own: bytes) -> bool:
    parts = _GAPS.split(text)
    if not own.isalnum():
        return len(set(text) - set(own)) <= 3 and _is_subsequence(own.lower(), text.lower())
    groups = [len(group) for group in parts[::2]]
    return len(set(parts[1::2])) == 1 and len(set(groups[1:-1] or groups)) == 1 and max(groups) == groups[1]


PASSAGE = 64
MIN_VARIETY = 20
"""Distinct runs of three letters. Rules, padding and repeated cells have fewer."""
_BLOCK = 256
_SKIPPED = all_but(KEPT[View.TEXT])
_SPACES = bytes.maketrans(b"\t\r\n", b"   ")


class Document:
    """A text that is tainted whole, where only a long and varied passage is proof."""

    def __init__(self, secret_id: int, secret: Secret) -> None:
        self.secret_id = secret_id
        first, last = searched_range(secret)
        self._value = secret.value[first:last]
        self._spans = [(start - first, end - first) for start, end in secret.spans]
        blocks = (self._value[at : at + _BLOCK] for at in range(0, len(self._value), _BLOCK))
        self._symbols_before = list(
            accumulate((len(block.translate(None, _SKIPPED)) for block in blocks), initial=0)
        )
        self.needed = min(PASSAGE, len(self._value.strip()))

    def size_of(self, start: int, end: int) -> int:
        return sum(max(0, min(end, last) - max(start, first)) for first, last in self._spans)

    def piece(self, match: Match, chain: tuple[str, ...]) -> Piece | None:
        _, orientation, symbol, length, before, text, after = match
        if orientation & REVERSED:
            before, after = after, before
        start, end = self._offset(symbol), self._offset(symbol + length - 1) + 1
        own, text = self._value[start:end], orient(text, orientation)
        symbols = own[:4096].translate(None, _SKIPPED)
        if len({symbols[at : at + 3] for at in range(len(symbols) - 2)}) < MIN_VARIETY and len(own) <= 4096:
            return None
        start -= _shared(
            self._value[max(0, start - PASSAGE) : start][::-1], orient(before, orientation)[::-1]
        )
        end += _shared(self._value[end : end + PASSAGE], orient(after, orientation))
        forms = ORIENTATION_NAMES[orientation]
        if text.translate(None, _SKIPPED) != own.translate(None, _SKIPPED):
            forms += ("case",)
        if text.lower().split() != own.lower().split():
            forms = ("separators", *forms)
        return Piece(self.secret_id, start, end, 0.0, chain + forms)

    def _offset(self, symbol: int) -> int:
        block = bisect_right(self._symbols_before, symbol) - 1
        places = [
            at
            for at, byte in enumerate(self._value[block * _BLOCK : (block + 1) * _BLOCK])
            if byte not in _SKIPPED
        ]
        return block * _BLOCK + places[symbol - self._symbols_before[block]]


def _shared(own: bytes, beside: bytes) -> int:
    """The punctuation and spacing that both have next to the run. Only a few bytes of the text are known."""
    own = own[: len(own) - len(own.lstrip(_SKIPPED))].translate(_SPACES)
    beside = beside.translate(_SPACES)
    if len(beside) == CONTEXT and own.startswith(beside):
        return len(own)
    return next((at for at, byte in enumerate(own) if beside[at : at + 1] != bytes([byte])), len(own))
