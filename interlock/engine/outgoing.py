"""Judge a message on its way to a server."""

from functools import partial

from msgspec.structs import replace

from interlock.calls.base_folder import base_folder
from interlock.calls.describe import describe
from interlock.calls.locality import is_local
from interlock.calls.reach import Reach
from interlock.calls.tools import tool_pattern
from interlock.engine.activity import activity_of
from interlock.engine.approvals import Approvals
from interlock.engine.destinations import name_of_destination, why_a_sink
from interlock.engine.discretion import masked, reworded, spells_a_secret, whole_name
from interlock.engine.expecting import expect_result
from interlock.engine.findings import Charge, Scene, cap_reached, is_waived, standing, to_findings
from interlock.engine.leaks import content_bind, proven_leak
from interlock.engine.redaction import restored
from interlock.engine.requests import Outgoing, name_and_arguments
from interlock.engine.rules import as_rules_see_it, broken_rules
from interlock.engine.state import SessionState
from interlock.engine.uploads import follow_into_files
from interlock.engine.wanted import WantedFlows
from interlock.model.decision import Decision, Leg
from interlock.model.events import McpMessage
from interlock.model.secret import Origin
from interlock.model.values import strings_in, utf8
from interlock.proof.result import Scan

MAX_SECRETS_LEFT_OUT = 64
_NOWHERE = Reach()


def read_outgoing(state: SessionState, event: McpMessage) -> Outgoing:
    method, tool, arguments = name_and_arguments(event.message)
    reach = _NOWHERE
    if arguments:
        start = state.servers.get(event.server)
        reach = describe(
            arguments,
            state.catalog,
            tool=tool,
            schema=state.tools.schema(event.server, tool),
            cwd=event.cwd or (base_folder(start.command, start.cwd, state.user_home) if start else ""),
            user_home=state.user_home,
            kinds=state.guards.argument_kinds(event.server, tool),
        )
    return Outgoing(event, method, whole_name(tool), state.tags.of(event.server, tool), arguments, reach)


