"""One client and its own set of servers, and the client on this process's stdin and stdout.

A call is read in `_Stdio._read`. The `Router` of `interlock.wire.mcp` makes a call of it, and submits that to
what `ClientConnection` gave it: the server's `Supervisor`, or with several servers an `Aggregator` that picks
one. `upstream.py` takes it from there to the engine.
"""

import asyncio
import contextlib
import os
import shutil
import stat
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import TypeAlias

from msgspec import Struct

from interlock.model.decision import Notice
from interlock.model.policy import Server
from interlock.model.values import Json
from interlock.proxy.aggregator import Aggregator
from interlock.proxy.child import ChildTransport, ServerLog
from interlock.proxy.pins import PinStore
from interlock.proxy.pipes import PipeReader, PipeWriter
from interlock.proxy.tasks import Backpressure, TaskSet
from interlock.proxy.upstream import Interceptor, ServerTransport, StartupCheck, Supervisor
from interlock.session.console import Console
from interlock.session.credentials import knowing_credentials
from interlock.session.runtime import ANONYMOUS, Caller, Runtime
from interlock.session.servers import start_event
from interlock.session.session import Session
from interlock.system.launch import Launcher
from interlock.wire.lines import Lines, Oversize
from interlock.wire.mcp import codec, messages
from interlock.wire.mcp.calls import Outlet
from interlock.wire.mcp.downstream import Downstream, Router
from interlock.wire.mcp.framing import too_large

_NOTICE_SECONDS = 2.0
_STARTING_SECONDS = 10.0
_ANSWERING_SECONDS = 3.0
"""After the client's last line: how long servers get to finish starting, and then to answer."""
_POLL_SECONDS = 0.01

OpenLauncher: TypeAlias = Callable[[Session], AbstractAsyncContextManager[Launcher]]


class Setup(Struct, frozen=True):
    """What every connection of one run is made from."""

    runtime: Runtime
    servers: Sequence[Server]
    console: Console
    open_launcher: OpenLauncher
    pins: dict[str, PinStore]
    startup_checks: dict[str, StartupCheck]


class TaintScope(Struct, frozen=True):
    """One engine, shared by the connections that share their taint."""

    session: Session
    launcher: Launcher


@asynccontextmanager
async def open_taint_scope(setup: Setup, label: str, caller: Caller = ANONYMOUS) -> AsyncIterator[TaintScope]:
    async with guarding_servers(setup, await setup.runtime.open_session(label, caller)) as scope:
        yield scope


@asynccontextmanager
async def guarding_servers(setup: Setup, session: Session) -> AsyncIterator[TaintScope]:
    """Closes the session afterwards."""
    try:
        starts = list(map(start_event, setup.servers))
        for start in starts:
            await session.decide(start)
        async with knowing_credentials(session, starts), setup.open_launcher(session) as launcher:
            yield TaintScope(session, launcher)
    finally:
        await session.close()


class ClientConnection:
    """Joins a client to its servers: a router, and for each a supervisor, an interceptor and a transport."""

    def __init__(
        self, setup: Setup, scope: TaintScope, outlet: Outlet, *, shared: bool = False, conversation: str = ""
    ) -> None:
        """`outlet` takes what belongs to no open call. `shared` stands for many stateless callers."""
        self._conversation = conversation
        self.client_backpressure = Backpressure()
        self._backpressures = [self.client_backpressure]
        self._setup = setup
        self._scope = scope
        self._channel = os.urandom(4).hex()
        self._notices = TaskSet()
        self._client = Downstream(outlet, asyncio.get_running_loop().call_later, shared=shared)
        self.supervisors = [
            Supervisor(
                server.id,
                self._client,
                partial(self._interceptor, server),
                self._report,
                server.startup_timeout,
                setup.startup_checks.get(server.id),
            )
            for server in setup.servers
        ]
        # With a single server, nothing is renamed or merged.
        self._servers: Supervisor | Aggregator = self.supervisors[0]
        if len(self.supervisors) > 1:
            self._servers = Aggregator(self.supervisors, self._report, scope.session.scrub)
        self.router = Router(self._client, self._servers)
        for supervisor in self.supervisors:
            supervisor.start()

    def set_congested(self, holder: object, congested: bool) -> None:
        """While the client is not reading, read nothing that could lead to more output for it."""
        for backpressure in self._backpressures:
            backpressure.set(holder, congested)

    def troubles(self) -> dict[str, str]:
        """By server, why it is down. Empty for one that is not."""
        return {each.id: each.trouble for each in self.supervisors}

    async def close(self) -> None:
        self._client.rounds.close()
        await asyncio.gather(*(part.close() for part in {self._servers, *self.supervisors}))
        self.router.close()
        await self._notices.finish(_NOTICE_SECONDS)

    def _report(self, notice: Notice) -> None:
        self._notices.start(self._scope.session.notify(notice))

    def _interceptor(self, server: Server, supervisor: Supervisor) -> Interceptor:
        pins, transport = self._setup.pins[server.id], partial(self._transport, server)
        interceptor = Interceptor(
            supervisor,
            self._scope.session,
            self._channel,
            pins,
            self.client_backpressure,
            transport,
            self._conversation,
        )
        self._backpressures.append(interceptor.server_backpressure)
        return interceptor

    def _transport(self, server: Server, interceptor: Interceptor) -> ServerTransport:
        limit = self._setup.runtime.policy.transport.max_message_bytes
        if server.url:
            from interlock.oauth.grants import StoredTokens
            from interlock.proxy.joined import JoinedSession, JoinedTokens
            from interlock.proxy.remote import RemoteTransport

            if isinstance(session := self._scope.session, JoinedSession):
                return RemoteTransport(
                    server, limit, interceptor, JoinedTokens(server.id, server.url, session)
                )
            return RemoteTransport(server, limit, interceptor, StoredTokens(server.id, server.url, [session]))
        log = ServerLog(
            server.id, self._scope.session, lambda: interceptor.upstream.requests, self._setup.console.write
        )
        return ChildTransport(
            server, self._scope.launcher, log, limit, len(self._setup.servers) == 1, interceptor
        )


