"""Claude Code's transcripts and its `stream-json` output: records around Anthropic messages."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from interlock.model.values import Json, JsonObject
from interlock.trace.importers import anthropic
from interlock.trace.importers.contents import as_result
from interlock.trace.importers.documents import at, text_at
from interlock.trace.importers.history import CLAUDE_CODE, Call, Entry, History, Result, Step, parse_time
from interlock.trace.session import Label

_LINE_NUMBER = re.compile(r"^ *\d+[→\t]", re.MULTILINE)


def session_of(record: Json) -> str:
    """Empty for a record of any other kind of log."""
    if not text_at(record, "type") or "role" in record:
        return ""
    if "uuid" in record or "parent_tool_use_id" in record or at(record, "message", "role"):
        return text_at(record, "sessionId") or text_at(record, "session_id")
    return ""


def _as_in_the_file(result: Result, record: JsonObject) -> Result:
    """`Read` numbers its lines for the model. A hook sees the file itself."""
    details = record.get("toolUseResult") or record.get("tool_use_result")
    if content := text_at(details, "file", "content"):
        return replace(result, result=as_result(content))
    blocks = [
        block | {"text": _LINE_NUMBER.sub("", block["text"])} if "text" in block else block
        for block in result.result["content"]
    ]
    return replace(result, result=result.result | {"content": blocks})


class Transcripts:
    """Subagents and resumed sessions join the conversation that they came from, and repeats count once."""

    def __init__(self) -> None:
        self._by_session: dict[str, History] = {}
        self._by_record: dict[str, History] = {}
        self._cwd: dict[str, str] = {}
        self._seen: dict[tuple[str, type, str], Step] = {}

    def add(self, record: JsonObject, session: str, label: Label | None) -> None:
        history = self._by_session.get(session) or self._by_record.get(text_at(record, "parentUuid"))
        history = history or History(id=session, format=CLAUDE_CODE, label=label, client=CLAUDE_CODE)
        self._by_session[session] = history
        if uuid := text_at(record, "uuid"):
            self._by_record[uuid] = history
        cwd = self._cwd[session] = text_at(record, "cwd") or self._cwd.get(session, "")
        time = parse_time(record.get("timestamp"))
        if record["type"] == "progress" and isinstance(at(record, "data", "message"), dict):
            record = record["data"]["message"]  # a subagent's own record
        if isinstance(record.get("message"), dict):
            history.entries += (Entry(step, time, cwd) for step in self._new_steps(history, record))

    def _new_steps(self, history: History, record: JsonObject) -> Iterator[Step]:
        for step in anthropic.steps_in(record["message"]):
            call = self._seen.get((history.id, Call, step.id))
            if isinstance(step, Result) and isinstance(call, Call) and call.name == "Read":
                step = _as_in_the_file(step, record)
            elif isinstance(step, Call) and step.name == "ReadMcpResourceTool":
                step = replace(step, server=text_at(step.arguments, "server"))
            key = (history.id, type(step), step.id)
            if not step.id or self._seen.get(key) != step:
                self._seen[key] = step
                yield step

    def histories(self) -> list[History]:
        histories = list({history.id: history for history in self._by_session.values()}.values())
        for history in histories:
            _sort_by_time(history.entries)
        return histories


def _sort_by_time(entries: list[Entry]) -> None:
    """An entry with no time stays behind the one before it."""
    times, time = [], 0.0
    for entry in entries:
        times.append(time := entry.time or time)
    entries[:] = [entries[index] for index in sorted(range(len(entries)), key=times.__getitem__)]
