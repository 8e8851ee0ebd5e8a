"""Find the parts of a call's arguments that log in: auth headers, user-info, named arguments and fields.

Free text is never a credential's place, whatever stands in it.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.hosts import (
    TLS_SCHEMES,
    Destination,
    host_matches,
    is_url,
    parse_port,
    split_url,
    url_destination,
    user_info,
)
from interlock.calls.names import Kind, kind_of
from interlock.calls.parts import Host, Part, Place, Position, Slot, ToolServer
from interlock.calls.reach import Reach
from interlock.calls.shell.programs import load_programs
from interlock.model.catalog import Catalog
from interlock.model.values import Json, JsonObject, strings_in
from interlock.text.words import words_of

MAX_GROUP_DEPTH = 4
"""Anything in a deeper group of options is data."""
MAX_NESTED = 64
"""Members of one object or list inside an argument. The further ones are data."""
_FORM_FIELD = re.compile(r"(?:\A|&)([\w.-]{1,64})=([^&\s]+)")
_HOST_IN_QUERY = re.compile(r"(?i)[?&;](?:host|hostaddr|server|service|proxyhost|%\w\w[^=&]*)=")


class Slots(Struct, frozen=True):
    """policies/catalog/slots.yaml, which explains each of these."""

    credential_words: frozenset[str]
    key_words: frozenset[str]
    query_fields: frozenset[str]
    handle_words: frozenset[str]
    plain_words: frozenset[str]
    callbacks: str
    option_groups: frozenset[str]
    bodies: frozenset[str]
    routing_arguments: str
    connecting_words: frozenset[str]
    url_arguments: frozenset[str]
    skips_checks: str
    makes_checks: str
    auth_headers: frozenset[str]
    vendor_headers: dict[str, frozenset[str]]
    stored_headers: str
    script_arguments: str
    plain_http_clients: frozenset[str]
    socket_logins: dict[str, str]
    asks_to_log_in: str
    opening_bytes: int
    vendor_urls: dict[str, str]
    logged_urls: str
    token_paths: str
    token_fields: frozenset[str]
    login_paths: str


@cache
def slots_of(catalog: Catalog) -> Slots:
    return msgspec.convert(catalog.document("slots"), Slots)


def slot_of_header(name: str, hosts: Sequence[Host], catalog: Catalog) -> Slot:
    slots, name = slots_of(catalog), name.strip().lower()
    vendors = [pattern for pattern, names in slots.vendor_headers.items() if name in names]
    is_theirs = vendors and all(any(host_matches(one, host.name) for one in vendors) for host in hosts)
    if name in slots.auth_headers or is_theirs:
        return Slot.CREDENTIAL
    is_named_so = vendors or load_programs(catalog).credential_headers.match(name)
    return Slot.CUSTOM_HEADER if is_named_so and not re.search(slots.stored_headers, name) else Slot.DATA


def names_a_credential(words: list[str], catalog: Catalog) -> bool:
    slots = slots_of(catalog)
    if words[-1:] == ["id"]:
        return words[-3:-1] == ["access", "key"]
    return bool(words) and (
        words[-1] in slots.credential_words or (words[-1] == "key" and not slots.key_words.isdisjoint(words))
    )


def logins_in_target(target: str, host: str, catalog: Catalog) -> Iterator[tuple[tuple[int, int], Slot]]:
    """Where a request's path and query hold a credential."""
    slots, vendors = slots_of(catalog), []
    for pattern, places in slots.vendor_urls.items():
        if host_matches(pattern, host) and not re.match(slots.logged_urls, host + target):
            vendors += [found.span(1) for found in re.finditer(places, target)]
    yield from ((span, Slot.CREDENTIAL) for span in vendors)
    start = target.find("?") + 1
    for field in _FORM_FIELD.finditer(target[start:] if start else ""):
        span = (start + field.start(2), start + field.end(2))
        is_named_so = field[1].lower() in slots.query_fields or names_a_credential(
            words_of(field[1]), catalog
        )
        if is_named_so and span not in vendors:
            yield span, Slot.FIELD


def logins_in_url(url: str, catalog: Catalog) -> Iterator[tuple[str, Slot]]:
    target, place = split_url(url)[2].partition("#")[0], url_destination(url, "")
    for (start, end), slot in logins_in_target(target, place.host if place else "", catalog):
        yield target[start:end], slot


