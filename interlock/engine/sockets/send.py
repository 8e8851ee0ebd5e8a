"""The inspection of one send. `WireInspection` is what the sensor's and the gateway's have in common."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.hosts import host_matches
from interlock.engine.call import Inspection, content_bind, proven_leak, suggest_flows
from interlock.engine.findings import cap_reached, kind_and_name
from interlock.engine.sockets.call import SOCKET_TOOL, SocketCall, WireCall
from interlock.engine.sockets.connections import Peer, ShortSends, SocketHistory, Trail
from interlock.engine.sockets.fragments import Spellings, bytes_ahead, bytes_sent
from interlock.engine.state import SessionState
from interlock.matching.result import Hit, Scan
from interlock.matching.stream import StreamScanner, too_long_open
from interlock.model.decision import UNREADABLE_SINK, Finding, Leg, Verdict
from interlock.model.events import Egress, SocketEvent
from interlock.model.secret import Origin
from interlock.rules.findings import draft, only_flagged, would_stop
from interlock.wire.dns import name_of, read_queries

MAX_BOUND_BYTES = 128 * 1024
"""How much of one socket is compared with untrusted content."""
MAX_QUERY_BYTES = 16 * 1024
SHORT_SEND_BYTES = 32
DNS_PORT = 53
_UNKNOWN_HOST = (
    " It is a login, at a host that is not known for it. If that is the user's own service, they can run "
    "`interlock allow` in a terminal outside, which adds one line to allow_flows."
)
EVERY_QUERY = -1
"""In place of a socket: a leak through DNS uses a new one for each piece."""

IsNew: TypeAlias = Callable[[int | None, Hashable], bool]
"""True the first time that a subject comes up on a socket, or with None, on any of the server's."""


def lights_all_legs(
    state: SessionState, server: str, t: float, names: Sequence[str], listed: Iterable[str] = ()
) -> bool:
    """Lights the sink leg, unless one of the destination's names is on the allowlist, or `listed`."""
    policy = state.policy
    if any(host_matches(pattern, name) for pattern in (*policy.egress_allowlist, *listed) for name in names):
        return False
    origin = Origin(state.event, t, server, SOCKET_TOOL)
    state.legs.light(Leg.SINK, origin, "a socket leads outside the allowlist")
    return state.legs.all_lit(t, policy.trifecta)


class WireInspection(Inspection[WireCall]):
    """A hit that honest work could explain is only SUSPICIOUS, once for each secret and peer."""

    _server: str
    _peer: Peer
    _is_new: IsNew
    _is_a_query = False
    """It goes through the resolver to whoever serves its name, so no entry is narrow enough to suggest."""

    def _proof(self, unwanted: Sequence[Hit], carriers: Mapping[int, Sequence[WireCall]]) -> list[Finding]:
        leaks, doubts = [], []
        for hit in unwanted:
            calls = [call for call in carriers[hit.secret_id] if not call.allows(hit.secret_id)]
            reasons = [call.doubt(hit.secret_id, hit.chain) for call in calls]
            if not all(reasons):
                leaks.append(hit)
            elif self._is_new(None, (hit.secret_id, self._peer.shown)):
                doubts.append(self._doubt(hit, calls, reasons[0]))
        if leaks := self._news(leaks):
            sends = {} if self._is_a_query else {hit.secret_id: carriers[hit.secret_id] for hit in leaks}
            leak = proven_leak(self._state, leaks, destination=self._peer.shown, carriers=sends)
            if leak.fix and all(call.may_be_an_honest_login(one) for one in sends for call in sends[one]):
                leak = replace(leak, message=leak.message + _UNKNOWN_HOST)
            return [leak, *doubts]
        return doubts

    def _news(self, leaks: list[Hit]) -> list[Hit]:
        """Those to report."""
        return leaks

    def _doubt(self, hit: Hit, calls: Sequence[WireCall], reason: str) -> Finding:
        secret, peer = self._state.store.ref(hit.secret_id), self._peer.shown
        return draft(
            Verdict.SUSPICIOUS,
            "own-credential",
            f"{self._server} sent the credential {kind_and_name(self._state, secret)} to {peer}, "
            f"and {reason}.",
            stops=False,
            destination=peer,
            secret=secret,
            chain=hit.chain,
            policy_key="allow_flows",
            fix="" if self._is_a_query else suggest_flows(self._state, {hit.secret_id: calls}),
        )


class OpenSocket(Struct, frozen=True):
    """One event on one socket, with all that judging it needs."""

    state: SessionState
    flow: SocketHistory
    peer: Peer
    short_sends: ShortSends
    is_new: IsNew

    def lights_all_legs(self, event: SocketEvent, queried: tuple[str, ...] = ()) -> bool:
        # A query goes to whoever serves the name, and only through the resolver.
        names = (*self.peer.endpoints, *self.peer.claimed, *queried)
        models = self.state.policy.model_hosts if event.wrapped_process else ()
        return lights_all_legs(self.state, event.server, event.t, names, models)

    def unreadable(self, how: str) -> list[Finding]:
        if not self.is_new(None, ("unreadable", self.peer.shown)):
            return []
        finding = draft(
            Verdict.SUSPICIOUS,
            "unreadable-sink",
            f"All three legs are lit, and a connection to {self.peer.shown} {how}.",
            stops=False,
            destination=self.peer.shown,
            policy_key="egress_allowlist",
        )
        return [finding]


