"""The HTTP headers in which a modern request repeats parts of its body."""

import base64
import binascii
import re
import string
from collections.abc import Iterator, Mapping
from decimal import Decimal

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
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,3})?")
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
        self.knows_all = False
        """Whether the list's last page has been seen."""

    def learn(self, listed: JsonObject) -> None:
        self.knows_all |= not listed.get("nextCursor")
        for tool in list_at(listed, "tools"):
            self._paths.pop(name := text_at(tool, "name"), None)
            paths = dict(_mirrored(object_at(tool, "inputSchema")))
            if paths and len(self._paths) < MAX_MIRRORING_TOOLS:
                self._paths[name] = paths

    def headers_for(self, request: JsonObject) -> dict[str, str]:
        return {
            header: encode_value(_spelling(value))
            for header, value in self._values(request)
            if isinstance(value, str | int | float)
        }

    def fault(self, request: JsonObject, received: Mapping[str, str]) -> JsonObject | None:
        """The error for a call whose arguments are not what its headers say. Unknown headers do not count."""
        for header, value in self._values(request):
            if not _agrees(received.get(header), value):
                return _mismatch(header.title(), request)
        return None

    def _values(self, request: JsonObject) -> Iterator[tuple[str, Json]]:
        tool = text_at(request.get("params"), "name") if request["method"] == "tools/call" else ""
        for header, path in self._paths.get(tool, {}).items():
            yield header, object_at(request, "params", "arguments", *path[:-1]).get(path[-1])


def _spelling(value: str | float) -> str:
    return value if isinstance(value, str) else str(value).lower()


def _agrees(header: str | None, value: Json) -> bool:
    is_mirrored = isinstance(value, str | int | float)
    if header is None or not is_mirrored:
        return header is None and not is_mirrored
    text = decode_value(header.strip()) if header.isascii() else None
    if type(value) in (int, float) and text and _NUMBER.fullmatch(text):
        return Decimal(text) == Decimal(str(value))
    return text == _spelling(value)


def _mismatch(header: str, request: JsonObject) -> JsonObject:
    text = f"Header mismatch: {header} is missing or differs from the request body."
    return messages.failure(messages.HEADER_MISMATCH, text, request["id"])


def parameter_headers(received: Mapping[str, str]) -> dict[str, str]:
    """A header that comes twice has both values, as HTTP reads it."""
    headers: dict[str, str] = {}
    for name, value in received.items():
        if (name := name.lower()).startswith(_PARAMETER_PREFIX):
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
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
            return _mismatch(name, request)
    return None


def modern_status(response: JsonObject) -> int:
    return _STATUSES.get(error_code(response) or 0, 200)
