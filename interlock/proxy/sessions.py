"""The HTTP listener's sessions, and which of them share their taint.

A caller is known by its token's name, or else by its credential, and has a scope to itself. Callers with no
credential are in the proxy's own scope, and so share one engine. Under --no-scope taint stays in memory, and
a session with no credential has its own. Every session has servers of its own; a caller's stateless requests
share a set.

A recording can only be deleted whole, once it has ended. So under limits on recordings, a caller who is never
idle is moved to a new engine now and then, which has all its taint from the journal.
"""

import asyncio
import contextlib
import gc
import math
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from aiohttp import web

from interlock.model.values import Json, JsonObject
from interlock.proxy.connection import ClientConnection, Setup, TaintScope, open_taint_scope
from interlock.proxy.tasks import TaskSet
from interlock.scope.control import drop_idle_callers
from interlock.session.runtime import Caller
from interlock.wire.mcp import codec
from interlock.wire.mcp.calls import Outlet

MAX_CREDENTIALS = 4096
_SWEEPS_PER_TIMEOUT = 4
_MAX_SWEEP_SECONDS = 5.0
_CLOSE_SECONDS = 30.0
_TIDYING_SECONDS = 3600.0
_RECORDINGS_PER_LIMIT = 4
"""A recording is ended at this part of `recordings.max_age`, or of its share of `recordings.max_bytes`."""
_MIN_RECORDING_BYTES = 1024 * 1024
MAX_UNREAD_BYTES = 16 * 1024 * 1024
KEEP_ALIVE_SECONDS = 15.0
_EVENT_STREAM_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache",
    "X-Accel-Buffering": "no",
}


class ResponseStream:
    """Messages on their way to one HTTP response. One whose reader has fallen too far behind is cut off."""

    def __init__(self, elsewhere: Outlet = lambda _: None, *, streams: bool = True) -> None:
        """`elsewhere` takes all but the answer when this response is no stream, or is over."""
        self.streams = streams
        self._elsewhere = elsewhere
        self.ended = self.overflowed = False
        self.answer: Json = None
        self.waiting: deque[bytes] = deque()
        self._size = 0
        self._changed = asyncio.Event()

    def send(self, message: Json) -> None:
        if isinstance(message, list) or "method" not in message:
            self.answer = message
        elif self.ended or not self.streams:
            self._elsewhere(message)
        elif self._size > MAX_UNREAD_BYTES:
            self.overflowed = True
            self.end()
        else:
            self.waiting.append(codec.encode(message)[0])
            self._size += len(self.waiting[-1])
            self._changed.set()

    def end(self) -> None:
        self.ended = True
        self._changed.set()

    def take_over(self, other: "ResponseStream") -> None:
        """Carry on with what `other` has not sent, and end it."""
        self.waiting, self._size, other.waiting = other.waiting, other._size, deque()
        other.end()

    async def wait(self) -> bool:
        """Returns whether there is something to send, or an end. A stream waits only so long."""
        if not (self.waiting or self.ended):
            self._changed.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(KEEP_ALIVE_SECONDS if self.streams else None):
                    await self._changed.wait()
        return bool(self.waiting) or self.ended

    async def stream_to(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers=_EVENT_STREAM_HEADERS)
        with contextlib.suppress(ConnectionError):
            await response.prepare(request)
            while self.waiting or not self.ended:
                if not await self.wait():
                    await response.write(b": keep-alive\n\n")
                elif self.waiting:
                    data = self.waiting.popleft()
                    self._size -= len(data)
                    await response.write(_event(data))
            if self.answer is not None:
                await response.write(_event(codec.encode(self.answer)[0]))
        return response


def _event(data: bytes) -> bytes:
    return b"event: message\ndata: %b\n\n" % data


class FullError(Exception):
    """Names the cap that was reached."""


class _LazyScope:
    """A taint scope that opens in the background, and knows when it was last used."""

    def __init__(self, setup: Setup, caller: Caller, tasks: TaskSet) -> None:
        self.sessions = 0
        self.last_used = self.opened = time.monotonic()
        self._first_size = 0
        self._exits = contextlib.AsyncExitStack()
        self.opening: asyncio.Task[TaintScope] = tasks.start(
            self._exits.enter_async_context(open_taint_scope(setup, "http", caller))
        )

    def recorded_bytes(self, folder: Path) -> int:
        """Since this was first asked, by when the recording held what any new one would start with."""
        try:
            size = (folder / f"{self.opening.result().session.id}.jsonl").stat().st_size
        except OSError:
            return 0
        self._first_size = self._first_size or size
        return size - self._first_size

    async def close(self) -> None:
        await asyncio.wait([self.opening])
        await self._exits.aclose()


class HttpSession:
    def __init__(
        self, session_id: str, caller: Caller, setup: Setup, taint: _LazyScope, *, stateless: bool
    ) -> None:
        self.id = session_id
        self.caller = caller
        self.taint = taint
        self.stateless = stateless
        self.last_used = time.monotonic()
        self.requests = 0
        self.version = ""
        self._unasked = ResponseStream()
        self._has_listener = False
        self._responses: list[ResponseStream] = []
        self.connection = ClientConnection(
            setup,
            taint.opening.result(),
            self.tell,
            shared=stateless,
            conversation="" if stateless else session_id,
        )

    def tell(self, message: JsonObject) -> None:
        """For what belongs to no call: the GET stream, else any open response, else the next GET stream."""
        if self.stateless:
            return
        usable = [stream for stream in self._responses if stream.streams and not stream.ended]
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
    def responding(self, stream: ResponseStream) -> Iterator[None]:
        self._responses.append(stream)
        try:
            yield
        finally:
            self._responses.remove(stream)

    @contextlib.contextmanager
    def listening(self) -> Iterator[ResponseStream]:
        """A new GET stream replaces the last, whose client may have gone without a word."""
        stream = ResponseStream()
        stream.take_over(self._unasked)
        self._unasked, self._has_listener = stream, True
        try:
            yield stream
        finally:
            self._has_listener = self._has_listener and self._unasked is not stream

    async def close(self) -> None:
        await self.connection.close()
        self._unasked.end()


