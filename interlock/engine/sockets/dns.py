"""DNS messages, and the data that queries can spell out in their labels."""

import ipaddress
import re
import struct
from collections import deque

from interlock.model.capped import CappedMap

MAX_DOMAINS = 256
MAX_QUERIES = 48
MAX_ANSWERS = 64
MAX_LABEL = 63
MAX_NAME = 1024
"""Four times what a resolver takes, because the listener need not be one."""

Labels = tuple[bytes, ...]
_HEADER = struct.Struct("!2xHHH4x")
_IS_RESPONSE, _OPERATION, _POINTER = 0x8000, 0x7800, 0xC0
_ADDRESS_SIZES = {1: 4, 28: 16}
_COUNTER = re.compile(rb"^[a-z]?\d{1,4}(?:[-_]|$)")


def _question(message: bytes) -> tuple[Labels, int] | None:
    """The first question's labels, and where it ends."""
    labels, at = [], _HEADER.size
    while at < min(len(message), MAX_NAME) and 0 < message[at] <= MAX_LABEL:
        labels.append(message[at + 1 : at + 1 + message[at]])
        at += 1 + message[at]
    if not labels or at + 5 > len(message) or message[at]:
        return None
    return tuple(labels), at + 5


def name_of(labels: Labels) -> str:
    return b".".join(labels).decode("ascii", "replace").lower()


def read_queries(payload: bytes, *, stream: bool) -> list[Labels]:
    """On a stream each message follows its length, which may have gone ahead in a write of its own."""
    messages: list[bytes] = []
    at = 0
    while stream and at + 2 < len(payload) and len(messages) < MAX_QUERIES:
        end = at + 2 + int.from_bytes(payload[at : at + 2])
        if end > len(payload) or end - at < _HEADER.size:
            break
        messages.append(payload[at + 2 : end])
        at = end
    found = []
    for message in messages if at == len(payload) else [payload]:
        if len(message) > _HEADER.size:
            flags, questions, answers = _HEADER.unpack_from(message)
            is_query = not flags & (_IS_RESPONSE | _OPERATION) and questions == 1 and not answers
            if is_query and (question := _question(message)):
                found.append(question[0])
    return found


def read_answer(message: bytes) -> tuple[str, tuple[str, ...]] | None:
    """The name that was asked for, and the addresses that it leads to through any aliases."""
    if len(message) <= _HEADER.size:
        return None
    flags, questions, answers = _HEADER.unpack_from(message)
    if not flags & _IS_RESPONSE or questions != 1 or not (question := _question(message)):
        return None
    (labels, at), addresses = question, []
    for _ in range(min(answers, MAX_ANSWERS)):
        while at < len(message) and 0 < message[at] < _POINTER:
            at += 1 + message[at]
        at += 2 if message[at : at + 1] != b"\0" else 1
        if at + 10 > len(message):
            break
        kind, size = struct.unpack_from("!H6xH", message, at)
        data, at = message[at + 10 : at + 10 + size], at + 10 + size
        if len(data) == size == _ADDRESS_SIZES.get(kind):
            addresses.append(str(ipaddress.ip_address(data)))
    return (name_of(labels), tuple(addresses)) if addresses else None


class Spelling:
    """The latest queries under one domain."""

    def __init__(self) -> None:
        self._queries: deque[Labels] = deque(maxlen=MAX_QUERIES)
        self._left: set[Labels] = set()

    def add(self, labels: Labels, *, left: bool) -> None:
        # A resolver asks for each name at least twice: A and AAAA, and again on a timeout.
        if labels not in self._queries:
            self._queries.append(labels)
        self._left = {query for query in self._queries if query in self._left or (left and query == labels)}

    def texts(self) -> list[str]:
        """The last name without its dots, and the parts that change from name to name, joined."""
        texts = [b"".join(self._queries[-1])]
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
