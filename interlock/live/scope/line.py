"""A member's connection to its scope, which outlasts the scope's process.

A request that a dying scope left unanswered goes to the next one. A request to a silent scope fails.
"""

import asyncio
import contextlib
import os
import socket
from collections.abc import Callable, Iterable
from itertools import count

from msgspec import Struct

from interlock.live.scope import messages
from interlock.live.scope.dial import DONE, MEMBER, SILENCE_SECONDS, dial, stalled
from interlock.live.scope.link import Link
from interlock.live.scope.messages import NO_REPLY, Reply, Request
from interlock.live.scope.place import SOCKET, scope_folder
from interlock.model.errors import InterlockError
from interlock.trace.packing import pack_value

MAX_SENDINGS = 3
CHECK_SECONDS = 0.5
STALLED_SECONDS = 2.0
"""How long a scope that has already been found silent is waited for."""


class _Waiting(Struct):
    frame: bytes
    reply: asyncio.Future[Reply]
    sendings: int = 0


class Line:
    def __init__(
        self,
        address: tuple[str, str, str],
        introduction: Callable[[], Iterable[Request]],
        hear: Callable[[int, messages.Answer], None],
    ) -> None:
        """`address` is the scope's name, the policy and --record. A new scope first gets `introduction`."""
        self.generation = 0
        """Counts the connections made."""
        self.session_id = ""
        self._name, self._policy, self._record = address
        self._introduction = introduction
        self._hear = hear
        self._loop = asyncio.get_running_loop()
        self._link: Link | None = None
        self._dialling: asyncio.Task[None] | None = None
        self._numbers = count(1)
        self._waiting: dict[int, _Waiting] = {}
        self._silent_checks = 0
        self._patience = SILENCE_SECONDS
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_open(self) -> bool:
        return self._link is not None

    async def open(self) -> None:
        await self._connect(start=True)
        self._check()

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        if self._dialling:
            self._dialling.cancel()
        self._fail(InterlockError(f"This process has left the scope {self._name!r}."))
        if link := self._link:
            self._link = None
            link.transport.close()

    def ask(self, request: Request) -> asyncio.Future[Reply]:
        """Requests go out in the order of the calls. The future may raise InterlockError."""
        if self._timer is None:
            raise InterlockError(f"This process has left the scope {self._name!r}.")
        number = next(self._numbers)
        waiting = self._waiting[number] = _Waiting(pack_value((number, request)), self._loop.create_future())
        if self._link:
            waiting.sendings += 1
            self._link.send(waiting.frame)
        else:
            self._redial()
        return waiting.reply

    def send(self, request: Request, number: int = NO_REPLY) -> None:
        if self._link:
            self._link.send(pack_value((number, request)))

    async def _connect(self, *, start: bool) -> None:
        connection, (outcome, session_id, reason) = await asyncio.to_thread(
            dial, self._name, MEMBER, self._policy, self._record, start=start
        )
        opened = socket.socket(fileno=connection.detach())
        if outcome != DONE:
            opened.close()
            raise InterlockError(reason.decode(errors="replace"))
        _, link = await self._loop.create_unix_connection(lambda: Link(self._take, self._lost), sock=opened)
        if link.transport.is_closing():
            return
        self._link, self.session_id = link, session_id.decode()
        self.generation += 1
        for request in self._introduction():
            self.send(request)
        for waiting in self._waiting.values():
            waiting.sendings += 1
            link.send(waiting.frame)

    def _redial(self) -> None:
        if self._dialling is None:
            self._dialling = asyncio.create_task(self._reconnect())

    async def _reconnect(self) -> None:
        # An idle member rejoins a scope that is back, and does not undo `scope stop`.
        start = bool(self._waiting)
        try:
            await self._connect(start=start)
        except (InterlockError, OSError) as error:
            if start:
                cause = f"The scope {self._name!r} cannot be reached ({type(error).__name__})."
                self._fail(error if isinstance(error, InterlockError) else InterlockError(cause))
        finally:
            self._dialling = None
        if self._waiting and not self._link:
            self._redial()

    def _take(self, frame: bytes) -> None:
        self._silent_checks, self._patience = 0, SILENCE_SECONDS
        if not frame:
            return
        number, answer = messages.read_answer(frame)
        if not isinstance(answer, Reply):
            self._hear(number, answer)
        elif (waiting := self._waiting.pop(number, None)) and not waiting.reply.done():
            if answer.failure:
                waiting.reply.set_exception(InterlockError(answer.failure))
            else:
                waiting.reply.set_result(answer)

    def _lost(self) -> None:
        self._link = None
        self._fail(InterlockError(f"The scope {self._name!r} keeps ending on this message."), MAX_SENDINGS)
        if self._waiting:
            self._redial()

    def _check(self) -> None:
        self._timer = self._loop.call_later(CHECK_SECONDS, self._check)
        if not self._link and os.path.exists(os.path.join(scope_folder(self._name), SOCKET)):
            self._redial()
        self._silent_checks = self._silent_checks + 1 if self._link and self._waiting else 0
        if self._silent_checks * CHECK_SECONDS > self._patience:
            self._silent_checks, self._patience = 0, STALLED_SECONDS
            self._fail(stalled(self._name))

    def _fail(self, error: InterlockError, sendings: int = 0) -> None:
        """Fail the requests that have been sent at least this often."""
        for number, waiting in list(self._waiting.items()):
            if waiting.sendings >= sendings:
                del self._waiting[number]
                with contextlib.suppress(asyncio.InvalidStateError):
                    waiting.reply.set_exception(error)
