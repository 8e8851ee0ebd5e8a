"""Judge one send: proof first, then suspicion."""

from collections.abc import Callable, Hashable

from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.hosts import host_matches
from interlock.engine.findings import Charge, cap_reached, shown_secret
from interlock.engine.leaks import content_bind, kind_and_name, proven_leak, suggest_flows
from interlock.engine.sockets.dns import Spellings, name_of, read_queries
from interlock.engine.sockets.excuses import SOCKET_TOOL, Excuses
from interlock.engine.sockets.flow import Flow, Scraps, Trail
from interlock.engine.sockets.forms import bytes_ahead, bytes_sent
from interlock.engine.sockets.peers import Peer
from interlock.engine.state import SessionState
from interlock.matching.result import Hit
from interlock.matching.stream import TOO_LONG_OPEN
from interlock.model.decision import UNREADABLE_SINK, Leg, Verdict
from interlock.model.events import Egress, SocketEvent
from interlock.model.secret import Origin

MAX_BOUND_BYTES = 128 * 1024
"""How much of one socket is compared with untrusted content."""
MAX_QUERY_BYTES = 16 * 1024
SCRAP_BYTES = 32
DNS_PORT = 53
EVERY_QUERY = -1
"""In place of a socket: a leak through DNS uses a new one for each piece."""


class Occasion(Struct, frozen=True):
    """One event on one socket, with all that judging it needs."""

    state: SessionState
    flow: Flow
    peer: Peer
    scraps: Scraps
    is_news: Callable[[int | None, Hashable], bool]
    """True the first time that a subject comes up on a socket, or with None, on any of the server's."""

    def lights_all_legs(self, event: SocketEvent, queried: tuple[str, ...] = ()) -> bool:
        """Lights the sink leg, unless the destination is on the allowlist."""
        policy = self.state.policy
        listed = (*policy.egress_allowlist, *(policy.model_hosts if event.wrapped_process else ()))
        # A query goes to whoever serves the name, and only through the resolver.
        names = (*self.peer.endpoints, *self.peer.claimed, *queried)
        if any(host_matches(pattern, name) for pattern in listed for name in names):
            return False
        origin = Origin(self.state.event, event.t, event.server, SOCKET_TOOL)
        self.state.legs.light(Leg.SINK, origin, "a socket leads outside the allowlist")
        return self.state.legs.all_lit(event.t, policy.trifecta)

    def unreadable(self, how: str) -> list[Charge]:
        if not self.is_news(None, ("unreadable", self.peer.shown)):
            return []
        charge = Charge(
            Verdict.SUSPICIOUS,
            "unreadable-sink",
            f"All three legs are lit, and a connection to {self.peer.shown} {how}.",
            stops=False,
            destination=self.peer.shown,
            policy_key="egress_allowlist",
        )
        return [charge]


