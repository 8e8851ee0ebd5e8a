"""The scope itself: one session, and everyone who calls on it."""

import asyncio
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import TypeAlias

import msgspec
from msgspec.structs import replace

from interlock.live import facts
from interlock.live.hooks.desk import Desk
from interlock.live.runtime import Runtime
from interlock.live.scope import dial, messages
from interlock.live.scope.journal import Journal
from interlock.live.scope.link import Link
from interlock.live.scope.place import peer_user, scope_folder
from interlock.live.scope.rulebook import Rulebook
from interlock.live.scope.seat import Seat, audience
from interlock.live.session import Session
from interlock.model.decision import Finding, Notice
from interlock.model.errors import InterlockError
from interlock.model.events import PolicyReload
from interlock.model.secret import HeldSecret
from interlock.model.values import utf8

MAX_UNHEARD_NEWS = 32

Render: TypeAlias = Callable[[Finding | Notice], str]


class Host:
    _runtime: Runtime
    _rulebook: Rulebook
    _session: Session
    _desk: Desk

    def __init__(self, name: str, render: Render) -> None:
        self.name = name
        self.stopping = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._render = render
        self._journal = Journal(Path(scope_folder(name)))
        self._seats: set[Seat] = set()
        self._callers: set[Link] = set()
        """Those who wait for the answer to their greeting."""
        self._unheard: deque[Finding | Notice] = deque(maxlen=MAX_UNHEARD_NEWS)
        self._turn = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._last_used = time.monotonic()

    async def open(self, runtime: Runtime, source: str) -> None:
        self._runtime = runtime
        self._rulebook = Rulebook(self.name, source, runtime.loaded, self.tell)
        try:
            inherited = self._journal.restore(runtime.policy.scope.taint_ttl)
        except InterlockError as error:
            if runtime.policy.fail_closed and runtime.policy.enforcement == "block":
                raise
            self.tell(Notice("scope", f"{error.cause} The scope starts without it."))
            inherited = []
        await self._open_session(inherited)

    async def close(self) -> None:
        for link in (*self._callers, *(seat.link for seat in self._seats)):
            link.transport.abort()
        await self._desk.close()
        await self._session.close()

    def tell(self, news: Finding | Notice) -> None:
        """To whoever caused it, or else to everyone, or else to the next caller."""
        if threading.current_thread() is not threading.main_thread():
            self._loop.call_soon_threadsafe(self.tell, news)
        elif listener := audience.get():
            listener(news)
        elif self._seats:
            for seat in self._one_seat_each():
                seat.tell(news)
        else:
            self._unheard.append(news)

    def accept(self) -> Link:
        link = Link(lambda frame: self._start(self._greet(link, frame)), lambda: self._callers.discard(link))
        return link

    def reload_soon(self) -> None:
        self._start(self._reload(None))

    def tick(self) -> None:
        """Tell those who wait that the scope is alive, and stop it if nobody needs it."""
        for link in (*self._callers, *(seat.link for seat in self._seats if seat.working)):
            link.send(b"")
        idle = time.monotonic() - self._last_used > self._session.policy.scope.idle_timeout
        if idle and not self._seats and not self._callers:
            self.stopping.set()

    def _start(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _open_session(self, inherited: list[HeldSecret]) -> None:
        self._runtime.loaded = self._rulebook.loaded
        self._session = await self._runtime.open_session(f"scope-{self.name}", inherited)
        # Members take a scope that stops ticking for dead, and a large message can take longer than that.
        self._session.shares_loop = True
        self._journal.follows = self._session.engine
        self._session.add_record(self._journal)
        self._desk = Desk(self._session, self.name, self._servers)
        self._own_files = facts.own_files(self._runtime.loaded)

    def _one_seat_each(self) -> list[Seat]:
        """A process has a seat for each of its gates."""
        return list({seat.pid: seat for seat in self._seats}.values())

    def _servers(self) -> set[str]:
        return {server for seat in self._seats for server in seat.servers}

    async def _greet(self, link: Link, frame: bytes) -> None:
        if link.transport.is_closing():
            return
        if self.stopping.is_set() or peer_user(link.transport.get_extra_info("socket")) != os.geteuid():
            link.transport.abort()
            return
        link.on_frame = lambda _: link.transport.abort()
        self._callers.add(link)
        heard: list[Finding | Notice] = []
        audience.set(heard.append)
        try:
            await self._answer(link, frame, heard)
        except InterlockError as error:
            _finish(link, dial.REFUSED, b"", str(error))
        except Exception as error:
            _finish(link, dial.FAILED, b"", f"The scope {self.name!r} raised {type(error).__name__}.")
        finally:
            self._callers.discard(link)

    async def _answer(self, link: Link, frame: bytes, heard: list[Finding | Notice]) -> None:
        protocol, role, source, detail, body = frame.split(b"\0", 4)
        if role == dial.STATUS:
            _finish(link, dial.DONE, msgspec.json.encode(self._status()), "")
            return
        if protocol != dial.PROTOCOL:
            self._give_way(link)
            return
        async with self._turn:
            self._rulebook.admit(os.fsdecode(source))
            if role == dial.MEMBER and detail:
                await self._record(Path(os.fsdecode(detail)))
            await self._follow_rulebook()
            heard += self._unheard
            self._unheard.clear()
            if role == dial.MEMBER:
                self._seat(link, os.fsdecode(source), heard)
                return
            environment, data = dial.split_environment(body)
            answer = await self._desk.answer(detail.decode(), data, environment)
        self._last_used = time.monotonic()
        if answer.failure:
            _finish(link, dial.FAILED, b"", answer.failure)
        else:
            _finish(link, dial.DONE, answer.output, "".join(map(self._render, heard)))

    def _give_way(self, link: Link) -> None:
        """After an upgrade, end if nobody depends on this version. The caller then starts its own."""
        if self._seats:
            raise InterlockError(
                f"The scope {self.name!r} and its members run another version of Interlock.",
                "Restart the clients that use it.",
            )
        self.stopping.set()

    def _seat(self, link: Link, source: str, heard: list[Finding | Notice]) -> None:
        if link.transport.is_closing():
            return
        seat = Seat(link, self._session, partial(self._reload, source))
        self._seats.add(seat)
        link.on_frame, link.on_lost = seat.take, partial(self._unseat, seat)
        link.send(b"\0".join((dial.DONE, self._session.id.encode(), b"")))
        seat.send(messages.InForce(self._session.policy))
        for news in heard:
            seat.tell(news)

    def _unseat(self, seat: Seat) -> None:
        self._seats.discard(seat)
        self._last_used = time.monotonic()
        seat.leave()

    async def _reload(self, source: str | None) -> None:
        async with self._turn:
            try:
                self._rulebook.admit(source)
            except InterlockError as error:
                self.tell(Notice("reload-failed", f"The scope's policy stays in force. {error}"))
            await self._follow_rulebook()

    async def _follow_rulebook(self) -> None:
        policy, own_files = self._rulebook.policy, self._rulebook.own_files
        if own_files != self._own_files or policy != self._session.policy:
            self._own_files, self._runtime.loaded = own_files, self._rulebook.loaded
            await self._session.decide(PolicyReload(policy=policy, own_files=own_files))
            for seat in self._seats:
                seat.send(messages.InForce(policy))

    async def _record(self, folder: Path) -> None:
        """A trace must hold a whole session to replay, so recording begins a new one, with the same taint."""
        options = self._runtime.options
        if options.record_dir is not None:
            if options.record_dir != folder:
                self.tell(Notice("scope", f"The scope has one trace, already begun in {options.record_dir}."))
            return
        for seat in self._seats:
            seat.link.transport.abort()
        await self._desk.close()
        await self._session.close()
        inherited = self._session.engine.held()
        self._runtime.options = replace(options, record_dir=folder)
        try:
            await self._open_session(inherited)
        except InterlockError:
            self._runtime.options = options
            await self._open_session(inherited)
            raise

    def _status(self) -> messages.Status:
        return messages.Status(
            pid=os.getpid(),
            policy=self._rulebook.loaded.name,
            secrets=self._session.engine.taint_size[0],
            members=len(self._one_seat_each()),
            servers=tuple(sorted(self._servers())),
            record_dir=str(self._runtime.options.record_dir or ""),
        )


def _finish(link: Link, outcome: bytes, output: bytes, text: str) -> None:
    link.send(b"\0".join((outcome, output, utf8(text))))
    link.transport.close()
