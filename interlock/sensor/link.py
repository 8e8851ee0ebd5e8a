"""The connection to a loader: one of our own when we are root, or else the service's."""

import asyncio
import contextlib
import errno
import itertools
import os
import socket
import subprocess
import sys
from typing import Any, TypeAlias

from interlock.model.errors import InterlockError
from interlock.sensor.loader import wire
from interlock.sensor.loader.caller import Caller
from interlock.sensor.loader.image import ENVIRONMENT, loader_command
from interlock.sensor.table import KernelTable

GREETING_SECONDS = 120.0
"""The first start on a kernel compiles the programs."""
ANSWER_SECONDS = 20.0
EXIT_SECONDS = 1.0
_READ_BYTES = 256 * 1024
_TABLE_MAPS = 2

Frame: TypeAlias = tuple[dict[str, Any], bytes]


class SensorLostError(InterlockError):
    def __init__(self) -> None:
        super().__init__("The sensor stopped answering.", "Run `interlock doctor`.")


class LoaderConnection(asyncio.Protocol):
    def __init__(self, loader: subprocess.Popen[bytes] | None, service: str) -> None:
        self.service = service
        """Where the service listens, whether or not this is it."""
        self.is_service = loader is None
        self.cannot_hold = ""
        """Why packets cannot be held, if they cannot."""
        self.hooks_syscall_entry = False
        """The kernel lacks the hooks in its network code that would spare other syscalls this one."""
        self.batches: asyncio.Queue[Frame | None] = asyncio.Queue()
        """None comes last. The loader sends no more of them than were asked for."""
        self.closed = asyncio.Event()
        self.table = KernelTable(self._fetch_table)
        self._loader = loader
        self._said_all = False
        self._received = bytearray()
        self._ids = itertools.count()
        self._answers: dict[int, asyncio.Future[Frame | None]] = {}
        self._transport: asyncio.Transport

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        self._received += data
        while frame := wire.take_frame(self._received):
            if "id" not in frame[0]:
                self.batches.put_nowait(frame)
            elif (answer := self._answers.get(frame[0]["id"])) and not answer.done():
                answer.set_result(frame)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()
        self.batches.put_nowait(None)
        for answer in self._answers.values():
            if not answer.done():
                answer.set_result(None)

    def tell(self, do: str, data: bytes = b"", **fields: Any) -> None:
        if not (self._said_all or self._transport.is_closing()):
            self._transport.write(wire.frame({"do": do, **fields}, data))

    async def ask(
        self, do: str, data: bytes = b"", *, seconds: float = ANSWER_SECONDS, **fields: Any
    ) -> Frame:
        """Raises InterlockError. A loader that does not answer in time is given up."""
        if self.closed.is_set():
            raise SensorLostError
        loop, request = asyncio.get_running_loop(), next(self._ids)
        answer = self._answers[request] = loop.create_future()
        timer = loop.call_later(seconds, self.abandon)
        self.tell(do, data, id=request, **fields)
        try:
            frame: Frame | None = await answer
        finally:
            timer.cancel()
            del self._answers[request]
        if frame is None:
            raise SensorLostError
        if "error" in frame[0]:
            raise InterlockError(frame[0]["error"], frame[0]["fix"])
        return frame

    def abandon(self) -> None:
        if self._loader:
            self._loader.kill()
            # Until it is gone, its cgroups are locked against the next loader's sweep.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._loader.wait(ANSWER_SECONDS)
        self._transport.abort()

    async def close(self) -> None:
        """The loader hangs up once it has cleaned up. Until then, batches may still come."""
        self._said_all = True
        if not self._transport.is_closing():
            self._transport.write_eof()
        try:
            await asyncio.wait_for(self.closed.wait(), ANSWER_SECONDS)
        except TimeoutError:
            self.abandon()
        if self._loader:
            # It stays longer only for a slow peer's sake.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._loader.wait(EXIT_SECONDS)

    async def _fetch_table(self) -> list[int]:
        """A transport drops the descriptors that come with its bytes, so for a while we read in its place."""
        if self._transport.is_closing():
            raise SensorLostError
        loop, descriptors = asyncio.get_running_loop(), list[int]()

        def read() -> None:
            try:
                data, passed, _, _ = socket.recv_fds(connection, _READ_BYTES, _TABLE_MAPS)
            except BlockingIOError:
                return
            except OSError:
                data, passed = b"", []
            descriptors.extend(passed)
            if data:
                self.data_received(data)
            else:
                self._transport.abort()

        with socket.socket(fileno=os.dup(self._transport.get_extra_info("socket").fileno())) as connection:
            self._transport.pause_reading()
            loop.add_reader(connection.fileno(), read)
            try:
                await self.ask("share_table")
                if len(descriptors) < _TABLE_MAPS:
                    raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
            except BaseException:
                for descriptor in descriptors:
                    os.close(descriptor)
                raise
            finally:
                loop.remove_reader(connection.fileno())
                if not self._transport.is_closing():
                    self._transport.resume_reading()
        return descriptors


async def connect(service: str, *, hold: bool = True) -> LoaderConnection:
    """Raises InterlockError, which says why there is no sensor and how to get one."""
    if sys.platform != "linux":
        raise InterlockError("The sensor needs Linux.")
    if os.geteuid() != 0:
        return await _greet(_dial(service), None, service, hold)
    try:
        return await _greet(*_start_loader(), service, hold)
    except InterlockError:
        # Root in a container may have only the host's service.
        if not os.path.exists(service):
            raise
        return await _greet(_dial(service), None, service, hold)


def _start_loader() -> tuple[socket.socket, subprocess.Popen[bytes]]:
    ours, theirs = socket.socketpair()
    with theirs:
        # In a session of its own, it outlives a kill of our whole process group, and cleans up.
        loader = subprocess.Popen(
            loader_command("attend", str(theirs.fileno())),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=ENVIRONMENT,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
    return ours, loader


def _dial(path: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.setblocking(False)
    try:
        connection.connect(path)
    except OSError:
        connection.close()
        raise InterlockError(
            f"No sensor service is listening on {path}.",
            "Start one with `sudo interlock sensor`, or use sudo.",
        ) from None
    # It is about to be given pieces of every secret.
    if Caller.at(connection).uid != 0:
        connection.close()
        raise InterlockError(
            f"What listens on {path} is not root's.", "Remove it, and run `sudo interlock sensor`."
        )
    return connection


async def _greet(
    connection: socket.socket, loader: subprocess.Popen[bytes] | None, service: str, hold: bool
) -> LoaderConnection:
    _, link = await asyncio.get_running_loop().create_unix_connection(
        lambda: LoaderConnection(loader, service), sock=connection
    )
    try:
        fields, _ = await link.ask("greet", seconds=GREETING_SECONDS, version=wire.VERSION, hold=hold)
    except BaseException:
        link.abandon()
        raise
    link.cannot_hold, link.hooks_syscall_entry = fields["cannot_hold"], fields["hooks_syscall_entry"]
    return link
