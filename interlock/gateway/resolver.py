"""DNS for the inside. A question is judged, and then asked afresh, so that only its name and type leave."""

import contextlib
import re
from functools import lru_cache

from interlock.gateway.channel import Channel
from interlock.gateway.judge import Judge, RefusedError
from interlock.gateway.network import Network
from interlock.gateway.route import Route
from interlock.wire.dns import Labels, Query, read_answer, read_query

_SERVICE_BINDINGS = (64, 65)
"""SVCB and HTTPS records. They lead clients to QUIC and to encrypted SNI, and clients do without them."""
_NO_ERROR, _NO_SUCH_NAME = 0, 3
_UNPRINTABLE = re.compile(rb"[^ -~]")
_read_answer = lru_cache(256)(read_answer)


class Questions:
    """Those of one socket. A resolver asks for each name twice, for IPv4 and IPv6, and gets one verdict."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._last: Labels = ()
        self._is_refused = False

    async def own_response(self, query: Query) -> bytes | None:
        """None if `query.afresh` may be asked."""
        if query.labels != self._last:
            name = _UNPRINTABLE.sub(lambda found: b"\\%03d" % found[0][0], b".".join(query.labels))
            self._last, self._is_refused = query.labels, True
            with contextlib.suppress(RefusedError):
                await self._judge.name(name.decode())
                self._is_refused = False
        if self._is_refused:
            return query.empty_response(_NO_SUCH_NAME)  # at REFUSED, resolvers ask again and again
        return query.empty_response(_NO_ERROR) if query.type in _SERVICE_BINDINGS else None


def believe(network: Network, response: bytes) -> None:
    if lookup := _read_answer(bytes(2) + response[2:]):  # with its id, no answer would come twice
        network.learn(*lookup)


async def relay_dns(client: Channel, route: Route) -> None:
    """DNS over TCP or TLS."""
    peer, questions = route.peer, Questions(route.judge)
    is_believed = not peer.proxies and route.network.is_name_server(peer.address, peer.port)
    while await client.peek():
        message = await _read(client)
        query = read_query(message)
        if not query or not (response := await questions.own_response(query)):
            server = await (route.connect_admitted() if is_believed else route.connect())
            if not query:
                await route.vet(message)
            await _write(server, query.afresh if query else message)
            response = await _read(server)
            if is_believed:
                believe(route.network, response)
        await _write(client, response)


async def _read(channel: Channel) -> bytes:
    return await channel.read_exactly(int.from_bytes(await channel.read_exactly(2)))


async def _write(channel: Channel, message: bytes) -> None:
    await channel.send(len(message).to_bytes(2) + message)
