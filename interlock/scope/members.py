"""Who is running in a scope on this machine, and waking those who must hear of a secret at once.

A member holds a lock on a small file that describes it. The kernel frees the lock however the member ends.

A member with the sensor also listens on a socket. Whoever has a result with new secrets connects before
releasing it, and the member hangs up once it has read the journal and loaded them into the kernel. No data
crosses.
"""

import asyncio
import contextlib
import fcntl
import os
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from interlock.scope.place import SOCKET, attach, listen
from interlock.system.home import make_private_folder, open_private
from interlock.trace.packing import pack_value, unpacker

MEMBERS = "members"
WAKING_SECONDS = 5.0
_MAX_DESCRIPTION_BYTES = 1 << 20


class Member(Struct, frozen=True):
    pid: int
    policy: str = ""
    servers: tuple[str, ...] = ()
    """The MCP servers or commands that it guards."""
    record_dir: str = ""
    serves_hooks: bool = False


_read_member = unpacker(Member)


def running_members(folder: Path) -> dict[str, Member]:
    """By id. Clears away what dead ones left."""
    found = {}
    for name in _names(folder):
        if "." in name:
            continue
        path = os.path.join(folder, MEMBERS, name)
        with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                with contextlib.suppress(msgspec.DecodeError):
                    found[name] = Member(0)
                    found[name] = _read_member(file.read(_MAX_DESCRIPTION_BYTES))
            else:
                _remove(path)
    return found


def _names(folder: Path) -> list[str]:
    try:
        return os.listdir(os.path.join(folder, MEMBERS))
    except OSError:
        return []


def _remove(path: str) -> None:
    for each in (f"{path}.{SOCKET}", path):
        with contextlib.suppress(OSError):
            os.unlink(each)


class Presence:
    """This member, as the others see it."""

    def __init__(self, folder: Path, member: Member) -> None:
        self.id = os.urandom(8).hex()
        self.member = member
        self._folder = folder
        self._path = os.path.join(folder, MEMBERS, self.id)
        self._file = -1
        self._on_wake: Callable[[], Awaitable[None]] | None = None
        self._listener: socket.socket | None = None
        self._answering: set[asyncio.Task[None]] = set()
        self._stalled: dict[str, asyncio.Task[None]] = {}

    def announce(self) -> None:
        """Again whenever `member` changes, or the folder has been lost."""
        draft = make_private_folder(self._folder / MEMBERS) / f"{self.id}.new"
        file = open_private(draft, os.O_WRONLY | os.O_TRUNC)
        # Locked before it gets its name, or it would be taken for a dead member's.
        fcntl.flock(file, fcntl.LOCK_EX)
        with contextlib.suppress(OSError):  # on a full disk it is alive all the same
            os.write(file, pack_value(self.member))
        os.replace(draft, self._path)
        if self._file >= 0:
            os.close(self._file)
        self._file = file
        if self._on_wake and not os.path.exists(f"{self._path}.{SOCKET}"):
            self.listen(self._on_wake)

    def add_server(self, server: str) -> None:
        if server not in self.member.servers:
            self.member = replace(self.member, servers=(*self.member.servers, server))
            self.announce()

    def listen(self, on_wake: Callable[[], Awaitable[None]]) -> None:
        self._stop_listening()
        self._on_wake, self._listener = on_wake, socket.socket(socket.AF_UNIX)
        listen(self._listener, f"{self._path}.{SOCKET}")
        self._listener.setblocking(False)
        asyncio.get_running_loop().add_reader(self._listener, self._accept, self._listener, on_wake)

    def wake_others(self) -> Awaitable[bool] | None:
        """None if nobody listens. Else gives whether all of them answered in time."""
        names = [name for name in _names(self._folder) if name.endswith(SOCKET) and self.id not in name]
        return self._wake_all(names) if names else None

    def close(self) -> None:
        self._stop_listening()
        for task in (*self._answering, *self._stalled.values()):
            task.cancel()
        _remove(self._path)
        if self._file >= 0:
            os.close(self._file)

    def _stop_listening(self) -> None:
        if self._listener:
            asyncio.get_running_loop().remove_reader(self._listener)
            self._listener.close()

    def _accept(self, listener: socket.socket, on_wake: Callable[[], Awaitable[None]]) -> None:
        with contextlib.suppress(OSError):
            connection = listener.accept()[0]
            task = asyncio.ensure_future(on_wake())
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)
            task.add_done_callback(lambda _: connection.close())

    async def _wake_all(self, names: list[str]) -> bool:
        # One that is suspended is waited for once. It reads the whole journal when it resumes.
        self._stalled = {name: task for name, task in self._stalled.items() if not task.done()}
        waits = {name: asyncio.create_task(self._wake(name)) for name in names if name not in self._stalled}
        if waits:
            await asyncio.wait(waits.values(), timeout=WAKING_SECONDS)
        late = {name: task for name, task in waits.items() if not task.done()}
        self._stalled |= late
        return not late

    async def _wake(self, name: str) -> None:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.setblocking(False)
            attach(connection.connect, os.path.join(self._folder, MEMBERS, name))
            await asyncio.get_running_loop().sock_recv(connection, 1)
