"""Find the conversations in a log of OpenAI- or Anthropic-style messages, requests or responses."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from interlock.model.values import Json, JsonObject, utf8
from interlock.trace.format import parse_json
from interlock.trace.importers import anthropic, openai
from interlock.trace.importers.documents import at, objects_at, text_at
from interlock.trace.importers.history import CODEX, Call, Entry, History, Result, parse_time
from interlock.trace.session import LABELS, Label, label_from_folder

MAX_WRAPPING_DEPTH = 4
MAX_CANDIDATES = 64
"""Of the conversations that open with the same call id, how many a request is compared with."""
_ASKED = ("messages", "input", "items", "data", "conversation", "history")
_WRAPPERS = ("request", "params", "body", "response", "result", "payload", "message", "item")
_ID_KEYS = ("session_id", "conversation_id", "thread_id")
_TIME_KEYS = ("timestamp", "created_at", "created")
_READERS = {"anthropic": anthropic.steps_in, "openai": openai.steps_in}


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
        self.histories: list[History] = []
        self._stem, self._label = path.name.removesuffix(".gz").rsplit(".", 1)[0], label_from_folder(path)
        self._current: History | None = None
        self._named: dict[str, History] = {}
        self._by_first_call: defaultdict[str, list[History]] = defaultdict(list)
        self._by_response: dict[str, History] = {}
        self._by_call: dict[str, History] = {}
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
            (style, Entry(step, _time(message, record), self._cwd))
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
        self._by_call.update((entry.step.id, history) for entry in entries if isinstance(entry.step, Call))

    def _continued(self, record: Json, entries: list[Entry], asked: int) -> History | None:
        if name := _name(record, _ID_KEYS):
            return self._named.get(name)
        first = entries[0].step if entries else None
        if isinstance(first, Result) and first.id and first.id in self._by_call:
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

    def _new(self, record: Json) -> History:
        name = _name(record, _ID_KEYS)
        own_id = "" if _is_message(record) else _name(record, ("id", "custom_id"))
        history = History(
            id=name or own_id or self._stem, format="", label=self._label_of(record), client=self._client
        )
        self.histories.append(history)
        if name:
            self._named[name] = history
        return history


def _starts_with(entries: list[Entry], earlier: list[Entry]) -> bool:
    pairs = zip(entries, earlier, strict=False)
    return len(entries) >= len(earlier) and all(new.step == old.step for new, old in pairs)
