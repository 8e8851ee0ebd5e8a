"""`interlock exec`: guard any process tree."""

import asyncio
import contextlib
import os
import resource
import signal
import sys
import termios
import time
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from functools import partial

from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.events import ServerStart
from interlock.policy.loader import policy_in_use
from interlock.sensor.command import Command
from interlock.sensor.guard import Guard
from interlock.sensor.launcher import CANNOT_HOLD
from interlock.sensor.sensor import open_sensor
from interlock.sensor.watch import Watch
from interlock.session.credentials import knowing_credentials
from interlock.session.runtime import RunOptions, open_runtime
from interlock.session.servers import default_id
from interlock.session.session import Operator
from interlock.system.accounts import STAYS_ROOT, default_user, stays_root

FOUND_A_LEAK = 1
_POLL_SECONDS = 0.05


def execute(argv: Sequence[str], options: RunOptions, linger: float, operator: Operator) -> int:
    """Returns the status to exit with, or dies of the signal that the command died of."""
    if sys.platform != "linux":
        raise InterlockError("`interlock exec` needs the sensor, and the sensor needs Linux.")
    terminal = _terminal_settings()
    status, stopped = asyncio.run(_guard(Command(argv), argv, options, linger, operator))
    if stopped:
        # A program that is killed cannot leave the terminal as it found it.
        for descriptor, settings in terminal:
            with contextlib.suppress(termios.error):
                termios.tcsetattr(descriptor, termios.TCSANOW, settings)
    elif status < 0:
        _die_of(-status)
    return 128 - status if status < 0 else status or FOUND_A_LEAK * stopped


async def _guard(
    command: Command, argv: Sequence[str], options: RunOptions, linger: float, operator: Operator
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
        guard = await stack.enter_async_context(Guard(sensor, session, options.record_dir))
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


async def _outlast(watch: Watch, command: Command, linger: float) -> int:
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
