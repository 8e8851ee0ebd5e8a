"""`rules.hosts`: which hosts a call may contact."""

import re
from collections.abc import Sequence
from functools import partial

from interlock.calls.hosts import host_matches
from interlock.calls.reach import Destination
from interlock.calls.urls import clean_url, split_url
from interlock.rules.call import Call
from interlock.rules.objection import Objection
from interlock.rules.sections import Breach, Section, forbidding, object_to

_MAX_READINGS = 16


def check_hosts(section: Section, call: Call) -> list[Objection]:
    patterns = section.patterns
    breaches = []
    for destination in call.reach.destinations:
        if destination.kind == "address":
            continue
        host = destination.host
        subject = f"The host {host}" if host else f"The host of {destination.raw} cannot be told, so it"
        readings = [destination.endpoint] if host else _readings(destination)
        found = forbidding(patterns, partial(_matches_any, readings))
        if found and not (host and is_listed(patterns.exempt, destination)):
            breaches.append(Breach(subject, found[0], host, found[1], host))
        if patterns.allow and not is_listed(patterns.allow, destination):
            breaches.append(Breach(subject, "allow", host, destination=host))
    return object_to(section, breaches, call)


def is_listed(patterns: Sequence[str], destination: Destination) -> bool:
    return any(host_matches(pattern, destination.endpoint) for pattern in patterns)


def _matches_any(endpoints: Sequence[str], pattern: str) -> bool:
    return any(host_matches(pattern, endpoint) for endpoint in endpoints)


def _readings(destination: Destination) -> list[str]:
    """Whatever some client might take for the host."""
    authority = split_url(clean_url(destination.raw))[1]
    pieces = re.split(r"[\\@\s,;{}]|%00", authority, maxsplit=_MAX_READINGS)
    return [*pieces, *(piece.partition(":")[0] for piece in pieces)]
