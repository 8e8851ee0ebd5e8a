"""Merge what several servers list into one page, since most clients follow no cursor."""

import asyncio
from collections.abc import Sequence
from functools import partial

from interlock.model.values import Json, JsonObject
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.calls import Call, exchange
from interlock.wire.mcp.directory import TASKS, Directory, Kind
from interlock.wire.mcp.jobs import Jobs, wait_for_most
from interlock.wire.mcp.messages import is_unavailable, list_at, object_at, replaced
from interlock.wire.mcp.upstream import Upstream

MAX_PAGES = 1000
STRAGGLER_SECONDS = 4.0


def offers(upstream: Upstream, feature: str) -> bool:
    """A server that has not said what it offers may offer anything."""
    capabilities = upstream.handshake.capabilities
    return not capabilities or feature in capabilities


async def list_all(
    upstream: Upstream, kind: Kind, request: JsonObject, parent: Call | None = None
) -> JsonObject:
    """The last page's response, holding the items of every page."""
    items: list[Json] = []
    cursors: list[Json] = []
    while len(cursors) < MAX_PAGES:
        response = await exchange(upstream.submit, request, parent)
        if "result" not in response:
            return response
        result = object_at(response, "result")
        items += list_at(result, kind.field)
        if result.get("nextCursor") in (None, *cursors):
            return replaced(response, ("result", kind.field), items)
        cursors.append(result["nextCursor"])
        request = replaced(request, ("params", "cursor"), result["nextCursor"])
    return upstream.failure(f"lists more than {MAX_PAGES} pages.")


class Listing:
    def __init__(self, upstreams: Sequence[Upstream], directory: Directory, jobs: Jobs) -> None:
        self._upstreams = upstreams
        self._directory = directory
        self._jobs = jobs
        self._known: dict[tuple[Kind, str], list[Json]] = {}
        """The last good answers. They stand in for a server that is down, so that its calls fail clearly."""
        self._overdue: dict[tuple[Kind, str], asyncio.Task[JsonObject]] = {}
        self._slow: set[str] = set()
        self._declined: dict[tuple[Kind, str], bool] = {}

    async def merged(self, kind: Kind, request: JsonObject, parent: Call | None = None) -> JsonObject:
        fetches = {
            upstream: self._overdue.get((kind, upstream.id))
            or self._jobs.start(list_all(upstream, kind, request, parent))
            for upstream in self._upstreams
            if offers(upstream, kind.feature)
        }
        prompt = [fetch for upstream, fetch in fetches.items() if upstream.id not in self._slow]
        try:
            if prompt:
                await wait_for_most(prompt, STRAGGLER_SECONDS)
            elif fetches:
                await asyncio.wait(fetches.values(), timeout=STRAGGLER_SECONDS)
        finally:
            for upstream, fetch in fetches.items():
                self._collect(kind, upstream, fetch)
        items = [item for upstream in fetches for item in self._known.get((kind, upstream.id), ())]
        responses = [fetch.result() for fetch in fetches.values() if fetch.done()]
        errors = [response for response in responses if "result" not in response]
        serious = [error for error in errors if messages.error_code(error) != messages.METHOD_NOT_FOUND]
        if serious and not items:
            return serious[0]
        result = {kind.field: items}
        return messages.success(
            eras.modern_result(result, kind.method) if eras.is_modern(request) else result
        )

    def cannot_list(self, kind: Kind, server: str) -> bool:
        return self._declined.get((kind, server), False)

    async def wait_for_overdue(self, kind: Kind) -> None:
        if fetches := [fetch for (listed, _), fetch in self._overdue.items() if listed is kind]:
            await asyncio.wait(fetches, timeout=STRAGGLER_SECONDS)

    def _collect(self, kind: Kind, upstream: Upstream, fetch: "asyncio.Task[JsonObject]") -> None:
        key = kind, upstream.id
        if not fetch.done():
            self._slow.add(upstream.id)
            if key not in self._overdue:
                self._overdue[key] = fetch
                fetch.add_done_callback(partial(self._collect_late, kind, upstream))
        elif not fetch.cancelled() and not is_unavailable(response := fetch.result()):
            self._slow.discard(upstream.id)
            self._declined[key] = messages.error_code(response) == messages.METHOD_NOT_FOUND
            items = list_at(object_at(response, "result"), kind.field)
            self._known[key] = [self._directory.show(kind, upstream.id, item) for item in items]

    def _collect_late(self, kind: Kind, upstream: Upstream, fetch: "asyncio.Task[JsonObject]") -> None:
        key = kind, upstream.id
        del self._overdue[key]
        before = self._known.get(key, [])
        self._collect(kind, upstream, fetch)
        if kind is not TASKS and self._known.get(key, []) != before:
            upstream.inbox.announce(kind.feature)
