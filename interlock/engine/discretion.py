"""What may be said about a call that spells a secret.

Hosts, paths and commands are lower-cased, unquoted and split on their way into a record. An encoded secret
survives that well enough for a person, but not for the detector. So what is shown is worked out again, from
a copy of the call that was scrubbed first.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain

from msgspec.structs import replace

from interlock.calls.reach import Destination, Reach
from interlock.engine.findings import Charge
from interlock.engine.requests import MAX_NAME_LENGTH, Outgoing, with_arguments
from interlock.matching.scrub import MASK
from interlock.model.events import McpMessage
from interlock.model.values import Json, strings_in

MAX_SCRUBBED_LENGTH = 8192
MAX_UNCHECKED_LENGTH = 100
"""Longer texts are masked unread. Once a cap is hit, each of them could cost as much as the whole call."""
MAX_HOSTS = 32


def whole_name(name: str) -> str:
    """Nothing is kept of a name that was cut short, since what is left may be too little to scrub."""
    return name if len(name) < MAX_NAME_LENGTH else "(an overlong name)"


def spells_a_secret(reach: Reach, scrub: Callable[[str], str]) -> bool:
    """For a call that was not scanned. A text that is shown as it stands is scrubbed then."""
    respelt = chain(
        (command.line for command in reach.commands),
        (use.raw for use in reach.paths if not use.path.endswith(use.raw)),
        (destination.raw for destination in reach.destinations),
    )
    text = "\0".join(respelt)
    return len(text) > MAX_SCRUBBED_LENGTH or scrub(text) != text


def masked(
    call: Outgoing, scrub: Callable[[str], str], read: Callable[[McpMessage], Outgoing], *, capped: bool
) -> Outgoing:
    limit = MAX_UNCHECKED_LENGTH if capped else MAX_SCRUBBED_LENGTH
    arguments = _with_texts(call.arguments, cache(lambda text: scrub(text) if len(text) <= limit else MASK))
    if arguments == call.arguments:
        return call
    copy = read(replace(call.event, message=with_arguments(call.event.message, arguments)))
    return replace(copy, reach=replace(copy.reach, destinations=_destinations(call, copy)))


def reworded(charges: Sequence[Charge], against_masked: Sequence[Charge]) -> list[Charge]:
    """The real call's charges, in the words that the same rules use of the masked one."""
    wordings = {charge.policy_key or charge.rule: charge for charge in against_masked}
    result = []
    for charge in charges:
        key = charge.policy_key or charge.rule
        vague = Charge(
            charge.verdict, charge.rule, f"A part of the call that is not shown breaks {key}.", False
        )
        words = wordings.get(key, vague)
        fix = charge.fix if charge.fix == words.fix else ""
        result.append(
            replace(
                charge, message=words.message, destination=words.destination, excerpt=words.excerpt, fix=fix
            )
        )
    return result


def _with_texts(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {change(key): _with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _destinations(call: Outgoing, copy: Outgoing) -> tuple[Destination, ...]:
    """A mask often takes a whole URL, but where the call was going is the heart of the evidence."""
    kept = {destination.host: destination for destination in copy.reach.destinations}
    written, found = "\0".join(strings_in(call.arguments)), []
    for destination in call.reach.destinations[:MAX_HOSTS]:
        if destination.host in kept:
            continue
        if host := _as_written(destination.host, written):
            raw = f"{MASK}@{host}" if destination.kind == "address" else host
            found.append(replace(destination, raw=raw, host=host))
    return (*found, *copy.reach.destinations)


def _as_written(host: str, written: str) -> str:
    """The end of a dotted name that stands in the call letter for letter, and so can still be scrubbed."""
    labels = host.split(".")
    for cut in range(len(labels) - 1):
        if (end := ".".join(labels[cut:])) in written:
            return f"{MASK}.{end}" if cut else end
    return ""
