"""Cut secrets into the windows that the kernel looks for.

A window is only a hint, but a wrong one costs a delay, or a datagram. So the smaller the alphabet, the longer
the window. The kernel tries every position, so a form can be cut at every few characters and still be found.
"""

from collections.abc import Iterable, Iterator

from interlock.engine.sockets.forms import encoded_forms
from interlock.model.secret import Secret

SHORT, LONG, PROSE = 8, 16, 32
MAX_DENSE_BYTES = 256
"""Beyond this much of one span, windows do not overlap."""
MAX_ENCODED_PROSE = 64 * 1024
MIN_DISTINCT = 4
MIN_TELLING = 3
"""Distinctive bytes in a window that is otherwise a vendor's prefix."""
MAX_UNFINISHED_BYTES = 16 * 1024 * 1024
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


def windows_of(secrets: Iterable[Secret]) -> dict[int, bytes]:
    """By size, end to end."""
    found: dict[bytes, None] = {}
    for secret in secrets:
        for start, end in secret.spans:
            is_prose = secret.whole_text and end - start >= PROSE
            cut = _of_prose(secret.value[start:end]) if is_prose else _of_span(secret.value, start, end)
            found.update(dict.fromkeys(cut))
    by_size: dict[int, list[bytes]] = {}
    for window in found:
        if len(set(window)) >= MIN_DISTINCT:
            by_size.setdefault(len(window), []).append(window)
    return {size: b"".join(windows) for size, windows in by_size.items()}


class Unfinished:
    """Tells whether a stream stops in the middle of a secret, which its next bytes would settle."""

    def __init__(self) -> None:
        self._waiting: list[Secret] = []
        self._texts = bytearray()

    def add(self, secrets: Iterable[Secret]) -> None:
        self._waiting += (secret for secret in secrets if not secret.whole_text)

    def __contains__(self, stream: bytes) -> bool:
        while self._waiting and len(self._texts) < MAX_UNFINISHED_BYTES:
            secret = self._waiting.pop()
            for start, end in secret.spans:
                forms = (form.text for form in encoded_forms(secret.value[start : end - 1]))
                self._texts += b"\0".join(
                    (secret.value[max(0, start + MIN_TELLING - LONG) : end - 1], *forms, b"")
                )
        return len(stream) >= SHORT and stream[-LONG:] in self._texts
