"""One pass over a text: a sieve finds keywords, and each keyword's reader looks around it.

`settle` then drops the candidates that are chance, and chooses among those that overlap. Encoded and binary
data spell `KEY=...` or a vendor's prefix by chance, given enough of it, as a PDF's ASCII85 streams do. What
is found there is judged by what stands on either side, so a real secret next to such data still counts.
"""

import string
from bisect import bisect_left
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from itertools import takewhile
from operator import attrgetter

from interlock.model.catalog import Catalog
from interlock.model.policy import SecretPattern, Secrets
from interlock.native import Sieve
from interlock.native.sieve import Cue
from interlock.taint import encodings, private_keys, structure
from interlock.taint.formats import formats_of, vendor_cue, vendor_reader
from interlock.taint.places import assignments, http, notes, positions, snapshots, wallets
from interlock.taint.randomness import MIN_LENGTH, looks_random, without
from interlock.taint.text import Candidate, KeywordReader, Rank, Text, regex
from interlock.taint.vocabulary import vocabulary_of

_MAX_PREFIX = 128


class _PolicyPattern:
    """One of the policy's own patterns, which run on RE2."""

    def __init__(self, declared: SecretPattern) -> None:
        import re2  # Few policies have patterns.

        self._declared = declared
        self._regex = re2.compile(declared.regex.encode())
        try:
            lowest, highest = self._regex.possiblematchrange(_MAX_PREFIX)
        except re2.error:
            lowest = highest = b""
        pairs = zip(lowest.lower(), highest.lower(), strict=False)
        self._prefix_length = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    def read(self, text: Text) -> None:
        for match in self._regex.finditer(text.data):
            start, end = match.span(1 if self._regex.groups else 0)
            if end - start < MIN_LENGTH:
                start, end = match.span()
            if end - start < MIN_LENGTH:
                continue
            own = max(start, match.start() + self._prefix_length)
            # When too little follows the prefix, only the two together are distinctive.
            span = (own if end - own >= MIN_LENGTH else start, end)
            text.finds.append(
                Candidate(start, end, self._declared.id, Rank.PATTERN, [span], hosts=self._declared.hosts)
            )


_compiled = lru_cache(maxsize=1024)(_PolicyPattern)


CHUNK_BYTES = 1 << 20
"""Bounds the list of keyword hits that is in memory at once."""


class _Scanner:
    def __init__(
        self, first: list[tuple[Cue, KeywordReader]], later: list[tuple[Cue, KeywordReader]]
    ) -> None:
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


def _alike_together(row: tuple[Cue, KeywordReader]) -> tuple[int, bytes]:
    return min(len(row[0].keyword), 5), row[0].keyword


@cache
def _scanner_for(catalog: Catalog, *, places: bool) -> _Scanner:
    shapes_by_keyword = formats_of(catalog).by_keyword.items()
    vendors = [(vendor_cue(keyword, shapes), vendor_reader(shapes)) for keyword, shapes in shapes_by_keyword]
    by_place = (encodings, http, notes, positions, snapshots, structure, wallets)
    modules = (private_keys, *by_place) if places else (private_keys,)
    later = [(Cue(keyword), reader) for module in modules for keyword, reader in module.READERS.items()]
    if places:
        words = vocabulary_of(catalog)
        later += [(Cue(keyword), reader) for keyword, reader in positions.foreign_readers(words).items()]
        later += [(cue, assignments.read_name) for cue in assignments.name_cues(words)]
    return _Scanner(vendors, later)


def settle(text: Text) -> list[Candidate]:
    """The finds in order, keeping for each stretch of text the one that knows it best."""
    text.finds = [find for find in text.finds if not _is_chance(text.data, find)]
    reached = 0
    for find in text.finds:
        if find.start < reached or not find.spans:
            return _settle_overlaps(text)
        reached = find.end
    return text.finds


def _settle_overlaps(text: Text) -> list[Candidate]:
    kept: list[Candidate] = []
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


def _outermost_most_specific(find: Candidate) -> tuple[int, int, int]:
    return find.start, -find.end, -find.spans[0][0] if find.spans else -find.end


def _outlasts(text: Text, find: Candidate, better: Candidate) -> bool:
    """Whether `find` has something random of its own beside `better`. If not, it leaves its name to it."""
    rest = without(find.spans, [(better.start, better.end)])
    find.spans = [(start, end) for start, end in rest if looks_random(text.data[start:end], 12)]
    find.decoded = ()
    if not find.spans:
        better.name = better.name or find.name
    return bool(find.spans)