class SendInspection(WireInspection):
    def __init__(
        self, socket: OpenSocket, event: Egress, call: SocketCall, spellings: Spellings, *, unreadable: bool
    ) -> None:
        self._socket = socket
        self._state = socket.state
        self._server, self._peer, self._is_new = event.server, socket.peer, socket.is_new
        self._event = event
        self._call = call
        self._spellings = spellings
        self._unreadable = unreadable
        small = len(event.payload) <= MAX_QUERY_BYTES
        self._queries = read_queries(event.payload, stream=event.protocol == "tcp") if small else []
        self._is_a_query = bool(self._queries)

    def _scan(self) -> Scan | None:
        state, event, views = self._state, self._event, self._socket.flow.views
        scanner, trail = views[event.via] = views.get(event.via) or (StreamScanner(state.matcher), Trail())
        if not len(state.store):
            return None
        scan = scanner.scan(event.payload, self._call.tolerates)
        hits = {
            hit.secret_id: self._counted(hit, *trail.before(event.payload, event.held_before))
            for hit in scan.hits
        }
        trail.note(event)
        if len(event.payload) < SHORT_SEND_BYTES:
            self._count_short_sends(hits)
        caps = (*scan.unchecked, *self._add_spelled(hits))
        return Scan(tuple(hits.values()), caps, frozenset(hits))

    def _carriers(self, scan: Scan) -> Mapping[int, Sequence[SocketCall]]:
        return {secret_id: [self._call] for secret_id in scan.touched}

    def _suspicion(self) -> list[Finding]:
        socket, event, flow = self._socket, self._event, self._socket.flow
        names = tuple(map(name_of, self._queries))
        if not socket.lights_all_legs(event, names if event.port == DNS_PORT and len(names) == 1 else ()):
            return []
        if self._unreadable:
            self.bound_length = UNREADABLE_SINK
            return socket.unreadable("carries bytes that cannot be read")
        if flow.bound_bytes >= MAX_BOUND_BYTES or (flow.encrypted and event.via != "tls"):
            return []
        text = "\0".join(names).encode() or event.payload
        flow.bound_bytes += len(text)
        self.bound_length, drafts = content_bind(self._state, self._without_wanted(text), socket.peer.shown)
        return [finding for finding in drafts if socket.is_new(event.socket, finding.rule)]

    def _unread(self, caps: Sequence[str]) -> list[Finding]:
        event, socket = self._event, self._socket
        if socket.flow.encrypted and event.via != "tls":
            return []  # ciphertext reaches a cap only by chance
        finding = cap_reached(self._state, caps)
        if list(caps) == [too_long_open()]:
            # Most of it has left, and honest uploads are this long. Stopping would only kill their sender.
            finding = only_flagged(finding)
        return [finding] if (event.held and would_stop(finding)) or socket.is_new(event.socket, "cap") else []

    def _count_short_sends(self, hits: dict[int, Hit]) -> None:
        """Short sends may each have had a socket of their own."""
        event, short_sends = self._event, self._socket.short_sends
        for secret_id, hit in hits.items() if event.held else ():
            ahead = bytes_ahead(
                self._state.store.get(secret_id).secret,
                *short_sends.before(event.payload, event.held_before)[:2],
            )
            left = min(ahead, short_sends.longest_run_left(event.t))
            hits[secret_id] = replace(hit, bytes_left=max(hit.bytes_left, left))
        short_sends.note(event)

    def _add_spelled(self, hits: dict[int, Hit]) -> list[str]:
        """Adds what the queries spell with those before them, and returns the caps that were hit."""
        event = self._event
        caps: list[str] = []
        for labels in self._queries:
            spelling = self._spellings.of(event.server, labels)
            spelling.add(labels, left=not event.held)
            scan = spelling.scan(self._state.matcher)
            caps += scan.unchecked
            for hit in scan.hits:
                counted = self._counted(hit, spelling.what_left(), b"", 0)
                if hit.secret_id not in hits or counted.bytes_left > hits[hit.secret_id].bytes_left:
                    hits[hit.secret_id] = counted
            if scan.hits:
                self._spellings.forget(event.server, labels)
        return caps

    def _counted(self, hit: Hit, left: bytes, held: bytes, unsent: int) -> Hit:
        """The matcher takes all that it was shown to have left, so what is still held is taken off."""
        secret = self._state.store.get(hit.secret_id).secret
        if not self._event.held:
            return replace(hit, bytes_left=bytes_sent(secret, hit))
        return replace(hit, bytes_left=max(bytes_ahead(secret, left, held), hit.bytes_left - unsent))

    def _news(self, leaks: list[Hit]) -> list[Hit]:
        event = self._event
        # A hold is released unless there is a finding, so one on a new socket is never taken for a repeat.
        socket = EVERY_QUERY if self._queries and not event.held else event.socket
        situation = (event.held, self._state.policy.enforcement)
        return [hit for hit in leaks if self._is_new(socket, (hit.secret_id, *situation))]
