"""The gateway's `Judge`, answered by a session: each question becomes an event, and each decision is obeyed.

The engine keeps no bytes. It says how many of a stream's last ones must wait, and they wait here.
"""

import itertools
import os
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from interlock.engine.gateway.hosts import is_tunnel
from interlock.engine.gateway.replies import MAX_REQUEST_BYTES, most_to_read
from interlock.gateway.arriving import Arriving, Echoes, Masking, cut_short
from interlock.gateway.chats import Asking, Restorable, Restoring
from interlock.gateway.judge import Edge, Exchange, Fields, Filter, Peer, RefusedError, Request, Response
from interlock.gateway.network import is_host
from interlock.gateway.putting_back import PuttingBack
from interlock.gateway.relay import without
from interlock.model.capped import CappedMap
from interlock.model.decision import Decision, Notice
from interlock.model.events import Outbound, OutboundKind, Reply, ServerStart
from interlock.model.secret import Swap
from interlock.policy.catalog import load_catalog
from interlock.rules.findings import fix_yaml
from interlock.scope.vault import Vault
from interlock.session.base_urls import naming_models
from interlock.session.credentials import LookAgain, knowing_credentials
from interlock.session.facts import user_home
from interlock.session.known_hosts import enclosed
from interlock.session.refusal import reasons_for
from interlock.session.session import Session
from interlock.wire.chat.replies import Whole, framing_for
from interlock.wire.codings import UndecodableError
from interlock.wire.http import Head, read_head

BATCH_BYTES = 1024 * 1024
"""Bytes that keep coming are judged so many at a time. A smaller body is judged whole."""
FULL_FLOW_BYTES = 16 * 1024
"""After a read this large, more is likely on its way."""
BODY_SECONDS = 0.02
FLOW_SECONDS = 0.002
"""How long to wait for the rest of a batch: in an HTTP body, and where the sender may want an answer."""
MAX_NAMED_HOSTS = 5
MAX_LOGINS = 256
"""The latest values of headers that a secret was put back in, whose echoes are swapped whole."""


@asynccontextmanager
async def judging(
    session: Session,
    start: ServerStart,
    *,
    agent: bool = False,
    confined: bool = True,
    argv: Sequence[str] = (),
) -> AsyncIterator["SessionJudge"]:
    """For one enclosure, before its command starts. The session has been fed `start`."""
    await session.decide(Vault().for_a_start())
    async with (
        knowing_credentials(session, () if agent else (start,)) as look_again,
        naming_models(session, start, argv or start.command) as base_urls,
    ):
        event = enclosed(start.server, os.environ | start.env, user_home(session.policy), agent=agent)
        await session.decide(replace(event, stand_ins=confined, base_urls=base_urls))
        # A large upload must not hold up the replies that are streaming in.
        session.shares_loop = True
        yield SessionJudge(session, start.server, event.tunnels, look_again)
        # The last things that were written inside are settled in this run, and not taken for the user's.
        await look_again(now=True)


