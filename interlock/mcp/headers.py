"""The HTTP headers in which a modern request repeats parts of its body."""

import base64
import binascii
import string
from collections.abc import Iterator, Mapping
from typing import TypeAlias

from interlock.mcp import eras, messages
from interlock.mcp.messages import error_code, meta_of, object_at, text_at
from interlock.model.values import Json, JsonObject, utf8

SESSION = "Mcp-Session-Id"
VERSION = "MCP-Protocol-Version"
PARAMETER_PREFIX = "mcp-param-"

Mirrors: TypeAlias = dict[str, tuple[str, ...]]
"""The path to the argument that each `Mcp-Param-*` header repeats."""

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


def mirrors_in(tool: Json) -> Mirrors:
    def walk(schema: Json, path: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
        if path and (name := text_at(schema, "x-mcp-header")) and _TOKEN_CHARACTERS.issuperset(name):
            yield PARAMETER_PREFIX + name.lower(), path
        for key, inner in object_at(schema, "properties").items():
            yield from walk(inner, (*path, key))

    return dict(walk(object_at(tool, "inputSchema"), ()))


def parameter_headers(request: JsonObject, mirrors: Mirrors) -> dict[str, str]:
    headers = {}
    for header, path in mirrors.items():
        value = object_at(request, "params", "arguments", *path[:-1]).get(path[-1])
        if isinstance(value, (str, int, float)):
            headers[header] = encode_value(value if isinstance(value, str) else str(value).lower())
    return headers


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
