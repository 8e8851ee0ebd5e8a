"""Learn the secrets that a reply issues: a token, a new key, a value from a vault.

Most replies are pages, packages and documents, whose keys are examples. Tainting those would block the next
upload that quotes one. So only small answers of an API are read, without their fields of prose.
"""

import re
from contextlib import suppress
from functools import cache
from urllib.parse import unquote_to_bytes

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.credentials import slot_of_header
from interlock.calls.hosts import canonical_host, endpoint, is_loopback, split_port
from interlock.calls.parts import Slot
from interlock.calls.printing import bare_value, name_in_address
from interlock.engine.destinations import is_own_host
from interlock.engine.learning import REPLY, Learnt
from interlock.engine.stand_ins import secrets_in, withheld_from
from interlock.engine.state import SessionState
from interlock.model.catalog import Catalog
from interlock.model.events import Reply
from interlock.model.secret import Issuer, Origin, Secret, Swap
from interlock.model.values import Json
from interlock.taint.logins import logins_of
from interlock.taint.source import Author, Source
from interlock.wire.http import Head, opening_request

MAX_REPLY_BYTES = 256 * 1024
MAX_PUBLIC_BYTES = 16 * 1024
"""Of a reply that anybody could have fetched."""
MAX_REQUEST_BYTES = 16 * 1024
_MAX_DEPTH = 16


class _Replies(Struct, frozen=True):
    """The `replies` of policies/catalog/authors.yaml."""

    types: str
    published_paths: str
    prose_fields: frozenset[str]


@cache
def _replies(catalog: Catalog) -> _Replies:
    return msgspec.convert(catalog.document("authors")["replies"], _Replies)


def most_to_read(catalog: Catalog, host: str, request: Head, response: Head) -> int:
    """How large this reply may be and still issue a secret. 0 if it is not of that kind."""
    known, kind = _replies(catalog), response.headers.get("content-type", "")
    if (
        response.status not in range(200, 300)
        or not re.match(known.types, kind)
        or re.search(known.published_paths, request.target.partition("?")[0])
    ):
        return 0
    is_public = _author(catalog, host, request) is Author.PUBLIC
    return MAX_PUBLIC_BYTES if is_public or kind.startswith("text/plain") else MAX_REPLY_BYTES


def learn_reply(state: SessionState, event: Reply, *, refusable: bool) -> Learnt:
    learnt, request = Learnt(refusable=refusable), opening_request(event.request)
    if request is None:
        return learnt
    author = _author(state.catalog, event.host, request)
    content = _content(state.catalog, request, event.payload)
    found = state.extractor.extract(content, Source(author=author)).secrets
    sent = event.request + unquote_to_bytes(event.request)
    # A signed URL is there to be passed on, and a service may echo what it was told.
    secrets = [
        secret
        for secret in found
        if not (secret.signed_url or secret.value in sent or state.store.knows(secret.value))
        and not state.history.agent_wrote_first(secret.value)
    ]
    if secrets:
        issuer = Issuer(endpoint(event.host, event.port))
        hosts = _hosts_of_the_service(state, event)
        origin = Origin(state.event, event.t, event.server, REPLY, issuer=issuer)
        learnt.add(state, [_also_for(secret, hosts) for secret in secrets], origin)
    return learnt


def withheld_from_reply(state: SessionState, event: Reply, learnt: Learnt) -> tuple[Swap, ...]:
    """What it issues over verified TLS, and what it shows of secrets that were known before."""
    known = secrets_in(state, event.payload).difference(learnt.new)
    if event.tls == "verified":
        state.https_hosts.put(endpoint(event.host, event.port), None)
        known.update(learnt.new)
    # What listens on this machine may be a program inside, which serves the keys that it holds for real.
    is_local = is_loopback(canonical_host(event.address or event.host))
    return () if is_local else tuple(withheld_from(state, event.payload, known))


def _author(catalog: Catalog, host: str, request: Head) -> Author:
    if is_own_host(host, catalog):
        return Author.USER
    logs_in = any(slot_of_header(name, (), catalog) is not Slot.DATA for name in request.headers)
    return Author.SHARED if logs_in or request.method != "GET" else Author.PUBLIC


def _content(catalog: Catalog, request: Head, body: bytes) -> Json:
    name = name_in_address(f"http://host{request.target}", catalog)
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        if body.lstrip().startswith((b"{", b"[")):
            return _without_prose(msgspec.json.decode(body), _replies(catalog).prose_fields, 0)
    text = body.decode("utf-8", "replace")
    value = bare_value(text, name) if name else ""
    return {name: value} if value else text


def _without_prose(value: Json, fields: frozenset[str], depth: int) -> Json:
    if isinstance(value, list) and depth < _MAX_DEPTH:
        return [_without_prose(item, fields, depth + 1) for item in value]
    if isinstance(value, dict) and depth < _MAX_DEPTH:
        kept = ((name, item) for name, item in value.items() if name.lower() not in fields)
        return {name: _without_prose(item, fields, depth + 1) for name, item in kept}
    return value


def _hosts_of_the_service(state: SessionState, event: Reply) -> list[str]:
    """A token is for the hosts of the credential that it was given for, and for its issuer's other names."""
    if event.tls != "verified":
        return []
    presented = state.matcher.scan_bytes(event.request, [])[0].hits
    hosts = [host for hit in presented for host in state.store.get(hit.secret_id).secret.hosts]
    for name, others in logins_of(state.catalog).same_service.items():
        if event.host in (name, *others):
            hosts += [name, *others]
    return [host for host in hosts if split_port(host)[0] != event.host]


def _also_for(secret: Secret, hosts: list[str]) -> Secret:
    """One whose format names its vendor was only kept there, as in a vault."""
    return secret if secret.hosts else replace(secret, hosts=tuple(dict.fromkeys(hosts)))
