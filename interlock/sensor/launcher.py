"""Start servers under the sensor, for `interlock run`."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Literal, TypeAlias

from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.policy import Server
from interlock.sensor.guard import KernelGuard, Watch
from interlock.sensor.sensor import KernelSensor, open_sensor
from interlock.session.runtime import Runtime
from interlock.session.session import Session
from interlock.system.accounts import STAYS_ROOT, stays_root
from interlock.system.launch import Launcher, PlainLauncher, Process, ServerDownError, start_process
from interlock.system.reaper import Entrance

SensorMode: TypeAlias = Literal["auto", "required"]
OpenLauncher: TypeAlias = Callable[[Session], AbstractAsyncContextManager[Launcher]]
UNWATCHED = "The servers' own sockets are unwatched."
CANNOT_HOLD = "Packets cannot be held, because {}. A leak is contained after it is sent, and TLS is unread."


class _WatchedProcess:
    def __init__(self, process: Process, watch: Watch, ended: Callable[[Watch], None]) -> None:
        self.pid, self.stdin, self.stdout, self.stderr = (
            process.pid,
            process.stdin,
            process.stdout,
            process.stderr,
        )
        self._process = process
        self._ended = partial(ended, watch)
        watch.on_lost = process.stop

    def stop(self) -> None:
        self._process.stop()

    async def wait(self) -> int:
        status = await self._process.wait()
        self._ended()
        return status


class WatchingLauncher:
    def __init__(self, guard: KernelGuard, mode: SensorMode) -> None:
        self._guard = guard
        self._mode = mode
        self.closing: set[asyncio.Task[None]] = set()

    async def start(
        self,
        server_id: str,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: str,
        user: str,
        entrance: Entrance | None = None,
    ) -> Process:
        guard = self._guard
        watches: list[Watch] = []

        async def adopt(reaper: int) -> None:
            try:
                watches.append(await guard.adopt(server_id, reaper))
            except InterlockError as error:
                # A server that was watched once does not get a life unwatched by ending the sensor.
                if self._mode == "required" or (guard.policy.fails_closed and guard.has_watched):
                    raise ServerDownError(f"could not be started under the sensor. {error}") from None
                await guard.session.notify(
                    Notice("sensor", f"The sockets of {server_id} are unwatched. {error}")
                )

        try:
            process = await start_process(
                argv, env, cwd, user, adopt, confined=guard.sensor.link.is_service, entrance=entrance
            )
        except BaseException:
            for watch in watches:
                self._ended(watch)
            raise
        return _WatchedProcess(process, watches[0], self._ended) if watches else process

    def _ended(self, watch: Watch) -> None:
        """The agent hears that the server is gone without waiting for its last sockets."""
        task = asyncio.create_task(watch.close())
        self.closing.add(task)
        task.add_done_callback(self.closing.discard)


@asynccontextmanager
async def _open_launcher(
    sensor: KernelSensor, mode: SensorMode, record_dir: Path | None, session: Session
) -> AsyncIterator[Launcher]:
    async with KernelGuard(sensor, session, record_dir) as guard:
        launcher = WatchingLauncher(guard, mode)
        try:
            yield launcher
        finally:
            await asyncio.gather(*launcher.closing)


@asynccontextmanager
async def open_launchers(
    mode: SensorMode, runtime: Runtime, servers: Sequence[Server], no_enclosure: str = ""
) -> AsyncIterator[OpenLauncher]:
    """One sensor for the whole run, and from it a launcher for each taint scope.

    `no_enclosure` is the reason, if the sensor stands in for one. That is then the fix to name.
    """
    async with AsyncExitStack() as stack:
        try:
            sensor = await stack.enter_async_context(open_sensor(runtime.policy))
        except InterlockError as error:
            if mode == "required":
                raise InterlockError(f"The sensor is required. {error.cause}", error.fix) from None
            runtime.operator(Notice("sensor", f"{UNWATCHED} {no_enclosure or error}"))
            sensor = None
        if sensor is None:
            yield lambda _: nullcontext(PlainLauncher())
            return
        if sensor.link.cannot_hold:
            runtime.operator(Notice("sensor", CANNOT_HOLD.format(sensor.link.cannot_hold)))
        if roots := [server.id for server in servers if server.command and stays_root(server.user)]:
            runtime.operator(Notice("sensor", STAYS_ROOT.format(", ".join(roots))))
        yield partial(_open_launcher, sensor, mode, runtime.options.record_dir)
