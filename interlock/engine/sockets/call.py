"""Bytes on a connection as a `Call`. `WireCall` is what the sensor's and the gateway's have in common."""

import re
from abc import abstractmethod
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TypeAlias, cast

from interlock.calls.credentials import slot_of_header, slots_of
from interlock.calls.hosts import canonical_host, host_matches, split_port
from interlock.calls.parts import Host, Part, Slot
from interlock.engine.audience import BY_POLICY, HTTPS, Membership, is_rented, is_vendors_api
from interlock.engine.call import Call
from interlock.engine.learning import is_on_the_machine, is_pasted
from interlock.engine.models import models_of
from interlock.engine.routes import Route, flow_covers
from interlock.engine.sockets.connections import Configured, Peer
from interlock.engine.state import SessionState
from interlock.model.catalog import Catalog
from interlock.model.events import Egress
from interlock.model.policy import Flow
from interlock.model.values import utf8
from interlock.taint.formats import formats_of
from interlock.taint.randomness import MIN_LENGTH
from interlock.wire.http import Head, opening_request

SOCKET_TOOL = "socket"
"""Stands for a server's sockets where a policy names a tool: `SERVER/socket`."""
HTTP = 80
KEY_KINDS = ("private-key", "putty-key")
MAX_HEAD_BYTES = 64 * 1024
"""Of an HTTP request. Headers further on count as data."""
_PROXY_LOGIN = re.compile(rb"\r\nproxy-authorization:([^\r\n]*)", re.IGNORECASE)
_FORMS_OF_A_LOGIN = frozenset({"literal", "url_encoded", "backslash", "html", "utf16", "http_body", "pieces"})
NO_KNOWN_SERVICE = "nothing says which service it is for"

Span: TypeAlias = tuple[int, int]
Login: TypeAlias = tuple[Span, Slot]


def header_logins(head: Head, hosts: Sequence[Host], catalog: Catalog) -> list[Login]:
    headers = ((span, slot_of_header(name, hosts, catalog)) for name, span in head.value_spans())
    return [header for header in headers if header[1] is not Slot.DATA]


def protocol_logins(payload: bytes, catalog: Catalog) -> list[Login]:
    text = payload[:MAX_HEAD_BYTES].decode("latin-1")
    found = (re.match(login, text) for login in slots_of(catalog).socket_logins.values())
    return [(login.span(1), Slot.CREDENTIAL) for login in found if login]


