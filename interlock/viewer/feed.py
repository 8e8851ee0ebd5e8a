"""What a page is told: numbered batches, and one state that each new state replaces.

Any thread may write. All clients read the same copy, each at its own pace, so a slow one costs no memory.
"""

import secrets
import threading
from collections.abc import Iterator

import msgspec
from msgspec import Struct


class Message(Struct, frozen=True):
    event: str
    data: bytes
    id: str = ""


class Feed:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.restart()

    def restart(self) -> None:
        """Forget everything, and have every page do the same."""
        with self._lock:
            self._epoch = secrets.token_hex(4)
            self._batches: dict[int, bytes] = {}
            self._last = 0
            self._state = b""

    def add(self, batch: bytes) -> int:
        with self._lock:
            self._last += 1
            self._batches[self._last] = batch
            return self._last

    def drop(self, number: int) -> None:
        with self._lock:
            del self._batches[number]

    def set_state(self, state: object) -> None:
        self._state = msgspec.json.encode(state)

    def read(self, last_id: str = "") -> Iterator[Message | None]:
        """All that came after the message `last_id`, and None whenever there is no more for now."""
        epoch, _, digits = last_id.partition("-")
        position = int(digits) if digits.isdecimal() and len(digits) < 19 else 0
        told = b""
        while True:
            message = None
            with self._lock:
                if epoch != self._epoch or position > self._last:
                    epoch, position, told = self._epoch, 0, b""
                    message = Message("reset", b"{}", f"{epoch}-0")
                while message is None and position < self._last:
                    position += 1
                    if batch := self._batches.get(position):
                        message = Message("batch", batch, f"{epoch}-{position}")
                if message is None and told != self._state:
                    told = self._state
                    message = Message("state", told)
            yield message
