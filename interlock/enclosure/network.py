"""The network inside: one loopback device, on which every address ends at the gateway's sockets.

The namespace has no other device, so nothing can leave it, whatever these rules do. They only decide which
socket gets a packet. TPROXY rewrites none, so a socket's own address tells where its sender meant to go.

The kernel is told over netlink directly. `ip` and `nft` may be missing, and pyroute2 takes longer to import
than all of this takes to run.
"""

import ipaddress
import os
import socket
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from interlock.enclosure.namespaces import Namespaces
from interlock.scope.place import ENCLOSURE_DEVICE

TO_GATEWAY, TO_KERNEL = 1, 2
"""Marks on packets for a loopback address that we send ourselves."""
GATEWAY_PORT = 1
"""A privileged one, so that no program inside can want it."""
_BACKLOG = 4096
_DATAGRAM_BUFFER_BYTES = 4 * 1024 * 1024


class _Family(NamedTuple):
    own: str
    """Programs look up a family's addresses only if they have one that is not loopback."""
    loopback: bytes
    destination_offset: int
    transparent: tuple[int, int]


_FAMILIES = {
    socket.AF_INET: _Family("192.0.0.8", b"\x7f", 16, (socket.IPPROTO_IP, 19)),
    socket.AF_INET6: _Family("fd69:6c6b::8", bytes(15) + b"\1", 24, (socket.IPPROTO_IPV6, 75)),
}

_ROUTE, _DIAG, _NETFILTER = 0, 4, 12
_REQUEST, _DUMP, _CREATE, _APPEND = 1, 0x300, 0x400, 0x800
_ERROR, _DONE, _NESTED = 2, 3, 0x8000
_LOOPBACK_INDEX = 1


