"""The HTTP listener's sessions, and which of them share their taint.

A caller is known by its token's name, or else by its credential, and has a scope to itself. Callers with no
credential are in the proxy's own scope, and so share one engine. Under --no-scope taint stays in memory, and
a session with no credential has its own. Every session has servers of its own; a caller's stateless requests
share a set.
"""

import asyncio
import contextlib
import gc
import math
import secrets
import time
from collections.abc import Iterator

from interlock.model.values import JsonObject
from interlock.proxy.connection import Connection, Setup, TaintScope, open_taint_scope
from interlock.proxy.outbox import Outbox
from interlock.scope.control import drop_idle_callers
from interlock.wire.mcp.client import Client
from interlock.wire.mcp.jobs import Jobs

MAX_CREDENTIALS = 4096
_SWEEPS_PER_TIMEOUT = 4
_MAX_SWEEP_SECONDS = 5.0
_CLOSE_SECONDS = 30.0
_TIDYING_SECONDS = 3600.0


class FullError(Exception):
    """Names the cap that was reached."""


class _Taint:
    """A taint scope that opens in the background, and knows when it was last used."""

    def __init__(self, setup: Setup, caller: str, jobs: Jobs) -> None:
        self.sessions = 0
        self.last_used = time.monotonic()
        self._exits = contextlib.AsyncExitStack()
        self.opening: asyncio.Task[TaintScope] = jobs.start(
            self._exits.enter_async_context(open_taint_scope(setup, "http", caller))
        )

    async def close(self) -> None:
        await asyncio.wait([self.opening])
        await self._exits.aclose()


class Session:
    def __init__(self, session_id: str, caller: str, setup: Setup, taint: _Taint, *, stateless: bool) -> None:
        self.id = session_id
        self.caller = caller
        self.taint = taint
        self.stateless = stateless
        self.last_used = time.monotonic()
        self.requests = 0
        self.version = ""
        self._unasked = Outbox()
        self._has_listener = False
        self._responses: list[Outbox] = []
        self.connection = Connection(setup, taint.opening.result(), Client(self.tell, shared=stateless))

    def tell(self, message: JsonObject) -> None:
        """For what belongs to no call: the GET stream, else any open response, else the next GET stream."""
        if self.stateless:
            return
        usable = [outbox for outbox in self._responses if outbox.streams and not outbox.ended]
        (usable[-1] if usable and not self._has_listener else self._unasked).send(message)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        self.requests += 1
        try:
            yield
        finally:
            self.requests -= 1
            self.last_used = time.monotonic()

    @contextlib.contextmanager
    def responding(self, outbox: Outbox) -> Iterator[None]:
        self._responses.append(outbox)
        try:
            yield
        finally:
            self._responses.remove(outbox)

    @contextlib.contextmanager
    def listening(self) -> Iterator[Outbox]:
        """A new GET stream replaces the last, whose client may have gone without a word."""
        outbox = Outbox()
        outbox.take_over(self._unasked)
        self._unasked, self._has_listener = outbox, True
        try:
            yield outbox
        finally:
            self._has_listener = self._has_listener and self._unasked is not outbox

    async def close(self) -> None:
        await self.connection.close()
        self._unasked.end()


class Callers:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._sessions: dict[str, Session] = {}
        """By session id, or for stateless callers by caller."""
        self._taints: dict[str, _Taint] = {}
        self._folder = setup.runtime.scope_folder
        self._opening = self._uncollected = 0
        self._jobs = Jobs()
        self._sweeper = asyncio.create_task(self._sweep())

    def find(self, session_id: str, caller: str) -> Session | None:
        session = self._sessions.get(session_id)
        return session if session and session.caller == caller else None

    async def stateless(self, caller: str) -> Session:
        return self._sessions.get(caller) or await self.open(caller, stateless=True)

    async def open(self, caller: str, *, stateless: bool = False) -> Session:
        # Shielded, so that a caller who hangs up leaves a whole session to expire rather than half of one.
        return await asyncio.shield(self._jobs.start(self._open(caller, stateless)))

    def end(self, session: Session) -> None:
        if self._sessions.pop(session.caller if session.stateless else session.id, None):
            self._jobs.start(self._close(session))

    async def close(self) -> None:
        self._sweeper.cancel()
        for session in list(self._sessions.values()):
            self.end(session)
        await self._jobs.finish(_CLOSE_SECONDS)
        for taint in self._taints.values():
            await taint.close()

    async def _open(self, caller: str, stateless: bool) -> Session:
        limit = self._setup.runtime.policy.transport.max_sessions
        if len(self._sessions) + self._opening >= limit:
            raise FullError(f"The limit of {limit} sessions (transport.max_sessions) was reached.")
        is_shared = caller or stateless or self._folder
        taint = self._shared_taint(caller) if is_shared else _Taint(self._setup, "", self._jobs)
        taint.sessions += 1
        self._opening += not stateless
        try:
            await taint.opening
        except Exception:
            self._taints.pop(caller, None)
            raise
        finally:
            self._opening -= not stateless
        if stateless and caller in self._sessions:
            taint.sessions -= 1
            return self._sessions[caller]
        session = Session(secrets.token_urlsafe(24), caller, self._setup, taint, stateless=stateless)
        self._sessions[caller if stateless else session.id] = session
        return session

    def _shared_taint(self, caller: str) -> _Taint:
        if caller not in self._taints:
            if len(self._taints) >= MAX_CREDENTIALS:
                raise FullError(f"The limit of {MAX_CREDENTIALS} different credentials was reached.")
            self._taints[caller] = _Taint(self._setup, caller, self._jobs)
        return self._taints[caller]

    async def _close(self, session: Session) -> None:
        await session.close()
        session.taint.sessions -= 1
        session.taint.last_used = time.monotonic()
        if not (session.caller or session.stateless or self._folder):
            await session.taint.close()
        self._uncollected += 1

    async def _sweep(self) -> None:
        next_tidying = 0.0
        while True:
            idle_timeout = self._setup.runtime.policy.transport.idle_timeout
            await asyncio.sleep(min(idle_timeout / _SWEEPS_PER_TIMEOUT, _MAX_SWEEP_SECONDS))
            self._end_idle()
            if self._folder and time.monotonic() > next_tidying:
                next_tidying = time.monotonic() + _TIDYING_SECONDS
                await asyncio.to_thread(
                    drop_idle_callers, self._folder, self._setup.runtime.policy.scope.taint_ttl
                )
            # A closed session is a cycle, which keeps its secrets and texts until Python's rare full
            # collection. That walks the open sessions too, so it is worth it once they are outnumbered.
            if self._uncollected > len(self._sessions):
                self._uncollected = 0
                gc.collect()

    def _end_idle(self) -> None:
        policy, now = self._setup.runtime.policy, time.monotonic()
        for session in list(self._sessions.values()):
            if not session.requests and now - session.last_used > policy.transport.idle_timeout:
                self.end(session)
        # What is in a journal need not stay in memory.
        patience = min(policy.scope.taint_ttl, policy.scope.idle_timeout if self._folder else math.inf)
        for caller, taint in list(self._taints.items()):
            if not taint.sessions and now - taint.last_used > patience:
                self._jobs.start(self._taints.pop(caller).close())
                self._uncollected += 1
