"""The background process that judges hook events, so that a hook need not start an engine for each.

It is a member of its scope like any other. It ends when it has been idle, and the next hook starts another.
"""

import asyncio
import contextlib
import os
import signal
import socket
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import uvloop

from interlock.hooks import relay
from interlock.hooks.handler import HookHandler, NotJudgedError
from interlock.model.decision import Finding, Notice
from interlock.model.values import utf8
from interlock.policy.loader import find_policy
from interlock.scope.control import RUNNING, is_listening, take_lock
from interlock.scope.members import running_members
from interlock.scope.place import BACKLOG, listen, peer_user
from interlock.session.runtime import RunOptions, Runtime, open_runtime
from interlock.system.stamp import stamp
from interlock.wire.frames import frame, read_frame

TICK_SECONDS = 0.5
MAX_UNHEARD_NEWS = 64

Render: TypeAlias = Callable[[Finding | Notice], str]


def serve(scope: str, policy: str, record: str, render: Render) -> None:
    """Says READY on stdout, or raises. Whoever started it reads both pipes to their end."""
    if os.fork():
        os._exit(0)
    # `exec` blocks the signals that it forwards, and a daemon that starts under it inherits that.
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    path = relay.socket_path(scope, policy, record)
    # A predecessor may still be ending. The lock is then held until this process ends.
    lock = take_lock(path, RUNNING, relay.START_SECONDS / 2, unless=lambda: is_listening(path))
    if lock is None:
        if not is_listening(path):
            raise relay.stalled(scope)
        return
    os.ftruncate(lock, 0)
    with contextlib.suppress(OSError):
        os.write(lock, str(os.getpid()).encode())
    found = find_policy(policy or None, use_cwd=False)
    options = RunOptions(found, Path(record) if record else None, scope, serves_hooks=True)
    uvloop.run(_Daemon(scope, Path(path), render).serve(options))


class _Daemon:
    _runtime: Runtime
    _handler: HookHandler

    def __init__(self, scope: str, path: Path, render: Render) -> None:
        self._scope, self._path, self._render = scope, path, render
        self._news: deque[Finding | Notice] = deque(maxlen=MAX_UNHEARD_NEWS)
        """For the hook that is being answered, or else the next."""
        self._waiting: set[asyncio.StreamWriter] = set()
        self._turn = asyncio.Lock()
        self._stopping = asyncio.Event()
        self._last_used = time.monotonic()

    async def serve(self, options: RunOptions) -> None:
        async with open_runtime(options, operator=self._news.append) as self._runtime:
            session = await self._runtime.open_session("hooks")
            # Hooks take a daemon that stops ticking for dead, and a large event can take longer than that.
            session.shares_loop = True
            self._handler = HookHandler(session, self._scope, self._guarded_servers, self._runtime.unseen)
            for number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)
            self._path.unlink(missing_ok=True)
            listen(listener := socket.socket(socket.AF_UNIX), str(self._path))
            inode = stamp(self._path)[:1]
            server = await asyncio.start_server(self._answer, sock=listener, backlog=BACKLOG)
            _detach()
            # Without its socket nobody can reach it, or stop it.
            while not self._stopping.is_set() and stamp(self._path)[:1] == inode:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._stopping.wait(), TICK_SECONDS)
                self._tick()
            self._stopping.set()
            if stamp(self._path)[:1] == inode:
                self._path.unlink()
            server.close()
            async with self._turn:
                await self._handler.close()

    def _guarded_servers(self) -> set[str]:
        return {server for member in running_members(self._path.parent).values() for server in member.servers}

    def _tick(self) -> None:
        for writer in self._waiting:
            if not writer.is_closing():
                writer.write(frame())
        if not self._waiting and time.monotonic() - self._last_used > self._runtime.policy.scope.idle_timeout:
            self._stopping.set()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """A hook that is hung up on tries again, and so reaches the next daemon."""
        try:
            if peer_user(writer.get_extra_info("socket")) != os.geteuid():
                return
            request = await read_frame(reader.readexactly)
            self._waiting.add(writer)
            async with self._turn:
                if self._stopping.is_set():
                    return
                answer = b"\0".join(await self._judge(request))
            if not writer.is_closing():
                writer.write(frame(answer))
        except (EOFError, OSError):
            pass
        finally:
            self._waiting.discard(writer)
            writer.close()

    async def _judge(self, request: bytes) -> tuple[bytes, bytes, bytes]:
        try:
            if self._runtime.is_edited():
                await self._runtime.reload()
            client, environment, event = relay.read_request(request)
            output = await self._handler.answer(client, event, environment)
        except NotJudgedError as error:
            self._news.clear()
            return relay.FAILED, b"", utf8(str(error))
        except Exception as error:
            return relay.FAILED, b"", utf8(f"The scope {self._scope!r} raised {type(error).__name__}.")
        finally:
            self._last_used = time.monotonic()
        news = "".join([self._render(self._news.popleft()) for _ in range(len(self._news))])
        return relay.DONE, output, utf8(news)


def _detach() -> None:
    os.chdir("/")
    with contextlib.suppress(BrokenPipeError):
        os.write(1, relay.READY)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        os.dup2(nowhere, descriptor)
    os.close(nowhere)
