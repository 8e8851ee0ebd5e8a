"""Read a model's reply as JSON events, whatever frames them, and write changed events back."""

import base64
import json
import re
import struct
import zlib
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import TypeAlias

from msgspec import Struct

from interlock.model.values import Json, JsonObject
from interlock.wire.chat.requests import to_json
from interlock.wire.mcp.messages import list_at, object_at, text_at

Path: TypeAlias = tuple[str | int, ...]


class Frame(Struct, frozen=True):
    raw: bytes
    event: JsonObject | None = None
    """None for bytes that hold none, such as a comment."""
    is_last: bool = False
    """Its framing says that a text ends here."""


class Framing(ABC):
    def __init__(self) -> None:
        self.unfinished = bytearray()

    def feed(self, data: bytes) -> Iterator[Frame]:
        searched = len(self.unfinished)
        self.unfinished += data
        while size := self._next_size(searched):
            raw, searched = bytes(self.unfinished[:size]), 0
            del self.unfinished[:size]
            yield self.read(raw)

    def _next_size(self, searched: int) -> int:
        """0 until a frame is whole. None was in the first bytes, which have been `searched`."""
        return 0

    @abstractmethod
    def read(self, raw: bytes) -> Frame: ...

    @abstractmethod
    def write(self, like: Frame, event: JsonObject, *, added: bool = False) -> bytes:
        """An `added` event comes some time after the one that it is like."""


def _event(data: bytes) -> JsonObject | None:
    with suppress(ValueError, RecursionError):
        if isinstance(event := json.loads(data), dict):
            return event
    return None


class Whole(Framing):
    """A body or a WebSocket message that is one event."""

    def read(self, raw: bytes) -> Frame:
        return Frame(raw, _event(raw))

    def write(self, like: Frame, event: JsonObject, *, added: bool = False) -> bytes:
        return to_json(event)


_BLANK_LINE = re.compile(rb"\r?\n\r?\n|\r\r")


class ServerSentEvents(Framing):
    def _next_size(self, searched: int) -> int:
        end = _BLANK_LINE.search(self.unfinished, max(0, searched - 3))
        return end.end() if end else 0

    def read(self, raw: bytes) -> Frame:
        data = b"\n".join(line[5:] for line in raw.splitlines() if line.startswith(b"data:"))
        return Frame(raw, _event(data), data.strip() == b"[DONE]")

    def write(self, like: Frame, event: JsonObject, *, added: bool = False) -> bytes:
        end = b"\r\n" if like.raw.endswith(b"\r\n") else b"\n"
        others = [line for line in like.raw.splitlines() if line and not line.startswith(b"data:")]
        return end.join([*others, b"data: " + to_json(event), end])


_BRACE_OR_STRING = re.compile(rb'[{}]|"(?:[^"\\]++|\\.)*+"|(")')
_LAST = re.compile(rb"\s*\]")


class Objects(Framing):
    """One to a line, as from Ollama, or in one long array, as from Google. Each has its comma before it."""

    def __init__(self) -> None:
        super().__init__()
        self._depth = self._at = 0
        self._is_an_array = False

    def _next_size(self, searched: int) -> int:
        if not self._depth and self.unfinished.isspace():
            return len(self.unfinished)  # a line is not read until it ends
        if not self._depth and (last := _LAST.match(self.unfinished)):
            return last.end()
        for token in _BRACE_OR_STRING.finditer(self.unfinished, self._at):
            if token[1]:
                break
            self._at = token.end()
            self._depth += (token[0] == b"{") - (token[0] == b"}")
            if not self._depth:
                self._at = 0
                return token.end()
        return 0

    def read(self, raw: bytes) -> Frame:
        lead, brace, rest = raw.partition(b"{")
        self._is_an_array |= b"[" in lead
        return Frame(raw, _event(brace + rest), b"]" in lead)

    def write(self, like: Frame, event: JsonObject, *, added: bool = False) -> bytes:
        if not added:
            return like.raw.partition(b"{")[0] + to_json(event)
        return b"," + to_json(event) if self._is_an_array else b"\n%s\n" % to_json(event)


_PRELUDE = struct.Struct("!III")
_CHECKSUM_BYTES = 4


class AwsEvents(Framing):
    """Two lengths and their CRC, headers, JSON, and a CRC of it all. InvokeModel adds base64."""

    def _next_size(self, searched: int) -> int:
        size = max(int.from_bytes(self.unfinished[:4]), _PRELUDE.size + _CHECKSUM_BYTES)
        return size if size <= len(self.unfinished) else 0

    def read(self, raw: bytes) -> Frame:
        headers, event = self._open(raw)
        if event and (wrapped := text_at(event, "bytes")):
            event = None
            with suppress(ValueError):
                event = _event(base64.b64decode(wrapped))
        return Frame(raw, event, b"Stop" in headers or b"exception" in headers)

    def write(self, like: Frame, event: JsonObject, *, added: bool = False) -> bytes:
        headers, outer = self._open(like.raw)
        if outer and "bytes" in outer:
            event = outer | {"bytes": base64.b64encode(to_json(event)).decode()}
        content = headers + to_json(event)
        lengths = struct.pack("!II", _PRELUDE.size + len(content) + _CHECKSUM_BYTES, len(headers))
        message = lengths + zlib.crc32(lengths).to_bytes(4) + content
        return message + zlib.crc32(message).to_bytes(4)

    def _open(self, raw: bytes) -> tuple[bytes, JsonObject | None]:
        start = _PRELUDE.size + _PRELUDE.unpack_from(raw)[1]
        return raw[_PRELUDE.size : start], _event(raw[start:-_CHECKSUM_BYTES])