class Hearing:
    """One message's way through proof, suspicion and the rules.

    The session's state moves as it would in block mode, so that monitor mode reaches the same verdicts.
    """

    def __init__(self, state: SessionState, call: Outgoing) -> None:
        self._state = state
        self._charges: list[Charge] = []
        self._rewritten = None
        if (state.stand_ins or state.policy.rules.redact) and not state.stops_nothing(held=call.event.held):
            original = call
            call, self._charges = restored(state, call, partial(read_outgoing, state))
            self._rewritten = None if call is original else call.event.message
        self._call = call
        self._origin = Origin(state.event, call.event.t, call.event.server, call.tool)
        self._texts = strings_in(call.arguments)
        self._local = is_local(call.tags, call.reach)
        is_call = call.method == "tools/call" or call.arguments is not None
        self._seen_by_rules = as_rules_see_it(state, call, self._texts) if is_call else None
        # A local call is scanned only to learn which files it fills with a secret.
        worth_scanning = len(state.store) and (not self._local or any(use.writes for use in call.reach.paths))
        self._scan = state.matcher.scan(call.sent()) if worth_scanning else None
        self._shown = self._as_shown() if len(state.store) else call
        self._excused: frozenset[int] = frozenset()
        self._travelling: dict[int, tuple[str, ...]] = {}
        self._bound_length = 0

    def decide(self, approvals: Approvals) -> Decision:
        state, call = self._state, self._call
        if call.method == "tools/call":
            state.legs.calls += 1
        if call.method and "id" in call.event.message:
            expect_result(state, call, self._texts)
        charges = self._charges
        if not self._local:
            if self._scan:
                charges += self._proof(self._scan)
            charges += self._suspicion()
        activity = None
        if self._seen_by_rules:
            broken, shown = broken_rules(state, call, self._seen_by_rules), self._shown
            if broken and shown is not call:
                broken = reworded(
                    broken, broken_rules(state, shown, as_rules_see_it(state, shown, self._texts))
                )
            charges += broken
            activity = activity_of(state, shown)
        decision = Decision(
            state.event, rewritten=self._rewritten, activity=activity, bound_length=self._bound_length
        )
        if charges:
            return self._rule_on(charges, decision, approvals)
        self._remember_pieces()
        self._let_through()
        return decision

    def _as_shown(self) -> Outgoing:
        state, call, scan = self._state, self._call, self._scan
        if not (scan.touched or scan.unchecked if scan else spells_a_secret(call.reach, state.matcher.scrub)):
            return call
        capped = bool(scan and scan.unchecked)
        return masked(call, state.matcher.scrub, partial(read_outgoing, state), capped=capped)

    def _proof(self, scan: Scan) -> list[Charge]:
        state, call = self._state, self._call
        charges = [cap_reached(state, scan.unchecked)] if scan.unchecked else []
        if not scan.touched:
            return charges
        wanted = WantedFlows(state, call)
        self._excused = frozenset(filter(wanted.allows, scan.touched))
        self._travelling = {
            hit.secret_id: wanted.hosts if call.reach.commands else ()
            for hit in scan.hits
            if hit.secret_id in self._excused and wanted.may_travel_on(hit.secret_id)
        }
        if leaks := [hit for hit in scan.hits if hit.secret_id not in self._excused]:
            named = {destination.host for destination in call.reach.destinations} if wanted.hosts else set()
            shown = {destination.host for destination in self._shown.reach.destinations}
            charges.append(
                proven_leak(
                    state,
                    leaks,
                    destination=name_of_destination(self._shown),
                    tool=tool_pattern(call.event.server, call.tool),
                    host=named.pop() if len(named) == 1 and named <= shown else "",
                )
            )
        return charges

    def _suspicion(self) -> list[Charge]:
        state, call = self._state, self._call
        reason = why_a_sink(call, state.policy, state.catalog)
        if not reason:
            return []
        state.legs.light(Leg.SINK, self._origin, reason)
        saves_a_secret = self._scan and any(
            hit.secret_id in self._excused and hit.secret_id not in self._travelling
            for hit in self._scan.hits
        )
        if saves_a_secret or not state.legs.all_lit(call.event.t, state.policy.trifecta):
            return []
        outgoing = utf8("\0".join(self._texts))
        # An untagged file is untrusted content, but sharing its secret is for the proof to judge.
        for hit in self._scan.hits[:MAX_SECRETS_LEFT_OUT] if self._scan else ():
            secret = state.store.get(hit.secret_id).secret
            outgoing = outgoing.replace(utf8(secret.signed_url) or secret.value, b"\0")
        self._bound_length, charges = content_bind(state, outgoing, name_of_destination(self._shown))
        return charges

    def _rule_on(self, charges: list[Charge], decision: Decision, approvals: Approvals) -> Decision:
        state, event = self._state, self._call.event
        scene = Scene(event.t, event.server, self._call.tool, held=event.held)
        stopping = [charge for charge in charges if charge.stops and not is_waived(state, scene, charge)]
        only_asks = all(charge.ask for charge in stopping)
        if only_asks:
            # Also while a question is open, or several open ones could each carry a piece.
            self._remember_pieces()
        elif self._scan and not self._local:
            state.matcher.refuse(self._scan)
        if not stopping:
            self._let_through()
        asking = bool(stopping) and only_asks and not state.stops_nothing(held=event.held)
        findings = to_findings(state, scene, standing(state, scene, charges), asking=asking)
        if not asking:
            return replace(decision, findings=findings)
        reasons = " ".join(dict.fromkeys(charge.message for charge in stopping))
        asked = replace(
            decision, findings=findings, question=state.matcher.scrub(f"Allow {scene.tool}? {reasons}")
        )
        approvals.expect(asked, self._let_through)
        return asked

    def _remember_pieces(self) -> None:
        if self._scan and not self._local:
            self._state.matcher.commit(self._scan, self._excused)

    def _let_through(self) -> None:
        state = self._state
        if self._travelling:
            server = self._call.event.server
            state.let_through.put(server, state.let_through.get(server, {}) | self._travelling)
        if self._texts:
            state.history.note_written(self._texts, self._origin.event)
        if self._seen_by_rules:
            state.guards.passed(self._seen_by_rules)
        if self._call.reach.paths:
            follow_into_files(
                state, self._call, self._origin, carries_secret=bool(self._scan and self._scan.hits)
            )
