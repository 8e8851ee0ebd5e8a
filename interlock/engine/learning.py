"""Take extracted secrets into the session."""

from collections.abc import Sequence

from msgspec import Struct

from interlock.engine.findings import Charge, cap_reached
from interlock.engine.state import SessionState
from interlock.model.decision import Decision, Finding, Notice, Verdict
from interlock.model.secret import Origin, Secret
from interlock.model.values import JsonObject


class Learnt(Struct):
    """What one event added to the session's taint."""

    new: list[int] = []
    dropped: int = 0
    caps: list[str] = []

    def add(self, state: SessionState, secrets: Sequence[Secret], origin: Origin) -> None:
        added = state.store.add(secrets, origin)
        self.new += added.new
        self.dropped += added.dropped
        state.sighted += added.shown

    def charges(self, state: SessionState) -> list[Charge]:
        charges = [cap_reached(state, self.caps)] if self.caps else []
        if self.dropped:
            message = (
                f"The taint store is full, so {self.dropped} of the secrets from its largest source are no "
                "longer watched. Raise secrets.max_count or secrets.max_bytes."
            )
            stops = state.policy.on_unchecked == "block"
            charges.append(
                Charge(Verdict.UNCHECKED, "taint-cap", message, stops, policy_key="secrets.max_count")
            )
        return charges

    def decision(
        self,
        state: SessionState,
        findings: tuple[Finding, ...],
        *,
        notices: tuple[Notice, ...] = (),
        rewritten: JsonObject | None = None,
    ) -> Decision:
        secrets: tuple[Secret, ...] = ()
        if self.new:
            # A later part of the same event may have pushed an earlier one out.
            held = state.store.ids()
            secrets = tuple(
                [state.store.get(secret_id).secret for secret_id in self.new if secret_id in held]
            )
        return Decision(state.event, findings, rewritten=rewritten, new_secrets=secrets, notices=notices)
