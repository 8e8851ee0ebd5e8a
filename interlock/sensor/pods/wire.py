"""The socket on which a pod's sidecar hands secrets to the node's sensor.

The sensor speaks first, and again after each batch of secrets: an empty frame for yes, or else the reason.
"""

import asyncio
from collections.abc import Callable
from pathlib import Path

from interlock.model.policy import Policy
from interlock.model.secret import Secret
from interlock.trace.packing import unpacker
from interlock.wire.frames import frame, read_frame

MAX_FRAME_BYTES = 20 * 1024 * 1024

read_secrets: Callable[[bytes], tuple[Secret, ...]] = unpacker(tuple[Secret, ...])


def socket_path(policy: Policy) -> Path:
    """Alone in its folder, because pods mount that."""
    return Path(policy.sensor.socket).parent / "pods" / "seed.sock"


async def send(writer: asyncio.StreamWriter, content: bytes = b"") -> None:
    writer.write(frame(content))
    await writer.drain()


async def receive(reader: asyncio.StreamReader) -> bytes:
    """Raises EOFError once the peer has left, and ValueError for a frame over the cap."""
    return await read_frame(reader.readexactly, MAX_FRAME_BYTES)