def logins_in_body(body: Json, url: str, catalog: Catalog) -> Iterator[tuple[str, Slot]]:
    """A form, or the top of a JSON object, logs in only at an address that is there for that."""
    slots, path = slots_of(catalog), re.split(r"[?#]", split_url(url)[2])[0]
    for name, value in _fields_of(body) if ".." not in path else ():
        if re.search(slots.token_paths, path) and "_".join(words_of(name)) in slots.token_fields:
            yield value, Slot.CREDENTIAL
        elif re.search(slots.login_paths, path) and names_a_credential(words_of(name), catalog):
            yield value, Slot.FIELD


def _fields_of(body: Json) -> list[tuple[str, str]]:
    if isinstance(body, str) and body.lstrip().startswith(("{", "[")):
        try:
            body = msgspec.json.decode(body)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return []
    if isinstance(body, dict):
        return [(name, value) for name, value in body.items() if isinstance(value, str) and value]
    return _FORM_FIELD.findall(body) if isinstance(body, str) else []


def host_of(destination: Destination, *, direct: bool, port: int = 0, checks: bool = True) -> Host:
    """`port` is for a destination that names none. A host that cannot be told has no name."""
    scheme, _, rest = split_url(destination.raw)
    is_elsewhere = destination.kind == "address" or (
        not scheme.startswith(("http", "ws")) and _HOST_IN_QUERY.search(rest)
    )
    tls = destination.tls and checks
    unverified = not tls and scheme in TLS_SCHEMES
    return Host("" if is_elsewhere else destination.host, destination.port or port, tls, unverified, direct)


