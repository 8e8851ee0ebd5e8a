"""Which of several servers a request is for, and what its names are called on each side.

The first server to offer a name keeps it for good, and later ones are shown with a prefix.
"""

import hashlib
import string
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import Struct

from interlock.model.decision import Notice
from interlock.model.values import Json, JsonObject, utf8
from interlock.wire.mcp import messages
from interlock.wire.mcp.messages import list_at, object_at, replaced, text_at

MAX_NAME_LENGTH = 64
MAX_NAMES = 100_000
MAX_LINKS = 10_000
MAX_TASKS = 10_000
_RELATED_TASK = "io.modelcontextprotocol/related-task"
_NAME_CHARACTERS = frozenset(string.ascii_letters + string.digits + "_-")


def _digest(*parts: str) -> str:
    return hashlib.sha256(utf8("\0".join(parts))).hexdigest()[:8]


def prefixed_name(server: str, name: str, attempt: int) -> str:
    """`SERVER__NAME`, made to fit the strictest client's `[A-Za-z0-9_-]{1,64}`."""
    plain = "".join(letter if letter in _NAME_CHARACTERS else "_" for letter in f"{server}__{name}")
    if len(plain) <= MAX_NAME_LENGTH and not attempt:
        return plain
    suffix = f"_{_digest(server, name, str(attempt))}"
    return plain[: MAX_NAME_LENGTH - len(suffix)] + suffix


def _split_scheme(uri: str) -> tuple[str, str]:
    scheme, colon, rest = uri.partition(":")
    if not colon:
        return "", uri
    return (f"{scheme}://", rest[2:]) if rest.startswith("//") else (f"{scheme}:", rest)


def _marker(server: str) -> str:
    """Lower case, since clients treat it as a host name."""
    plain = server.isascii() and server.replace("-", "").isalnum() and server == server.lower()
    return f"{server if plain else _digest(server)}.interlock/"


def prefixed_uri(server: str, uri: str, attempt: int = 0) -> str:
    """`demo://a/{b}` becomes `demo://SERVER.interlock/a/{b}`: the scheme and any template still work."""
    scheme, rest = _split_scheme(uri)
    return scheme + _marker(server) * (attempt + 1) + rest


def unprefixed_uri(server: str, uri: str) -> str | None:
    scheme, rest = _split_scheme(uri)
    return scheme + rest.removeprefix(_marker(server)) if rest.startswith(_marker(server)) else None


def fits_template(template: str, uri: str) -> bool:
    """Whether `uri` has the template's literal parts, in order. The server does the exact matching."""
    first, *others = template.split("{")
    if not others or not uri.startswith(first):
        return uri == template
    *middle, last = (part.partition("}")[2] for part in others)
    position = len(first)
    for literal in middle:
        if (position := uri.find(literal, position)) < 0:
            return False
        position += len(literal)
    return uri[position:].endswith(last)


