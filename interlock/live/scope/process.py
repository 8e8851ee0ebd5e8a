"""The life of a scope's process: detach, take the name, listen, and end when idle."""

import asyncio
import contextlib
import os
import signal
import socket
from pathlib import Path

import uvloop

from interlock.live.runtime import RunOptions, open_runtime
from interlock.live.scope.dial import stalled
from interlock.live.scope.host import Host, Render
from interlock.live.scope.launch import READY, START_SECONDS, is_listening
from interlock.live.scope.locks import RUNNING, take_lock
from interlock.live.scope.place import SOCKET, attach, scope_folder
from interlock.policy.discovery import find_policy

TICK_SECONDS = 0.5
BACKLOG = 1024


def serve(name: str, source: str, record: str, render: Render) -> None:
    """Says READY on stdout, or raises. Whoever started it reads both pipes to their end."""
    if os.fork():
        os._exit(0)
    # `exec` blocks the signals that it forwards, and a scope that it starts inherits that.
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    folder = Path(scope_folder(name))
    # A predecessor may still be saving its last. The lock is then held until this process ends.
    lock = take_lock(folder / RUNNING, START_SECONDS / 2, unless=lambda: is_listening(name))
    if lock is None:
        if not is_listening(name):
            raise stalled(name)
        return
    os.ftruncate(lock, 0)
    with contextlib.suppress(OSError):
        os.write(lock, str(os.getpid()).encode())
    options = RunOptions(find_policy(source or None, use_cwd=False), Path(record) if record else None)
    uvloop.run(_serve(folder, options, source, render))


async def _serve(folder: Path, options: RunOptions, source: str, render: Render) -> None:
    loop, host = asyncio.get_running_loop(), Host(folder.name, render)
    async with open_runtime(options, operator=host.tell) as runtime:
        await host.open(runtime, source)
        loop.add_signal_handler(signal.SIGHUP, host.reload_soon)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, host.stopping.set)
        listener = _listen(folder)
        identity = _identity(folder)
        server = await loop.create_server(host.accept, sock=listener, backlog=BACKLOG)
        _detach()
        # Without its socket nobody can reach the scope, or stop it.
        while not host.stopping.is_set() and _identity(folder) == identity:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(host.stopping.wait(), TICK_SECONDS)
            host.tick()
        host.stopping.set()
        if _identity(folder) == identity:
            (folder / SOCKET).unlink()
        server.close()
        await host.close()


def _listen(folder: Path) -> socket.socket:
    (folder / SOCKET).unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    mask = os.umask(0o177)
    try:
        attach(listener, str(folder), listen=True)
    finally:
        os.umask(mask)
    return listener


def _identity(folder: Path) -> int | None:
    try:
        return (folder / SOCKET).stat().st_ino
    except OSError:
        return None


def _detach() -> None:
    os.chdir("/")
    with contextlib.suppress(BrokenPipeError):
        os.write(1, READY)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        os.dup2(nowhere, descriptor)
    os.close(nowhere)
