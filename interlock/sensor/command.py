"""The process that `interlock exec` wraps: forked early, and held until it is watched."""

import asyncio
import contextlib
import ctypes
import errno
import os
import signal
import sys
import threading
from collections.abc import Sequence
from typing import NoReturn

from interlock.system.accounts import account_of
from interlock.system.pidfd import pidfd_open, pidfd_send_signal

FORWARDED = frozenset(
    {
        signal.SIGHUP,
        signal.SIGINT,
        signal.SIGQUIT,
        signal.SIGTERM,
        signal.SIGUSR1,
        signal.SIGUSR2,
        signal.SIGWINCH,
    }
)
NOT_EXECUTABLE, NOT_FOUND = 126, 127
_SET_NO_NEW_PRIVILEGES = 38
_FROM_KERNEL = 0x80


class Command:
    """It stays in our process group, so the terminal and its job control treat the two as one job."""

    def __init__(self, argv: Sequence[str]) -> None:
        orders, self._orders = os.pipe()
        self._ready, ready = os.pipe()
        # Before any thread exists, so that every thread leaves these to `_forward`.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, FORWARDED | {signal.SIGTTOU})
        self.pid = os.fork()
        if not self.pid:
            os.close(self._orders)
            _become(argv, orders, ready, mask)
        os.close(orders)
        os.close(ready)
        self._handle = pidfd_open(self.pid)
        self._status: int | None = None
        self._interrupted = threading.Event()

    @property
    def was_interrupted(self) -> bool:
        """A signal came after the command itself had ended."""
        return self._interrupted.is_set()

    def confine(self) -> None:
        """Give up gaining privileges, as the sensor service demands."""
        os.write(self._orders, b"\n")
        os.read(self._ready, 1)

    def start(self, user: str) -> None:
        threading.Thread(target=self._forward, daemon=True).start()
        os.write(self._orders, b"+" + user.encode() + b"\n")

    def send(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            pidfd_send_signal(self._handle, number)

    async def wait(self) -> int:
        """Its exit status, or minus the signal that ended it."""
        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._handle, ended.set)
        try:
            await ended.wait()
        finally:
            loop.remove_reader(self._handle)
        self._status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self._status

    def _forward(self) -> None:
        while True:
            received = signal.sigwaitinfo(FORWARDED)
            if self._status is not None and received.si_signo != signal.SIGWINCH:
                self._interrupted.set()
            # What the terminal sends, the command has had too. A hang-up may reach only the session's leader.
            is_leaders = received.si_signo == signal.SIGHUP and os.getsid(0) == os.getpid()
            if (received.si_code != _FROM_KERNEL or is_leaders) and received.si_pid != self.pid:
                self.send(received.si_signo)


def _become(argv: Sequence[str], orders: int, ready: int, mask: set[int]) -> NoReturn:
    status = NOT_EXECUTABLE
    try:
        with open(orders, "rb") as lines:
            while (line := lines.readline()) == b"\n":
                ctypes.CDLL(None).prctl(_SET_NO_NEW_PRIVILEGES, ctypes.c_ulong(1), 0, 0, 0)
                os.write(ready, b"\n")
        if not line:
            os._exit(0)
        if user := line[1:-1].decode():
            _assume(user)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        os.execvp(argv[0], list(argv))
    except OSError as error:
        status = NOT_FOUND if error.errno == errno.ENOENT else NOT_EXECUTABLE
        print(f"interlock: Cannot run {argv[0]!r}: {error.strerror}.", file=sys.stderr, flush=True)
    finally:
        os._exit(status)


def _assume(user: str) -> None:
    account = account_of(user)
    if account.pw_uid != os.geteuid():
        os.initgroups(account.pw_name, account.pw_gid)
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)
        os.environ.update(HOME=account.pw_dir, LOGNAME=account.pw_name, USER=account.pw_name)
