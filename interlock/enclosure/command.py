"""The process that `exec` runs, and its terminal. It is forked early, and held until it is guarded."""

import asyncio
import contextlib
import ctypes
import errno
import marshal
import os
import resource
import signal
import stat
import sys
import termios
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from interlock.system.accounts import account_of
from interlock.system.reaper import Entrance, enter

_LEAVE_IT_ALIVE = frozenset({signal.SIGWINCH, signal.SIGTSTP, signal.SIGTTIN, signal.SIGCONT})
FORWARDED = _LEAVE_IT_ALIVE.union(
    {
        signal.SIGHUP,
        signal.SIGINT,
        signal.SIGQUIT,
        signal.SIGTERM,
        signal.SIGUSR1,
        signal.SIGUSR2,
    }
)
NOT_EXECUTABLE, NOT_FOUND = 126, 127
_SET_PARENT_DEATH_SIGNAL, _SET_NO_NEW_PRIVILEGES = 1, 38
_FROM_KERNEL = 0x80
_LOCAL_MODES = 3
_HAS_STOPPED = signal.SIGURG
"""From the thread that waits for the command to the one that forwards."""
_AWAITED = FORWARDED | {_HAS_STOPPED}


class Command:
    """It stays in our process group, so the terminal and its job control treat the two as one job.

    The shell sees only us. So we stop when the command does, and only then: it may first put the terminal
    right, decline to stop, or stop by itself.
    """

    def __init__(self, argv: Sequence[str]) -> None:
        orders, self._orders = os.pipe()
        self._ready, ready = os.pipe()
        # Before any thread exists, so that every thread leaves these to `_forward`.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED | {signal.SIGTTOU})
        # Where it is ignored, a child's status is thrown away.
        on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self.pid = os.fork()
        if not self.pid:
            os.close(self._orders)
            signal.signal(signal.SIGCHLD, on_child)
            _await_orders(argv, orders, ready, mask)
        os.close(orders)
        os.close(ready)
        self._status: int | None = None
        self._stopped_by = 0
        self._interrupted = threading.Event()
        self._forwarder = threading.Thread(target=self._forward, daemon=True)

    @property
    def was_interrupted(self) -> bool:
        """A signal came after the command itself had ended."""
        return self._interrupted.is_set()

    def confine(self) -> None:
        """Give up gaining privileges, as the sensor service demands."""
        os.write(self._orders, marshal.dumps(None))
        os.read(self._ready, 1)

    def start(self, user: str, variables: Mapping[str, str | None], entrance: Entrance | None) -> None:
        """A variable that is None is removed."""
        self._forwarder.start()
        with contextlib.suppress(BrokenPipeError), open(self._orders, "wb") as orders:
            marshal.dump((user, dict(variables), entrance), orders)
        # The far end of a pipe must notice when the command closes it.
        with open(os.devnull, "r+b") as nothing:
            for stream in (0, 1):
                if stat.S_ISFIFO(mode := os.fstat(stream).st_mode) or stat.S_ISSOCK(mode):
                    os.dup2(nothing.fileno(), stream)

    def send(self, number: int) -> None:
        if self._status is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    async def wait(self) -> int:
        """Its exit status, or minus the signal that ended it."""
        loop, ended = asyncio.get_running_loop(), asyncio.Event()

        def reap() -> None:
            while os.WIFSTOPPED(status := os.waitpid(self.pid, os.WUNTRACED)[1]):
                self._stopped_by = os.WSTOPSIG(status)
                signal.pthread_kill(self._forwarder.ident or 0, _HAS_STOPPED)
            self._status = os.waitstatus_to_exitcode(status)
            loop.call_soon_threadsafe(ended.set)

        threading.Thread(target=reap, daemon=True).start()
        await ended.wait()
        return self._status or 0

    def _forward(self) -> None:
        while True:
            number, has_had_it = self._next_signal()
            if number == _HAS_STOPPED:
                self._stop_too()
                continue
            if self._status is not None and number not in _LEAVE_IT_ALIVE:
                self._interrupted.set()
            if not has_had_it:
                self.send(number)

    def _stop_too(self) -> None:
        """Not without a terminal, where no shell would wake us, nor if the two were stopped and woken."""
        with contextlib.suppress(OSError):
            os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
            is_woken = sys.platform == "linux" and os.waitid(os.P_PID, self.pid, os.WCONTINUED | os.WNOHANG)
            if self._stopped_by and not is_woken:
                mask = signal.pthread_sigmask(signal.SIG_UNBLOCK, {self._stopped_by})
                signal.raise_signal(self._stopped_by)
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _next_signal(self) -> tuple[int, bool]:
        """What the terminal sends, the command has had too. A hang-up may reach only the session's leader."""
        if sys.platform != "linux":
            number = signal.sigwait(_AWAITED)
            return number, os.isatty(0) and number in (signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH)
        received = signal.sigwaitinfo(_AWAITED)
        is_leaders = received.si_signo == signal.SIGHUP and os.getsid(0) == os.getpid()
        return received.si_signo, (
            received.si_code == _FROM_KERNEL and not is_leaders
        ) or received.si_pid == self.pid


