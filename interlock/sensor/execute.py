"""`interlock exec`: guard any process tree. Its first process is forked early, and held until watched."""

import asyncio
import contextlib
import ctypes
import errno
import os
import resource
import signal
import sys
import termios
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import NoReturn

from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.events import ServerStart
from interlock.policy.loader import policy_in_use
from interlock.sensor.guard import KernelGuard, Watch
from interlock.sensor.launcher import CANNOT_HOLD
from interlock.sensor.sensor import open_sensor
from interlock.session.credentials import knowing_credentials
from interlock.session.runtime import RunOptions, open_runtime
from interlock.session.servers import default_id
from interlock.session.session import Operator
from interlock.system.accounts import STAYS_ROOT, account_of, default_user, stays_root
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
FOUND_A_LEAK = 1
_POLL_SECONDS = 0.05


class _WrappedProcess:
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


def execute(argv: Sequence[str], options: RunOptions, linger: float, operator: Operator) -> int:
    """Returns the status to exit with, or dies of the signal that the command died of."""
    if sys.platform != "linux":
        raise InterlockError("`interlock exec` needs the sensor, and the sensor needs Linux.")
    terminal = _terminal_settings()
    status, stopped = asyncio.run(_guard(_WrappedProcess(argv), argv, options, linger, operator))
    if stopped:
        # A program that is killed cannot leave the terminal as it found it.
        for descriptor, settings in terminal:
            with contextlib.suppress(termios.error):
                termios.tcsetattr(descriptor, termios.TCSANOW, settings)
    elif status < 0:
        _die_of(-status)
    return 128 - status if status < 0 else status or FOUND_A_LEAK * stopped


async def _guard(
    command: _WrappedProcess, argv: Sequence[str], options: RunOptions, linger: float, operator: Operator
) -> tuple[int, bool]:
    async with AsyncExitStack() as stack:
        runtime = await stack.enter_async_context(open_runtime(options, operator))
        operator(policy_in_use(runtime.loaded, options.policy_path))
        server = default_id(argv)
        user = default_user(runtime.policy)
        try:
            sensor = await stack.enter_async_context(open_sensor(runtime.policy))
        except InterlockError as error:
            raise InterlockError(f"`interlock exec` needs the sensor. {error.cause}", error.fix) from None
        if sensor.link.cannot_hold:
            operator(Notice("sensor", CANNOT_HOLD.format(sensor.link.cannot_hold)))
        if stays_root(user):
            operator(Notice("sensor", STAYS_ROOT.format(server)))
        session = await runtime.open_session(server)
        stack.push_async_callback(session.close)
        # Not its arguments: a host that they name is where it is sending, and no configuration of its own.
        await session.decide(
            ServerStart(server=server, command=(argv[0],), env=dict(os.environ), cwd=_folder())
        )
        await stack.enter_async_context(knowing_credentials(session))
        guard = await stack.enter_async_context(KernelGuard(sensor, session, options.record_dir))
        if sensor.link.is_service:
            command.confine()
        watch = await guard.adopt(server, command.pid, wrapped=True)
        watch.on_lost = partial(command.send, signal.SIGKILL)
        command.start(user)
        status = await command.wait()
        if left := await _outlast(watch, command, linger):
            fate = "are being killed" if guard.is_enforcing else "go on unwatched"
            await session.notify(
                Notice("sensor", f"Processes that {server} left behind ({left}) {fate}. See --linger.")
            )
        await watch.close(kill=guard.is_enforcing)
    return status, watch.stopped


async def _outlast(watch: Watch, command: _WrappedProcess, linger: float) -> int:
    """Go on guarding what the command left running. Returns how many processes remain."""
    deadline = time.monotonic() + linger
    while (left := await watch.processes()) and time.monotonic() < deadline and not command.was_interrupted:
        await asyncio.sleep(_POLL_SECONDS)
    return left


def _folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        return ""


def _terminal_settings() -> list[tuple[int, list[int | list[bytes | int]]]]:
    def each() -> Iterator[tuple[int, list[int | list[bytes | int]]]]:
        for descriptor in (0, 1, 2):
            with contextlib.suppress(termios.error):
                if os.isatty(descriptor):
                    yield descriptor, termios.tcgetattr(descriptor)

    return list(each())


def _die_of(number: int) -> None:
    """A shell stops a loop for a command that a signal ended, but not for one that exited."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError, ValueError):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})
    signal.raise_signal(number)
