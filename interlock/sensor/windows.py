"""Cut secrets into the windows that the kernel looks for.

A window is only a hint, but a wrong one costs a delay, or a datagram. So the smaller the alphabet, the longer
the window. The kernel tries every position, so a form can be cut at every few characters and still be found.
_marks.c cuts the same windows.
"""

from collections.abc import Iterator

from interlock.engine.sockets.forms import encoded_forms

SHORT, LONG, PROSE = 8, 16, 32
MAX_DENSE_BYTES = 256
"""Beyond this much of one span, windows do not overlap."""
MAX_ENCODED_PROSE = 64 * 1024
MIN_DISTINCT = 4
MIN_TELLING = 3
"""Distinctive bytes in a window that is otherwise a vendor's prefix."""
# Bits in a character: (window size, step). Each finds a run of under 16 bytes of the secret.
_ENCODED = {4: (LONG, 2), 5: (LONG, 8), 6: (SHORT, 4)}


def _cut(text: bytes, size: int, step: int) -> Iterator[bytes]:
    last = len(text) - size
    if last >= 0:
        dense = min(last, MAX_DENSE_BYTES)
        starts = (*range(0, dense, step), *range(dense, last, max(step, size // 2)), last)
        yield from (text[start : start + size] for start in starts)


def _is_varied(span: bytes) -> bool:
    """Eight such bytes do not turn up by chance."""
    return span != span.lower() and span != span.upper() and b" " not in span


def _of_span(value: bytes, start: int, end: int) -> Iterator[bytes]:
    span = value[start:end]
    yield from _cut(span, SHORT if len(span) < LONG or _is_varied(span) else LONG, 1)
    yield from _cut(value[max(0, start + MIN_TELLING - LONG) : min(end, start + LONG - 1)], LONG, 1)
    for text, bits in encoded_forms(span):
        size, step = _ENCODED[bits]
        yield from _cut(text, size, step)


def _of_prose(span: bytes) -> Iterator[bytes]:
    yield from _cut(span, PROSE, SHORT)
    for text, _ in encoded_forms(span[:MAX_ENCODED_PROSE]):
        yield from (text[start : start + PROSE] for start in range(0, len(text) - PROSE + 1, PROSE))


def windows_of(value: bytes, start: int, end: int, whole_text: bool) -> Iterator[bytes]:
    """Of one span of a secret. Some come more than once."""
    is_prose = whole_text and end - start >= PROSE
    cut = _of_prose(value[start:end]) if is_prose else _of_span(value, start, end)
    return (window for window in cut if len(set(window)) >= MIN_DISTINCT)
