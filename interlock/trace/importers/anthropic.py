"""Tool calls in the content blocks of Anthropic's Messages API."""

from collections.abc import Iterator

from interlock.model.values import JsonObject
from interlock.trace.importers.contents import as_arguments, as_result
from interlock.trace.importers.documents import objects_at, text_at
from interlock.trace.importers.history import Call, Result, Step

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")


def steps_in(message: JsonObject) -> Iterator[Step]:
    for block in objects_at(message, "content"):
        kind = text_at(block, "type")
        if kind in _CALLS:
            arguments = as_arguments(block.get("input"))
            yield Call(text_at(block, "id"), text_at(block, "name"), arguments, text_at(block, "server_name"))
        elif kind.endswith("tool_result"):
            result = as_result(block.get("content"), failed=block.get("is_error") is True)
            yield Result(text_at(block, "tool_use_id"), result)