def health_of(troubles: Mapping[str, str]) -> tuple[bool, str]:
    """One server that is down must not take the others out of service. The reason may quote the server."""
    down = [server for server, trouble in troubles.items() if trouble]
    return len(down) < len(troubles), "\n".join(f"the server {server!r} is down" for server in down)


class _Stdio:
    """The client's only stream."""

    def __init__(self, setup: Setup, scope: TaintScope, stdin: int, stdout: int, stop: asyncio.Event) -> None:
        self._limit = setup.runtime.policy.transport.max_message_bytes
        self._lines = Lines(self._limit)
        self._stop = stop
        self._input_ended = asyncio.Event()
        self._connection = ClientConnection(setup, scope, self._tell)
        self._router = self._connection.router
        setup.runtime.health_checks.append(lambda: health_of(self._connection.troubles()))
        self._writer = PipeWriter(
            stdout, lambda congested: self._connection.set_congested(self, congested), stop.set
        )
        self._reader = PipeReader(
            stdin, self._read, self._input_ended.set, self._connection.client_backpressure
        )

    def send(self, message: Json) -> None:
        self._writer.write_line(codec.encode(message)[0])

    def end(self) -> None:
        pass

    def _tell(self, message: Json) -> None:
        """A client that has hung up, and has all its answers, wants no more news or questions."""
        if self._router.open_calls or not self._input_ended.is_set():
            self.send(message)

    async def serve(self) -> None:
        finishing = asyncio.create_task(self._finish_after_input())
        try:
            await self._stop.wait()
        finally:
            finishing.cancel()
            self._reader.close()
            await self._connection.close()
            await _until(lambda: not self._writer.unsent, _ANSWERING_SECONDS, lambda: self._writer.unsent)
            self._writer.close()

    async def _finish_after_input(self) -> None:
        await self._input_ended.wait()
        self._read(b"\n")
        calls, servers = self._router.open_calls.values(), self._connection.supervisors

        def answered() -> bool:
            return all(call.message["method"] == messages.LISTEN for call in calls)

        await _until(
            lambda: answered() or all(each.ready or each.trouble for each in servers), _STARTING_SECONDS
        )
        await _until(answered, _ANSWERING_SECONDS, lambda: (len(calls), self._writer.unsent))
        self._stop.set()

    def _read(self, chunk: bytes) -> None:
        for line in self._lines.feed(chunk):
            if isinstance(line, Oversize):
                self._reject(line.edges, too_large(self._limit))
            elif line and not line.isspace():
                try:
                    value = codec.decode(line)[0]
                except codec.UnreadableError as error:
                    self._reject(line, error)
                else:
                    self._router.receive(value, self)

    def _reject(self, data: bytes, error: codec.UnreadableError) -> None:
        if response := self._router.reject(data, error):
            self.send(response)


async def _until(
    condition: Callable[[], bool], patience: float, progress: Callable[[], object] = lambda: None
) -> None:
    """Gives up once `progress` has stayed the same for `patience` seconds."""
    seen, since = progress(), time.monotonic()
    while not condition() and time.monotonic() - since < patience:
        await asyncio.sleep(_POLL_SECONDS)
        if seen != (seen := progress()):
            since = time.monotonic()


def _copy(source: int, target: int) -> None:
    with (
        contextlib.suppress(OSError),
        open(source, "rb", buffering=0) as reading,
        open(target, "wb", 0) as writing,
    ):
        shutil.copyfileobj(reading, writing)


@contextlib.contextmanager
def _private(descriptor: int) -> Iterator[int]:
    """Take stdin or stdout for the protocol alone, as something that the event loop can watch."""
    own = os.dup(descriptor)
    mode = os.fstat(own).st_mode
    watchable = (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)) and not os.path.sameopenfile(own, 2)
    if descriptor == 1:
        os.dup2(2, 1)
    if watchable:
        yield own
        return
    # A file cannot be polled, and a terminal or a shared stderr must not be left non-blocking.
    read_end, write_end = os.pipe()
    ends, ours = ((own, write_end), read_end) if descriptor == 0 else ((read_end, own), write_end)
    copier = threading.Thread(target=_copy, args=ends, daemon=True)
    copier.start()
    yield ours
    if descriptor == 1:
        copier.join(_ANSWERING_SECONDS)


async def serve_stdio(setup: Setup, stop: asyncio.Event) -> None:
    async with open_taint_scope(setup, "stdio") as scope:
        with _private(0) as stdin, _private(1) as stdout:
            await _Stdio(setup, scope, stdin, stdout, stop).serve()
