"""From frames to what TCP, UDP and the rest carried, with scapy."""

import logging
from collections import Counter
from collections.abc import Iterator
from typing import Any

logging.getLogger("scapy").setLevel(logging.CRITICAL + 1)  # its messages quote packets

from scapy.config import conf  # noqa: E402

conf.route_autoload = conf.route6_autoload = False

from scapy.layers.inet import IP, TCP, UDP  # noqa: E402
from scapy.layers.inet6 import IPv6, IPv6ExtHdrFragment  # noqa: E402
from scapy.layers.l2 import CookedLinux, CookedLinuxV2, Dot1Q, Ether  # noqa: E402

from interlock.trace.capture import files  # noqa: E402
from interlock.trace.capture.files import Frame  # noqa: E402
from interlock.trace.capture.reassembly import Datagram, Fragments, Segment  # noqa: E402

MAX_TUNNEL_DEPTH = 4
_ETHERNET_LIKE: dict[int, Any] = {1: Ether, 113: CookedLinux, 276: CookedLinuxV2}
# BSD loopback gives the address family in the writer's byte order and numbering. The IP version is surer.
_BYTES_BEFORE_IP = {0: 4, 108: 4, 12: 0, 14: 0, files.RAW_IP: 0, 228: 0, 229: 0}
_IPV4, _IPV6, _PPPOE = 0x0800, 0x86DD, 0x8864
_VLAN_TAGS = (0x8100, 0x88A8, 0x9100)
_PPPOE_IP = (b"\x00\x21", b"\x00\x57")
_IP_IN_IP = (4, 41)
_IPV6_FRAGMENT = 44
_IPV6_EXTENSIONS = (0, 43, _IPV6_FRAGMENT, 60)


def _one_layer(layer: Any, data: bytes) -> tuple[Any, bytes]:
    """A header and the bytes after it. scapy would go on and guess at them by port, slowly."""
    header = layer(data, stop_dissection_after=layer)
    return header, bytes(header.payload.original or b"")


def _after_link_header(frame: Frame) -> bytes:
    """The IP packet in a frame, or nothing."""
    if frame.link_type in _BYTES_BEFORE_IP:
        return frame.data[_BYTES_BEFORE_IP[frame.link_type] :]
    header, rest = _one_layer(_ETHERNET_LIKE[frame.link_type], frame.data)
    kind = header.fields.get("type") or header.fields.get("proto")
    while kind in _VLAN_TAGS:
        header, rest = _one_layer(Dot1Q, rest)
        kind = header.type
    if kind == _PPPOE and rest[6:8] in _PPPOE_IP:
        return rest[8:]
    return rest if kind in (_IPV4, _IPV6) else b""


class Dissector:
    def __init__(self) -> None:
        self.unknown_links: Counter[int] = Counter()
        self.unreadable = 0
        """Packets whose headers were cut short or malformed."""
        self._fragments = Fragments()

    def segments(self, frame: Frame) -> list[Segment]:
        if frame.link_type not in _BYTES_BEFORE_IP and frame.link_type not in _ETHERNET_LIKE:
            self.unknown_links[frame.link_type] += 1
            return []
        try:
            packet = _after_link_header(frame)
            uncaptured = max(0, frame.wire_length - len(frame.data))
            datagrams = self._datagrams(frame.time, packet, uncaptured) if packet else []
        except Exception:
            self.unreadable += 1
            return []
        return list(self._carried(datagrams))

    def finish(self) -> list[Segment]:
        """What there is of datagrams that still lack a fragment."""
        return list(self._carried(self._fragments.give_up()))

    def _datagrams(self, time: float, packet: bytes, uncaptured: int) -> list[Datagram]:
        fragment: tuple[int, int, bool] | None = None
        if packet[0] >> 4 == 4:
            header: IP | IPv6 = IP(packet[:20])
            protocol, start, end = header.proto, header.ihl * 4, header.len
            if header.frag or header.flags.MF:
                fragment = (header.id, header.frag * 8, bool(header.flags.MF))
        elif packet[0] >> 4 == 6:
            header = IPv6(packet[:40])
            protocol, start, end = header.nh, 40, header.plen and 40 + header.plen
            while protocol in _IPV6_EXTENSIONS and not fragment:
                if protocol == _IPV6_FRAGMENT:
                    piece = IPv6ExtHdrFragment(packet[start : start + 8])
                    fragment = (piece.id, piece.offset * 8, bool(piece.m))
                protocol, start = packet[start], start + (8 if fragment else 8 + packet[start + 1] * 8)
        else:
            raise ValueError
        # Segmentation offload leaves the length at 0.
        end = end or len(packet) + uncaptured
        body = packet[start:end]
        datagram = Datagram(time, header.src, header.dst, protocol, body, max(0, end - start - len(body)))
        return self._fragments.add(datagram, *fragment) if fragment else [datagram]

    def _carried(self, datagrams: list[Datagram], depth: int = 0) -> Iterator[Segment]:
        for datagram in datagrams:
            try:
                if datagram.protocol in _IP_IN_IP and depth < MAX_TUNNEL_DEPTH:
                    inner = self._datagrams(datagram.time, datagram.body, datagram.missing)
                    yield from self._carried(inner, depth + 1)
                else:
                    yield _transport(datagram)
            except Exception:
                self.unreadable += 1


def _transport(datagram: Datagram) -> Segment:
    body, ports, numbers = datagram.body, (0, 0), (0, 0, 0)
    start = 0
    if datagram.protocol == files.TCP:
        tcp = TCP(body[:20])
        start, ports, numbers = tcp.dataofs * 4, (tcp.sport, tcp.dport), (int(tcp.flags), tcp.seq, tcp.ack)
        if len(body) < 20 or start < 20:
            raise ValueError
    elif datagram.protocol == files.UDP:
        udp = UDP(body[:8])
        start, ports = 8, (udp.sport, udp.dport)
        if len(body) < 8:
            raise ValueError
    payload = body[start:]
    missing = max(0, len(body) + datagram.missing - start - len(payload))
    source, target = (datagram.source, ports[0]), (datagram.target, ports[1])
    return Segment(datagram.time, datagram.protocol, source, target, payload, missing, *numbers)
