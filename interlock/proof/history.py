"""Who showed a piece of text first: the agent, or a result."""

from collections import deque
from collections.abc import Sequence
from itertools import islice
from typing import TypeAlias

from interlock.model.secret import Origin
from interlock.model.values import utf8
from interlock.proof.kernels import squeeze
from interlock.proof.reel import BORDER, Reel

MAX_WRITTEN_BYTES = 256 * 1024
MAX_SHOWN_BYTES = 1024 * 1024
MAX_PASSAGES = 2048
SEPARATOR = b"\0"
"""Between the strings of one message."""
_LONGEST_WRITTEN, _LONGEST_SHOWN = MAX_WRITTEN_BYTES // 2, MAX_SHOWN_BYTES // 2

_Passage: TypeAlias = tuple[str, Origin, bool]
"""A result's text, where it came from, and whether it is untrusted."""


def _both_ends(text: str, limit: int) -> str:
    return f"{text[: limit // 2]}\0{text[-limit // 2 :]}"


class History:
    """The latest text in each direction. One message may fill at most half of its side.

    Text is squeezed only once someone asks for it, which is when all three legs are lit.
    """

    def __init__(self) -> None:
        self._shown: deque[_Passage] = deque()
        self._shown_size = self._first_shown = 0
        self._written: Reel[int] = Reel()
        self._untrusted_squeezed: Reel[Origin] = Reel()
        self._written_squeezed: Reel[int] = Reel()

    def note_shown(self, texts: Sequence[str], origin: Origin, untrusted: bool) -> None:
        text, shown = "\0".join(dict.fromkeys(texts)), self._shown
        if len(text) > _LONGEST_SHOWN:
            text = _both_ends(text, _LONGEST_SHOWN)
        shown.append((text, origin, untrusted))
        self._shown_size += len(text)
        while self._shown_size > MAX_SHOWN_BYTES or len(shown) > MAX_PASSAGES:
            self._shown_size -= len(shown.popleft()[0])
            self._first_shown += 1

    def note_written(self, texts: Sequence[str], event: int) -> None:
        text, written = "\0".join(texts), self._written
        written.append(
            event, utf8(text if len(text) <= _LONGEST_WRITTEN else _both_ends(text, _LONGEST_WRITTEN))
        )
        if len(written.data) > MAX_WRITTEN_BYTES or len(written.labels) > MAX_PASSAGES:
            # A quarter at a time, so that this is rare.
            by_size = written.number_at(len(written.data) - MAX_WRITTEN_BYTES * 3 // 4) + 1
            written.drop_before(min(max(by_size, written.end - MAX_PASSAGES * 3 // 4), written.end - 1))

    def agent_wrote_first(self, value: bytes) -> bool:
        position = self._written.data.find(value)
        if position < 0 or BORDER in value:
            return False
        event, text = self._written.label_at(position), value.decode("utf-8", "replace")
        return not any(origin.event < event and text in shown for shown, origin, _ in self._shown)

    def was_shown(self, value: bytes) -> bool:
        text = value.decode("utf-8", "replace")
        return any(text in shown for shown, _, _ in self._shown)

    def untrusted(self) -> Reel[Origin]:
        """The remembered results, squeezed. Those that are trusted stand empty."""
        reel = self._untrusted_squeezed
        reel.drop_before(self._first_shown)
        fresh = list(islice(reversed(self._shown), len(self._shown) - len(reel.labels)))
        for text, origin, untrusted in reversed(fresh):
            reel.append(origin, squeeze(utf8(text)) if untrusted else b"")
        return reel

    def written(self) -> Reel[int]:
        """The agent's remembered messages, squeezed, each under its event's number."""
        reel = self._written_squeezed
        reel.drop_before(self._written.first)
        for event, text in self._written.since(reel.end):
            reel.append(event, squeeze(text))
        return reel
