"""Sort a capture's packets into flows, and decide which end of each is the sender."""

from collections.abc import Iterable
from typing import TypeAlias

from interlock.model.events import Event, Loss
from interlock.trace.capture.conversation import DNS_PORT, SERVER, CapturedEvents, Conversation, FlowEvents
from interlock.trace.capture.files import ICMP, ICMPV6, TCP, UDP, Frame
from interlock.trace.capture.packets import Dissector
from interlock.trace.capture.reassembly import Reassembly, Segment, StreamChunk
from interlock.wire.http import REQUEST_LINE, STATUS_LINE

MAX_FLOWS = 8192
MAX_TOTAL_WAITING_BYTES = 256 * 1024 * 1024
REPEAT_SECONDS = 0.001
"""The same datagram within this time was seen on two interfaces."""
_FIRST_UNPRIVILEGED_PORT, _FIRST_EPHEMERAL_PORT, _FTP_DATA_PORT = 1024, 32_768, 20
_ECHO_REQUESTS = {ICMP: b"\x08", ICMPV6: b"\x80"}
_ESP = 50

_End: TypeAlias = tuple[str, int]


def _is_service(port: int, beside: int, below: int = _FIRST_UNPRIVILEGED_PORT) -> bool:
    return port != _FTP_DATA_PORT and port < below <= beside


class _TcpFlow:
    def __init__(self, timeline: CapturedEvents, first: Segment) -> None:
        self.reassembly = Reassembly(first)
        self._timeline, self._started_at = timeline, first.time
        self._conversation: Conversation | None = None

    def pass_on(self, pieces: Iterable[StreamChunk]) -> None:
        for piece in pieces:
            self._started(piece).take(piece)

    def close(self) -> None:
        self.pass_on(self.reassembly.release())
        if self._conversation or self.reassembly.opener:
            nothing = StreamChunk(self._started_at, self.reassembly.ends[0])
            self._started(nothing).close(saw_handshake=self.reassembly.opener is not None)

    def _started(self, first: StreamChunk) -> Conversation:
        if self._conversation is None:
            self._conversation = Conversation(self._timeline, self._started_at, self._server(first))
        return self._conversation

    def _server(self, first: StreamChunk) -> _End:
        """By the handshake, else by HTTP, else by the ports. In doubt, the first to speak is the sender."""
        ends, opener = self.reassembly.ends, self.reassembly.opener
        speaker = opener or first.sender
        other = ends[ends[0] == speaker]
        if opener or REQUEST_LINE.match(first.data):
            return other
        answers = (
            STATUS_LINE.match(first.data)
            or _is_service(speaker[1], other[1])
            or (
                self.reassembly.heard_from(other) and _is_service(speaker[1], other[1], _FIRST_EPHEMERAL_PORT)
            )
        )
        return speaker if answers else other


class _DatagramFlow:
    def __init__(self, timeline: CapturedEvents, first: Segment) -> None:
        self._timeline = timeline
        if first.source[1] == DNS_PORT:
            answers = first.payload[2:3] >= b"\x80"
        else:
            answers = _is_service(first.source[1], first.target[1])
        self._server = first.source if answers else first.target
        self._flow = FlowEvents(
            timeline, first.time, self._server, "udp" if first.protocol == UDP else "other"
        )
        self._last: Segment | None = None

    def add(self, segment: Segment) -> None:
        if segment.protocol == UDP and segment.target != self._server:
            if self._server[1] == DNS_PORT:
                self._timeline.learn(segment.time, segment.payload)
            return
        last, self._last = self._last, segment
        if last and last.payload == segment.payload and 0 < abs(segment.time - last.time) < REPEAT_SECONDS:
            return
        self._flow.unread |= segment.protocol == _ESP
        if segment.payload:
            self._flow.packet(segment.time, segment.payload)
        if segment.missing:
            self._flow.lose(segment.time)

    def close(self) -> None:
        self._flow.close(self._last.time if self._last else 0.0)


class FlowTable:
    """Takes frames one at a time, and keeps only the events and what is still unfinished."""

    def __init__(self) -> None:
        self.dissector = Dissector()
        self.timeline = CapturedEvents()
        self.first_time: float | None = None
        self._connections: dict[frozenset[_End], _TcpFlow] = {}
        self._datagram_flows: dict[object, _DatagramFlow] = {}
        self._waiting_bytes = 0

    def add(self, frame: Frame) -> None:
        self.first_time = frame.time if self.first_time is None else min(self.first_time, frame.time)
        self._route(self.dissector.segments(frame))

    def finish(self) -> list[Event]:
        """In order of time."""
        self._route(self.dissector.finish())
        for connection in self._connections.values():
            connection.close()
        for flow in self._datagram_flows.values():
            flow.close()
        if unreadable := self.dissector.unreadable:
            where = "packets with damaged or cut-off headers"
            self.timeline.add(Loss(t=self.first_time or 0.0, where=where, count=unreadable, server=SERVER))
        return sorted(self.timeline.events, key=lambda event: event.t)

    def _route(self, segments: list[Segment]) -> None:
        for segment in segments:
            if segment.protocol == TCP:
                self._add_tcp(segment)
            elif segment.payload.startswith(_ECHO_REQUESTS.get(segment.protocol, b"")):
                # Other ICMP comes back from the network, and quotes what was sent.
                self._add_datagram(segment)

    def _add_tcp(self, segment: Segment) -> None:
        key = frozenset((segment.source, segment.target))
        flow = self._connections.pop(key, None)
        if flow and flow.reassembly.is_replaced_by(segment):
            self._retire(flow)
            flow = None
        flow = self._connections[key] = flow or _TcpFlow(self.timeline, segment)
        self._waiting_bytes -= flow.reassembly.waiting_bytes
        flow.pass_on(flow.reassembly.add(segment))
        self._waiting_bytes += flow.reassembly.waiting_bytes
        while len(self._connections) > MAX_FLOWS or self._waiting_bytes > MAX_TOTAL_WAITING_BYTES:
            self._retire(self._connections.pop(next(iter(self._connections))))

    def _retire(self, flow: _TcpFlow) -> None:
        self._waiting_bytes -= flow.reassembly.waiting_bytes
        flow.close()

    def _add_datagram(self, segment: Segment) -> None:
        ends = (segment.source, segment.target)
        key = frozenset(ends) if segment.protocol == UDP else (segment.protocol, ends)
        flows = self._datagram_flows
        flow = flows[key] = flows.pop(key) if key in flows else _DatagramFlow(self.timeline, segment)
        flow.add(segment)
        if len(flows) > MAX_FLOWS:
            flows.pop(next(iter(flows))).close()
