"""A head, a body or a send at the gateway as a `Call`. All of it can be read, so each login has its slot."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from typing import Literal, cast
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec
from msgspec import Struct

from interlock.calls.credentials import logins_in_target, names_a_credential, slots_of
from interlock.calls.hosts import url_destination
from interlock.calls.parts import Host, Link, Part, Slot
from interlock.engine.audience import BY_POLICY, Membership, Ruling, ruling_for
from interlock.engine.gateway.hosts import Inside, hosts_of, proxies_of
from interlock.engine.learning import NAMED_IN_A_RUN, is_issued, is_on_the_machine
from interlock.engine.routes import Route, flow_covers
from interlock.engine.sockets.call import (
    MAX_HEAD_BYTES,
    NO_KNOWN_SERVICE,
    Login,
    Span,
    WireCall,
    header_logins,
    protocol_logins,
)
from interlock.engine.sockets.connections import Peer
from interlock.engine.state import SessionState
from interlock.model.events import Outbound
from interlock.model.policy import Flow
from interlock.taint.formats import formats_of
from interlock.text.words import words_of
from interlock.wire.http import Head

_FIELD = re.compile(rb'"([\w.-]{1,64})"\s*:\s*"((?:[^"\\]|\\.)*+)"|(?:\A|&)([\w.-]{1,64})=([^&\s]*)')
"""Of JSON, or of a form."""
_PRESIGNED = re.compile(rb"[?&]X-Amz-(?:Credential|Security-Token)=([^&]*)")
_LINE = re.compile(rb"[A-Za-z0-9+/]+=*\r\n")


class _ToolCall(Struct):
    name: str
    arguments: dict[str, msgspec.Raw] = {}


class _Message(Struct, forbid_unknown_fields=True):
    jsonrpc: str
    id: int | str
    method: Literal["tools/call"]
    params: _ToolCall


_read_tool_call = msgspec.json.Decoder(_Message).decode


class GatewayCall(WireCall):
    """Bytes that are data throughout. They may belong to a `request`, and follow the bytes `before`."""

    def __init__(
        self,
        state: SessionState,
        inside: Inside,
        event: Outbound,
        peer: Peer,
        payload: bytes = b"",
        request: Head | None = None,
        before: bytes = b"",
    ) -> None:
        super().__init__(state, event.server, payload, peer, inside.configured)
        self._inside = inside
        self._event = event
        self._request = request
        self._before = before

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        return self._parts_at(self._logins())

    def doubt(self, secret_id: int, chain: Iterable[str] = ()) -> str:
        if self._event.inbound or self._event.kind == "lookup" or not self._has_no_known_service(secret_id):
            return ""
        if not self._inside.start.agent:
            return NO_KNOWN_SERVICE if self._is_own(secret_id) else ""
        # A server that the agent's client starts inside has no enclosure of its own.
        origins = self._state.store.get(secret_id).origins
        is_a_servers = all(origin.configured and origin.server != self._server for origin in origins)
        return NO_KNOWN_SERVICE if is_a_servers and self.is_only_a_login(secret_id) else ""

    def may_be_an_honest_login(self, secret_id: int) -> bool:
        return self._event.tls == "verified" and bool(self._hosts) and self.is_only_a_login(secret_id)

    def places_to_restore(self, secret_id: int) -> list[Span]:
        """Where in the payload this stand-in is swapped back."""
        whole = self._memberships(secret_id)
        if any(ruling_for(member, Slot.DATA) is Ruling.RESTORED for member in whole):
            return [(0, len(self._payload))]
        parts = list(self._wanted_parts(secret_id, whole, Ruling.RESTORED))
        spans = cast(list[Span], [part.at[0] for part in parts])
        return [*spans, *self._owners_logins()] if Membership.OWNERS_SERVICE in whole else spans

    def _owners_logins(self) -> Iterable[Span]:
        """Where else a server's own code may log in, as each vendor has its way."""
        return ()

    def _logins(self) -> Iterable[Login]:
        return ()

    def _parts_for(self, secret_id: int) -> Iterable[Part]:
        """The places that are a login for this secret alone."""
        return ()

    @cached_property
    def _hosts(self) -> list[Host]:
        return hosts_of(self._event, self._peer)

    def _wanted_parts(self, secret_id: int, whole: Collection[Membership], least: Ruling) -> tuple[Part, ...]:
        audience = self._audience(secret_id)
        own = (part for part in self._parts_for(secret_id) if audience.ruling(part) >= least)
        return (*super()._wanted_parts(secret_id, whole, least), *own)

    def _members(self, secret_id: int) -> Iterator[Membership]:
        state, event, held = self._state, self._event, self._state.store.get(secret_id)
        yield from self._members_by_policy(secret_id, map(self._on_the_wire, state.policy.allow_flows))
        if not self._inside.start.agent:
            yield from self._members_by_a_call(secret_id)
        if event.inbound and all(map(is_issued, held.origins)):
            yield Membership.OWNERS_CHOICE  # an app hands its browser the token that it fetched for it
        if event.tls == "unverified":
            return
        if self._is_own(secret_id) and not self._inside.start.agent:
            yield from self._members_for_its_owner(
                secret_id, (*self._listed_hosts(), *self._configured.hosts)
            )
        elif self._peer.is_among(self._listed_hosts()) and any(map(is_on_the_machine, held.origins)):
            yield Membership.NAMED_HOST
        if is_issued(held.origins[0]) and self._is_the_users_service() and event.tls == "verified":
            yield Membership.NAMED_HOST  # an identity provider's token is for another of the user's services
        # A login file's `*` takes in tenants, who never see an auth header. Nor does a bucket's owner.
        vendors = formats_of(state.catalog).hosts
        from_a_file = [host for host in held.secret.hosts if host.startswith("*") and host not in vendors]
        tenants = self._tenants(secret_id) if self.is_signed else ()
        if event.tls == "verified" and self._is_a_tenant([*from_a_file, *tenants]):
            yield Membership.VENDOR

    def _is_the_users_service(self) -> bool:
        named_in_a_run = (self._state.settled or {}).get(NAMED_IN_A_RUN, ())
        return self._peer.is_among(host for host in self._inside.named if host not in named_in_a_run)

    def _on_the_wire(self, flow: Flow) -> Flow:
        """What the user lets an agent's tool send to a host, it may send through the gateway too."""
        if not (self._inside.start.agent and flow.host):
            return flow
        return Flow(flow.secret, flow.slot, host=flow.host)

    @cached_property
    def is_signed(self) -> bool:
        """By AWS's SigV4, in a header or in the URL."""
        head = self._request
        return head is not None and (
            head.headers.get("authorization", "").startswith("AWS4-") or "X-Amz-Signature=" in head.target
        )

    @cached_property
    def _path(self) -> str:
        return self._request.target.partition("?")[0] if self._request else ""


