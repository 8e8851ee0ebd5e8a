"""Write one session as one section of a pcapng file: MCP as HTTP, and each socket as itself.

What packets cannot carry goes in notes, which are pcapng comments. Nothing on a network can write one, so
captured traffic cannot pose as an export.
"""

import ipaddress
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from random import getrandbits
from typing import BinaryIO, TypeAlias
from urllib.parse import quote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from interlock.model.decision import Decision
from interlock.model.events import (
    Connect,
    Egress,
    Event,
    McpMessage,
    Outbound,
    SessionStart,
    SocketClose,
    SocketEvent,
)
from interlock.model.policy import Policy
from interlock.model.values import Json, JsonObject, utf8
from interlock.trace.capture import files
from interlock.trace.capture.files import (
    ACK,
    FIN,
    MAX_COMMENT_BYTES,
    MAX_PAYLOAD_BYTES,
    PSH,
    SYN,
    SocketAddress,
)
from interlock.trace.capture.naming import CapturedServers
from interlock.trace.format import VERSION, json_line, parse_json
from interlock.trace.session import Label, RecordedSession

_PREFIX = b"interlock:"
_PIECE = MAX_COMMENT_BYTES - len(_PREFIX)

ReadSettings: TypeAlias = Callable[[Json], Callable[[Policy], Policy]]
"""Turns `SessionNote.settings` back into a session's `adapt_policy`. Raises msgspec.ValidationError."""
MAX_OPEN_CONNECTIONS = 16_384
MAX_HOST_LENGTH = 200
# Stand-ins, from the ranges that are reserved for tests and documentation.
_AGENT = {4: ipaddress.ip_address("198.18.0.1"), 6: ipaddress.ip_address("2001:db8::1")}
_INTERLOCK = SocketAddress(ipaddress.IPv4Address("198.18.0.2"), 80)
_NO_ADDRESS = ipaddress.IPv4Address("198.18.0.3")
_SERVERS = ipaddress.IPv4Network("198.19.0.0/16")
_CARRIED = ("http", "websocket", "tcp", "datagram")
_LOCAL_PORTS = range(49_152, 65_536)


class SessionNote(Struct, frozen=True, kw_only=True):
    """On a section. Each session has a section of its own."""

    version: int = VERSION
    id: str
    label: Label | None = None
    revealed: bool
    events: int | None = None
    """How many follow, unless it was written live."""
    settings: Json = None
    """A scenario's own policy settings."""


class EventNote(Struct, frozen=True):
    """On an event's last packet, in a revealed capture."""

    fields: JsonObject
    """All of the event that its packets do not carry."""
    crc: int
    """Of the payloads since the last note."""


def _to_comments(note: SessionNote | EventNote) -> list[bytes]:
    text = json.dumps(msgspec.to_builtins(note), separators=(",", ":")).encode()
    return [_PREFIX + text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]


def note_in(comments: Sequence[bytes]) -> Json:
    """None if there is none. Raises ValueError or RecursionError."""
    text = b"".join(comment.removeprefix(_PREFIX) for comment in comments if comment.startswith(_PREFIX))
    return parse_json(text) if text else None


def session_note(comments: Sequence[bytes]) -> SessionNote | None:
    try:
        return msgspec.convert(note_in(comments), SessionNote)
    except (ValueError, RecursionError, msgspec.ValidationError):
        return None


_Packet: TypeAlias = tuple[bytes, int]
"""Its bytes, and how many of them are payload."""


def _pieces(payload: bytes) -> list[bytes]:
    return [payload[at : at + MAX_PAYLOAD_BYTES] for at in range(0, len(payload), MAX_PAYLOAD_BYTES)]


class _Connection(Struct):
    ends: tuple[SocketAddress, SocketAddress]
    """The local one first."""
    next_seq: list[int]
    opened: bool = False

    def segment(self, sender: int, flags: int, payload: bytes = b"") -> _Packet:
        seq, ack = self.next_seq[sender], self.next_seq[1 - sender] if flags & ACK else 0
        self.next_seq[sender] += len(payload) + bool(flags & (SYN | FIN))
        packet = files.tcp_packet(self.ends[sender], self.ends[1 - sender], flags, seq, ack, payload)
        return packet, len(payload)

    def send(self, sender: int, payload: bytes) -> Iterator[_Packet]:
        if not self.opened:
            self.opened = True
            yield from (self.segment(0, SYN), self.segment(1, SYN | ACK))
            yield self.segment(0, ACK)
        elif not payload:
            yield self.segment(sender, ACK)
        for index, piece in enumerate(_pieces(payload)):
            if index:
                yield self.segment(1 - sender, ACK)
            yield self.segment(sender, PSH | ACK, piece)


def _http(start_lines: str, body: bytes) -> bytes:
    return (
        f"{start_lines}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        + body
    )


def _remote_end(event: SocketEvent) -> SocketAddress:
    try:
        return SocketAddress(ipaddress.ip_address(event.address), event.port % 2**16)
    except ValueError:
        return SocketAddress(_NO_ADDRESS, event.port % 2**16)


def _summary(number: int, event: Event, decision: Decision | None) -> bytes:
    findings = (f", {found.verdict} {found.action}" for found in (decision.findings if decision else ()))
    kind = event.__struct_config__.tag
    return f"event {decision.event if decision else number}: {kind}{''.join(findings)}".encode()


