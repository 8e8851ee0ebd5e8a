"""Write a whole session as one section of a capture."""

from itertools import zip_longest
from typing import BinaryIO

from interlock.model.events import SessionStart
from interlock.trace.capture.naming import CapturedServers
from interlock.trace.capture.writer import CaptureWriter
from interlock.trace.session import Session


def write_session(file: BinaryIO, session: Session, *, reveal: bool) -> None:
    starts = (event.started_at for event in session.events if isinstance(event, SessionStart))
    brings_settings = not isinstance(session.adapt_policy, CapturedServers)
    writer = CaptureWriter(
        file,
        session.id,
        started_at=next(starts, 0.0),
        reveal=reveal,
        label=session.label,
        events=len(session.events),
        settings=session.adapt_policy if reveal and brings_settings else None,
    )
    for event, decision in zip_longest(session.events, session.live):
        writer.write(event, decision)
