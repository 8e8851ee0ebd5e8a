"""Calls that wait for a person's answer.

Judge a message on its way to a server.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from interlock.engine.call import content_bind, offers_a_waiver, proven_leak, with_narrow_waivers
from interlock.engine.destinations import name_of_destination, request_of, with_echoes
from interlock.engine.findings import Charge, Scene, cap_reached, is_waived, standing, to_findings
from interlock.engine.guards import as_rules_see_it, broken_rules, follow_into_files
from interlock.engine.parts import WantedFlows
from interlock.engine.reading import (
    Outline,
    masked,
    outline_of,
    read_outgoing,
    reworded,
    spells_a_secret,
    touched_by,
)
from interlock.engine.redaction import restored
from interlock.engine.requests import Outgoing
from interlock.engine.state import SessionState
from interlock.matching.result import Scan
from interlock.model.capped import CappedMap
from interlock.model.decision import Decision, Finding, Leg
from interlock.model.events import Approval
from interlock.model.secret import Origin
from interlock.model.shared import Written
from interlock.model.values import JsonObject, strings_in, utf8
from interlock.rules.call import Call

MAX_OPEN_QUESTIONS = 256


class Approvals:
    def __init__(self) -> None:
        self._open: CappedMap[int, tuple[Decision, Callable[[], None]]] = CappedMap(MAX_OPEN_QUESTIONS)

    def expect(self, asked: Decision, let_through: Callable[[], None]) -> None:
        self._open.put(asked.event, (asked, let_through))

    def answer(self, number: int, approval: Approval) -> Decision:
        """The last word on the call. Under a policy that never asked, an answer changes nothing."""
        if approval.event not in self._open:
            return Decision(number)
        asked, let_through = self._open.pop(approval.event)
        if approval.granted:
            let_through()
            return Decision(number, lifts=asked.event, rewritten=asked.rewritten)
        refusals = tuple(_final(finding) for finding in asked.findings if finding.asked)
        return Decision(number, findings=refusals, lifts=asked.event)


def _final(finding: Finding) -> Finding:
    return replace(finding, asked=False, message=f"{finding.message} It was not approved.")


if TYPE_CHECKING:
    from interlock.engine.references import Referred

MAX_SECRETS_LEFT_OUT = 64
_SINK = Leg.SINK


def judge_outgoing(state: SessionState, call: Outgoing, outline: Outline, approvals: Approvals) -> Decision:
    charges: list[Charge] = []
    rewritten = None
    if (state.stand_ins or state.policy.rules.redact) and not state.stops_nothing(held=call.event.held):
        whole, charges = restored(state, call, partial(read_outgoing, state))
        if whole is not call:
            call, outline, rewritten = whole, outline_of(state, whole), whole.event.message
    origin = Origin(state.event, call.event.t, call.event.server, call.tool)
    return _Hearing(state, call, outline, call, origin, strings_in(call.arguments)).decide(
        charges, rewritten, approvals
    )


class _Hearing(Struct):
    """One message's way through proof, suspicion and the rules.

    The session's state moves as it would in block mode, so that monitor mode reaches the same verdicts.
    """

    _state: SessionState
    _call: Outgoing
    _outline: Outline
    _shown: Outgoing
    """The call as records may speak of it."""
    _origin: Origin
    _texts: list[str]
    _scan: Scan | None = None
    _seen_by_rules: Call | None = None
    _excused: frozenset[int] = frozenset()
    _travelling: Mapping[int, tuple[str, ...]] = MappingProxyType({})
    _bound_length: int = 0
    _referred: "Referred | None" = None

    def decide(self, charges: list[Charge], rewritten: JsonObject | None, approvals: Approvals) -> Decision:
        state, call, outline = self._state, self._call, self._outline
        event, local = call.event, outline.local
        if outline.refers and event.attachments is not None:
            from interlock.engine.references import referred_by

            self._referred = referred_by(state, call, self._origin)
            charges += self._referred.learnt.charges(state)
        if state.store.size_bytes:
            # A local call is scanned only to learn which files it fills with a secret.
            if not local or any(use.writes for use in call.reach.paths):
                scan = self._scan = self._scan_whole()
                if scan.touched or scan.unchecked:
                    self._mask(capped=bool(scan.unchecked))
                    charges += () if local else self._proof(scan)
            elif spells_a_secret(call.reach, state.matcher.scrub):
                self._mask(capped=False)
        if is_call := call.method == "tools/call":
            state.legs.calls += 1
        if call.method and "id" in event.message:
            request = request_of(state, call) if event.real_paths else outline.request
            state.pending.expect(event, with_echoes(request, self._texts) if request.whole else request)
        if outline.sink and not local:
            state.legs.light(_SINK, self._origin, outline.sink)
            if state.legs.all_lit(event.t, state.policy.trifecta):
                charges += self._suspicion()
        activity = None
        if is_call or call.arguments is not None:
            if not outline.blameless or event.real_paths:
                charges += self._broken_rules()
            touched = outline.touched if self._shown is call else touched_by(self._shown)
            activity = touched.scrubbed(state.matcher.scrub)
        decision = Decision(state.event, (), rewritten, "", 0, activity, (), self._bound_length)
        if self._referred:
            decision = replace(decision, new_secrets=self._referred.learnt.decision(state, ()).new_secrets)
        if charges:
            return self._rule_on(charges, decision, approvals)
        self._remember_pieces()
        self._let_through()
        return decision

    def _scan_whole(self) -> Scan:
        matcher, referred = self._state.matcher, self._referred
        if referred is None:
            return matcher.scan(self._call.sent())
        typed = [one.arguments for one in referred.calls if one.arguments is not self._call.arguments]
        files = dict.fromkeys(content for one in referred.calls for content in one.attached)
        scan = matcher.scan([self._call.sent(), *typed], list(files))
        return replace(scan, unchecked=(*dict.fromkeys(referred.unchecked), *scan.unchecked))

    def _mask(self, *, capped: bool) -> None:
        state = self._state
        self._shown = masked(self._call, state.matcher.scrub, partial(read_outgoing, state), capped=capped)

    def _broken_rules(self) -> list[Charge]:
        state, call, shown = self._state, self._call, self._shown
        self._seen_by_rules = as_rules_see_it(state, call, self._texts)
        broken = broken_rules(state, call, self._seen_by_rules)
        if broken and shown is not call:
            return reworded(broken, broken_rules(state, shown, as_rules_see_it(state, shown, self._texts)))
        return broken

    def _proof(self, scan: Scan) -> list[Charge]:
        state, call = self._state, self._call
        charges = [cap_reached(state, scan.unchecked)] if scan.unchecked else []
        if not scan.touched:
            return charges
        wanted = WantedFlows(state, call)
        carriers = self._carriers(scan, wanted)
        self._excused = frozenset(
            secret_id for secret_id, each in carriers.items() if all(one.allows(secret_id) for one in each)
        )
        self._travelling = {
            hit.secret_id: tuple(host for hosts in onward for host in hosts or ())
            for hit in scan.hits
            if hit.secret_id in self._excused
            and None not in (onward := [one.onward_hosts(hit.secret_id) for one in carriers[hit.secret_id]])
        }
        if leaks := [hit for hit in scan.hits if hit.secret_id not in self._excused]:
            leaking = {hit.secret_id: carriers[hit.secret_id] for hit in leaks if self._places_may_be_shown}
            charges.append(
                proven_leak(state, leaks, destination=name_of_destination(self._shown), carriers=leaking)
            )
            if self._referred:
                source = self._referred.names_of(state, {hit.secret_id for hit in leaks})
                charges[-1] = replace(charges[-1], message=charges[-1].message + source)
        return charges

    def _carriers(self, scan: Scan, wanted: WantedFlows) -> dict[int, list[WantedFlows]]:
        """For each secret, the call and the sends that hold it. It must be wanted in them all."""
        if self._referred is None:
            return {secret_id: [wanted] for secret_id in scan.touched}
        state, carriers = self._state, defaultdict(list)
        for call in (self._call, *self._referred.calls):
            own = WantedFlows(state, call, written_as=wanted)
            for secret_id in state.matcher.scan(call.sent()).touched & scan.touched:
                carriers[secret_id].append(own)
        return carriers

    @property
    def _places_may_be_shown(self) -> bool:
        """A host or a path that spells a secret may have been respelt past scrubbing."""
        call, shown = self._call.reach, self._shown.reach
        paths = set() if call.commands else {use.path for use in call.paths}
        hosts = {one.host for one in call.destinations} - {""}
        return hosts <= {one.host for one in shown.destinations} and paths <= {
            use.path for use in shown.paths
        }

    def _suspicion(self) -> list[Charge]:
        state = self._state
        saves_a_secret = self._scan and any(
            hit.secret_id in self._excused and hit.secret_id not in self._travelling
            for hit in self._scan.hits
        )
        if saves_a_secret:
            return []
        outgoing = utf8("\0".join(self._texts))
        # An untagged file is untrusted content, but sharing its secret is for the proof to judge.
        for hit in self._scan.hits[:MAX_SECRETS_LEFT_OUT] if self._scan else ():
            secret = state.store.get(hit.secret_id).secret
            outgoing = outgoing.replace(utf8(secret.signed_url) or secret.value, b"\0")
        # A login takes its host, user and database from where its secret stood.
        settings = {origin.event for one in self._travelling for origin in state.store.get(one).origins}
        self._bound_length, charges = content_bind(
            state, outgoing, name_of_destination(self._shown), settings
        )
        return charges

    def _rule_on(self, charges: list[Charge], decision: Decision, approvals: Approvals) -> Decision:
        state, event = self._state, self._call.event
        route = None
        if state.policy.waivers or any(offers_a_waiver(charge) for charge in charges):
            route = WantedFlows(state, self._call).route
            shown = route if self._places_may_be_shown else None
            charges = [with_narrow_waivers(state, charge, shown) for charge in charges]
        scene = Scene(event.t, event.server, self._call.tool, held=event.held, route=route)
        stopping = [charge for charge in charges if charge.stops and not is_waived(state, scene, charge)]
        only_asks = all(charge.ask for charge in stopping)
        if only_asks:
            # Also while a question is open, or several open ones could each carry a piece.
            self._remember_pieces()
        elif self._scan and not self._outline.local:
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
        if self._scan and not self._outline.local:
            self._state.matcher.commit(self._scan, self._excused)

    def _let_through(self) -> None:
        state = self._state
        if self._travelling:
            server = self._call.event.server
            state.let_through.put(server, {**state.let_through.get(server, {}), **self._travelling})
        if self._texts:
            text = state.history.note_written(self._texts, self._origin.event)
            state.news.append(Written(self._origin, text, any(use.writes for use in self._call.reach.paths)))
        if self._seen_by_rules:
            state.guards.passed(self._seen_by_rules)
        carries_secret = self._scan is not None and bool(self._scan.hits)
        reach = self._call.reach
        for command in reach.commands:
            state.shell_of(self._call.event.server).ran(command, reach.copies)
        if carries_secret or reach.copies or (reach.commands and state.files.enciphered):
            follow_into_files(state, self._call, self._origin, carries_secret=carries_secret)
