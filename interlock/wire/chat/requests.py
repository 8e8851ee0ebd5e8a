"""Read a request to a model. The APIs differ in their names, and so are told apart by shape."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, TypeAlias

import msgspec
from msgspec import Raw, Struct

from interlock.model.values import Json, JsonObject
from interlock.wire.mcp.messages import list_at, object_at, text_at

Entry: TypeAlias = tuple[str, int, int]
"""A field's name, and the start and end of one value in it. The names themselves are entries of no field."""

STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_NAME = re.compile(rb'\s*[{,]\s*("(?:[^"\\]++|\\.)*+")\s*:\s*')
_BEFORE_AN_ITEM = re.compile(rb"\s*[\[,]\s*")
_END = re.compile(rb"\s*(?:\{\s*)?\}")
_WRAPPERS = ("request", "response")
"""Google's Code Assist and OpenAI's Realtime API put the request itself under these."""
_CONVERSATION = ("messages", "contents", "input", "prompt", "item")
_INSTRUCTIONS = ("system", "instructions", "systemInstruction", "system_instruction")
_TEXT_FIELDS = ("text", "content", "output", "parts", "json", "stdout", "stderr", "error")
_members = msgspec.json.Decoder(dict[str, Raw]).decode
_items = msgspec.json.Decoder(list[Raw]).decode


class NotAChatError(Exception):
    """The body is not a JSON object with one value for each name."""


def entries_of(body: bytes) -> list[Entry]:
    """Each message, tool and setting, unparsed. Nothing but punctuation and space lies between them."""
    try:
        return list(_entries(body, Raw(body), 0))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise NotAChatError from None


def _entries(body: bytes, whole: Raw, at: int) -> Iterator[Entry]:
    for field, value in _members(whole).items():
        name = _NAME.match(body, at)
        # Of a name that is repeated, the parser kept the last value alone.
        if not (name and body.startswith(memoryview(value), name.end())):
            raise NotAChatError
        yield "", *name.span(1)
        start, at = name.end(), name.end() + len(value)
        if body.startswith(b"[", start):
            for item in _items(value):
                start = _BEFORE_AN_ITEM.match(body, start).end()  # type: ignore[union-attr]
                yield field, start, (start := start + len(item))
        elif field in _WRAPPERS and body.startswith(b"{", start):
            yield from _entries(body, value, start)
        else:
            yield field, start, at
    if not _END.match(body, at):
        raise NotAChatError


def to_json(value: Json) -> bytes:
    """As JavaScript writes it, which escapes only a lone surrogate."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "backslashreplace")


class Said(Struct, frozen=True):
    by: Literal["user", "operator", "model", "tool"]
    content: Json
    """The text, or the arguments of a call, or what it returned."""
    tool: str = ""
    """The one that the model calls."""
    call: str = ""
    """What ties a result to its call."""

    def __repr__(self) -> str:
        return f"Said({self.by!r})"


def said_in(field: str, entry: Json) -> Iterator[Said]:
    if field in _INSTRUCTIONS:
        yield from (Said("operator", text) for text in _texts(entry))
    elif field in _CONVERSATION and isinstance(entry, str):
        yield Said("user", entry)
    elif field in _CONVERSATION and isinstance(entry, dict):
        role, blocks = text_at(entry, "role"), list_at(entry, "content") or list_at(entry, "parts")
        for block in [*(blocks if blocks and role != "tool" else [entry]), *list_at(entry, "tool_calls")]:
            if said := _call(block) or _result(block):
                yield said
            elif role in ("system", "developer"):
                yield from (Said("operator", text) for text in _texts(block))
            else:
                is_users = role == "user" or not (role or text_at(entry, "type"))
                yield from (Said("user" if is_users else "model", text) for text in _texts(block))


def _call(block: Json) -> Said | None:
    call = _first(block, "toolUse", "functionCall", "function")
    if not (call or text_at(block, "type").endswith(("tool_use", "_call"))):
        return None
    call = call or block
    arguments: Json = next((call[key] for key in ("input", "args", "arguments", "action") if key in call), {})
    if isinstance(arguments, str) and "arguments" in call:
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    return Said("model", arguments, text_at(call, "name") or "tool", _id_of(block) or _id_of(call))


def _result(block: Json) -> Said | None:
    if result := _first(block, "functionResponse"):
        return Said("tool", result.get("response"), call=_id_of(result))
    result = _first(block, "toolResult")
    if result or text_at(block, "role") == "tool" or text_at(block, "type").endswith(("_result", "_output")):
        texts = list(_texts(result or block))
        return Said("tool", texts[0] if len(texts) == 1 else texts, call=_id_of(result or block))
    return None


def _first(block: Json, *keys: str) -> JsonObject:
    return next(filter(None, (object_at(block, key) for key in keys)), {})


def _id_of(block: Json) -> str:
    keys = ("call_id", "tool_use_id", "tool_call_id", "toolUseId", "id", "name")
    return next(filter(None, (text_at(block, key) for key in keys)), "")


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        for key in _TEXT_FIELDS:
            yield from [json.dumps(value[key])] if key == "json" and key in value else _texts(value.get(key))


def text_in_place_of(block: JsonObject, text: str) -> JsonObject | None:
    """For an attachment or a signed thought, which the provider would reject if part of it changed."""
    kind = text_at(block, "type")
    if kind in ("input_image", "input_file"):
        return {"type": "input_text", "text": text}
    if kind in ("thinking", "redacted_thinking", "image_url", "file", "input_audio") or (
        kind in ("image", "document") and text_at(object_at(block, "source"), "type") == "base64"
    ):
        return {"type": "text", "text": text}
    in_bytes = "bytes" in object_at(_first(block, "image", "document", "video"), "source")
    if in_bytes or _first(block, "inlineData", "inline_data", "reasoningContent"):
        return {"text": text}
    return None
