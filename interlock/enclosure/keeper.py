"""Holds an enclosure's namespaces, and ends every process in them once Interlock lets go, or dies.

Run as a script in an isolated interpreter, with a socket to Interlock as its argument. It does only what must
be done from within: it makes sockets and mounts. It imports little, because every start waits for it.

There are two user namespaces. The outer one owns the network and the mounts, and the keeper stays there.
Programs run in the inner one, so not even their root can undo a mount or a rule, or look into the keeper.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import contextlib
import ctypes
import fcntl
import marshal
import os
import sys
import time

MAX_MESSAGE_BYTES = 64 * 1024
INNER_USERS, FIRST_FOLDER = 0, 1
"""The descriptors under which it keeps these for whoever enters."""
_NEW_MOUNTS, _NEW_USERS, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_GET_PARENT = 0xB702
_KILL = 9
_DETACH, _NO_FOLLOW = 2, 8
_SWEEP_SECONDS = 5.0

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def map_ids(pid: int) -> None:
    """Let a new user namespace keep our ids. Root keeps all of them, so that it can still change its user."""
    if os.geteuid() == 0:
        settings = {}
        for name in ("uid_map", "gid_map"):
            with open(f"/proc/self/{name}") as ours:
                settings[name] = "".join(f"{low} {low} {count}\n" for low, _, count in map(str.split, ours))
    else:
        user, group = os.geteuid(), os.getegid()
        settings = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in settings.items():
        with open(f"/proc/{pid}/{name}", "wb", buffering=0) as file:
            file.write(text.encode())


def processes_in(users: int) -> list[int]:
    """The processes of this user namespace, and of the sandboxes nested in it. None of them can leave it."""
    wanted, found = os.fstat(users), []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if _descends(os.open(f"/proc/{pid}/ns/user", os.O_RDONLY), wanted) and _is_alive(pid):
                found.append(int(pid))
    return found


def _descends(users: int, wanted: os.stat_result) -> bool:
    """Raises OSError at the top."""
    try:
        return os.path.samestat(os.fstat(users), wanted) or _descends(fcntl.ioctl(users, _GET_PARENT), wanted)
    finally:
        os.close(users)


def _is_alive(pid: str) -> bool:
    """A process whose first thread has ended looks like a zombie, though its others run."""
    with open(f"/proc/{pid}/stat", "rb") as stat:
        return stat.read().rpartition(b")")[2].split()[0] != b"Z" or len(os.listdir(f"/proc/{pid}/task")) > 1


def kill_all(users: int) -> None:
    deadline = time.monotonic() + _SWEEP_SECONDS
    while (left := processes_in(users)) and time.monotonic() < deadline:
        for pid in left:
            with contextlib.suppress(OSError):
                os.kill(pid, _KILL)
        time.sleep(0.005)


class _Keeper:
    """Each method is a request. One that returns a descriptor hands it over."""

    inner: int | None = None

    def unshare(self) -> None:
        _check(_libc.unshare(_NEW_USERS | _NEW_MOUNTS | _NEW_NETWORK))
        os.dup2(os.open("/proc/self/cwd", os.O_PATH), FIRST_FOLDER)

    def nest(self) -> int:
        ours, theirs = _socket.socketpair()
        if not (child := os.fork()):
            ours.close()
            theirs.send(bytes([_libc.unshare(_NEW_USERS) and ctypes.get_errno()]))
            theirs.recv(1)
            os._exit(0)
        theirs.close()
        try:
            if number := ours.recv(1)[0]:
                raise OSError(number, os.strerror(number))
            map_ids(child)
            self.inner = os.dup2(os.open(f"/proc/{child}/ns/user", os.O_RDONLY), INNER_USERS)
            return os.dup(self.inner)
        finally:
            ours.close()
            os.waitpid(child, 0)

    def socket(self, family: int, kind: int, protocol: int) -> int:
        return _socket.socket(family, kind, protocol).detach()

    def chdir(self, path: str) -> None:
        os.chdir(path)

    def mount(self, source: str, target: str, kind: str, flags: int, options: str) -> None:
        names = map(os.fsencode, (source, target, kind))
        _check(_libc.mount(*names, ctypes.c_ulong(flags), options.encode()))

    def unmount(self, target: str) -> None:
        _check(_libc.umount2(os.fsencode(target), _DETACH | _NO_FOLLOW))


def main(lifeline: _socket.socket) -> None:
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)  # if it came ignored, no child could be waited for
    keeper = _Keeper()
    try:
        while request := lifeline.recv(MAX_MESSAGE_BYTES):
            name, arguments = marshal.loads(request)
            try:
                made = getattr(keeper, name)(*arguments)
            except OSError as error:
                lifeline.send(bytes([error.errno or 1]))
                continue
            if made is None:
                lifeline.send(b"\0")
            else:
                rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, made.to_bytes(4, sys.byteorder))
                lifeline.sendmsg([b"\0"], [rights])
                os.close(made)
    finally:
        if keeper.inner is not None:
            kill_all(keeper.inner)
        os._exit(0)


if __name__ == "__main__":
    main(_socket.socket(fileno=int(sys.argv[1])))
