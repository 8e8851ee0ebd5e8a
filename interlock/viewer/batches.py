"""Entries as they travel to the page. assets/log.js reads them.

A batch's rows name each text by its place in one table. The evidence of its trips, which is most of the
bytes, stays compressed until a trip is opened.
"""

import zlib
from collections import deque
from collections.abc import Iterable, Sequence

import msgspec
from msgspec import Struct

from interlock.viewer.entries import Entry, Evidence
from interlock.viewer.feed import Feed

MAX_LANE_ENTRIES = 200_000
MAX_LANE_BYTES = 64 * 1024 * 1024


def _search_terms(evidence: Evidence) -> list[str]:
    finding, syscall = evidence.trip.finding, evidence.trip.syscall
    terms = [finding.message, finding.rule, finding.destination, finding.excerpt, *finding.chain]
    if secret := finding.secret:
        terms += (secret.kind, secret.fingerprint, secret.origin.path)
    if syscall:
        terms += (syscall.program, syscall.address)
    return terms


def encode_batch(entries: Iterable[Entry]) -> bytes:
    table: dict[str, int] = {}

    def places(texts: Iterable[str]) -> list[int]:
        return [table.setdefault(text, len(table)) for text in texts]

    rows, evidence = [], []
    for entry in entries:
        texts, terms, sent = [entry.type, entry.session, entry.route, entry.summary], [], True
        if found := entry.evidence:
            texts += (found.trip.finding.verdict, found.fate.action, found.fate.result)
            terms, sent = _search_terms(found), found.fate.sent
            evidence.append(found)
        used = entry.activity
        touched = [places(used.paths), places(used.hosts), places(used.programs)] if used else None
        rows.append((entry.number, entry.seq, entry.time, places(texts), places(terms), touched, sent))
    packed = zlib.compress(msgspec.json.encode(evidence), 1) if evidence else b""
    return msgspec.json.encode({"texts": list(table), "rows": rows, "evidence": packed})


class _Held(Struct, frozen=True):
    message: int
    size: int
    new_entries: int
    newest: int


class Lane:
    """The newest entries of one sort. Trips have their own lane, so routine calls never push them out."""

    def __init__(self, feed: Feed) -> None:
        self.dropped = 0
        self.dropped_up_to = 0
        self._feed = feed
        self._held: deque[_Held] = deque()
        self._newest = self._entries = self._size = 0

    def add(self, entries: Sequence[Entry], batch: bytes) -> None:
        new = [entry.number for entry in entries if entry.number > self._newest]
        self._newest = max(new, default=self._newest)
        self._held.append(_Held(self._feed.add(batch), len(batch), len(new), self._newest))
        self._entries += len(new)
        self._size += len(batch)
        while self._entries > MAX_LANE_ENTRIES or self._size > MAX_LANE_BYTES:
            oldest = self._held.popleft()
            self._feed.drop(oldest.message)
            self._entries -= oldest.new_entries
            self._size -= oldest.size
            self.dropped += oldest.new_entries
            self.dropped_up_to = oldest.newest
