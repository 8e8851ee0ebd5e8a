"""Where a call can send things, as far as its text tells."""

from collections.abc import Mapping
from functools import cache

from msgspec import Struct, convert

from interlock.calls.hosts import host_matches, is_loopback
from interlock.calls.kinds import words_of
from interlock.calls.urls import url_destination
from interlock.engine.requests import Outgoing
from interlock.engine.state import SessionState
from interlock.engine.tags import SENSITIVE_TAGS
from interlock.model.catalog import Catalog
from interlock.model.policy import Policy, Tag

MAX_PLACE_LENGTH = 256
MAX_NAMED_DESTINATIONS = 8


class Vocabulary(Struct, frozen=True):
    sender_words: frozenset[str]
    issuer_words: frozenset[str]
    request_words: frozenset[str]
    place_words: frozenset[str]
    service_clients: frozenset[str]
    writings: frozenset[str]
    remote_stores: frozenset[str]
    service_ports: frozenset[int]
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
    if call.reach.commands:
        # The shell's grammar is loaded only for a call that has a command.
        from interlock.calls.logins import sends_only_where_it_says

        if not all(sends_only_where_it_says(command, catalog) for command in call.reach.commands):
            return ()
    return hosts


def fetched_hosts(call: Outgoing, catalog: Catalog) -> tuple[str, ...]:
    """The hosts whose pages make up the call's result. Empty if it may show anything of the user's own."""
    for command in call.reach.commands:
        prints_a_variable = any(
            part.startswith(("echo ", "printf ")) and "$" in part for part in command.parts
        )
        if prints_a_variable or not vocabulary(catalog).service_clients.isdisjoint(command.programs):
            return ()
    return known_hosts(call, catalog)


def runs_here(state: SessionState, server: str) -> bool:
    """Whether loopback and absolute paths mean this machine's to it."""
    start = state.servers.get(server)
    remote = url_destination(start.url, "") if start and start.url else None
    return remote is None or is_loopback(remote.host)


def keeps_files_here(state: SessionState, server: str, tool: str) -> bool:
    words = (server.lower(), *words_of(server), *words_of(tool))
    return runs_here(state, server) and vocabulary(state.catalog).remote_stores.isdisjoint(words)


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
