"""The gateway itself: it takes listening sockets, and serves whatever arrives on them."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from pathlib import Path
from typing import Any

from interlock.gateway.authority import Authority
from interlock.gateway.channel import Channel, SocketChannel
from interlock.gateway.connection import Connection
from interlock.gateway.datagrams import DatagramRelay, ReplySocket
from interlock.gateway.judge import Judge, Peer
from interlock.gateway.network import Network, UnreachableError, as_address
from interlock.gateway.route import Dial, Route

_ACCEPT_AGAIN_SECONDS = 0.05
DRAIN_SECONDS = 3.0
_DRAIN_STEP_SECONDS = 0.003
_NOWHERE = Peer(host="localhost", port=0)


class Gateway:
    """Each `serve_*` owns its socket. Cancelling its task stops the listening, and no connection."""

    def __init__(
        self, judge: Judge, authority: Authority, env: Mapping[str, str], etc: Path = Path("/etc")
    ) -> None:
        """`env` is the user's own, for its proxies and roots. `etc` holds `hosts` and `resolv.conf`."""
        self._judge, self._authority = judge, authority
        self._network = Network(dict(env), etc)
        self._tasks: set[asyncio.Task[None]] = set()
        self._connections: set[asyncio.Task[None]] = set()
        self._relays: list[DatagramRelay] = []

    def serve_redirected(self, listener: socket.socket) -> asyncio.Task[None]:
        """TCP that netfilter's TPROXY has diverted, so that its local address is where it was going."""

        async def dial(peer: Peer) -> Channel:
            return await self._network.connect(peer.host, peer.port, peer.address)

        async def serve(accepted: socket.socket) -> None:
            local, port = accepted.getsockname()[:2]
            address = as_address(local)
            await self._serve(
                accepted, Peer(host=self._network.name_of(address), address=address, port=port), dial
            )

        return self._listen(listener, serve)

    def serve_proxy(self, listener: socket.socket) -> asyncio.Task[None]:
        """An HTTP and SOCKS proxy, for programs that are only asked to use it."""
        return self._listen(listener, lambda accepted: self._serve(accepted, _NOWHERE, None))

    def serve_inbound(
        self, listener: socket.socket, connect: Callable[[], Awaitable[socket.socket]]
    ) -> asyncio.Task[None]:
        """Connections to a server inside, which `connect` reaches."""
        address, port = listener.getsockname()[:2]
        peer = Peer(host=address, address=address, port=port, inbound=True)

        async def dial(peer: Peer) -> Channel:
            try:
                return SocketChannel(await connect())
            except OSError:
                raise UnreachableError("nothing listens inside") from None

        return self._listen(listener, lambda accepted: self._serve(accepted, peer, dial))

    def serve_datagrams(self, bound: socket.socket, reply_socket: ReplySocket) -> asyncio.Task[None]:
        """Diverted UDP, DNS included. `reply_socket` gives a socket inside that is bound to an address."""
        relay = DatagramRelay(self._judge, self._network, reply_socket)
        self._relays.append(relay)
        return self._own(bound, relay.serve(bound, self._start))

    async def drain(self) -> None:
        """A program that has ended may not have waited for an answer. Give what it sent time to go out."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                quiet = 0
                # Twice, since a datagram takes some turns of the loop from its socket to its flow.
                while quiet < 2:
                    await asyncio.sleep(_DRAIN_STEP_SECONDS)
                    is_busy = self._connections or any(relay.is_busy for relay in self._relays)
                    quiet = 0 if is_busy else quiet + 1

    async def close(self) -> None:
        """What is still held never leaves."""
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)

    async def _serve(self, accepted: socket.socket, peer: Peer, dial: Dial | None) -> None:
        route = Route(self._judge, self._network, peer, dial)
        await Connection(SocketChannel(accepted), route, self._authority).serve()

    def _listen(
        self, listener: socket.socket, serve: Callable[[socket.socket], Awaitable[None]]
    ) -> asyncio.Task[None]:
        async def serve_one(accepted: socket.socket) -> None:
            try:
                await serve(accepted)
            except OSError:
                accepted.close()

        async def accept() -> None:
            listener.setblocking(False)
            while True:
                try:
                    accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
                    self._connections.add(self._start(serve_one(accepted)))
                except OSError:  # such as too many open files; the client waits in the backlog
                    await asyncio.sleep(_ACCEPT_AGAIN_SECONDS)

        return self._own(listener, accept())

    def _own(self, bound: socket.socket, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._start(work)
        task.add_done_callback(lambda _: bound.close())
        return task

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._connections.discard(task)
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, OSError):
            # Only its type, because its text may quote what was being sent.
            text = f"The gateway ended a connection after a fault of its own ({type(error).__name__})."
            self._start(self._report(text))

    async def _report(self, text: str) -> None:
        with contextlib.suppress(Exception):
            await self._judge.trouble(_NOWHERE, text)
