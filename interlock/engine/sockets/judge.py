"""Route each kernel event, and keep what the next one needs."""

from collections.abc import Hashable
from functools import partial

from msgspec.structs import replace

from interlock.calls.hosts import split_port
from interlock.engine.findings import EventContext, Plane, finalize
from interlock.engine.learning import Learnt
from interlock.engine.models import models_of
from interlock.engine.reading import MAX_TEXT
from interlock.engine.sockets.call import SOCKET_TOOL, SocketCall
from interlock.engine.sockets.connections import (
    AddressBook,
    Configured,
    Peer,
    ShortSends,
    SocketHistory,
    configured_hosts,
)
from interlock.engine.sockets.fragments import Spellings
from interlock.engine.sockets.send import EVERY_QUERY, OpenSocket, SendInspection
from interlock.engine.state import MAX_SERVERS, SessionState
from interlock.model.capped import CappedMap
from interlock.model.decision import UNREADABLE_SINK, Activity, Decision, Finding, Leg, Verdict
from interlock.model.events import Connect, Egress, FileOpen, Lookup, Loss, Outcome, SocketClose, SocketEvent
from interlock.model.secret import Origin
from interlock.rules.findings import draft
from interlock.taint.source import Source

MAX_SOCKETS = 4096
MAX_REPORTED = 16_384


class SocketJudge:
    def __init__(self, state: SessionState) -> None:
        self._state = state
        self._flows: CappedMap[tuple[str, int], SocketHistory] = CappedMap(MAX_SOCKETS)
        self._reported: CappedMap[tuple[str, int | None, Hashable], None] = CappedMap(MAX_REPORTED)
        self._short_sends: CappedMap[str, ShortSends] = CappedMap(MAX_SERVERS)
        self._addresses = AddressBook()
        self._spellings = Spellings()

    def judge(self, event: Connect | Egress | SocketClose | Lookup | FileOpen | Loss | Outcome) -> Decision:
        match event:
            case SocketEvent():
                return self._on_socket(event)
            case FileOpen():
                return self._opened(event)
            case Loss():
                return self._lost(event)
            case Lookup():
                self._addresses.learn(event)
            case Outcome():
                # Whatever the server's next life leaks is another leak.
                for key in [key for key in self._reported if key[:2] == (event.server, EVERY_QUERY)]:
                    del self._reported[key]
        return Decision(self._state.event)

    def _on_socket(self, event: SocketEvent) -> Decision:
        state, key = self._state, (event.server, event.socket)
        known = self._flows.pop(key, None)
        flow = known or SocketHistory()
        if not isinstance(event, SocketClose):
            self._flows.put(key, flow)
        unreadable = isinstance(event, Egress) and flow.note(event)
        configured = configured_hosts(state.servers.get(event.server))
        peer = self._addresses.peer(event, flow, configured.proxies)
        self._short_sends.put(
            event.server, short_sends := self._short_sends.get(event.server) or ShortSends()
        )
        socket = OpenSocket(state, flow, peer, short_sends, partial(self._is_new, event.server))
        if isinstance(event, Connect):
            flow.connected = not event.denied
        bound_length, drafts = self._drafts(event, socket, configured, unreadable=unreadable)
        activity = None
        if known is None and not isinstance(event, SocketClose):
            tool = "connect (denied)" if isinstance(event, Connect) and event.denied else "connect"
            activity = Activity(
                event.server, tool, hosts=self._shown(peer.shown), programs=self._shown(event.program)
            )
        plane = Plane.HELD_SOCKET if isinstance(event, Egress) and event.held else Plane.SOCKET
        findings = finalize(self._state, EventContext(event.t, event.server, SOCKET_TOOL, plane), drafts)
        return Decision(state.event, findings, activity=activity, bound_length=bound_length)

    def _drafts(
        self, event: SocketEvent, socket: OpenSocket, configured: Configured, *, unreadable: bool
    ) -> tuple[int, list[Finding]]:
        state, flow, peer = self._state, socket.flow, socket.peer
        if event.wrapped_process and peer.is_among(state.policy.model_hosts):
            return 0, []
        if self._is_left_to_the_gateway(event.server, peer):
            return 0, []
        if isinstance(event, Egress):
            if flow.repeats_plaintext:
                return 0, []
            call = SocketCall(state, event, peer, configured)
            inspection = SendInspection(socket, event, call, self._spellings, unreadable=unreadable)
            drafts = inspection.run()
            return inspection.bound_length, drafts
        # Until it closes, a connection may yet have something to read.
        if (
            isinstance(event, SocketClose)
            and flow.connected
            and not flow.views
            and socket.lights_all_legs(event)
        ):
            return UNREADABLE_SINK, socket.unreadable("had no payload to read")
        return 0, []

    def _is_left_to_the_gateway(self, server: str, peer: Peer) -> bool:
        """It takes the secrets out of a chat after the sensor has seen them. It checks names, too."""
        state = self._state
        if (named := state.enclosed_models.get(server)) is None:
            return False
        names = (split_port(name)[0] for name in (*peer.endpoints, *peer.claimed))
        return peer.is_among((*named, *state.policy.model_hosts)) or any(
            map(models_of(state.catalog).is_a_provider, names)
        )

    def _opened(self, event: FileOpen) -> Decision:
        state, learnt = self._state, Learnt()
        if not state.is_sensitive_path(event.path):
            return Decision(state.event)
        origin = Origin(state.event, event.t, event.server, "open", event.path)
        state.legs.light(Leg.SENSITIVE, origin, "a sensitive path was opened")
        state.files.mark(event.path, origin)
        if event.content is None or event.truncated:
            learnt.caps.append(f"{'the end of ' if event.truncated else ''}{event.path} was not read")
        extraction = state.extractor.extract_bytes(event.content or b"", Source(path=event.path, whole=True))
        learnt.caps += extraction.unchecked
        learnt.add(state, extraction.secrets, origin)
        findings = finalize(
            self._state, EventContext(event.t, event.server, "open", Plane.SOCKET), learnt.drafts(state)
        )
        activity = Activity(
            event.server, "open", paths=self._shown(event.path), programs=self._shown(event.program)
        )
        return replace(learnt.decision(state, findings), activity=activity)

    def _lost(self, event: Loss) -> Decision:
        if event.where == "sensor":
            message = "The sensor has stopped, so nothing more is seen of these processes."
        else:
            message = (
                f"{event.count} {'event was' if event.count == 1 else 'events were'} lost ({event.where})."
            )
        message += " The server's egress is stopped." if event.egress_stopped else ""
        finding = draft(Verdict.UNCHECKED, "events-lost", message, stops=event.egress_stopped)
        plane = Plane.HELD_SOCKET if event.egress_stopped else Plane.SOCKET
        return Decision(
            self._state.event,
            finalize(self._state, EventContext(event.t, event.server, SOCKET_TOOL, plane), [finding]),
        )

    def _shown(self, text: str) -> tuple[str, ...]:
        return (self._state.matcher.scrub(text)[:MAX_TEXT],) if text else ()

    def _is_new(self, server: str, socket: int | None, subject: Hashable) -> bool:
        is_new = (server, socket, subject) not in self._reported
        self._reported.put((server, socket, subject), None)
        return is_new
