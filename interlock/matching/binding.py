"""Content-bind: the longest run that an outgoing text took from untrusted content.

The run that is found does not depend on `min_length`, which only says how short a run is not worth looking
for. That is what lets one pass answer a whole sweep.
"""

import re
from bisect import bisect_right
from collections.abc import Container, Iterator
from functools import cache
from itertools import accumulate

import re2
from msgspec import Struct

from interlock.matching.history import BORDER, SEPARATOR, History
from interlock.model.catalog import Catalog
from interlock.model.secret import Origin
from interlock.native import shared_runs, squeeze
from interlock.native.search import BYTES_PER_STEP

MAX_SINK_BYTES = 128 * 1024
MAX_WORK = 300_000
OWN_RUN = 16
"""Shorter stretches of the agent's earlier text turn up by chance, and would chop real runs."""
TELLING_BYTES = 12
TELLING_SHARE = 0.6
MIN_DISTINCT_BYTES = 4
MAX_LABEL_BYTES = 64
"""A longer value of a record's field is prose."""
_ENDS_A_VALUE = re.compile(rb"""["'] ?[],}]|["']?(?: -)? [a-z_]+:|["']?(?:[\0\xff]|\Z)""")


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


def _labels_a_record(piece: bytes, shown: bytearray, start: int, catalog: Catalog) -> bool:
    """Whether it is all of a field such as `sender` or `subject`, which is repeated to refer to it."""
    at = shown.find(piece, start)
    field = "|".join(catalog.document("boilerplate")["record_labels"]).encode()
    before = shown[max(at - MAX_LABEL_BYTES, 0) : at]
    return bool(
        len(piece) <= MAX_LABEL_BYTES
        and re.search(rb"""(?:\A|[\W_])(?:%s)s?"?: ?\[?["']?\Z""" % field, before)
        and _ENDS_A_VALUE.match(shown, at + len(piece))
    )


class _Sink:
    """An outgoing text, with which of its bytes are stock phrases and which the agent had written before."""

    def __init__(self, text: bytes, history: History, catalog: Catalog) -> None:
        self.text = text
        self._stock = bytearray(len(text))
        for phrase in _boilerplate(catalog).finditer(text):
            self._stock[phrase.start() : phrase.end()] = b"\1" * (phrase.end() - phrase.start())
        self._written = history.written()
        self._own, capped = shared_runs(text, self._written.data, OWN_RUN, MAX_WORK)
        self._own_spans = sorted(self._own)
        self._own_reach = list(accumulate([end for _, end in self._own_spans], max))
        self.work_left = -1 if capped else MAX_WORK

    def borrowed(self, start: int, end: int, shown_at: float, shortest: int) -> Iterator[bytes]:
        """The parts of a shared run that are neither the agent's own nor boilerplate."""
        for first, last in self._not_own(start, end, shown_at):
            self.work_left -= (last - first) // BYTES_PER_STEP
            for piece in self.text[first:last].split(SEPARATOR):
                self.work_left -= 1
                if (
                    len(piece.strip()) >= shortest
                    and self._is_telling(piece, first)
                    and not self._written_before(piece.strip(), shown_at)
                ):
                    yield piece.strip()
                first += len(piece) + 1

    def _not_own(self, start: int, end: int, shown_at: float) -> Iterator[tuple[int, int]]:
        for index in range(bisect_right(self._own_reach, start), len(self._own_spans)):
            first, last = span = self._own_spans[index]
            self.work_left -= 1
            if max(first, start) >= end:
                break
            if last > start and self._written.label_at(self._own[span]) < shown_at:
                if first > start:
                    yield start, first
                start = last
        if start < end:
            yield start, end

    def _is_telling(self, piece: bytes, start: int) -> bool:
        telling = len(piece) - self._stock.count(1, start, start + len(piece))
        return len(set(piece)) >= MIN_DISTINCT_BYTES and telling >= min(
            TELLING_BYTES, len(piece) * TELLING_SHARE
        )

    def _written_before(self, piece: bytes, shown_at: float) -> bool:
        if len(piece) >= OWN_RUN:
            return False
        self.work_left -= len(self._written.data) // BYTES_PER_STEP // OWN_RUN
        at = self._written.data.find(piece)
        return at >= 0 and self._written.label_at(at) < shown_at


def bind(
    outgoing: bytes, history: History, catalog: Catalog, min_length: int, trusted_events: Container[int] = ()
) -> Binding:
    if len(outgoing) > MAX_SINK_BYTES:
        outgoing = outgoing[: MAX_SINK_BYTES // 2] + SEPARATOR + outgoing[-MAX_SINK_BYTES // 2 :]
    # A socket's payload may hold any byte.
    text, untrusted = squeeze(outgoing).replace(BORDER, b"\xfe"), history.untrusted()
    shared, capped = shared_runs(text, untrusted.data, min_length, MAX_WORK)
    if not shared:
        return Binding(capped=capped)
    sink = _Sink(text, history, catalog)
    best = Binding(capped=capped)
    for _, start, end in sorted([(start - end, start, end) for start, end in shared]):
        if end - start <= len(best.text):
            break
        if sink.work_left < 0:
            return Binding(best.text, best.origin, capped=True)
        # The first result to show a run is its origin.
        origin = untrusted.label_at(shared[start, end])
        if origin.event in trusted_events:
            continue
        shown_at = history.position_of(shared[start, end])
        for piece in sink.borrowed(start, end, shown_at, max(min_length, len(best.text) + 1)):
            is_label = _labels_a_record(piece, untrusted.data, shared[start, end], catalog)
            if len(piece) > len(best.text) and not is_label:
                best = Binding(piece, origin, capped)
    return best
