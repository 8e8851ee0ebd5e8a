"""What a request says about the result that will answer it."""

from collections.abc import Sequence

from msgspec.structs import replace

from interlock.engine.destinations import fetched_hosts, place_of
from interlock.engine.requests import DATA_METHODS, Outgoing, Request
from interlock.engine.state import SessionState
from interlock.model.policy import Tag

MAX_PATHS = 256
MAX_ECHOES = 16
ECHO_LENGTHS = range(24, 4096)


def expect_result(state: SessionState, call: Outgoing, texts: Sequence[str]) -> None:
    request = Request(call.method, call.tool, call.tags)
    if call.reach.paths or call.reach.destinations or call.reach.commands:
        request = _with_sources(state, call, request)
    if request.whole or (Tag.CONFIDENTIAL in call.tags and call.method in DATA_METHODS):
        echoes = tuple(text for text in texts if len(text) in ECHO_LENGTHS)[:MAX_ECHOES]
        request = replace(request, whole=True, echoes=echoes)
    state.pending.expect(call.event, request)


def _with_sources(state: SessionState, call: Outgoing, request: Request) -> Request:
    reach = call.reach
    shown = {call.real(use.path): use for use in reach.paths[:MAX_PATHS] if use.reads and not use.guessed}
    from_the_web = not shown and all(destination.kind == "url" for destination in reach.destinations)
    return replace(
        request,
        read_paths=tuple((use.raw, real) for real, use in shown.items()),
        place=place_of(call, state.catalog) if shown else {},
        runs_commands=bool(reach.commands),
        fetches=fetched_hosts(call, state.catalog) if from_the_web else (),
        whole=any(state.is_sensitive_path(use.path, real) for real, use in shown.items()),
    )