class Detectors:
    """What the catalog and the policy say is a secret."""

    def __init__(self, catalog: Catalog, secrets: Secrets) -> None:
        self.formats, self.words = formats_of(catalog), vocabulary_of(catalog)
        self.scanner = _scanner_for(catalog, places=True)
        self.scanner_of_formats = _scanner_for(catalog, places=False)
        self.patterns = [_compiled(pattern) for pattern in secrets.patterns]
        self.ignored_globs = secrets.ignore

    def ignores(self, *names: str) -> bool:
        return any(fnmatchcase(name, glob) for name in names if name for glob in self.ignored_globs)


SIDE = 64
"""How many bytes on each side are looked at."""
MIN_PUNCTUATION = 6
"""Different marks in a side, quotes and the like of JSON aside. ASCII85 has about eleven, and code few."""

_LINE_BREAK = regex(rb"(?:\\n|\n)\",\s++(?:\d++(?:\t|\xe2\x86\x92) *+)?\"|\r?\n|\\n")
"""A notebook keeps wrapped lines as a list of strings."""
_BASE64 = regex(rb"[\w+/-]++={0,2}")
_SCHEME = regex(rb"[a-z]{3}://")
_NOT_MARKS = (string.ascii_letters + string.digits + "\"':,._-=/\r\n").encode() + bytes(range(128, 256))
_SPELT_NAME = regex(rb"(?i:passw|secret|token|api.?key|_(?:key|pass|pwd))|[A-Z]{3}_[A-Z]{3}")
"""Too long to turn up by chance."""


def _is_chance(data: bytes, find: Candidate) -> bool:
    if find.rank is Rank.FORMAT:
        return _is_inside_base64(data, find.start, find.end)
    if find.rank is Rank.PATTERN or _SPELT_NAME.search(name := find.name.encode()):
        return False
    before, after = data[max(0, find.start - SIDE) : find.start], data[find.end : find.end + SIDE]
    if find.kind == "url-password":
        return _is_dense(before) and _is_dense(after) and not _SCHEME.search(before)
    if find.rank is not Rank.NAME or not name or (at := before.rfind(name)) < 0:
        return False
    if "\ufffd" in data[find.start : find.end].decode(errors="replace"):
        return (before + after).decode(errors="replace").count("\ufffd") > SIDE // 8
    lead = before[:at]
    if len(name) == 1 and _is_dense(lead + after):
        return True
    if lead.endswith(b"\n"):
        return _is_dense(lead) and _is_wrapped(data, find.start - len(before) + at)
    is_quoted = lead[-1:] in b"\"'" and before.startswith(lead[-1:], at + len(name))
    # A stream may start just before the name, or end just behind the value.
    return not is_quoted and not lead.endswith((b" ", b"\t")) and (_is_dense(lead) or _is_dense(after))


def _is_wrapped(data: bytes, line_start: int) -> bool:
    """Whether this line is as long as the two before it, as encoded data's are."""
    width = data.find(b"\n", line_start, line_start + 4 * SIDE) + 1 - line_start
    return SIDE - 4 <= width < line_start / 2 and all(
        data[line_start - 1 - lines * width] == ord("\n") for lines in (1, 2)
    )


def _is_inside_base64(data: bytes, start: int, end: int) -> bool:
    """Of either alphabet. Where a token has a line to itself, as in a list, wrapped data has one too."""
    stands_alone = not (data[max(0, start - 1) : start] + data[end : end + 1]).strip(b" \r\n\"'=,")
    if stands_alone and not (_is_wrapped(data, start) and data[start : start + 3] not in data[end : end + 5]):
        return False
    before = _LINE_BREAK.sub(b"", data[max(0, start - 2 * SIDE) : start])[-SIDE:]
    after = _LINE_BREAK.sub(b"", data[end : end + 2 * SIDE])[:SIDE]
    return _BASE64.fullmatch(data, start, end) is not None and all(
        # A picture's plain areas are runs of zeros.
        len(side) > SIDE // 2
        and _BASE64.fullmatch(side.strip(b"\\"))
        and (looks_random(side) or b"AAA" in side)
        for side in (before, after)
    )


def _is_dense(side: bytes) -> bool:
    return b" " not in side and len(set(side.translate(None, _NOT_MARKS))) >= MIN_PUNCTUATION
