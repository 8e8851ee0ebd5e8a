"""Plaintext from TLS write calls, kept until the kernel has seen which socket its ciphertext goes to."""

from collections import OrderedDict

from interlock.sensor.loader import layout
from interlock.sensor.loader.layout import Record

MAX_WAITING_BYTES = 64 * 1024 * 1024
MAX_CONNECTIONS = 4096


class Plaintext:
    """`order` counts records, and so says which of two came first."""

    def __init__(self) -> None:
        self._writes: OrderedDict[tuple[int, int], list[tuple[int, bytearray]]] = OrderedDict()
        self._size = 0

    def add(self, record: Record, data: bytes, order: int) -> None:
        """What is dropped here shows later as ciphertext that nothing accounts for."""
        writes = self._writes.setdefault((record.pid, record.token), [])
        if writes and record.flags & layout.RECORD_CONTINUED:
            writes[-1][1].extend(data)
        else:
            writes.append((order, bytearray(data)))
        self._size += len(data)
        while self._size > MAX_WAITING_BYTES or len(self._writes) > MAX_CONNECTIONS:
            self._size -= sum(len(text) for _, text in self._writes.popitem(last=False)[1])

    def take(self, record: Record, opened_at: int) -> bytes:
        """What a sealed record's connection was given, on a socket first used at `opened_at`."""
        writes = self._writes.pop((record.pid, record.token), [])
        self._size -= sum(len(text) for _, text in writes)
        # Older ones were for a failed connection whose memory this one has inherited.
        texts = [text for order, text in writes if order > opened_at] or [text for _, text in writes[-1:]]
        # One write call may be made through another, and one that could not go ahead is made again.
        return b"".join(text for index, text in enumerate(texts) if not index or text != texts[index - 1])
