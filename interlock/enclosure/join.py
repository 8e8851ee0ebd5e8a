"""Hooks and proxies that start inside an enclosure join it: the Interlock outside judges their events.

They cannot do that themselves, because the keys and the scope are hidden inside. Any program there can
speak for them, so nothing that they send makes the outside run, send or reveal anything. The one exception
is the access token of a server that the user has signed in to, which `_TokenLender` explains.

Everything on the socket is a frame. The first is `hook` or `run`, a policy and a folder to record in, with
NULs between them. A hook goes on as it would with its daemon. A proxy sends requests, and gets their answers
in order.
"""

import asyncio
import contextlib
import hashlib
import os
import socket
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import MsgspecError
from msgspec.structs import replace

from interlock.hooks import relay
from interlock.model.capped import CappedMap
from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.events import Approval, Event, McpMessage, Seed, ServerStart
from interlock.model.operations import Alerts, Metrics, Scope
from interlock.model.policy import Policy
from interlock.model.secret import Secret
from interlock.model.values import utf8
from interlock.policy.loader import LoadedPolicy
from interlock.proxy.joined import Answer, Decide, Notify, Open, Pin, Request, Scrub, Token
from interlock.proxy.pins import PinStore
from interlock.scope.members import running_members
from interlock.scope.place import BACKLOG, ENCLOSURE_SOCKET
from interlock.session.runtime import ANONYMOUS, Caller, RunOptions, Runtime
from interlock.session.session import Session
from interlock.session.stand_ins import hide, withhold
from interlock.trace.packing import pack_value, unpacker
from interlock.wire.frames import frame, read_frame
from interlock.wire.mcp.messages import text_at

if TYPE_CHECKING:
    from interlock.hooks.handler import HookHandler
    from interlock.oauth.grants import StoredTokens

MAX_LENT_TOKENS = 1024
MAX_FRAME_BYTES = 4 * relay.MAX_INPUT_BYTES
MAX_POLICIES = 64
"""How many different policies and folders to record in the members of one enclosure may bring."""


class _BroughtPolicy(Runtime):
    """A member's own policy judges its calls. What Interlock writes to and connects to is the enclosure's."""

    def __init__(self, options: RunOptions, host: Runtime) -> None:
        self._host = host
        self._limited: tuple[LoadedPolicy, Policy] | None = None
        super().__init__(options, host.operator)
        self._observers = host._observers

    @property
    def policy(self) -> Policy:
        if self._limited is None or self._limited[0] is not self.loaded:
            own, host = self.loaded.policy, self._host.policy
            rules = replace(own.rules, injection_model=host.rules.injection_model)
            kept = {name: getattr(host, name) for name in ("audit", "alerts", "metrics", "scope", "sensor")}
            self._limited = self.loaded, replace(own, rules=rules, **kept)
        return self._limited[1]


class _Member:
    """Those who bring the same policy and folder."""

    def __init__(self, runtime: Runtime, session: Session) -> None:
        self.runtime, self.session = runtime, session
        self.hooks: HookHandler | None = None
        self.turn = asyncio.Lock()

    async def follow_edit(self) -> None:
        if self.runtime.is_edited():
            await self.runtime.reload()


