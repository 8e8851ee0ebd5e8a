"""Find out whether the HTTP listener's servers are up, without waiting for a caller.

A replica that is not ready gets no calls, so calls cannot be what tells. The probe is one more client of each
server, guarded like any other, that only shakes hands and pings.
"""

import asyncio
import contextlib
from functools import partial

from msgspec.structs import replace

from interlock.model.decision import Notice
from interlock.model.policy import Server
from interlock.model.values import JsonObject
from interlock.proxy.connection import ClientConnection, Setup, TaintScope, guarding_servers, health_of
from interlock.proxy.tasks import TaskSet, exchange
from interlock.system.launch import ServerDownError
from interlock.wire.mcp import eras, messages

PERIOD_SECONDS = 2.0
PING_SECONDS = 10.0
FIRST_ROUND_SECONDS = 5.0
"""The listener opens after this long, even if a server is still starting."""
_HELLO = {"protocolVersion": max(eras.LEGACY_VERSIONS), "capabilities": {}, "clientInfo": eras.OWN_INFO}


class _Client(ClientConnection):
    """Of one server. Methods raise ServerDownError or TimeoutError."""

    def __init__(self, setup: Setup, scope: TaintScope, server: Server, *, quiet: bool) -> None:
        self._quiet = quiet
        super().__init__(replace(setup, servers=[server]), scope, lambda _: None)
        self._server = self.supervisors[0]

    async def greet(self) -> None:
        if "result" not in await self._ask(messages.request("initialize", _HELLO)):
            raise ServerDownError
        self._server.notify(messages.notification(messages.INITIALIZED))
        self._quiet = False

    async def ping(self) -> None:
        async with asyncio.timeout(PING_SECONDS):
            if self._server.upstream.handshake.era == "modern":
                await self._server.reopen()  # that era has no ping
            elif messages.is_unavailable(await self._ask(messages.request("ping"))):
                raise ServerDownError

    async def _ask(self, request: JsonObject) -> JsonObject:
        return await exchange(self._server.submit, request)

    def _report(self, notice: Notice) -> None:
        if not self._quiet:
            super()._report(notice)


class Probe:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._troubles = {server.id: "starting" for server in setup.servers}
        self._tasks = TaskSet()
        self._exits = contextlib.AsyncExitStack()

    async def start(self) -> None:
        setup = self._setup
        setup.runtime.health_checks.append(partial(health_of, self._troubles))
        session = await setup.runtime.open_probe()
        scope = await self._exits.enter_async_context(guarding_servers(setup, session))
        tried = [asyncio.Event() for _ in setup.servers]
        for server, event in zip(setup.servers, tried, strict=True):
            self._tasks.start(self._watch(scope, server, event))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(FIRST_ROUND_SECONDS):
                for event in tried:
                    await event.wait()

    async def close(self) -> None:
        await self._tasks.finish()
        await self._exits.aclose()

    async def _watch(self, scope: TaintScope, server: Server, tried: asyncio.Event) -> None:
        """A new client for each try, since a supervisor's pauses grow. The operator hears of the first."""
        while True:
            client = _Client(self._setup, scope, server, quiet=tried.is_set())
            try:
                await client.greet()
                while True:
                    self._troubles[server.id] = ""
                    tried.set()
                    await asyncio.sleep(PERIOD_SECONDS)
                    await client.ping()
            except (ServerDownError, TimeoutError):
                self._troubles[server.id] = "down"
                tried.set()
            finally:
                await client.close()
            await asyncio.sleep(PERIOD_SECONDS)
