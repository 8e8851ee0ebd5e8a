"""Who showed a piece of text first: the agent, or a result."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence

import re2

from interlock.model.secret import Origin
from interlock.model.values import utf8

MAX_WRITTEN_BYTES = 256 * 1024
MAX_SHOWN_BYTES = 1024 * 1024
MAX_PASSAGES = 2048
SEPARATOR = b"\0"

_RULED_LINE = re2.compile(rb"[-=_*#~.+]{4,}")


def squeeze(text: bytes) -> bytes:
    """Layout is shared by unrelated texts, so a run of blanks or a ruled line counts as one byte."""
    squeezed: bytes = _RULED_LINE.sub(b"-", b" ".join(text.split()))
    return squeezed


def _both_ends(texts: Sequence[str], limit: int) -> str:
    joined = "\0".join(texts)
    return joined if len(joined) <= limit else f"{joined[: limit // 2]}\0{joined[-limit // 2 :]}"


class Passage:
    """The text of one result. It is encoded and squeezed only if someone asks."""

    __slots__ = ("_squeezed", "origin", "text", "untrusted")

    def __init__(self, text: str, origin: Origin, untrusted: bool) -> None:
        self.text = text
        self.origin = origin
        self.untrusted = untrusted
        self._squeezed: bytes | None = None

    @property
    def squeezed(self) -> bytes:
        if self._squeezed is None:
            self._squeezed = squeeze(utf8(self.text))
        return self._squeezed


class History:
    """The latest text in each direction. One message may fill at most half of its side."""

    def __init__(self) -> None:
        self._shown: deque[Passage] = deque()
        self._shown_size = 0
        # One flat buffer, because it is searched for every new secret.
        self._written = bytearray()
        self._written_starts: list[int] = []
        self._written_events: list[int] = []
        self._written_squeezed: dict[int, bytes] = {}

    def note_shown(self, texts: Sequence[str], origin: Origin, *, untrusted: bool) -> None:
        passage = Passage(_both_ends(list(dict.fromkeys(texts)), MAX_SHOWN_BYTES // 2), origin, untrusted)
        self._shown.append(passage)
        self._shown_size += len(passage.text)
        while self._shown_size > MAX_SHOWN_BYTES or len(self._shown) > MAX_PASSAGES:
            self._shown_size -= len(self._shown.popleft().text)

    def note_written(self, texts: Sequence[str], event: int) -> None:
        self._written_starts.append(len(self._written))
        self._written_events.append(event)
        self._written += utf8(_both_ends(texts, MAX_WRITTEN_BYTES // 2))
        self._written += SEPARATOR
        if len(self._written) > MAX_WRITTEN_BYTES or len(self._written_starts) > MAX_PASSAGES:
            self._forget_oldest_writing()

    def _forget_oldest_writing(self) -> None:
        """Drop a quarter at a time, so that the copying is rare."""
        starts = self._written_starts
        by_size = bisect_right(starts, len(self._written) - MAX_WRITTEN_BYTES * 3 // 4)
        count = min(max(by_size, len(starts) - MAX_PASSAGES * 3 // 4), len(starts) - 1)
        cut = starts[count]
        for event in self._written_events[:count]:
            self._written_squeezed.pop(event, None)
        del self._written[:cut], self._written_events[:count]
        self._written_starts = [start - cut for start in starts[count:]]

    def agent_wrote_first(self, value: bytes) -> bool:
        position = self._written.find(value)
        if position < 0:
            return False
        event = self._written_events[bisect_right(self._written_starts, position) - 1]
        text = value.decode("utf-8", "replace")
        return not any(passage.origin.event < event and text in passage.text for passage in self._shown)

    def untrusted(self) -> Iterator[Passage]:
        return (passage for passage in self._shown if passage.untrusted)

    def written(self) -> Iterator[tuple[int, bytes]]:
        """Each remembered message of the agent's, squeezed, with its event number; oldest first."""
        ends = [*self._written_starts[1:], len(self._written)]
        for event, start, end in zip(self._written_events, self._written_starts, ends, strict=False):
            if event not in self._written_squeezed:
                self._written_squeezed[event] = squeeze(bytes(self._written[start:end]))
            yield event, self._written_squeezed[event]