class HeadCall(GatewayCall):
    def may_sign(self, secret_id: int) -> bool:
        """A signature gives the host as much as a login does."""
        audience = self._audience(secret_id)
        members = {
            *self._memberships(secret_id),
            *(one for at in self._hosts for one in audience.members(at)),
        }
        return any(ruling_for(member, Slot.CREDENTIAL) is Ruling.RESTORED for member in members)

    def _owners_logins(self) -> Iterable[Span]:
        return [self._target]

    def _logins(self) -> Iterator[Login]:
        if not self._request:
            return
        catalog = self._state.catalog
        yield from header_logins(self._request, self._hosts[:1], catalog)
        start = self._target[0]
        target = self._payload[slice(*self._target)].decode("latin-1")
        for (first, last), slot in logins_in_target(
            target, self._hosts[0].name if self._hosts else "", catalog
        ):
            yield (start + first, start + last), slot
        for field in _PRESIGNED.finditer(self._payload, *self._target) if self.is_signed else ():
            yield field.span(1), Slot.CREDENTIAL

    def _parts_for(self, secret_id: int) -> Iterator[Part]:
        if not self._request:
            return
        held = self._state.store.get(secret_id)
        if held.secret.signed_url and self._requests(held.secret.signed_url):
            yield Part(Slot.DATA, (Link(held.secret.signed_url),), (self._target,))
        if is_issued(held.origins[0]):
            # Services hand out tokens for the next URL: an upload, a page, an invitation.
            yield from self._parts_at([(self._target, Slot.CUSTOM_HEADER)])
        for name, span in self._request.value_spans():
            if name.lower() == "proxy-authorization":
                to = [Host(proxy, 0) for proxy in proxies_of(self._event)[:1]] or self._hosts[:1]
                yield Part(Slot.CUSTOM_HEADER, tuple(to), (span,))

    @cached_property
    def _target(self) -> Span:
        start = self._payload.index(b" ") + 1
        return start, self._payload.index(b" ", start)

    def _requests(self, url: str) -> bool:
        """Clients differ in how they escape a URL."""
        place = url_destination(url, "")
        if not (place and self._request and place.endpoint in self._peer.endpoints):
            return False
        signed, (path, _, query) = urlsplit(url), self._request.target.partition("?")
        is_as_safe = self._event.tls == "verified" or not place.tls
        return is_as_safe and (unquote(signed.path), sorted(parse_qsl(signed.query))) == (
            unquote(path),
            sorted(parse_qsl(query)),
        )


