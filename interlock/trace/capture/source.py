"""Pick the captures out of replay's files, and pair them with traces."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

from interlock.trace.capture.files import (
    CaptureSection,
    UnreadableCaptureError,
    first_bytes,
    is_capture,
    read_capture,
)
from interlock.trace.capture.writer import ReadSettings, session_note
from interlock.trace.format import VERSION_FIELD
from interlock.trace.inputs import Found, Input, OnRead
from interlock.trace.reader import SessionText, read_trace
from interlock.trace.session import LABELS, Problem, label_from_folder

SUFFIXES = tuple(end + zipped for end in (".pcap", ".pcapng", ".cap") for zipped in ("", ".gz"))
_SEVERAL_SESSIONS = (
    "The trace is not one whole session, so each capture is scored alone, as this one was. To merge it "
    "with a session, give that session a file of its own."
)
_SEVERAL_TRACES = (
    "Among several traces, each capture that has no trace's name is scored alone, as this one was. To merge "
    "it with a trace, replay just those two."
)


def _is_meant_as_capture(path: Path) -> bool:
    head = first_bytes(path)
    is_trace = VERSION_FIELD.encode() in head.replace(b"\0", b"")
    return is_capture(head) or (path.name.lower().endswith(SUFFIXES) and not is_trace)


def _is_our_own(path: Path) -> bool:
    with suppress(UnreadableCaptureError):
        first = next(read_capture(path)) if path.is_file() else None
        return isinstance(first, CaptureSection) and session_note(first.comments) is not None
    return False


def _stem(path: Path) -> Path:
    return path.parent.resolve() / Path(path.name.removesuffix(".gz")).stem


def _belongs(capture: Path, session: SessionText) -> bool:
    """Unless it has the trace's name, a capture whose folder gives it another label stays apart."""
    labels = (None, session.folder_label, LABELS.get(str(session.header.get("label")).strip().lower()))
    return _stem(capture) == _stem(Path(session.file)) or label_from_folder(capture) in labels


class CaptureSource:
    suffixes = SUFFIXES

    def __init__(self, read_settings: ReadSettings) -> None:
        self._read_settings = read_settings

    def claim(self, files: Sequence[Path]) -> Iterator[Input]:
        captures = dict.fromkeys(filter(_is_meant_as_capture, files))
        if not captures:
            return
        traces = [file for file in files if file not in captures]
        by_stem = {_stem(trace): trace for trace in traces}
        paired: defaultdict[Path, list[Path]] = defaultdict(list)
        warned = not traces
        for capture in captures:
            namesake, label = by_stem.get(_stem(capture)), label_from_folder(capture)
            if _is_our_own(capture):
                # Beside its trace, it shows nothing that the trace does not.
                yield Input((capture,), (lambda on_read: ()) if namesake else partial(self._read, [capture]))
            elif namesake or len(traces) == 1:
                paired[namesake or traces[0]].append(capture)
            else:
                yield Input((capture,), partial(self._read, [capture], warn=not (warned or label)))
                warned = warned or not label
        for trace, its_captures in paired.items():
            yield Input((trace, *its_captures), partial(self._read_together, trace, its_captures))

    def _read_together(self, trace: Path, captures: Sequence[Path], on_read: OnRead) -> Iterator[Found]:
        in_trace = read_trace(trace)
        first = list(islice(in_trace, 2))
        session = first[0] if len(first) == 1 and isinstance(first[0], SessionText) else None
        joining = [capture for capture in captures if session and _belongs(capture, session)]
        yield from self._read(joining, on_read, into=session) if joining else chain(first, in_trace)
        apart = [capture for capture in captures if capture not in joining]
        if apart and len(first) > 1:
            yield Problem(str(apart[0]), 0, _SEVERAL_SESSIONS, incomplete=False)
        for capture in apart:
            yield from self._read([capture], on_read)

    def _read(
        self,
        captures: Sequence[Path],
        on_read: OnRead,
        *,
        into: SessionText | None = None,
        warn: bool = False,
    ) -> Iterator[Found]:
        from interlock.trace.capture.reading import read_captures  # scapy takes a while to import

        if warn:
            yield Problem(str(captures[0]), 0, _SEVERAL_TRACES, incomplete=False)
        yield from read_captures(captures, into, self._read_settings, on_read)
