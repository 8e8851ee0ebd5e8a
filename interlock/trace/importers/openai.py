"""Tool calls in OpenAI's Chat Completions messages and Responses items."""

from collections.abc import Iterator

from interlock.model.values import Json, JsonObject
from interlock.trace.importers.contents import as_arguments, as_result
from interlock.trace.importers.documents import at, objects_at, text_at
from interlock.trace.importers.history import Call, Result, Step

# The tools that the provider runs, whose one item is both the call and its result.
_HOSTED_OUTPUTS = {
    "mcp_call": "output",
    "web_search_call": "results",
    "file_search_call": "results",
    "code_interpreter_call": "outputs",
}


def _chat_call(call_id: str, function: Json) -> Call:
    arguments = at(function, "arguments") or at(function, "input")
    return Call(call_id, text_at(function, "name"), as_arguments(arguments))


def _chat_steps(message: JsonObject) -> Iterator[Step]:
    """Where there are no ids, as with `function_call`, results answer calls in order."""
    for call in objects_at(message, "tool_calls"):
        yield _chat_call(text_at(call, "id"), call.get("function") or call.get("custom") or call)
    if isinstance(message.get("function_call"), dict):
        yield _chat_call("", message["function_call"])
    if message.get("role") in ("tool", "function"):
        yield Result(text_at(message, "tool_call_id"), as_result(message.get("content")))


def _item_arguments(item: JsonObject) -> JsonObject:
    if "arguments" in item or "input" in item:
        return as_arguments(item.get("arguments", item.get("input")))
    built_in = item.get("action") or item.get("operation")
    if isinstance(built_in, dict):
        return {name: value for name, value in built_in.items() if name != "sources"}
    return {name: item[name] for name in ("queries", "code", "actions") if name in item}


def _item_steps(item: JsonObject) -> Iterator[Step]:
    kind, call_id = text_at(item, "type"), text_at(item, "call_id") or text_at(item, "id")
    if kind.endswith("_call"):
        name = text_at(item, "name") or kind.removesuffix("_call")
        yield Call(call_id, name, _item_arguments(item), text_at(item, "server_label"))
        if kind in _HOSTED_OUTPUTS:
            error = item.get("error")
            yield Result(call_id, as_result(error or item.get(_HOSTED_OUTPUTS[kind]), failed=bool(error)))
    elif kind == "shell_call_output":
        streams = [text_at(run, name) for run in objects_at(item, "output") for name in ("stdout", "stderr")]
        yield Result(call_id, as_result(list(filter(None, streams)) if streams else item.get("output")))
    elif kind.endswith("_call_output"):
        yield Result(call_id, as_result(item.get("output")))


def steps_in(message: JsonObject) -> Iterator[Step]:
    return _chat_steps(message) if "role" in message else _item_steps(message)
