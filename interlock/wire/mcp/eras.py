"""The two eras of MCP, and how a message of one is said in the other.

A legacy client opens a session with `initialize`. A modern one states its version and capabilities in every
request, and a modern server asks for input in a result instead of sending a request of its own.
"""

from interlock import __version__
from interlock.model.values import Json, JsonObject
from interlock.wire.mcp import messages
from interlock.wire.mcp.messages import failure, list_at, meta_of, object_at, text_at, without

LEGACY_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
MODERN_VERSION = "2026-07-28"

VERSION = "io.modelcontextprotocol/protocolVersion"
CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
LOG_LEVEL = "io.modelcontextprotocol/logLevel"
SERVER_INFO = "io.modelcontextprotocol/serverInfo"
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
TASKS_EXTENSION = "io.modelcontextprotocol/tasks"

OWN_INFO = {"name": "interlock", "version": __version__}
LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
LISTED = ("tools", "prompts", "resources")
LIST_CHANGES = {f"notifications/{feature}/list_changed": f"{feature}ListChanged" for feature in LISTED}
"""Each announcement, with the key by which a modern client subscribes to it."""
CLIENT_FEATURES = {
    "roots/list": "roots",
    "sampling/createMessage": "sampling",
    "elicitation/create": "elicitation",
}
"""What a server may ask of a client, with the capability that it takes."""
LEGACY_ONLY = frozenset(
    {"initialize", "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"}
)
_OUT_OF_THE_RESERVED_RANGE = 1000
_CACHEABLE = frozenset(
    {
        messages.DISCOVER,
        "tools/list",
        "prompts/list",
        "resources/list",
        "resources/templates/list",
        "resources/read",
    }
)


def is_modern(message: JsonObject) -> bool:
    return VERSION in meta_of(message)


def envelope_fault(request: JsonObject) -> JsonObject | None:
    """The error for a modern request that lacks its version or capabilities."""
    meta = meta_of(request)
    if isinstance(meta.get(VERSION), str) and isinstance(meta.get(CAPABILITIES), dict):
        return None
    return failure(
        messages.INVALID_PARAMS, f"params._meta needs {VERSION} and {CAPABILITIES}.", request["id"]
    )


def version_fault(request: JsonObject) -> JsonObject | None:
    """The error for a modern request that Interlock cannot answer or translate itself."""
    requested = meta_of(request).get(VERSION)
    if requested == MODERN_VERSION or not isinstance(requested, str):
        return envelope_fault(request)
    data = {"supported": [MODERN_VERSION], "requested": requested}
    return failure(messages.UNSUPPORTED_VERSION, "Unsupported protocol version", request["id"], data)


def prefers_legacy(request: JsonObject) -> bool:
    """Whether this is the probe of a client that declares something which only the legacy era has.

    Such a client can fall back to `initialize`, and would lose that feature in translation.
    """
    declared = object_at(meta_of(request), CAPABILITIES)
    legacy_feature = "tasks" in declared or bool(object_at(declared, "roots").get("listChanged"))
    return legacy_feature and request["method"] == messages.DISCOVER


def _without_tasks(capabilities: JsonObject) -> JsonObject:
    """Tasks differ too much between the eras to translate, so neither side is told of the other's."""
    kept = without(capabilities, "tasks", "extensions")
    extensions = without(object_at(capabilities, "extensions"), TASKS_EXTENSION)
    return kept | ({"extensions": extensions} if extensions else {})


def modern_meta(hello: JsonObject) -> JsonObject:
    """What every modern request says of the client whose first request, of either era, was `hello`."""
    if is_modern(hello):
        meta = meta_of(hello)
        info, capabilities = meta.get(CLIENT_INFO), object_at(meta, CAPABILITIES)
    else:
        params = object_at(hello, "params")
        info, capabilities = params.get("clientInfo"), _without_tasks(object_at(params, "capabilities"))
    return {VERSION: MODERN_VERSION, CLIENT_INFO: info or OWN_INFO, CAPABILITIES: capabilities}


