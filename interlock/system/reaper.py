"""The parent of one server. It ends the server and all its descendants once Interlock lets go, or dies.

Run as a script in an isolated interpreter, with the server's three streams as its own and a socket to
Interlock as its argument. It reads what to start from the socket, answers with a pid or `!STEP ERRNO`, and
exits as the server did. It imports little, because every server waits for it.
"""

import marshal
import os
import select
import signal
import sys
import time

TERMINATE_SECONDS = 1.0
_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVILEGES = 1, 36, 38
_SET_SECCOMP, _SECCOMP_FILTER = 22, 2
_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32

Supervision = tuple[int, bytes, str]
"""The number of the seccomp call, a filter that asks a listener, and the socket that gets the listener."""
Entrance = tuple[list[str], str, bytes, tuple[int, int], Supervision | None]
"""The way into an enclosure: its namespaces in order, the folder that it was made in, a seccomp filter, the
limit on open files as it was before the gateway raised its own, and the supervision that masks need."""


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def enter(entrance: Entrance) -> None:
    """Step into an enclosure for good, in the same working folder. The process must have a single thread."""
    import ctypes
    import resource
    import struct

    paths, first_folder, program, open_files, supervision = entrance
    libc, folder = ctypes.CDLL(None, use_errno=True), os.readlink("/proc/self/cwd")
    fallback = os.open(first_folder, os.O_PATH)
    code = ctypes.create_string_buffer(program, len(program))
    described = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    namespaces = [os.open(path, os.O_RDONLY) for path in paths]
    if any(libc.setns(each, 0) for each in namespaces) or libc.prctl(
        _SET_SECCOMP, ctypes.c_ulong(_SECCOMP_FILTER), described, 0, 0
    ):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    try:
        os.chdir(folder)
    except OSError as error:
        # A deleted folder has no path, nor has one within another user's. One that is covered stays so.
        if not isinstance(error, PermissionError) and os.fstat(fallback).st_nlink:
            raise
        os.fchdir(fallback)
    if supervision:
        _submit(*supervision)
    resource.setrlimit(resource.RLIMIT_NOFILE, open_files)


def _submit(call: int, program: bytes, address: str) -> None:
    """A process can have one listener. Where it has another's already, the message comes without one."""
    import _socket
    import ctypes
    import struct

    code = ctypes.create_string_buffer(program, len(program))
    described = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    # Before Linux 5.19, a signal can interrupt a call that is already being answered.
    for flags in (_NEW_LISTENER | _WAIT_KILLABLE, _NEW_LISTENER):
        if (listener := ctypes.CDLL(None).syscall(call, _SET_MODE_FILTER, flags, described)) >= 0:
            break
    rights = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))] if listener >= 0 else []
    sender = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    sender.sendmsg([b"\0"], rights, 0, address)
    sender.close()
    if rights:
        os.close(listener)


def _become_server(
    argv: list[str], env: dict[str, str], cwd: str, user: str, entrance: Entrance | None, report: int
) -> None:
    step = "enclosure"
    try:
        if entrance:
            enter(entrance)
        step = "user"
        os.setpgid(0, 0)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        if user:
            import pwd

            account = pwd.getpwuid(int(user)) if user.isdigit() else pwd.getpwnam(user)
            if account.pw_uid != os.geteuid():
                os.initgroups(account.pw_name, account.pw_gid)
                os.setgid(account.pw_gid)
                os.setuid(account.pw_uid)
        _prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        step = "cwd"
        os.chdir(cwd or ".")
        step = "command"
        os.execvpe(argv[0], argv, env)
    except Exception as error:
        os.write(report, f"!{step} {getattr(error, 'errno', 0) or 0}".encode())
    finally:
        os._exit(127)


def _descendants() -> list[int]:
    """On Linux, orphans become this process's children, so even a daemon is found."""
    children: dict[int, list[int]] = {}
    for name in os.listdir("/proc") if sys.platform == "linux" else ():
        try:
            with open(f"/proc/{int(name)}/stat", "rb") as stat:
                children.setdefault(int(stat.read().rpartition(b")")[2].split()[1]), []).append(int(name))
        except (OSError, ValueError, IndexError):
            continue
    found = [os.getpid()]
    for parent in found:
        found += children.pop(parent, ())
    return found[1:]


class _Tree:
    def __init__(self, server: int) -> None:
        self.server = server
        self.status: int | None = None

    def reap(self) -> bool:
        """Returns whether any child is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.server:
                    self.status = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def signal(self, number: int) -> None:
        for target in (-self.server, *(_descendants() if self.reap() else ())):
            try:
                os.kill(target, number)
            except OSError:
                continue

    def end(self) -> None:
        self.signal(signal.SIGTERM)
        deadline = time.monotonic() + TERMINATE_SECONDS
        while self.reap() and time.monotonic() < deadline:
            time.sleep(0.01)
        self.signal(signal.SIGKILL)
        while self.reap():
            time.sleep(0.01)
            self.signal(signal.SIGKILL)


def main(inherited: int) -> int:
    # The copy has a number low enough for `select`, and the server does not inherit it.
    lifeline = os.dup(inherited)
    os.close(inherited)
    with open(lifeline, "rb", closefd=False) as orders:
        # An empty order comes first when the sensor service is to watch: it takes only confined processes.
        while (order := marshal.load(orders)) is None:
            _prctl(_SET_NO_NEW_PRIVILEGES, 1)
            os.write(lifeline, b"\n")
    argv, env, cwd, user, entrance = order
    _prctl(_SET_CHILD_SUBREAPER, 1)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    outcome, report = os.pipe()
    if not (server := os.fork()):
        _become_server(argv, env, cwd, user, entrance, report)
    tree = _Tree(server)
    try:
        for descriptor in (0, 1, 2, report):
            os.close(descriptor)
        os.write(lifeline, (os.read(outcome, 64) or b"%d" % server) + b"\n")
        while tree.reap() and tree.status is None:
            if lifeline in select.select([lifeline, signals], [], [])[0]:
                break
            if set(os.read(signals, 256)) != {signal.SIGCHLD}:
                break
    finally:
        tree.end()
    status = tree.status or 0
    return 128 - status if status < 0 else status


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1])))
