"""Tell MCP from other HTTP, and find its messages in a response."""

import json
from urllib.parse import urlsplit

from msgspec import Struct

from interlock.model.values import Json, JsonObject
from interlock.trace.format import parse_json
from interlock.wire.codings import MAX_BODY_BYTES, BodyDecoder, UndecodableError
from interlock.wire.http import Head
from interlock.wire.lines import Events, Oversize

MAX_SERVER_ID_LENGTH = 262
PATH_HEADER = ":path"
"""A captured request has its path and query among its headers, so that they are searched too."""
_METHOD_FAMILIES = frozenset(
    "completion elicitation initialize logging notifications ping prompts resources roots sampling server "  # noqa: SIM905
    "subscriptions tasks tools".split()
)
_RESULT_KEYS = frozenset({"content", "contents", "messages", "protocolVersion", "tools"})
_BOM = b"\xef\xbb\xbf"


class Exchange(Struct):
    """What a request says about its response."""

    server: str
    channel: str
    is_mcp: bool = False
    method: str = ""


def server_id(authority: str) -> str:
    """HOST or HOST:PORT, as a client wrote it. What a server calls itself is never believed."""
    return authority.rpartition("@")[2].lower().removesuffix(":80").replace("/", "")[:MAX_SERVER_ID_LENGTH]


def exchange_of(request: Head, fallback: Exchange) -> Exchange:
    headers = request.headers
    # The HTTP+SSE transport names its session in the URL.
    in_url = request.target if "session" in request.target.partition("?")[2].lower() else ""
    return Exchange(
        server=server_id(headers.get("host", "")) or fallback.server,
        channel=headers.get("mcp-session-id") or in_url or fallback.channel,
        is_mcp=any(name.startswith("mcp-") for name in headers),
        method=request.method,
    )


def _looks_like_mcp(message: JsonObject) -> bool:
    method, result = message.get("method"), message.get("result")
    if isinstance(method, str):
        return method.partition("/")[0] in _METHOD_FAMILIES
    return isinstance(result, dict) and not _RESULT_KEYS.isdisjoint(result)


def messages_in(body: bytes, exchange: Exchange) -> list[JsonObject]:
    """One message or a batch. Empty if it is not MCP: plenty of other services speak JSON-RPC."""
    if b"jsonrpc" not in body:
        return []
    try:
        value = parse_json(body.removeprefix(_BOM))
    except (ValueError, RecursionError):
        return []
    batch = value if isinstance(value, list) else [value]
    if not all(isinstance(message, dict) and "jsonrpc" in message for message in batch):
        return []
    return batch if exchange.is_mcp or any(map(_looks_like_mcp, batch)) else []


def repeats_a_key(body: bytes) -> bool:
    """Parsing keeps the last of two equal keys, though both left."""
    repeats = False

    def note(pairs: list[tuple[str, Json]]) -> None:
        nonlocal repeats
        repeats |= len(dict(pairs)) < len(pairs)

    try:
        json.loads(body, object_pairs_hook=note, parse_int=str)
    except (ValueError, RecursionError):
        return True
    return repeats


class ResponseBody:
    """Raises UndecodableError."""

    def __init__(self, head: Head, exchange: Exchange) -> None:
        self.exchange = exchange
        self._succeeded = head.status < 300
        self._decoder = BodyDecoder(head.codings())
        self._is_stream = "event-stream" in head.headers.get("content-type", "").lower()
        self._events = Events(MAX_BODY_BYTES)
        self._whole = bytearray()

    def feed(self, data: bytes) -> list[JsonObject]:
        data = self._decoder.feed(data)
        if len(self._whole) + len(data) > MAX_BODY_BYTES:
            raise UndecodableError
        if not self._is_stream:
            self._whole += data
            return []
        messages = []
        for name, text in self._events.feed(data):
            if isinstance(text, Oversize):
                raise UndecodableError
            if name.strip() == b"endpoint":
                self._follow(text.decode("utf-8", "replace").strip())
            else:
                messages += self._messages(text)
        return messages

    def finish(self) -> list[JsonObject]:
        if self._events.is_over_limit:
            raise UndecodableError
        return self._messages(bytes(self._whole))

    def _messages(self, text: bytes) -> list[JsonObject]:
        messages = messages_in(text, self.exchange)
        if messages:
            self.exchange.is_mcp = True
        elif self.exchange.is_mcp and self._succeeded and text.lstrip().startswith((b"{", b"[")):
            raise UndecodableError
        return messages

    def _follow(self, endpoint: str) -> None:
        """In the HTTP+SSE transport, this stream answers what is posted to `endpoint`."""
        try:
            url = urlsplit(endpoint)
        except ValueError:
            return
        self.exchange.is_mcp, self.exchange.channel = True, f"{url.path}?{url.query}"
