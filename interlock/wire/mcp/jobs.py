"""Background work that ends with its owner."""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import Any, TypeVar

from interlock.model.values import JsonObject
from interlock.wire.mcp import messages
from interlock.wire.mcp.calls import Call

T = TypeVar("T")


def internal_error(error: BaseException) -> JsonObject:
    """Names the kind of fault only: an exception's text may quote a message."""
    return messages.failure(
        messages.INTERNAL_ERROR, f"Interlock failed on this message ({type(error).__name__})."
    )


class Jobs:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        task = asyncio.get_running_loop().create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    def serve(self, call: Call, work: Coroutine[Any, Any, JsonObject | None]) -> None:
        """Answer `call` with what `work` returns. None means that `work` handed it on."""

        def finish(task: "asyncio.Task[JsonObject | None]") -> None:
            if task.cancelled():
                return
            if error := task.exception():
                call.answer(internal_error(error))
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


async def wait_for_most(responses: "Sequence[asyncio.Future[JsonObject]]", patience: float) -> None:
    """Wait for every response, but no more than `patience` seconds beyond the first good one."""
    pending = set(responses)
    while pending:
        done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
        if pending and any("result" in response.result() for response in done):
            await asyncio.wait(pending, timeout=patience)
            return
