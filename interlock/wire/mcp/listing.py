"""Merge what several servers offer: their greetings into one, and their lists into one page each.

Most clients follow no cursor, so every page of every server is fetched.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from interlock.model.values import Json, JsonObject
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.calls import RpcCall
from interlock.wire.mcp.messages import error_code, list_at, object_at, replaced, success, text_at
from interlock.wire.mcp.names import Directory, ListKind

MAX_PAGES = 1000


def list_all(server: str, submit: Callable[[RpcCall], None], kind: ListKind, call: RpcCall) -> None:
    """Answer `call` with the last page's response, holding the items of every page."""
    items: list[Json] = []
    cursors: list[Json] = []

    def take(response: JsonObject) -> None:
        result = object_at(response, "result")
        items.extend(list_at(result, kind.field))
        if "result" not in response:
            call.answer(response)
        elif (cursor := result.get("nextCursor")) in (None, *cursors):
            call.answer(replaced(response, ("result", kind.field), items))
        elif len(cursors) + 1 >= MAX_PAGES:
            call.answer(messages.server_failure(server, f"lists more than {MAX_PAGES} pages."))
        else:
            cursors.append(cursor)
            submit(call.follow_up(replaced(call.message, ("params", "cursor"), cursor), take))

    submit(call.follow_up(call.message, take))


class Listings:
    """Each server's last good lists. They stand in for one that is down, so that its calls fail clearly."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._known: dict[tuple[ListKind, str], list[Json]] = {}
        self._declined: dict[tuple[ListKind, str], bool] = {}

    def record(self, kind: ListKind, server: str, response: JsonObject) -> bool:
        """Take a server's own answer. Returns whether its list has changed."""
        key, items = (kind, server), list_at(object_at(response, "result"), kind.field)
        before = self._known.get(key, [])
        self._declined[key] = error_code(response) == messages.METHOD_NOT_FOUND
        self._known[key] = [self._directory.show(kind, server, item) for item in items]
        return self._known[key] != before

    def cannot_list(self, kind: ListKind, server: str) -> bool:
        return self._declined.get((kind, server), False)

    def merged(
        self, kind: ListKind, request: JsonObject, servers: Iterable[str], responses: Sequence[JsonObject]
    ) -> JsonObject:
        """The answer to `request`. An error among `responses` is passed on only if nothing is to be shown."""
        items = [item for server in servers for item in self._known.get((kind, server), ())]
        errors = [response for response in responses if "result" not in response]
        serious = [error for error in errors if error_code(error) != messages.METHOD_NOT_FOUND]
        if serious and not items:
            return serious[0]
        result = {kind.field: items}
        return success(eras.modern_result(result, kind.method) if eras.is_modern(request) else result)


def merged_greeting(
    hello: JsonObject, responses: Sequence[JsonObject], asked: int, troubles: list[str]
) -> JsonObject:
    """The answer to `initialize` or `server/discover`, from those of the `asked` servers that gave one."""
    results = [object_at(response, "result") for response in responses if "result" in response]
    if not results:
        return responses[0]
    capabilities = reduce(_union, (object_at(result, "capabilities") for result in results))
    declared = [result for result in results if object_at(result, "capabilities")]
    for feature in eras.LISTED:
        # Any server may restart with other lists, and one that has declared nothing may bring anything.
        if feature in capabilities or len(declared) < asked:
            capabilities = replaced(capabilities, (feature, "listChanged"), True)
    merged: JsonObject = {"capabilities": capabilities}
    # A server that is down must not look like one that has nothing to offer.
    notes = [text_at(result, "instructions") for result in results] + troubles
    if any(notes):
        merged["instructions"] = "\n\n".join(dict.fromkeys(filter(None, notes)))
    if hello["method"] == messages.DISCOVER:
        return success(eras.discover_result(merged) | {"capabilities": capabilities})
    return success({"protocolVersion": eras.agreed_version(hello), "serverInfo": eras.OWN_INFO} | merged)


def _union(first: Json, second: Json) -> Json:
    if isinstance(first, dict) and isinstance(second, dict):
        return {key: _union(first.get(key), second.get(key)) for key in first | second}
    return first if second is None else first or second
