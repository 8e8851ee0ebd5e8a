"""Frames on Interlock's own sockets: four bytes of length, then that many bytes.

A hook imports this on every tool call, so it imports nothing.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable

HEADER_BYTES = 4


def frame(content: bytes = b"") -> bytes:
    return len(content).to_bytes(HEADER_BYTES) + content


async def read_frame(read_exactly: "Callable[[int], Awaitable[bytes]]", limit: int | None = None) -> bytes:
    """Raises ValueError for a frame over the limit, and whatever `read_exactly` raises."""
    size = int.from_bytes(await read_exactly(HEADER_BYTES))
    if limit is not None and size > limit:
        raise ValueError("the frame is too large")
    return await read_exactly(size)
