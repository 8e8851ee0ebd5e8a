"""Byte streams with backpressure: a socket, and TLS over any other stream.

asyncio's own streams cannot put bytes back once they are sniffed, start TLS on bytes that were already read,
or close one direction of it. And when a write fails they drop what has arrived, which may be the server's
reason.
"""

import asyncio
import contextlib
import socket
import ssl
import struct
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from typing import Any, Generic, TypeVar

BUFFER_BYTES = 256 * 1024
"""A channel stops reading when this much waits."""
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


class SocketChannel(Channel):
    def __init__(self, connected: socket.socket) -> None:
        super().__init__()
        connected.setblocking(False)
        with contextlib.suppress(OSError):
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket, self._number = connected, connected.fileno()
        self._loop = asyncio.get_running_loop()
        self._pieces: list[bytes] = []
        self._size = 0
        self._unsent = bytearray()
        self._has_ended = self._was_reset = self._is_broken = self._has_written_eof = self._is_closing = False
        self._readable, self._writable = asyncio.Event(), asyncio.Event()
        self._loop.add_reader(self._number, self._on_readable)

    def _on_readable(self) -> None:
        try:
            data = self._socket.recv(BUFFER_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data, self._was_reset = b"", True
        self._pieces.append(data)
        self._size += len(data)
        self._has_ended = not data
        if self._has_ended or self._size >= BUFFER_BYTES:
            self._loop.remove_reader(self._number)
        self._readable.set()

    async def _receive(self) -> bytes:
        while not self._size and not self._has_ended:
            self._readable.clear()
            await self._readable.wait()
        if not self._size and self._was_reset:
            raise ConnectionResetError("the connection was reset")
        if self._size >= BUFFER_BYTES and not self._has_ended:
            self._loop.add_reader(self._number, self._on_readable)
        data = b"".join(self._pieces)
        self._pieces, self._size = [], 0
        return data

    def write(self, data: bytes) -> None:
        if not data or self._has_written_eof or self._is_broken:
            return
        if self._unsent:
            self._unsent += data
        elif (sent := self._send(data)) < len(data):
            self._unsent += memoryview(data)[sent:]
            self._loop.add_writer(self._number, self._on_writable)

    def _send(self, data: bytes | bytearray) -> int:
        """How many bytes are done with."""
        try:
            return self._socket.send(data)
        except BlockingIOError:
            return 0
        except OSError as error:
            # The kernel reports a reset once, to whichever call comes first.
            self._is_broken, self._was_reset = (
                True,
                self._was_reset or isinstance(error, ConnectionResetError),
            )
            return len(data)

    def _on_writable(self) -> None:
        del self._unsent[: self._send(self._unsent)]
        if not self._unsent:
            self._loop.remove_writer(self._number)
            self._writable.set()
            self._finish()

    async def drain(self) -> None:
        while self._unsent:
            self._writable.clear()
            await self._writable.wait()
        if self._is_broken:
            raise BrokenPipeError("the connection was lost")

    def write_eof(self) -> None:
        if not self._has_written_eof:
            self._has_written_eof = True
            self._finish()

    def close(self) -> None:
        if not self._is_closing:
            self._is_closing = self._has_written_eof = self._has_ended = True
            self._loop.remove_reader(self._number)
            self._readable.set()
            self._finish()

    def reset(self) -> None:
        if not self._is_closing:
            with contextlib.suppress(OSError):
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            self._loop.remove_writer(self._number)
            self._unsent.clear()
            self._is_broken = True
            self._writable.set()
            self.close()

    def _finish(self) -> None:
        """End the writing, or the socket, once nothing is unsent."""
        if self._is_closing and not self._unsent:
            self._socket.close()
        elif self._has_written_eof and not self._unsent:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_WR)


class TlsChannel(Channel):
    def __init__(self, inner: Channel, context: ssl.SSLContext, server_name: str | None = None) -> None:
        """Without a `server_name`, this end is the server."""
        super().__init__()
        self._inner = inner
        self.failure: str | None = None
        """OpenSSL's name for what went wrong after the handshake."""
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
        except ssl.SSLError as error:
            self.failure = error.reason
            raise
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
