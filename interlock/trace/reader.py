"""Split a trace file into sessions, and later turn each one's lines into events.

Splitting parses no event, so that workers can share that work. No message here quotes a line, because any
line may hold a secret.
"""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import get_args

import msgspec
from msgspec import Struct

from interlock.model.decision import Decision
from interlock.model.errors import InterlockError
from interlock.model.events import Event, Loss, Skipped
from interlock.model.values import JsonObject
from interlock.trace.format import (
    MAX_LINE_BYTES,
    VERSION,
    VERSION_FIELD,
    LineTooLongError,
    parse_json,
    read_lines,
    split_header,
    upgraded,
)
from interlock.trace.keys import KEY_VARIABLE, Keyring
from interlock.trace.sealing import BrokenSealError, Envelope, Opener, SealedLine
from interlock.trace.session import (
    LABELS,
    Label,
    Problem,
    RecordedSession,
    Step,
    UnreadableSessionError,
    label_from_folder,
)
from interlock.trace.spool import Spool

_EVENT_TYPES = frozenset(kind.__struct_config__.tag for kind in get_args(Event))
_decode_event = msgspec.json.Decoder(Event).decode
_decode_sealed = msgspec.json.Decoder(SealedLine).decode
# The parts of msgspec's messages that come from the schema, and never from the input.
_SAFE_REASON = re.compile(r"Object missing required field `\w+`|Expected `[\w |]+`")
_SAFE_PLACE = re.compile(r" - at `\$\.([a-z_]+)[\w.\[\]]*`$")
_RESTORE = "The session was not scored; restore the file from a good copy."
MAX_SESSION_BYTES = 4 * 1024 * 1024 * 1024
_NO_HEADER = (
    'This is not an Interlock trace, or its header is damaged: it must start with {"interlock_trace":1}. '
    "`interlock trace import` converts other logs."
)
READ_ERRORS = (OSError, EOFError, zlib.error, UnicodeError, LineTooLongError)


class _UnreadableError(Exception):
    """Why a whole session cannot be scored."""


def _field_fault(error: msgspec.ValidationError) -> str:
    reason, place = _SAFE_REASON.match(str(error)), _SAFE_PLACE.search(str(error))
    fault = reason[0].replace("Object missing", "missing").lower() if reason else "invalid value"
    return f"{fault} in `{place[1]}`" if place else fault


def _is_cut_off(line: bytes) -> bool:
    """Whether `line` is the start of a JSON object that its writer never finished."""
    try:
        msgspec.json.decode(line.rstrip(b"\r\n"), type=msgspec.Raw)
    except msgspec.DecodeError as error:
        stops_short = "truncated" in str(error) or not line.endswith((b"\n", b"\r"))
        return stops_short and line.lstrip().startswith((b"{", b"\0")) and not _is_json(line)
    except (RecursionError, UnicodeDecodeError):
        pass
    return False


def _is_json(line: bytes) -> bool:
    try:
        parse_json(line)
    except (ValueError, RecursionError):
        return False
    return True


def _plain_event(line: bytes, version: int) -> Event | None:
    """None for an event of a type that the format does not define."""
    if version == VERSION:
        try:
            event: Event = _decode_event(line)
            return event
        except (msgspec.MsgspecError, ValueError, RecursionError):
            pass  # the slow way takes more JSON, and can say what is wrong
    try:
        fields = parse_json(line)
        if (
            isinstance(fields, dict)
            and isinstance(kind := fields.get("type"), str)
            and kind not in _EVENT_TYPES
        ):
            return None
        return upgraded(fields, version)
    except msgspec.ValidationError as error:
        fault = f"not a valid event ({_field_fault(error)})"
    except UnicodeError:
        fault = "not UTF-8"
    except ValueError:
        fault = "not JSON"
    except RecursionError:
        fault = "nested too deeply"
    raise _UnreadableError(
        f"The line is damaged: it is {fault}. The session was not scored; repair the line."
    )


def _sealed_event(line: bytes, opener: Opener) -> tuple[Event, Decision] | None:
    try:
        sealed = _decode_sealed(line)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        raise _UnreadableError(f"The line is damaged: it is not a sealed event. {_RESTORE}") from None
    try:
        return opener.open(sealed)
    except BrokenSealError:
        raise _UnreadableError(
            f"The recording is damaged: this line was altered, or lines were moved or removed. {_RESTORE}"
        ) from None
    except RecursionError:
        # Packing takes less stack than unpacking, and how much there is depends on the Python.
        return Loss(t=sealed.t, where="recorder", count=1), Decision(sealed.n)
    except (msgspec.MsgspecError, ValueError):
        raise _UnreadableError("This version cannot read the sealed event. Upgrade Interlock.") from None