class CaptureWriter:
    """Without `reveal`, each packet stops after its headers, and comments hold no text of an event."""

    def __init__(
        self,
        file: BinaryIO,
        session_id: str,
        *,
        started_at: float = 0.0,
        reveal: bool = False,
        label: Label | None = None,
        events: int | None = None,
        settings: Json = None,
    ) -> None:
        self._file, self._started_at, self._reveal = file, started_at, reveal
        self._connections: dict[object, _Connection] = {}
        self._servers: dict[str, SocketAddress] = {}
        self._events = self._opened = 0
        note = SessionNote(id=session_id, label=label, revealed=reveal, events=events, settings=settings)
        file.write(files.section_blocks(_to_comments(note)))

    def write(self, event: Event, decision: Decision | None = None) -> None:
        """Raises OSError."""
        self._events += 1
        packets, payload, rest = self._as_packets(event)
        comments = [_summary(self._events, event, decision)]
        if self._reveal:
            comments += _to_comments(
                EventNote(msgspec.to_builtins(rest) if rest else {}, zlib.crc32(payload))
            )
        blocks = []
        for number, (packet, payload_size) in enumerate(packets, 1):
            kept = packet if self._reveal else packet[: len(packet) - payload_size]
            said = comments if number == len(packets) else ()
            blocks.append(files.packet_block(self._started_at + event.t, kept, len(packet), said))
        self._file.write(b"".join(blocks))

    def _as_packets(self, event: Event) -> tuple[list[_Packet], bytes, Event | None]:
        """Its packets, the bytes that they carry, and what else there is of it."""
        if isinstance(event, McpMessage):
            host = quote(utf8(event.server), safe=":[]")[:MAX_HOST_LENGTH]
            start = f"POST /mcp HTTP/1.1\r\nHost: {host}" if event.to == "server" else "HTTP/1.1 200 OK"
            payload = _http(start, json_line(event.message))
            address = _SERVERS[(len(self._servers) + 1) % _SERVERS.num_addresses]
            server = self._servers.setdefault(event.server, SocketAddress(address, 80))
            packets = self._connection(event.server, server).send(event.to == "client", payload)
            return list(packets), payload, replace(event, message={})
        if isinstance(event, Egress):
            return self._on_socket(event, event.payload), event.payload, replace(event, payload=b"")
        if isinstance(event, Connect | SocketClose):
            return self._on_socket(event, b""), b"", event
        if isinstance(event, Outbound) and event.kind in _CARRIED:
            payload = event.head + event.payload
            return self._from_the_gateway(event, payload), payload, replace(event, payload=b"")
        # As a reply, so that it is never taken for something that the agent sent.
        payload = _http("HTTP/1.1 200 OK", json_line(event))
        return list(self._connection(None, _INTERLOCK).send(1, payload)), payload, None

    def _on_socket(self, event: SocketEvent, payload: bytes) -> list[_Packet]:
        remote = _remote_end(event)
        key = (event.server, event.socket, remote)
        connection = self._connection(key, remote)
        if isinstance(event, SocketClose):
            del self._connections[key]
        if event.protocol == "tcp":
            closing = isinstance(event, SocketClose)
            return [connection.segment(0, FIN | ACK)] if closing else list(connection.send(0, payload))
        if event.protocol == "udp" and payload:
            return [(files.udp_packet(*connection.ends, piece), len(piece)) for piece in _pieces(payload)]
        return [
            (files.ip_packet(*connection.ends, files.EXPERIMENTAL, piece), len(piece))
            for piece in _pieces(payload) or [b""]
        ]

    def _from_the_gateway(self, event: Outbound, payload: bytes) -> list[_Packet]:
        """As the gateway read it: without TLS, and with a connection for each request."""
        sent = Egress(
            server=event.server,
            socket=-event.stream,
            address=event.address or event.host,
            port=event.port,
            protocol="udp" if event.kind == "datagram" else "tcp",
        )
        return self._on_socket(sent, payload)

    def _connection(self, key: object, remote: SocketAddress) -> _Connection:
        if key not in self._connections:
            if len(self._connections) >= MAX_OPEN_CONNECTIONS:
                del self._connections[next(iter(self._connections))]
            local = SocketAddress(
                _AGENT[remote.address.version], _LOCAL_PORTS[self._opened % len(_LOCAL_PORTS)]
            )
            # Every session uses the same ports, so only these numbers tell their connections apart.
            self._connections[key] = _Connection((local, remote), [getrandbits(32), getrandbits(32)])
            self._opened += 1
        return self._connections[key]


def write_session(file: BinaryIO, session: RecordedSession, *, reveal: bool) -> None:
    starts = (event.started_at for event in session.events if isinstance(event, SessionStart))
    brings_settings = not isinstance(session.adapt_policy, CapturedServers)
    writer = CaptureWriter(
        file,
        session.id,
        started_at=next(starts, 0.0),
        reveal=reveal,
        label=session.label,
        events=len(session.events),
        settings=session.adapt_policy if reveal and brings_settings else None,
    )
    for event, decision in zip_longest(session.events, session.live):
        writer.write(event, decision)