class Callers:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._sessions: dict[str | Caller, HttpSession] = {}
        """By session id, or for stateless callers by caller."""
        self._taints: dict[Caller, _LazyScope] = {}
        self._replaced: set[_LazyScope] = set()
        """Those that only finish what they have begun."""
        self._folder = setup.runtime.scope_folder
        self._opening = self._uncollected = 0
        self._tasks = TaskSet()
        self._sweeper = asyncio.create_task(self._sweep())

    def find(self, session_id: str, caller: Caller) -> HttpSession | None:
        session = self._sessions.get(session_id)
        return session if session and session.caller == caller and not session.stateless else None

    async def stateless(self, caller: Caller) -> HttpSession:
        return self._sessions.get(caller) or await self.open(caller, stateless=True)

    async def open(self, caller: Caller, *, stateless: bool = False) -> HttpSession:
        # Shielded, so that a caller who hangs up leaves a whole session to expire rather than half of one.
        return await asyncio.shield(self._tasks.start(self._open(caller, stateless)))

    def end(self, session: HttpSession) -> None:
        is_current = self._sessions.get(session.caller) is session
        if self._sessions.pop(session.caller if is_current else session.id, None):
            self._tasks.start(self._close(session))

    def end_all_but(self, is_spared: Callable[[Caller], bool]) -> None:
        for session in list(self._sessions.values()):
            if not is_spared(session.caller):
                self.end(session)

    async def close(self) -> None:
        self._sweeper.cancel()
        self.end_all_but(lambda _: False)
        await self._tasks.finish(_CLOSE_SECONDS)
        for taint in (*self._taints.values(), *self._replaced):
            await taint.close()

    async def _open(self, caller: Caller, stateless: bool) -> HttpSession:
        limit = self._setup.runtime.policy.transport.max_sessions
        if len(self._sessions) + self._opening >= limit:
            raise FullError(f"The limit of {limit} sessions (transport.max_sessions) was reached.")
        is_shared = caller.id or stateless or self._folder
        taint = self._shared_taint(caller) if is_shared else _LazyScope(self._setup, caller, self._tasks)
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
        session = HttpSession(secrets.token_urlsafe(24), caller, self._setup, taint, stateless=stateless)
        self._sessions[caller if stateless else session.id] = session
        return session

    def _shared_taint(self, caller: Caller) -> _LazyScope:
        if caller not in self._taints:
            if len(self._taints) >= MAX_CREDENTIALS:
                raise FullError(f"The limit of {MAX_CREDENTIALS} different credentials was reached.")
            self._taints[caller] = _LazyScope(self._setup, caller, self._tasks)
        return self._taints[caller]

    async def _close(self, session: HttpSession) -> None:
        await session.close()
        session.taint.sessions -= 1
        session.taint.last_used = time.monotonic()
        if not (session.caller.id or session.stateless or self._folder):
            await session.taint.close()
        self._uncollected += 1

    async def _sweep(self) -> None:
        next_tidying = 0.0
        while True:
            policy = self._setup.runtime.policy
            timeout = min(policy.transport.idle_timeout, policy.recordings.max_age or math.inf)
            await asyncio.sleep(min(timeout / _SWEEPS_PER_TIMEOUT, _MAX_SWEEP_SECONDS))
            self._replace_long_recordings()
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

    def _replace_long_recordings(self) -> None:
        runtime, now = self._setup.runtime, time.monotonic()
        limits, folder = runtime.policy.recordings, runtime.options.record_dir
        if not (folder and self._folder and self._taints):
            return
        max_age = limits.max_age / _RECORDINGS_PER_LIMIT or math.inf
        max_bytes = max(limits.max_bytes / _RECORDINGS_PER_LIMIT / len(self._taints), _MIN_RECORDING_BYTES)
        for caller, taint in list(self._taints.items()):
            if not taint.opening.done() or taint.opening.exception():
                continue
            if now - taint.opened > max_age or (
                limits.max_bytes and taint.recorded_bytes(folder) > max_bytes
            ):
                self._replaced.add(self._taints.pop(caller))
                if session := self._sessions.pop(caller, None):
                    self._sessions[session.id] = session

    def _end_idle(self) -> None:
        policy, now = self._setup.runtime.policy, time.monotonic()
        for session in list(self._sessions.values()):
            is_replaced = session.stateless and session.taint in self._replaced
            timeout = _MAX_SWEEP_SECONDS if is_replaced else policy.transport.idle_timeout
            if not session.requests and now - session.last_used > timeout:
                self.end(session)
        for taint in [taint for taint in self._replaced if not taint.sessions]:
            self._replaced.remove(taint)
            self._tasks.start(taint.close())
        # What is in a journal need not stay in memory.
        patience = min(policy.scope.taint_ttl, policy.scope.idle_timeout if self._folder else math.inf)
        for caller, taint in list(self._taints.items()):
            if not taint.sessions and now - taint.last_used > patience:
                self._tasks.start(self._taints.pop(caller).close())
                self._uncollected += 1
