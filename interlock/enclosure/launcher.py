"""Start the servers of `interlock run`: each in an enclosure of its own, or else as the options allow."""

import asyncio
import glob
import os
import shutil
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager, nullcontext
from functools import partial

from msgspec import Struct

from interlock.enclosure.enclosure import (
    Confine,
    Enclosure,
    SensorMode,
    open_namespaces,
    wants_enclosure,
    way_out,
    why_unavailable,
)
from interlock.enclosure.files import catalog
from interlock.enclosure.sockets import is_harmless, sockets_named
from interlock.gateway.judging import SessionJudge, judging
from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.policy import Server
from interlock.proxy.connection import OpenLauncher
from interlock.proxy.tasks import TaskSet
from interlock.scope.place import is_enclosed
from interlock.sensor.pods.sidecar import node_socket, open_sidecar
from interlock.session.runtime import Runtime
from interlock.session.servers import process_environment, start_event
from interlock.session.session import Session
from interlock.system.launch import Launcher, PlainLauncher, Process, ServerDownError
from interlock.system.reaper import Entrance

_CLOSE_SECONDS = 15.0


@asynccontextmanager
async def open_launchers(
    confine: Confine, sensor: SensorMode, runtime: Runtime, servers: Sequence[Server]
) -> AsyncIterator[OpenLauncher]:
    local = {server.id: server for server in servers if server.command}
    encloses = bool(local) and wants_enclosure(confine, sensor) and not is_enclosed()
    lacking = ""
    if encloses and (error := why_unavailable()):
        if confine == "enclosure":
            raise error
        encloses, lacking = False, str(error)
    if confine == "enclosure" and encloses:
        for server in local.values():
            if runner := _runs_elsewhere(server):
                raise InterlockError(_not_enclosed(server, runner), "Leave out --confine enclosure for it.")
    async with _open_plain(sensor, runtime, servers, encloses, lacking) as open_plain:

        @asynccontextmanager
        async def open_enclosing(session: Session) -> AsyncIterator[Launcher]:
            async with open_plain(session) as plain, AsyncExitStack() as stack:
                launcher = _EnclosingLauncher(
                    plain, runtime, session, local, stack, strict=confine == "enclosure"
                )
                async with aclosing(launcher):
                    yield launcher

        yield open_enclosing if encloses else open_plain


def _open_plain(
    sensor: SensorMode, runtime: Runtime, servers: Sequence[Server], encloses: bool, lacking: str
) -> AbstractAsyncContextManager[OpenLauncher]:
    """What starts the processes, under the sensor or not. `lacking` says why there is no enclosure."""
    if is_enclosed():
        return nullcontext(lambda _: nullcontext(PlainLauncher()))
    if sensor != "disabled" and (socket := node_socket(runtime.policy)):
        return open_sidecar(socket, runtime.operator, required=sensor == "required")
    if sensor == "required" or (sensor == "auto" and not encloses and any(each.command for each in servers)):
        from interlock.sensor.launcher import open_launchers

        return open_launchers(sensor, runtime, servers, lacking)
    if lacking:
        runtime.operator(Notice("enclosure", f"The servers' own sockets are unwatched. {lacking}"))
    return nullcontext(lambda _: nullcontext(PlainLauncher()))


def _runs_elsewhere(server: Server) -> str:
    """The program that starts it out of an enclosure's reach, if there is one."""
    path = shutil.which(server.command, path=process_environment(server).get("PATH")) or server.command
    words = [os.path.basename(each) for each in (server.command, os.path.realpath(path))]
    if words[0] in catalog()["wrappers"]:
        words += [os.path.basename(word) for argument in server.args for word in argument.split()[:8]]
    return next((word for word in words if word in catalog()["runs_elsewhere"]), "")


def _not_enclosed(server: Server, runner: str) -> str:
    return f"The server {server.id!r} is not enclosed: {runner} runs it where its own sockets are not judged."


class _Shared(Struct):
    enclosure: Enclosure
    exits: AsyncExitStack
    users: int = 0


class _EnclosedProcess:
    def __init__(self, process: Process, ended: Callable[[], None]) -> None:
        self.pid, self.stdin, self.stdout, self.stderr = (
            process.pid,
            process.stdin,
            process.stdout,
            process.stderr,
        )
        self._process, self._ended = process, ended

    def stop(self) -> None:
        self._process.stop()

    async def wait(self) -> int:
        status = await self._process.wait()
        self._ended()
        return status


class _EnclosingLauncher:
    """The copies of a server that run for one session share an enclosure, which ends with the last."""

    def __init__(
        self,
        plain: Launcher,
        runtime: Runtime,
        session: Session,
        servers: Mapping[str, Server],
        stack: AsyncExitStack,
        *,
        strict: bool,
    ) -> None:
        self._plain, self._runtime, self._session = plain, runtime, session
        self._servers, self._stack, self._strict = servers, stack, strict
        self._judges: dict[str, SessionJudge] = {}
        self._enclosures: dict[str, _Shared] = {}
        self._closing = TaskSet()
        self._turn = asyncio.Lock()

    async def start(
        self,
        server_id: str,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: str,
        user: str,
        entrance: Entrance | None = None,
    ) -> Process:
        server = self._servers[server_id]
        if runner := _runs_elsewhere(server):
            await self._session.notify(Notice("enclosure", _not_enclosed(server, runner)))
            return await self._plain.start(server_id, argv, env, cwd, user)
        async with self._turn:
            shared = self._enclosures.get(server_id)
            if not shared or not shared.users or shared.enclosure.is_lost:
                try:
                    shared = self._enclosures[server_id] = await self._enclose(server, env)
                except InterlockError as error:
                    raise ServerDownError(f"could not be enclosed. {error} Or give --confine none.") from None
            shared.users += 1
        try:
            env, entrance = {**env, **shared.enclosure.variables}, shared.enclosure.entrance
            process = await self._plain.start(server_id, argv, env, cwd, user, entrance)
        except BaseException:
            self._release(shared)
            raise
        return _EnclosedProcess(process, partial(self._release, shared))

    async def aclose(self) -> None:
        for shared in self._enclosures.values():
            self._closing.start(shared.exits.pop_all().aclose())
        await self._closing.finish(_CLOSE_SECONDS)

    def _release(self, shared: _Shared) -> None:
        """The agent hears that the server is gone without waiting for its last connections."""
        shared.users -= 1
        if not shared.users:
            self._closing.start(shared.exits.pop_all().aclose())

    async def _enclose(self, server: Server, env: Mapping[str, str]) -> _Shared:
        session = self._session
        named = set() if self._strict else sockets_named([*server.args, *server.env.values()])
        for path in sorted(named - sockets_named([env.get("SSH_AUTH_SOCK", "")])):
            if not is_harmless(path):
                await session.notify(Notice("enclosure", way_out(server.id, path)))
        # Once, so that a server cannot add to the known hosts and then have itself started again.
        if server.id not in self._judges:
            judge = judging(session, start_event(server))
            self._judges[server.id] = await self._stack.enter_async_context(judge)
        enclosure = Enclosure(self._runtime, session, server.id, self._judges[server.id])
        async with AsyncExitStack() as exits:
            namespaces, network = exits.enter_context(open_namespaces())
            await exits.enter_async_context(
                enclosure.running(
                    namespaces,
                    network,
                    env,
                    server.user,
                    starts=[start_event(server)],
                    also_open=list(map(glob.escape, named)),
                    relays_for=None if self._strict else server,
                )
            )
            return _Shared(enclosure, exits.pop_all())