class SessionJudge:
    def __init__(
        self,
        session: Session,
        server: str,
        tunnels: tuple[str, ...] = (),
        look_again: LookAgain | None = None,
    ) -> None:
        self.session = session
        self.server = server
        self._tunnels = tunnels
        self._look_again = look_again
        self._numbers = itertools.count(1)
        self._closed: list[int] = []
        self._refused: Counter[str] = Counter()
        self._unread: Counter[str] = Counter()
        self.keyholders: set[str] = set()
        """The hosts that a secret was put back for, and that could so hand it to the inside."""
        self._restored: dict[bytes, Swap] = {}
        self._logins: CappedMap[bytes, bytes] = CappedMap(MAX_LOGINS)
        self._echoes: tuple[int, Echoes] | None = None
        self.restorable = Restorable()

    async def name(self, name: str) -> None:
        await self.ask(Peer(host=name, port=0), "lookup")

    async def connection(self, peer: Peer) -> None:
        if not peer.inbound:
            await self.ask(peer, "connect")

    def is_tunnel(self, peer: Peer) -> bool:
        event = Outbound(kind="connect", **self.fields_of(peer))
        return is_tunnel((*self.session.policy.enclosure.tunnel, *self._tunnels), event)

    async def unread(self, peer: Peer, protocol: str) -> None:
        decision = await self.ask(peer, "unread", head=protocol.encode())
        self._unread.update(decision.activity.hosts if decision.activity else ())

    async def datagram(self, peer: Peer, data: bytes) -> None:
        await self.ask(peer, "datagram", payload=data)

    def exchange(self, peer: Peer, request: Request) -> Exchange:
        return _Exchange(self, peer, request)

    def stream(self, peer: Peer) -> Filter:
        return self.leaving(peer, "tcp")

    async def rejected(self, peer: Peer, text: str) -> None:
        host = f"[{peer.host}]" if ":" in peer.host else peer.host
        fix = fix_yaml({"enclosure": {"tunnel": [f"{host}:{peer.port}"]}}) if is_host(peer.host) else ""
        await self.session.suggest(Notice("gateway", text), fix)

    async def trouble(self, peer: Peer, text: str) -> None:
        await self.session.notify(Notice("gateway", text))

    def summary(self) -> list[str]:
        """Sentences for the operator when the command has ended. None if all was read and passed."""
        counts = (("Refused", "send", self._refused), ("Passed unread", "connection", self._unread))
        return [
            f"{what}: {hosts.total()} {noun}{'s' * (hosts.total() > 1)} to {_listed(hosts)}."
            for what, noun, hosts in counts
            if hosts
        ]

    def leaving(
        self, peer: Peer, kind: OutboundKind, head: bytes = b"", putting_back: PuttingBack | None = None
    ) -> "_Leaving":
        ask = self.asker(peer, putting_back)
        return _Leaving(ask, kind, head, next(self._numbers), self._closed.append, inbound=peer.inbound)

    def asker(self, peer: Peer, putting_back: PuttingBack | None) -> Callable[..., Awaitable[Decision]]:
        async def ask(kind: OutboundKind, **fields: Any) -> Decision:
            decision = await self.ask(peer, kind, **fields)
            if decision.put_back and putting_back:
                putting_back.note(decision.put_back)
                for login in putting_back.echoes.keys() - self._logins.keys():
                    self._logins.put(login, putting_back.echoes[login])
                    self._echoes = None
            return decision

        return ask

    def echoes(self) -> Echoes:
        withheld = self.session.engine.withheld()
        if self._echoes is None or self._echoes[0] != len(withheld):
            swaps = list(withheld)
            quotes = {real: text for one in self._restored.values() for real, text in cut_short(one).items()}
            self._echoes = len(swaps), Echoes([*swaps, *self._restored.values()], {**quotes, **self._logins})
        return self._echoes[1]

    async def ask(self, peer: Peer, kind: OutboundKind, **fields: Any) -> Decision:
        """Raises RefusedError."""
        if self._look_again:
            await self._look_again()
        closed = tuple(self._closed)
        self._closed.clear()
        decision = await self.session.decide(
            Outbound(kind=kind, closed=closed, **self.fields_of(peer), **fields)
        )
        if decision.chat and decision.chat.swaps:
            self.restorable.add(decision.chat.swaps)
        if decision.blocked:
            self._refused.update(decision.activity.hosts if decision.activity else ["an unknown host"])
            raise RefusedError(reasons_for(decision.findings))
        if put_back := decision.put_back:
            self.keyholders.add(peer.host)
            if fresh := {one.real: one for one in put_back.swaps if one.real not in self._restored}:
                self._restored, self._echoes = self._restored | fresh, None
        return decision

    def fields_of(self, peer: Peer) -> dict[str, Any]:
        return {"server": self.server} | {name: getattr(peer, name) for name in peer.__struct_fields__}


def _listed(hosts: Counter[str]) -> str:
    named = ", ".join(host for host, _ in hosts.most_common(MAX_NAMED_HOSTS))
    return named if len(hosts) <= MAX_NAMED_HOSTS else f"{named} and {len(hosts) - MAX_NAMED_HOSTS} more"