class SessionText(Struct):
    """A session's header and its unparsed lines."""

    file: str
    header_line: int
    ordinal: int
    header: JsonObject
    folder_label: Label | None
    lines: Spool
    size: int = 0

    def __repr__(self) -> str:
        return f"SessionText({self.file}:{self.header_line})"

    def append(self, number: int, line: bytes) -> None:
        self.lines.append(number, line)
        self.size += len(line)

    def load(self, keyring: Keyring) -> RecordedSession | Problem:
        session = StreamedSession(self, keyring)
        try:
            steps = list(session.steps())
        except UnreadableSessionError as error:
            return error.problem
        events, live = [event for event, _ in steps], [decision for _, decision in steps if decision]
        problems = tuple(session.problems)
        return RecordedSession(session.id, session.label, self.file, events, live, problems, size=self.size)

    def steps(self, keyring: Keyring, problems: list[Problem]) -> Iterator[Step]:
        number, t, last = self.header_line, 0.0, self.lines.last
        cut_at = last[0] if last and _is_cut_off(last[1]) else None
        is_live = "imported" not in self.header
        try:
            version, opener = self._version(), self._opener(keyring)
            for number, line in self.lines:
                if number == cut_at:
                    break
                if opener is None:
                    event = _plain_event(line, version) or self._skip(number, t, problems)
                    t = event.t
                    yield event, None
                elif opened := _sealed_event(line, opener):
                    yield opened if is_live else (opened[0], None)
        except _UnreadableError as error:
            raise UnreadableSessionError(Problem(self.file, number, str(error))) from None
        if cut_at:
            problems.append(self._warning(cut_at, "The last line is cut off, and was left out."))
        elif opener and not opener.ended:
            problems.append(
                self._warning(number, "The recording has no end: it is still running, or was cut.")
            )

    def _warning(self, number: int, message: str) -> Problem:
        return Problem(self.file, number, message, incomplete=False)

    def _skip(self, number: int, t: float, problems: list[Problem]) -> Event:
        if not problems:
            message = "The event's `type` is unknown, so it was skipped. Correct it, or upgrade Interlock."
            problems.append(Problem(self.file, number, message))
        return Skipped(t=t, reason="unknown event type")

    def _version(self) -> int:
        version = self.header[VERSION_FIELD]
        if isinstance(version, bool) or version not in range(1, 1000):
            raise _UnreadableError(f"The header's format version is not known. This version reads {VERSION}.")
        if version > VERSION:
            raise _UnreadableError(
                f"The trace has a newer format ({version}) than this version reads ({VERSION}). "
                "Upgrade Interlock."
            )
        return int(version)

    def _opener(self, keyring: Keyring) -> Opener | None:
        if not isinstance(self.header.get("sealed"), dict):
            return None
        try:
            envelope = msgspec.convert(self.header["sealed"], Envelope)
            if not re.fullmatch("[0-9a-f]{16}", envelope.key_id):
                raise BrokenSealError
            if private := keyring.find(envelope.key_id):
                return Opener(envelope, private)
        except (ValueError, msgspec.ValidationError, BrokenSealError):
            raise _UnreadableError(f"The header's sealed key is damaged. {_RESTORE}") from None
        except InterlockError as error:
            raise _UnreadableError(str(error)) from None
        raise _UnreadableError(
            f"It is sealed to key {envelope.key_id}, and that private key is not in "
            f"{' or '.join(map(str, keyring.places))}. Name its trace.key with --key or {KEY_VARIABLE}."
        )

    def label(self, problems: list[Problem]) -> Label | None:
        written = self.header.get("label")
        if written is None or written == "":
            return self.folder_label
        if isinstance(written, str) and (label := LABELS.get(written.strip().lower())):
            return label
        message = "The label is not benign, malicious or gap, so the session counts as unlabelled."
        problems.append(self._warning(self.header_line, message))
        return None


class StreamedSession:
    """Parses its lines anew on each pass, so that a long session takes no more memory than a short one."""

    adapt_policy = None

    def __init__(self, text: SessionText, keyring: Keyring) -> None:
        self._text, self._keyring = text, keyring
        self.id = session_id_of(text.header, text.file, text.ordinal)
        self.file = text.file
        self._on_label: list[Problem] = []
        self.label = text.label(self._on_label)
        self.problems: list[Problem] = []

    def steps(self) -> Iterator[Step]:
        problems: list[Problem] = []
        yield from self._text.steps(self._keyring, problems)
        self.problems = problems + self._on_label


def session_id_of(header: JsonObject, file: str, ordinal: int) -> str:
    """A session with no id is named for its file and its place in it."""
    written = header.get("id")
    if (isinstance(written, str) and written) or (isinstance(written, int) and written.bit_length() <= 64):
        return str(written)
    return f"{Path(file).name}#{ordinal}"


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
                session, skipping = SessionText(name, number, count, header, folder_label, Spool()), False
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