class WireCall(Call):
    """Its parts are its logins, each at the span of the payload where it stands."""

    def __init__(
        self, state: SessionState, server: str, payload: bytes, peer: Peer, configured: Configured
    ) -> None:
        self._state = state
        self._server = server
        self._payload = payload
        self._peer = peer
        self._configured = configured
        self._only_in: dict[tuple[Span, ...], frozenset[int]] = {}

    @abstractmethod
    def doubt(self, secret_id: int, chain: Iterable[str] = ()) -> str:
        """Why honest work may look like this send, though it is not known to be wanted. Else empty."""

    @abstractmethod
    def _members(self, secret_id: int) -> Iterator[Membership]:
        """Those that depend on the sender, and not on the secret alone."""

    @property
    @abstractmethod
    def _hosts(self) -> list[Host]:
        """The peer, under each name that is known to mean it."""

    @property
    def route(self) -> Route:
        return Route(self._server, SOCKET_TOOL, (self._peer.shown if self._peer.host else "",))

    def may_be_an_honest_login(self, secret_id: int) -> bool:
        """At a host of the user's that nothing has named, such as a company's own GitHub."""
        return False

    def tolerates(self, secret_id: int) -> bool:
        return bool(self.doubt(secret_id)) or self.allows(secret_id)

    def _memberships(self, secret_id: int) -> set[Membership]:
        return set(self._members(secret_id))

    def _parts_at(self, logins: Iterable[Login]) -> tuple[Part, ...]:
        # One name that is in the audience is enough.
        places: list[tuple[Host, ...]] = [(host,) for host in self._hosts] or [()]
        return tuple(Part(slot, to, (span,)) for span, slot in logins for to in places)

    def _members_by_policy(self, secret_id: int, flows: Iterable[Flow]) -> Iterator[Membership]:
        state, server = self._state, self._server
        routes = [Route(server, SOCKET_TOOL, (known,)) for known in self._peer.endpoints] or [self.route]
        for flow in flows:
            # A glob over a server's tools is not taken to mean its sockets too.
            if flow.tool.rpartition("/")[2] in ("", SOCKET_TOOL) and any(
                flow_covers(flow, state.store.ref(secret_id), route) for route in routes
            ):
                yield BY_POLICY[flow.slot]

    def _members_by_a_call(self, secret_id: int) -> Iterator[Membership]:
        """For a server that an allowed call handed this secret."""
        given_for = self._state.let_through.get(self._server, {}).get(secret_id)
        if given_for is not None and (not given_for or self._peer.is_among(given_for)):
            yield Membership.OWNERS_CHOICE

    def _members_for_its_owner(self, secret_id: int, given: Iterable[str]) -> Iterator[Membership]:
        """For a sender that has the secret by right, and was `given` these hosts."""
        audience = self._audience(secret_id)
        services = {member for host in self._hosts for member in audience.members(self._at_best(host))}
        if self._peer.is_among(given) or not services.isdisjoint({Membership.VENDOR, Membership.NAMED_HOST}):
            yield Membership.OWNERS_SERVICE
        # A client of S3 or Pinecone works out its tenant's host, unless it was configured with one.
        tenants = self._tenants(secret_id)
        is_given_one = any(host_matches(one, host) for one in tenants for host in self._configured.hosts)
        if not is_given_one and self._is_a_tenant(tenants):
            yield Membership.VENDOR

    def _at_best(self, host: Host) -> Host:
        """The host, with TLS where that may be in use unseen."""
        return host

    def _is_a_tenant(self, patterns: Sequence[str]) -> bool:
        return any(
            host.port == HTTPS and host_matches(one, host.name) and not is_rented(host, self._state.catalog)
            for host in self._hosts
            for one in patterns
        )

    def _tenants(self, secret_id: int) -> tuple[str, ...]:
        return formats_of(self._state.catalog).tenants.get(self._state.store.get(secret_id).secret.kind, ())

    def _has_no_known_service(self, secret_id: int) -> bool:
        secret = self._state.store.get(secret_id).secret
        return not (secret.hosts or self._tenants(secret_id) or self._listed_hosts())

    def _is_only_in(self, secret_id: int, parts: tuple[Part, ...]) -> bool:
        spans = cast(tuple[Span, ...], tuple(sorted({part.at[0] for part in parts})))
        if not spans:
            return False
        if spans not in self._only_in:
            payload, matcher = self._payload, self._state.matcher
            edges = [0, *(edge for span in spans for edge in span), len(payload)]
            rest = b"".join(payload[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
            inside = b"\n".join(payload[start:end] for start, end in spans)
            self._only_in[spans] = (
                matcher.scan_bytes(inside, [])[0].touched - matcher.scan_bytes(rest, [])[0].touched
            )
        return secret_id in self._only_in[spans]

    def _is_own(self, secret_id: int) -> bool:
        origins = self._state.store.get(secret_id).origins
        return any(origin.configured and origin.server == self._server for origin in origins)

    def _listed_hosts(self) -> tuple[str, ...]:
        return next((one.hosts for one in self._state.policy.servers if one.id == self._server), ())


class SocketCall(WireCall):
    """One send that the sensor or a capture saw. Much of its protocol may not be readable."""

    def __init__(self, state: SessionState, event: Egress, peer: Peer, configured: Configured) -> None:
        super().__init__(state, event.server, event.payload, peer, configured)
        self._event = event

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        if self._event.protocol != "tcp":
            return ()
        if self._request:
            return self._parts_at(header_logins(self._request, self._hosts[:1], self._state.catalog))
        return self._parts_at(protocol_logins(self._payload, self._state.catalog))

    @property
    def route(self) -> Route:
        event = self._event
        if event.protocol == "unix":
            return Route(event.server, SOCKET_TOOL, paths=(event.address,), opaque=not event.address)
        return super().route

    def doubt(self, secret_id: int, chain: Iterable[str] = ()) -> str:
        secret, is_unseen = self._state.store.get(secret_id).secret, self._is_unseen(secret_id)
        # Docker hands its daemon a project's variables and a registry's login, and ssh hands its agent a key.
        if is_unseen and self._event.protocol == "unix":
            return "a service of this machine may need it"
        # No login sends a private key.
        is_unseen_login = is_unseen and secret.kind not in KEY_KINDS
        # Gemini CLI and Codex do their work in a child process.
        if is_unseen_login and self._is_a_model():
            return "it may be an agent that read the file for its model"
        if not self._has_no_known_service(secret_id):
            return ""
        may_log_in = self._is_own(secret_id) or (
            is_unseen_login and self._is_from_its_file(secret_id) and not self._is_disguised(secret_id, chain)
        )
        return NO_KNOWN_SERVICE if may_log_in else ""

    def _members(self, secret_id: int) -> Iterator[Membership]:
        yield from self._members_by_policy(secret_id, self._state.policy.allow_flows)
        yield from self._members_by_a_call(secret_id)
        if self._event.wrapped_process and self._is_unseen(secret_id) and self._is_a_model():
            yield Membership.OWNERS_CHOICE
        if self._is_own(secret_id):
            if self._peer.is_own_proxy and self._is_only_in(secret_id, self._proxy_login):
                yield Membership.OWNERS_CHOICE
            given = (*self._listed_hosts(), *self._configured.hosts)
            yield from self._members_for_its_owner(secret_id, given)
        elif self._is_from_its_file(secret_id):
            yield from self._members_for_a_program(self._state.store.get(secret_id).secret.hosts)
            yield from self._members_for_its_owner(secret_id, self._listed_hosts())

    def _members_for_a_program(self, patterns: Iterable[str]) -> Iterator[Membership]:
        """A program knows its own service better than the catalog: a bare host holds for every port."""
        vendors = formats_of(self._state.catalog).hosts
        for pattern in (each for each in patterns if self._peer.is_among([each])):
            if pattern in vendors and self._is_plain_http:
                continue
            if pattern.startswith("*"):
                if not any(is_rented(host, self._state.catalog) for host in self._hosts):
                    yield Membership.VENDOR
            elif "*" not in pattern or any(
                is_vendors_api(pattern, self._at_best(one)) for one in self._hosts
            ):
                yield Membership.OWNERS_CHOICE

    def _at_best(self, host: Host) -> Host:
        """The server's own code chose the protocol, which may not be readable here."""
        return Host(host.name, host.port, tls=True)

    @property
    def _is_plain_http(self) -> bool:
        """No vendor's API is called so, and anybody on the way can read it."""
        is_web_port = any(host.port == HTTP for host in self._hosts)
        return self._event.via != "tls" and (is_web_port or self._request is not None)

    @cached_property
    def _request(self) -> Head | None:
        """One that names another host is meant for a proxy."""
        request = opening_request(self._payload[:MAX_HEAD_BYTES])
        return request if request and request.target.startswith(("/", "*")) else None

    @cached_property
    def _proxy_login(self) -> tuple[Part, ...]:
        """The proxy takes this header for itself, wherever the request is bound."""
        head = self._payload[:MAX_HEAD_BYTES].partition(b"\r\n\r\n")[0]
        request = opening_request(self._payload[:MAX_HEAD_BYTES])
        found = _PROXY_LOGIN.search(head) if request and not self._request else None
        return self._parts_at([(found.span(1), Slot.CREDENTIAL)] if found else [])

    def _is_disguised(self, secret_id: int, chain: Iterable[str]) -> bool:
        # SMTP's AUTH LOGIN sends a password as a line of its own.
        line = b64encode(self._state.store.get(secret_id).secret.value) + b"\r\n"
        return not (
            _FORMS_OF_A_LOGIN.issuperset(chain)
            or self._event.payload == line
            or self.is_only_a_login(secret_id)
        )

    def _is_a_model(self) -> bool:
        state, names = self._state, (split_port(each)[0] for each in self._peer.endpoints)
        return self._peer.is_among(state.policy.model_hosts) or any(
            map(models_of(state.catalog).is_a_provider, names)
        )

    def _is_unseen(self, secret_id: int) -> bool:
        return all(map(is_on_the_machine, self._state.store.get(secret_id).origins))

    @cached_property
    def _hosts(self) -> list[Host]:
        named = map(split_port, self._peer.endpoints)
        tls = self._event.via == "tls"
        return [Host(canonical_host(name), int(port), tls) for name, port in named if port.isdecimal()]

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
