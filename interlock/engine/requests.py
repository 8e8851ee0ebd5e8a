"""A message on its way to a server, read once for everything that the engine needs from it."""

from collections.abc import Mapping
from functools import cached_property

from msgspec import Struct

from interlock.calls.reach import Reach
from interlock.engine.capped import CappedMap
from interlock.model.events import McpMessage
from interlock.model.policy import Tag
from interlock.model.values import Json, JsonObject
from interlock.taint.source import Source

MAX_PENDING = 4096
MAX_NAME_LENGTH = 256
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
_ENVELOPE = frozenset({"jsonrpc", "id", "method", "params"})
_SMALL_ID = 10**7


class Request(Struct, frozen=True):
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


class Outgoing(Struct, frozen=True, dict=True):
    event: McpMessage
    method: str
    tool: str
    tags: frozenset[Tag]
    arguments: Json
    reach: Reach

    @property
    def qualified_tool(self) -> str:
        return f"{self.event.server}/{self.tool}"

    def real(self, path: str) -> str:
        """Where `path` leads. After a symlink, `..` may lead elsewhere than its folded spelling does."""
        real_paths = self.event.real_paths
        if not real_paths:
            return path
        return real_paths.get(self._unfolded.get(path, path)) or real_paths.get(path, path)

    @cached_property
    def _unfolded(self) -> dict[str, str]:
        return {use.path: use.unfolded for use in self.reach.paths if use.unfolded}

    def sent(self, arguments: Json = None) -> Json:
        """All that the sender chose, optionally with other arguments. A plain envelope is left out."""
        message = self.event.message
        if arguments is not None:
            message = with_arguments(message, arguments)
        number = message.get("id")
        plain = self.method == "tools/call" and type(number) is int and 0 <= number < _SMALL_ID
        if plain and message.keys() <= _ENVELOPE and message.get("jsonrpc") == "2.0":
            message = message.get("params", {})
        return [message, self.event.headers] if self.event.headers else message


def name_and_arguments(message: JsonObject) -> tuple[str, str, Json]:
    """The method, the name that tags and rules know the message by, and its arguments."""
    method, params = message.get("method"), message.get("params")
    if not isinstance(method, str):
        return "", "reply", None
    method = method[:MAX_NAME_LENGTH]
    if not isinstance(params, dict):
        return method, method, None
    if method == "tools/call":
        name = params.get("name")
        return method, name[:MAX_NAME_LENGTH] if isinstance(name, str) else method, params.get("arguments")
    if method == "prompts/get":
        return method, method, params.get("arguments")
    if method in ("resources/read", "resources/subscribe"):
        return method, method, {"uri": params.get("uri")}
    return method, method, None


def with_arguments(message: JsonObject, arguments: Json) -> JsonObject:
    """The inverse of `name_and_arguments`."""
    replaced = arguments if message["method"].startswith("resources/") else {"arguments": arguments}
    return {**message, "params": {**message["params"], **replaced}}


class PendingRequests:
    """Pairs results with their requests, also where a task delivers the result later."""

    def __init__(self) -> None:
        self._by_id: CappedMap[tuple[str, str, str], Request] = CappedMap(MAX_PENDING)
        self._by_task: CappedMap[tuple[str, str], Request] = CappedMap(MAX_PENDING)

    def expect(self, event: McpMessage, request: Request) -> None:
        if request.method.startswith("tasks/"):
            request = self._of_task(event.server, event.message.get("params")) or request
        self._by_id.put(call_key(event), request)

    def peek(self, event: McpMessage) -> Request | None:
        return None if "method" in event.message else self._by_id.get(call_key(event))

    def answered_by(self, event: McpMessage) -> Request | None:
        message = event.message
        if "method" in message:
            return self._of_task(event.server, message.get("params"))
        request = self._by_id.pop(call_key(event), None)
        result: Json = message.get("result")
        names_a_task = isinstance(result, dict) and ("task" in result or "taskId" in result)
        if request and names_a_task and (task := _task_id(result.get("task", result))):
            self._by_task.put((event.server, task), request)
        return request

    def _of_task(self, server: str, params: Json) -> Request | None:
        return self._by_task.get((server, _task_id(params)))


def call_key(event: McpMessage) -> tuple[str, str, str]:
    """What a request and its answer have in common."""
    return event.channel, event.server, repr(event.message.get("id"))[:MAX_NAME_LENGTH]


def _task_id(holder: Json) -> str:
    task = holder.get("taskId") if isinstance(holder, dict) else None
    return task[:MAX_NAME_LENGTH] if isinstance(task, str) else ""
