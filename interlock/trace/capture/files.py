"""Read pcap and pcapng files, and build IP packets and pcapng blocks, all without scapy.

scapy's readers take damage for the end of the file and cut long frames short. Either would hide a leak. Its
builders are too slow for a live recording, which writes each send.
"""

import gzip
import io
import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from typing import cast

from msgspec import Struct

from interlock.trace.format import is_gzip
from interlock.trace.reader import READ_ERRORS, describe_read_error

MAX_BLOCK_BYTES = 128 * 1024 * 1024
MAX_PACKET_BYTES = 512 * 1024
"""A longer record that runs past the end of the file has a damaged length."""
MAX_INTERFACES = 65_536

SECTION, INTERFACE, OLD_PACKET, SIMPLE_PACKET, PACKET = 0x0A0D0D0A, 1, 2, 3, 6
BYTE_ORDER_MARK = 0x1A2B3C4D
COMMENT, TIME_RESOLUTION, TIME_OFFSET = 1, 9, 14

_SECTION_MAGIC = struct.pack(">I", SECTION)
_BYTE_ORDERS = {struct.pack(f"{order}I", BYTE_ORDER_MARK): order for order in "<>"}
# Byte order, ticks in a second, and the size of a record's header.
_PCAP_MAGICS = {
    struct.pack(f"{order}I", magic): (order, ticks, size)
    for magic, ticks, size in ((0xA1B2C3D4, 10**6, 16), (0xA1B23C4D, 10**9, 16), (0xA1B2CD34, 10**6, 24))
    for order in "<>"
}
_SNIFFED_BYTES = 4096
ICMP, TCP, UDP, ICMPV6, EXPERIMENTAL = 1, 6, 17, 58, 253
FIN, SYN, PSH, ACK = 0x01, 0x02, 0x08, 0x10
RAW_IP = 101
MAX_PAYLOAD_BYTES = 65_000
MAX_COMMENT_BYTES = 65_000
_MAX_STAMP = 2**63 - 1


class UnreadableCaptureError(Exception):
    """The cause and the fix. Whatever came before the fault was good."""


class CutOffError(UnreadableCaptureError):
    """The file stops inside a packet, as it does when the capturing program is killed."""


class CaptureSection(Struct, frozen=True):
    """The start of a file, or of one that was appended to it."""

    comments: tuple[bytes, ...] = ()


class Frame(Struct, frozen=True):
    time: float
    link_type: int
    data: bytes
    wire_length: int
    comments: tuple[bytes, ...] = ()


class _Interface(Struct, frozen=True):
    link_type: int
    ticks: int
    offset: int