class _Exchange:
    def __init__(self, judge: SessionJudge, peer: Peer, request: Request) -> None:
        self._judge = judge
        self._peer = peer
        self._request = request
        self._head = _head(b"%s %s HTTP/1.1" % (request.method, request.target), request.headers)
        self._body: _Leaving | None = None
        self._asked = read_head(self._head)
        self._is_a_chat = self._asked is not None and judge.session.engine.is_a_chat(
            Outbound(kind="http", **judge.fields_of(peer)), self._asked
        )

    def request(self) -> Filter | None:
        if self._peer.inbound:
            return None
        putting_back = PuttingBack(self._request) if self._peer.tls == "verified" else None
        self._body = self._judge.leaving(self._peer, "http", self._head, putting_back)
        inner: Filter = self._body
        if self._is_a_chat and self._asked:
            ask = partial(self._judge.asker(self._peer, putting_back), "http", head=self._head)
            inner = Asking(partial(self._ask_a_model, ask), self._asked.codings(), inner)
        if putting_back is None:
            return inner
        putting_back.inner = inner
        return putting_back

    def _ask_a_model(self, ask: Callable[..., Awaitable[Decision]], body: bytes) -> Awaitable[Decision]:
        thoughts, self._judge.restorable.thoughts = tuple(self._judge.restorable.thoughts), []
        return ask(payload=body, whole=True, thoughts=thoughts)

    def response(self, response: Response) -> Filter | None:
        head = _head(b"HTTP/1.1 %d %s" % (response.status, response.reason), response.headers)
        if self._peer.inbound:
            return self._judge.leaving(self._peer, "http", head)
        asked, answer = self._asked, read_head(head)
        echoes = self._judge.echoes if self._peer.host in self._judge.keyholders else None
        if self._is_a_chat and asked and answer and answer.status == 200:
            with suppress(UndecodableError):
                return self._from_a_model(response, asked, answer, echoes)
        most = most_to_read(load_catalog(), self._peer.host, asked, answer) if asked and answer else 0
        if not answer or answer.content_length == 0 or (answer.content_length or 0) > most:
            most = 0
        if not (answer and (most or echoes)):
            return None
        learn = partial(self._learn, head) if most else None
        return Arriving(response, self._request.headers, answer.codings(), learn, most, echoes)

    def _from_a_model(
        self, response: Response, asked: Head, answer: Head, echoes: Callable[[], Echoes] | None
    ) -> Filter:
        """What a model makes up issues no secret."""
        framing = framing_for(answer.headers.get("content-type", ""), asked.target)
        masking = Arriving(response, self._request.headers, [], None, 0, echoes) if echoes else None
        restoring = Restoring(self._judge.restorable, framing, answer.codings(), masking)
        response.headers = without(response.headers, b"content-encoding")
        return restoring

    def messages(self, *, from_client: bool) -> Filter | None:
        if from_client != self._peer.inbound:
            plain = self._judge.leaving(self._peer, "websocket")
            ask = partial(self._judge.ask, self._peer, "websocket", handshake=self._head)
            return Asking(partial(self._ask_a_model, ask), (), plain) if self._is_a_chat else plain
        # A login may come in a later message.
        may_get_a_key = self._peer.tls == "verified" and self._judge.session.engine.has_stand_ins
        masking = Masking(self._judge.echoes) if may_get_a_key else None
        return Restoring(self._judge.restorable, Whole(), (), masking) if self._is_a_chat else masking

    async def _learn(self, head: bytes, content: bytes) -> tuple[Swap, ...]:
        request = self._head + (self._body.opening if self._body else b"")
        reply = Reply(request=request, head=head, payload=content, **self._judge.fields_of(self._peer))
        if (decision := await self._judge.session.decide(reply)).blocked:
            raise RefusedError(reasons_for(decision.findings))
        return decision.swaps


def _head(start_line: bytes, headers: Fields) -> bytes:
    return b"\r\n".join([start_line, *map(b": ".join, headers), b"", b""])


class _Leaving:
    edits = False

    def __init__(
        self,
        ask: Callable[..., Awaitable[Decision]],
        kind: OutboundKind,
        head: bytes,
        number: int,
        on_abandon: Callable[[int], None],
        *,
        inbound: bool,
    ) -> None:
        self.patience: float | None = None
        self.opening = b""
        self._ask, self._kind, self._head, self._number, self._on_abandon = (
            ask,
            kind,
            head,
            number,
            on_abandon,
        )
        self._is_a_body = kind == "http" and not inbound and b"application/grpc" not in head
        self._waiting = bytearray()
        self._held = 0
        """So many of the waiting bytes have been judged."""
        self._offset = 0
        self._is_open = self._has_started = self._asks_again = False

    async def feed(self, data: bytes, edge: Edge) -> bytes | None:
        self._waiting += data
        fresh = len(self._waiting) - self._held
        is_coming = self._is_a_body or len(data) >= FULL_FLOW_BYTES or not data
        if edge is Edge.MORE and is_coming and fresh < BATCH_BYTES:
            self.patience = BODY_SECONDS if self._is_a_body else FLOW_SECONDS
            return b"" if self._has_started else None
        self.patience, kept = None, 0
        # The end of a stream can complete what an archive holds.
        is_due = fresh or self._head or self._asks_again or (self._held and edge is not Edge.IDLE)
        decision = await self._judge(edge) if is_due else Decision(0)
        if decision.put_back and decision.put_back.payload is not None:
            self._waiting[:] = decision.put_back.payload
        hold = decision.hold
        self._asks_again = bool(hold and hold.ask_again)
        if hold:
            self.patience, kept = hold.seconds, hold.size
        released = bytes(self._waiting[: len(self._waiting) - kept])
        del self._waiting[: len(released)]
        self._held = kept
        self._has_started |= bool(released) or not kept
        return released if self._has_started else None

    async def aside(self, data: bytes) -> None:
        if data:
            await self._ask(self._kind, payload=data, aside=True)

    def close(self) -> None:
        if self._is_open:
            self._on_abandon(self._number)

    async def _judge(self, edge: Edge) -> Decision:
        payload, head, offset = bytes(self._waiting[self._held :]), self._head, self._offset
        self._head, self._offset, self._is_open = b"", offset + len(payload), edge is not Edge.END
        self.opening = self.opening or payload[:MAX_REQUEST_BYTES]
        return await self._ask(
            self._kind,
            head=head,
            payload=payload,
            stream=self._number,
            offset=offset,
            held_before=self._held,
            follows={Edge.END: "nothing", Edge.MESSAGE: "message"}.get(edge, "more"),
        )
