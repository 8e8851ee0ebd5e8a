"""The one place where servers are started. Each runs under `reaper.py`, so that none outlives Interlock."""

import asyncio
import contextlib
import marshal
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from interlock.system.reaper import Entrance

_REAPER = str(Path(__file__).with_name("reaper.py"))
_FAILED_STEPS = {
    "enclosure": "its enclosure cannot be entered",
    "user": "its user cannot be assumed",
    "cwd": "its cwd cannot be entered",
    "command": "its command cannot be run",
}


class ServerDownError(Exception):
    """Its text finishes the sentence "The server ...", and quotes nothing of the server's settings."""


class Process(Protocol):
    """A running server. The caller closes the three descriptors."""

    pid: int
    stdin: int
    stdout: int
    stderr: int

    def stop(self) -> None:
        """End it and everything that it started: gently, then by force."""

    async def wait(self) -> int:
        """Its exit status (128 + N for signal N), once none of its descendants is left."""


class Launcher(Protocol):
    async def start(
        self,
        server_id: str,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: str,
        user: str,
        entrance: Entrance | None = None,
    ) -> Process:
        """Raises ServerDownError, whose text quotes none of the arguments."""


class _Child:
    def __init__(self) -> None:
        self.pid = 0
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as ours:

            def pipe(our_end: int) -> tuple[int, int]:
                ends = os.pipe()
                ours.callback(os.close, ends[our_end])
                theirs.callback(os.close, ends[1 - our_end])
                return ends[our_end], ends[1 - our_end]

            (self.stdin, stdin), (self.stdout, stdout), (self.stderr, stderr) = pipe(1), pipe(0), pipe(0)
            self._lifeline, far_end = socket.socketpair()
            ours.enter_context(self._lifeline)
            theirs.enter_context(far_end)
            # In a session of its own, the reaper outlives a kill of the proxy's whole process group.
            self._reaper = subprocess.Popen(
                [sys.executable, "-I", "-S", _REAPER, str(far_end.fileno())],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
                pass_fds=[far_end.fileno()],
                start_new_session=True,
            )
            ours.pop_all()
        self._lifeline.setblocking(False)
        self.reaper_pid = self._reaper.pid

    async def confine(self) -> None:
        loop = asyncio.get_running_loop()
        await loop.sock_sendall(self._lifeline, marshal.dumps(None))
        await loop.sock_recv(self._lifeline, 1)

    async def begin(self, orders: bytes) -> None:
        loop = asyncio.get_running_loop()
        await loop.sock_sendall(self._lifeline, orders)
        answer = (await loop.sock_recv(self._lifeline, 64)).decode().strip()
        if not answer.isdigit():
            step, _, number = answer[1:].partition(" ")
            cause = _FAILED_STEPS.get(step, "its parent process ended")
            detail = f" ({os.strerror(int(number))})" if number.strip("0") else ""
            raise ServerDownError(f"could not be started: {cause}{detail}.")
        self.pid = int(answer)

    def stop(self) -> None:
        with contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)
        self._reaper.send_signal(signal.SIGCONT)

    async def wait(self) -> int:
        with contextlib.suppress(OSError):
            while await asyncio.get_running_loop().sock_recv(self._lifeline, 64):
                pass
        self._lifeline.close()
        status = self._reaper.wait()
        if status < 0 and self.pid:
            # Somebody killed the reaper itself, so it has not cleaned up.
            with contextlib.suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
        return 128 - status if status < 0 else status

    async def discard(self) -> None:
        for descriptor in (self.stdin, self.stdout, self.stderr):
            os.close(descriptor)
        self.stop()
        await self.wait()


async def start_process(
    argv: Sequence[str],
    env: Mapping[str, str],
    cwd: str,
    user: str,
    prepare: Callable[[int], Awaitable[None]] | None = None,
    *,
    confined: bool = False,
    entrance: Entrance | None = None,
) -> Process:
    """`prepare` gets the reaper's pid before the server exists. A `confined` server gains no privileges."""
    try:
        process = _Child()
        try:
            if confined:
                await process.confine()
            if prepare:
                await prepare(process.reaper_pid)
            await process.begin(marshal.dumps((list(argv), dict(env), cwd, user, entrance)))
        except BaseException:
            await process.discard()
            raise
    except OSError as error:
        raise ServerDownError(f"could not be started ({error.strerror}).") from None
    return process


class PlainLauncher:
    """Starts each server under a reaper, with nothing watching its sockets."""

    async def start(
        self,
        server_id: str,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: str,
        user: str,
        entrance: Entrance | None = None,
    ) -> Process:
        return await start_process(argv, env, cwd, user, entrance=entrance)
