"""A server that is a child process: its messages on stdin and stdout, and its log without its secrets.

A server often logs a value just before it returns it, which is when the engine first learns of it. So output
is held until the calls that were open when it was printed are answered, and is scrubbed in whole blocks.
"""

import asyncio
import codecs
import signal
import string
from collections import deque
from collections.abc import Callable
from typing import ClassVar

from msgspec import Struct

from interlock.model.policy import Server
from interlock.model.values import JsonObject
from interlock.proxy.pipes import PipeReader, PipeWriter
from interlock.proxy.tasks import Backpressure, TaskSet
from interlock.proxy.upstream import Interceptor
from interlock.session.servers import process_environment
from interlock.session.session import Session
from interlock.system.launch import Launcher, Process
from interlock.wire.lines import Lines, Oversize
from interlock.wire.mcp import messages
from interlock.wire.mcp.calls import Headers, RequestTable
from interlock.wire.mcp.framing import too_large

MAX_UNSENT_BYTES = 64 * 1024 * 1024
_EXIT_SECONDS = 1.0
MAX_HELD_CHARACTERS = 512 * 1024
MAX_HOLD_SECONDS = 10.0
_TICK_SECONDS = 0.15
_ACTING_ON_A_TERMINAL = (
    *range(9),
    *range(11, 32),
    *range(127, 160),
    *range(0x202A, 0x202F),
    *range(0x2066, 0x206A),
)
_CONTROLS = {code: ascii(chr(code))[1:-1] for code in _ACTING_ON_A_TERMINAL}
_WORD_CHARACTERS = string.ascii_letters + string.digits + "+/=_-.%"


class _Printed(Struct):
    text: str
    time: float
    last_request: int


class ServerLog:
    def __init__(
        self,
        server_id: str,
        session: Session,
        requests: Callable[[], RequestTable],
        write: Callable[[str], None],
    ) -> None:
        self._server_id = server_id
        self._session = session
        self._requests = requests
        self._write = write
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held: deque[_Printed] = deque()
        self._size = self._dropped = 0
        self._tasks = TaskSet()
        self._ticking = False

    def feed(self, chunk: bytes) -> None:
        self.add(self._decoder.decode(chunk))

    def add(self, text: str) -> None:
        if self._dropped or self._size + len(text) > MAX_HELD_CHARACTERS:
            self._dropped += len(text)
        else:
            self._held.append(_Printed(text, asyncio.get_running_loop().time(), self._requests().last_id))
            self._size += len(text)
        if not self._ticking:
            self._ticking = True
            self._tasks.start(self._tick())

    async def close(self) -> None:
        await self._tasks.finish()
        await self._release(len(self._held))

    async def _tick(self) -> None:
        try:
            while self._held or self._dropped:
                await asyncio.sleep(_TICK_SECONDS)
                await self._release(self._count_ready())
        finally:
            self._ticking = False

    def _count_ready(self) -> int:
        """The longest run of settled output that ends at a line's end and is followed by a pause."""
        now, requests = asyncio.get_running_loop().time(), self._requests()
        waiting = (
            number for number, call in requests.calls.items() if call.message["method"] != messages.LISTEN
        )
        oldest_open = next(waiting, requests.last_id + 1)
        held, ready = list(self._held), 0
        following_times = [printed.time for printed in held[1:]] + [now]
        for count, (printed, following) in enumerate(zip(held, following_times, strict=False), 1):
            overdue = now - printed.time > MAX_HOLD_SECONDS
            if printed.last_request >= oldest_open and not overdue:
                break
            paused = following - printed.time >= _TICK_SECONDS
            crowded = self._size > MAX_HELD_CHARACTERS // 4
            whole_line = printed.text.endswith("\n")
            if (whole_line and (paused or overdue or crowded)) or (
                count == len(held) and (overdue or self._dropped)
            ):
                ready = count
        return ready

    async def _release(self, count: int) -> None:
        text = "".join(self._held.popleft().text for _ in range(count))
        self._size -= len(text)
        dropped = 0 if self._held else self._dropped
        if dropped:
            # The cut may have fallen inside a secret.
            text, self._dropped = text.rstrip(_WORD_CHARACTERS), 0
        lines = (
            (await self._session.scrub(text)).replace("\r\n", "\n").translate(_CONTROLS).splitlines()
            if text
            else []
        )
        if dropped:
            lines.append(f"({dropped} characters dropped: more than {MAX_HELD_CHARACTERS} were waiting)")
        if lines:
            self._write("".join(f"[{self._server_id}] {line}\n" for line in lines))


