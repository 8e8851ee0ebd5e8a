"""Serve one client on this process's stdin and stdout."""

import asyncio
import contextlib
import os
import shutil
import stat
import threading
import time
from collections.abc import Callable, Iterator

from interlock.model.values import Json
from interlock.proxy.connection import Connection, Setup, TaintScope, open_taint_scope
from interlock.proxy.pipes import Reader, Writer
from interlock.wire.mcp import codec, messages
from interlock.wire.mcp.client import Client
from interlock.wire.mcp.framing import Lines, Oversize, too_large

_STARTING_SECONDS = 10.0
_ANSWERING_SECONDS = 3.0
"""After the client's last line: how long servers get to finish starting, and then to answer."""
_POLL_SECONDS = 0.01


class _Stdio:
    """The client's only stream."""

    def __init__(self, setup: Setup, scope: TaintScope, stdin: int, stdout: int, stop: asyncio.Event) -> None:
        self._limit = setup.runtime.policy.transport.max_message_bytes
        self._lines = Lines(self._limit)
        self._stop = stop
        self._input_ended = asyncio.Event()
        self._connection = Connection(setup, scope, Client(self._tell))
        self._router = self._connection.router
        self._writer = Writer(
            stdout, lambda congested: self._connection.set_congested(self, congested), stop.set
        )
        self._reader = Reader(stdin, self._read, self._input_ended.set, self._connection.client_brake)

    def send(self, message: Json) -> None:
        self._writer.write_line(codec.encode(message)[0])

    def end(self) -> None:
        pass

    def _tell(self, message: Json) -> None:
        """A client that has hung up, and has all its answers, wants no more news or questions."""
        if self._router.open_calls or not self._input_ended.is_set():
            self.send(message)

    async def serve(self) -> None:
        finishing = asyncio.create_task(self._finish_after_input())
        try:
            await self._stop.wait()
        finally:
            finishing.cancel()
            self._reader.close()
            await self._connection.close()
            await _until(lambda: not self._writer.unsent, _ANSWERING_SECONDS, lambda: self._writer.unsent)
            self._writer.close()

    async def _finish_after_input(self) -> None:
        await self._input_ended.wait()
        self._read(b"\n")
        calls, upstreams = self._router.open_calls.values(), self._router.upstreams

        def answered() -> bool:
            return all(call.message["method"] == messages.LISTEN for call in calls)

        await _until(lambda: answered() or all(up.ready or up.trouble for up in upstreams), _STARTING_SECONDS)
        await _until(answered, _ANSWERING_SECONDS, lambda: (len(calls), self._writer.unsent))
        self._stop.set()

    def _read(self, chunk: bytes) -> None:
        for line in self._lines.feed(chunk):
            if isinstance(line, Oversize):
                self._reject(line.edges, too_large(self._limit))
            elif line and not line.isspace():
                try:
                    value = codec.decode(line)[0]
                except codec.UnreadableError as error:
                    self._reject(line, error)
                else:
                    self._router.receive(value, self)

    def _reject(self, data: bytes, error: codec.UnreadableError) -> None:
        if response := self._router.reject(data, error):
            self.send(response)


async def _until(
    condition: Callable[[], bool], patience: float, progress: Callable[[], object] = lambda: None
) -> None:
    """Gives up once `progress` has stayed the same for `patience` seconds."""
    seen, since = progress(), time.monotonic()
    while not condition() and time.monotonic() - since < patience:
        await asyncio.sleep(_POLL_SECONDS)
        if seen != (seen := progress()):
            since = time.monotonic()


def _copy(source: int, target: int) -> None:
    with (
        contextlib.suppress(OSError),
        open(source, "rb", buffering=0) as reading,
        open(target, "wb", 0) as writing,
    ):
        shutil.copyfileobj(reading, writing)


@contextlib.contextmanager
def _private(descriptor: int) -> Iterator[int]:
    """Take stdin or stdout for the protocol alone, as something that the event loop can watch."""
    own = os.dup(descriptor)
    mode = os.fstat(own).st_mode
    watchable = (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)) and not os.path.sameopenfile(own, 2)
    if descriptor == 1:
        os.dup2(2, 1)
    if watchable:
        yield own
        return
    # A file cannot be polled, and a terminal or a shared stderr must not be left non-blocking.
    read_end, write_end = os.pipe()
    ends, ours = ((own, write_end), read_end) if descriptor == 0 else ((read_end, own), write_end)
    copier = threading.Thread(target=_copy, args=ends, daemon=True)
    copier.start()
    yield ours
    if descriptor == 1:
        copier.join(_ANSWERING_SECONDS)


async def serve_stdio(setup: Setup, stop: asyncio.Event) -> None:
    async with open_taint_scope(setup, "stdio") as scope:
        with _private(0) as stdin, _private(1) as stdout:
            await _Stdio(setup, scope, stdin, stdout, stop).serve()
