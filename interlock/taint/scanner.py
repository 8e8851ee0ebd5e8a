"""One pass over a text: a sieve finds keywords, and each keyword's reader looks around it."""

from bisect import bisect_left
from functools import cache
from operator import attrgetter

from interlock.model.catalog import Catalog
from interlock.taint import disguises, private_keys, structure
from interlock.taint.chance import is_chance
from interlock.taint.distinct import looks_random, without
from interlock.taint.formats import formats_of
from interlock.taint.kernels import Sieve
from interlock.taint.kernels.cue import Cue
from interlock.taint.places import assignments, headers, kubernetes, positions, snapshots, urls, wording
from interlock.taint.text import Find, Rank, Reader, Text
from interlock.taint.vendors import vendor_cue, vendor_reader

CHUNK_BYTES = 1 << 20
"""Bounds the list of keyword hits that is in memory at once."""


Table = list[tuple[Cue, Reader]]


class Scanner:
    def __init__(self, first: Table, later: Table) -> None:
        """The readers of `first` run before the others."""
        table = sorted(first, key=_alike_together) + sorted(later, key=_alike_together)
        self._first = len(first)
        self._readers = [reader for _, reader in table]
        self._sieve = Sieve([cue for cue, _ in table])

    def read(self, text: Text) -> None:
        readers, first = self._readers, self._first
        for offset in range(0, len(text.data), CHUNK_BYTES):
            hits = self._sieve.hits(text.data, offset, offset + CHUNK_BYTES)
            for index, start, end in hits:
                if index < first:
                    readers[index](text, start, end)
            for index, start, end in hits:
                if index >= first:
                    readers[index](text, start, end)


def _alike_together(row: tuple[Cue, Reader]) -> tuple[int, bytes]:
    return min(len(row[0].keyword), 4), row[0].keyword


@cache
def scanner_for(catalog: Catalog, *, places: bool) -> Scanner:
    shapes_by_keyword = formats_of(catalog).by_keyword.items()
    vendors = [(vendor_cue(keyword, shapes), vendor_reader(shapes)) for keyword, shapes in shapes_by_keyword]
    by_place = (disguises, headers, kubernetes, positions, snapshots, structure, urls, wording)
    modules = (private_keys, *by_place) if places else (private_keys,)
    later = [(Cue(keyword), reader) for module in modules for keyword, reader in module.READERS.items()]
    if places:
        later += [(cue, assignments.read_name) for cue in assignments.NAME_CUES]
    return Scanner(vendors, later)


def settle(text: Text) -> list[Find]:
    """The finds in order, keeping for each stretch of text the one that knows it best."""
    text.finds = [find for find in text.finds if not is_chance(text.data, find)]
    reached = 0
    for find in text.finds:
        if find.start < reached or not find.spans:
            return _settle_overlaps(text)
        reached = find.end
    return text.finds


def _settle_overlaps(text: Text) -> list[Find]:
    kept: list[Find] = []
    for rank in sorted({find.rank for find in text.finds}):
        better = sorted(kept, key=attrgetter("end"))
        ends = [find.end for find in better]
        reached = 0
        for find in sorted((find for find in text.finds if find.rank is rank), key=_outermost_most_specific):
            if (
                find.end <= reached
                and rank is not Rank.PATTERN
                and (rank is Rank.FORMAT or find.start == kept[-1].start)
            ):
                continue
            index = bisect_left(ends, find.start + 1)
            if (
                index < len(better)
                and better[index].start < find.end
                and not _outlasts(text, find, better[index])
            ):
                continue
            kept.append(find)
            reached = max(reached, find.end)
    return sorted((find for find in kept if find.spans), key=attrgetter("start"))


def _outermost_most_specific(find: Find) -> tuple[int, int, int]:
    return find.start, -find.end, -find.spans[0][0] if find.spans else -find.end


def _outlasts(text: Text, find: Find, better: Find) -> bool:
    """Whether `find` has something random of its own beside `better`. If not, it leaves its name to it."""
    rest = without(find.spans, [(better.start, better.end)])
    find.spans = [(start, end) for start, end in rest if looks_random(text.data[start:end], 12)]
    find.decoded = ()
    if not find.spans:
        better.name = better.name or find.name
    return bool(find.spans)
