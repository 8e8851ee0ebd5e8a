"""Where a call can send things, and where its result will come from, as far as the call's text tells.

The result's author decides how readily a value in it is taken for a secret. That is the user, those who share
a service with them, or anybody.
"""

import ipaddress
import re
from collections.abc import Mapping, Sequence
from functools import cache

from msgspec.structs import replace

from interlock.calls.hosts import host_matches, is_loopback, split_port, url_destination
from interlock.calls.names import vocabulary
from interlock.calls.printing import name_in_address, name_of_output, name_of_result
from interlock.calls.reach import (
    Reach,
    only_shows_files,
    senders_in,
    sends_only_where_it_says,
    stays_on_the_machine,
)
from interlock.engine.requests import DATA_METHODS, SELF_DESCRIPTIONS, PendingRequest
from interlock.engine.state import SessionState
from interlock.engine.tags import SENSITIVE_TAGS, is_untrusted
from interlock.model.catalog import Catalog
from interlock.model.policy import Policy, Tag
from interlock.rules.call import ToolCall
from interlock.taint.source import Author, Source
from interlock.text.words import words_of

MAX_PLACE_LENGTH = 256
MAX_NAMED_DESTINATIONS = 8


def name_of_destination(call: ToolCall) -> str:
    named = dict.fromkeys(
        destination.raw if destination.kind == "address" else destination.host
        for destination in call.reach.destinations[:MAX_NAMED_DESTINATIONS]
    )
    return ", ".join(filter(None, named)) or f"{call.server}/{call.tool}"


def known_hosts(call: ToolCall, catalog: Catalog) -> tuple[str, ...]:
    """Every `HOST:PORT` that the call sends to. Empty if it names none, or may also send elsewhere."""
    hosts = tuple(dict.fromkeys(destination.endpoint for destination in call.reach.destinations))
    if not hosts or not all(hosts) or call.reach.unchecked:
        return ()
    return hosts if all(sends_only_where_it_says(one, catalog) for one in call.reach.commands) else ()


def fetched_hosts(call: ToolCall, catalog: Catalog) -> tuple[str, ...]:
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


def place_of(call: ToolCall, catalog: Catalog) -> Mapping[str, str]:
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


def why_a_sink(call: ToolCall, policy: Policy, catalog: Catalog) -> str:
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


_UNIX_SOCKET = re.compile(r"--(?:abstract-)?unix-socket\b|\bhttp\+unix://")


class _Words:
    def __init__(self, catalog: Catalog) -> None:
        document = catalog.document("authors")
        self.own_domains = tuple(f".{domain}" for domain in document["own_domains"])
        self.strangers = frozenset(document["strangers_words"])
        self.personal_command = re.compile(document["personal_command"])
        self.personal_arguments = frozenset(document["personal_arguments"])


_words = cache(_Words)


def author_of(state: SessionState, call: ToolCall, fetches: Sequence[str], *, reads_files: bool) -> Author:
    """`fetches` are the hosts that the result comes from, if it can come from nowhere else.

    A profile's `untrusted` tag has no say, so that no server gives fewer secrets with a profile than without.
    """
    if call.method in SELF_DESCRIPTIONS:
        return Author.MANUAL
    if reads_files or not call.tags.isdisjoint(SENSITIVE_TAGS):
        return Author.USER
    words = _words(state.catalog)
    if fetches:
        return _author_of_page(call, fetches, words)
    by_strangers = not call.reach.commands and (
        not words.strangers.isdisjoint(words_of(call.tool))
        or state.tags.is_declared_untrusted(call.event.server, call.tool)
    )
    return Author.SHARED if by_strangers else Author.USER


def _author_of_page(call: ToolCall, hosts: Sequence[str], words: _Words) -> Author:
    parts = [part for command in call.reach.commands for part in command.parts]
    if any(_is_own(split_port(host)[0], words) for host in hosts) or any(map(_UNIX_SOCKET.search, parts)):
        return Author.USER
    addresses = [destination.raw for destination in call.reach.destinations]
    is_personal = (
        any(command.sends for command in call.reach.commands)
        or any(map(words.personal_command.search, parts + addresses))
        or (isinstance(call.arguments, dict) and not words.personal_arguments.isdisjoint(call.arguments))
    )
    return Author.SHARED if is_personal else Author.PUBLIC


