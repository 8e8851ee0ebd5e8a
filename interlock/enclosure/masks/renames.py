"""Catch the renames and deletions inside that concern a mask, which the kernel would refuse as busy.

A seccomp filter stops every such call. A thread reads its names and lets nearly all go on at once. The rest
are answered from the event loop. A program that dodges this gains nothing: it meets the kernel's refusal.
"""

import asyncio
import ctypes
import errno
import fcntl
import os
import platform
import select
import socket
import struct
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from interlock.enclosure import filters
from interlock.enclosure.masks.rewrite import path_of
from interlock.enclosure.masks.search import mounts_of
from interlock.system.reaper import Supervision

NO_REPLACE, EXCHANGE = 1, 2
_ADDRESS = "\0interlock-renames"
_RECEIVE, _SEND, _IS_VALID, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x80082102, 0x40082104
_GO_ON = _WAKE_ON_THIS_CPU = 1
_NOTICE, _ANSWER = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_AT_CWD, _PATH_MAX = -100, 4096
_UNSUPERVISED = (
    "Files that are shown with stand-ins can be written, but not renamed or deleted, because something else "
    "supervises this process's system calls. `secrets: {stand_ins: false}` shows them as they are."
)

_libc = ctypes.CDLL(None, use_errno=True)


class Link(NamedTuple):
    """A name in a folder, as the caller sees it, with its own mounts."""

    folder: int
    name: str

    @property
    def path(self) -> str:
        return os.path.join(os.readlink(path_of(self.folder)), self.name)

    def status(self) -> os.stat_result | None:
        with suppress(FileNotFoundError):
            return os.lstat(self.name, dir_fd=self.folder)
        return None

    def is_at(self, path: str) -> bool:
        """Whether it is the name that we know by `path`."""
        folder, name = os.path.split(path)
        with suppress(OSError):
            return name == self.name and os.path.samestat(os.stat(folder), os.fstat(self.folder))
        return False

    def is_mounted_on(self) -> bool:
        with suppress(FileNotFoundError), ExitStack() as stack:
            return _mount_id(_opened(stack, self.name, os.O_NOFOLLOW, self.folder)) != _mount_id(self.folder)
        return False


class Request(NamedTuple):
    source: Link
    target: Link | None
    """None for a deletion."""
    flags: int
    caller: tuple[int, int]

    def is_permitted(self) -> bool:
        """If not, the kernel is left to say why."""
        folders = [link.folder for link in (self.source, self.target) if link]
        with self.as_the_caller():
            may_write = all(os.access(".", os.W_OK, dir_fd=each, effective_ids=True) for each in folders)
        return may_write and len(set(map(_mount_id, folders))) == 1

    def carry_out(self) -> None:
        """The kernel lets us, because the masks are not mounted in our namespace."""
        source, target = self.source, self.target
        with self.as_the_caller():
            if target is None:
                os.unlink(source.name, dir_fd=source.folder)
                return
            arguments = source.folder, os.fsencode(source.name), target.folder, os.fsencode(target.name)
            if _libc.syscall(filters.RENAMES[platform.machine()].renameat2, *arguments, self.flags):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    @contextmanager
    def as_the_caller(self) -> Iterator[None]:
        """Under sudo, root must do no more for a program than its user could. Only this thread changes."""
        group, user = _libc.setfsgid(self.caller[1]), _libc.setfsuid(self.caller[0])
        try:
            yield
        finally:
            _libc.setfsuid(user)
            _libc.setfsgid(group)


Handler = Callable[[Request], Awaitable[bool]]
"""True if it has done what was asked, and False to leave it to the kernel. OSError fails the call."""


class _Call(NamedTuple):
    listener: int
    number: int
    pid: int
    paths: list[tuple[int, bytes]]
    flags: int


