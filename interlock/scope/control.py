"""List scopes, end the processes that serve their hooks, and forget their taint.

Beside each such process's socket are two lock files, which the kernel frees however their holder ends. A
hook needs those to start one, so the journal and its cryptography are imported only where they are used.
"""

import contextlib
import fcntl
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from interlock.model.errors import InterlockError
from interlock.scope.place import (
    CALLERS,
    FLEET_COPY,
    SOCKET,
    connect,
    peer_process,
    scope_folder,
    scopes_folder,
)
from interlock.system.home import open_private

if TYPE_CHECKING:
    from interlock.model.operations import Scope
    from interlock.scope.members import Member

RUNNING, STARTING = "running.lock", "starting.lock"
STOP_SECONDS = 5.0
_POLL_SECONDS = 0.01


class ScopeStatus(NamedTuple):
    secrets: int | None
    """None if its taint cannot be read."""
    members: list["Member"]
    in_fleet: bool
    """It has taint in a store, which `secrets` does not count."""


def take_lock(socket: str, lock: str, seconds: float, *, unless: Callable[[], bool] = bool) -> int | None:
    """The descriptor that holds the lock. None when time is up, or as soon as `unless` is true."""
    descriptor, deadline = open_private(_beside(socket, lock), os.O_RDWR), time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline or unless():
                os.close(descriptor)
                return None
            time.sleep(_POLL_SECONDS)
        else:
            return descriptor


def is_listening(socket: str) -> bool:
    return _listener_of(socket) is not None


def scopes_in_use() -> dict[str, ScopeStatus]:
    """Those with a member or a secret. Their HTTP callers' count as theirs."""
    from interlock.scope.journal import secrets_in
    from interlock.scope.members import running_members

    found = {}
    for folder in sorted(filter(Path.is_dir, Path(scopes_folder()).glob("*"))):
        folders = [folder, *folder.glob(f"{CALLERS}/*")]
        members = list({one.pid: one for each in folders for one in running_members(each).values()}.values())
        try:
            secrets: int | None = sum(map(secrets_in, folders))
        except (OSError, InterlockError):
            secrets = None
        if members or secrets != 0 or _has_a_fleet(folder):
            found[folder.name] = ScopeStatus(secrets, members, _has_a_fleet(folder))
    return found


def stop_scope(name: str, settings: "Scope", *, forget: bool) -> bool:
    """Whether a background process was running. Other members go on, and hear of `forget` in the journal."""
    from interlock.scope.journal import old_files
    from interlock.scope.store import FileStore

    folder = Path(scope_folder(name))
    if forget and settings.store:
        import asyncio

        asyncio.run(_forget_in_fleet(settings, folder))
    elif forget and _has_a_fleet(folder):
        raise InterlockError(
            f"The scope {name!r} keeps its taint in a store, so nothing was forgotten.",
            f"Give --policy the file with scope.store. If it has none now, delete {folder}/{FLEET_COPY}*.",
        )
    if not any(path.parent.is_dir() for path in old_files(folder)):
        raise InterlockError(f"There is no scope named {name!r}.", "See `interlock scope list`.")
    try:
        ended = [_end(str(path), name) for path in folder.glob(f"*{SOCKET}")]
        if forget:
            for path in old_files(folder):
                path.unlink(missing_ok=True)
            for each in (folder, *folder.glob(f"{CALLERS}/*")):
                FileStore(each, name).forget()
    except OSError as error:
        raise InterlockError(f"Cannot change {error.filename or folder}: {error.strerror}.") from None
    return any(ended)


def drop_idle_callers(folder: Path, ttl: float) -> None:
    """Remove the folders of the HTTP callers whose taint has all expired."""
    import shutil

    from interlock.scope.journal import is_spent
    from interlock.scope.members import running_members

    for caller in folder.glob(f"{CALLERS}/*"):
        with contextlib.suppress(OSError, InterlockError):
            is_idle = caller.stat().st_mtime + ttl < time.time()
            if is_idle and not running_members(caller) and is_spent(caller):
                shutil.rmtree(caller)


def _has_a_fleet(folder: Path) -> bool:
    return any(folder.glob(f"{FLEET_COPY}*"))


async def _forget_in_fleet(settings: "Scope", folder: Path) -> None:
    from interlock.scope.fleet import Fleet

    fleet = Fleet(settings, folder, lambda notice: None)
    try:
        await fleet.start()
        await fleet.forget()
    finally:
        await fleet.close()


def _beside(socket: str, lock: str) -> Path:
    return Path(socket.removesuffix(SOCKET) + lock)


def _listener_of(socket: str) -> int | None:
    if (connection := connect(socket, STOP_SECONDS)) is None:
        return None
    with contextlib.closing(connection):
        return peer_process(connection)


def _end(socket: str, name: str) -> bool:
    if (pid := _listener_of(socket)) is None:
        return False
    if pid <= 0:
        raise InterlockError(f"The scope {name!r} runs in another container.", "Stop it from there.")

    def has_successor() -> bool:
        return _beside(socket, RUNNING).read_text() not in ("", str(pid))

    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
        if (lock := take_lock(socket, RUNNING, STOP_SECONDS, unless=has_successor)) is not None:
            os.close(lock)
        if lock is not None or has_successor():
            return True
    raise InterlockError(f"The process {pid} of the scope {name!r} does not end.")
