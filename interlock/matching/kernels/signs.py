"""Finds many short patterns of byte classes in one pass.

Kinds below FIRST_MAGIC are signs of text. They count only inside text, and neighbours of one kind form a
cluster. The rest are the magic numbers of containers, which are reported one by one.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TypeAlias

FIRST_MAGIC = 64
CLUSTER_GAP = 192
TEXT_SIDE = 32
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x1f\x7f\xc0\xc1\xf5\xf7-\xf9\xfd-\xff]")
"""Bytes that UTF-8 text never holds, and Latin-1 text seldom."""

Sign: TypeAlias = tuple[int, tuple[bytes, ...]]
"""A kind, and the bytes allowed at each of up to eight positions."""


class Signs:
    def __init__(self, signs: tuple[Sign, ...]) -> None:
        self._signs = signs

    @cached_property
    def _any(self) -> re.Pattern[bytes]:
        patterns = (b"".join(b"[%s]" % re.escape(members) for members in sign[1]) for sign in self._signs)
        return re.compile(b"(?=%s)" % b"|".join(patterns))

    def starts(self, data: bytes) -> Iterator[int]:
        return (match.start() for match in self._any.finditer(data))

    def kinds_at(self, data: bytes, at: int) -> list[int]:
        head = data[at : at + 8]
        return [
            kind
            for kind, classes in self._signs
            if head[0] in classes[0]
            and len(head) >= len(classes)
            and all(map(bytes.__contains__, classes, head))
        ]


class SignFinder:
    def __init__(self, signs: tuple[Sign, ...], /) -> None:
        self._signs = Signs(signs)

    def clusters(self, data: bytes, /) -> list[tuple[int, int, int]]:
        """Each cluster's kind, and where its first and last sign start."""
        clusters: list[tuple[int, int, int]] = []
        latest: dict[int, int] = {}
        for at in self._signs.starts(data):
            binary = _CONTROL.search(data, max(0, at - TEXT_SIDE), at) and _CONTROL.search(
                data, at, at + TEXT_SIDE
            )
            for kind in self._signs.kinds_at(data, at):
                if kind >= FIRST_MAGIC:
                    clusters.append((kind, at, at))
                elif binary:
                    continue
                elif kind in latest and at - clusters[latest[kind]][2] <= CLUSTER_GAP:
                    clusters[latest[kind]] = kind, clusters[latest[kind]][1], at
                else:
                    latest[kind] = len(clusters)
                    clusters.append((kind, at, at))
        return clusters
