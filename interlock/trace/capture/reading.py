"""From capture files to sessions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from interlock.model.events import Event, Skipped
from interlock.trace.capture.files import CutOffError, Frame, Section, UnreadableCaptureError, read_capture
from interlock.trace.capture.merging import Captured, Merged
from interlock.trace.capture.naming import captured_servers
from interlock.trace.capture.notes import ReadSettings, SessionNote, session_note
from interlock.trace.capture.revealed import RevealedExport
from interlock.trace.capture.traffic import Traffic
from interlock.trace.inputs import Found, OnRead
from interlock.trace.session import Problem, Session, label_from_folder
from interlock.trace.session_text import SessionText

MAX_SESSION_BYTES = 2 * 1024 * 1024 * 1024
"""Of events. Responses that are not MCP take none."""
_NO_PAYLOADS = (
    "The capture was written without payloads, so no leak can be found in it. Replay the trace itself, or "
    "export it with --reveal."
)
_NETLINK = 253


class _Reading:
    """Captures that are read as one. A session that Interlock wrote stays apart from other traffic."""

    def __init__(self, paths: Sequence[Path], read_settings: ReadSettings, on_read: OnRead) -> None:
        self._paths, self._read_settings, self._on_read = paths, read_settings, on_read
        self._file = str(paths[0])
        self._traffic = Traffic()
        self._has_traffic = False
        self._bytes_read = 0
        self._note: SessionNote | None = None
        self._sink: Traffic | RevealedExport = self._traffic

    def exports_and_problems(self) -> Iterator[Session | Problem]:
        for path in self._paths:
            self._file = str(path)
            unknown_before = Counter(self._traffic.dissector.unknown_links)
            try:
                for item in read_capture(path):
                    if isinstance(item, Section):
                        yield from self._end_export()
                        self._start(item)
                    else:
                        self._add(item)
                yield from self._end_export()
            except UnreadableCaptureError as error:
                if self._note:
                    yield from self._export()
                yield Problem(self._file, 0, str(error), incomplete=not isinstance(error, CutOffError))
            for link_type, count in (Counter(self._traffic.dissector.unknown_links) - unknown_before).items():
                message = (
                    f"{count} packets have link type {link_type}, which Interlock does not read. "
                    "Capture on an Ethernet, loopback or `any` interface."
                )
                yield Problem(self._file, 0, message, incomplete=False)

    def traffic(self) -> Captured | None:
        return self._captured(self._traffic, str(self._paths[0])) if self._has_traffic else None

    def _start(self, section: Section) -> None:
        note = session_note(section.comments)
        if note is None:
            self._sink, self._has_traffic = self._traffic, True
        else:
            self._sink = RevealedExport(note, self._read_settings) if note.revealed else Traffic()
        self._note = note

    def _add(self, frame: Frame) -> None:
        self._sink.add(frame)
        self._bytes_read += len(frame.data)
        self._on_read(self._bytes_read)
        if self._traffic.timeline.size > MAX_SESSION_BYTES:
            raise UnreadableCaptureError(
                f"More than {MAX_SESSION_BYTES >> 30} GiB was sent in the capture, so the rest was not read. "
                "Split it with `editcap -c`."
            )

    def _end_export(self) -> Iterator[Session]:
        if self._note and isinstance(self._sink, RevealedExport):
            self._sink.check_complete()
        return self._export()

    def _export(self) -> Iterator[Session]:
        note, self._note = self._note, None
        if note is None:
            return
        if isinstance(self._sink, RevealedExport):
            session = _session(self._file, self._sink.events, self._sink.size)
            session = replace(session, adapt_policy=self._sink.settings or session.adapt_policy)
        else:
            session = _alone(self._captured(self._sink, self._file))
            session = replace(session, problems=(Problem(self._file, 0, _NO_PAYLOADS),))
        yield replace(session, id=note.id, label=note.label or session.label)

    def _captured(self, traffic: Traffic, file: str) -> Captured:
        events, first_time = traffic.finish(), traffic.first_time or 0.0
        if traffic.dissector.unknown_links.keys() - {_NETLINK}:
            events.insert(0, Skipped(t=first_time, reason="packets of an unknown link type"))
        return Captured(file, events, first_time, traffic.timeline.size)


def _session(file: str, events: list[Event], size: int) -> Session:
    label = label_from_folder(Path(file))
    return Session(Path(file).name, label, file, events, adapt_policy=captured_servers(events), size=size)


def _alone(captured: Captured) -> Session:
    return _session(captured.file, captured.since(captured.first_time), captured.size)


def read_captures(
    captures: Sequence[Path], into: SessionText | None, read_settings: ReadSettings, on_read: OnRead
) -> Iterator[Found]:
    """Their traffic is one session, or part of the session `into`."""
    reading = _Reading(captures, read_settings, on_read)
    yield from reading.exports_and_problems()
    if captured := reading.traffic():
        yield Merged(into, captured) if into else _alone(captured)
    elif into:
        yield into
