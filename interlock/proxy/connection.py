"""Wire one client to its own set of servers."""

import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial

from msgspec import Struct

from interlock.model.decision import Notice
from interlock.model.policy import Server
from interlock.proxy.checkpoint import Checkpoint, Transport
from interlock.proxy.child import ChildTransport
from interlock.proxy.flow import Brake
from interlock.proxy.pin_store import PinStore
from interlock.proxy.server_log import ServerLog
from interlock.session.console import Console
from interlock.session.credentials import knowing_credentials
from interlock.session.gate import Gate
from interlock.session.runtime import Runtime
from interlock.session.servers import start_event
from interlock.system.launch import Launcher
from interlock.wire.mcp.client import Client
from interlock.wire.mcp.jobs import Jobs
from interlock.wire.mcp.router import Router
from interlock.wire.mcp.trial import Trial
from interlock.wire.mcp.upstream import Upstream

_NOTICE_SECONDS = 2.0


class Setup(Struct, frozen=True):
    """What every connection of one run is made from."""

    runtime: Runtime
    servers: Sequence[Server]
    console: Console
    open_launcher: Callable[[Gate], AbstractAsyncContextManager[Launcher]]
    pins: dict[str, PinStore]
    trials: dict[str, Trial]


class TaintScope(Struct, frozen=True):
    """One engine, shared by the connections that share their taint."""

    gate: Gate
    launcher: Launcher


@asynccontextmanager
async def open_taint_scope(setup: Setup, label: str, caller: str = "") -> AsyncIterator[TaintScope]:
    gate = await setup.runtime.open_gate(label, caller)
    try:
        starts = list(map(start_event, setup.servers))
        for start in starts:
            await gate.decide(start)
        async with knowing_credentials(gate, starts), setup.open_launcher(gate) as launcher:
            yield TaintScope(gate, launcher)
    finally:
        await gate.close()


class Connection:
    def __init__(self, setup: Setup, scope: TaintScope, client: Client) -> None:
        self.client_brake = Brake()
        self._server_brakes: list[Brake] = []
        self._setup = setup
        self._scope = scope
        self._channel = os.urandom(4).hex()
        self._notices = Jobs()
        upstreams = [
            Upstream(
                server.id,
                client,
                partial(self._checkpoint, server),
                self._report,
                server.startup_timeout,
                setup.trials.get(server.id),
            )
            for server in setup.servers
        ]
        self.router = Router(client, upstreams, self._report, scope.gate.scrub)
        self.router.start()

    def set_congested(self, holder: object, congested: bool) -> None:
        """While the client is not reading, read nothing that could lead to more output for it."""
        for brake in (self.client_brake, *self._server_brakes):
            brake.set(holder, congested)

    async def close(self) -> None:
        await self.router.close()
        await self._notices.finish(_NOTICE_SECONDS)

    def _report(self, notice: Notice) -> None:
        self._notices.start(self._scope.gate.notify(notice))

    def _checkpoint(self, server: Server, upstream: Upstream) -> Checkpoint:
        self._server_brakes.append(brake := Brake())
        pins, brakes = self._setup.pins[server.id], (self.client_brake, brake)
        return Checkpoint(
            upstream, self._scope.gate, self._channel, pins, brakes, partial(self._transport, server)
        )

    def _transport(self, server: Server, checkpoint: Checkpoint) -> Transport:
        limit = self._setup.runtime.policy.transport.max_message_bytes
        if server.url:
            from interlock.proxy.remote import RemoteTransport

            return RemoteTransport(server, limit, checkpoint)
        log = ServerLog(
            server.id, self._scope.gate, lambda: checkpoint.upstream.peer, self._setup.console.write
        )
        return ChildTransport(
            server, self._scope.launcher, log, limit, len(self._setup.servers) == 1, checkpoint
        )
