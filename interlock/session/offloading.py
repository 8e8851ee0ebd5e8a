"""Judge costly events in a thread, so that whoever shares the event loop goes on."""

import asyncio
import contextvars
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from interlock.model.events import Egress, Event, FileOpen, McpMessage
from interlock.model.values import Json

LARGE_EVENT_BYTES = 8 * 1024
COSTLY_SECONDS = 0.1
MAX_SHARE_OF_LOOP = 0.01
"""What a session may take by costly events that are small, as a bomb is, and so cannot be foreseen."""
MAX_THREADS = 32
SWITCH_SECONDS = 0.0005
"""The loop waits this long for a busy thread after each system call. The default is ten times that."""
_BYTES_PER_VALUE = 8

Result = TypeVar("Result")


class Offloading:
    """Chooses for one session. Where an event is judged makes no difference to the decision."""

    def __init__(self) -> None:
        self._wary_until = 0.0

    def wants(self, event: Event) -> bool:
        return _is_large(event) or time.monotonic() < self._wary_until

    def held_the_loop(self, seconds: float) -> None:
        if seconds > COSTLY_SECONDS:
            self._wary_until = time.monotonic() + seconds / MAX_SHARE_OF_LOOP


async def in_thread(work: Callable[[], Result]) -> Result:
    return await asyncio.get_running_loop().run_in_executor(_threads(), contextvars.copy_context().run, work)


@cache
def _threads() -> ThreadPoolExecutor:
    """Not the loop's own few, which name lookups need too."""
    sys.setswitchinterval(SWITCH_SECONDS)
    return ThreadPoolExecutor(MAX_THREADS, "judge")


def _is_large(event: Event) -> bool:
    if isinstance(event, McpMessage):
        return _is_large_value(event.message)
    if isinstance(event, Egress):
        return len(event.payload) >= LARGE_EVENT_BYTES
    return isinstance(event, FileOpen) and len(event.content or b"") >= LARGE_EVENT_BYTES


def _is_large_value(value: Json) -> bool:
    """Reads no more of it than it takes to tell."""
    room, pending = LARGE_EVENT_BYTES, [value]
    for item in pending:
        if isinstance(item, str):
            room -= len(item)
        elif isinstance(item, dict | list) and (room := room - _BYTES_PER_VALUE * len(item)) > 0:
            pending += item
            if isinstance(item, dict):
                pending += item.values()
        if room <= 0:
            return True
    return False