def _attribute(kind: int, value: "bytes | str | int | list[bytes]") -> bytes:
    if isinstance(value, list):
        kind, value = kind | _NESTED, b"".join(value)
    elif isinstance(value, str):
        value = value.encode() + b"\0"
    elif isinstance(value, int):
        value = struct.pack("!i", value)
    return struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def _message(kind: int, flags: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return struct.pack("IHHII", 16 + len(body), kind, _REQUEST | flags, 0, 0) + body


def _exchange(link: socket.socket, messages: Sequence[bytes]) -> list[bytes]:
    """The kernel has answered by the time that `send` returns. Raises OSError for its first complaint."""
    link.send(b"".join(messages))
    bodies: list[bytes] = []
    while True:
        try:
            data = link.recv(1 << 16, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return bodies
        while data:
            size, kind = struct.unpack_from("IH", data)
            body, data = data[16:size], data[size + -size % 4 :]
            if kind not in (_ERROR, _DONE):
                bodies.append(body)
            elif number := -struct.unpack_from("i", body)[0]:
                raise OSError(number, os.strerror(number))


def _host_addresses() -> list[list[str]]:
    try:
        return list(map(str.split, Path("/proc/net/if_inet6").read_text().splitlines()))
    except FileNotFoundError:
        return []


class Network:
    def __init__(self, namespaces: Namespaces) -> None:
        self._namespaces = namespaces
        addresses = _host_addresses()
        self.families = list(_FAMILIES) if addresses else [socket.AF_INET]
        # Where the host cannot reach IPv6 hosts, a program must learn so at once, and fall back.
        self._routed = self.families if any(row[3] == "00" for row in addresses) else [socket.AF_INET]

    def configure(self) -> None:
        with self._namespaces.socket(socket.AF_NETLINK, socket.SOCK_RAW, _ROUTE) as link:
            _exchange(link, list(self._routing()))
        with self._namespaces.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETFILTER) as link:
            _exchange(link, list(self._rules()))

    def gateway_socket(self, family: socket.AddressFamily, kind: socket.SocketKind) -> socket.socket:
        made = self._transparent(family, kind)
        made.bind((self._gateway_address(family), GATEWAY_PORT))
        if kind == socket.SOCK_STREAM:
            made.listen(_BACKLOG)
        else:
            made.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _DATAGRAM_BUFFER_BYTES)
        return made

    async def reply_socket(self, address: tuple[str, int]) -> socket.socket:
        """One that sends datagrams as if from `address`."""
        made = self._transparent(socket.AF_INET6 if ":" in address[0] else socket.AF_INET, socket.SOCK_DGRAM)
        try:
            made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            made.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, TO_KERNEL)
            made.bind(address)
        except OSError:
            made.close()
            raise
        return made

    def _transparent(self, family: socket.AddressFamily, kind: socket.SocketKind) -> socket.socket:
        made = self._namespaces.socket(family, kind)
        made.setsockopt(*_FAMILIES[family].transparent, 1)
        return made

    def _gateway_address(self, family: socket.AddressFamily) -> str:
        return _FAMILIES[family].own if family in self._routed else "::1"

    def _routing(self) -> Iterator[bytes]:
        new_link, new_address, new_route, new_name = 16, 20, 24, 108
        up, no_probing, main_table, static, host_scope, local = 1, 2, 254, 4, 254, 2
        yield _message(new_link, 0, struct.pack("BxHiII", 0, 0, _LOOPBACK_INDEX, up, up))
        names = _attribute(52, [_attribute(53, ENCLOSURE_DEVICE)])
        yield _message(new_name, _CREATE | _APPEND, struct.pack("BxHiII", 0, 0, _LOOPBACK_INDEX, 0, 0), names)
        for family in self._routed:
            own = socket.inet_pton(family, _FAMILIES[family].own)
            head = struct.pack("BBBBI", family, 8 * len(own), no_probing, 0, _LOOPBACK_INDEX)
            yield _message(new_address, _CREATE, head, _attribute(1, own), _attribute(2, own))
            head = struct.pack("BBBBBBBBI", family, 0, 0, 0, main_table, static, host_scope, local, 0)
            device, source = _attribute(4, struct.pack("I", _LOOPBACK_INDEX)), _attribute(7, own)
            yield _message(new_route, _CREATE, head, device, source)

    def _rules(self) -> Iterator[bytes]:
        """Of a TCP connection only the first packet needs steering: the rest find its socket themselves."""
        yield _message(16, 0, _SUBSYSTEM)
        yield _nft(0, _attribute(1, _TABLE))
        prerouting = _attribute(4, [_attribute(1, 0), _attribute(2, -150)])
        yield _nft(3, _attribute(1, _TABLE), _attribute(3, _CHAIN), prerouting, _attribute(7, "filter"))
        for family in self.families:
            for rule in self._rules_of(family):
                expressions = _attribute(4, [*_meta(_FAMILY, bytes([family])), *rule])
                yield _nft(6, _attribute(1, _TABLE), _attribute(2, _CHAIN), expressions)
        yield _message(17, 0, _SUBSYSTEM)

    def _rules_of(self, family: socket.AddressFamily) -> list[list[bytes]]:
        own, loopback, offset, _ = _FAMILIES[family]
        local = _payload(_NETWORK_HEADER, offset, loopback)
        tcp, udp = (_meta(_PROTOCOL, bytes([number])) for number in (socket.IPPROTO_TCP, socket.IPPROTO_UDP))
        opening = [*tcp, *_payload(_TRANSPORT_HEADER, 13, b"\x02", mask=b"\x12")]
        accept, drop = [_verdict(1)], [_verdict(0)]
        to_gateway = [*_tproxy(family, self._gateway_address(family)), *accept]
        return [
            [*_payload(_NETWORK_HEADER, offset, socket.inet_pton(family, own)), *accept],
            # A server inside comes first. Where there is none, `loopback` sends the packet again, marked.
            [*local, *opening, *_marked(TO_GATEWAY), *_has_socket_inside(), *drop],
            [*local, *opening, *_marked(TO_KERNEL), *_has_socket_inside(), *drop],
            [*local, *_has_socket_inside(), *accept],
            [*local, *_marked(TO_KERNEL), *accept],
            [*local, *opening, *_marked(0), *drop],
            [*opening, *to_gateway],
            [*udp, *to_gateway],
            [*tcp, *accept],
            [*local, *accept],
            # Or the kernel would answer a ping for any host.
            drop,
        ]


