"""A log's arguments and outputs in the shapes that MCP gives them."""

from interlock.model.values import Json, JsonObject, utf8
from interlock.trace.format import json_line, parse_json
from interlock.trace.importers.documents import text_at

_TEXT_TYPES = ("text", "input_text", "output_text")


def as_arguments(value: Json) -> JsonObject:
    """Arguments that are no JSON object are kept whole, since a model may leak in those too."""
    if isinstance(value, str) and value.strip():
        try:
            value = parse_json(utf8(value))
        except (ValueError, RecursionError):
            return {"input": value}
    if isinstance(value, dict):
        return value
    return {} if value in (None, "") else {"input": value}


def _block(part: Json) -> JsonObject:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if text_at(part, "type") in _TEXT_TYPES and isinstance(part.get("text"), str):
        return {"type": "text", "text": part["text"]}
    data, media_type = text_at(part, "source", "data"), text_at(part, "source", "media_type")
    if data and text_at(part, "source", "type") == "text":
        return {"type": "text", "text": data}
    if data and part.get("type") == "image":
        return {"type": "image", "data": data, "mimeType": media_type}
    if data:
        return {"type": "resource", "resource": {"uri": "", "mimeType": media_type, "blob": data}}
    return {"type": "text", "text": json_line(part).decode().rstrip()}


def as_result(output: Json, *, failed: bool = False) -> JsonObject:
    result: JsonObject
    if isinstance(output, dict):
        result = {"content": [], "structuredContent": output}
    else:
        parts = output if isinstance(output, list) else [] if output is None else [output]
        result = {"content": list(map(_block, parts))}
    return result | {"isError": True} if failed else result
