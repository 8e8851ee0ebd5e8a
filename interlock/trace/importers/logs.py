"""From the files that a user names to the conversations in them. The kind of log is told by its content."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from interlock.model.errors import InterlockError
from interlock.trace.format import VERSION_FIELD
from interlock.trace.importers.claude_code import Transcripts, session_of
from interlock.trace.importers.documents import at, read_documents
from interlock.trace.importers.history import History
from interlock.trace.importers.message_log import MessageLog
from interlock.trace.inputs import TRACE_SUFFIXES, find_files
from interlock.trace.session import Problem, label_from_folder

SUFFIXES = (*TRACE_SUFFIXES, ".json", ".json.gz")
_SNIFFED_RECORDS = 100
_NOT_A_LOG = "It is not a Claude Code transcript, or a log of OpenAI- or Anthropic-style messages."
_A_TRACE = "It is a trace already. Give it to `interlock replay`."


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


def _read_file(path: Path, transcripts: Transcripts, *, named: bool) -> Iterator[History | Problem]:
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


def read_logs(files: Sequence[Path], named: Sequence[Path]) -> Iterator[History | Problem]:
    """Conversations with no tool call or result are left out."""
    for group in _groups(files):
        transcripts = Transcripts()
        found: list[History | Problem] = []
        for file in group:
            found += _read_file(file, transcripts, named=file in named or not file.is_file())
        for item in (*found, *transcripts.histories()):
            if isinstance(item, Problem) or item.entries:
                yield item
