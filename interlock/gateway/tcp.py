"""Relay a connection that is not HTTP, and notice when it turns to encryption that cannot be read."""

import asyncio
import struct

from interlock.gateway.channel import Channel, Race
from interlock.gateway.judge import Edge, Filter, RefusedError
from interlock.gateway.relay import Plain, pump
from interlock.gateway.route import MalformedError, Route
from interlock.gateway.sniff import Kind, sniff
from interlock.wire.http import MAX_HEAD_BYTES
from interlock.wire.tls import CLIENT_HELLO

OPENING_BYTES = 4096
"""Postgres, MySQL, SMTP, IMAP, LDAP and XMPP all start TLS within this much. Later, it is taken for data."""


async def relay_tcp(client: Channel, route: Route, *, unread: str = "", is_unsniffed: bool = False) -> None:
    """`is_unsniffed`: the client paused before its first bytes showed their protocol."""
    try:
        await route.admit(route.peer)
        if unread:
            await route.judge.unread(route.peer, unread)
    except RefusedError as refusal:
        if unread != "SSH" or route.peer.inbound:
            raise
        client.write(b"SSH-2.0-Interlock\r\n" + _ssh_disconnect(refusal))
        return
    server = await route.connect()
    inside, outside = (server, client) if route.peer.inbound else (client, server)

    async def leave() -> None:
        stream = route.judge.stream(route.peer)
        await pump(
            Plain(inside), stream if unread else _Opening(route, stream, is_unsniffed), Plain(outside).send
        )

    async def both() -> None:
        await asyncio.wait(directions)

    race = Race[None]()
    directions = [
        race.start_beside(leave()),
        race.start_beside(pump(Plain(outside), None, Plain(inside).send)),
    ]
    try:
        await race.run(both())
    except _SshRefusedError as refusal:
        client.write(_ssh_disconnect(refusal))


class _SshRefusedError(RefusedError):
    """The server has already greeted the client."""


def _ssh_disconnect(refusal: RefusedError) -> bytes:
    """RFC 4253's message, whose text clients show. No keys have been agreed yet."""
    text, disconnect, not_allowed = f"Interlock refused this connection: {refusal}".encode(), 1, 1
    message = struct.pack("!BII", disconnect, not_allowed, len(text)) + text + bytes(4)
    padding = 4 + -(len(message) + 9) % 8
    return struct.pack("!IB", 1 + len(message) + padding, padding) + message + bytes(padding)


class _Opening:
    """Looks at the first bytes that leave, before the judge's own filter is fed them."""

    def __init__(self, route: Route, stream: Filter, is_unsniffed: bool) -> None:
        self._route, self._stream = route, stream
        self._is_unsniffed = is_unsniffed and not route.peer.inbound
        self._seen: bytes | None = b""
        self.aside, self.close = stream.aside, stream.close

    @property
    def edits(self) -> bool:
        return self._stream.edits

    @property
    def patience(self) -> float | None:
        return self._stream.patience

    async def feed(self, data: bytes, edge: Edge) -> bytes | None:
        if data and self._seen is not None:
            await self._look_at(self._seen + data[:MAX_HEAD_BYTES])
        return await self._stream.feed(data, edge)

    async def _look_at(self, seen: bytes) -> None:
        kind = sniff(seen) if self._is_unsniffed else Kind.OTHER
        if kind in (Kind.HTTP1, Kind.HTTP2, Kind.SOCKS):
            # Passed on as mere bytes, it could tell a local proxy to go where nobody has judged.
            raise MalformedError(f"it paused within the first line of {kind.value}")
        self._is_unsniffed = kind is None
        self._seen = seen if self._is_unsniffed or len(seen) < OPENING_BYTES else None
        if (is_ssh := seen.startswith(b"SSH-")) or CLIENT_HELLO.search(seen, 0, OPENING_BYTES):
            self._seen, peer = None, self._route.peer
            try:
                await self._route.judge.unread(peer, "SSH" if is_ssh else "STARTTLS")
            except RefusedError as refusal:
                raise _SshRefusedError(refusal) if is_ssh and not peer.inbound else refusal from None
