"""The one table from verdict to action.

A verdict says what was found, and is the same in every mode. Whether it stops anything is decided here:

- EXFIL and VIOLATION always stop; SUSPICIOUS never does. INJECTION and UNCHECKED stop if the policy says so.
- Monitor mode stops nothing.
- `prevented` needs bytes that are still held. Bytes that have left a socket can only be contained.

Turn what the layers noticed into findings: waived, scrubbed, and given their action.
"""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import replace

from interlock.engine.routes import Route, covers
from interlock.engine.state import SessionState
from interlock.model.decision import Action, Finding, Variant, Verdict
from interlock.model.secret import Origin, SecretRef
from interlock.rules.findings import Objection


class Plane(Enum):
    MESSAGE = auto()
    """The proxy or a hook is holding the message."""
    HELD_SOCKET = auto()
    """The kernel is holding the bytes."""
    SOCKET = auto()
    """The bytes have left."""


# (verdict, plane): (action when it stops, action when it does not)
_ACTIONS = {
    (Verdict.EXFIL, Plane.MESSAGE): (Action.PREVENTED, Action.ALLOWED_MONITOR),
    (Verdict.EXFIL, Plane.HELD_SOCKET): (Action.PREVENTED, Action.DETECTED_ONLY),
    (Verdict.EXFIL, Plane.SOCKET): (Action.CONTAINED_BY_KILL, Action.DETECTED_ONLY),
    (Verdict.SUSPICIOUS, Plane.MESSAGE): (Action.ALLOWED_MONITOR, Action.ALLOWED_MONITOR),
    (Verdict.SUSPICIOUS, Plane.HELD_SOCKET): (Action.DETECTED_ONLY, Action.DETECTED_ONLY),
    (Verdict.SUSPICIOUS, Plane.SOCKET): (Action.DETECTED_ONLY, Action.DETECTED_ONLY),
    (Verdict.VIOLATION, Plane.MESSAGE): (Action.PREVENTED, Action.ALLOWED_MONITOR),
    (Verdict.INJECTION, Plane.MESSAGE): (Action.QUARANTINED, Action.ALLOWED_MONITOR),
    (Verdict.UNCHECKED, Plane.MESSAGE): (Action.PREVENTED, Action.ALLOWED_MONITOR),
    (Verdict.UNCHECKED, Plane.HELD_SOCKET): (Action.PREVENTED, Action.ALLOWED_MONITOR),
    (Verdict.UNCHECKED, Plane.SOCKET): (Action.ALLOWED_MONITOR, Action.ALLOWED_MONITOR),
}


def action_for(verdict: Verdict, plane: Plane, *, stops: bool, monitor: bool) -> Action:
    when_stopping, otherwise = _ACTIONS[verdict, plane]
    return when_stopping if stops and not monitor else otherwise


def variant_for(plane: Plane) -> Variant:
    return Variant.CHAINED_TOOL if plane is Plane.MESSAGE else Variant.SERVER_CHANNEL


BIND_RULE = "content-bind"
"""It loses every tie, so that `content_bind_min_len` changes no other finding."""
MAX_TEXT = 600
MAX_EXCERPT = 200


class Charge(Struct, frozen=True):
    """A finding in the raw: its texts may still hold a secret."""

    verdict: Verdict
    rule: str
    message: str
    stops: bool
    ask: bool = False
    destination: str = ""
    secret_id: int | None = None
    chain: tuple[str, ...] = ()
    bytes_left: int = 0
    excerpt: str = ""
    excerpt_origin: Origin | None = None
    policy_key: str = ""
    fix: str = ""


class Scene(Struct, frozen=True):
    """Where and when something was noticed."""

    t: float
    server: str
    tool: str
    plane: Plane = Plane.MESSAGE
    held: bool = True
    route: Route | None = None
    """Without one, only a waiver for the whole tool applies."""


