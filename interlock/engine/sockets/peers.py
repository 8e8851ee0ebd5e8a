"""Who is at the other end of a socket, as far as can be trusted."""

from collections.abc import Iterable

from msgspec import Struct

from interlock.calls.hosts import canonical_host, endpoint, host_matches
from interlock.engine.capped import CappedMap
from interlock.engine.sockets.flow import Flow
from interlock.model.events import Egress, Lookup, SocketEvent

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

    def peer(self, event: SocketEvent, flow: Flow, proxies: Iterable[str]) -> Peer:
        """`proxies` are those that the server was configured with, which connect to where they are told."""
        if event.protocol == "unix":
            return Peer(f"the Unix socket {event.address}".rstrip())
        address, told = canonical_host(event.address), canonical_host(event.host)
        names = [*filter(None, [told]), *self._names.get(address, ()), *_LOCALHOST.get(address, ())]
        direct = self._named(address, names, event.port)
        if flow.tunnel:
            return Peer(flow.tunnel, flow.tunnel, (flow.tunnel,)) if direct.is_among(proxies) else direct
        if not flow.claim or flow.claim == address:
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
