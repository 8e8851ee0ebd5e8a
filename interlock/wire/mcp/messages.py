"""JSON-RPC messages as plain dictionaries, so that unknown fields travel untouched.

Readers here accept any JSON and never raise: a peer may put anything anywhere.
"""

from interlock.model.values import Json, JsonObject

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
UNAVAILABLE = -32000
LEGACY_RESOURCE_NOT_FOUND = -32002
REFUSED = -32010
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022
LEGACY_URL_REQUIRED = -32042
RESERVED_CODES = range(-32099, -32019)
"""The modern era keeps these for the specification. A legacy server may mean anything by them."""

CANCELLED = "notifications/cancelled"
INITIALIZED = "notifications/initialized"
PROGRESS = "notifications/progress"
LOG = "notifications/message"
RESOURCE_UPDATED = "notifications/resources/updated"
ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
DISCOVER = "server/discover"
LISTEN = "subscriptions/listen"

_NOT_IDS = (bool, dict, list)
_BAD_ID = "an id must be a string or a number"
_NO_ANSWER = {"interlock": "unavailable"}


def object_at(value: Json, *path: str) -> JsonObject:
    """The object that `path` leads to, or an empty one."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def list_at(value: JsonObject, key: str) -> list[Json]:
    found = value.get(key)
    return found if isinstance(found, list) else []


def text_at(value: Json, key: str) -> str:
    found = value.get(key) if isinstance(value, dict) else None
    return found if isinstance(found, str) else ""


def meta_of(message: JsonObject) -> JsonObject:
    params = message.get("params")
    meta = params.get("_meta") if isinstance(params, dict) else None
    return meta if isinstance(meta, dict) else {}


def replaced(value: JsonObject, path: tuple[str, ...], new: Json) -> JsonObject:
    """A copy of `value` with `new` at `path`. Nothing is changed in place, since the engine may hold it."""
    key = path[0]
    return {**value, key: replaced(object_at(value, key), path[1:], new) if path[1:] else new}


def without(value: JsonObject, *keys: str) -> JsonObject:
    return {key: item for key, item in value.items() if key not in keys}


def is_id(value: Json) -> bool:
    return value is not None and type(value) not in _NOT_IDS


def shape_fault(message: Json) -> str:
    """Why `message` is not exactly one of request, notification and response. Empty if it is."""
    if type(message) is not dict:
        return "a message must be a JSON object"
    if type(message.get("id")) in _NOT_IDS:
        return _BAD_ID
    answers = "result" in message or "error" in message
    if "method" not in message:
        return "" if answers else "a message needs a method, a result or an error"
    if type(message["method"]) is not str:
        return "a method must be a string"
    if answers:
        return "a message cannot be both a request and a response"
    return _BAD_ID if message.get("id", 0) is None else ""


def notification(method: str, params: JsonObject | None = None) -> JsonObject:
    return {"jsonrpc": "2.0", "method": method} | ({} if params is None else {"params": params})


def request(method: str, params: JsonObject | None = None) -> JsonObject:
    """A request whose id is filled in when it is sent."""
    return {"jsonrpc": "2.0", "id": 0} | notification(method, params)


def success(result: Json, request_id: Json = None) -> JsonObject:
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def failure(code: int, text: str, request_id: Json = None, data: Json = None) -> JsonObject:
    error = {"code": code, "message": text} | ({} if data is None else {"data": data})
    return {"jsonrpc": "2.0", "id": request_id, "error": error}


def unavailable(text: str, request_id: Json = None) -> JsonObject:
    """Stands in for an answer that the other side could not give."""
    return failure(UNAVAILABLE, f"Interlock: {text}", request_id, _NO_ANSWER)


def is_unavailable(response: JsonObject) -> bool:
    return object_at(response, "error").get("data") is _NO_ANSWER


def error_code(response: JsonObject) -> int | None:
    code = object_at(response, "error").get("code")
    return code if isinstance(code, int) else None


def server_failure(server: str, reason: str, request_id: Json = None) -> JsonObject:
    """`reason` finishes the sentence "The server ..."."""
    return unavailable(f"the server {server!r} {reason}", request_id)


def internal_error(error: BaseException) -> JsonObject:
    """Names the kind of fault only: an exception's text may quote a message."""
    return failure(INTERNAL_ERROR, f"Interlock failed on this message ({type(error).__name__}).")


def method_not_found(request_id: Json = None) -> JsonObject:
    return failure(METHOD_NOT_FOUND, "Method not found", request_id)


_CONVERSATION_KEYS = ("threadId", "vscode.conversationId", "openai/session", "gen_ai.conversation.id")
"""Those of Codex, VS Code and ChatGPT, and OpenTelemetry's name for it."""


def conversation_of(meta: JsonObject) -> str:
    """The id that a client gives its conversation in a request's `_meta`, if it gives one."""
    return next(filter(None, (text_at(meta, key) for key in _CONVERSATION_KEYS)), "")
