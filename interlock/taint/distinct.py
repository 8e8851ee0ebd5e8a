"""Which bytes of a value are its own, and which could stand in any text."""

from collections.abc import Iterable

from interlock.taint.kernels import filler, noise

Span = tuple[int, int]

MIN_LENGTH = 8
"""Shorter values, and shorter stretches of a value, turn up by chance."""


def looks_random(value: bytes, least: int = MIN_LENGTH) -> bool:
    own, total = noise(value)
    return own >= least and 2 * own >= total


def without_filler(value: bytes, spans: list[Span]) -> list[Span]:
    """Leave out runs of one character, and stretches of the alphabet."""
    holes = filler(value)
    return long_enough(without(spans, holes)) if holes else spans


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


def long_enough(spans: list[Span]) -> list[Span]:
    return [(start, end) for start, end in spans if end - start >= MIN_LENGTH]
