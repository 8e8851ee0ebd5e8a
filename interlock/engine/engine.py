"""`Engine.feed`: the one way in, for live traffic, replay and tests."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from interlock.calls.hosts import url_destination
from interlock.engine.destinations import name_of_destination
from interlock.engine.findings import (
    EventContext,
    Plane,
    action_for,
    finalize,
    is_fit_to_show,
    shown_origin,
    shown_secret,
    variant_for,
)
from interlock.engine.incoming import ingest, text_for_a_model
from interlock.engine.learning import PROMPT, SEED, Learnt, learn_credentials, learn_prompt, learn_tokens
from interlock.engine.outgoing import Approvals, judge_outgoing
from interlock.engine.parts import MessageCall
from interlock.engine.reading import CallReader, CallSummary
from interlock.engine.routes import narrowest
from interlock.engine.sharing import Sharing
from interlock.engine.sockets.judge import SocketJudge
from interlock.engine.stand_ins import judge_withhold, recall, why_real
from interlock.engine.state import SessionState
from interlock.model.catalog import Catalog
from interlock.model.decision import Decision, Finding, Leg, Verdict
from interlock.model.events import (
    Approval,
    Attachment,
    Credentials,
    Egress,
    Enclosed,
    Event,
    Fault,
    GatewayEvent,
    McpMessage,
    OtherEvent,
    Outbound,
    PolicyReload,
    Prompt,
    Recalled,
    Reply,
    Seed,
    ServerStart,
    SessionStart,
    Shared,
    Skipped,
    SocketEvent,
    Withhold,
)
from interlock.model.policy import Policy
from interlock.model.secret import HeldSecret, Kept, Origin, SecretRef, Swap
from interlock.model.shared import Entry
from interlock.model.values import JsonObject
from interlock.rules.call import ToolCall
from interlock.rules.findings import only_flagged
from interlock.taint.source import Source

if TYPE_CHECKING:
    from interlock.calls.references import Reference
    from interlock.engine.gateway.judge import GatewayJudge
    from interlock.engine.references import NamedSends, Read
    from interlock.wire.http import Head


class Engine:
    """Judges one session. The same events under the same policy always give the same decisions.

    With `as_recorded`, the policies that the events carry replace `policy` as they come.
    """

    def __init__(
        self, policy: Policy, catalog: Catalog, *, as_recorded: bool = False, fingerprint_key: bytes = b""
    ) -> None:
        self._state = SessionState(policy, catalog, fingerprint_key)
        self._as_recorded = as_recorded
        self._approvals = Approvals()
        self._sockets = SocketJudge(self._state)
        self._own_keys: tuple[str, ...] = ()
        self._reader = CallReader(self._state)
        self._previewed: tuple[ToolCall, CallSummary] | None = None
        self._sharing = Sharing(self._state)
        self._last_call: ToolCall | None = None
        self._last_call_event = 0

    @property
    def policy(self) -> Policy:
        return self._state.policy

    @property
    def taint_size(self) -> tuple[int, int]:
        """How many secrets are held, and their bytes."""
        return len(self._state.store), self._state.store.size_bytes

    def feed(self, event: Event) -> Decision:
        state = self._state
        state.event += 1
        if not (isinstance(event, Shared) and event.during):
            state.sighted.clear()
            state.sightings.clear()
            state.news.clear()
            state.to_keep.clear()
            state.to_settle.clear()
        try:
            if event.t > self._sharing.expires_at:
                self._sharing.expire(event.t)
            if not isinstance(event, McpMessage):
                decision = self._judge_other(event)
                if isinstance(event, ServerStart | Credentials) or (
                    isinstance(event, Seed) and event.signed_in
                ):
                    self._sharing.given.update(state.sighted)
                return decision
            if event.to == "client":
                return ingest(state, event)
            previewed, self._previewed = self._previewed, None
            if previewed is None or previewed[0].event.message is not event.message:
                previewed = self._reader.read(event)
            call, summary = previewed
            if call.event is not event:
                call = replace(call, event=event)
            self._last_call, self._last_call_event = call, state.event
            decision = judge_outgoing(state, call, summary, self._approvals)
            if decision.findings or not call.arguments:
                state.pending.note_ending(event, refused=decision.blocked)
            return decision
        except Exception as error:
            # Only the type: an exception's text may quote the message.
            return failure_decision(
                self.policy, self._state.event, event, f"the engine raised {type(error).__name__}"
            )

    def seed(self, content: bytes, path: str) -> None:
        """Start as if a sensitive source had just returned this file."""
        state, origin = self._state, Origin(0, 0.0, tool=SEED, path=path)
        state.store.add(state.extractor.extract_bytes(content, Source(path=path)).secrets, origin)
        state.legs.light(Leg.SENSITIVE, origin, "the session was opened with a file of secrets")

    def protect(self, own_keys: tuple[str, ...], own_files: tuple[str, ...]) -> None:
        """Tell `protect_self` what to guard, in a session with no `SessionStart` to say it."""
        self._own_keys = own_keys
        self._state.protect(self._state.user_home, own_keys, own_files)

    def paths_named(self, event: McpMessage) -> tuple[str, ...]:
        """The paths in a call that is about to be fed, so that the caller can resolve their symlinks."""
        try:
            self._previewed = self._reader.read(event)
        except Exception:
            # `feed` will meet the same fault, and report it.
            return ()
        return self._previewed[1].paths

    def may_send_by_reference(self) -> bool:
        """Of the call that `paths_named` was last asked about."""
        return self._previewed is not None and self._previewed[1].refers

    def sends_of(self, event: McpMessage, environment: Mapping[str, str], read: "Read") -> "NamedSends":
        """What that call sends by reference, on a machine with these variables and files."""
        from interlock.engine.references import sends_of

        assert self._previewed
        return sends_of(self._state, replace(self._previewed[0], event=event), environment, read)

    def what_matters(self, reference: "Reference", file: Attachment, *, before: int) -> Attachment | None:
        """What the decision needs of one file in a large upload, which has `before` bytes ahead of it."""
        from interlock.engine.sent_files import what_matters

        return what_matters(self._state, reference, file, before=before)

    def shares_files_with(self, server: str) -> bool:
        """False for a server on another machine, whose paths are not this one's."""
        start = self._state.servers.get(server)
        remote = start and start.url and url_destination(start.url, "")
        return not remote or remote.host in ("localhost", "127.0.0.1", "::1")

    def scrub(self, text: str) -> str:
        return self._state.scrub(text)

    def text_for_a_model(self, event: McpMessage) -> str:
        """What the optional model may see of a result that is about to be fed."""
        return text_for_a_model(self._state, event)

    def sighted(self) -> list[HeldSecret]:
        """The secrets that the last event showed, new or not."""
        store = self._state.store
        return [store.get(secret_id) for secret_id in self._state.sighted if secret_id in store.ids()]

    def sightings(self) -> list[tuple[Origin, tuple[int, ...]]]:
        """Where the last event showed secrets, scrubbed, each place with their ids."""
        state = self._state
        return [(shown_origin(state, origin), ids) for origin, ids in state.sightings if ids]

    def secret_ids(self) -> Collection[int]:
        return self._state.store.ids()

    def shown(self, secret_id: int) -> SecretRef:
        return shown_secret(self._state, self._state.store.ref(secret_id))

    def bounds_of_call(self) -> JsonObject | None:
        """The keys of the narrowest waiver for the event that was last fed, if that was a call."""
        call = self._last_call
        if call is None or self._last_call_event != self._state.event:
            return None
        bounds = narrowest(MessageCall(self._state, call).route, exact_command=True)
        return bounds if bounds and is_fit_to_show(self._state, bounds) else None

    def news(self) -> list[Entry]:
        """What else the last event changed that the other members of a scope must know."""
        return self._state.news

    def to_keep(self) -> list[Kept]:
        """What must be in the vault before the last event's stand-ins are released."""
        return self._state.to_keep

    def to_settle(self) -> Mapping[str, Sequence[str]]:
        return self._state.to_settle

    def withheld(self) -> Collection[Swap]:
        """The secrets that an enclosure has only stand-ins for. Copy it in one step: it may be growing."""
        return self._state.stand_ins.withheld.values()

    @property
    def has_stand_ins(self) -> bool:
        return bool(self._state.stand_ins)

    def is_a_chat(self, peer: Outbound, request: "Head") -> bool:
        """Whether the body of this request must be fed whole."""
        return self._gateway.is_a_chat(peer, request)

    def knows_stand_in(self, mark: bytes) -> bool:
        return mark in self._state.stand_ins.marks

    def why_real(self, secret_id: int) -> str:
        return why_real(self._state, secret_id)

    def held(self) -> list[HeldSecret]:
        return [self._state.store.get(secret_id) for secret_id in self._state.store.ids()]

    def _judge_other(self, event: OtherEvent) -> Decision:
        state = self._state
        match event:
            case SessionStart():
                return self._start(event)
            case ServerStart():
                return self._join(event)
            case Seed():
                return self._take_over(event)
            case Shared():
                return self._hear(event)
            case Credentials():
                return self._report(learn_credentials(state, event), EventContext(event.t, "", "credentials"))
            case Prompt():
                return self._report(learn_prompt(state, event), EventContext(event.t, event.server, PROMPT))
            case Approval():
                return self._approvals.answer(state.event, event)
            case PolicyReload():
                if self._as_recorded:
                    state.configure(event.policy)
                state.protect(state.user_home, self._own_keys, event.own_files)
                return Decision(state.event)
            case Fault():
                return failure_decision(state.policy, state.event, event, event.cause)
            case Skipped():
                return Decision(state.event)
            case Withhold() | Recalled():
                return judge_withhold(state, event) if isinstance(event, Withhold) else recall(state, event)
            case Enclosed() | Outbound() | Reply():
                return self._gateway.judge(event)
            case _:
                return self._sockets.judge(event)

    @cached_property
    def _gateway(self) -> "GatewayJudge":
        from interlock.engine.gateway.judge import GatewayJudge

        return GatewayJudge(self._state)

    def _start(self, event: SessionStart) -> Decision:
        state, learnt = self._state, Learnt()
        if self._as_recorded:
            state.configure(event.policy)
        if event.fingerprint_key:
            state.store.fingerprint_key = event.fingerprint_key
        self._own_keys = event.own_keys
        state.protect(event.user_home, event.own_keys, event.own_files)
        for held in event.inherited:
            for origin in held.origins:
                learnt.add(state, [held.secret], origin)
                if origin.path:
                    state.files.mark(origin.path, origin)
        return self._report(learnt, EventContext(event.t, "", "start"))

    def _join(self, event: ServerStart) -> Decision:
        state, learnt = self._state, Learnt()
        state.add_server(event)
        origin = Origin(state.event, event.t, event.server, configured=True)
        learnt.add(state, state.extractor.configured(event), origin)
        return self._report(learnt, EventContext(event.t, event.server, "start"))

    def _take_over(self, event: Seed) -> Decision:
        state, learnt = self._state, Learnt()
        if event.signed_in:
            return self._report(learn_tokens(state, event), EventContext(event.t, event.server, "login"))
        origin = Origin(state.event, event.t, event.server, "sidecar")
        learnt.add(state, event.secrets, origin)
        state.legs.light(Leg.SENSITIVE, origin, "the pod's proxy saw a secret")
        return self._report(learnt, EventContext(event.t, event.server, "sidecar"))

    def _hear(self, event: Shared) -> Decision:
        if not (event.during and (call := self._last_call)):
            return self._sharing.hear(event, EventContext(event.t, "", "scope"), "")
        context = EventContext(event.t, call.event.server, call.tool, held=call.event.held)
        return self._sharing.hear(event, context, name_of_destination(call))

    def _report(self, learnt: Learnt, context: EventContext) -> Decision:
        # No message is held here, so there is nothing to stop.
        drafts = [only_flagged(finding) for finding in learnt.drafts(self._state)]
        return learnt.decision(self._state, finalize(self._state, context, drafts))


def failure_decision(policy: Policy, number: int, event: Event, cause: str) -> Decision:
    """Built from the policy alone, because the rest of the session may be what failed."""
    plane = Plane.MESSAGE
    if isinstance(event, SocketEvent):
        plane = Plane.HELD_SOCKET if isinstance(event, Egress) and event.held else Plane.SOCKET
    elif isinstance(event, GatewayEvent):
        plane = Plane.HELD_SOCKET
    stoppable = isinstance(event, Approval | Fault | Egress | Shared | GatewayEvent | Withhold)
    can_stop = event.held if isinstance(event, McpMessage) else stoppable
    monitor = policy.enforcement == "monitor"
    finding = Finding(
        event=number,
        verdict=Verdict.UNCHECKED,
        action=action_for(Verdict.UNCHECKED, plane, stops=policy.fail_closed and can_stop, monitor=monitor),
        rule="internal-fault",
        message=f"Interlock failed on this message: {cause}.",
        variant=variant_for(plane),
        server=getattr(event, "server", ""),
        policy_key="fail_closed",
        fix="fail_closed: false" if policy.fail_closed else "",
    )
    return Decision(number, (finding,))
