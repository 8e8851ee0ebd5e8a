"""Where the events of a capture collect, and the socket events of one flow."""

import re
from typing import Any, Literal

from interlock.model.events import Connect, Egress, Event, Lookup, Loss, SocketClose
from interlock.wire.dns import read_answer

SERVER = "capture"
"""A capture does not say which process sent a packet."""
DNS_PORT = 53
MAX_NAMES = 65_536
MAX_JOINED_BYTES = 1024 * 1024
JOIN_SECONDS = 1.0
_EVENT_OVERHEAD = 300
# A TLS or DTLS record, SSH, and HTTP/2, whose headers are compressed.
_UNREADABLE_START = re.compile(rb"[\x14-\x17](?:\x03[\x00-\x04]|\xfe[\xfd\xff])|SSH-2\.0-|PRI \* HTTP/2\.0")
_ENCRYPTED_PORTS = frozenset({22, 443, 465, 636, 853, 993, 995, 4500, 8443, 51820})
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1a\xf8-\xff]")


class Timeline:
    """Events in the order in which they became clear. `t` is the capture's own clock."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.size = 0
        self.flows = 0
        self.names: dict[str, str] = {}
        """The name that a DNS answer last gave for each address."""

    def add(self, event: Event, size: int = 0) -> None:
        self.events.append(event)
        self.size += size + _EVENT_OVERHEAD

    def learn(self, time: float, dns_message: bytes) -> None:
        if not (answer := read_answer(dns_message)):
            return
        name, addresses = answer
        self.add(Lookup(t=time, name=name, addresses=addresses))
        self.names.update(dict.fromkeys(addresses, name))
        while len(self.names) > MAX_NAMES:
            del self.names[next(iter(self.names))]


class Outlet:
    """One flow, away from whoever opened it."""

    def __init__(
        self,
        timeline: Timeline,
        time: float,
        target: tuple[str, int],
        protocol: Literal["tcp", "udp", "other"],
    ) -> None:
        timeline.flows += 1
        self.number = timeline.flows
        self.unread = False
        self.connected = False
        self._timeline = timeline
        self._address, self._port = target
        self._is_tcp = protocol == "tcp"
        self._socket: dict[str, Any] = {
            "server": SERVER,
            "socket": self.number,
            "address": self._address,
            "port": self._port,
            "protocol": protocol,
            "host": timeline.names.get(self._address, ""),
        }
        self._opened_at = time
        self._joined = bytearray()
        self._joined_since = self._time = time
        self._lost = 0
        self._lost_at = 0.0

    def connect(self) -> None:
        if not self.connected and self._is_tcp:
            self._timeline.add(Connect(t=self._opened_at, **self._socket))
        self.connected = True

    def stream(self, time: float, data: bytes) -> None:
        """Segments that follow each other closely make one event, as they were one write."""
        if time - self._joined_since > JOIN_SECONDS or len(self._joined) >= MAX_JOINED_BYTES:
            self.flush()
        if not self._joined:
            self._joined_since = time
        self._joined += data
        self._time = time

    def flush(self) -> None:
        joined, self._joined = bytes(self._joined), bytearray()
        if joined:
            self.packet(self._time, joined)

    def packet(self, time: float, data: bytes) -> None:
        """Bytes of no protocol that we read. Encrypted ones are searched too, as anything can pose as TLS."""
        on_encrypted_port = self._port in _ENCRYPTED_PORTS
        self.unread |= self._port != DNS_PORT and bool(_UNREADABLE_START.match(data))
        self.send(time, data, unread=self.unread or (on_encrypted_port and bool(_NOT_TEXT.search(data))))

    def send(self, time: float, data: bytes, *, unread: bool = False) -> None:
        self.flush()
        self.connect()
        self._time = max(self._time, time)
        self._timeline.add(
            Egress(t=time, **self._socket, payload=data, via="capture", unread=unread), len(data)
        )

    def lose(self, time: float) -> None:
        self.flush()
        self._lost_at = self._lost_at if self._lost else time
        self._lost += 1

    def close(self, time: float) -> None:
        self.flush()
        if self._lost:
            where = f"packets missing or cut short in the capture, to {self._address} port {self._port}"
            self._timeline.add(Loss(t=self._lost_at, where=where, count=self._lost, server=SERVER))
        if self.connected and self._is_tcp:
            self._timeline.add(SocketClose(t=max(time, self._time), **self._socket))