def _await_orders(argv: Sequence[str], orders: int, ready: int, mask: set[int]) -> NoReturn:
    try:
        with open(orders, "rb") as pipe:
            while (order := marshal.load(pipe)) is None:
                ctypes.CDLL(None).prctl(_SET_NO_NEW_PRIVILEGES, ctypes.c_ulong(1), 0, 0, 0)
                os.write(ready, b"\n")
        user, variables, entrance = order
        if entrance:
            enter(entrance)
        if user:
            _assume(user)
        if entrance:
            ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL), 0, 0, 0)
        for name, value in variables.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        become(argv, mask)
    except OSError as error:
        print(f"interlock: Cannot start {argv[0]!r} here: {error.strerror}.", file=sys.stderr, flush=True)
    finally:
        os._exit(NOT_EXECUTABLE)


def become(argv: Sequence[str], mask: set[int] | None = None) -> NoReturn:
    """With the signals as they were before Python started."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if mask is not None:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    try:
        os.execvp(argv[0], list(argv))
    except OSError as error:
        if error.errno == errno.ENOEXEC:  # a script with no `#!` line, which shells and `env` run too
            os.execv("/bin/sh", ["sh", "-c", 'exec "$0" "$@"', *argv])
        print(f"interlock: Cannot run {argv[0]!r}: {error.strerror}.", file=sys.stderr, flush=True)
        os._exit(NOT_FOUND if error.errno == errno.ENOENT else NOT_EXECUTABLE)


def _assume(user: str) -> None:
    account = account_of(user)
    if account.pw_uid != os.geteuid():
        os.initgroups(account.pw_name, account.pw_gid)
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)
        os.environ.update(HOME=account.pw_dir, LOGNAME=account.pw_name, USER=account.pw_name)


class Terminal:
    def __init__(self) -> None:
        self._settings: dict[int, list[Any]] = {}
        for descriptor in (0, 1, 2):
            with contextlib.suppress(termios.error):
                self._settings[descriptor] = termios.tcgetattr(descriptor)

    def is_taken(self) -> bool:
        """Whether our stderr is a terminal on which a program reads keys, and so draws for itself."""
        try:
            return not termios.tcgetattr(2)[_LOCAL_MODES] & termios.ICANON
        except termios.error:
            return False

    def restore(self) -> None:
        """A program that is killed cannot leave the terminal as it found it."""
        for descriptor, settings in self._settings.items():
            with contextlib.suppress(termios.error):
                termios.tcsetattr(descriptor, termios.TCSANOW, settings)


def die_of(number: int) -> None:
    """A shell stops a loop for a command that a signal ended, but not for one that exited."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError, ValueError):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})
    signal.raise_signal(number)