def is_own_host(host: str, catalog: Catalog) -> bool:
    """Whether it exists only on the user's own networks."""
    return _is_own(host, _words(catalog))


def _is_own(host: str, words: _Words) -> bool:
    try:
        return not ipaddress.ip_address(host.strip("[]")).is_global
    except ValueError:
        return "." not in host or host.endswith(words.own_domains)


MAX_ECHOES = 16
ECHO_LENGTHS = range(24, 4096)


def request_of(state: SessionState, call: ToolCall) -> PendingRequest:
    reach, tags = call.reach, call.tags
    read_paths: tuple[tuple[str, str], ...] = ()
    place: Mapping[str, str] = {}
    fetches: tuple[str, ...] = ()
    is_data = call.method in DATA_METHODS
    whole = is_data and Tag.CONFIDENTIAL in tags
    shown = {call.real(use.path): use for use in reach.paths if use.reads and not use.guessed}
    if shown and state.policy.sensitive_paths:
        whole |= any(state.is_sensitive_path(use.path, real) for real, use in shown.items())
    if shown and (whole or not _only_posts_its_files(call, state.catalog)):
        read_paths, place = (
            tuple([(use.raw, real) for real, use in shown.items()]),
            place_of(call, state.catalog),
        )
    elif reach.destinations and all(destination.kind == "url" for destination in reach.destinations):
        fetches = fetched_hosts(call, state.catalog)

    tagged_sensitive = not tags.isdisjoint(SENSITIVE_TAGS)
    author = author_of(state, call, fetches, reads_files=bool(read_paths))
    path = read_paths[0][1] if len(read_paths) == 1 else ""
    stream = f"{call.event.server}/{call.tool}/{path}" if is_data else ""
    sensitive = "the call read a sensitive path" if whole else ""
    return PendingRequest(
        call.method,
        call.tool,
        None if Tag.PUBLIC in tags else Source(path, author, whole, stream),
        "the tool is tagged as a sensitive source" if is_data and tagged_sensitive else sensitive,
        is_untrusted(tags, state.policy),
        read_paths,
        place,
        bool(reach.commands),
        fetches,
        whole,
        _asked_for(state, call, from_a_service=bool(fetches) and author < Author.PUBLIC),
        stays_here=bool(read_paths) and stays_on_the_machine(reach),
        verbatim=bool(read_paths) and all(only_shows_files(one, state.catalog) for one in reach.commands),
        printed_for=_printed_for(call, state.catalog),
    )


def _only_posts_its_files(call: ToolCall, catalog: Catalog) -> bool:
    """As `curl -d @login.json URL` does. Its result is the host's answer, and not the file."""
    lines = "\n".join(command.line for command in call.reach.commands)
    return all(
        use.uploaded and lines.count(use.raw) == lines.count(f"@{use.raw}") == 1
        for use in call.reach.paths
        if use.reads
    ) and bool(fetched_hosts(call, catalog))


def _printed_for(call: ToolCall, catalog: Catalog) -> tuple[str, ...]:
    """Nothing if the result may show anything else that is secret."""
    match call.reach:
        case Reach(commands=[command], paths=[]) if len(senders_in(command, catalog)) == 1:
            return command.printed_for if not command.shell.reads else ()
    return ()


def _asked_for(state: SessionState, call: ToolCall, *, from_a_service: bool) -> str:
    reach = call.reach
    if reach.commands:
        name = name_of_output(reach.commands[-1], state.catalog)
    else:
        name = name_of_result(call.tool, call.arguments, state.catalog)
    # What jq picks out of an answer, the address does not name, unless it is the value itself.
    is_picked = any("jq" in command.programs for command in reach.commands)
    if not from_a_service or (name != "value" and (name or is_picked)):
        return name
    return name_in_address(reach.destinations[-1].raw, state.catalog)


def with_echoes(request: PendingRequest, texts: Sequence[str]) -> PendingRequest:
    return replace(request, echoes=tuple(text for text in texts if len(text) in ECHO_LENGTHS)[:MAX_ECHOES])
