"""Where a call can send things, as far as its text tells."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from msgspec import Struct, convert

from interlock.calls.credentials import shows_variables
from interlock.calls.hosts import host_matches
from interlock.calls.kinds import words_of
from interlock.engine.requests import Outgoing
from interlock.engine.tags import SENSITIVE_TAGS
from interlock.model.catalog import Catalog
from interlock.model.policy import Policy, Tag
from interlock.model.values import strings_in

MAX_PLACE_LENGTH = 256
MAX_NAMED_DESTINATIONS = 8
_BODIES = frozenset({"body", "json", "data", "form", "params", "payload", "variables"})
_ROUTING = re.compile(r"(?i)prox|host|base|endpoint|server|\A(?:ur[il]|https?)\Z")


class Vocabulary(Struct, frozen=True):
    sender_words: frozenset[str]
    issuer_words: frozenset[str]
    request_words: frozenset[str]
    place_words: frozenset[str]
    filters: frozenset[str]
    page_clients: frozenset[str]
    service_clients: frozenset[str]
    rented_hosts: tuple[str, ...]


@cache
def vocabulary(catalog: Catalog) -> Vocabulary:
    return convert(catalog.document("destinations"), Vocabulary)


def name_of_destination(call: Outgoing) -> str:
    named = dict.fromkeys(
        destination.raw if destination.kind == "address" else destination.host
        for destination in call.reach.destinations[:MAX_NAMED_DESTINATIONS]
    )
    return ", ".join(filter(None, named)) or call.qualified_tool


def known_hosts(call: Outgoing, catalog: Catalog) -> tuple[str, ...]:
    """Every `HOST:PORT` that the call sends to. Empty if it names none, or may also send elsewhere."""
    hosts = tuple(dict.fromkeys(destination.endpoint for destination in call.reach.destinations))
    if not hosts or not all(hosts) or call.reach.unchecked:
        return ()
    words = vocabulary(catalog)
    for command in call.reach.commands:
        if not command.local and (
            command.escapes
            or not set(command.programs) - command.filters
            <= words.page_clients | words.service_clients | words.filters
            or shows_variables(command.parts)
        ):
            return ()
    return hosts


def requested_hosts(call: Outgoing) -> tuple[str, ...]:
    """Where an HTTP tool sends its headers. An address in the body is only data for that host."""
    arguments, reach = call.arguments, call.reach
    if not isinstance(arguments, dict) or "url" not in arguments or reach.commands or reach.unchecked:
        return ()
    in_body = set(strings_in([value for name, value in arguments.items() if name in _BODIES]))
    in_body -= set(strings_in([value for name, value in arguments.items() if name not in _BODIES]))
    hosts = tuple(
        dict.fromkeys(
            "" if destination.kind == "address" else destination.endpoint
            for destination in reach.destinations
            if destination.raw not in in_body or _ROUTING.search(destination.argument)
        )
    )
    return hosts if all(hosts) else ()


def fetched_hosts(call: Outgoing, catalog: Catalog) -> tuple[str, ...]:
    """The hosts whose pages make up the call's result. Empty if it may show anything of the user's own."""
    for command in call.reach.commands:
        prints_a_variable = any(
            part.startswith(("echo ", "printf ")) and "$" in part for part in command.parts
        )
        if prints_a_variable or not vocabulary(catalog).service_clients.isdisjoint(command.programs):
            return ()
    return known_hosts(call, catalog)


def is_vendors(host: str, patterns: Sequence[str], catalog: Catalog) -> bool:
    """Whether `host` is among a secret's own. A server that is merely rented from its vendor is not."""
    matching = [pattern for pattern in patterns if host_matches(pattern, host)]
    if not matching or any("*" not in pattern for pattern in matching):
        return bool(matching)
    return not any(host_matches(pattern, host) for pattern in vocabulary(catalog).rented_hosts)


def place_of(call: Outgoing, catalog: Catalog) -> Mapping[str, str]:
    if not isinstance(call.arguments, dict):
        return {}
    place_words = vocabulary(catalog).place_words
    not_places = {use.argument for use in call.reach.paths}
    return {
        name: str(value)[:MAX_PLACE_LENGTH]
        for name, value in call.arguments.items()
        if len(name) <= MAX_PLACE_LENGTH
        and name not in not_places
        and not place_words.isdisjoint(words_of(name))
    }


def why_a_sink(call: Outgoing, policy: Policy, catalog: Catalog) -> str:
    """Why this call lights the sink leg, or nothing."""
    reach = call.reach
    if Tag.EXTERNAL_SINK in call.tags:
        reason = "the tool is tagged external_sink"
    elif any(command.network for command in reach.commands):
        reason = "the command runs a network program"
    elif reach.destinations and call.tags.isdisjoint(SENSITIVE_TAGS):
        reason = "an argument is a destination"
    else:
        return ""
    if policy.egress_allowlist and (hosts := known_hosts(call, catalog)):
        listed = (any(host_matches(pattern, host) for pattern in policy.egress_allowlist) for host in hosts)
        if all(listed):
            return ""
    return reason
