"""An imported conversation as the lines of a trace."""

from collections.abc import Iterator

from nacl.public import PublicKey

from interlock.model.decision import Decision
from interlock.trace.format import header_line, json_line
from interlock.trace.importers.history import History
from interlock.trace.sealing import Sealer


def trace_lines(history: History, session_id: str, seal_to: PublicKey | None) -> Iterator[bytes]:
    sealer = Sealer(seal_to) if seal_to else None
    yield header_line(
        session_id,
        label=history.label,
        imported=history.format,
        started_at=history.started_at,
        sealed=sealer and sealer.envelope,
    )
    for number, event in enumerate(history.events(), 1):
        # Nothing judged these events when they happened, so the decision in each seal is blank.
        yield json_line(sealer.seal(event, Decision(number)) if sealer else event)
    if sealer:
        yield json_line(sealer.end())
