"""A proxy that starts inside an enclosure. It has no keys there, so the Interlock outside judges for it.

These are its requests, and the remote ends of its runtime and sessions. `enclosure.join` answers them.
"""

import asyncio
import contextlib
import os
import socket
from collections import deque
from collections.abc import AsyncIterator, Sequence

from msgspec import Struct

from interlock.model.decision import Decision, Notice
from interlock.model.errors import InterlockError
from interlock.model.events import Approval, Event, McpMessage, ServerStart
from interlock.model.policy import Policy
from interlock.model.values import JsonObject
from interlock.proxy.pins import PinStore
from interlock.scope.place import ENCLOSURE_SOCKET, NO_ANSWER, connect, greeting
from interlock.session.runtime import ANONYMOUS, Caller, RunOptions, Runtime
from interlock.session.session import Operator, Session
from interlock.trace.packing import pack_value, unpacker
from interlock.wire.frames import frame, read_frame

_CONNECT_SECONDS = 10.0


class Open(Struct, tag=True):
    label: str
    caller: Caller


class Decide(Struct, tag=True):
    event: McpMessage | Approval | ServerStart


class Scrub(Struct, tag=True):
    text: str


class Notify(Struct, tag=True):
    notice: Notice


class Pin(Struct, tag=True):
    server: str
    listed: JsonObject
    refusing: bool


class Token(Struct, tag=True):
    server: str
    url: str
    refused: str = ""
    lacking: tuple[str, ...] = ()


Request = Open | Decide | Scrub | Notify | Pin | Token


class Answer(Struct, omit_defaults=True):
    decision: Decision | None = None
    text: str = ""
    notice: Notice | None = None
    policy: Policy | None = None
    """With the first answer, and after each reload."""
    caller_key: bytes = b""
    error: tuple[str, str] | None = None


class JoinedSession(Session):
    """The inside. It has no engine or records, only a connection to the session that does."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, operator: Operator
    ) -> None:
        self._writer, self._operator = writer, operator
        self._waiting: deque[asyncio.Future[Answer]] = deque()
        self._reading = asyncio.create_task(self._read(reader))

    @property
    def policy(self) -> Policy:
        return self._policy

    def ask(self, request: bytes | Request) -> "asyncio.Future[Answer]":
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        if self._reading.done():
            answer.set_result(_GONE)
        else:
            self._waiting.append(answer)
            self._writer.write(frame(request if isinstance(request, bytes) else pack_value(request)))
        return answer

    async def call(self, request: bytes | Request) -> Answer:
        if (answer := await self.ask(request)).error:
            raise InterlockError(*answer.error)
        return answer

    async def decide(self, event: Event) -> Decision:
        if not isinstance(event, McpMessage | Approval | ServerStart):
            # The outside finds the user's credentials itself.
            return Decision(0)
        decision = (await self.call(Decide(event))).decision
        assert decision
        for finding in decision.findings:
            self._operator(finding)
        for notice in decision.notices:
            self._operator(notice)
        return decision

    async def scrub(self, text: str) -> str:
        return (await self.ask(Scrub(text))).text

    async def notify(self, notice: Notice) -> None:
        await self.ask(Notify(notice))

    async def close(self) -> None:
        self._writer.close()
        await self._reading

    async def _read(self, reader: asyncio.StreamReader) -> None:
        read_answer = unpacker(Answer)
        try:
            with contextlib.suppress(EOFError, OSError):
                while True:
                    answer = read_answer(await read_frame(reader.readexactly))
                    if answer.policy:
                        self._policy: Policy = answer.policy
                    if answer.notice:
                        self._operator(answer.notice)
                    if not (waiting := self._waiting.popleft()).done():
                        waiting.set_result(answer)
        finally:
            for waiting in self._waiting:
                if not waiting.done():
                    waiting.set_result(_GONE)


_GONE = Answer(error=NO_ANSWER)


class _JoinedPins(PinStore):
    def __init__(self, server_id: str, session: JoinedSession) -> None:
        super().__init__(server_id)
        self._session = session

    def has_changed(self, tool: str) -> bool:
        """The outside marks the call itself."""
        return False

    def check(self, listed: JsonObject, *, refusing: bool) -> None:
        self._session.ask(Pin(self._server_id, listed, refusing))


class JoinedTokens(Struct):
    """The outside keeps and refreshes them, and gives a stand-in where the gateway can swap it back."""

    server: str
    url: str
    session: JoinedSession

    async def current(self, refused: str = "") -> str:
        return (await self.session.call(Token(self.server, self.url, refused))).text

    async def note_lacking(self, scopes: Sequence[str]) -> None:
        await self.session.call(Token(self.server, self.url, lacking=tuple(scopes)))

    async def close(self) -> None:
        pass


class JoinedRuntime(Runtime):
    """For a proxy inside. Its policy is the one that the outside judges it by."""

    def __init__(self, options: RunOptions, operator: Operator) -> None:
        self.options, self.operator = options, operator
        self.scope_folder, self.health_checks, self._reloads = None, [], set()
        self._fleet, self.serves_health, self.on_reload = None, False, []

    @property
    def policy(self) -> Policy:
        return self._first.policy

    @property
    def caller_key(self) -> bytes:
        return self._caller_key

    @contextlib.asynccontextmanager
    async def joined(self) -> AsyncIterator[None]:
        self._first = await self._connect()
        try:
            yield
        finally:
            await self._first.close()

    def is_edited(self) -> bool:
        """Only the outside can tell."""
        return True

    async def reload(self) -> None:
        # The outside follows an edit of the policy whenever it is asked to open.
        await self._first.ask(Open("", ANONYMOUS))

    def pins(self, server_id: str) -> PinStore:
        return _JoinedPins(server_id, self._first)

    async def open_session(self, label: str = "", caller: Caller = ANONYMOUS) -> Session:
        session = await self._connect()
        await session.call(Open(label, caller))
        return session

    async def _connect(self) -> JoinedSession:
        # uvloop cannot connect to an abstract address itself.
        if (connected := connect(ENCLOSURE_SOCKET, _CONNECT_SECONDS)) is None:
            raise InterlockError(*NO_ANSWER)
        streams = await asyncio.open_unix_connection(sock=socket.socket(fileno=connected.detach()))
        session = JoinedSession(*streams, self.operator)
        policy, record = str(self.options.policy_path or ""), self.options.record_dir
        welcome = await session.call(greeting("run", policy, os.path.abspath(record) if record else ""))
        self._caller_key = welcome.caller_key
        return session