class Renames:
    def __init__(self, mailbox: socket.socket, handler: Handler, tell: Callable[[str], None]) -> None:
        """`mailbox` is a datagram socket inside, to which each program that enters sends its listener."""
        self.names: frozenset[bytes] = frozenset()
        """Only a call that ends in one of these is for the handler."""
        self._calls = filters.RENAMES[platform.machine()]
        self.supervision: Supervision = self._calls.seccomp, filters.renames(), _ADDRESS
        self._mailbox, self._handler, self._loop = mailbox, handler, asyncio.get_running_loop()
        self._tell = tell
        self._listeners: list[int] = []
        self._answers: set[asyncio.Task[None]] = set()
        mailbox.bind(_ADDRESS)
        self._stopped, self._stop = os.pipe()
        self._thread = threading.Thread(target=self._listen, name="renames", daemon=True)
        self._thread.start()

    async def close(self) -> None:
        os.write(self._stop, b"\0")
        self._thread.join()
        await asyncio.sleep(0)
        await asyncio.gather(*self._answers)
        self._mailbox.close()
        for each in (self._stop, self._stopped, *self._listeners):
            os.close(each)

    def _listen(self) -> None:
        watched, mailbox = select.poll(), self._mailbox.fileno()
        for each in (self._stopped, mailbox):
            watched.register(each, select.POLLIN)
        while True:
            for ready, events in watched.poll():
                if ready == self._stopped:
                    return
                with suppress(OSError):
                    if ready == mailbox:
                        for listener in self._new_listeners():
                            watched.register(listener, select.POLLIN)
                    elif events & select.POLLIN:
                        self._receive(ready)
                    elif events & select.POLLHUP:
                        watched.unregister(ready)

    def _new_listeners(self) -> Iterator[int]:
        if not (received := socket.recv_fds(self._mailbox, 1, 1)[1]):
            self._loop.call_soon_threadsafe(self._tell, _UNSUPERVISED)
        for each in received:
            os.set_inheritable(each, False)
            if os.readlink(path_of(each)) != "anon_inode:seccomp notify":
                os.close(each)
                continue
            self._listeners.append(each)
            with suppress(OSError):
                fcntl.ioctl(each, _SET_FLAGS, _WAKE_ON_THIS_CPU)
            yield each

    def _receive(self, listener: int) -> None:
        fcntl.ioctl(listener, _RECEIVE, notice := bytearray(_NOTICE.size))
        number, pid, _, call, _, _, *arguments = _NOTICE.unpack(notice)
        calls, paths = self._calls, []
        if call in (calls.rename, calls.unlink):
            arguments = [_AT_CWD, arguments[0], _AT_CWD, arguments[1]]
        with suppress(OSError, OverflowError):
            memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
            try:
                paths = [
                    (arguments[at], os.pread(memory, _PATH_MAX, arguments[at + 1]).partition(b"\0")[0])
                    for at in ((0,) if call in (calls.unlink, calls.unlinkat) else (0, 2))
                ]
            finally:
                os.close(memory)
        if any(path.rstrip(b"/").rpartition(b"/")[2] in self.names for _, path in paths):
            flags = arguments[4] & 0xFF if call == calls.renameat2 else 0
            self._loop.call_soon_threadsafe(self._begin, _Call(listener, number, pid, paths, flags))
        else:
            fcntl.ioctl(listener, _SEND, _ANSWER.pack(number, 0, 0, _GO_ON))

    def _begin(self, call: _Call) -> None:
        self._answers.add(task := asyncio.create_task(self._answer(call)))
        task.add_done_callback(self._answers.discard)

    async def _answer(self, call: _Call) -> None:
        error, flags = 0, _GO_ON
        try:
            with ExitStack() as stack:
                if (request := _request(call, stack)) and await self._handler(request):
                    flags = 0
        except OSError as failure:
            error, flags = failure.errno or errno.EIO, 0
        finally:
            with suppress(OSError):
                fcntl.ioctl(call.listener, _SEND, _ANSWER.pack(call.number, 0, -error, flags))


def _request(call: _Call, stack: ExitStack) -> Request | None:
    with suppress(OSError):
        source, *target = (_link(call.pid, *each, stack) for each in call.paths)
        owner = os.stat(f"/proc/{call.pid}")
        # Or the pid may be another process's by now.
        fcntl.ioctl(call.listener, _IS_VALID, struct.pack("Q", call.number))
        return Request(source, target[0] if target else None, call.flags, (owner.st_uid, owner.st_gid))
    return None


def _link(pid: int, start: int, path: bytes, stack: ExitStack) -> Link:
    folder, name = os.path.split(os.fsdecode(path).rstrip("/"))
    start = ctypes.c_int(start).value
    base = "root" if path.startswith(b"/") else "cwd" if start == _AT_CWD else f"fd/{start}"
    own_mounts = {each[0] for each in mounts_of(pid)}
    handle = _opened(stack, f"/proc/{pid}/{base}/{folder}", os.O_DIRECTORY)
    if _mount_id(handle) not in own_mounts:
        # An absolute symlink has led into our own tree, where nothing is covered.
        handle = _opened(stack, f"/proc/{pid}/root{os.readlink(path_of(handle))}", os.O_DIRECTORY)
    if _mount_id(handle) not in own_mounts or name in ("", ".", ".."):
        raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
    link = Link(handle, name)
    if path.endswith(b"/") and not os.path.isdir(f"{path_of(handle)}/{name}") and link.status():
        raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
    return link


def _opened(stack: ExitStack, path: str, flags: int, folder: int | None = None) -> int:
    stack.callback(os.close, handle := os.open(path, os.O_PATH | flags, dir_fd=folder))
    return handle


def _mount_id(handle: int) -> str:
    with open(f"/proc/self/fdinfo/{handle}") as about:
        return about.read().partition("mnt_id:")[2].split()[0]