class _Running:
    """One life of the server."""

    def __init__(
        self, process: Process, interceptor: Interceptor, log: ServerLog, limit: int, sole: bool
    ) -> None:
        self._process = process
        self._interceptor = interceptor
        self._log = log
        self._limit = limit
        self._lines = Lines(limit)
        self._grace: asyncio.TimerHandle | None = None
        # Stopping the client for one server's sake would hold up the others.
        self.stdin = PipeWriter(
            process.stdin,
            lambda congested: interceptor.client_backpressure.set(self, congested and sole),
            self.stop,
        )
        self._stdout = PipeReader(process.stdout, self._read, self.stop, interceptor.server_backpressure)
        self._stderr = PipeReader(process.stderr, log.feed, lambda: None, Backpressure())
        self.ended = asyncio.create_task(self._watch())

    def stop(self) -> None:
        """Close its input, which asks it to exit, and insist a little later."""
        if self._grace is None and not self.ended.done():
            self._grace = asyncio.get_running_loop().call_later(_EXIT_SECONDS, self._process.stop)
            self.stdin.close()

    def _read(self, chunk: bytes) -> None:
        stray: list[bytes] = []
        for line in self._lines.feed(chunk):
            if isinstance(line, Oversize):
                if not self._interceptor.reject(line.edges, error := too_large(self._limit)):
                    stray.append(f"(a line of its stdout was dropped: {error})".encode())
            elif line[:1] != b"{" or not self._interceptor.receive(line):
                stray.append(self._rescue_message(line))
        if stray and (text := b"\n".join(stray).decode(errors="replace").strip()):
            self._log.add(text + "\n")

    def _rescue_message(self, line: bytes) -> bytes:
        """Returns what is no message. Text printed without a line end runs into the next message."""
        if (start := line.find(b"{")) <= 0 or b'"jsonrpc"' not in line:
            return line
        if self._interceptor.receive(line):
            return b""
        return line[:start] if self._interceptor.receive(line[start:]) else line

    async def _watch(self) -> None:
        status = await self._process.wait()
        self._stdout.drain()
        self._read(b"\n")
        self._stderr.drain()
        for pipe in (self.stdin, self._stdout, self._stderr):
            pipe.close()
        if self._grace:
            self._grace.cancel()
        how = (
            f"was ended by signal {status - 128}"
            if status - 128 in signal.valid_signals()
            else f"exited with status {status}"
        )
        supervisor = self._interceptor.supervisor
        self._interceptor.after_received(lambda: supervisor.lost(f"{how}.", read_input=self.stdin.was_read))


class ChildTransport(Struct):
    forwards_headers: ClassVar[bool] = False

    server: Server
    launcher: Launcher
    log: ServerLog
    limit: int
    sole: bool
    """Whether it is its client's only server."""
    interceptor: Interceptor
    _running: _Running | None = None

    async def open(self) -> None:
        server = self.server
        argv, env = (server.command, *server.args), process_environment(server)
        process = await self.launcher.start(server.id, argv, env, server.cwd, server.user)
        self._running = _Running(process, self.interceptor, self.log, self.limit, self.sole)

    def write(self, message: JsonObject, data: bytes, headers: Headers) -> None:
        if self._running is None:
            return
        if self._running.stdin.unsent <= MAX_UNSENT_BYTES:
            self._running.stdin.write_line(data)
        elif "method" in message and "id" in message:
            reason = (
                f"is not reading its input, and the limit of {MAX_UNSENT_BYTES >> 20} MiB is waiting for it."
            )
            self.interceptor.fail(message["id"], reason)

    async def close(self) -> None:
        if self._running:
            self._running.stop()
            await asyncio.shield(self._running.ended)
            self._running = None
        await self.log.close()
