"""Start the servers of `interlock run`: each in an enclosure of its own, or else as the options allow."""

import asyncio
import glob
import os
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext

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
from interlock.scope.place import is_enclosed
from interlock.sensor.pods.sidecar import node_socket, open_sidecar
from interlock.session.runtime import Runtime
from interlock.session.servers import process_environment, start_event
from interlock.session.session import Session
from interlock.system.launch import Launcher, PlainLauncher, Process, ServerDownError
from interlock.system.reaper import Entrance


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
                yield _EnclosingLauncher(plain, runtime, session, local, stack, strict=confine == "enclosure")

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


class _EnclosingLauncher:
    """Each server of a session has one enclosure, which all its lives and copies share."""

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
        self._enclosures: dict[str, Enclosure | None] = {}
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
        async with self._turn:
            enclosure = self._enclosures.get(server_id)
            if server_id not in self._enclosures or (enclosure and enclosure.is_lost):
                try:
                    enclosure = self._enclosures[server_id] = await self._enclose(
                        self._servers[server_id], env
                    )
                except InterlockError as error:
                    raise ServerDownError(f"could not be enclosed. {error} Or give --confine none.") from None
        if enclosure:
            env, entrance = {**env, **enclosure.variables}, enclosure.entrance
        return await self._plain.start(server_id, argv, env, cwd, user, entrance)

    async def _enclose(self, server: Server, env: Mapping[str, str]) -> Enclosure | None:
        session, stack = self._session, self._stack
        if runner := _runs_elsewhere(server):
            await session.notify(Notice("enclosure", _not_enclosed(server, runner)))
            return None
        named = set() if self._strict else sockets_named([*server.args, *server.env.values()])
        for path in sorted(named - sockets_named([env.get("SSH_AUTH_SOCK", "")])):
            if not is_harmless(path):
                await session.notify(Notice("enclosure", way_out(server.id, path)))
        if server.id not in self._judges:
            self._judges[server.id] = await stack.enter_async_context(judging(session, start_event(server)))
        enclosure = Enclosure(self._runtime, session, server.id, self._judges[server.id])
        await stack.enter_async_context(
            enclosure.running(
                *stack.enter_context(open_namespaces()),
                env,
                server.user,
                also_open=list(map(glob.escape, named)),
                relays_sockets=not self._strict,
            )
        )
        return enclosure
