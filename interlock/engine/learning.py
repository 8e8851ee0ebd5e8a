"""Take extracted secrets into the session."""

from collections.abc import Sequence

from msgspec import Struct

from interlock.engine.findings import Charge, Scene, cap_reached, is_waived
from interlock.engine.state import SessionState
from interlock.model.decision import Decision, Finding, Notice, Verdict
from interlock.model.secret import Origin, Secret
from interlock.model.values import JsonObject

TAINT_CAP = "taint-cap"


def is_refusable(state: SessionState, scene: Scene) -> bool:
    """Whether a result here is withheld when there is no room for its secrets."""
    return (
        state.policy.on_unchecked == "block"
        and not state.stops_nothing(held=scene.held)
        and not is_waived(state, scene, Charge(Verdict.UNCHECKED, TAINT_CAP, "", stops=True))
    )


class Learnt(Struct):
    """What one event added to the session's taint."""

    new: list[int] = []
    dropped: int = 0
    caps: list[str] = []
    refusable: bool = False
    """The event is a result that the agent will not see if its secrets do not fit."""

    def add(self, state: SessionState, secrets: Sequence[Secret], origin: Origin) -> None:
        added = state.store.add(secrets, origin, all_or_none=self.refusable)
        self.new += added.new
        self.dropped += added.dropped
        state.sighted += added.shown

    def charges(self, state: SessionState) -> list[Charge]:
        charges = [cap_reached(state, self.caps)] if self.caps else []
        if self.dropped:
            message = (
                f"There is no room to watch {self.dropped:,} of the secrets that this holds "
                "(secrets.max_count, secrets.max_bytes)."
            )
            stops = state.policy.on_unchecked == "block"
            charges.append(
                Charge(Verdict.UNCHECKED, TAINT_CAP, message, stops, policy_key="secrets.max_count")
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
        secrets = tuple([state.store.get(secret_id).secret for secret_id in self.new])
        return Decision(state.event, findings, rewritten=rewritten, new_secrets=secrets, notices=notices)