class Members:
    """The outside."""

    def __init__(self, runtime: Runtime, session: Session, server: str) -> None:
        self._runtime, self._session, self._server = runtime, session, server
        self._members = {("", ""): _Member(runtime, session)}
        self._guarded: Counter[str] = Counter()
        self._visits: set[asyncio.Task[Any]] = set()
        self._admitting = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        listener.bind(ENCLOSURE_SOCKET)
        server = await asyncio.start_server(self._serve, sock=listener, backlog=BACKLOG)
        try:
            yield
        finally:
            server.close()
            for visit in self._visits:
                visit.cancel()
            await asyncio.gather(*self._visits, return_exceptions=True)
            for member in self._members.values():
                if member.hooks:
                    await member.hooks.close()
                if member.runtime is not self._runtime:
                    await member.runtime.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        visit = asyncio.current_task()
        assert visit
        self._visits.add(visit)
        with contextlib.suppress(EOFError, OSError, ValueError, MsgspecError, asyncio.CancelledError):
            greeting = await read_frame(reader.readexactly, MAX_FRAME_BYTES)
            kind, policy, record = os.fsdecode(greeting).split("\0")
            await (self._serve_hook if kind == "hook" else self._serve_proxy)(policy, record, reader, writer)
        self._visits.discard(visit)
        writer.close()

    async def _member(self, policy: str, record: str) -> _Member:
        options = self._runtime.options
        key = (
            "" if policy == relay.policy_source(str(options.policy_path or "")) else policy,
            "" if options.record_dir and record == os.path.abspath(options.record_dir) else record,
        )
        async with self._admitting:
            if key not in self._members:
                self._members[key] = await self._admit(*key)
        return self._members[key]

    async def _admit(self, policy: str, record: str) -> _Member:
        if len(self._members) > MAX_POLICIES:
            raise InterlockError(f"More than {MAX_POLICIES} policies have joined this enclosure.")
        host = self._runtime.options
        options = RunOptions(
            policy or host.policy_path, Path(record) if record else host.record_dir, host.scope
        )
        try:
            runtime = _BroughtPolicy(options, self._runtime)
        except InterlockError:
            # The reason could quote a file that the inside may not read.
            raise InterlockError(
                f"The policy {policy} cannot be loaded.", "`interlock lint` says why."
            ) from None
        return _Member(runtime, await self._open_session(runtime, "joined", ANONYMOUS))

    async def _open_session(self, runtime: Runtime, label: str, caller: Caller) -> Session:
        session = await runtime.open_session(label, caller)
        session.shares_loop = True
        if caller.id or runtime.scope_folder is None:
            # No journal joins it to the gateway, which must still know its secrets.
            await session.watch_taint(self._seed)
        return session

    async def _seed(self, secrets: Sequence[Secret]) -> None:
        await self._session.decide(Seed(server=self._server, secrets=tuple(secrets)))

    def _guarded_servers(self) -> set[str]:
        folder = self._runtime.scope_folder
        others = (
            [each for each in running_members(folder).values() if each.pid != os.getpid()] if folder else []
        )
        return set(+self._guarded).union(*(each.servers for each in others))

    async def _serve_hook(
        self, policy: str, record: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        from interlock.hooks.handler import HookHandler, NotJudgedError

        request = await read_frame(reader.readexactly, MAX_FRAME_BYTES)
        try:
            member = await self._member(policy, record)
            scope = self._runtime.options.scope or ""
            member.hooks = member.hooks or HookHandler(
                member.session, scope, self._guarded_servers, self._runtime.unseen, enclosed=True
            )
            async with member.turn:
                await member.follow_edit()
                client, environment, event = relay.read_request(request)
                answer = relay.DONE, await member.hooks.answer(client, event, environment), b""
        except (InterlockError, NotJudgedError) as error:
            answer = relay.FAILED, b"", utf8(str(error))
        except Exception as error:
            answer = relay.FAILED, b"", utf8(f"The enclosure raised {type(error).__name__}.")
        writer.write(frame(b"\0".join(answer)))
        await writer.drain()

    async def _serve_proxy(
        self, policy: str, record: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        try:
            member = await self._member(policy, record)
        except InterlockError as error:
            writer.write(frame(pack_value(Answer(error=(error.cause, error.fix)))))
            return
        session, pins, read_request = member.session, _Pins(), unpacker(Request)
        answer, told = Answer(caller_key=hashlib.sha256(b"inside" + self._runtime.caller_key).digest()), None
        asked: set[int] = set()
        lender = _TokenLender(self._server)
        async with contextlib.AsyncExitStack() as stack:
            while True:
                if told is not session.policy:
                    told = session.policy
                    answer.policy = replace(told, alerts=Alerts(), metrics=Metrics(), scope=Scope())
                writer.write(frame(pack_value(answer)))
                await writer.drain()
                answer = Answer()
                match read_request(await read_frame(reader.readexactly, MAX_FRAME_BYTES)):
                    case Open(label, caller):
                        await member.follow_edit()
                        if caller.id:
                            # The two become names of files.
                            if not (caller.id + label).isalnum():
                                return
                            session = await self._open_session(member.runtime, label, caller)
                            stack.push_async_callback(session.close)
                    case Decide(Approval(event=number)) if number not in asked:
                        return
                    case Decide(event):
                        if isinstance(event, ServerStart):
                            self._guarded.update([event.server])
                            stack.callback(self._guarded.subtract, [event.server])
                        decision = await session.decide(self._from_inside(event, pins))
                        asked.update([decision.event] if decision.question else [])
                        answer.decision = replace(decision, new_secrets=())
                    case Token() as request:
                        answer = await lender.answer(request, [self._session, session])
                    case Scrub(text):
                        answer.text = await session.scrub(text)
                    case Notify(notice):
                        await session.notify(notice)
                        answer.notice = Notice(notice.kind, await session.scrub(notice.message))
                    case Pin(server, listed, refusing) if changed := pins[server].check(
                        listed, refusing=refusing
                    ):
                        await session.notify(changed)
                        answer.notice = Notice(changed.kind, await session.scrub(changed.message))

    def _from_inside(self, event: McpMessage | Approval | ServerStart, pins: "_Pins") -> Event:
        if isinstance(event, Approval):
            return event
        # What the gateway allows the enclosed command must not follow from a server of the same name.
        server = f"{event.server}-inside" if event.server == self._server else event.server
        if isinstance(event, ServerStart):
            return replace(event, server=server, profile="")
        tool = text_at(event.message.get("params"), "name")
        changed = event.message.get("method") == "tools/call" and pins[event.server].has_changed(tool)
        return replace(event, server=server, tool_changed=changed, enclosed=True)


class _TokenLender:
    """Gives the inside a server's access token as it gives any credential: as a stand-in, where it can.

    The refresh token stays outside, and goes only to the address that was stored with it.
    """

    def __init__(self, enclosed_server: str) -> None:
        self._enclosed_server = enclosed_server
        self._tokens: CappedMap[tuple[str, str], StoredTokens] = CappedMap(MAX_LENT_TOKENS)
        self._lent: CappedMap[str, str] = CappedMap(MAX_LENT_TOKENS)

    async def answer(self, request: Token, sessions: Sequence[Session]) -> Answer:
        """The first of the sessions is the gateway's."""
        from interlock.oauth.grants import StoredTokens

        if (key := (request.server, request.url)) not in self._tokens:
            # The enclosed command does not become the owner of a token by lending its name.
            owner = f"{request.server}-inside" if request.server == self._enclosed_server else request.server
            self._tokens.put(key, StoredTokens(*key, list(dict.fromkeys(sessions)), owner))
        try:
            if not (tokens := self._tokens[key]).has_grant():
                return Answer()
            if request.lacking:
                await tokens.note_lacking(request.lacking)
            refused = next((real for real, lent in self._lent.items() if lent == request.refused), "")
            if (token := await tokens.current(refused)) not in self._lent:
                self._lent.put(token, hide(utf8(token), await withhold(sessions[0], utf8(token))).decode())
        except InterlockError as error:
            return Answer(error=(error.cause, error.fix))
        return Answer(text=self._lent[token])


class _Pins(dict[str, PinStore]):
    def __missing__(self, server: str) -> PinStore:
        return self.setdefault(server, PinStore(server))
