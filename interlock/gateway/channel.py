"""Byte streams with backpressure: a socket, and TLS over any other stream.

asyncio's own streams cannot put bytes back once they are sniffed, start TLS on bytes that were already read,
or close one direction of it.
"""

import asyncio
import contextlib
import socket
import ssl
import struct
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from typing import Any, Generic, Self, TypeVar, cast

BUFFER_BYTES = 256 * 1024
"""A channel stops reading when this much waits, and `send` waits while as much is unsent."""
LINGER_SECONDS = 2.0
_RECORD_BYTES = 16 * 1024
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)

Result = TypeVar("Result")


class Channel(ABC):
    def __init__(self) -> None:
        self._put_back = b""

    async def read(self) -> bytes:
        """All that has arrived, or b"" at the end. Nothing is lost if this is cancelled. Raises OSError."""
        if self._put_back:
            data, self._put_back = self._put_back, b""
            return data
        return await self._receive()

    def put_back(self, data: bytes) -> None:
        self._put_back = data + self._put_back

    async def peek(self) -> bytes:
        data = await self.read()
        self.put_back(data)
        return data

    async def read_exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := await self.read()):
                raise ConnectionResetError("the connection was closed early")
            data += more
        self.put_back(data[size:])
        return data[:size]

    async def send(self, data: bytes) -> None:
        self.write(data)
        await self.drain()

    async def linger(self) -> None:
        """Finish writing, and discard what still arrives. Closing at once would cost the sender our reply."""
        self.write_eof()
        with contextlib.suppress(OSError):
            while await asyncio.wait_for(self.read(), LINGER_SECONDS):
                pass

    @abstractmethod
    async def _receive(self) -> bytes: ...

    @abstractmethod
    def write(self, data: bytes) -> None:
        """Does nothing on a lost connection, which `drain` reports."""

    @abstractmethod
    async def drain(self) -> None: ...

    @abstractmethod
    def write_eof(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """What was written is still sent."""

    @abstractmethod
    def reset(self) -> None: ...


class SocketChannel(Channel, asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self) -> None:
        super().__init__()
        self._pieces: list[bytes] = []
        self._size = 0
        self._has_ended = self._has_written_eof = False
        self._error: Exception | None = None
        self._readable, self._writable = asyncio.Event(), asyncio.Event()
        self._writable.set()

    @classmethod
    async def over(cls, connected: socket.socket) -> Self:
        if connected.family != socket.AF_UNIX:
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return (await asyncio.get_running_loop().connect_accepted_socket(cls, connected))[1]

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(BUFFER_BYTES)

    def data_received(self, data: bytes) -> None:
        self._pieces.append(data)
        self._size += len(data)
        if self._size >= BUFFER_BYTES:
            self._transport.pause_reading()
        self._readable.set()

    def eof_received(self) -> bool:
        self._has_ended = True
        self._readable.set()
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        self._error = None if self._has_ended else exc
        self.eof_received()
        self._writable.set()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    async def _receive(self) -> bytes:
        while not self._pieces and not self._has_ended:
            self._readable.clear()
            await self._readable.wait()
        if not self._pieces and self._error:
            raise ConnectionResetError("the connection was reset")
        if self._size >= BUFFER_BYTES and not self._transport.is_closing():
            self._transport.resume_reading()
        data = b"".join(self._pieces)
        self._pieces, self._size = [], 0
        return data

    def write(self, data: bytes) -> None:
        if data and not self._has_written_eof and not self._transport.is_closing():
            self._transport.write(data)

    async def drain(self) -> None:
        await self._writable.wait()
        if self._transport.is_closing():
            raise BrokenPipeError("the connection was lost")

    def write_eof(self) -> None:
        if not self._has_written_eof and not self._transport.is_closing():
            self._has_written_eof = True
            with contextlib.suppress(OSError):
                self._transport.write_eof()

    def close(self) -> None:
        self._transport.close()

    def reset(self) -> None:
        if not self._transport.is_closing():
            with contextlib.suppress(OSError):
                connected = self._transport.get_extra_info("socket")
                connected.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            self._transport.abort()


class TlsChannel(Channel):
    def __init__(self, inner: Channel, context: ssl.SSLContext, server_name: str | None = None) -> None:
        """Without a `server_name`, this end is the server."""
        super().__init__()
        self._inner = inner
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._has_ended = self._has_written_eof = False
        self._tls = context.wrap_bio(
            self._incoming,
            self._outgoing,
            server_side=server_name is None,
            server_hostname=server_name.encode() if server_name else None,
        )

    async def handshake(self) -> str | None:
        """Returns the protocol that ALPN chose."""
        while True:
            try:
                self._tls.do_handshake()
                return self._tls.selected_alpn_protocol()
            except ssl.SSLWantReadError:
                pass
            finally:
                self._flush()
            if not (data := await self._inner.read()):
                raise ConnectionResetError("the connection was closed during the TLS handshake")
            self._incoming.write(data)

    async def _receive(self) -> bytes:
        while not (data := self._decrypt()) and not self._has_ended:
            if not (records := await self._inner.read()):
                break
            self._incoming.write(records)
        return data

    def _decrypt(self) -> bytes:
        pieces = []
        try:
            while self._incoming.pending and not self._has_ended:
                pieces.append(piece := self._tls.read(_RECORD_BYTES))
                self._has_ended = not piece
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLZeroReturnError:
            self._has_ended = True
        self._flush()
        return b"".join(pieces)

    def _flush(self) -> None:
        if self._outgoing.pending:
            self._inner.write(self._outgoing.read())

    def write(self, data: bytes) -> None:
        if data and not self._has_written_eof:
            self._tls.write(data)
            self._flush()

    async def drain(self) -> None:
        await self._inner.drain()

    def write_eof(self) -> None:
        if not self._has_written_eof:
            self._has_written_eof = True
            with contextlib.suppress(ssl.SSLError):
                self._put_back += self._decrypt()  # OpenSSL takes data that is unread by now for an error
                self._tls.unwrap()
            self._flush()
            self._inner.write_eof()

    def close(self) -> None:
        self.write_eof()
        self._inner.close()

    def reset(self) -> None:
        self._inner.reset()


class Race(Generic[Result]):
    """The tasks of one connection. The first to return or raise ends them all, but not one cancelled."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._winner: asyncio.Future[asyncio.Task[Result]] = asyncio.get_running_loop().create_future()

    def start(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        return self._add(work, wins=True)

    def start_beside(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """This one ends the race only if it raises."""
        return self._add(work, wins=False)

    async def run(self, *works: Coroutine[Any, Any, Result]) -> Result:
        for work in works:
            self.start(work)
        try:
            return (await self._winner).result()
        finally:
            for task in self._tasks:
                task.cancel()
            if self._tasks:
                await asyncio.wait(self._tasks)

    def _add(self, work: Coroutine[Any, Any, Any], *, wins: bool) -> asyncio.Task[Any]:
        def ended(task: asyncio.Task[Any]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (task.exception() or wins) and not self._winner.done():
                self._winner.set_result(task)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(ended)
        return task