def initialize_request(hello: JsonObject) -> JsonObject:
    if not is_modern(hello):
        return hello
    meta = modern_meta(hello)
    params = {
        "protocolVersion": LEGACY_VERSIONS[0],
        "capabilities": _without_tasks(meta[CAPABILITIES]),
        "clientInfo": meta[CLIENT_INFO],
    }
    return messages.request("initialize", params)


def discover_request(hello: JsonObject) -> JsonObject:
    return messages.request(messages.DISCOVER, {"_meta": modern_meta(hello)})


def agreed_version(initialize: JsonObject) -> str:
    requested = text_at(initialize.get("params"), "protocolVersion")
    return requested if requested in LEGACY_VERSIONS else LEGACY_VERSIONS[0]


def initialize_result(discovered: JsonObject, initialize: JsonObject) -> JsonObject:
    return without(legacy_result(discovered), "supportedVersions") | {
        "protocolVersion": agreed_version(initialize),
        "capabilities": _without_tasks(object_at(discovered, "capabilities")),
        "serverInfo": object_at(discovered, "_meta", SERVER_INFO) or OWN_INFO,
    }


def discover_result(initialized: JsonObject) -> JsonObject:
    result = without(initialized, "protocolVersion", "serverInfo") | {
        "supportedVersions": [MODERN_VERSION],
        "capabilities": _without_tasks(object_at(initialized, "capabilities")),
        "_meta": object_at(initialized, "_meta") | {SERVER_INFO: initialized.get("serverInfo") or OWN_INFO},
    }
    return modern_result(result, messages.DISCOVER)


def without_meta(holder: JsonObject, *keys: str) -> JsonObject:
    """Params or a result, less these keys of its `_meta`."""
    meta = without(object_at(holder, "_meta"), *keys)
    return without(holder, "_meta") | ({"_meta": meta} if meta else {})


def legacy_request(request: JsonObject) -> JsonObject:
    return request | {
        "params": without_meta(request["params"], VERSION, CLIENT_INFO, CAPABILITIES, LOG_LEVEL)
    }


def modern_result(result: JsonObject, method: str) -> JsonObject:
    uncached = {"ttlMs": 0, "cacheScope": "private"} if method in _CACHEABLE else {}
    return {"resultType": "complete", **uncached, **result}


def modern_error(response: JsonObject) -> JsonObject:
    """A legacy server's error, under a code that a modern client may be sent."""
    code = messages.error_code(response)
    if code == messages.LEGACY_RESOURCE_NOT_FOUND:
        return messages.replaced(response, ("error", "code"), messages.INVALID_PARAMS)
    if code and code in messages.RESERVED_CODES:
        return messages.replaced(response, ("error", "code"), code + _OUT_OF_THE_RESERVED_RANGE)
    return response


def legacy_result(result: JsonObject) -> JsonObject:
    """Legacy clients throw on structured content, or an output schema, that is not an object."""
    kept = without_meta(without(result, "resultType", "ttlMs", "cacheScope"), SERVER_INFO)
    if not isinstance(kept.get("structuredContent", {}), dict):
        del kept["structuredContent"]
    if tools := list_at(kept, "tools"):
        kept["tools"] = [_legacy_tool(tool) for tool in tools]
    return kept


def _legacy_tool(tool: Json) -> Json:
    schema = object_at(tool, "outputSchema")
    return without(tool, "outputSchema") if schema and schema.get("type") != "object" else tool


def refusal(request: JsonObject, text: str, *, as_tool_error: bool) -> JsonObject:
    """The answer to a request that was blocked, or whose answer was."""
    if not (as_tool_error and request["method"] == "tools/call"):
        return failure(messages.REFUSED, text, request["id"])
    result = {"content": [{"type": "text", "text": text}], "isError": True}
    return messages.success(
        modern_result(result, "tools/call") if is_modern(request) else result, request["id"]
    )
