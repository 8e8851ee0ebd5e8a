"""From capture files to sessions, be they foreign traffic or the events that `CaptureWriter` revealed."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from interlock.model.events import Egress, Event, McpMessage, Outbound, Skipped
from interlock.trace.capture.files import (
    CaptureSection,
    CutOffError,
    Frame,
    UnreadableCaptureError,
    read_capture,
)
from interlock.trace.capture.merging import Captured, Merged
from interlock.trace.capture.naming import captured_servers
from interlock.trace.capture.packets import Dissector
from interlock.trace.capture.traffic import FlowTable
from interlock.trace.capture.writer import EventNote, ReadSettings, SessionNote, note_in, session_note
from interlock.trace.format import VERSION, parse_json, upgraded
from interlock.trace.inputs import Found, OnRead
from interlock.trace.reader import SessionText
from interlock.trace.session import Problem, RecordedSession, label_from_folder

MAX_EVENT_BYTES = 1024 * 1024 * 1024
_EDITED = (
    "Packets of this export were changed, added or removed, so the rest of it was not read. Export it again, "
    "or convert it with `editcap -F pcap` to have it read as ordinary traffic."
)
MAX_SESSION_BYTES = 2 * 1024 * 1024 * 1024
"""Of events. Responses that are not MCP take none."""
_NO_PAYLOADS = (
    "The capture was written without payloads, so no leak can be found in it. Replay the trace itself, or "
    "export it with --reveal."
)
_NETLINK = 253


class _RevealedExport:
    """Raises UnreadableCaptureError."""

    def __init__(self, note: SessionNote, read_settings: ReadSettings) -> None:
        if not 1 <= note.version <= VERSION:
            raise UnreadableCaptureError(
                "The export has a newer format than this version reads. Upgrade Interlock."
            )
        try:
            self.settings = None if note.settings is None else read_settings(note.settings)
        except msgspec.ValidationError:
            raise UnreadableCaptureError(_EDITED) from None
        self.events: list[Event] = []
        self.size = 0
        self._note = note
        self._dissector = Dissector()
        self._carried = bytearray()

    def add(self, frame: Frame) -> None:
        if len(frame.data) < frame.wire_length or len(self._carried) > MAX_EVENT_BYTES:
            raise UnreadableCaptureError(_EDITED)
        self.size += len(frame.data)
        for segment in self._dissector.segments(frame):
            self._carried += segment.payload
        try:
            if (note := note_in(frame.comments)) is not None:
                self.events.append(self._event(msgspec.convert(note, EventNote)))
                self._carried.clear()
        except (ValueError, RecursionError, msgspec.ValidationError):
            raise UnreadableCaptureError(_EDITED) from None

    def check_complete(self) -> None:
        if self._note.events is not None and len(self.events) != self._note.events:
            raise UnreadableCaptureError(_EDITED)
        if self._carried:
            raise CutOffError("The capture is cut off inside its last event, which was left out.")

    def _event(self, note: EventNote) -> Event:
        carried = bytes(self._carried)
        if zlib.crc32(carried) != note.crc:
            raise ValueError
        body = carried.partition(b"\r\n\r\n")[2]
        event = upgraded(note.fields or parse_json(body), self._note.version)
        if isinstance(event, McpMessage):
            return msgspec.structs.replace(event, message=parse_json(body))
        if isinstance(event, Outbound) and note.fields:
            return msgspec.structs.replace(event, payload=carried[len(event.head) :])
        return msgspec.structs.replace(event, payload=carried) if isinstance(event, Egress) else event


class _Reading:
    """Captures that are read as one. A session that Interlock wrote stays apart from other traffic."""

    def __init__(self, paths: Sequence[Path], read_settings: ReadSettings, on_read: OnRead) -> None:
        self._paths, self._read_settings, self._on_read = paths, read_settings, on_read
        self._file = str(paths[0])
        self._traffic = FlowTable()
        self._has_traffic = False
        self._bytes_read = 0
        self._note: SessionNote | None = None
        self._sink: FlowTable | _RevealedExport = self._traffic

    def exports_and_problems(self) -> Iterator[RecordedSession | Problem]:
        for path in self._paths:
            self._file = str(path)
            unknown_before = Counter(self._traffic.dissector.unknown_links)
            try:
                for item in read_capture(path):
                    if isinstance(item, CaptureSection):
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

    def _start(self, section: CaptureSection) -> None:
        note = session_note(section.comments)
        if note is None:
            self._sink, self._has_traffic = self._traffic, True
        else:
            self._sink = _RevealedExport(note, self._read_settings) if note.revealed else FlowTable()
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

    def _end_export(self) -> Iterator[RecordedSession]:
        if self._note and isinstance(self._sink, _RevealedExport):
            self._sink.check_complete()
        return self._export()

    def _export(self) -> Iterator[RecordedSession]:
        note, self._note = self._note, None
        if note is None:
            return
        if isinstance(self._sink, _RevealedExport):
            session = _session(self._file, self._sink.events, self._sink.size)
            session = replace(session, adapt_policy=self._sink.settings or session.adapt_policy)
        else:
            session = _alone(self._captured(self._sink, self._file))
            session = replace(session, problems=(Problem(self._file, 0, _NO_PAYLOADS),))
        yield replace(session, id=note.id, label=note.label or session.label)

    def _captured(self, traffic: FlowTable, file: str) -> Captured:
        events, first_time = traffic.finish(), traffic.first_time or 0.0
        if traffic.dissector.unknown_links.keys() - {_NETLINK}:
            events.insert(0, Skipped(t=first_time, reason="packets of an unknown link type"))
        return Captured(file, events, first_time, traffic.timeline.size)


def _session(file: str, events: list[Event], size: int) -> RecordedSession:
    label = label_from_folder(Path(file))
    return RecordedSession(
        Path(file).name, label, file, events, adapt_policy=captured_servers(events), size=size
    )


def _alone(captured: Captured) -> RecordedSession:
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
