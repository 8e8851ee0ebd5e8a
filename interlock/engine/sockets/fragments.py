"""A secret that leaves bit by bit: in the labels of DNS queries, or ahead of a hold in the kernel."""

import re
from collections import deque
from collections.abc import Iterable

from msgspec.structs import replace

from interlock.matching.matcher import Matcher
from interlock.matching.result import Hit, Scan
from interlock.model.capped import CappedMap
from interlock.model.secret import Secret
from interlock.native.windows import Form, encoded_forms
from interlock.wire.dns import Labels, name_of

MAX_DOMAINS = 256
MAX_QUERIES = 48
_COUNTER = re.compile(rb"^[a-z]?\d{1,4}(?:[-_]|$)")


class Spelling:
    """The latest queries under one domain."""

    def __init__(self, queries: Iterable[Labels] = ()) -> None:
        self._queries = deque(queries, maxlen=MAX_QUERIES)
        self._left: set[Labels] = set()

    def add(self, labels: Labels, *, left: bool) -> None:
        # A resolver asks for each name at least twice: A and AAAA, and again on a timeout.
        if labels not in self._queries:
            self._queries.append(labels)
        self._left = {query for query in self._queries if query in self._left or (left and query == labels)}

    def has_left(self, labels: Labels) -> bool:
        return labels in self._left

    def added_by(self, labels: Labels, matcher: Matcher) -> Scan:
        """Adds a query that is held. Gives what it spells further, so that honest names pass after a leak."""
        is_retry, earlier = labels in self._queries, list(self._queries)
        self.add(labels, left=False)
        scan = self.scan(matcher)
        if scan.hits and not is_retry:
            known = {hit.secret_id: hit.matched for hit in Spelling(earlier).scan(matcher).hits}
            scan = replace(scan, hits=tuple(h for h in scan.hits if h.matched > known.get(h.secret_id, 0)))
        return replace(scan, touched=frozenset(hit.secret_id for hit in scan.hits))

    def scan(self, matcher: Matcher) -> Scan:
        scan = matcher.scan(self._texts())
        hits = (
            Hit(
                hit.secret_id, ("dns_labels", *(form for form in hit.chain if form != "literal")), hit.matched
            )
            for hit in scan.hits
        )
        return Scan(tuple(hits), scan.unchecked)

    def _texts(self) -> list[str]:
        """The last name without its dots, and the parts that change from name to name, joined."""
        texts = [b"".join(self._queries[-1])] if self._queries else []
        if len(self._queries) > 1:
            texts += (b"".join(self._changing(counters=counters)) for counters in (True, False))
        return [text.decode("utf-8", "replace") for text in dict.fromkeys(texts)]

    def what_left(self) -> bytes:
        pieces = zip(self._queries, self._changing(counters=False), strict=True)
        return b"".join(piece for query, piece in pieces if query in self._left)

    def _changing(self, *, counters: bool) -> list[bytes]:
        queries = list(self._queries)
        neighbours = [*queries[1:2], *queries[:-1]] or [()]
        return [
            b"".join(
                label if counters else _COUNTER.sub(b"", label) for label in query if label not in neighbour
            )
            for query, neighbour in zip(queries, neighbours, strict=True)
        ]


class Spellings:
    """By server and domain, whichever sockets the queries went through."""

    def __init__(self) -> None:
        self._domains: CappedMap[tuple[str, str], Spelling] = CappedMap(MAX_DOMAINS)

    def of(self, server: str, labels: Labels) -> Spelling:
        spelling = self._domains.get(key := self._key(server, labels)) or Spelling()
        self._domains.put(key, spelling)
        return spelling

    def forget(self, server: str, labels: Labels) -> None:
        self._domains.pop(self._key(server, labels), None)

    def _key(self, server: str, labels: Labels) -> tuple[str, str]:
        return server, name_of(labels[1:][-2:])


CHANCE_RUN = 4
"""A shorter run that the held bytes do not continue is taken for chance."""
MAX_MEASURED_BYTES = 64 * 1024


def bytes_sent(secret: Secret, hit: Hit) -> int:
    """Of a hit in bytes that have left."""
    distinctive = sum(end - start for start, end in secret.spans)
    count = hit.matched + hit.bytes_left
    return len(secret.value) if count >= distinctive else count


def bytes_ahead(secret: Secret, left: bytes, held: bytes) -> int:
    """How much of the secret is at the end of what has `left`, just ahead of what is `held`."""
    value, most = secret.value[:MAX_MEASURED_BYTES], 0
    for text, bits in (Form(value, 8), *encoded_forms(value)) if left else ():
        run = 0
        while run < len(left) and left[-run - 1 :] in text:
            run += 1
        while 0 < run < CHANCE_RUN and not (held and left[-run:] + held[:CHANCE_RUN] in text):
            run -= 1
        most = max(most, run * bits // 8)
    return most
