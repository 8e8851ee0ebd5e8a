"""One pass over a text: an automaton finds keywords, and each keyword's reader looks around it."""

from bisect import bisect_left
from collections.abc import Mapping
from functools import cache
from operator import attrgetter

from ahocorasick_rs import BytesAhoCorasick, Implementation

from interlock.model.catalog import Catalog
from interlock.taint import private_keys
from interlock.taint.distinct import looks_random, without
from interlock.taint.formats import formats_of
from interlock.taint.places import assignments, headers, kubernetes, positions, urls
from interlock.taint.text import Find, Rank, Reader, Text
from interlock.taint.vendors import vendor_reader

CHUNK_BYTES = 1 << 20
"""Bounds the list of keyword hits that is in memory at once."""


class Scanner:
    def __init__(self, *tables: Mapping[bytes, Reader]) -> None:
        """The first table's readers run before the others."""
        self._first = len(tables[0])
        keywords = [keyword for table in tables for keyword in table]
        self._readers = [reader for table in tables for reader in table.values()]
        self._overlap = max(map(len, keywords))
        self._automaton = BytesAhoCorasick(keywords, implementation=Implementation.DFA)

    def read(self, text: Text) -> None:
        readers = self._readers
        for offset in range(0, len(text.data), CHUNK_BYTES):
            chunk = text.data[offset : offset + CHUNK_BYTES + self._overlap]
            hits = self._automaton.find_matches_as_indexes(chunk, overlapping=True)
            first = [hit for hit in hits if hit[0] < self._first]
            for index, start, end in first + [hit for hit in hits if hit[0] >= self._first]:
                if start < CHUNK_BYTES:
                    readers[index](text, offset + start, offset + end)


@cache
def scanner_for(catalog: Catalog, *, places: bool) -> Scanner:
    vendors = {keyword: vendor_reader(shapes) for keyword, shapes in formats_of(catalog).by_keyword.items()}
    by_place = (assignments, headers, kubernetes, positions, urls) if places else ()
    return Scanner(vendors, private_keys.READERS, *(module.READERS for module in by_place))


def settle(text: Text) -> list[Find]:
    """The finds in order, keeping for each stretch of text the one that knows it best."""
    if len(text.finds) < 2:
        return [find for find in text.finds if find.spans]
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
