"""A message on its way to a server, as it was read: its tool, its arguments and what they touch.

A hook's command arrives as such a message too. So do requests that call no tool, under their method's name.
"""

from functools import cached_property

from msgspec import Struct

from interlock.calls.reach import PathUse, Reach
from interlock.model.events import McpMessage
from interlock.model.policy import Tag
from interlock.model.values import Json, JsonObject, strings_in, utf8

MAX_NAME_LENGTH = 256
_MAX_COPIES = 1000
_ENVELOPE = frozenset({"jsonrpc", "id", "method", "params"})
_SMALL_ID = 10**7


class ToolCall(Struct, frozen=True, dict=True):
    event: McpMessage
    method: str
    tool: str
    tags: frozenset[Tag]
    arguments: Json
    reach: Reach
    schema: Json = None
    attached: tuple[bytes, ...] = ()
    """The bytes that go with it by reference, as data."""
    unmasked: "ToolCall | None" = None
    """The real call, if this is a copy with its secrets masked."""

    @property
    def server(self) -> str:
        return self.event.server

    @cached_property
    def size(self) -> int:
        """Of the real arguments, in bytes."""
        return sum(len(utf8(text)) for text in strings_in((self.unmasked or self).arguments))

    def sent(self, arguments: Json = None) -> Json:
        """All that the sender chose, optionally with other arguments. A plain envelope is left out."""
        message, headers = self.event.message, self.event.headers
        if arguments is not None:
            message = with_arguments(message, arguments)
        number = message.get("id")
        plain = self.method == "tools/call" and type(number) is int and 0 <= number < _SMALL_ID
        if plain and message.keys() <= _ENVELOPE and message.get("jsonrpc") == "2.0":
            message = message.get("params", {})
        return [message, headers, *self.attached] if headers or self.attached else message

    def real(self, path: str) -> str:
        """Where `path` leads. After a symlink, `..` may lead elsewhere than its folded spelling does."""
        real_paths = self.event.real_paths
        if not real_paths:
            return path
        return real_paths.get(self._unfolded.get(path, path)) or real_paths.get(path, path)

    @cached_property
    def _unfolded(self) -> dict[str, str]:
        return {use.path: use.unfolded for use in self.reach.paths if use.unfolded}

    def spellings(self, use: PathUse) -> tuple[str, ...]:
        """The path as named, and then wherever a symlink leads it."""
        if not (real_paths := self.event.real_paths):
            return (use.path,)
        real = (real_paths.get(use.path), real_paths.get(use.unfolded))
        return tuple(dict.fromkeys((use.path, *filter(None, real))))

    def takes_whole(self, use: PathUse) -> bool:
        """A folder that is sent, copied or removed with all in it. A search through one is not."""
        return use.recursive and (
            use.uploaded
            or use.writes
            or any(copy.source == use.path for copy in self.reach.copies[:_MAX_COPIES])
        )

    def __repr__(self) -> str:
        # The arguments hold raw secrets, and a repr ends up in logs.
        return "ToolCall(...)"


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
