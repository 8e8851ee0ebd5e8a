"""Messages on their way to one HTTP response."""

import asyncio
import contextlib
from collections import deque

from aiohttp import web

from interlock.model.values import Json
from interlock.wire.mcp import codec
from interlock.wire.mcp.calls import Outlet

MAX_UNREAD_BYTES = 16 * 1024 * 1024
KEEP_ALIVE_SECONDS = 15.0
_EVENT_STREAM_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache",
    "X-Accel-Buffering": "no",
}


class Outbox:
    """A `Stream`. One whose reader has fallen too far behind is cut off."""

    def __init__(self, elsewhere: Outlet = lambda _: None, *, streams: bool = True) -> None:
        """`elsewhere` takes all but the answer when this response is no stream, or is over."""
        self.streams = streams
        self._elsewhere = elsewhere
        self.ended = self.overflowed = False
        self.answer: Json = None
        self.waiting: deque[bytes] = deque()
        self._size = 0
        self._changed = asyncio.Event()

    def send(self, message: Json) -> None:
        if isinstance(message, list) or "method" not in message:
            self.answer = message
        elif self.ended or not self.streams:
            self._elsewhere(message)
        elif self._size > MAX_UNREAD_BYTES:
            self.overflowed = True
            self.end()
        else:
            self.waiting.append(codec.encode(message)[0])
            self._size += len(self.waiting[-1])
            self._changed.set()

    def end(self) -> None:
        self.ended = True
        self._changed.set()

    def take_over(self, other: "Outbox") -> None:
        """Carry on with what `other` has not sent, and end it."""
        self.waiting, self._size, other.waiting = other.waiting, other._size, deque()
        other.end()

    async def wait(self) -> bool:
        """Returns whether there is something to send, or an end. A stream waits only so long."""
        if not (self.waiting or self.ended):
            self._changed.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(KEEP_ALIVE_SECONDS if self.streams else None):
                    await self._changed.wait()
        return bool(self.waiting) or self.ended

    async def stream_to(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers=_EVENT_STREAM_HEADERS)
        with contextlib.suppress(ConnectionError):
            await response.prepare(request)
            while self.waiting or not self.ended:
                if not await self.wait():
                    await response.write(b": keep-alive\n\n")
                elif self.waiting:
                    data = self.waiting.popleft()
                    self._size -= len(data)
                    await response.write(_event(data))
            if self.answer is not None:
                await response.write(_event(codec.encode(self.answer)[0]))
        return response


def _event(data: bytes) -> bytes:
    return b"event: message\ndata: %b\n\n" % data
