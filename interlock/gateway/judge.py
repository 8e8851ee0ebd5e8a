"""What the gateway asks before anything leaves, and what it shows of what comes back.

The gateway knows protocols and no secrets. It takes the framing off (TLS, chunks, HTTP/2 and WebSocket
frames) and passes each direction through a `Filter`. It forwards only what the filter gives back, framed
afresh, so a filter can hold bytes back or rewrite them. Content codings are left on.

Any method may raise `RefusedError`. Any other exception ends the connection, with nothing more sent.
"""

from enum import Enum, auto
from typing import Literal, Protocol, TypeAlias, runtime_checkable

from msgspec import Struct

Fields: TypeAlias = list[tuple[bytes, bytes]]
"""Headers or trailers, in their order and spelling."""


class RefusedError(Exception):
    """Its text is the reason, which the sender is shown. It must hold no secret."""


class Peer(Struct, frozen=True, kw_only=True):
    """The far end. Behind a proxy, it is the final host."""

    host: str
    """A lower-case name that is known to lead there, or else the address."""
    port: int
    address: str = ""
    """Empty where the sender gave only a name, as it does to a proxy."""
    other_names: tuple[str, ...] = ()
    """Names that the sender gave, by SNI or `Host`, and that are not `host`. They leave too, and a shared
    server may route by them, so `host` alone does not say who reads the bytes."""
    tls: Literal["none", "unverified", "verified"] = "none"
    """`verified`: the server's certificate is trusted, and is for `host`. Not known before the connection."""
    proxies: tuple[str, ...] = ()
    """The hosts of the proxies that the sender chose. The gateway's own and the user's are not among them."""
    inbound: bool = False
    """It connected to a server inside, so responses are what leaves."""


class Request(Struct, kw_only=True):
    """`Host` is among the headers in HTTP/2 as well, and `target` starts at the path."""

    method: bytes
    target: bytes
    headers: Fields

    def __repr__(self) -> str:
        return "Request(...)"


class Response(Struct, kw_only=True):
    status: int
    reason: bytes = b""
    headers: Fields

    def __repr__(self) -> str:
        return f"Response({self.status})"


class Edge(Enum):
    """What follows the bytes that a filter is fed."""

    MORE = auto()
    IDLE = auto()
    """The sender has been silent for the filter's `patience`. No bytes come with this."""
    MESSAGE = auto()
    """A WebSocket message ends here. All of it must be given back."""
    END = auto()
    """Nothing follows. All must be given back."""


class Filter(Protocol):
    """One direction of a body, a WebSocket or a plain connection."""

    @property
    def edits(self) -> bool:
        """Whether it may give back other bytes than it was fed. The gateway then mends `Content-Length`."""

    @property
    def patience(self) -> float | None:
        """Seconds of silence after which to feed it `Edge.IDLE`. Read after each `feed`."""

    async def feed(self, data: bytes, edge: Edge) -> bytes | None:
        """The bytes that may go on now. A body that is at hand comes in one call, with `Edge.END`.

        None holds the head back too, where b"" lets it go. The head may be changed in place until it goes.
        """

    async def aside(self, data: bytes) -> None:
        """Judge bytes that are outside the stream and go whole: trailers, and WebSocket control frames."""

    def close(self) -> None:
        """Called once, however the stream ended."""


@runtime_checkable
class AddsMessages(Protocol):
    """A WebSocket's filter that may give back more messages than it was fed."""

    added: list[bytes]
    """Text messages, to go before the one that it gave back last."""


class Exchange(Protocol):
    """One HTTP request and its response. Where a method returns None, that direction passes unread."""

    def request(self) -> Filter | None: ...

    def response(self, response: Response) -> Filter | None:
        """Also called for each informational response, which has an empty body."""

    def messages(self, *, from_client: bool) -> Filter | None:
        """A direction of the WebSocket that the exchange became, unmasked and inflated."""


class Judge(Protocol):
    async def name(self, name: str) -> None:
        """A DNS question that is about to be asked. Bytes that no host name has are written as `\\DDD`."""

    async def connection(self, peer: Peer) -> None:
        """Asked before the peer is looked up, connected to or sent any of its names.

        A refusal reaches an HTTP client as a 403. Each request is asked about besides, with its own peer.
        """

    def is_tunnel(self, peer: Peer) -> bool:
        """Whether TLS to this peer is relayed unread."""

    async def unread(self, peer: Peer, protocol: str) -> None:
        """What follows is encrypted past reading: "TLS" in a tunnel, "SSH", "STARTTLS" or "QUIC".

        Asked before any of it goes. It still passes through `stream` or `datagram`, since a sender may only
        pretend to encrypt.
        """

    async def datagram(self, peer: Peer, data: bytes) -> None: ...

    def exchange(self, peer: Peer, request: Request) -> Exchange: ...

    def stream(self, peer: Peer) -> Filter:
        """What leaves on a connection that is not HTTP."""

    async def rejected(self, peer: Peer, text: str) -> None:
        """The client would not take our certificate for this host."""
        await self.trouble(peer, text)

    async def trouble(self, peer: Peer, text: str) -> None:
        """Something for the operator that is no verdict, such as a client that pins its certificate."""