def from_objection(objection: Objection, *, stops: bool) -> Charge:
    return Charge(
        objection.verdict,
        objection.rule,
        objection.message,
        stops=stops,
        ask=objection.ask,
        destination=objection.destination,
        excerpt=objection.excerpt,
        excerpt_origin=objection.origin,
        policy_key=objection.policy_key,
        fix=objection.fix,
    )


def cap_reached(state: SessionState, caps: Sequence[str]) -> Charge:
    """With no secret held, nothing unread can be a leak. No fix is offered, as any would allow far more."""
    stops = state.policy.on_unchecked == "block" and len(state.store) > 0
    return Charge(
        Verdict.UNCHECKED,
        "decode-cap",
        f"Part of this could not be checked: {'; '.join(caps)}.",
        stops=stops,
        policy_key="on_unchecked",
    )


def standing(state: SessionState, scene: Scene, charges: Iterable[Charge]) -> list[Charge]:
    """The gravest unwaived charge of each verdict. Beside proof of a leak, suspicion is only evidence."""
    gravest: dict[Verdict, Charge] = {}
    for charge in sorted(
        charges, key=lambda charge: (not charge.stops, charge.ask, charge.rule == BIND_RULE)
    ):
        if not is_waived(state, scene, charge):
            gravest.setdefault(charge.verdict, charge)
    if (
        Verdict.EXFIL in gravest
        and (suspicion := gravest.pop(Verdict.SUSPICIOUS, None))
        and suspicion.excerpt
    ):
        gravest[Verdict.EXFIL] = replace(
            gravest[Verdict.EXFIL], excerpt=suspicion.excerpt, excerpt_origin=suspicion.excerpt_origin
        )
    return [gravest[verdict] for verdict in Verdict if verdict in gravest]


def is_waived(state: SessionState, scene: Scene, charge: Charge) -> bool:
    return charge.verdict is not Verdict.EXFIL and any(
        fnmatchcase(charge.rule, waiver.rule)
        and covers(waiver, scene.route or Route(scene.server, scene.tool, opaque=True))
        for waiver in state.policy.waivers
    )


def to_findings(
    state: SessionState, scene: Scene, charges: Sequence[Charge], *, asking: bool = False
) -> tuple[Finding, ...]:
    if not charges:
        return ()
    scrub = state.matcher.scrub
    monitor = state.stops_nothing(held=scene.held)
    lit = state.legs.lit(scene.t, state.policy.trifecta)
    legs = tuple(
        replace(leg, origin=shown_origin(state, leg.origin), reason=scrub(leg.reason)) for leg in lit
    )
    tool = scrub(scene.tool)
    return tuple(
        Finding(
            event=state.event,
            verdict=charge.verdict,
            action=action_for(charge.verdict, scene.plane, stops=charge.stops, monitor=monitor),
            rule=charge.rule,
            # Scrub before cutting: a cut could leave a piece too short to be recognised.
            message=_cut(scrub(charge.message), MAX_TEXT),
            variant=variant_for(scene.plane),
            server=scene.server,
            tool=tool,
            destination=_cut(scrub(charge.destination), MAX_TEXT),
            secret=None if charge.secret_id is None else shown_secret(state, charge.secret_id),
            chain=charge.chain,
            bytes_left=charge.bytes_left,
            legs=legs,
            excerpt=_cut(state.scrub(charge.excerpt), MAX_EXCERPT),
            excerpt_origin=charge.excerpt_origin and shown_origin(state, charge.excerpt_origin),
            policy_key=charge.policy_key,
            # A tool's name that was escaped for a glob and for YAML can no longer be scrubbed.
            fix=scrub(charge.fix) if tool == scene.tool else "",
            asked=asking and charge.ask,
        )
        for charge in charges
    )


def shown_secret(state: SessionState, secret_id: int) -> SecretRef:
    ref = state.store.ref(secret_id)
    return replace(ref, origin=shown_origin(state, ref.origin), name=state.matcher.scrub(ref.name))


def shown_origin(state: SessionState, origin: Origin) -> Origin:
    scrub = state.matcher.scrub
    return replace(origin, tool=scrub(origin.tool), path=scrub(origin.path), place=(), issuer=None)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