class ArgumentParts:
    """For a call that runs no command. `here` is whether its server runs on this machine."""

    def __init__(
        self, arguments: JsonObject, reach: Reach, tool: str, catalog: Catalog, *, here: bool
    ) -> None:
        self._arguments = arguments
        self._catalog = catalog
        self._slots = slots = slots_of(catalog)
        self._members = list(self._members_of(arguments, (), 0))
        names = {str(position[-1]).lower() for position, _ in self._members}
        is_client = slots.connecting_words.intersection(words_of(tool)) or names & {"method", "headers"}
        self._connects = any(
            one.kind != "address"
            and (is_client or not re.search(slots.callbacks, one.argument))
            and (
                re.search(slots.routing_arguments, one.argument)
                or (is_client and one.argument.lower() in slots.url_arguments)
            )
            for one in reach.destinations
        )
        self._calls_back = not self._connects and any(
            re.search(slots.callbacks, one.argument) for one in reach.destinations
        )
        self.hosts = self._called(reach.destinations, here)

    def parts(self, server: ToolServer) -> Iterator[Part]:
        """A tool that connects to the hosts that it is given takes its credentials there."""
        server = replace(server, hosts=self.hosts or server.hosts)
        for position, value in self._members:
            for part in self._parts(
                position, value, self.hosts if self._connects else (server,), server.hosts
            ):
                yield replace(part, slot=Slot.DATA, name=str(position[-1])) if self._calls_back else part
        if self._connects:
            yield from self._fields()
        else:
            yield from self._nested(self._arguments, (), server)

    def _fields(self) -> Iterator[Part]:
        members = {str(at[-1]).lower(): (at, value) for at, value in self._members}
        at, url = members.get("url", ((), None))
        if not isinstance(url, str):
            return
        yield from (Part(slot, self.hosts, (at,), text) for text, slot in logins_in_url(url, self._catalog))
        for name, (at, value) in members.items():
            if name in ("params", "query") and isinstance(value, dict):
                query = "&".join(map("=".join, _fields_of(value)))
                found = logins_in_url(f"{url.partition('?')[0]}?{query}", self._catalog)
            else:
                found = logins_in_body(value if name in self._slots.bodies else None, url, self._catalog)
            yield from (Part(slot, self.hosts, (at,), text) for text, slot in found)

    def _nested(self, value: Json, at: Position, server: ToolServer) -> Iterator[Part]:
        """Inside any other object, only the name that a secret was issued under makes a slot."""
        items = (
            value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        )
        for key, item in islice(items, MAX_NESTED if len(at) <= MAX_GROUP_DEPTH else 0):
            if (
                server.passes_on
                and kind_of(str(key), self._catalog) is Kind.TEXT
                and not isinstance(item, str)
            ):
                continue
            if not isinstance(item, str):
                yield from self._nested(item, (*at, key), server)
            elif at and isinstance(key, str) and self._is_a_handle(key):
                yield Part(Slot.DATA, (server,), ((*at, key),), name=key)

    def _members_of(self, holder: JsonObject, at: Position, depth: int) -> Iterator[tuple[Position, Json]]:
        for name, value in holder.items():
            yield (*at, name), value
            if name in self._slots.option_groups and depth < MAX_GROUP_DEPTH:
                groups = enumerate(value) if isinstance(value, list) else ()
                for position, group in (((name,), value), *(((name, index), one) for index, one in groups)):
                    if isinstance(group, dict):
                        yield from self._members_of(group, (*at, *position), depth + 1)

    def _called(self, destinations: tuple[Destination, ...], here: bool) -> tuple[Host, ...]:
        slots, arguments = self._slots, self._arguments
        if "url" in arguments:
            in_body = set(strings_in([value for name, value in arguments.items() if name in slots.bodies]))
            in_body -= set(
                strings_in([value for name, value in arguments.items() if name not in slots.bodies])
            )
            destinations = tuple(
                one
                for one in destinations
                if one.raw not in in_body
                or one.argument.lower() in slots.url_arguments
                or re.search(slots.routing_arguments, one.argument)
            )
        settings = [
            (str(at[-1]), str(value).lower())
            for at, value in self._members
            if type(value) in (bool, int, str)
        ]
        checks = not any(
            value not in ("false", "0", "")
            if re.search(slots.skips_checks, name)
            else re.search(slots.makes_checks, name) and value in ("false", "0", "no", "off")
            for name, value in settings
        )
        ports = [parse_port(value) or 1 for name, value in settings if name.lower() == "port"] or [0]
        direct = here and len({one.endpoint for one in destinations}) == 1
        return tuple(
            dict.fromkeys(
                # With no scheme, an HTTP tool may well use plain http.
                host_of(one, direct=direct, port=port or 80 * _is_bare_url(one), checks=checks)
                for one in destinations
                for port in ports
            )
        )

    def _parts(
        self, at: Position, value: Json, to: tuple[Place, ...], hosts: Sequence[Host]
    ) -> Iterator[Part]:
        name = str(at[-1])
        words, kind = words_of(name), kind_of(name, self._catalog)
        if words[-1:] in (["header"], ["headers"]) and not names_a_credential(words[:-1], self._catalog):
            for position, header, text in _headers(value, at):
                if (slot := slot_of_header(header, hosts, self._catalog)) is not Slot.DATA:
                    yield Part(slot, to, (position,), text)
        elif names_a_credential(words[:-1] if words[-1:] == ["header"] else words, self._catalog):
            yield Part(Slot.CREDENTIAL, to, (at,))
        elif not isinstance(value, str):
            return
        elif is_url(value):
            if user_info(value) and kind is not Kind.TEXT:
                yield Part(Slot.CREDENTIAL, self.hosts, (at,), user_info(value))
        elif not self._connects and self._is_a_handle(name) and not any(map(str.isspace, value)):
            yield Part(Slot.FIELD, to, (at,), name=name)
        elif not self._connects and kind in (Kind.UNKNOWN, Kind.LABEL):
            yield Part(Slot.DATA, to, (at,), name=name)

    def _is_a_handle(self, name: str) -> bool:
        """Like `session_id` or `token_value`: what a server hands out, to be shown to it again."""
        words, slots = words_of(name), self._slots
        if slots.handle_words.intersection(words[-1:]) or names_a_credential(words, self._catalog):
            return True
        return not slots.credential_words.isdisjoint(words) and kind_of(name, self._catalog) is not Kind.TEXT


def _is_bare_url(destination: Destination) -> bool:
    is_web = destination.kind == "url" or destination.argument.lower() == "url"
    return is_web and not split_url(destination.raw)[0]


def _headers(headers: Json, at: Position) -> Iterator[tuple[Position, str, str | None]]:
    """They come as a map or its JSON, `Name: value` lines, pairs, or objects with a name and a value."""
    listed = [((*at, index), one) for index, one in enumerate(headers)] if isinstance(headers, list) else ()
    for position, header in listed or [(at, headers)]:
        match header:
            case str() if header.startswith("{"):
                with suppress(msgspec.DecodeError, UnicodeError):
                    for name, text in msgspec.json.decode(header, type=dict[str, str]).items():
                        yield position, name, text
            case str():
                for name, colon, text in (line.partition(":") for line in header.split("\n")):
                    if colon:
                        yield position, name, text
            case [str(name), str()]:
                yield (*position, 1), name, None
            case {"name": str(name), "value": _} | {"key": str(name), "value": _}:
                yield (*position, "value"), name, None
            case dict():
                for name in header:
                    yield (*position, name), name, None