class Sending:
    def __init__(self, occasion: Occasion, event: Egress, excuses: Excuses, spellings: Spellings) -> None:
        self._occasion = occasion
        self._state = occasion.state
        self._event = event
        self._excuses = excuses
        self._spellings = spellings
        small = len(event.payload) <= MAX_QUERY_BYTES
        self._queries = read_queries(event.payload, stream=event.protocol == "tcp") if small else []

    def proof(self) -> list[Charge]:
        state, event, is_news = self._state, self._event, self._occasion.is_news
        views = self._occasion.flow.views
        scanner, trail = views[event.via] = views.get(event.via) or (state.matcher.stream(), Trail())
        if not len(state.store):
            return []
        scan = scanner.scan(event.payload, self._excuses.tolerates)
        hits = {hit.secret_id: self._counted(hit, *trail.before(event)) for hit in scan.hits}
        trail.extend(event)
        if len(event.payload) < SCRAP_BYTES:
            self._count_scraps(hits)
        caps = [*scan.unchecked, *self._add_spelled(hits)]
        charges = self._unread(caps) if caps else []
        unexcused = [hit for hit in hits.values() if not self._excuses.allows(hit.secret_id)]
        doubtful = [hit for hit in unexcused if self._excuses.doubt(hit.secret_id, hit.chain)]
        charges += self._leak([hit for hit in unexcused if hit not in doubtful])
        peer = self._occasion.peer.shown
        return charges + [self._doubt(hit) for hit in doubtful if is_news(None, (hit.secret_id, peer))]

    def suspicion(self, *, unreadable: bool) -> tuple[int, list[Charge]]:
        occasion, event, flow = self._occasion, self._event, self._occasion.flow
        names = tuple(map(name_of, self._queries))
        if not occasion.lights_all_legs(event, names if event.port == DNS_PORT and len(names) == 1 else ()):
            return 0, []
        if unreadable:
            return UNREADABLE_SINK, occasion.unreadable("carries bytes that cannot be read")
        if flow.bound_bytes >= MAX_BOUND_BYTES or (flow.encrypted and event.via != "tls"):
            return 0, []
        text = "\0".join(names).encode() or event.payload
        flow.bound_bytes += len(text)
        length, charges = content_bind(self._state, text, occasion.peer.shown)
        return length, [charge for charge in charges if occasion.is_news(event.socket, charge.rule)]

    def _unread(self, caps: list[str]) -> list[Charge]:
        event, occasion = self._event, self._occasion
        if occasion.flow.encrypted and event.via != "tls":
            return []  # ciphertext reaches a cap only by chance
        charge = cap_reached(self._state, caps)
        if caps == [TOO_LONG_OPEN]:
            # Most of it has left, and honest uploads are this long. Stopping would only kill their sender.
            charge = replace(charge, stops=False)
        return [charge] if (event.held and charge.stops) or occasion.is_news(event.socket, "cap") else []

    def _count_scraps(self, hits: dict[int, Hit]) -> None:
        """Short sends may each have had a socket of their own."""
        event, scraps = self._event, self._occasion.scraps
        for secret_id, hit in hits.items() if event.held else ():
            ahead = bytes_ahead(self._state.store.get(secret_id).secret, *scraps.before(event)[:2])
            left = min(ahead, scraps.longest_run_left(event.t))
            hits[secret_id] = replace(hit, bytes_left=max(hit.bytes_left, left))
        scraps.extend(event)

    def _add_spelled(self, hits: dict[int, Hit]) -> list[str]:
        """Adds what the queries spell with those before them, and returns the caps that were hit."""
        event = self._event
        caps: list[str] = []
        for labels in self._queries:
            spelling = self._spellings.of(event.server, labels)
            spelling.add(labels, left=not event.held)
            scan = self._state.matcher.scan(list(spelling.texts()))
            caps += scan.unchecked
            for hit in scan.hits:
                chain = ("dns_labels", *(form for form in hit.chain if form != "literal"))
                counted = self._counted(replace(hit, chain=chain, bytes_left=0), spelling.what_left(), b"", 0)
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

    def _leak(self, hits: list[Hit]) -> list[Charge]:
        event, peer = self._event, self._occasion.peer
        # A hold is released unless there is a finding, so one on a new socket is never taken for a repeat.
        socket = EVERY_QUERY if self._queries and not event.held else event.socket
        situation = (event.held, self._state.policy.enforcement)
        news = [hit for hit in hits if self._occasion.is_news(socket, (hit.secret_id, *situation))]
        if not news:
            return []
        # A query goes through the resolver to whoever serves its name, so no entry is narrow enough.
        sends = {} if self._queries else {hit.secret_id: [self._excuses] for hit in news}
        return [proven_leak(self._state, news, destination=peer.shown, carriers=sends)]

    def _doubt(self, hit: Hit) -> Charge:
        secret, peer = shown_secret(self._state, hit.secret_id), self._occasion.peer
        return Charge(
            Verdict.SUSPICIOUS,
            "own-credential",
            f"{self._event.server} sent the credential {kind_and_name(secret)} to {peer.shown}, "
            f"and {self._excuses.doubt(hit.secret_id)}.",
            stops=False,
            destination=peer.shown,
            secret_id=hit.secret_id,
            chain=hit.chain,
            policy_key="allow_flows",
            fix="" if self._queries else suggest_flows(self._state, {hit.secret_id: [self._excuses]}),
        )
