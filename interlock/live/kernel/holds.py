"""Let go of what the engine has found harmless."""

import asyncio

from interlock.live.kernel.link import Link
from interlock.live.kernel.records import packed
from interlock.live.kernel.unfinished import Unfinished
from interlock.live.kernel.windows import LONG, SHORT
from interlock.sensor import layout
from interlock.sensor.layout import Record

UNFINISHED_SECONDS = 3.0


class Hold:
    """One stream's held bytes. While they end in the middle of a secret, they wait a little for the rest."""

    def __init__(self, link: Link, unfinished: Unfinished, tail: bytes = b"") -> None:
        self.tail = tail
        self.waiting = 0
        """Bytes that were judged and are still held."""
        self._link = link
        self._unfinished = unfinished
        self._timer: asyncio.TimerHandle | None = None

    def judged(self, record: Record, payload: bytes) -> None:
        self.tail = (self.tail + payload[-LONG:])[-LONG:]
        if not record.flags & layout.RECORD_HELD:
            return
        self.cancel()
        # Drips over several sockets may overtake each other, so a shorter run of them is enough.
        if (self.tail[-SHORT:] if len(payload) < SHORT else self.tail) not in self._unfinished:
            self._release(record)
        elif record.protocol == layout.PROTOCOL_TCP:
            self.waiting += len(payload)
            self._timer = asyncio.get_running_loop().call_later(UNFINISHED_SECONDS, self._release, record)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _release(self, record: Record) -> None:
        self.waiting = 0
        self._link.tell("release", packed(record))
