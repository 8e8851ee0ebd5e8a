"""Joins an enclosure's loopback to the host's, in both directions and through the gateway.

Outwards, a connection must be refused if nothing listens: programs wait for ports, look for free ones, and
try ::1 before 127.0.0.1. So its first packet is dropped, and we send it again once we have looked whether the
host listens there: marked for the gateway if it does, and else for the kernel, which refuses it.

Inwards, each server inside gets a listener on the same port of the host's loopback, and nowhere else.
"""

import asyncio
import contextlib
import ctypes
import socket
import struct
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeAlias

from interlock.enclosure import filters
from interlock.enclosure.namespaces import Namespaces
from interlock.enclosure.network import GATEWAY_PORT, TO_GATEWAY, TO_KERNEL, Listeners, Network

_ETHER_TYPES = {socket.AF_INET: 0x0800, socket.AF_INET6: 0x86DD}
_ATTACH_FILTER = 26
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_PACKETS_AT_ONCE = 256

Address: TypeAlias = tuple[str, int]
ServeInbound: TypeAlias = Callable[
    [socket.socket, Callable[[], Awaitable[socket.socket]]], "asyncio.Task[None]"
]


class Loopback:
    def __init__(
        self, namespaces: Namespaces, network: Network, serve: ServeInbound, tell: Callable[[str], None]
    ) -> None:
        self._namespaces, self._serve, self._tell = namespaces, serve, tell
        self._published: dict[Address, asyncio.Task[None]] = {}
        self._taken: set[Address] = set()
        with contextlib.ExitStack() as stack:
            self._outside = stack.enter_context(contextlib.closing(Listeners(network.families)))
            self._inside = stack.enter_context(contextlib.closing(Listeners(network.families, namespaces)))
            for family in network.families:
                tap = stack.enter_context(namespaces.socket(socket.AF_PACKET, socket.SOCK_DGRAM))
                sender = stack.enter_context(namespaces.socket(family, socket.SOCK_RAW, socket.IPPROTO_RAW))
                code = ctypes.create_string_buffer(program := filters.loopback_openings(family), len(program))
                described = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
                tap.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, described)
                tap.bind(("lo", _ETHER_TYPES[family]))
                asyncio.get_running_loop().add_reader(tap, self._steer, tap, sender)
                stack.callback(asyncio.get_running_loop().remove_reader, tap)
            self._stack = stack.pop_all()

    def publish(self) -> None:
        """Follow the servers that have started or stopped inside."""
        servers = self._inside.on_loopback()
        wanted = {(_LOOPBACK_OF.get(host, host), port) for host, port in servers if port != GATEWAY_PORT}
        for address in self._published.keys() - wanted:
            self._published.pop(address).cancel()
        self._taken &= wanted
        for address in wanted - self._published.keys():
            try:
                listener = socket.create_server(address, family=_family(address))
            except OSError as error:
                if all(port != address[1] for _, port in self._taken):
                    self._tell(
                        f"The server on port {address[1]} cannot be opened from outside: {error.strerror}."
                    )
                self._taken.add(address)
            else:
                self._published[address] = self._serve(listener, partial(self._connect, address))

    def close(self) -> None:
        for task in self._published.values():
            task.cancel()
        self._stack.close()

    async def _connect(self, address: Address) -> socket.socket:
        inner = self._namespaces.socket(_family(address), socket.SOCK_STREAM)
        try:
            await asyncio.get_running_loop().sock_connect(inner, address)
        except BaseException:
            inner.close()
            raise
        return inner

    def _steer(self, tap: socket.socket, sender: socket.socket) -> None:
        packets: list[bytes] = []
        with contextlib.suppress(OSError):
            while len(packets) < _PACKETS_AT_ONCE:
                packets.append(tap.recv(256))
        listening = self._outside.on_loopback() - self._published.keys()
        everywhere, start = ("0.0.0.0", 20) if sender.family == socket.AF_INET else ("::", 40)
        size = 4 if sender.family == socket.AF_INET else 16
        for packet in packets:
            host = socket.inet_ntop(sender.family, packet[start - size : start])
            port = int.from_bytes(packet[start + 2 : start + 4])
            mark = TO_GATEWAY if listening & {(host, port), (everywhere, port)} else TO_KERNEL
            # The sender tries again if this is lost.
            with contextlib.suppress(OSError):
                sender.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, mark)
                segment = _with_checksum(packet[start - 2 * size : start], packet[start:])
                sender.sendto(packet[:start] + segment, (host, 0))


def _family(address: Address) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address[0] else socket.AF_INET


def _with_checksum(addresses: bytes, segment: bytes) -> bytes:
    """The kernel leaves it unfinished on a loopback device, but checks it in a packet that we send."""
    summed = addresses + segment[:16] + segment[18:] + bytes(len(segment) % 2)
    checksum = -(int.from_bytes(summed) + socket.IPPROTO_TCP + len(segment)) % 0xFFFF
    return segment[:16] + checksum.to_bytes(2) + segment[18:]
