"""What a request says about the result that will answer it."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from interlock.calls.printing import name_in_address, name_of_output, name_of_result
from interlock.engine.authors import author_of
from interlock.engine.destinations import fetched_hosts, place_of
from interlock.engine.requests import DATA_METHODS, Outgoing, Request
from interlock.engine.state import SessionState
from interlock.engine.tags import SENSITIVE_TAGS, is_untrusted
from interlock.model.policy import Tag
from interlock.taint.source import Author, Source

MAX_ECHOES = 16
ECHO_LENGTHS = range(24, 4096)


def request_of(state: SessionState, call: Outgoing) -> Request:
    reach, tags = call.reach, call.tags
    read_paths: tuple[tuple[str, str], ...] = ()
    place: Mapping[str, str] = {}
    fetches: tuple[str, ...] = ()
    is_data = call.method in DATA_METHODS
    whole = is_data and Tag.CONFIDENTIAL in tags
    if shown := {call.real(use.path): use for use in reach.paths if use.reads and not use.guessed}:
        read_paths, place = (
            tuple([(use.raw, real) for real, use in shown.items()]),
            place_of(call, state.catalog),
        )
        if state.policy.sensitive_paths:
            whole |= any(state.is_sensitive_path(use.path, real) for real, use in shown.items())
    elif reach.destinations and all(destination.kind == "url" for destination in reach.destinations):
        fetches = fetched_hosts(call, state.catalog)

    tagged_sensitive = not tags.isdisjoint(SENSITIVE_TAGS)
    author = author_of(state, call, fetches, reads_files=bool(read_paths))
    path = read_paths[0][1] if len(read_paths) == 1 else ""
    stream = f"{call.event.server}/{call.tool}/{path}" if is_data else ""
    sensitive = "the call read a sensitive path" if whole else ""
    return Request(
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
    )


def _asked_for(state: SessionState, call: Outgoing, *, from_a_service: bool) -> str:
    reach = call.reach
    if reach.commands:
        name = name_of_output(reach.commands[-1], state.catalog)
    else:
        name = name_of_result(call.tool, call.arguments)
    # What jq picks out of an answer, the address does not name, unless it is the value itself.
    is_picked = any("jq" in command.programs for command in reach.commands)
    if not from_a_service or (name != "value" and (name or is_picked)):
        return name
    return name_in_address(reach.destinations[-1].raw)


def with_echoes(request: Request, texts: Sequence[str]) -> Request:
    return replace(request, echoes=tuple(text for text in texts if len(text) in ECHO_LENGTHS)[:MAX_ECHOES])
