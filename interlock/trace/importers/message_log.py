"""Find the conversations in a log of messages, requests or responses.

Tool calls are read from the content blocks of Anthropic's Messages API, and from OpenAI's Chat Completions
messages and Responses items.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from interlock.model.values import Json, JsonObject, utf8
from interlock.trace.format import parse_json
from interlock.trace.importers.documents import at, objects_at, text_at
from interlock.trace.importers.history import (
    CODEX,
    LoggedCall,
    LoggedResult,
    LoggedStep,
    Step,
    Transcript,
    as_arguments,
    as_result,
    parse_time,
)
from interlock.trace.session import LABELS, Label, label_from_folder

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
# The tools that the provider runs, whose one item is both the call and its result.
_HOSTED_OUTPUTS = {
    "mcp_call": "output",
    "web_search_call": "results",
    "file_search_call": "results",
    "code_interpreter_call": "outputs",
}
MAX_WRAPPING_DEPTH = 4
MAX_CANDIDATES = 64
"""Of the conversations that open with the same call id, how many a request is compared with."""
_ASKED = ("messages", "input", "items", "data", "conversation", "history")
_WRAPPERS = ("request", "params", "body", "response", "result", "payload", "message", "item")
_ID_KEYS = ("session_id", "conversation_id", "thread_id")
_TIME_KEYS = ("timestamp", "created_at", "created")


def anthropic_steps(message: JsonObject) -> Iterator[Step]:
    for block in objects_at(message, "content"):
        kind = text_at(block, "type")
        if kind in _CALLS:
            arguments = as_arguments(block.get("input"))
            yield LoggedCall(
                text_at(block, "id"), text_at(block, "name"), arguments, text_at(block, "server_name")
            )
        elif kind.endswith("tool_result"):
            result = as_result(block.get("content"), failed=block.get("is_error") is True)
            yield LoggedResult(text_at(block, "tool_use_id"), result)


def _chat_call(call_id: str, function: Json) -> LoggedCall:
    arguments = at(function, "arguments") or at(function, "input")
    return LoggedCall(call_id, text_at(function, "name"), as_arguments(arguments))


def _chat_steps(message: JsonObject) -> Iterator[Step]:
    """Where there are no ids, as with `function_call`, results answer calls in order."""
    for call in objects_at(message, "tool_calls"):
        yield _chat_call(text_at(call, "id"), call.get("function") or call.get("custom") or call)
    if isinstance(message.get("function_call"), dict):
        yield _chat_call("", message["function_call"])
    if message.get("role") in ("tool", "function"):
        yield LoggedResult(text_at(message, "tool_call_id"), as_result(message.get("content")))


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
        yield LoggedCall(call_id, name, _item_arguments(item), text_at(item, "server_label"))
        if kind in _HOSTED_OUTPUTS:
            error = item.get("error")
            yield LoggedResult(
                call_id, as_result(error or item.get(_HOSTED_OUTPUTS[kind]), failed=bool(error))
            )
    elif kind == "shell_call_output":
        streams = [text_at(run, name) for run in objects_at(item, "output") for name in ("stdout", "stderr")]
        yield LoggedResult(call_id, as_result(list(filter(None, streams)) if streams else item.get("output")))
    elif kind.endswith("_call_output"):
        yield LoggedResult(call_id, as_result(item.get("output")))


def _openai_steps(message: JsonObject) -> Iterator[Step]:
    return _chat_steps(message) if "role" in message else _item_steps(message)


_READERS = {"anthropic": anthropic_steps, "openai": _openai_steps}


def _is_message(value: Json) -> bool:
    kind = text_at(value, "type")
    return bool(text_at(value, "role")) or kind == "reasoning" or kind.endswith(("_call", "_call_output"))


def _unquoted(value: Json) -> Json:
    """Loggers often keep a body as a string."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return parse_json(utf8(value))
    return value


def _messages(record: Json, depth: int = 0) -> Iterator[tuple[JsonObject, bool]]:
    """Each message, and whether it is part of a list that tells the conversation from its start."""
    if _is_message(record):
        yield record, False
    elif isinstance(record, list):
        yield from ((message, True) for message in record if _is_message(message))
    elif isinstance(record, dict) and depth < MAX_WRAPPING_DEPTH:
        for key in _ASKED:
            yield from ((message, True) for message in objects_at(record, key) if _is_message(message))
        if isinstance(record.get("input"), str):
            yield {"role": "user"}, True
        answers = [*objects_at(record, "output"), *objects_at(record, "choices")[:1]]
        for inner in (*(_unquoted(record.get(key)) for key in _WRAPPERS), *answers):
            yield from _messages(inner, depth + 1)


