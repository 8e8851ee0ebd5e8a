"""The held secrets, and the search for runs that a text shares with them.

A secret that spells binary data may leave as that data: a hex key as raw bytes, a PEM body as DER. Decoding
keeps only text, so the index holds such respellings beside the secret.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from interlock.model.secret import Secret
from interlock.native import GramIndex
from interlock.native.message import Finders
from interlock.native.search import Match
from interlock.native.text import ALNUM, EVERY_BYTE, all_but, between

MIN_BYTES = 12
"""Of the binary data, in a row. They stand for at least 16 bytes of the secret."""
_HEX = re.compile(rb"(?:[0-9a-f]{2}){16,}|(?:[0-9A-F]{2}){16,}")
_BASE64 = re.compile(rb"[A-Za-z0-9+/]{24,}")


class Respelling(NamedTuple):
    chain: tuple[str, ...]
    value: bytes
    start: int
    """Where in the secret it begins."""
    per_byte: float
    """How many of its own symbols spell one byte of the binary data."""
    spread: float
    """How many of the secret's do."""


def _respellings(secret: Secret) -> Iterator[Respelling]:
    value = secret.value
    is_base64 = value.endswith(b"=") or b"PRIVATE KEY" in value[:64]
    for start, end in secret.spans:
        if _HEX.fullmatch(value, start, end):
            raw = bytes.fromhex(value[start:end].decode())
            yield Respelling(("raw_bytes",), raw, start, 1, 2)
            for skip in range(3):  # each place that it may have in a group of base64
                yield Respelling(("base64", "raw_bytes"), b64encode(raw[skip:]), start + 2 * skip, 4 / 3, 2)
        elif is_base64:
            for run in _BASE64.finditer(value, start, end):
                # A span does not say where in a group it starts.
                for first in range(run.start(), run.start() + 4):
                    raw = b64decode(value[first : run.end() - (run.end() - first) % 4])
                    yield Respelling(("raw_bytes",), raw, first, 1, 4 / 3)
                    yield Respelling(("hex", "raw_bytes"), raw.hex().encode(), first, 2, 4 / 3)


PIECE = 8
PROOF = 16
LINE_BREAKS = b"\0\r\n"


class View(IntEnum):
    """Which bytes a search compares."""

    ALNUM = 0
    """Letters and digits, so separators and invisible characters change nothing."""
    EXACT = 1
    """Punctuation too, for the pieces of a secret that have too few letters."""
    TEXT = 2
    """Wholly tainted text: letters of any script."""
    SHORT = 3
    """Half of a short secret is less than a piece. Only drips are searched for that."""


KEPT = (ALNUM, all_but(LINE_BREAKS), ALNUM + between(0x80, 0xFF), all_but(LINE_BREAKS))
Found: TypeAlias = tuple[View, Match]


def searched_range(secret: Secret) -> tuple[int, int]:
    """From the first distinctive byte to the last; the whole value if that is less than a piece."""
    spans = secret.spans
    start, end = spans[0] if len(spans) == 1 else (min(spans)[0], max(end for _, end in spans))
    return (start, end) if end - start >= PIECE else (0, len(secret.value))


def _ordered(view: View, matches: list[Match]) -> list[Found]:
    """Runs that differ only in the punctuation that touches them come together."""
    runs: dict[tuple[int, int, int, int, bytes], list[Found]] = {}
    for match in sorted(matches):
        runs.setdefault((*match[:4], match[5]), []).append((view, match))
    return [found for run in runs.values() for found in run]


class SecretIndex:
    def __init__(self) -> None:
        self._views: dict[View, GramIndex] = {}
        self._searched: list[View] = []
        self.finders: Finders = []
        """One for each view that every text is searched in."""
        self._slots: dict[int, int] = {}
        self._free: list[int] = []
        self.held: dict[int, tuple[int, Secret]] = {}
        """By slot: the secret's id and the secret."""
        self.respelt: dict[int, tuple[int, Respelling]] = {}
        """The slots that hold another spelling of a secret."""
        self._respelt_slots: dict[int, list[int]] = {}

    def add(self, secret_id: int, secret: Secret) -> None:
        """The id must not be held already."""
        if not secret.spans:
            return
        slot = self._slots[secret_id] = self._new_slot()
        self.held[slot] = secret_id, secret
        start, end = searched_range(secret)
        value = secret.value[start:end]
        if secret.whole_text:
            self._view(View.TEXT).add(slot, value)
            return
        self._view(View.ALNUM).add(slot, value)
        if not value.isalnum() and value.translate(None, ALNUM + LINE_BREAKS):
            self._view(View.EXACT).add(slot, value)
        if len(value) < PROOF:
            self._view(View.SHORT).add(slot, value)
        for respelling in _respellings(secret):
            slot = self._new_slot()
            self.respelt[slot] = secret_id, respelling
            self._respelt_slots.setdefault(secret_id, []).append(slot)
            self._view(View.EXACT if respelling.per_byte == 1 else View.ALNUM).add(slot, respelling.value)

    def remove(self, secret_id: int) -> None:
        if secret_id not in self._slots:
            return
        for slot in (self._slots.pop(secret_id), *self._respelt_slots.pop(secret_id, ())):
            for index in self._views.values():
                index.remove(slot)
            self.held.pop(slot, None)
            self.respelt.pop(slot, None)
            self._free.append(slot)

    def _new_slot(self) -> int:
        return self._free.pop() if self._free else len(self.held) + len(self.respelt)

    def secret(self, secret_id: int) -> Secret | None:
        return self.held[self._slots[secret_id]][1] if secret_id in self._slots else None

    def search(self, data: bytes) -> list[Found]:
        found: list[Found] = []
        for find in self.finders:
            if matches := find(data):
                found += _ordered(self._searched[self.finders.index(find)], matches)
        return found

    def search_drips(self, data: bytes) -> list[Found]:
        found = self.search(data)
        if View.SHORT in self._views:
            found += [(View.SHORT, match) for match in sorted(self._views[View.SHORT].find(data))]
        return found

    def _view(self, view: View) -> GramIndex:
        if view not in self._views:
            anchors = all_but(ALNUM) if view is View.EXACT else EVERY_BYTE
            gram, stride, shortest = {View.TEXT: (16, 8, 23), View.SHORT: (5, 1, 5)}.get(
                view, (PIECE - 1, 1, PIECE)
            )
            self._views[view] = GramIndex(KEPT[view], anchors, gram, stride, shortest)
            if view is not View.SHORT:
                self._searched.append(view)
                self.finders.append(self._views[view].find)
        return self._views[view]