def first_bytes(path: Path) -> bytes:
    """Unzipped. Empty for a pipe, from which looking would take them away."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            head = os.pread(file.fileno(), _SNIFFED_BYTES, 0)  # standard input must keep its position
        if head.startswith(b"\x1f\x8b"):
            return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, _SNIFFED_BYTES)
        return head
    except READ_ERRORS:
        return b""


def is_capture(head: bytes) -> bool:
    return head[:4] in _PCAP_MAGICS or (head[:4] == _SECTION_MAGIC and head[8:12] in _BYTE_ORDERS)


def read_capture(path: Path) -> Iterator[CaptureSection | Frame]:
    """Raises UnreadableCaptureError."""
    try:
        with path.open("rb") as raw:
            file = cast(io.BufferedReader, gzip.GzipFile(fileobj=raw)) if is_gzip(raw) else raw
            magic = file.read(4)
            if magic in _PCAP_MAGICS:
                yield from _pcap(file, magic)
            elif magic == _SECTION_MAGIC:
                yield from _pcapng(file, magic)
            else:
                fault = "This is not a pcap or pcapng file" if magic else "The file is empty"
                raise UnreadableCaptureError(f"{fault}. Capture with `tcpdump -w FILE` or Wireshark.")
    except READ_ERRORS as error:
        raise UnreadableCaptureError(describe_read_error(error)) from None
    except (struct.error, LookupError, ValueError):
        raise UnreadableCaptureError(
            "The capture is damaged, so the rest of it was not read. Restore the file from a good copy."
        ) from None


def _exactly(file: io.BufferedReader, size: int) -> bytes:
    if not 0 <= size <= MAX_BLOCK_BYTES:
        raise ValueError
    data = file.read(size)
    if len(data) < size:
        if size > MAX_PACKET_BYTES:
            raise ValueError
        raise CutOffError("The capture is cut off, and whatever followed its last whole packet is missing.")
    return data


def _pcap(file: io.BufferedReader, start: bytes) -> Iterator[CaptureSection | Frame]:
    while start:
        start += _exactly(file, 4 - len(start))
        if start in _PCAP_MAGICS:  # also where `cat` joined two files
            order, ticks, header_size = _PCAP_MAGICS[start]
            snap_length, link_type = struct.unpack(f"{order}12xII", _exactly(file, 20))
            yield CaptureSection()
        else:
            header = start + _exactly(file, header_size - 4)
            seconds, fraction, size, wire_length = struct.unpack_from(f"{order}IIII", header)
            if size > max(snap_length, wire_length) or not wire_length:
                raise ValueError
            yield Frame(seconds + fraction / ticks, link_type & 0xFFFF, _exactly(file, size), wire_length)
        start = file.read(4)


def _blocks(file: io.BufferedReader, start: bytes) -> Iterator[tuple[str, int, bytes]]:
    order = "<"
    while start:
        head = start + _exactly(file, 12 - len(start))
        if head.startswith(_SECTION_MAGIC):
            order = _BYTE_ORDERS[head[8:]]
        kind, length = struct.unpack_from(f"{order}II", head)
        rest = head[8:] + _exactly(file, length - 12)
        if rest[-4:] != head[4:8]:
            raise ValueError
        yield order, kind, rest[:-4]
        start = file.read(4)


def _options(order: str, body: bytes, position: int) -> Iterator[tuple[int, bytes]]:
    while position + 4 <= len(body):
        code, size = struct.unpack_from(f"{order}HH", body, position)
        yield code, body[position + 4 : position + 4 + size]
        position += 4 + size + -size % 4


def _comments(order: str, body: bytes, position: int) -> tuple[bytes, ...]:
    return tuple(value for code, value in _options(order, body, position) if code == COMMENT)


def _interface(order: str, body: bytes) -> _Interface:
    options = dict(_options(order, body, 8))
    resolution = options.get(TIME_RESOLUTION, b"\x06")[0]
    return _Interface(
        link_type=struct.unpack_from(f"{order}H", body)[0],
        ticks=2 ** (resolution & 0x7F) if resolution & 0x80 else 10**resolution,
        offset=struct.unpack(f"{order}q", options.get(TIME_OFFSET, bytes(8)))[0],
    )


def _pcapng(file: io.BufferedReader, start: bytes) -> Iterator[CaptureSection | Frame]:
    interfaces: list[_Interface] = []
    time = 0.0
    for order, kind, body in _blocks(file, start):
        if kind == SECTION:
            interfaces = []
            yield CaptureSection(_comments(order, body, 16))
        elif kind == INTERFACE and len(interfaces) < MAX_INTERFACES:
            interfaces.append(_interface(order, body))
        elif kind in (PACKET, OLD_PACKET):
            layout = f"{order}{'I' if kind == PACKET else 'H2x'}IIII"
            index, high, low, size, wire_length = struct.unpack_from(layout, body)
            if 20 + size > len(body):
                raise ValueError
            interface = interfaces[index]
            time = (high << 32 | low) / interface.ticks + interface.offset
            comments = _comments(order, body, 20 + size + -size % 4)
            yield Frame(time, interface.link_type, body[20 : 20 + size], wire_length, comments)
        elif kind == SIMPLE_PACKET:  # it has no time of its own
            wire_length = struct.unpack_from(f"{order}I", body)[0]
            yield Frame(time, interfaces[0].link_type, body[4 : 4 + wire_length], wire_length)


class SocketAddress(Struct, frozen=True):
    address: IPv4Address | IPv6Address
    port: int


def _checksum(data: bytes) -> bytes:
    # Modulo 0xFFFF, a number equals the sum of its 16-bit words.
    return (0xFFFF - int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF).to_bytes(2)


def ip_packet(source: SocketAddress, target: SocketAddress, protocol: int, body: bytes) -> bytes:
    addresses = source.address.packed + target.address.packed
    if source.address.version == 6:
        return struct.pack(">IHBB", 6 << 28, len(body), protocol, 64) + addresses + body
    start = struct.pack(">BxHxxHBB", 0x45, 20 + len(body), 0x4000, 64, protocol)
    return start + _checksum(start + addresses) + addresses + body


def _summed(
    source: SocketAddress, target: SocketAddress, protocol: int, before: bytes, after: bytes
) -> bytes:
    length = len(before) + 2 + len(after)
    pseudo_header = source.address.packed + target.address.packed + struct.pack(">HH", protocol, length)
    return ip_packet(source, target, protocol, before + _checksum(pseudo_header + before + after) + after)


def udp_packet(source: SocketAddress, target: SocketAddress, payload: bytes) -> bytes:
    return _summed(
        source, target, UDP, struct.pack(">HHH", source.port, target.port, 8 + len(payload)), payload
    )


def tcp_packet(
    source: SocketAddress, target: SocketAddress, flags: int, seq: int, ack: int, payload: bytes
) -> bytes:
    before = struct.pack(">HHIIBBH", source.port, target.port, seq % 2**32, ack % 2**32, 0x50, flags, 0xFFFF)
    return _summed(source, target, TCP, before, bytes(2) + payload)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _block(kind: int, body: bytes, comments: Iterable[bytes] = ()) -> bytes:
    options = b"".join(struct.pack("<HH", COMMENT, len(text)) + _padded(text) for text in comments)
    body = _padded(body) + (options and options + bytes(4))
    length = struct.pack("<I", 12 + len(body))
    return struct.pack("<I", kind) + length + body + length


def section_blocks(comments: Iterable[bytes]) -> bytes:
    section = _block(SECTION, struct.pack("<IHHq", BYTE_ORDER_MARK, 1, 0, -1), comments)
    return section + _block(INTERFACE, struct.pack("<HxxI", RAW_IP, 0))


def packet_block(time: float, packet: bytes, wire_length: int, comments: Iterable[bytes]) -> bytes:
    high, low = divmod(round(min(max(0.0, time * 10**6), _MAX_STAMP)), 2**32)
    return _block(PACKET, struct.pack("<5I", 0, high, low, len(packet), wire_length) + packet, comments)
