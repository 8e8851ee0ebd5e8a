"""Texts end to end in one buffer, so that one pass searches them all."""

from bisect import bisect_right
from typing import Generic, TypeVar

BORDER = b"\xff"
"""Between texts. UTF-8 never holds it, so no match spans two of them."""

Label = TypeVar("Label")


class Reel(Generic[Label]):
    """Texts are numbered from 0, and keep their numbers when older ones are dropped."""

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
