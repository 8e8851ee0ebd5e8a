"""Frames over an open socket, for either end."""

import asyncio
from collections.abc import Callable
from typing import cast

from interlock.live.scope.dial import HEADER_BYTES, header

MAX_FRAME_BYTES = 1 << 30
MAX_UNSENT_BYTES = 1 << 30


class Link(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, on_frame: Callable[[bytes], None], on_lost: Callable[[], None]) -> None:
        self.on_frame = on_frame
        self.on_lost = on_lost
        self._buffer = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self.on_lost()

    def data_received(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= HEADER_BYTES and not self.transport.is_closing():
            end = HEADER_BYTES + int.from_bytes(buffer[:HEADER_BYTES], "big")
            if end > MAX_FRAME_BYTES:
                self.transport.abort()
            if end > len(buffer):
                return
            frame = bytes(memoryview(buffer)[HEADER_BYTES:end])
            del buffer[:end]
            self.on_frame(frame)

    def send(self, frame: bytes) -> None:
        if self.transport.is_closing():
            return
        if self.transport.get_write_buffer_size() > MAX_UNSENT_BYTES:
            self.transport.abort()
        else:
            self.transport.writelines((header(len(frame)), frame))
