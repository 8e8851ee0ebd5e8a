"""Pair each result with the request that it answers, which says how far the result is trusted."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from interlock.model.events import McpMessage
from interlock.model.values import Json
from interlock.rules.call import MAX_NAME_LENGTH
from interlock.taint.source import Source

MAX_PENDING = 65_536
"""As many calls as the proxy keeps open to one server."""
MAX_ENDED = 4096
FORGOTTEN = "its call is not known, and may have been forgotten among thousands that were never answered"
DATA_METHODS = frozenset({"tools/call", "resources/read", "prompts/get"})
SELF_DESCRIPTIONS = frozenset(
    {
        "initialize",
        "server/discover",
        "tools/list",
        "prompts/list",
        "resources/list",
        "resources/templates/list",
    }
)
"""A server's account of itself holds examples, and no data of the user's."""


class PendingRequest(Struct, frozen=True):
    """What is remembered of a request until its result comes."""

    method: str
    tool: str
    """The tool's name, or the method for any other message."""
    source: Source | None
    """How to search the result for secrets. None if none are taken from it."""
    sensitive: str
    """Why the result lights the sensitive leg whatever it holds, or nothing."""
    untrusted: bool
    read_paths: tuple[tuple[str, str], ...] = ()
    """The files that the result may show: each as it was named, and where it really leads."""
    place: Mapping[str, str] = {}
    """The arguments that say which copy of a path is meant, such as a repository."""
    runs_commands: bool = False
    fetches: tuple[str, ...] = ()
    """The hosts that the result comes from, if it can come from nowhere else."""
    whole: bool = False
    asks_for: str = ""
    """The name of the value that a command prints bare."""
    echoes: tuple[str, ...] = ()
    """The agent's own words, which a wholly tainted result may repeat."""
    stays_here: bool = False
    """The call names no host, and runs only programs that reach none."""
    verbatim: bool = False
    """The result shows its files as they are, and nothing else."""
    printed_for: tuple[str, ...] = ()
    """The hosts of the credential that the command prints, as `gh auth token` does."""
    forgotten: bool = False
    """The real request may have been forgotten, and with it what it said of the result."""


_Table: TypeAlias = OrderedDict[tuple[str, str, str], PendingRequest]
"""By channel, server and id, oldest first."""


class PendingRequests:
    """Pairs results with their requests, also where a task delivers the result later.

    No call is refused for want of room, since a client may leave calls unanswered for ever. The oldest is
    forgotten instead, and from then on a result of its server that answers no known call is UNCHECKED.
    """

    def __init__(self) -> None:
        self._open: _Table = OrderedDict()
        self._ended: _Table = OrderedDict()
        """Refused or cancelled, and kept apart so that they push out no open call. An answer may yet come."""
        self._tasks: _Table = OrderedDict()
        self._forgotten: dict[str, bool] = {}
        """The servers that have had a call forgotten, and whether its result was to be tainted whole."""

    def expect(self, event: McpMessage, request: PendingRequest) -> None:
        if request.method.startswith("tasks/") and (task := _task_id(event.message.get("params"))):
            known = self._tasks.get(("", event.server, task))
            request = known or self.as_perhaps_forgotten(event.server, request)
        self._put(self._open, call_key(event), request, MAX_PENDING)

    def note_ending(self, event: McpMessage, *, refused: bool) -> None:
        """`event` is on its way to a server. It may have been refused, or it may cancel a call."""
        message = event.message
        if refused and "method" in message and "id" in message:
            key = call_key(event)
        elif message.get("method") == "notifications/cancelled" and isinstance(message.get("params"), dict):
            key = call_key(replace(event, message={"id": message["params"].get("requestId")}))
        else:
            return
        if request := self._open.pop(key, None):
            self._put(self._ended, key, request, MAX_ENDED)

    def peek(self, event: McpMessage) -> PendingRequest | None:
        key = call_key(event)
        return None if "method" in event.message else self._open.get(key) or self._ended.get(key)

    def answered_by(self, event: McpMessage) -> PendingRequest | None:
        message = event.message
        if "method" in message:
            return self._tasks.get(("", event.server, _task_id(message.get("params"))))
        key = call_key(event)
        request = self._open.pop(key, None) or self._ended.pop(key, None)
        result: Json = message.get("result")
        names_a_task = isinstance(result, dict) and ("task" in result or "taskId" in result)
        if request and names_a_task and (task := _task_id(result.get("task", result))):
            self._put(self._tasks, ("", event.server, task), request, MAX_PENDING)
        return request

    def as_perhaps_forgotten(self, server: str, request: PendingRequest) -> PendingRequest:
        """`request` stands in for one that is not known. It is as strict as any that was forgotten."""
        if server not in self._forgotten:
            return request
        whole = request.whole or self._forgotten[server]
        return replace(request, source=Source(whole=whole), whole=whole, forgotten=True)

    def _put(self, table: _Table, key: tuple[str, str, str], request: PendingRequest, cap: int) -> None:
        table[key] = request
        table.move_to_end(key)
        if len(table) > cap:
            (_, server, _), oldest = table.popitem(last=False)
            self._forgotten[server] = oldest.whole or self._forgotten.get(server, False)


def call_key(event: McpMessage) -> tuple[str, str, str]:
    """What a request and its answer have in common."""
    return event.channel, event.server, repr(event.message.get("id"))[:MAX_NAME_LENGTH]


def _task_id(holder: Json) -> str:
    task = holder.get("taskId") if isinstance(holder, dict) else None
    return task[:MAX_NAME_LENGTH] if isinstance(task, str) else ""
