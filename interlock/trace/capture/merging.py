"""Put captured traffic into a trace's session."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from interlock.model.events import Approval, Egress, Event, McpMessage, Outcome, SessionStart, SocketEvent
from interlock.model.values import Json
from interlock.trace.capture.naming import captured_servers
from interlock.trace.keys import Keyring
from interlock.trace.reader import SessionText
from interlock.trace.session import Problem, RecordedSession

_EARLIEST_DATE = 10**9
"""Smaller times count from a session's start. This one is in 2001."""
_NO_CLOCK = (
    "The trace does not say when it started, so the capture was put after its last event. To merge them "
    'by time, add "started_at" (Unix seconds) to its header.'
)
_TOO_EARLY = "The capture ends before the trace begins, so it knows none of its secrets. Check both clocks."


class Captured(Struct, frozen=True):
    """`t` in these events is the capture's own clock."""

    file: str
    events: list[Event]
    first_time: float
    size: int

    def since(self, zero: float) -> list[Event]:
        return [replace(event, t=round(event.t - zero, 6)) for event in self.events]


def _content(event: McpMessage) -> tuple[str, bytes]:
    """The same on both sides of a proxy, which changes ids and `_meta`."""
    parts: list[Json] = [event.message.get(key) for key in ("method", "params", "result", "error")]
    parts = [{**part, "_meta": None} if isinstance(part, dict) else part for part in parts]
    try:
        return event.to, msgspec.json.encode(parts, order="sorted")
    except (UnicodeEncodeError, RecursionError):
        return event.to, ascii(parts).encode()


def _sent_on_sockets(events: Sequence[Event]) -> dict[tuple[str, int, str, int], bytearray]:
    sent: defaultdict[tuple[str, int, str, int], bytearray] = defaultdict(bytearray)
    for event in events:
        if isinstance(event, Egress):
            sent[event.server, event.socket, event.address, event.port] += event.payload
    return sent


def _not_in(trace: Sequence[Event], captured: Sequence[Event]) -> list[Event]:
    """Leave out the messages and the flows that the trace has already."""
    recorded_to = defaultdict(list)
    for key, sent in _sent_on_sockets(trace).items():
        recorded_to[key[2:]].append(sent)
    repeated_flows = {
        key[1]
        for key, sent in _sent_on_sockets(captured).items()
        if any(recorded.startswith(sent) for recorded in recorded_to[key[2:]])
    }
    recorded_messages = Counter(_content(event) for event in trace if isinstance(event, McpMessage))
    seen: Counter[tuple[str, tuple[str, bytes]]] = Counter()

    def is_new(event: Event) -> bool:
        if isinstance(event, McpMessage):
            content = _content(event)
            seen[event.server, content] += 1
            return seen[event.server, content] > recorded_messages[content]
        return not (isinstance(event, SocketEvent) and event.socket in repeated_flows)

    return list(filter(is_new, captured))


def _interleaved(trace: Sequence[Event], captured: Sequence[Event]) -> list[Event]:
    """The trace keeps its own order, and goes first on a tie."""
    start = [(1, trace[0])] if trace and isinstance(trace[0], SessionStart) else []
    numbered = list(enumerate(trace, 1))[len(start) :]
    merged = start + list(
        heapq.merge(numbered, ((0, event) for event in captured), key=lambda pair: pair[1].t)
    )
    new_numbers = {old: new for new, (old, _) in enumerate(merged, 1) if old}
    return [
        replace(event, event=new_numbers.get(event.event, 0))
        if isinstance(event, Approval | Outcome)
        else event
        for _, event in merged
    ]


class Merged(Struct, frozen=True):
    trace: SessionText
    captured: Captured

    @property
    def size(self) -> int:
        return self.trace.size + self.captured.size

    def load(self, keyring: Keyring) -> RecordedSession | Problem:
        session, captured = self.trace.load(keyring), self.captured
        if isinstance(session, Problem):
            return session
        times = [event.t for event in session.events] or [0.0]
        zero = self._capture_time_at_zero(session)
        added = _not_in(
            session.events, captured.since(captured.first_time - max(times) if zero is None else zero)
        )
        if not added:
            return session
        problems = list(session.problems)
        if warning := _NO_CLOCK if zero is None else _TOO_EARLY if added[-1].t < min(times) else "":
            problems.append(Problem(captured.file, 0, warning, incomplete=False))
        events = _interleaved(session.events, added)
        return replace(
            session, events=events, live=[], problems=tuple(problems), adapt_policy=captured_servers(events)
        )

    def _capture_time_at_zero(self, session: RecordedSession) -> float | None:
        if self.captured.first_time < _EARLIEST_DATE or any(
            event.t >= _EARLIEST_DATE for event in session.events
        ):
            return 0.0
        starts = [event.started_at for event in session.events if isinstance(event, SessionStart)]
        starts.append(self.trace.header.get("started_at", 0.0))
        return next((start for start in starts if type(start) in (int, float) and 0 < start < 2**40), None)
