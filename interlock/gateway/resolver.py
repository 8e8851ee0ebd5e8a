"""DNS for the inside. A question is judged, and then asked afresh, so that only its name and type leave."""

from collections.abc import Awaitable, Callable

from interlock.gateway.channel import Channel
from interlock.gateway.judge import Judge, RefusedError
from interlock.gateway.network import Network
from interlock.gateway.route import Route
from interlock.wire.dns import read_answer

_SERVICE_BINDINGS = (64, 65)
"""SVCB and HTTPS records. They lead clients to QUIC and to encrypted SNI, and clients do without them."""


async def ask(judge: Judge, data: bytes, forward: Callable[[bytes], Awaitable[None]]) -> bytes | None:
    """Forwards the query, or returns the gateway's own response. Raises ValueError for what is no query."""
    from dns import exception, flags, message, rcode  # slow to import, and not needed to start

    try:
        query = message.from_wire(data)
    except exception.DNSException:
        raise ValueError from None
    if query.flags & flags.QR or query.opcode() or len(query.question) != 1:
        raise ValueError
    question = query.question[0]
    code = rcode.NOERROR
    try:
        await judge.name(question.name.to_text(omit_final_dot=True))
        if question.rdtype not in _SERVICE_BINDINGS:
            afresh = message.Message(query.id)
            afresh.flags, afresh.question = query.flags & (flags.RD | flags.AD | flags.CD), [question]
            if query.edns >= 0:
                afresh.use_edns(0, query.ednsflags & flags.DO, query.payload)
            await forward(afresh.to_wire())
            return None
    except RefusedError:
        code = rcode.NXDOMAIN  # at REFUSED, resolvers ask again and again
    response = message.make_response(query, recursion_available=True, pad=0)
    response.set_rcode(code)
    return response.to_wire()


def believe(network: Network, response: bytes) -> None:
    if lookup := read_answer(response):
        network.learn(*lookup)


async def relay_dns(client: Channel, route: Route) -> None:
    """DNS over TCP or TLS."""
    peer = route.peer
    is_believed = not peer.proxies and route.network.is_name_server(peer.address, peer.port)

    async def forward(query: bytes) -> None:
        server = await (route.connect_admitted() if is_believed else route.connect())
        await _write(server, query)
        response = await _read(server)
        if is_believed:
            believe(route.network, response)
        await _write(client, response)

    while await client.peek():
        try:
            if response := await ask(route.judge, await _read(client), forward):
                await _write(client, response)
        except ValueError:
            return


async def _read(channel: Channel) -> bytes:
    return await channel.read_exactly(int.from_bytes(await channel.read_exactly(2)))


async def _write(channel: Channel, message: bytes) -> None:
    await channel.send(len(message).to_bytes(2) + message)
