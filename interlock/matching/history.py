"""Who showed a piece of text first: the agent, or a result."""

from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from itertools import islice
from typing import Generic, TypeAlias, TypeVar

from interlock.model.secret import Origin
from interlock.model.shared import Shown, Tell, Written, tell_nobody
from interlock.model.values import utf8
from interlock.native import squeeze

BORDER = b"\xff"
"""Between texts. UTF-8 never holds it, so no match spans two of them."""

Label = TypeVar("Label")


class TextBuffer(Generic[Label]):
    """Texts end to end, so that one pass searches them all. Each keeps its number when older ones go."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.labels: list[Label] = []
        self.first = 0
        """The number of the oldest text that is kept."""
        self._starts: list[int] = []
        self._dropped_bytes = 0

    @property
    def end(self) -> int:
        """The number that the next text will get."""
        return self.first + len(self.labels)

    def append(self, label: Label, text: bytes) -> None:
        self.labels.append(label)
        self._starts.append(self._dropped_bytes + len(self.data))
        self.data += text + BORDER

    def number_at(self, position: int) -> int:
        return self.first + bisect_right(self._starts, self._dropped_bytes + position) - 1

    def label_at(self, position: int) -> Label:
        return self.labels[self.number_at(position) - self.first]

    def since(self, number: int) -> list[tuple[Label, bytes]]:
        texts = bytes(self.data[self._position_of(number) :]).split(BORDER)
        return list(zip(self.labels[number - self.first :], texts, strict=False))

    def drop_before(self, number: int) -> None:
        count, size = number - self.first, self._position_of(number)
        del self.data[:size], self.labels[:count], self._starts[:count]
        self.first, self._dropped_bytes = number, self._dropped_bytes + size

    def _position_of(self, number: int) -> int:
        return (
            self._starts[number - self.first] - self._dropped_bytes if number < self.end else len(self.data)
        )


MAX_WRITTEN_BYTES = 256 * 1024
MAX_SHOWN_BYTES = 1024 * 1024
MAX_PASSAGES = 2048
SEPARATOR = b"\0"
"""Between the strings of one message."""
_LONGEST_WRITTEN, _LONGEST_SHOWN = MAX_WRITTEN_BYTES // 2, MAX_SHOWN_BYTES // 2

_Passage: TypeAlias = tuple[str, Origin, bool, float]
"""A result's text, where it came from, whether it is untrusted, and its position."""


def _both_ends(text: str, limit: int) -> str:
    return f"{text[: limit // 2]}\0{text[-limit // 2 :]}"


class History:
    """The latest text in each direction. One message may fill at most half of its side.

    Text is squeezed only once someone asks for it, which is when all three legs are lit.

    A text's position orders it among the rest. It is its event's number, or for the text of another member of
    the scope, a fraction between two such numbers.
    """

    def __init__(self, tell: Tell = tell_nobody) -> None:
        self._tell = tell
        self._heard: deque[tuple[float, float]] = deque(maxlen=2 * MAX_PASSAGES)
        """The time and position of other members' texts."""
        self._only_sent: set[float] = set()
        """The positions of their calls that wrote no file."""
        self._shown: deque[_Passage] = deque()
        self._shown_size = self._first_shown = 0
        self._written: TextBuffer[float] = TextBuffer()
        self._untrusted_squeezed: TextBuffer[Origin] = TextBuffer()
        self._written_squeezed: TextBuffer[float] = TextBuffer()

    def note_shown(self, texts: Sequence[str], origin: Origin, untrusted: bool) -> None:
        text = "\0".join(dict.fromkeys(texts))
        if len(text) > _LONGEST_SHOWN:
            text = _both_ends(text, _LONGEST_SHOWN)
        self._tell(Shown(origin, text, untrusted))
        self._keep_shown(text, origin, untrusted, origin.event)

    def hear(self, entry: Shown | Written, position: float) -> None:
        self._heard.append((entry.origin.t, position))
        if isinstance(entry, Shown):
            self._keep_shown(entry.text, entry.origin, entry.untrusted, position)
            return
        self.note_written([entry.text], position)
        if not entry.saved:
            self._only_sent.add(position)
            if len(self._only_sent) > 2 * MAX_PASSAGES:
                self._only_sent.intersection_update(self._written.labels)

    def expire(self, before: float) -> None:
        """Drop the texts that other members had before this time."""
        last = 0.0
        while self._heard and self._heard[0][0] < before:
            last = self._heard.popleft()[1]
        if not last:
            return
        self._shown = deque(passage for passage in self._shown if passage[3] > last or passage[3] % 1 == 0)
        self._shown_size, self._first_shown = sum(len(passage[0]) for passage in self._shown), 0
        written = self._written.since(self._written.first)
        self._written, self._untrusted_squeezed, self._written_squeezed = (
            TextBuffer(),
            TextBuffer(),
            TextBuffer(),
        )
        for position, text in written:
            if position > last or position % 1 == 0:
                self._written.append(position, text)

    def _keep_shown(self, text: str, origin: Origin, untrusted: bool, position: float) -> None:
        shown = self._shown
        shown.append((text, origin, untrusted, position))
        self._shown_size += len(text)
        while self._shown_size > MAX_SHOWN_BYTES or len(shown) > MAX_PASSAGES:
            self._shown_size -= len(shown.popleft()[0])
            self._first_shown += 1

    def note_written(self, texts: Sequence[str], position: float) -> str:
        """Gives the text as it is kept."""
        text, written = "\0".join(texts), self._written
        if len(text) > _LONGEST_WRITTEN:
            text = _both_ends(text, _LONGEST_WRITTEN)
        written.append(position, utf8(text))
        if len(written.data) > MAX_WRITTEN_BYTES or len(written.labels) > MAX_PASSAGES:
            # A quarter at a time, so that this is rare.
            by_size = written.number_at(len(written.data) - MAX_WRITTEN_BYTES * 3 // 4) + 1
            written.drop_before(min(max(by_size, written.end - MAX_PASSAGES * 3 // 4), written.end - 1))
        return text

    def agent_wrote_first(self, value: bytes) -> bool:
        """Another member's call counts only if it wrote a file. Else it may be another agent's leak."""
        written, at = self._written, self._written.data.find(value)
        while at >= 0 and written.label_at(at) in self._only_sent:
            at = written.data.find(value, written.data.find(BORDER, at) + 1)
        if at < 0 or BORDER in value:
            return False
        wrote_at, text = written.label_at(at), value.decode("utf-8", "replace")
        return not any(position < wrote_at and text in shown for shown, _, _, position in self._shown)

    def was_shown(self, value: bytes) -> bool:
        text = value.decode("utf-8", "replace")
        return any(text in shown for shown, *_ in self._shown)

    def untrusted(self) -> TextBuffer[Origin]:
        """The remembered results, squeezed. Those that are trusted stand empty."""
        buffer = self._untrusted_squeezed
        buffer.drop_before(self._first_shown)
        fresh = list(islice(reversed(self._shown), len(self._shown) - len(buffer.labels)))
        for text, origin, untrusted, _ in reversed(fresh):
            buffer.append(origin, squeeze(utf8(text)) if untrusted else b"")
        return buffer

    def position_of(self, offset: int) -> float:
        """Of the result at this offset in `untrusted()`."""
        return self._shown[self._untrusted_squeezed.number_at(offset) - self._first_shown][3]

    def written(self) -> TextBuffer[float]:
        """The agent's remembered messages, squeezed, each under its position."""
        buffer = self._written_squeezed
        buffer.drop_before(self._written.first)
        for event, text in self._written.since(buffer.end):
            buffer.append(event, squeeze(text))
        return buffer
