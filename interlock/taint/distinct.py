"""Which bytes of a value are its own, and which could stand in any text."""

from collections.abc import Iterable

from interlock.taint.kernels import filler, noise, words

Span = tuple[int, int]

MIN_LENGTH = 8
"""Shorter values, and shorter stretches of a value, turn up by chance."""

_MAX_GAP_IN_PHRASE = 2
_MIN_PHRASE_LETTERS = 10


def looks_random(value: bytes, least: int = MIN_LENGTH) -> bool:
    own, total = noise(value)
    return own >= least and 2 * own >= total


def without_filler(value: bytes, spans: list[Span]) -> list[Span]:
    """Leave out runs of one character, and stretches of the alphabet."""
    holes = filler(value)
    return _long_enough(without(spans, holes)) if holes else spans


def without_phrases(value: bytes, spans: list[Span]) -> list[Span]:
    """Leave out whatever reads as words or code, and everything if that is most of it."""
    kept = _long_enough(without(spans, _phrases(value)))
    return kept if 2 * _size(kept) >= _size(spans) else []


def without(spans: Iterable[Span], holes: list[Span]) -> list[Span]:
    """Both are in order."""
    kept = []
    index = 0
    for start, end in spans:
        while index < len(holes) and holes[index][0] < end:
            if holes[index][0] > start:
                kept.append((start, holes[index][0]))
            start = max(start, holes[index][1])
            if start > end:
                break
            index += 1
        if start < end:
            kept.append((start, end))
    return kept


def _phrases(value: bytes) -> list[Span]:
    groups: list[list[Span]] = []
    for word in words(value):
        if not groups or word[0] - groups[-1][-1][1] > _MAX_GAP_IN_PHRASE:
            groups.append([])
        groups[-1].append(word)
    return [
        (group[0][0], group[-1][1])
        for group in groups
        if _size(group) >= _MIN_PHRASE_LETTERS or _long_enough(group)
    ]


def _long_enough(spans: list[Span]) -> list[Span]:
    return [(start, end) for start, end in spans if end - start >= MIN_LENGTH]


def _size(spans: list[Span]) -> int:
    return sum(end - start for start, end in spans)
