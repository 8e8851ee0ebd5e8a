"""Who may have written the result of a call: the user, those who share a service with them, or anybody."""

import ipaddress
import re
from collections.abc import Sequence
from functools import cache

from interlock.calls.hosts import split_port
from interlock.calls.kinds import words_of
from interlock.engine.requests import SELF_DESCRIPTIONS, Outgoing
from interlock.engine.state import SessionState
from interlock.engine.tags import SENSITIVE_TAGS
from interlock.model.catalog import Catalog
from interlock.taint.source import Author

_UNIX_SOCKET = re.compile(r"--(?:abstract-)?unix-socket\b|\bhttp\+unix://")


class _Words:
    def __init__(self, catalog: Catalog) -> None:
        document = catalog.document("authors")
        self.own_domains = tuple(f".{domain}" for domain in document["own_domains"])
        self.strangers = frozenset(document["strangers_words"])
        self.personal_command = re.compile(document["personal_command"])
        self.personal_arguments = frozenset(document["personal_arguments"])


_words = cache(_Words)


def author_of(state: SessionState, call: Outgoing, fetches: Sequence[str], *, reads_files: bool) -> Author:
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


def _author_of_page(call: Outgoing, hosts: Sequence[str], words: _Words) -> Author:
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


def _is_own(host: str, words: _Words) -> bool:
    try:
        return not ipaddress.ip_address(host.strip("[]")).is_global
    except ValueError:
        return "." not in host or host.endswith(words.own_domains)
