"""Split a trace file into sessions, without parsing their events."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from interlock.trace.lines import MAX_LINE_BYTES, LineTooLongError, read_lines, split_header
from interlock.trace.session import Problem, label_from_folder
from interlock.trace.session_text import SessionText

MAX_SESSION_BYTES = 4 * 1024 * 1024 * 1024
_NO_HEADER = (
    'This is not an Interlock trace, or its header is damaged: it must start with {"interlock_trace":1}. '
    "`interlock trace import` converts other logs."
)
READ_ERRORS = (OSError, EOFError, zlib.error, UnicodeError, LineTooLongError)


def describe_read_error(error: BaseException) -> str:
    if isinstance(error, EOFError):
        return "The gzip data is cut off, so whatever followed is missing. Copy the file again."
    if isinstance(error, UnicodeError):
        return "The file is cut off, or is not UTF-8 or UTF-16 text. Copy it again, or save it as UTF-8."
    if isinstance(error, gzip.BadGzipFile | zlib.error):
        return "The gzip data is damaged. Restore the file from a good copy."
    if isinstance(error, OSError):
        return f"Cannot read it: {error.strerror}. Check its path and permissions."
    return f"A line is longer than {MAX_LINE_BYTES >> 20} MiB, so the rest was not read. Remove that line."


def _split(path: Path, file: io.BufferedReader) -> Iterator[SessionText | Problem]:
    name, folder_label = str(path), label_from_folder(path)
    session: SessionText | None = None
    failure: Problem | None = None
    count = 0
    skipping = False
    try:
        for number, line in enumerate(read_lines(file), 1):
            rest, header = split_header(line)
            if rest and not rest.isspace() and not skipping:
                if session is None:
                    skipping = True
                    yield Problem(name, number, _NO_HEADER)
                elif session.size + len(rest) > MAX_SESSION_BYTES:
                    session, skipping = None, True
                    yield Problem(
                        name, number, f"The session is over {MAX_SESSION_BYTES >> 30} GiB. Split it."
                    )
                else:
                    session.append(number, rest)
            if header:
                if session:
                    yield session
                count += 1
                session, skipping = SessionText(name, number, count, header, folder_label, []), False
    except READ_ERRORS as error:
        failure = Problem(name, 0, describe_read_error(error))
    if session:
        yield session
    if failure:
        yield failure
    elif not count and not skipping:
        yield Problem(name, 0, "The file is empty. Remove it, or record again.")


def read_trace(path: Path, on_read: Callable[[int], None] | None = None) -> Iterator[SessionText | Problem]:
    """Holds one session at a time. `on_read` is told how far into the file it has come."""
    try:
        file = path.open("rb")
    except OSError as error:
        yield Problem(str(path), 0, describe_read_error(error))
        return
    with file:
        for found in _split(path, file):
            if on_read and file.seekable():
                on_read(file.tell())
            yield found
