"""Which secrets in one send on a socket are wanted there, by the same table as in a call."""

import re
from collections.abc import Iterator
from functools import cached_property

from interlock.calls.credentials import slot_of_header, slots_of
from interlock.calls.hosts import canonical_host, host_matches, split_port
from interlock.calls.parts import Host, Part, Slot
from interlock.engine.audience import (
    BY_POLICY,
    HTTPS,
    Audience,
    Member,
    is_rented,
    is_vendors_api,
    ruling_for,
)
from interlock.engine.flows import Route, flow_covers
from interlock.engine.known import is_on_the_machine, is_pasted
from interlock.engine.sockets.configured import Configured
from interlock.engine.sockets.peers import Peer
from interlock.engine.state import SessionState
from interlock.model.events import Egress
from interlock.model.values import utf8
from interlock.taint.distinct import MIN_LENGTH
from interlock.taint.formats import formats_of
from interlock.taint.logins import logins_of

SOCKET_TOOL = "socket"
"""Stands for a server's sockets where a policy names a tool: `SERVER/socket`."""
KEY_KINDS = ("private-key", "putty-key")
MAX_HEAD_BYTES = 64 * 1024
"""Of an HTTP request. Headers further on count as data."""
_REQUEST_LINE = re.compile(r"[A-Z]{3,9} (?:/|\*)\S* HTTP/1\.[01]\r\n")
_HEADER = re.compile(r"([\w-]+):([^\r\n]*)\r\n")


class Excuses:
    def __init__(self, state: SessionState, event: Egress, peer: Peer, configured: Configured) -> None:
        self._state = state
        self._event = event
        self._peer = peer
        self._configured = configured
        self._only_in: dict[tuple[tuple[int, int], ...], frozenset[int]] = {}

    def allows(self, secret_id: int) -> bool:
        members = set(self._members(secret_id))
        if any(ruling_for(member, Slot.DATA) for member in members):
            return True
        audience = self._audience(secret_id)
        # The peer goes by each of its names, so one that is in the audience is enough.
        wanted = tuple(
            span
            for span, slot in self._logins
            if any(ruling_for(member, slot) for member in members)
            or any(audience.ruling(Part(slot, (host,))) for host in self._hosts)
        )
        return self._is_only_in(secret_id, wanted)

    def is_only_a_login(self, secret_id: int) -> bool:
        return self._is_only_in(secret_id, tuple(span for span, _ in self._logins))

    def may_be_going_home(self, secret_id: int) -> bool:
        """It is the server's own credential, and nothing says which service it is for."""
        held = self._state.store.get(secret_id)
        if held.secret.hosts or self._tenants(secret_id) or self._listed_hosts():
            return False
        # No login sends a private key.
        is_unseen = all(map(is_on_the_machine, held.origins)) and held.secret.kind not in KEY_KINDS
        return self._is_own(secret_id) or (is_unseen and self._is_from_its_file(secret_id))

    def tolerates(self, secret_id: int) -> bool:
        return self.may_be_going_home(secret_id) or self.allows(secret_id)

    @property
    def route(self) -> Route:
        event = self._event
        if event.protocol == "unix":
            return Route(event.server, SOCKET_TOOL, paths=(event.address,), opaque=not event.address)
        return Route(event.server, SOCKET_TOOL, (self._peer.shown if self._peer.host else "",))

    def _members(self, secret_id: int) -> Iterator[Member]:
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
            yield Member.OWNERS_CHOICE
        models = (*logins_of(state.catalog).model_hosts, *state.policy.model_hosts)
        if all(map(is_on_the_machine, state.store.get(secret_id).origins)) and self._peer.is_among(models):
            yield Member.OWNERS_CHOICE
        if self._is_own(secret_id):
            given = (*self._listed_hosts(), *self._configured.hosts)
        elif self._is_from_its_file(secret_id):
            # A program knows its own service better than the catalog: a bare host holds for every port.
            hosts = state.store.get(secret_id).secret.hosts
            domains = [host for host in hosts if host.startswith("*")]
            given = (*self._listed_hosts(), *(host for host in hosts if "*" not in host))
            if any(
                is_vendors_api(pattern, _over_tls(one))
                for pattern in hosts
                if pattern not in domains
                for one in self._hosts
            ):
                yield Member.OWNERS_CHOICE
            if self._peer.is_among(domains) and not any(is_rented(one, state.catalog) for one in self._hosts):
                yield Member.VENDOR
        else:
            return
        audience = self._audience(secret_id)
        # The server's own code chose the protocol, which may not be readable here.
        services = (member for host in self._hosts for member in audience.members(_over_tls(host)))
        if self._peer.is_among(given) or not {
            Member.VENDOR,
            Member.NAMED_HOST,
        }.isdisjoint(services):
            yield Member.OWNERS_CHOICE
        # A client of S3 or Pinecone works out its tenant's host, unless it was configured with one.
        tenants = self._tenants(secret_id)
        if not any(host_matches(one, host) for one in tenants for host in self._configured.hosts) and any(
            host.port == HTTPS and host_matches(one, host.name) and not is_rented(host, state.catalog)
            for host in self._hosts
            for one in tenants
        ):
            yield Member.VENDOR

    def _tenants(self, secret_id: int) -> tuple[str, ...]:
        return formats_of(self._state.catalog).tenants.get(self._state.store.get(secret_id).secret.kind, ())

    def _audience(self, secret_id: int) -> Audience:
        return Audience(self._state.store.get(secret_id), self._state.policy, self._state.catalog)

    @cached_property
    def _hosts(self) -> list[Host]:
        named = map(split_port, self._peer.endpoints)
        tls = self._event.via == "tls"
        return [Host(canonical_host(name), int(port), tls) for name, port in named if port.isdecimal()]

    @cached_property
    def _logins(self) -> list[tuple[tuple[int, int], Slot]]:
        """The stretches of the send that log in. A request that names another host is meant for a proxy."""
        catalog, text = self._state.catalog, self._event.payload[:MAX_HEAD_BYTES].decode("latin-1")
        if self._event.protocol != "tcp":
            return []
        if not (line := _REQUEST_LINE.match(text)):
            found = (re.match(login, text) for login in slots_of(catalog).socket_logins.values())
            return [(login.span(1), Slot.CREDENTIAL) for login in found if login]
        headers, position = [], line.end()
        while header := _HEADER.match(text, position):
            headers.append((header.span(2), slot_of_header(header[1], self._hosts[:1], catalog)))
            position = header.end()
        return [header for header in headers if header[1] is not Slot.DATA]

    def _is_only_in(self, secret_id: int, spans: tuple[tuple[int, int], ...]) -> bool:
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
