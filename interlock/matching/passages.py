"""Evidence for wholly tainted text, where only a long and varied passage is proof."""

from bisect import bisect_right
from itertools import accumulate

from interlock.matching.index import KEPT, View, searched_range
from interlock.matching.kernels.grams import CONTEXT, Match
from interlock.matching.kernels.text import ORIENTATION_NAMES, REVERSED, all_but, orient
from interlock.matching.pieces import Piece
from interlock.model.secret import Secret

PASSAGE = 64
MIN_VARIETY = 20
"""Distinct runs of three letters. Rules, padding and repeated cells have fewer."""
_BLOCK = 256
_SKIPPED = all_but(KEPT[View.TEXT])
_SPACES = bytes.maketrans(b"\t\r\n", b"   ")


class Document:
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