def _time(*holders: Json) -> float | None:
    return next(filter(None, (parse_time(at(holder, key)) for holder in holders for key in _TIME_KEYS)), None)


def _name(record: Json, keys: tuple[str, ...]) -> str:
    names = (at(record, key) for key in keys)
    return next((str(name) for name in names if name != "" and type(name) in (str, int)), "")


class MessageLog:
    """One file. A request that repeats an earlier one's calls and goes on from there continues it."""

    def __init__(self, path: Path) -> None:
        self.histories: list[Transcript] = []
        self._stem, self._label = path.name.removesuffix(".gz").rsplit(".", 1)[0], label_from_folder(path)
        self._current: Transcript | None = None
        self._named: dict[str, Transcript] = {}
        self._by_first_call: defaultdict[str, list[Transcript]] = defaultdict(list)
        self._by_response: dict[str, Transcript] = {}
        self._by_call: dict[str, Transcript] = {}
        self._lengths: dict[int, int] = {}
        """How many messages each history's latest request held."""
        self._client = self._cwd = ""

    def add(self, record: Json) -> None:
        if isinstance(record, dict) and record.keys() & {"conversations", "sessions"}:
            record = record.get("conversations") or record.get("sessions")
        if isinstance(record, list) and not any(map(_is_message, record)):
            for part in record:
                self._add_one(part)
        else:
            self._add_one(record)

    def _add_one(self, record: Json) -> None:
        if text_at(record, "type") in ("session_meta", "turn_context"):  # a Codex rollout
            self._client, self._cwd = CODEX, text_at(record, "payload", "cwd") or self._cwd
        messages = list(_messages(record))
        if not messages:
            return
        found = [
            (style, LoggedStep(step, _time(message, record), self._cwd))
            for message, _ in messages
            for style, steps_in in _READERS.items()
            for step in steps_in(message)
        ]
        entries = [entry for _, entry in found]
        asked = sum(from_the_start for _, from_the_start in messages)
        history = self._current = self._continued(record, entries, asked) or self._new(record)
        known = len(history.entries) if asked and _starts_with(entries, history.entries) else 0
        if entries and not history.entries:
            history.format = found[0][0]
            self._by_first_call[entries[0].step.id].append(history)
        history.entries += entries[known:]
        self._lengths[id(history)] = asked or self._lengths.get(id(history), 0)
        if response_id := text_at(record, "response", "id") or text_at(record, "id"):
            self._by_response[response_id] = history
        self._by_call.update(
            (entry.step.id, history) for entry in entries if isinstance(entry.step, LoggedCall)
        )

    def _continued(self, record: Json, entries: list[LoggedStep], asked: int) -> Transcript | None:
        if name := _name(record, _ID_KEYS):
            return self._named.get(name)
        first = entries[0].step if entries else None
        if isinstance(first, LoggedResult) and first.id and first.id in self._by_call:
            return self._by_call[first.id]
        previous = text_at(record, "previous_response_id") or text_at(
            record, "request", "previous_response_id"
        )
        if not asked or previous:
            return self._by_response.get(previous, self._current)
        for history in reversed(self._by_first_call[first.id][-MAX_CANDIDATES:] if first else []):
            grew = asked > self._lengths[id(history)] and history.label == self._label_of(record)
            if grew and _starts_with(entries, history.entries):
                return history
        return None

    def _label_of(self, record: Json) -> Label | None:
        return LABELS.get(text_at(record, "label").strip().lower(), self._label)

    def _new(self, record: Json) -> Transcript:
        name = _name(record, _ID_KEYS)
        own_id = "" if _is_message(record) else _name(record, ("id", "custom_id"))
        history = Transcript(
            id=name or own_id or self._stem, format="", label=self._label_of(record), client=self._client
        )
        self.histories.append(history)
        if name:
            self._named[name] = history
        return history


def _starts_with(entries: list[LoggedStep], earlier: list[LoggedStep]) -> bool:
    pairs = zip(entries, earlier, strict=False)
    return len(entries) >= len(earlier) and all(new.step == old.step for new, old in pairs)
