"""Back-pressure, and work done in order without a task for each piece."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Generator
from typing import Any

from interlock.wire.mcp.jobs import Jobs

MAX_QUEUED_MESSAGES = 16

Step = Coroutine[Any, Any, None]


class Brake:
    """Stops a source of messages for as long as anybody holds it."""

    def __init__(self) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self.released = asyncio.Event()
        self.released.set()
        self._holders: set[object] = set()

    def set(self, holder: object, held: bool) -> None:
        (self._holders.add if held else self._holders.discard)(holder)
        if bool(self._holders) == self.released.is_set():
            (self.released.clear if self._holders else self.released.set)()
            self.on_change()


class _Rest(Awaitable[None]):
    """What is left of a coroutine that was run by hand until it first had to wait."""

    def __init__(self, step: Step, waiting_for: object) -> None:
        self._step = step
        self._waiting_for = waiting_for

    def __await__(self) -> Generator[Any, None, None]:
        waiting_for = self._waiting_for
        try:
            while True:
                try:
                    yield waiting_for
                except BaseException as error:
                    waiting_for = self._step.throw(error)
                else:
                    waiting_for = self._step.send(None)
        except StopIteration:
            return


class Lane:
    """Runs steps one after another. A step that never waits is done before `run` returns."""

    def __init__(self, jobs: Jobs, source: Brake | None = None) -> None:
        self.busy = False
        self._jobs = jobs
        self._source = source
        self._queue: deque[Step] = deque()

    def run(self, step: Step) -> None:
        if self.busy:
            self._queue.append(step)
            if self._source and len(self._queue) > MAX_QUEUED_MESSAGES:
                self._source.set(self, True)
            return
        self.busy = True
        try:
            rest: Awaitable[None] | None = _Rest(step, step.send(None))
        except StopIteration:
            rest = None
        except BaseException:
            self.busy = False
            raise
        if rest or self._queue:
            self._jobs.start(self._drain(rest))
        else:
            self.busy = False

    async def _drain(self, rest: Awaitable[None] | None) -> None:
        try:
            if rest:
                await rest
            while self._queue:
                await self._queue.popleft()
        finally:
            self.busy = False
            while self._queue:
                self._queue.popleft().close()
            if self._source:
                self._source.set(self, False)
