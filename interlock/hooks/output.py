"""A built-in tool's output as an MCP result, and the engine's rewrite of it as output again."""

import json

from interlock.model.values import Json, JsonObject
from interlock.wire.mcp.messages import list_at, object_at, replaced, text_at

# Where the tools of Claude Code and Codex keep text, as opposed to facts about it.
_TEXT_FIELDS = (
    ("file", "content"),
    ("stdout",),
    ("stderr",),
    ("content",),
    ("result",),
    ("output",),
    ("originalFile",),
)
_ENUM_FIELDS = frozenset({"type", "mode", "status", "kind", "action", "cell_type", "edit_mode"})
MAX_ENUM_LENGTH = 24


def _blocks(texts: list[str]) -> list[JsonObject]:
    return [{"type": "text", "text": text} for text in texts]


def _is_block_list(value: Json) -> bool:
    return isinstance(value, list) and all(text_at(block, "type") for block in value)


def _is_result(output: Json) -> bool:
    return isinstance(output, dict) and _is_block_list(output.get("content"))


def _text_fields(output: Json) -> dict[tuple[str, ...], str]:
    return {path: text for path in _TEXT_FIELDS if (text := text_at(object_at(output, *path[:-1]), path[-1]))}


def as_result(output: Json) -> JsonObject:
    if _is_result(output):
        return dict(output)
    if isinstance(output, str):
        return {"content": _blocks([output])}
    if _is_block_list(output):
        return {"content": output}
    if not isinstance(output, dict):
        return {"content": [], "structuredContent": {"output": output}}
    texts = _text_fields(output)
    for path in texts:
        output = replaced(output, path, "")
    return {"content": _blocks(list(texts.values())), "structuredContent": output}


def in_shape_of(output: Json, result: JsonObject) -> Json:
    """The inverse of `as_result(output)`, for a result whose strings were changed in place."""
    texts = [text_at(block, "text") for block in list_at(result, "content")]
    if _is_result(output):
        return result
    if isinstance(output, str):
        return "\n".join(texts)
    if _is_block_list(output):
        return list_at(result, "content")
    rest = object_at(result, "structuredContent")
    if not isinstance(output, dict):
        return rest.get("output")
    for path, text in zip(_text_fields(output), texts, strict=False):
        rest = replaced(rest, path, text)
    return rest


def as_text(result: JsonObject) -> str:
    texts = [text_at(block, "text") or json.dumps(block) for block in list_at(result, "content")]
    if rest := result.get("structuredContent"):
        texts.append(json.dumps(rest, ensure_ascii=False))
    return "\n".join(texts)


def emptied(output: Json, note: str) -> Json:
    """`output` with `note` for all of its text. Claude Code ignores a replacement of another shape."""
    if isinstance(output, str):
        return note
    if _is_block_list(output):
        return _blocks([note])
    if _is_result(output):
        return {**_blank(output, ""), "content": _blocks([note])}
    if texts := _text_fields(output):
        return replaced(_blank(output, ""), next(iter(texts)), note)
    return _blank(output, note)


def _blank(value: Json, filler: str, key: str = "") -> Json:
    if isinstance(value, dict):
        return {name: _blank(item, filler, name) for name, item in value.items() if name.isidentifier()}
    if isinstance(value, list):
        return [_blank(item, filler) for item in value[:1] if filler]
    if isinstance(value, str) and not (key in _ENUM_FIELDS and len(value) <= MAX_ENUM_LENGTH):
        return filler
    return False if key == "isImage" else value
