"""The HTTP listener's sessions, and which of them share their taint.

Taint follows the caller's credential where there is one, else the session. Stateless callers with neither
share one scope. Every session has servers of its own; the stateless callers of one scope share a set.
"""

import asyncio
import contextlib
import gc
import secrets
import time
from collections.abc import Iterator

from interlock.live.proxy.connection import Connection, Setup, TaintScope, open_taint_scope
from interlock.live.proxy.outbox import Outbox
from interlock.mcp.client import Client
from interlock.mcp.jobs import Jobs
from interlock.model.values import JsonObject

MAX_CREDENTIALS = 4096
_SWEEPS_PER_TIMEOUT = 4
_MAX_SWEEP_SECONDS = 5.0
_CLOSE_SECONDS = 30.0


class FullError(Exception):
    """Names the cap that was reached."""


class _Taint:
    """A taint scope that opens in the background, and knows when it was last used."""

    def __init__(self, setup: Setup, label: str, jobs: Jobs) -> None:
        self.sessions = 0
        self.last_used = time.monotonic()
        self._exits = contextlib.AsyncExitStack()
        self.opening: asyncio.Task[TaintScope] = jobs.start(
            self._exits.enter_async_context(open_taint_scope(setup, label))
        )

    async def close(self) -> None:
        await asyncio.wait([self.opening])
        await self._exits.aclose()


class Session:
    def __init__(
        self, session_id: str, credential: bytes, setup: Setup, taint: _Taint, *, stateless: bool
    ) -> None:
        self.id = session_id
        self.credential = credential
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
        self._sessions: dict[str | bytes, Session] = {}
        """By session id, or for stateless callers by credential."""
        self._taints: dict[bytes, _Taint] = {}
        self._opening = self._uncollected = 0
        self._jobs = Jobs()
        self._sweeper = asyncio.create_task(self._sweep())

    def find(self, session_id: str, credential: bytes) -> Session | None:
        session = self._sessions.get(session_id)
        return session if session and session.credential == credential else None

    async def stateless(self, credential: bytes) -> Session:
        return self._sessions.get(credential) or await self.open(credential, stateless=True)

    async def open(self, credential: bytes, *, stateless: bool = False) -> Session:
        # Shielded, so that a caller who hangs up leaves a whole session to expire rather than half of one.
        return await asyncio.shield(self._jobs.start(self._open(credential, stateless)))

    def end(self, session: Session) -> None:
        if self._sessions.pop(session.credential if session.stateless else session.id, None):
            self._jobs.start(self._close(session))

    async def close(self) -> None:
        self._sweeper.cancel()
        for session in list(self._sessions.values()):
            self.end(session)
        await self._jobs.finish(_CLOSE_SECONDS)
        for taint in self._taints.values():
            await taint.close()

    async def _open(self, credential: bytes, stateless: bool) -> Session:
        limit = self._setup.runtime.policy.transport.max_sessions
        if len(self._sessions) + self._opening >= limit:
            raise FullError(f"The limit of {limit} sessions (transport.max_sessions) was reached.")
        taint = (
            self._shared_taint(credential)
            if credential or stateless
            else _Taint(self._setup, "http", self._jobs)
        )
        taint.sessions += 1
        self._opening += not stateless
        try:
            await taint.opening
        except Exception:
            self._taints.pop(credential, None)
            raise
        finally:
            self._opening -= not stateless
        if stateless and credential in self._sessions:
            taint.sessions -= 1
            return self._sessions[credential]
        session = Session(secrets.token_urlsafe(24), credential, self._setup, taint, stateless=stateless)
        self._sessions[credential if stateless else session.id] = session
        return session

    def _shared_taint(self, credential: bytes) -> _Taint:
        if credential not in self._taints:
            if len(self._taints) >= MAX_CREDENTIALS:
                raise FullError(f"The limit of {MAX_CREDENTIALS} different credentials was reached.")
            self._taints[credential] = _Taint(self._setup, "http", self._jobs)
        return self._taints[credential]

    async def _close(self, session: Session) -> None:
        await session.close()
        session.taint.sessions -= 1
        session.taint.last_used = time.monotonic()
        if not (session.credential or session.stateless):
            await session.taint.close()
        self._uncollected += 1

    async def _sweep(self) -> None:
        while True:
            idle_timeout = self._setup.runtime.policy.transport.idle_timeout
            await asyncio.sleep(min(idle_timeout / _SWEEPS_PER_TIMEOUT, _MAX_SWEEP_SECONDS))
            self._end_idle()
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
        for credential, taint in list(self._taints.items()):
            if not taint.sessions and now - taint.last_used > policy.scope.taint_ttl:
                self._jobs.start(self._taints.pop(credential).close())
                self._uncollected += 1
