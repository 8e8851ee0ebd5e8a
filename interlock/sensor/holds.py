"""Let go of what the engine has found harmless."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from interlock.engine.sockets.connections import UNFINISHED_SECONDS
from interlock.native.windows import LONG, SHORT
from interlock.sensor.link import Link
from interlock.sensor.loader import layout
from interlock.sensor.loader.layout import Record
from interlock.sensor.records import packed
from interlock.sensor.unfinished import Unfinished


class Holding(NamedTuple):
    """What all of one tree's holds need."""

    link: Link
    unfinished: Unfinished
    flush: Callable[[], Awaitable[None]]
    """Returns once all that has been sent so far has been judged."""


class Hold:
    """One stream's held bytes. While they end in the middle of a secret, they wait a little for the rest."""

    def __init__(self, holding: Holding, tail: bytes = b"") -> None:
        self.tail = tail
        self.waiting = 0
        """Bytes that were judged and are still held."""
        self._holding = holding
        self._timer: asyncio.Task[None] | None = None

    def judged(self, record: Record, payload: bytes) -> None:
        self.tail = (self.tail + payload[-LONG:])[-LONG:]
        if not record.flags & layout.RECORD_HELD:
            return
        self.cancel()
        # Drips over several sockets may overtake each other, so a shorter run of them is enough.
        if (self.tail[-SHORT:] if len(payload) < SHORT else self.tail) not in self._holding.unfinished:
            self._release(record)
        elif record.protocol == layout.PROTOCOL_TCP:
            self.waiting += len(payload)
            self._timer = asyncio.create_task(self._release_later(record))

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    async def _release_later(self, record: Record) -> None:
        await asyncio.sleep(UNFINISHED_SECONDS)
        # The rest may have come in time, and only Interlock be late.
        await self._holding.flush()
        self._release(record)

    def _release(self, record: Record) -> None:
        self.waiting = 0
        self._holding.link.tell("release", packed(record))
