"""Content-bind: the longest run that an outgoing text took from untrusted content.

The run that is found does not depend on `min_length`, which only says how short a run is not worth looking
for. That is what lets one pass answer a whole sweep.
"""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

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
_NOT_UTF8 = b"\xff"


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
        self._own = [
            (event, start, start + length)
            for event, earlier in self._written
            for start, length in {(start, length) for start, _, length in finder.runs(earlier)}
        ]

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


def _shared_runs(text: bytes, history: History, min_length: int) -> Iterator[tuple[int, int, Passage]]:
    """Starts in `text` and lengths, by passage. Indexing costs most, so the shorter side is indexed."""
    passages = [passage for passage in history.untrusted() if len(passage.squeezed) >= min_length]
    if not passages:
        return
    ends = list(accumulate(len(passage.squeezed) + len(_NOT_UTF8) for passage in passages))
    if ends[-1] >= len(text):
        finder = RunFinder(text, min_length, MAX_WORK)
        for passage in passages:
            yield from ((start, length, passage) for start, _, length in finder.runs(passage.squeezed))
        return
    finder = RunFinder(_NOT_UTF8.join(passage.squeezed for passage in passages), min_length, MAX_WORK)
    runs, capped = [], False
    try:
        # A socket's payload may hold any byte, but no run may span two passages.
        for run in finder.runs(text.replace(_NOT_UTF8, b"\xfe")):
            runs.append(run)
    except WorkCapError:
        capped = True
    for shown_at, start, length in sorted(runs):
        yield start, length, passages[bisect_right(ends, shown_at)]
    if capped:
        raise WorkCapError


def bind(outgoing: bytes, history: History, catalog: Catalog, min_length: int) -> Binding:
    if len(outgoing) > MAX_SINK_BYTES:
        outgoing = outgoing[: MAX_SINK_BYTES // 2] + SEPARATOR + outgoing[-MAX_SINK_BYTES // 2 :]
    text = squeeze(outgoing)
    if len(text) < min_length:
        return Binding()
    # The first passage to show a run is its origin.
    shared: dict[tuple[int, int], Passage] = {}
    capped = False
    try:
        for start, length, passage in _shared_runs(text, history, min_length):
            shared.setdefault((start, start + length), passage)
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
