"""Judge what processes do on their own: sockets and opened files."""

from interlock.calls.hosts import host_matches
from interlock.engine.capped import CappedMap
from interlock.engine.findings import Charge, Scene, cap_reached, standing, to_findings
from interlock.engine.flows import flow_allows
from interlock.engine.leaks import content_bind, proven_leak
from interlock.engine.learning import Learnt
from interlock.engine.state import SessionState
from interlock.engine.verdicts import Plane
from interlock.model.decision import Decision, Leg, Verdict
from interlock.model.events import Connect, Egress, FileOpen, Loss, Outcome, SocketClose
from interlock.model.secret import Origin
from interlock.proof.stream import StreamScanner
from interlock.taint.source import Source

MAX_SOCKETS = 4096


class SocketJudge:
    def __init__(self, state: SessionState) -> None:
        self._state = state
        self._streams: CappedMap[tuple[str, int], StreamScanner] = CappedMap(MAX_SOCKETS)

    def judge(self, event: Connect | Egress | SocketClose | FileOpen | Loss | Outcome) -> Decision:
        match event:
            case Egress():
                return self._egress(event)
            case FileOpen():
                return self._opened(event)
            case Loss():
                return self._lost(event)
            case SocketClose():
                self._streams.pop((event.server, event.socket), None)
        return Decision(self._state.event)

    def _egress(self, event: Egress) -> Decision:
        state, policy = self._state, self._state.policy
        host = event.host or event.address
        key = (event.server, event.socket)
        stream = self._streams.get(key) or state.matcher.stream()
        self._streams.put(key, stream)
        scan = stream.scan(event.payload)
        charges = [cap_reached(state, scan.unchecked)] if scan.unchecked else []
        leaks = [
            hit
            for hit in scan.hits
            if not any(
                flow_allows(flow, state.store.ref(hit.secret_id), event.server, "", [host])
                for flow in policy.allow_flows
            )
        ]
        if leaks:
            charges.append(proven_leak(state, leaks, destination=f"{host}:{event.port}", host=host))
        bound_length = 0
        if not any(host_matches(pattern, host) for pattern in policy.egress_allowlist):
            state.legs.light(
                Leg.SINK, Origin(state.event, event.t, event.server), "egress outside the allowlist"
            )
            if state.legs.all_lit(event.t, policy.trifecta):
                bound_length, bound = content_bind(state, event.payload, host)
                charges += bound
        scene = Scene(event.t, event.server, event.syscall, Plane.HELD_SOCKET if event.held else Plane.SOCKET)
        findings = to_findings(state, scene, standing(state, scene, charges))
        return Decision(state.event, findings, bound_length=bound_length)

    def _opened(self, event: FileOpen) -> Decision:
        state, learnt = self._state, Learnt()
        if state.is_sensitive_path(event.path):
            origin = Origin(state.event, event.t, event.server, path=event.path)
            state.legs.light(Leg.SENSITIVE, origin, "a sensitive path was opened")
            extraction = state.extractor.extract_bytes(
                event.content or b"", Source(path=event.path, whole=True)
            )
            learnt.caps += extraction.unchecked
            learnt.add(state, extraction.secrets, origin)
        scene = Scene(event.t, event.server, "open", Plane.SOCKET)
        return learnt.decision(
            state, to_findings(state, scene, standing(state, scene, learnt.charges(state)))
        )

    def _lost(self, event: Loss) -> Decision:
        message = f"{event.count} events were lost ({event.where}), so they were not judged."
        charge = Charge(Verdict.UNCHECKED, "events-lost", message, stops=event.egress_stopped)
        scene = Scene(event.t, event.server, "", Plane.HELD_SOCKET if event.egress_stopped else Plane.SOCKET)
        return Decision(self._state.event, to_findings(self._state, scene, [charge]))
