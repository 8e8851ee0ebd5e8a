"""One send on a socket as a `Call`, and its inspection."""

import re
from base64 import b64encode
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.credentials import slot_of_header, slots_of
from interlock.calls.hosts import canonical_host, host_matches, split_port
from interlock.calls.parts import Host, Part, Slot
from interlock.engine.audience import BY_POLICY, HTTPS, Membership, is_rented, is_vendors_api
from interlock.engine.call import Call, Inspection, content_bind, proven_leak, suggest_flows
from interlock.engine.findings import cap_reached, kind_and_name
from interlock.engine.learning import is_on_the_machine, is_pasted
from interlock.engine.routes import Route, flow_covers
from interlock.engine.sockets.connections import Configured, Peer, ShortSends, SocketHistory, Trail
from interlock.engine.sockets.fragments import Spellings, bytes_ahead, bytes_sent
from interlock.engine.state import SessionState
from interlock.matching.result import Hit, Scan
from interlock.matching.stream import TOO_LONG_OPEN, StreamScanner
from interlock.model.decision import UNREADABLE_SINK, Finding, Leg, Verdict
from interlock.model.events import Egress, SocketEvent
from interlock.model.secret import Origin
from interlock.model.values import utf8
from interlock.rules.findings import draft, only_flagged, would_stop
from interlock.taint.formats import formats_of
from interlock.taint.logins import logins_of
from interlock.taint.randomness import MIN_LENGTH
from interlock.wire.dns import name_of, read_queries
from interlock.wire.http import opening_request

MAX_BOUND_BYTES = 128 * 1024
"""How much of one socket is compared with untrusted content."""
MAX_QUERY_BYTES = 16 * 1024
SHORT_SEND_BYTES = 32
DNS_PORT = 53
EVERY_QUERY = -1
"""In place of a socket: a leak through DNS uses a new one for each piece."""


SOCKET_TOOL = "socket"
"""Stands for a server's sockets where a policy names a tool: `SERVER/socket`."""
KEY_KINDS = ("private-key", "putty-key")
MAX_HEAD_BYTES = 64 * 1024
"""Of an HTTP request. Headers further on count as data."""
_FORMS_OF_A_LOGIN = frozenset({"literal", "url_encoded", "backslash", "html", "utf16", "http_body", "pieces"})


