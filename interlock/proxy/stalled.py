"""Hang up on HTTP callers that have stopped reading, whose responses would otherwise be held for ever."""

import asyncio
from collections.abc import Callable, Iterable

MAX_STALL_SECONDS = 60.0
MAX_UNREAD_IN_ALL = 128 * 1024 * 1024
"""Beyond this, one sweep without progress is enough."""
SWEEP_SECONDS = 2.0


async def drop_stalled(connections: Callable[[], Iterable[asyncio.WriteTransport]]) -> None:
    clock = asyncio.get_running_loop().time
    behind: dict[asyncio.WriteTransport, tuple[int, float]] = {}
    while True:
        await asyncio.sleep(SWEEP_SECONDS)
        now, before, behind = clock(), behind, {}
        for connection in connections():
            if unread := connection.get_write_buffer_size():
                was_unread, since = before.get(connection, (0, now))
                behind[connection] = unread, since if unread == was_unread else now
        crowded = sum(unread for unread, _ in behind.values()) > MAX_UNREAD_IN_ALL
        for connection, (_, since) in behind.items():
            if now - since > (0 if crowded else MAX_STALL_SECONDS):
                connection.abort()
