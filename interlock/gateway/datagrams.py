"""Relay UDP. Each datagram is judged whole, and one that is refused is dropped."""

import asyncio
import contextlib
import re
import socket
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

from interlock.gateway.channel import Race
from interlock.gateway.judge import Judge, Peer, RefusedError
from interlock.gateway.network import DNS_PORT, Network, as_address
from interlock.gateway.resolver import Questions, believe
from interlock.wire.dns import read_query

IDLE_SECONDS = 60.0
DNS_IDLE_SECONDS = 5.0
"""A resolver takes a new port for each question, and has asked again by then."""
MAX_FLOWS = 256
"""At once. A new one ends the oldest, which starts again with its next datagram."""
MAX_WAITING = 256
"""Datagrams of one flow that wait for their verdict. More are dropped, as by any full queue."""
DATAGRAM_BYTES = 65536
_ORIGINAL_DESTINATION = {socket.AF_INET: (socket.IPPROTO_IP, 20), socket.AF_INET6: (socket.IPPROTO_IPV6, 74)}
_ENCRYPTED = {
    "QUIC": re.compile(rb"[\xc0-\xff](?:\0\0\0\x01|\x6b\x33\x43\xcf|\xff\0\0.).{1195}", re.DOTALL),
    "DTLS": re.compile(rb"\x16\xfe[\xfd\xff]\0\0"),
}

Address: TypeAlias = tuple[str, int]
ReplySocket: TypeAlias = Callable[[Address], Awaitable[socket.socket]]


def _read_socket_address(raw: bytes) -> Address:
    """A `sockaddr_in` or `sockaddr_in6`."""
    is_short = len(raw) <= 16
    text = (
        socket.inet_ntop(socket.AF_INET, raw[4:8])
        if is_short
        else socket.inet_ntop(socket.AF_INET6, raw[8:24])
    )
    return as_address(text), int.from_bytes(raw[2:4])


async def _receive(udp: socket.socket) -> tuple[bytes, list[tuple[int, int, bytes]], Any]:
    """A datagram, its ancillary data and its sender. uvloop has no call for this."""
    loop, number = asyncio.get_running_loop(), udp.fileno()
    while True:
        readable = asyncio.Event()
        loop.add_reader(number, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(number)
        # An ICMP error about an earlier datagram is raised here.
        with contextlib.suppress(BlockingIOError, ConnectionError):
            data, ancillary, _, sender = udp.recvmsg(DATAGRAM_BYTES, 256)
            return data, ancillary, sender


def _send(udp: socket.socket, data: bytes) -> None:
    with contextlib.suppress(OSError):
        udp.send(data)


class DatagramRelay:
    def __init__(self, judge: Judge, network: Network, reply_socket: ReplySocket) -> None:
        self._judge, self._network, self._reply_socket = judge, network, reply_socket
        self._flows: dict[tuple[Any, Address], tuple[_Flow, asyncio.Task[None]]] = {}

    @property
    def is_busy(self) -> bool:
        return any(flow.unsent and not task.done() for flow, task in self._flows.values())

    async def serve(self, udp: socket.socket, start: Callable[[Any], asyncio.Task[None]]) -> None:
        """`start` runs each flow."""
        udp.setblocking(False)
        for family in {socket.AF_INET, udp.family}:
            udp.setsockopt(*_ORIGINAL_DESTINATION[family], 1)
        while True:
            data, ancillary, sender = await _receive(udp)
            for level, kind, raw in ancillary:
                if (level, kind) in _ORIGINAL_DESTINATION.values():
                    source = (as_address(sender[0]), sender[1])
                    self._flow(source, _read_socket_address(raw), start).add(data)
                    break

    def _flow(self, source: Address, to: Address, start: Callable[[Any], asyncio.Task[None]]) -> "_Flow":
        flow, task = self._flows.pop((source, to), (None, None))
        if not flow or not task or task.done():
            if len(self._flows) >= MAX_FLOWS:
                self._flows.pop(next(iter(self._flows)))[1].cancel()
            flow = _Flow(
                self._judge, self._network, Peer(host=self._network.name_of(to[0]), address=to[0], port=to[1])
            )
            task = start(flow.run(self._reply_socket, source))
        self._flows[source, to] = flow, task
        return flow


class _Flow:
    """The datagrams between one socket inside and one address."""

    def __init__(self, judge: Judge, network: Network, peer: Peer) -> None:
        self._judge, self._network, self._peer = judge, network, peer
        self._is_name_server = network.is_name_server(peer.address, peer.port)
        self._questions = Questions(judge)
        self._waiting = asyncio.Queue[bytes](MAX_WAITING)
        self._has_heard = self._is_unread = self._is_refused = False
        self.unsent = 0

    def add(self, data: bytes) -> None:
        with contextlib.suppress(asyncio.QueueFull):
            self._waiting.put_nowait(data)
            self.unsent += 1

    async def run(self, reply_socket: ReplySocket, source: Address) -> None:
        to = (self._peer.address, self._peer.port)
        with (
            contextlib.suppress(OSError),
            await reply_socket(to) as inside,
            socket.socket(inside.family, socket.SOCK_DGRAM) as outside,
        ):
            for udp, address in ((inside, source), (outside, to)):
                udp.setblocking(False)
                udp.connect(address)  # which sends nothing
            await Race[None]().run(
                self._pass_out(inside, outside), self._collect(inside), self._pass_in(outside, inside)
            )

    async def _collect(self, inside: socket.socket) -> None:
        while True:
            self.add((await _receive(inside))[0])

    async def _pass_in(self, outside: socket.socket, inside: socket.socket) -> None:
        while True:
            data = (await _receive(outside))[0]
            _send(inside, data)
            if self._is_name_server:
                believe(self._network, data)
            self._has_heard = True

    async def _pass_out(self, inside: socket.socket, outside: socket.socket) -> None:
        while True:
            self._has_heard = False
            try:
                async with asyncio.timeout(DNS_IDLE_SECONDS if self._is_name_server else IDLE_SECONDS):
                    data = await self._waiting.get()
            except TimeoutError:
                if self._has_heard:
                    continue
                return
            with contextlib.suppress(RefusedError):
                if not self._is_refused:
                    await self._pass(data, inside, outside)
            self.unsent -= 1

    async def _pass(self, data: bytes, inside: socket.socket, outside: socket.socket) -> None:
        judge, peer = self._judge, self._peer
        protocol = next((name for name, start in _ENCRYPTED.items() if start.match(data)), None)
        if protocol and not self._is_unread:
            self._is_refused = True  # its later packets do not show what they are
            await judge.unread(peer, protocol)
            self._is_unread, self._is_refused = True, False
        query = read_query(data) if peer.port == DNS_PORT else None
        if query and (response := await self._questions.own_response(query)):
            _send(inside, response)
            return
        data = query.afresh if query else data
        if not (query and self._is_name_server):
            await judge.datagram(peer, data)
        _send(outside, data)
