"""Build IP packets and pcapng blocks. A live recording does this for each send, so it does without scapy."""

import struct
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address

from msgspec import Struct

from interlock.trace.capture import files

ICMP, TCP, UDP, ICMPV6, EXPERIMENTAL = 1, 6, 17, 58, 253
FIN, SYN, PSH, ACK = 0x01, 0x02, 0x08, 0x10
RAW_IP = 101
MAX_PAYLOAD_BYTES = 65_000
MAX_COMMENT_BYTES = 65_000
_MAX_STAMP = 2**63 - 1


class Endpoint(Struct, frozen=True):
    address: IPv4Address | IPv6Address
    port: int


def _checksum(data: bytes) -> bytes:
    # Modulo 0xFFFF, a number equals the sum of its 16-bit words.
    return (0xFFFF - int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF).to_bytes(2)


def ip_packet(source: Endpoint, target: Endpoint, protocol: int, body: bytes) -> bytes:
    addresses = source.address.packed + target.address.packed
    if source.address.version == 6:
        return struct.pack(">IHBB", 6 << 28, len(body), protocol, 64) + addresses + body
    start = struct.pack(">BxHxxHBB", 0x45, 20 + len(body), 0x4000, 64, protocol)
    return start + _checksum(start + addresses) + addresses + body


def _summed(source: Endpoint, target: Endpoint, protocol: int, before: bytes, after: bytes) -> bytes:
    length = len(before) + 2 + len(after)
    pseudo_header = source.address.packed + target.address.packed + struct.pack(">HH", protocol, length)
    return ip_packet(source, target, protocol, before + _checksum(pseudo_header + before + after) + after)


def udp_packet(source: Endpoint, target: Endpoint, payload: bytes) -> bytes:
    return _summed(
        source, target, UDP, struct.pack(">HHH", source.port, target.port, 8 + len(payload)), payload
    )


def tcp_packet(source: Endpoint, target: Endpoint, flags: int, seq: int, ack: int, payload: bytes) -> bytes:
    before = struct.pack(">HHIIBBH", source.port, target.port, seq % 2**32, ack % 2**32, 0x50, flags, 0xFFFF)
    return _summed(source, target, TCP, before, bytes(2) + payload)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _block(kind: int, body: bytes, comments: Iterable[bytes] = ()) -> bytes:
    options = b"".join(struct.pack("<HH", files.COMMENT, len(text)) + _padded(text) for text in comments)
    body = _padded(body) + (options and options + bytes(4))
    length = struct.pack("<I", 12 + len(body))
    return struct.pack("<I", kind) + length + body + length


def section_blocks(comments: Iterable[bytes]) -> bytes:
    section = _block(files.SECTION, struct.pack("<IHHq", files.BYTE_ORDER_MARK, 1, 0, -1), comments)
    return section + _block(files.INTERFACE, struct.pack("<HxxI", RAW_IP, 0))


def packet_block(time: float, packet: bytes, wire_length: int, comments: Iterable[bytes]) -> bytes:
    high, low = divmod(round(min(max(0.0, time * 10**6), _MAX_STAMP)), 2**32)
    return _block(files.PACKET, struct.pack("<5I", 0, high, low, len(packet), wire_length) + packet, comments)
