"""Read back the events that `CaptureWriter` revealed."""

import zlib

import msgspec

from interlock.model.events import Egress, Event, McpMessage
from interlock.trace.capture.files import CutOffError, Frame, UnreadableCaptureError
from interlock.trace.capture.notes import EventNote, ReadSettings, SessionNote, note_in
from interlock.trace.capture.packets import Dissector
from interlock.trace.format import VERSION, parse_json, upgraded

MAX_EVENT_BYTES = 1024 * 1024 * 1024
_EDITED = (
    "Packets of this export were changed, added or removed, so the rest of it was not read. Export it again, "
    "or convert it with `editcap -F pcap` to have it read as ordinary traffic."
)


class RevealedExport:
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
        return msgspec.structs.replace(event, payload=carried) if isinstance(event, Egress) else event
