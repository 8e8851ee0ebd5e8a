"""What is remembered of a socket, and who is at its other end, as far as that can be trusted.

A connection's first bytes may claim a host. The sender chooses them, so they prove nothing.
"""

import re
from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.hosts import canonical_host, endpoint, host_matches, split_port
from interlock.matching.stream import StreamScanner
from interlock.model.capped import CappedMap
from interlock.model.events import Egress, Lookup, ServerStart, SocketEvent
from interlock.wire.http import opening_request
from interlock.wire.tls import Records, server_name, starts_tls

MAX_OPENING_BYTES = 8192
_MAX_HOST_LENGTH = 300


def claimed_host(opening: bytes) -> str:
    """From a TLS server name or an HTTP Host header."""
    if starts_tls(opening):
        name = server_name(opening).decode("ascii", "replace")
    elif request := opening_request(opening):
        name = request.headers.get("host", "").partition(", ")[0]
    else:
        return ""
    return canonical_host(split_port(name)[0]) if len(name) <= _MAX_HOST_LENGTH else ""


def tunnel_target(opening: bytes) -> str:
    """The `HOST:PORT` that an HTTP proxy is asked to connect to."""
    request = opening_request(opening)
    return request.target if request and request.method == "CONNECT" else ""


TRAIL_BYTES = 512
UNFINISHED_SECONDS = 3.0
"""How long held bytes that end in the middle of a secret wait for the rest."""
MAX_UNHELD_RUN = 15
MAX_HANDSHAKE_BYTES = 16 * 1024
_NOT_APPLICATION_DATA = (b"\x14", b"\x15", b"\x16")
_OVERHEAD_PER_WRITE = 256


class Trail:
    """The last bytes of a run of sends, from which to count how much of a secret went ahead of a hold."""

    def __init__(self) -> None:
        self._last = b""
        self._refused = 0

    def before(self, payload: bytes, held_before: int) -> tuple[bytes, bytes, int]:
        """The last bytes that have left, those that came next, and how many were seen but have not left."""
        cut = max(0, len(self._last) - held_before)
        return self._last[:cut], self._last[cut:] + payload[:TRAIL_BYTES], held_before + self._refused

    def last(self, size: int) -> bytes:
        return self._last[max(0, len(self._last) - size) :]

    def extend(self, payload: bytes) -> None:
        self._last = (self._last + payload[-TRAIL_BYTES:])[-TRAIL_BYTES:]

    def note(self, event: Egress) -> None:
        if event.held and event.protocol != "tcp":
            # Nothing sends a datagram again.
            self._refused += len(event.payload)
        else:
            self.extend(event.payload)


class ShortSends(Trail):
    """A server's short sends, on whichever socket."""

    def __init__(self) -> None:
        super().__init__()
        self._held: deque[tuple[float, int]] = deque(maxlen=TRAIL_BYTES)

    def longest_run_left(self, now: float) -> int:
        """The rest of a longer run is still held, on the sockets that it was sent on."""
        return MAX_UNHELD_RUN + sum(size for t, size in self._held if now - t >= UNFINISHED_SECONDS)

    def note(self, event: Egress) -> None:
        super().note(event)
        if event.held and event.protocol == "tcp":
            self._held.append((event.t, len(event.payload)))


class SocketHistory:
    def __init__(self) -> None:
        self.views: dict[str, tuple[StreamScanner, Trail]] = {}
        """By vantage point. Two may see the same bytes, so they are kept apart."""
        self.connected = False
        self.encrypted = False
        self.claim = ""
        self.tunnel = ""
        self.bound_bytes = 0
        """How much has been compared with untrusted content."""
        self.repeats_plaintext = False
        """The last send was the ciphertext of what has been judged, and the kernel did not hold it."""
        self._records = Records()
        self._opening = b""
        self._handshake_bytes = 0
        self._explained = 0
        """Ciphertext that the plaintext seen so far accounts for."""

    def note(self, event: Egress) -> bool:
        """Returns whether these bytes are unreadable."""
        payload, self.repeats_plaintext = event.payload, False
        if event.via == "tls":
            self._explained += len(payload) * 9 // 8 + _OVERHEAD_PER_WRITE
            return event.unread
        if event.protocol == "tcp" and not self.claim and len(self._opening) < MAX_OPENING_BYTES:
            self._opening += payload[:MAX_OPENING_BYTES]
            self.claim, self.tunnel = claimed_host(self._opening), tunnel_target(self._opening)
        self.encrypted = self.encrypted or (event.protocol == "tcp" and starts_tls(payload))
        if event.unread or not self.encrypted:
            return event.unread
        is_records = event.via == "packet" and self._records.continued_by(payload)
        if payload.startswith(_NOT_APPLICATION_DATA) and self._handshake_bytes < MAX_HANDSHAKE_BYTES:
            self._handshake_bytes += len(payload)
            return False
        self._explained -= len(payload)
        unexplained, self._explained = self._explained < 0, max(0, self._explained)
        self.repeats_plaintext = is_records and not (unexplained or event.held)
        return unexplained


