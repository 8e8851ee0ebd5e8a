"""Judge a message on its way to a server, ask a person where a rule says so, and remember what has left."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from interlock.engine.call import Inspection, content_bind, proven_leak
from interlock.engine.destinations import name_of_destination, request_of, with_echoes
from interlock.engine.findings import (
    EventContext,
    finalize,
    is_waived,
    offers_a_waiver,
    with_narrow_waivers,
)
from interlock.engine.guards import broken_rules, follow_into_files
from interlock.engine.learning import note_changed_files
from interlock.engine.parts import MessageCall
from interlock.engine.reading import (
    CallSummary,
    masked,
    reworded,
    spells_a_secret,
    summarize,
    touched_by,
)
from interlock.engine.redaction import restored
from interlock.engine.state import SessionState
from interlock.matching.result import Hit, Scan
from interlock.model.capped import CappedMap
from interlock.model.decision import Decision, Finding, Leg
from interlock.model.events import Approval
from interlock.model.secret import Origin
from interlock.model.shared import Written
from interlock.model.values import JsonObject, strings_in, utf8
from interlock.rules.call import ToolCall
from interlock.rules.findings import would_stop

MAX_OPEN_QUESTIONS = 256
MAX_SECRETS_LEFT_OUT = 64
_SINK = Leg.SINK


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
    from interlock.engine.references import SentByReference


def judge_outgoing(
    state: SessionState, call: ToolCall, summary: CallSummary, approvals: Approvals
) -> Decision:
    drafts: list[Finding] = []
    rewritten = None
    if (state.stand_ins or state.policy.rules.redact) and not state.stops_nothing(held=call.event.held):
        whole, drafts = restored(state, call)
        if whole is not call:
            call, summary, rewritten = whole, summarize(state, whole), whole.event.message
    origin = Origin(state.event, call.event.t, call.event.server, call.tool)
    inspection = _MessageInspection(state, call, summary, call, origin, strings_in(call.arguments))
    return inspection.decide(drafts, rewritten, approvals)


class _MessageInspection(Struct, Inspection[MessageCall], dict=True):
    """The session's state moves as it would in block mode, so that monitor mode reaches the same verdicts."""

    _state: SessionState
    _call: ToolCall
    _summary: CallSummary
    _shown: ToolCall
    """The call as records may speak of it."""
    _origin: Origin
    _texts: list[str]
    _scanned: Scan | None = None
    _referred: "SentByReference | None" = None
    _ruled: bool = False
    bound_length: int = 0
    _onward: Mapping[int, tuple[str, ...]] = MappingProxyType({})
    """The wanted secrets that are not just saved, each with the hosts that the server may take it to."""

    def decide(self, drafts: list[Finding], rewritten: JsonObject | None, approvals: Approvals) -> Decision:
        state, call, summary = self._state, self._call, self._summary
        event, learnt = call.event, None
        if summary.refers and event.attachments is not None:
            from interlock.engine.references import referred_by

            self._referred = referred_by(state, call, self._origin)
            learnt = self._referred.learnt
            drafts += learnt.drafts(state)
        if is_call := call.method == "tools/call":
            state.legs.calls += 1
        if call.method and "id" in event.message:
            request = request_of(state, call) if event.real_paths else summary.request
            state.pending.expect(event, with_echoes(request, self._texts) if request.whole else request)
        has_arguments = is_call or call.arguments is not None
        self._ruled = has_arguments and (summary.needs_rules or bool(event.real_paths))

        drafts += self.run()

        activity = None
        if has_arguments:
            touched = summary.touched if self._shown is call else touched_by(self._shown)
            activity = touched.scrubbed(state.matcher.scrub)
        secrets = learnt.decision(state, ()).new_secrets if learnt else ()
        decision = Decision(state.event, (), rewritten, "", 0, activity, secrets, self.bound_length)
        if drafts:
            return self._conclude(drafts, decision, approvals)
        self._remember_pieces()
        self._let_through()
        return decision

    def _scan(self) -> Scan | None:
        state, call, local = self._state, self._call, self._summary.local
        if not state.store.size_bytes:
            return None
        # A local call is scanned only to learn which files it fills with a secret.
        if local and not any(use.writes for use in call.reach.paths):
            if spells_a_secret(call.reach, state.matcher.scrub):
                self._shown = masked(state, call, capped=False)
            return None
        if referred := self._referred:
            typed = [one.arguments for one in referred.calls if one.arguments is not call.arguments]
            files = dict.fromkeys(content for one in referred.calls for content in one.attached)
            scan = state.matcher.scan([call.sent(), *typed], list(files))
            scan = replace(scan, unchecked=(*dict.fromkeys(referred.unchecked), *scan.unchecked))
        else:
            scan = state.matcher.scan(call.sent())
        self._scanned = scan
        if scan.touched or scan.unchecked:
            self._shown = masked(state, call, capped=bool(scan.unchecked))
        return None if local else scan

    def _carriers(self, scan: Scan) -> Mapping[int, Sequence[MessageCall]]:
        state, written = self._state, MessageCall(self._state, self._call)
        if self._referred is None:
            return {secret_id: [written] for secret_id in scan.touched}
        carriers = defaultdict(list)
        for call in (self._call, *self._referred.calls):
            own = MessageCall(state, call, written_as=written)
            for secret_id in state.matcher.scan(call.sent()).touched & scan.touched:
                carriers[secret_id].append(own)
        return carriers

    def _proof(self, unwanted: Sequence[Hit], carriers: Mapping[int, Sequence[MessageCall]]) -> list[Finding]:
        self._onward = {
            hit.secret_id: tuple(host for hosts in onward for host in hosts or ())
            for hit in (self._scanned.hits if self._scanned else ())
            if hit.secret_id in self._wanted
            and None not in (onward := [one.onward_hosts(hit.secret_id) for one in carriers[hit.secret_id]])
        }
        referred = self._referred
        if self._call.event.enclosed and not (referred and referred.is_unreadable):
            left = {
                one
                for one, calls in carriers.items()
                if all(c.is_left_to_the_gateway(one) or c.allows(one) for c in calls)
            }
            # Its bytes count where they really leave.
            self._wanted |= left
            unwanted = [hit for hit in unwanted if hit.secret_id not in left]
        if not unwanted:
            return []
        secrets = dict.fromkeys(hit.secret_id for hit in unwanted)
        shown = {one: carriers.get(one, ()) for one in secrets} if self._places_may_be_shown else {}
        leak = proven_leak(
            self._state, unwanted, destination=name_of_destination(self._shown), carriers=shown
        )
        source = self._referred.names_of(self._state, secrets) if self._referred else ""
        return [replace(leak, message=leak.message + source)]

    def _suspicion(self) -> list[Finding]:
        state, summary = self._state, self._summary
        if not summary.sink or summary.local:
            return []
        state.legs.light(_SINK, self._origin, summary.sink)
        if not state.legs.all_lit(self._origin.t, state.policy.trifecta):
            return []
        hits = self._scanned.hits if self._scanned else ()
        if hits and any(hit.secret_id in self._wanted and hit.secret_id not in self._onward for hit in hits):
            return []  # it only saves a secret where that belongs
        outgoing = utf8("\0".join(self._texts))
        # An untagged file is untrusted content, but sharing its secret is for the proof to judge.
        for hit in hits[:MAX_SECRETS_LEFT_OUT]:
            secret = state.store.get(hit.secret_id).secret
            outgoing = outgoing.replace(utf8(secret.signed_url) or secret.value, b"\0")
        # A login takes its host, user and database from where its secret stood.
        settings = {origin.event for one in self._onward for origin in state.store.get(one).origins}
        self.bound_length, drafts = content_bind(state, outgoing, name_of_destination(self._shown), settings)
        return drafts

    def _broken_rules(self) -> list[Finding]:
        broken = broken_rules(self._state, self._call) if self._ruled else []
        if broken and self._shown is not self._call:
            return reworded(broken, broken_rules(self._state, self._shown))
        return broken

    @property
    def _places_may_be_shown(self) -> bool:
        """A host or a path that spells a secret may have been respelt past scrubbing."""
        call, shown = self._call.reach, self._shown.reach
        paths = set() if call.commands else {use.path for use in call.paths}
        hosts = {one.host for one in call.destinations} - {""}
        return hosts <= {one.host for one in shown.destinations} and paths <= {
            use.path for use in shown.paths
        }

    def _conclude(self, drafts: list[Finding], decision: Decision, approvals: Approvals) -> Decision:
        state, event = self._state, self._call.event
        route = None
        if state.policy.waivers or any(offers_a_waiver(finding) for finding in drafts):
            route = MessageCall(state, self._call).route
            shown = route if self._places_may_be_shown else None
            drafts = [with_narrow_waivers(state, finding, shown) for finding in drafts]
        context = EventContext(event.t, event.server, self._call.tool, held=event.held, route=route)
        stopping = [
            finding for finding in drafts if would_stop(finding) and not is_waived(state, context, finding)
        ]
        only_asks = all(finding.asked for finding in stopping)
        if only_asks:
            # Also while a question is open, or several open ones could each carry a piece.
            self._remember_pieces()
        elif self._scanned and not self._summary.local:
            state.matcher.refuse(self._scanned)
        if not stopping:
            self._let_through()
        asking = bool(stopping) and only_asks and not state.stops_nothing(held=event.held)
        findings = finalize(state, context, drafts, asking=asking)
        if not asking:
            return replace(decision, findings=findings)
        reasons = " ".join(dict.fromkeys(finding.message for finding in stopping))
        asked = replace(
            decision, findings=findings, question=state.matcher.scrub(f"Allow {context.tool}? {reasons}")
        )
        approvals.expect(asked, self._let_through)
        return asked

    def _remember_pieces(self) -> None:
        if self._scanned and not self._summary.local:
            self._state.matcher.commit(self._scanned, self._wanted)

    def _let_through(self) -> None:
        state = self._state
        if self._onward:
            server = self._call.event.server
            state.let_through.put(server, {**state.let_through.get(server, {}), **self._onward})
        if self._texts:
            text = state.history.note_written(self._texts, self._origin.event)
            state.news.append(Written(self._origin, text, any(use.writes for use in self._call.reach.paths)))
        if self._ruled:
            state.guards.passed(self._call, self._origin.event)
            for destination in self._call.reach.destinations:
                state.permitted_hosts.put(destination.endpoint, None)
        carries_secret = self._scanned is not None and bool(self._scanned.hits)
        reach = self._call.reach
        if reach.paths and any(use.writes for use in reach.paths):
            note_changed_files(state, self._call)
        for command in reach.commands:
            state.shell_of(self._call.event.server).ran(command, reach.copies)
        if carries_secret or reach.copies or (reach.commands and state.files.enciphered):
            follow_into_files(state, self._call, self._origin, carries_secret=carries_secret)
