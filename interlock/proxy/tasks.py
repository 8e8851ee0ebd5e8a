"""The proxy's asyncio tools: sets of tasks, awaitable requests, backpressure, and work done in order."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Generator, Sequence
from typing import Any, TypeVar

from interlock.model.values import JsonObject
from interlock.wire.mcp import messages
from interlock.wire.mcp.calls import Outlet, RpcCall

MAX_QUEUED_MESSAGES = 16

T = TypeVar("T")
Step = Coroutine[Any, Any, None]


class TaskSet:
    """Background work that ends with its owner."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        task = asyncio.get_running_loop().create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    def serve(self, call: RpcCall, work: Coroutine[Any, Any, JsonObject | None]) -> None:
        """Answer `call` with what `work` returns. None means that `work` handed it on."""

        def finish(task: "asyncio.Task[JsonObject | None]") -> None:
            if task.cancelled():
                return
            if error := task.exception():
                call.answer(messages.internal_error(error))
            elif response := task.result():
                call.relay(response)

        task = self.start(work)
        task.add_done_callback(finish)
        call.on_cancel = lambda _: task.cancel()

    async def finish(self, patience: float = 0) -> None:
        """Cancel whatever still runs after `patience` seconds."""
        if self._running and patience:
            await asyncio.wait(self._running, timeout=patience)
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running)


def exchange(
    submit: Callable[[RpcCall], None],
    message: JsonObject,
    parent: RpcCall | None = None,
    news: Outlet | None = None,
) -> "asyncio.Future[JsonObject]":
    """Make a request now, for a response later. Cancelling the future cancels the request."""
    response: asyncio.Future[JsonObject] = asyncio.get_running_loop().create_future()

    def receive(reply: JsonObject) -> None:
        if "method" not in reply:
            if not response.done():
                response.set_result(reply)
        elif news:
            news(reply)

    call = RpcCall(message, receive, parent)
    # The specification forbids cancelling a handshake.
    silent = message["method"] in ("initialize", messages.DISCOVER)
    response.add_done_callback(
        lambda _: call.cancel(None if silent else messages.notification(messages.CANCELLED))
    )
    submit(call)
    return response


async def wait_for_most(responses: "Sequence[asyncio.Future[JsonObject]]", patience: float) -> None:
    """Wait for every response, but no more than `patience` seconds beyond the first good one."""
    pending = set(responses)
    while pending:
        done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
        if pending and any("result" in response.result() for response in done):
            await asyncio.wait(pending, timeout=patience)
            return


class Backpressure:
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


class SerialQueue:
    """Runs steps one after another. A step that never waits is done before `run` returns.

    Most decisions need no waiting, and a task for each would cost every message a turn of the event loop. So
    a step is started by hand, and gets a task only if it does wait. Later steps then queue behind it.
    """

    def __init__(self, tasks: TaskSet, source: Backpressure | None = None) -> None:
        self.busy = False
        self._tasks = tasks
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
            self._tasks.start(self._drain(rest))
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
