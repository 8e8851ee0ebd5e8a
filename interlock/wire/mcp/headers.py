"""The HTTP headers in which a modern request repeats parts of its body."""

import base64
import binascii
import string
from collections.abc import Iterator, Mapping

from interlock.model.values import Json, JsonObject, utf8
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.messages import error_code, list_at, meta_of, object_at, text_at

SESSION = "Mcp-Session-Id"
VERSION = "MCP-Protocol-Version"
_PARAMETER_PREFIX = "mcp-param-"
MAX_MIRRORING_TOOLS = 10_000

_NAME_FIELDS = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"} | dict.fromkeys(
    ("tasks/get", "tasks/update", "tasks/cancel"), "taskId"
)
_TOKEN_CHARACTERS = frozenset(string.ascii_letters + string.digits + "!#$%&'*+-.^_`|~")
_OPEN, _CLOSE = "=?base64?", "?="
_STATUSES = {messages.METHOD_NOT_FOUND: 404} | dict.fromkeys(
    (
        messages.PARSE_ERROR,
        messages.INVALID_REQUEST,
        messages.INVALID_PARAMS,
        messages.HEADER_MISMATCH,
        messages.MISSING_CAPABILITY,
        messages.UNSUPPORTED_VERSION,
    ),
    400,
)


def _is_wrapped(value: str) -> bool:
    return value.startswith(_OPEN) and value.endswith(_CLOSE)


def encode_value(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and not _is_wrapped(text):
        return text
    return _OPEN + base64.b64encode(utf8(text)).decode() + _CLOSE


def decode_value(value: str) -> str | None:
    if not _is_wrapped(value):
        return value
    try:
        return base64.b64decode(value[len(_OPEN) : -len(_CLOSE)], validate=True).decode()
    except (binascii.Error, ValueError):
        return None


def _mirrored(schema: Json, path: tuple[str, ...] = ()) -> Iterator[tuple[str, tuple[str, ...]]]:
    if path and (name := text_at(schema, "x-mcp-header")) and _TOKEN_CHARACTERS.issuperset(name):
        yield _PARAMETER_PREFIX + name.lower(), path
    for key, inner in object_at(schema, "properties").items():
        yield from _mirrored(inner, (*path, key))


class Mirrors:
    """The arguments that one server's tools want repeated in `Mcp-Param-*` headers."""

    def __init__(self) -> None:
        self._paths: dict[str, dict[str, tuple[str, ...]]] = {}

    def learn(self, listed: JsonObject) -> None:
        for tool in list_at(listed, "tools"):
            self._paths.pop(name := text_at(tool, "name"), None)
            paths = dict(_mirrored(object_at(tool, "inputSchema")))
            if paths and len(self._paths) < MAX_MIRRORING_TOOLS:
                self._paths[name] = paths

    def headers_for(self, request: JsonObject) -> dict[str, str]:
        tool = text_at(request.get("params"), "name") if request["method"] == "tools/call" else ""
        headers = {}
        for header, path in self._paths.get(tool, {}).items():
            value = object_at(request, "params", "arguments", *path[:-1]).get(path[-1])
            if isinstance(value, (str, int, float)):
                headers[header] = encode_value(value if isinstance(value, str) else str(value).lower())
        return headers


def parameter_headers(received: Mapping[str, str]) -> dict[str, str]:
    return {
        name.lower(): value for name, value in received.items() if name.lower().startswith(_PARAMETER_PREFIX)
    }


def standard_headers(message: JsonObject) -> dict[str, str]:
    method = message["method"]
    headers = {VERSION: encode_value(text_at(meta_of(message), eras.VERSION) or eras.MODERN_VERSION)}
    if name := text_at(message.get("params"), _NAME_FIELDS.get(method, "")):
        headers["Mcp-Name"] = encode_value(name)
    return headers | {"Mcp-Method": encode_value(method)}


def header_fault(request: JsonObject, received: Mapping[str, str]) -> JsonObject | None:
    """The error for a modern request whose headers and body disagree. `received` ignores case."""
    for name, expected in standard_headers(request).items():
        if name not in received or decode_value(received[name].strip()) != decode_value(expected):
            text = f"Header mismatch: {name} is missing or differs from the request body."
            return messages.failure(messages.HEADER_MISMATCH, text, request["id"])
    return None


def modern_status(response: JsonObject) -> int:
    return _STATUSES.get(error_code(response) or 0, 200)
