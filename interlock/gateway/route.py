"""Where one connection leads, and who the judge is told that it is.

A sender can give a connection an address, a name to a proxy, a name by SNI and a `Host` for each request. A
name stands as `Peer.host` only if the gateway connects by it, or knows that it leads to the address. Any
other goes among `Peer.other_names`, so that naming a vendor does not make a stranger that vendor.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from interlock.gateway.channel import Channel
from interlock.gateway.judge import Edge, Judge, Peer, RefusedError
from interlock.gateway.network import (
    Network,
    UnreachableError,
    as_address,
    is_host,
    is_loopback,
    open_tunnel,
    plain_host,
)

MAX_PROXIES = 8
"""That one connection may pass through."""
LOOKUP_SECONDS = 2.0
_REMEMBERED_VERDICTS = 64

Dial = Callable[[Peer], Awaitable[Channel]]


class MalformedError(Exception):
    """Its text says what breaks the protocol, and quotes nothing."""


class Route:
    def __init__(self, judge: Judge, network: Network, peer: Peer, dial: Dial | None, depth: int = 0) -> None:
        """Without `dial` it leads nowhere yet: the sender has connected to the gateway as its proxy."""
        self.judge, self.network, self.peer = judge, network, peer
        self.server: Channel | None = None
        self.is_gateway = dial is None
        self._dial = dial
        self._depth = depth
        self._refusal: RefusedError | None = None
        self._is_named = not peer.address
        """Whether the sender has said which host it means. Until then `peer.host` is a guess."""
        self._verdicts: dict[Peer, str | None] = {}

    @property
    def is_refused(self) -> bool:
        return self._refusal is not None

    def peer_named(self, name: str) -> Peer:
        """The peer of a request or a ClientHello that gives this name."""
        peer, host = self.peer, plain_host(name)
        if not name or host == peer.host or peer.inbound or name in peer.other_names:
            return peer
        if not self._is_named and self.network.leads_to(host, peer.address):
            return replace(peer, host=host, tls="none" if peer.tls == "none" else "unverified")
        if host == peer.address or (is_loopback(host) and is_loopback(peer.host)):
            return peer
        known = peer.host if self._is_named else peer.address
        return replace(peer, host=known, other_names=(*peer.other_names, name))

    async def take_server_name(self, name: str) -> None:
        """Settle the peer by a ClientHello's name, which may be empty."""
        host, address = plain_host(name), self.peer.address
        is_in_doubt = name and not self._is_named and not self.network.leads_to(host, address)
        if is_in_doubt and is_host(host) and not is_loopback(address):
            # The client may have looked it up some other way, such as DNS over HTTPS.
            try:
                await self.judge.name(name)
            except RefusedError as refusal:
                self.refuse(refusal)
            else:
                with contextlib.suppress(OSError):
                    await asyncio.wait_for(self.network.resolve(host), LOOKUP_SECONDS)
        self.peer = self.peer_named(name or ("" if self._is_named else address))
        self._is_named = self._is_named or bool(name)

    async def admit(self, peer: Peer) -> None:
        """Ask about the connection, once for each peer."""
        if self._refusal:
            raise RefusedError(str(self._refusal))
        key = _key(peer)
        if key not in self._verdicts:
            if len(self._verdicts) >= _REMEMBERED_VERDICTS:
                self._verdicts.clear()
            try:
                await self.judge.connection(key)
                self._verdicts[key] = None
            except RefusedError as refusal:
                self._verdicts[key] = str(refusal)
        if (reason := self._verdicts[key]) is not None:
            raise RefusedError(reason)

    def refuse(self, refusal: RefusedError) -> None:
        """From now on nothing goes this way, and each request is told why."""
        self._refusal = refusal
        self.reset()

    async def vet(self, data: bytes) -> None:
        """Judge bytes of a handshake, which the peer gets whole."""
        with contextlib.closing(self.judge.stream(self.peer)) as stream:
            await stream.feed(data, Edge.END)

    async def connect(self, peer: Peer | None = None) -> Channel:
        await self.admit(peer or self.peer)
        return await self.connect_admitted(peer)

    async def connect_admitted(self, peer: Peer | None = None) -> Channel:
        if self.server is None:
            if self._dial is None:
                raise MalformedError("this is a proxy, and the request names no host")
            self.server = await self._dial(peer or self.peer)
        return self.server

    async def admit_as_proxy(self) -> None:
        """A request through a local proxy, or the user's own, is judged by its final host alone."""
        if self._as_proxy():
            await self.admit(self.peer)

    async def onward(self, name: str, port: int, scheme: str = "https") -> "Route":
        """The route to a host that the sender asks this proxy for. `admit` raises if that is refused."""
        host = plain_host(name)
        if not is_host(host) or not 0 < port < 65536 or self._depth >= MAX_PROXIES:
            raise MalformedError("the proxy was asked for no valid host and port")

        async def dial(peer: Peer) -> Channel:
            if proxy := self.network.proxy_for(scheme, host, port):
                return await self.network.connect_through(proxy, host, port)
            return await self.network.connect(host, port)

        peer = Peer(
            host=host, port=port, address=as_address(host), proxies=self.peer.proxies + self._as_proxy()
        )
        route = Route(self.judge, self.network, peer, dial, self._depth + 1)
        try:
            await self.admit_as_proxy()
            if name != name.lower() and not peer.address:
                await self.judge.name(name)  # capitals can spell what `peer.host` no longer does
        except RefusedError as refusal:
            route.refuse(refusal)
        return route

    def hand_over(self, onward: "Route", requests: Sequence[bytes]) -> None:
        """The proxy has granted these requests, so its connection now leads on."""

        async def dial(peer: Peer) -> Channel:
            await open_tunnel(await self.connect_admitted(), requests)
            return self._take_server()

        onward.server, onward._dial = self._take_server(), dial

    def secure(self, server: Channel, *, is_verified: bool) -> None:
        """The server is now spoken to inside TLS, so no plain connection may take this one's place."""

        async def dial(peer: Peer) -> Channel:
            raise UnreachableError("its TLS connection has ended")

        self.server, self._dial = server, dial
        self.peer = replace(self.peer, tls="verified" if is_verified else "unverified")

    def close(self) -> None:
        if self.server:
            self._take_server().close()

    def reset(self) -> None:
        if self.server:
            self._take_server().reset()

    def _take_server(self) -> Channel:
        server, self.server = self.server, None
        assert server
        return server

    def _as_proxy(self) -> tuple[str, ...]:
        peer = self.peer
        is_local = not peer.proxies and is_loopback(peer.host)
        if self.is_gateway or is_local or self.network.is_users_proxy(peer.host, peer.address, peer.port):
            return ()
        return (peer.host,)


def _key(peer: Peer) -> Peer:
    return peer if peer.tls == "none" else replace(peer, tls="none")