MAX_ADDRESSES = 16_384
MAX_NAMES = 32
_LOCALHOST = {"127.0.0.1": ("localhost",), "::1": ("localhost",)}


class Peer(Struct, frozen=True):
    shown: str
    host: str = ""
    """What a policy entry for it would name."""
    endpoints: tuple[str, ...] = ()
    """Each `HOST:PORT` that is known to mean it."""
    claimed: tuple[str, ...] = ()
    """What the sender calls it, where nothing can bear that out or refute it."""
    is_own_proxy: bool = False
    """The socket ends at a proxy that the sender was configured with."""

    def is_among(self, patterns: Iterable[str]) -> bool:
        return any(host_matches(pattern, known) for pattern in patterns for known in self.endpoints)


class AddressBook:
    def __init__(self) -> None:
        self._names: CappedMap[str, tuple[str, ...]] = CappedMap(MAX_ADDRESSES)
        self._resolved: CappedMap[str, None] = CappedMap(MAX_ADDRESSES)

    def learn(self, lookup: Lookup) -> None:
        if name := canonical_host(lookup.name):
            self._resolved.put(name, None)
            for address in map(canonical_host, lookup.addresses):
                others = (other for other in self._names.get(address, ()) if other != name)
                self._names.put(address, (name, *others)[:MAX_NAMES])

    def peer(self, event: SocketEvent, flow: SocketHistory, proxies: Iterable[str]) -> Peer:
        """`proxies` are those that the server was configured with, which connect to where they are told."""
        if event.protocol == "unix":
            return Peer(f"the Unix socket {event.address}".rstrip())
        address, told = canonical_host(event.address), canonical_host(event.host)
        names = [*filter(None, [told]), *self._names.get(address, ()), *_LOCALHOST.get(address, ())]
        direct = self._named(address, names, event.port)
        if direct.is_among(proxies):
            peer = Peer(flow.tunnel, flow.tunnel, (flow.tunnel,)) if flow.tunnel else None
            return replace(peer or self._as_claimed(event, flow, direct, address, names), is_own_proxy=True)
        return self._as_claimed(event, flow, direct, address, names)

    def _as_claimed(
        self, event: SocketEvent, flow: SocketHistory, direct: Peer, address: str, names: list[str]
    ) -> Peer:
        if flow.tunnel or not flow.claim or flow.claim == address:
            return direct
        # Many names share an address, and the claim picks one of them. It can only narrow.
        peer = self._named(address, [flow.claim] if flow.claim in names else [], event.port)
        from_capture = isinstance(event, Egress) and event.via == "capture"
        if from_capture and not names and flow.claim not in self._resolved:
            return Peer(peer.shown, peer.host, peer.endpoints, (endpoint(flow.claim, event.port),))
        return peer

    def _named(self, address: str, names: list[str], port: int) -> Peer:
        hosts = [host for host in (*names, address) if host]
        if not hosts:
            return Peer("an unknown address")
        # A machine has many names for itself, and the address says most.
        best = address if address in _LOCALHOST else hosts[0]
        return Peer(endpoint(best, port), best, tuple(endpoint(host, port) for host in hosts))


MAX_SETTING_LENGTH = 2048
_NAMES_A_HOST = re.compile(r"(?:HOST|HOSTNAME|ADDR|ADDRESS|SERVER|ENDPOINT|DOMAIN|SITE)$", re.IGNORECASE)
_THIS_MACHINE = "HOSTNAME"


class Configured(Struct, frozen=True):
    hosts: tuple[str, ...] = ()
    proxies: tuple[str, ...] = ()


def configured_hosts(start: ServerStart | None) -> Configured:
    return _read(tuple(start.env.items()), start.command, start.url) if start else Configured()


@lru_cache(64)
def _read(env: tuple[tuple[str, str], ...], command: tuple[str, ...], url: str) -> Configured:
    settings = [*env, ("url", url)]
    for previous, word in pairwise(command):
        name, equals, value = word.partition("=")
        settings.append((name, value) if equals and name.startswith("-") else (previous, word))
    hosts, proxies = [], []
    for name, value in settings:
        if name.lower().endswith("proxy"):
            proxies += [] if name.lower() == "no_proxy" else [_pattern(value)]
        elif "://" in value or (_NAMES_A_HOST.search(name) and name != _THIS_MACHINE):
            hosts.append(_pattern(value))
    return Configured(tuple(filter(None, hosts)), tuple(filter(None, proxies)))


def _pattern(setting: str) -> str:
    """With the port, if the setting gives one."""
    if len(setting) > MAX_SETTING_LENGTH:
        return ""
    try:
        authority = urlsplit("//" + setting.split("://", 1)[-1]).netloc
    except ValueError:
        return ""
    host, port = split_port(authority.rpartition("@")[2])
    host = canonical_host(host)
    return endpoint(host, int(port)) if host and port.isdecimal() else host