class SocketCall(Call):
    """One send. Its parts are its logins, each at the span of the payload where it stands."""

    def __init__(self, state: SessionState, event: Egress, peer: Peer, configured: Configured) -> None:
        self._state = state
        self._event = event
        self._peer = peer
        self._configured = configured
        self._only_in: dict[tuple[tuple[int, int], ...], frozenset[int]] = {}

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        # The peer goes by each of its names, so one that is in the audience is enough.
        places: list[tuple[Host, ...]] = [(host,) for host in self._hosts] or [()]
        return tuple(Part(slot, to, (span,)) for span, slot in self._logins() for to in places)

    def _memberships(self, secret_id: int) -> set[Membership]:
        return set(self._members(secret_id))

    def doubt(self, secret_id: int, chain: Iterable[str] = ()) -> str:
        """Why honest work may look like this send, though it is not known to be wanted. Else empty."""
        secret, is_unseen = self._state.store.get(secret_id).secret, self._is_unseen(secret_id)
        # Docker hands its daemon a project's variables and a registry's login, and ssh hands its agent a key.
        if is_unseen and self._event.protocol == "unix":
            return "a service of this machine may need it"
        # No login sends a private key.
        is_unseen_login = is_unseen and secret.kind not in KEY_KINDS
        # Gemini CLI and Codex do their work in a child process.
        if is_unseen_login and self._is_a_model():
            return "it may be an agent that read the file for its model"
        if secret.hosts or self._tenants(secret_id) or self._listed_hosts():
            return ""
        may_log_in = self._is_own(secret_id) or (
            is_unseen_login and self._is_from_its_file(secret_id) and not self._is_disguised(secret_id, chain)
        )
        return "nothing says which service it is for" if may_log_in else ""

    def tolerates(self, secret_id: int) -> bool:
        return bool(self.doubt(secret_id)) or self.allows(secret_id)

    @property
    def route(self) -> Route:
        event = self._event
        if event.protocol == "unix":
            return Route(event.server, SOCKET_TOOL, paths=(event.address,), opaque=not event.address)
        return Route(event.server, SOCKET_TOOL, (self._peer.shown if self._peer.host else "",))

    def _members(self, secret_id: int) -> Iterator[Membership]:
        """Those that depend on the server, and not on the secret alone."""
        state, server = self._state, self._event.server
        routes = [Route(server, SOCKET_TOOL, (known,)) for known in self._peer.endpoints] or [self.route]
        for flow in state.policy.allow_flows:
            # A glob over a server's tools is not taken to mean its sockets too.
            if flow.tool.rpartition("/")[2] in ("", SOCKET_TOOL) and any(
                flow_covers(flow, state.store.ref(secret_id), route) for route in routes
            ):
                yield BY_POLICY[flow.slot]
        given_for = state.let_through.get(server, {}).get(secret_id)
        if given_for is not None and (not given_for or self._peer.is_among(given_for)):
            yield Membership.OWNERS_CHOICE
        if self._event.wrapped_process and self._is_unseen(secret_id) and self._is_a_model():
            yield Membership.OWNERS_CHOICE
        if self._is_own(secret_id):
            given = (*self._listed_hosts(), *self._configured.hosts)
        elif self._is_from_its_file(secret_id):
            given = self._listed_hosts()
            yield from self._members_for_a_program(state.store.get(secret_id).secret.hosts)
        else:
            return
        audience = self._audience(secret_id)
        # The server's own code chose the protocol, which may not be readable here.
        services = (member for host in self._hosts for member in audience.members(_over_tls(host)))
        if self._peer.is_among(given) or not {
            Membership.VENDOR,
            Membership.NAMED_HOST,
        }.isdisjoint(services):
            yield Membership.OWNERS_CHOICE
        # A client of S3 or Pinecone works out its tenant's host, unless it was configured with one.
        tenants = self._tenants(secret_id)
        if not any(host_matches(one, host) for one in tenants for host in self._configured.hosts) and any(
            host.port == HTTPS and host_matches(one, host.name) and not is_rented(host, state.catalog)
            for host in self._hosts
            for one in tenants
        ):
            yield Membership.VENDOR

    def _members_for_a_program(self, patterns: Iterable[str]) -> Iterator[Membership]:
        """A program knows its own service better than the catalog: a bare host holds for every port."""
        for pattern in (each for each in patterns if self._peer.is_among([each])):
            if pattern.startswith("*"):
                if not any(is_rented(host, self._state.catalog) for host in self._hosts):
                    yield Membership.VENDOR
            elif "*" not in pattern or any(is_vendors_api(pattern, _over_tls(host)) for host in self._hosts):
                yield Membership.OWNERS_CHOICE

    def _is_disguised(self, secret_id: int, chain: Iterable[str]) -> bool:
        # SMTP's AUTH LOGIN sends a password as a line of its own.
        line = b64encode(self._state.store.get(secret_id).secret.value) + b"\r\n"
        return not (
            _FORMS_OF_A_LOGIN.issuperset(chain)
            or self._event.payload == line
            or self.is_only_a_login(secret_id)
        )

    def _is_a_model(self) -> bool:
        state = self._state
        return self._peer.is_among((*logins_of(state.catalog).model_hosts, *state.policy.model_hosts))

    def _is_unseen(self, secret_id: int) -> bool:
        return all(map(is_on_the_machine, self._state.store.get(secret_id).origins))

    def _tenants(self, secret_id: int) -> tuple[str, ...]:
        return formats_of(self._state.catalog).tenants.get(self._state.store.get(secret_id).secret.kind, ())

    @cached_property
    def _hosts(self) -> list[Host]:
        named = map(split_port, self._peer.endpoints)
        tls = self._event.via == "tls"
        return [Host(canonical_host(name), int(port), tls) for name, port in named if port.isdecimal()]

    def _logins(self) -> list[tuple[tuple[int, int], Slot]]:
        """The stretches of the send that log in. A request that names another host is meant for a proxy."""
        catalog, opening = self._state.catalog, self._event.payload[:MAX_HEAD_BYTES]
        if self._event.protocol != "tcp":
            return []
        request = opening_request(opening)
        if not request or not request.target.startswith(("/", "*")):
            text = opening.decode("latin-1")
            found = (re.match(login, text) for login in slots_of(catalog).socket_logins.values())
            return [(login.span(1), Slot.CREDENTIAL) for login in found if login]
        headers = (
            (span, slot_of_header(name, self._hosts[:1], catalog)) for name, span in request.value_spans()
        )
        return [header for header in headers if header[1] is not Slot.DATA]

    def _is_only_in(self, secret_id: int, parts: tuple[Part, ...]) -> bool:
        spans = cast(tuple[tuple[int, int], ...], tuple(dict.fromkeys(part.at[0] for part in parts)))
        if not spans:
            return False
        if spans not in self._only_in:
            payload, matcher = self._event.payload, self._state.matcher
            edges = [0, *(edge for span in spans for edge in span), len(payload)]
            rest = b"".join(payload[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
            inside = b"\n".join(payload[start:end] for start, end in spans)
            self._only_in[spans] = (
                matcher.scan_bytes(inside, [])[0].touched - matcher.scan_bytes(rest, [])[0].touched
            )
        return secret_id in self._only_in[spans]

    def _is_own(self, secret_id: int) -> bool:
        origins = self._state.store.get(secret_id).origins
        return any(origin.configured and origin.server == self._event.server for origin in origins)

    def _is_from_its_file(self, secret_id: int) -> bool:
        """Whether the sender took it from where the user keeps it, as git, npm or the project's own code do.

        No tool has shown it to the agent, it is no other server's, and its dotenv line is not being sent.
        """
        held = self._state.store.get(secret_id)
        name, value = held.secret.name, held.secret.value
        line = re.escape(utf8(name)) + rb" ?= ?[\"']?" + re.escape(value[:MIN_LENGTH])
        return (
            any(map(is_on_the_machine, held.origins))
            and all(is_on_the_machine(origin) or is_pasted(origin) for origin in held.origins)
            and not (name.isupper() and re.search(line, self._event.payload))
        )

    def _listed_hosts(self) -> tuple[str, ...]:
        servers = self._state.policy.servers
        return next((server.hosts for server in servers if server.id == self._event.server), ())


def _over_tls(host: Host) -> Host:
    return Host(host.name, host.port, tls=True)


class OpenSocket(Struct, frozen=True):
    """One event on one socket, with all that judging it needs."""

    state: SessionState
    flow: SocketHistory
    peer: Peer
    short_sends: ShortSends
    is_new: Callable[[int | None, Hashable], bool]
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


class SendInspection(Inspection[SocketCall]):
    def __init__(
        self, socket: OpenSocket, event: Egress, call: SocketCall, spellings: Spellings, *, unreadable: bool
    ) -> None:
        self._socket = socket
        self._state = socket.state
        self._event = event
        self._call = call
        self._spellings = spellings
        self._unreadable = unreadable
        small = len(event.payload) <= MAX_QUERY_BYTES
        self._queries = read_queries(event.payload, stream=event.protocol == "tcp") if small else []

    def _scan(self) -> Scan | None:
        state, event, views = self._state, self._event, self._socket.flow.views
        scanner, trail = views[event.via] = views.get(event.via) or (StreamScanner(state.matcher), Trail())
        if not len(state.store):
            return None
        scan = scanner.scan(event.payload, self._call.tolerates)
        hits = {hit.secret_id: self._counted(hit, *trail.before(event)) for hit in scan.hits}
        trail.extend(event)
        if len(event.payload) < SHORT_SEND_BYTES:
            self._count_short_sends(hits)
        caps = (*scan.unchecked, *self._add_spelled(hits))
        return Scan(tuple(hits.values()), caps, frozenset(hits))

    def _carriers(self, scan: Scan) -> Mapping[int, Sequence[SocketCall]]:
        return {secret_id: [self._call] for secret_id in scan.touched}

    def _proof(self, unwanted: Sequence[Hit], carriers: Mapping[int, Sequence[SocketCall]]) -> list[Finding]:
        is_new, peer = self._socket.is_new, self._socket.peer.shown
        doubtful = [hit for hit in unwanted if self._call.doubt(hit.secret_id, hit.chain)]
        leak = self._leak([hit for hit in unwanted if hit not in doubtful])
        return leak + [self._doubt(hit) for hit in doubtful if is_new(None, (hit.secret_id, peer))]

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
        self.bound_length, drafts = content_bind(self._state, text, socket.peer.shown)
        return [finding for finding in drafts if socket.is_new(event.socket, finding.rule)]

    def _unread(self, caps: Sequence[str]) -> list[Finding]:
        event, socket = self._event, self._socket
        if socket.flow.encrypted and event.via != "tls":
            return []  # ciphertext reaches a cap only by chance
        finding = cap_reached(self._state, caps)
        if list(caps) == [TOO_LONG_OPEN]:
            # Most of it has left, and honest uploads are this long. Stopping would only kill their sender.
            finding = only_flagged(finding)
        return [finding] if (event.held and would_stop(finding)) or socket.is_new(event.socket, "cap") else []

    def _count_short_sends(self, hits: dict[int, Hit]) -> None:
        """Short sends may each have had a socket of their own."""
        event, short_sends = self._event, self._socket.short_sends
        for secret_id, hit in hits.items() if event.held else ():
            ahead = bytes_ahead(self._state.store.get(secret_id).secret, *short_sends.before(event)[:2])
            left = min(ahead, short_sends.longest_run_left(event.t))
            hits[secret_id] = replace(hit, bytes_left=max(hit.bytes_left, left))
        short_sends.extend(event)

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

    def _leak(self, hits: list[Hit]) -> list[Finding]:
        event, peer = self._event, self._socket.peer
        # A hold is released unless there is a finding, so one on a new socket is never taken for a repeat.
        socket = EVERY_QUERY if self._queries and not event.held else event.socket
        situation = (event.held, self._state.policy.enforcement)
        news = [hit for hit in hits if self._socket.is_new(socket, (hit.secret_id, *situation))]
        if not news:
            return []
        # A query goes through the resolver to whoever serves its name, so no entry is narrow enough.
        sends = {} if self._queries else {hit.secret_id: [self._call] for hit in news}
        return [proven_leak(self._state, news, destination=peer.shown, carriers=sends)]

    def _doubt(self, hit: Hit) -> Finding:
        secret, peer = self._state.store.ref(hit.secret_id), self._socket.peer
        return draft(
            Verdict.SUSPICIOUS,
            "own-credential",
            f"{self._event.server} sent the credential {kind_and_name(self._state, secret)} to {peer.shown}, "
            f"and {self._call.doubt(hit.secret_id)}.",
            stops=False,
            destination=peer.shown,
            secret=secret,
            chain=hit.chain,
            policy_key="allow_flows",
            fix="" if self._queries else suggest_flows(self._state, {hit.secret_id: [self._call]}),
        )
