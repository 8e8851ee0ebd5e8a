"""One member, as its scope sees it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from itertools import count

from interlock.live.scope import messages
from interlock.live.scope.link import Link
from interlock.live.scope.messages import NO_REPLY, Reply
from interlock.live.scope.place import peer_process
from interlock.live.session import Operator, Session
from interlock.model.decision import Finding, Notice
from interlock.model.events import ServerStart
from interlock.model.secret import Secret
from interlock.trace.packing import pack_value

WATCHER_SECONDS = 10.0

audience: ContextVar[Operator | None] = ContextVar("audience", default=None)
"""Whoever caused the work that the present task does."""


class Seat:
    def __init__(self, link: Link, session: Session, reload: Callable[[], Awaitable[None]]) -> None:
        self.link = link
        self.pid = peer_process(link.transport.get_extra_info("socket"))
        self.servers: set[str] = set()
        self.working: set[asyncio.Task[None]] = set()
        self._session = session
        self._reload = reload
        self._watching = False
        self._numbers = count(1)
        self._untaken: dict[int, asyncio.Future[None]] = {}

    def send(self, answer: messages.Answer, number: int = NO_REPLY) -> None:
        self.link.send(pack_value((number, answer)))

    def tell(self, news: Finding | Notice) -> None:
        self.send(messages.News(finding=news) if isinstance(news, Finding) else messages.News(notice=news))

    def take(self, frame: bytes) -> None:
        number, request = messages.read_request(frame)
        if isinstance(request, messages.Taken):
            if taken := self._untaken.pop(number, None):
                taken.set_result(None)
            return
        # Tasks start in the order of their making, which is the order that the session keeps.
        task = asyncio.create_task(self._serve(number, request))
        self.working.add(task)
        task.add_done_callback(self.working.discard)

    def leave(self) -> None:
        if self._watching:
            self._session.unwatch_taint(self._hand_over)
        while self._untaken:
            self._untaken.popitem()[1].set_result(None)

    async def _serve(self, number: int, request: messages.Request) -> None:
        audience.set(self.tell)
        try:
            reply = await self._reply_to(request)
        except Exception as error:
            reply = Reply(failure=f"The scope raised {type(error).__name__}.")
        if number != NO_REPLY:
            self.send(reply, number)

    async def _reply_to(self, request: messages.Request) -> Reply:
        match request:
            case messages.Decide(event):
                if isinstance(event, ServerStart):
                    self.servers.add(event.server)
                return Reply(decision=await self._session.decide(event))
            case messages.Scrub(text):
                return Reply(text=await self._session.scrub(text))
            case messages.Notify(notice):
                await self._session.notify(notice)
            case messages.Watch():
                if self._watching:
                    self._session.unwatch_taint(self._hand_over)
                self._watching = True
                await self._session.watch_taint(self._hand_over)
            case messages.Reload():
                await self._reload()
        return Reply()

    async def _hand_over(self, secrets: Sequence[Secret]) -> None:
        if self.link.transport.is_closing():
            return
        number = next(self._numbers)
        taken = self._untaken[number] = asyncio.get_running_loop().create_future()
        self.send(messages.Taint(tuple(secrets)), number)
        if not (await asyncio.wait([taken], timeout=WATCHER_SECONDS))[0]:
            # One stalled member must not hold up the rest. It gets every secret when it comes back.
            self.link.transport.abort()
            raise TimeoutError