class Namespace:
    """One namespace. A name stays taken when its owner withdraws it, so that no other server inherits it."""

    def __init__(
        self,
        prefix: Callable[[str, str, int], str],
        on_shadow: Callable[[str, str, str, str], None] | None = None,
    ) -> None:
        """`on_shadow` gets the later server, its name, the name it is shown under, and the first owner."""
        self.owners: dict[str, tuple[str, str]] = {}
        """The server and its own name, by the name that the client sees."""
        self._shown: dict[tuple[str, str], str] = {}
        self._prefix = prefix
        self._on_shadow = on_shadow

    def shown(self, server: str, name: str) -> str | None:
        return self._shown.get((server, name))

    def claim(self, server: str, name: str) -> str:
        if (known := self._shown.get((server, name))) is not None:
            return known
        if len(self.owners) >= MAX_NAMES:
            self._make_room()
        shown, attempt = name, 0
        while shown in self.owners:
            shown, attempt = self._prefix(server, name, attempt), attempt + 1
        self.owners[shown], self._shown[server, name] = (server, name), shown
        if attempt and self._on_shadow:
            self._on_shadow(server, name, shown, self.owners[name][0])
        return shown

    def _make_room(self) -> None:
        """The newest tenth goes, so that a flood of names cannot push out an earlier owner."""
        for _ in range(MAX_NAMES // 10):
            del self._shown[self.owners.popitem()[1]]


class ListKind(Struct, frozen=True):
    """Something that servers list."""

    noun: str
    feature: str
    method: str
    field: str
    key: str


TOOLS = ListKind("tool", "tools", "tools/list", "tools", "name")
PROMPTS = ListKind("prompt", "prompts", "prompts/list", "prompts", "name")
RESOURCES = ListKind("resource", "resources", "resources/list", "resources", "uri")
TEMPLATES = ListKind(
    "resource template", "resources", "resources/templates/list", "resourceTemplates", "uriTemplate"
)
TASKS = ListKind("task", "tasks", "tasks/list", "tasks", "taskId")
KINDS = {kind.method: kind for kind in (TOOLS, PROMPTS, RESOURCES, TEMPLATES, TASKS)}

_SUBJECTS = {
    "tools/call": TOOLS,
    "prompts/get": PROMPTS,
    **dict.fromkeys(("resources/read", "resources/subscribe", "resources/unsubscribe"), RESOURCES),
    **dict.fromkeys(("tasks/get", "tasks/result", "tasks/cancel", "tasks/update"), TASKS),
}


def subject_of(request: JsonObject) -> tuple[ListKind, tuple[str, ...], str] | None:
    """What a request names: the kind, the path to the name, and the name."""
    path: tuple[str, ...] = ("params",)
    kind = _SUBJECTS.get(request["method"])
    if request["method"] == "completion/complete":
        path = ("params", "ref")
        kind = PROMPTS if object_at(request, *path).get("type") == "ref/prompt" else RESOURCES
    return (kind, (*path, kind.key), text_at(object_at(request, *path), kind.key)) if kind else None


class Directory:
    def __init__(self, servers: Sequence[str], report: Callable[[Notice], None]) -> None:
        self._servers = servers
        self._report = report
        self._names = {
            kind: Namespace(
                prefixed_name if kind.key == "name" else prefixed_uri, partial(self._shadowed, kind)
            )
            for kind in (TOOLS, PROMPTS, RESOURCES, TEMPLATES)
        }
        self._tasks: dict[str, tuple[str, str]] = {}
        self._links: dict[str, str] = {}
        self._asked_prefixed: dict[str, None] = {}
        self._app_only: set[tuple[str, str]] = set()
        self._open_app = ""

    def show(self, kind: ListKind, server: str, item: Json) -> Json:
        """A listed item as the client is to see it."""
        if kind is TASKS:
            return self._show_task(server, item)
        if not (name := text_at(item, kind.key)):
            return item
        item = item | {kind.key: self._names[kind].claim(server, name)}
        app = object_at(item, "_meta", "ui")
        if kind is TOOLS and app.get("visibility") == ["app"]:
            self._app_only.add((server, name))
        elif kind is TOOLS:
            self._app_only.discard((server, name))
        for path in (("_meta", "ui", "resourceUri"), ("_meta", "ui/resourceUri")):
            if uri := text_at(object_at(item, *path[:-1]), path[-1]):
                item = replaced(item, path, self._names[RESOURCES].claim(server, uri))
        return item

    def find(self, kind: ListKind, name: str) -> tuple[str, str] | None:
        """The server that `name` belongs to, and that server's own name for it."""
        if kind is TASKS:
            return self._tasks.get(name)
        owner = self._names[kind].owners.get(name)
        if kind is RESOURCES:
            owner = owner or self._find_unlisted(name)
            if owner and name.startswith("ui://"):
                self._open_app = owner[0]
        elif kind is TOOLS and owner in self._app_only and (self._open_app, name) in self._app_only:
            # An app knows only its own server's names, and no model calls these tools.
            return self._open_app, name
        return owner

    def users_of_scheme(self, uri: str) -> set[str]:
        scheme = uri.partition(":")[0] + ":"
        listed = (*self._names[RESOURCES].owners.values(), *self._names[TEMPLATES].owners.values())
        return {server for server, own in listed if own.startswith(scheme)}

    def outward(self, server: str, message: JsonObject) -> JsonObject:
        """A server's message, with its resource URIs and task ids as the client knows them."""
        part = "params" if "method" in message else "result"
        body = original = message.get(part)
        if not isinstance(body, dict):
            return message
        if message.get("method") == messages.RESOURCE_UPDATED:
            body = self._show_uri(server, body)
        elif "taskId" in body and (part == "result" or message["method"].startswith("notifications/tasks")):
            body = self._show_task(server, body)
        elif part == "result" and "task" in body:
            body = body | {"task": self._show_task(server, body["task"])}
        if _RELATED_TASK in (meta := object_at(body, "_meta")):
            body = replaced(body, ("_meta", _RELATED_TASK), self._show_task(server, meta[_RELATED_TASK]))
        if contents := list_at(body, "contents"):
            body = body | {"contents": [self._show_uri(server, content) for content in contents]}
        if any(text_at(block, "type") in ("resource_link", "resource") for block in list_at(body, "content")):
            body = body | {"content": [self._show_block(server, block) for block in body["content"]]}
        return message if body is original else message | {part: body}

    def _shown_uri(self, server: str, uri: str) -> str:
        if shown := self._names[RESOURCES].shown(server, uri):
            return shown
        if (prefixed := prefixed_uri(server, uri)) in self._asked_prefixed:
            return prefixed
        owner = self._names[RESOURCES].owners.get(uri) or self._by_template(uri)
        if owner is None:
            _remember(self._links, uri, server, MAX_LINKS)
        elif owner[0] != server and self._by_template(prefixed):
            return prefixed
        return uri

    def _show_block(self, server: str, block: Json) -> Json:
        if text_at(block, "type") == "resource" and "resource" in block:
            return block | {"resource": self._show_uri(server, block["resource"])}
        return self._show_uri(server, block) if text_at(block, "type") == "resource_link" else block

    def _show_uri(self, server: str, holder: Json) -> Json:
        return holder | {"uri": self._shown_uri(server, uri)} if (uri := text_at(holder, "uri")) else holder

    def _show_task(self, server: str, task: Json) -> Json:
        if not (own := text_at(task, "taskId")):
            return task
        shown = prefixed_name(server, own, 1)
        if shown not in self._tasks and self._tasks.get(own, (server, own)) == (server, own):
            shown = own
        _remember(self._tasks, shown, (server, own), MAX_TASKS)
        return task | {"taskId": shown}

    def _find_unlisted(self, uri: str) -> tuple[str, str] | None:
        for server in self._servers:
            if (own := unprefixed_uri(server, uri)) is not None:
                _remember(self._asked_prefixed, uri, None, MAX_LINKS)
                return server, own
        owner = self._names[TEMPLATES].owners.get(uri) or self._by_template(uri)
        return owner or ((self._links[uri], uri) if uri in self._links else None)

    def _by_template(self, uri: str) -> tuple[str, str] | None:
        for template, (server, _) in self._names[TEMPLATES].owners.items():
            if fits_template(template, uri):
                return server, uri
        return None

    def _shadowed(self, kind: ListKind, server: str, name: str, shown: str, owner: str) -> None:
        text = (
            f"Shadowing: the server {server!r} also offers the {kind.noun} {name!r}. "
            f"The server {owner!r} keeps that name, and this one is shown as {shown!r}."
        )
        self._report(Notice("shadowing", text))


def _remember(table: dict[str, Json], key: str, value: Json, limit: int) -> None:
    table.pop(key, None)
    table[key] = value
    if len(table) > limit:
        del table[next(iter(table))]
