"""A server that is a child process."""

import asyncio
import signal

from interlock.model.policy import Server
from interlock.model.values import JsonObject
from interlock.proxy.checkpoint import Checkpoint
from interlock.proxy.flow import Brake
from interlock.proxy.pipes import Reader, Writer
from interlock.proxy.server_log import ServerLog
from interlock.session.servers import process_environment
from interlock.system.launch import Launcher, Process
from interlock.wire.mcp.calls import Headers
from interlock.wire.mcp.framing import Lines, Oversize, too_large

MAX_UNSENT_BYTES = 64 * 1024 * 1024
_EXIT_SECONDS = 1.0


class _Running:
    """One life of the server."""

    def __init__(
        self, process: Process, checkpoint: Checkpoint, log: ServerLog, limit: int, sole: bool
    ) -> None:
        self._process = process
        self._checkpoint = checkpoint
        self._log = log
        self._limit = limit
        self._lines = Lines(limit)
        self._grace: asyncio.TimerHandle | None = None
        # Stopping the client for one server's sake would hold up the others.
        self.stdin = Writer(
            process.stdin, lambda congested: checkpoint.client_brake.set(self, congested and sole), self.stop
        )
        self._stdout = Reader(process.stdout, self._read, self.stop, checkpoint.server_brake)
        self._stderr = Reader(process.stderr, log.feed, lambda: None, Brake())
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
                if not self._checkpoint.reject(line.edges, error := too_large(self._limit)):
                    stray.append(f"(a line of its stdout was dropped: {error})".encode())
            elif line[:1] != b"{" or not self._checkpoint.receive(line):
                stray.append(self._rescue_message(line))
        if stray and (text := b"\n".join(stray).decode(errors="replace").strip()):
            self._log.add(text + "\n")

    def _rescue_message(self, line: bytes) -> bytes:
        """Returns what is no message. Text printed without a line end runs into the next message."""
        if (start := line.find(b"{")) <= 0 or b'"jsonrpc"' not in line:
            return line
        if self._checkpoint.receive(line):
            return b""
        return line[:start] if self._checkpoint.receive(line[start:]) else line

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
        upstream = self._checkpoint.upstream
        self._checkpoint.after_received(lambda: upstream.lost(f"{how}.", read_input=self.stdin.was_read))


class ChildTransport:
    forwards_headers = False

    def __init__(
        self,
        server: Server,
        launcher: Launcher,
        log: ServerLog,
        limit: int,
        sole: bool,
        checkpoint: Checkpoint,
    ) -> None:
        self._server = server
        self._launcher = launcher
        self._log = log
        self._limit = limit
        self._sole = sole
        self._checkpoint = checkpoint
        self._running: _Running | None = None

    async def open(self) -> None:
        server = self._server
        argv, env = (server.command, *server.args), process_environment(server)
        process = await self._launcher.start(server.id, argv, env, server.cwd, server.user)
        self._running = _Running(process, self._checkpoint, self._log, self._limit, self._sole)

    def write(self, message: JsonObject, data: bytes, headers: Headers) -> None:
        if self._running is None:
            return
        if self._running.stdin.unsent <= MAX_UNSENT_BYTES:
            self._running.stdin.write_line(data)
        elif "method" in message and "id" in message:
            reason = (
                f"is not reading its input, and the limit of {MAX_UNSENT_BYTES >> 20} MiB is waiting for it."
            )
            self._checkpoint.fail(message["id"], reason)

    async def close(self) -> None:
        if self._running:
            self._running.stop()
            await asyncio.shield(self._running.ended)
            self._running = None
        await self._log.close()