def framing_for(content_type: str, target: str) -> Framing:
    if "event-stream" in content_type:
        return ServerSentEvents()
    if "eventstream" in content_type:
        return AwsEvents()
    if "ndjson" in content_type or ":streamGenerateContent" in target:
        return Objects()
    return Whole()


_EACH = -1
_GOOGLE: Path = ("candidates", _EACH, "content", "parts", _EACH)
_OPENAI: Path = ("choices", _EACH, "delta")
_DELTAS: tuple[Path, ...] = (
    ("delta",),
    ("delta", "text"),
    ("delta", "partial_json"),
    ("delta", "toolUse", "input"),
    ("contentBlockDelta", "delta", "text"),
    ("contentBlockDelta", "delta", "toolUse", "input"),
    (*_OPENAI, "content"),
    (*_OPENAI, "function_call", "arguments"),
    (*_OPENAI, "tool_calls", _EACH, "function", "arguments"),
    ("choices", _EACH, "text"),
    (*_GOOGLE, "text"),
    ("response", *_GOOGLE, "text"),
    ("message", "content"),
    ("response",),
    ("completion",),
    ("generation",),
)
_BLOCK_FIELDS = ("index", "output_index", "item_id", "contentBlockIndex")
_PLACE_FIELDS = frozenset({*_BLOCK_FIELDS, "type"})
_ENDINGS = ("_stop", ".done", ".completed", ".incomplete", ".failed", "message_delta", "error")
_THOUGHTS = frozenset({"thinking", "reasoningContent", "reasoning_content", "reasoning", "reasoning_details"})


class Delta(Struct, frozen=True):
    """Text that the next event may continue."""

    path: Path
    holder: JsonObject
    key: str
    text_id: Hashable
    is_json: bool


def deltas_in(event: JsonObject) -> Iterator[Delta]:
    kind = text_at(event, "type")
    if "reasoning" in kind or kind.endswith("audio.delta"):
        return
    for pattern in (pattern for pattern in _DELTAS if pattern[0] in event):
        key = str(pattern[-1])
        is_json = key in ("partial_json", "input", "arguments") or "arguments" in kind
        for path, indexes, holder in _objects_at(event, pattern[:-1]):
            if isinstance(holder.get(key), str) and not holder.get("thought"):
                text_id = (block_of(event), kind, pattern, indexes)
                yield Delta((*path, key), holder, key, text_id, is_json)


def _objects_at(value: Json, pattern: Path) -> Iterator[tuple[Path, str, JsonObject]]:
    """Each with the numbers that the API gives to the choice and the call that it is in."""
    if not pattern:
        yield from [((), "", value)] if isinstance(value, dict) else ()
    elif pattern[0] == _EACH and isinstance(value, list):
        for at, item in enumerate(value):
            for path, indexes, found in _objects_at(item, pattern[1:]):
                yield (at, *path), f"{item.get('index', 0)}/{indexes}", found
    elif isinstance(value, dict) and pattern[0] in value:
        for path, indexes, found in _objects_at(value[pattern[0]], pattern[1:]):
            yield (pattern[0], *path), indexes, found


def block_of(event: JsonObject) -> str:
    """Which block of the reply it is about. Empty if none, or all."""
    return next((str(event[field]) for field in _BLOCK_FIELDS if field in event), "")


def ends_a_text(event: JsonObject) -> bool:
    choices = (*list_at(event, "choices"), *list_at(object_at(event, "response") or event, "candidates"))
    return bool(
        text_at(event, "type").endswith(_ENDINGS)
        or any(event.get(field) for field in ("done", "stop_reason", "contentBlockStop", "error"))
        or any(text_at(one, "finish_reason") or text_at(one, "finishReason") for one in choices)
    )


def continuation(event: JsonObject, path: Path, text: str) -> JsonObject:
    """An event that only adds `text` there. Clients join up whatever is repeated, such as a tool's name."""

    def pruned(value: Json, path: Path) -> Json:
        if not path:
            return text
        if isinstance(path[0], int):
            return [pruned(value[path[0]], path[1:])]
        keeps_role = "role" in value and ("parts" in value or value is event.get("message"))
        kept = {key: value[key] for key in value if key in _PLACE_FIELDS or (key == "role" and keeps_role)}
        return kept | {path[0]: pruned(value[path[0]], path[1:])}

    plain = {key: value for key, value in event.items() if not isinstance(value, dict | list)}
    return plain | dict(pruned(event, path))


def is_a_thought(key: str, value: Json) -> bool:
    """A client sends it back, and the provider may check that it is as it was."""
    return key in _THOUGHTS or (
        isinstance(value, dict) and ("reasoning" in text_at(value, "type") or value.get("thought") is True)
    )


def signed_thoughts(value: Json) -> Iterator[str]:
    """The text that a signature covers, in one event of a stream or in a whole reply."""
    if isinstance(value, list):
        for item in value:
            yield from signed_thoughts(item)
    elif isinstance(value, dict):
        bedrock = object_at(value, "reasoningContent")
        if text := text_at(value, "thinking") or text_at(bedrock.get("reasoningText", bedrock), "text"):
            yield text
        for key in ("delta", "content_block", "content", "output", "message"):
            yield from signed_thoughts(value.get(key))