class BodyCall(GatewayCall):
    """A whole body. It logs in only at an address that is there for that."""

    def _logins(self) -> Iterator[Login]:
        catalog = self._state.catalog
        slots = slots_of(catalog)
        if re.search(slots.token_paths, self._path):
            yield from self._fields(lambda words: "_".join(words) in slots.token_fields, Slot.CREDENTIAL)
        if re.search(slots.login_paths, self._path):
            yield from self._fields(lambda words: names_a_credential(words, catalog), Slot.CUSTOM_HEADER)

    def _parts_for(self, secret_id: int) -> Iterable[Part]:
        held, catalog = self._state.store.get(secret_id), self._state.catalog
        own = words_of(held.secret.name)
        fields = self._fields(
            lambda words: words == own or names_a_credential(words, catalog), Slot.CUSTOM_HEADER
        )
        if self._tool_call:
            return self._parts_at((span, Slot.CREDENTIAL) for span, _ in fields if self._is_an_argument(span))
        return self._parts_at(fields) if is_issued(held.origins[0]) else ()

    def _members(self, secret_id: int) -> Iterator[Membership]:
        yield from super()._members(secret_id)
        state = self._state
        if not (state.policy.allow_flows and self._tool_call and self._event.tls == "verified"):
            return
        # Only the policy vouches for a server's address: any program inside can claim its name.
        for server in state.policy.servers:
            if (place := url_destination(server.url, "")) and place.endpoint in self._peer.endpoints:
                route = Route(server.id, self._tool_call.name, implied_hosts=(place.endpoint,))
                ref, flows = state.store.ref(secret_id), state.policy.allow_flows
                yield from (BY_POLICY[flow.slot] for flow in flows if flow_covers(flow, ref, route))

    @cached_property
    def _tool_call(self) -> "_ToolCall | None":
        """If the body is that and nothing else, on its way to a remote MCP server."""
        try:
            return _read_tool_call(self._payload).params
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return None

    def _is_an_argument(self, span: Span) -> bool:
        """And not a field inside one, which is data."""
        spelt = self._payload[span[0] - 1 : span[1] + 1]
        assert self._tool_call
        return self._payload.count(spelt) == 1 and spelt in map(bytes, self._tool_call.arguments.values())

    def _owners_logins(self) -> Iterable[Span]:
        catalog = self._state.catalog
        fields = self._fields(
            lambda words: words == ["key"] or names_a_credential(words, catalog), Slot.FIELD
        )
        return [span for span, _ in fields]

    def _fields(self, is_wanted: Callable[[list[str]], bool], slot: Slot) -> Iterator[Login]:
        for field in _FIELD.finditer(self._payload[:MAX_HEAD_BYTES]):
            if is_wanted(words_of((field[1] or field[3]).decode())):
                yield field.span(2 if field[1] else 4), slot


class SendCall(GatewayCall):
    """A WebSocket message, or a send on a connection that is not HTTP."""

    def _logins(self) -> Iterable[Login]:
        catalog = self._state.catalog
        if re.search(slots_of(catalog).asks_to_log_in.encode(), self._before) and _LINE.fullmatch(
            self._payload
        ):
            return [((0, len(self._payload)), Slot.CREDENTIAL)]
        return protocol_logins(self._payload, catalog)

    def _parts_for(self, secret_id: int) -> Iterable[Part]:
        """A binary protocol that is not listed may log in with its first bytes, at its own host."""
        event, audience = self._event, self._audience(secret_id)
        opening = slots_of(self._state.catalog).opening_bytes
        if event.kind != "tcp" or event.offset or len(self._payload) > opening or b"\0" not in self._payload:
            return ()
        own = (host for host in self._hosts if Membership.NAMED_HOST in audience.members(host))
        return [Part(Slot.CUSTOM_HEADER, (host,), ((0, len(self._payload)),)) for host in own]
