"""Content-bind: the longest run that an outgoing text took from untrusted content.

The run that is found does not depend on `min_length`, which only says how short a run is not worth looking
for. That is what lets one pass answer a whole sweep.
"""

from collections.abc import Iterator
from functools import cache

import re2
from msgspec import Struct

from interlock.model.catalog import Catalog
from interlock.model.secret import Origin
from interlock.proof.history import SEPARATOR, History, Passage, squeeze
from interlock.proof.runs import RunFinder, WorkCapError

MAX_SINK_BYTES = 128 * 1024
MAX_WORK = 300_000
OWN_RUN = 16
"""Shorter stretches of the agent's earlier text turn up by chance, and would chop real runs."""
TELLING_BYTES = 12
TELLING_SHARE = 0.6
MIN_DISTINCT_BYTES = 4


class Binding(Struct, frozen=True):
    text: bytes = b""
    origin: Origin | None = None
    capped: bool = False
    """The comparison stopped at MAX_WORK, so a longer run may exist."""


@cache
def _boilerplate(catalog: Catalog) -> "re2._Regexp":
    phrases = "|".join(f"(?:{phrase})" for phrase in catalog.document("boilerplate")["patterns"])
    options = re2.Options()
    options.longest_match = True
    options.case_sensitive = False
    return re2.compile(phrases.encode(), options)


class _Sink:
    """An outgoing text, with which of its bytes are stock phrases and which the agent had written before."""

    def __init__(self, text: bytes, history: History, catalog: Catalog) -> None:
        self.text = text
        self._stock = bytearray(len(text))
        for phrase in _boilerplate(catalog).finditer(text):
            self._stock[phrase.start() : phrase.end()] = b"\1" * (phrase.end() - phrase.start())
        self._written = list(history.written())
        finder = RunFinder(text, OWN_RUN, MAX_WORK)
        self._own = [(event, *run) for event, earlier in self._written for run in set(finder.runs(earlier))]

    def borrowed(self, start: int, end: int, shown_at: int) -> Iterator[bytes]:
        """The parts of a shared run that are neither the agent's own nor boilerplate."""
        own = sorted(
            (first, last)
            for event, first, last in self._own
            if event < shown_at and first < end and last > start
        )
        for first, last in [*own, (end, end)]:
            for piece in self.text[start:first].split(SEPARATOR):
                if self._is_telling(piece, start) and not self._written_before(piece.strip(), shown_at):
                    yield piece.strip()
                start += len(piece) + 1
            start = max(start - 1, last)

    def _is_telling(self, piece: bytes, start: int) -> bool:
        telling = len(piece) - self._stock.count(1, start, start + len(piece))
        return len(set(piece)) >= MIN_DISTINCT_BYTES and telling >= min(
            TELLING_BYTES, len(piece) * TELLING_SHARE
        )

    def _written_before(self, piece: bytes, shown_at: int) -> bool:
        return len(piece) < OWN_RUN and any(
            event < shown_at and piece in text for event, text in self._written
        )


def bind(outgoing: bytes, history: History, catalog: Catalog, min_length: int) -> Binding:
    if len(outgoing) > MAX_SINK_BYTES:
        outgoing = outgoing[: MAX_SINK_BYTES // 2] + SEPARATOR + outgoing[-MAX_SINK_BYTES // 2 :]
    text = squeeze(outgoing)
    if len(text) < min_length:
        return Binding()
    finder = RunFinder(text, min_length, MAX_WORK)
    # The first passage to show a run is its origin.
    shared: dict[tuple[int, int], Passage] = {}
    capped = False
    try:
        for passage in history.untrusted():
            for run in finder.runs(passage.squeezed):
                shared.setdefault(run, passage)
    except WorkCapError:
        capped = True
    if not shared:
        return Binding(capped=capped)
    try:
        sink = _Sink(text, history, catalog)
    except WorkCapError:
        return Binding(capped=True)
    best = Binding(capped=capped)
    for (start, end), passage in sorted(shared.items(), key=lambda item: (item[0][0] - item[0][1], item[0])):
        if end - start <= len(best.text):
            break
        for piece in sink.borrowed(start, end, passage.origin.event):
            if len(piece) >= min_length and len(piece) > len(best.text):
                best = Binding(piece, passage.origin, capped)
    return best