_TABLE, _CHAIN = "interlock", "prerouting"
_SUBSYSTEM = struct.pack("!BBH", 0, 0, 10)
_MARK, _FAMILY, _PROTOCOL = 3, 15, 16
_NETWORK_HEADER, _TRANSPORT_HEADER = 1, 2


def _nft(kind: int, *attributes: bytes) -> bytes:
    return _message(10 << 8 | kind, _CREATE | _APPEND, struct.pack("!BBH", 1, 0, 0), *attributes)


def _expression(name: str, *values: "int | list[bytes]") -> bytes:
    """The values are its attributes, in the order of their numbers in linux/netfilter/nf_tables.h."""
    attributes = [_attribute(number, value) for number, value in enumerate(values, 1)]
    return _attribute(1, [_attribute(1, name), _attribute(2, attributes)])


def _data(value: bytes) -> list[bytes]:
    return [_attribute(1, value)]


def _equals(value: bytes) -> bytes:
    return _expression("cmp", 1, 0, _data(value))


def _meta(key: int, value: bytes) -> list[bytes]:
    return [_expression("meta", 1, key), _equals(value)]


def _marked(mark: int) -> list[bytes]:
    return _meta(_MARK, struct.pack("I", mark))


def _payload(header: int, offset: int, value: bytes, mask: bytes = b"") -> list[bytes]:
    masking = [_expression("bitwise", 1, 1, len(mask), _data(mask), _data(bytes(len(mask))))] if mask else []
    return [_expression("payload", 1, header, offset, len(value)), *masking, _equals(value)]


def _has_socket_inside() -> list[bytes]:
    """Ours are the transparent ones."""
    return [_expression("socket", 0, 1), _equals(b"\0")]


def _tproxy(family: socket.AddressFamily, address: str) -> list[bytes]:
    return [
        _expression("immediate", 1, _data(socket.inet_pton(family, address))),
        _expression("immediate", 2, _data(GATEWAY_PORT.to_bytes(2))),
        _expression("tproxy", family, 1, 2),
    ]


def _verdict(code: int) -> bytes:
    return _expression("immediate", 0, [_attribute(2, [_attribute(1, code)])])


class Listeners:
    """The TCP servers of one network namespace: an enclosure's, or else our own."""

    def __init__(self, families: Sequence[int], namespaces: Namespaces | None = None) -> None:
        make = namespaces.socket if namespaces else socket.socket
        self._link = make(socket.AF_NETLINK, socket.SOCK_RAW, _DIAG)
        listening = 1 << 10
        requests = (struct.pack("BBxxI48x", family, socket.IPPROTO_TCP, listening) for family in families)
        self._requests = [_message(20, _DUMP, request) for request in requests]

    def on_loopback(self) -> set[tuple[str, int]]:
        """Their addresses and ports. "0.0.0.0" and "::" stand for every address of a family."""
        found = set()
        for request in self._requests:
            for body in _exchange(self._link, [request]):
                port, raw = struct.unpack_from("!H2x16s", body, 4)
                address = ipaddress.ip_address(raw[:4] if body[0] == socket.AF_INET else raw)
                address = getattr(address, "ipv4_mapped", None) or address
                if address.is_loopback or address.is_unspecified:
                    found.add((str(address), port))
                if str(address) == "::" and _IPV6_ONLY not in body[72:]:
                    found.add(("0.0.0.0", port))
        return found

    def close(self) -> None:
        self._link.close()


_IPV6_ONLY = _attribute(11, b"\1")[:5]
