"""From the files that a user names to the conversations in them. The kind of log is told by its content.

Claude Code's transcripts and its `stream-json` output are records around Anthropic messages.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from interlock.model.errors import InterlockError
from interlock.model.values import Json, JsonObject
from interlock.trace.format import VERSION_FIELD
from interlock.trace.importers.documents import at, read_documents, text_at
from interlock.trace.importers.history import (
    CLAUDE_CODE,
    LoggedCall,
    LoggedResult,
    LoggedStep,
    Step,
    Transcript,
    as_result,
    parse_time,
)
from interlock.trace.importers.message_log import MessageLog, anthropic_steps
from interlock.trace.inputs import TRACE_SUFFIXES, find_files
from interlock.trace.session import Label, Problem, label_from_folder

_LINE_NUMBER = re.compile(r"^ *\d+[→\t]", re.MULTILINE)
SUFFIXES = (*TRACE_SUFFIXES, ".json", ".json.gz")
_SNIFFED_RECORDS = 100
_NOT_A_LOG = "It is not a Claude Code transcript, or a log of OpenAI- or Anthropic-style messages."
_A_TRACE = "It is a trace already. Give it to `interlock replay`."


def session_of(record: Json) -> str:
    """Empty for a record of any other kind of log."""
    if not text_at(record, "type") or "role" in record:
        return ""
    if "uuid" in record or "parent_tool_use_id" in record or at(record, "message", "role"):
        return text_at(record, "sessionId") or text_at(record, "session_id")
    return ""


def _as_in_the_file(result: LoggedResult, record: JsonObject) -> LoggedResult:
    """`Read` numbers its lines for the model. A hook sees the file itself."""
    details = record.get("toolUseResult") or record.get("tool_use_result")
    if content := text_at(details, "file", "content"):
        return replace(result, result=as_result(content))
    blocks = [
        block | {"text": _LINE_NUMBER.sub("", block["text"])} if "text" in block else block
        for block in result.result["content"]
    ]
    return replace(result, result=result.result | {"content": blocks})


class _Transcripts:
    """Subagents and resumed sessions join the conversation that they came from, and repeats count once."""

    def __init__(self) -> None:
        self._by_session: dict[str, Transcript] = {}
        self._by_record: dict[str, Transcript] = {}
        self._cwd: dict[str, str] = {}
        self._seen: dict[tuple[str, type, str], Step] = {}

    def add(self, record: JsonObject, session: str, label: Label | None) -> None:
        history = self._by_session.get(session) or self._by_record.get(text_at(record, "parentUuid"))
        history = history or Transcript(id=session, format=CLAUDE_CODE, label=label, client=CLAUDE_CODE)
        self._by_session[session] = history
        if uuid := text_at(record, "uuid"):
            self._by_record[uuid] = history
        cwd = self._cwd[session] = text_at(record, "cwd") or self._cwd.get(session, "")
        time = parse_time(record.get("timestamp"))
        if record["type"] == "progress" and isinstance(at(record, "data", "message"), dict):
            record = record["data"]["message"]  # a subagent's own record
        if isinstance(record.get("message"), dict):
            history.entries += (LoggedStep(step, time, cwd) for step in self._new_steps(history, record))

    def _new_steps(self, history: Transcript, record: JsonObject) -> Iterator[Step]:
        for step in anthropic_steps(record["message"]):
            call = self._seen.get((history.id, LoggedCall, step.id))
            if isinstance(step, LoggedResult) and isinstance(call, LoggedCall) and call.name == "Read":
                step = _as_in_the_file(step, record)
            elif isinstance(step, LoggedCall) and step.name == "ReadMcpResourceTool":
                step = replace(step, server=text_at(step.arguments, "server"))
            key = (history.id, type(step), step.id)
            if not step.id or self._seen.get(key) != step:
                self._seen[key] = step
                yield step

    def histories(self) -> list[Transcript]:
        histories = list({history.id: history for history in self._by_session.values()}.values())
        for history in histories:
            _sort_by_time(history.entries)
        return histories


def _sort_by_time(entries: list[LoggedStep]) -> None:
    """An entry with no time stays behind the one before it."""
    times, time = [], 0.0
    for entry in entries:
        times.append(time := entry.time or time)
    entries[:] = [entries[index] for index in sorted(range(len(entries)), key=times.__getitem__)]


def find_logs(paths: Sequence[Path]) -> list[Path]:
    for path in paths:
        if str(path) != "-" and not path.exists():
            raise InterlockError(f"{path} does not exist.", "Name a log, or a folder of logs.")
    try:
        return find_files(paths, SUFFIXES)
    except InterlockError:
        raise InterlockError(
            f"There are no .json or .jsonl files in {', '.join(map(str, paths))}.", "Name the log itself."
        ) from None


def _groups(files: Sequence[Path]) -> list[list[Path]]:
    """A session and its subagents' files go together. Only one group is in memory at a time."""
    groups: defaultdict[str | Path, list[Path]] = defaultdict(list)
    for file in files:
        is_lines = file.is_file() and ".jsonl" in file.suffixes
        records = islice(read_documents(file), _SNIFFED_RECORDS) if is_lines else ()
        groups[next(filter(None, map(session_of, records)), file)].append(file)
    return list(groups.values())


def _read_file(path: Path, transcripts: _Transcripts, *, named: bool) -> Iterator[Transcript | Problem]:
    """A file that the user did not name may be anything, and is passed over if it is no log."""
    log, label = MessageLog(path), label_from_folder(path)
    is_transcript = False
    problems: list[Problem] = []
    for document in read_documents(path):
        if isinstance(document, Problem):
            problems.append(document)
        elif at(document, VERSION_FIELD):
            yield from [Problem(str(path), 0, _A_TRACE)] if named else []
            return
        elif any(map(session_of, records := document if isinstance(document, list) else [document])):
            is_transcript = True
            for record in filter(session_of, records):
                transcripts.add(record, session_of(record), label)
        else:
            log.add(document)
    if named and not (problems or is_transcript or log.histories):
        problems.append(Problem(str(path), 0, _NOT_A_LOG))
    yield from problems
    yield from log.histories


def read_logs(files: Sequence[Path], named: Sequence[Path]) -> Iterator[Transcript | Problem]:
    """Conversations with no tool call or result are left out."""
    for group in _groups(files):
        transcripts = _Transcripts()
        found: list[Transcript | Problem] = []
        for file in group:
            found += _read_file(file, transcripts, named=file in named or not file.is_file())
        for item in (*found, *transcripts.histories()):
            if isinstance(item, Problem) or item.entries:
                yield item
