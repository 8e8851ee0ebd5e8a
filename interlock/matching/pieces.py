"""Turns a shared run into evidence: which bytes of the secret, in what form, and how surprising."""

import re
from itertools import pairwise

from msgspec import Struct

from interlock.matching.index import KEPT, LINE_BREAKS, PIECE, PROOF, View, searched_range
from interlock.matching.information import information
from interlock.matching.kernels.grams import Match
from interlock.matching.kernels.text import ALNUM, ORIENTATION_NAMES, REVERSED, all_but, orient
from interlock.model.secret import Secret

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
        self.information = information(self.value)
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
