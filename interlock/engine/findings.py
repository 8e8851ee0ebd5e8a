"""Turn drafts into findings: waived, scrubbed, and given their action. `finalize` is the one way.

A verdict says what was found, and is the same in every mode. Whether it stops anything is decided here:

- EXFIL and VIOLATION always stop; SUSPICIOUS never does. INJECTION and UNCHECKED stop if the policy says so.
- Monitor mode stops nothing.
- `prevented` needs bytes that are still held. Bytes that have left a socket can only be contained.
"""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import replace

from interlock.engine.routes import Route, covers, narrowest
from interlock.engine.state import SessionState
from interlock.model.decision import Action, Finding, Variant, Verdict
from interlock.model.secret import Origin, SecretRef
from interlock.model.values import JsonObject, strings_in
from interlock.rules.findings import draft, fix_yaml, joint_fix, read_fix, would_stop


class Plane(Enum):
    MESSAGE = auto()
    """The proxy or a hook is holding the message."""
    HELD_SOCKET = auto()
    """The kernel or the gateway is holding the bytes."""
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
    (Verdict.VIOLATION, Plane.HELD_SOCKET): (Action.PREVENTED, Action.DETECTED_ONLY),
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
_NO_WAIVER = (
    " No waiver would allow this alone. If the user wants it, they can do it themselves, or change the rule."
)


class EventContext(Struct, frozen=True):
    """Where and when something was noticed."""

    t: float
    server: str
    tool: str
    plane: Plane = Plane.MESSAGE
    held: bool = True
    route: Route | None = None
    """Without one, only a waiver for the whole tool applies."""


def finalize(
    state: SessionState, context: EventContext, drafts: Sequence[Finding], *, asking: bool = False
) -> tuple[Finding, ...]:
    """The findings to report of these drafts. `asking` says that a person is being asked about them."""
    if not drafts or not (drafts := _gravest(state, context, drafts)):
        return ()
    scrub = state.matcher.scrub
    monitor = state.stops_nothing(held=context.held)
    lit = state.legs.lit(context.t, state.policy.trifecta)
    legs = tuple(
        replace(leg, origin=shown_origin(state, leg.origin), reason=scrub(leg.reason)) for leg in lit
    )
    tool = scrub(context.tool)
    return tuple(
        replace(
            one,
            event=state.event,
            action=action_for(one.verdict, context.plane, stops=would_stop(one), monitor=monitor),
            # Scrub before cutting: a cut could leave a piece too short to be recognised.
            message=_cut(scrub(one.message), MAX_TEXT),
            variant=variant_for(context.plane),
            server=context.server,
            tool=tool,
            destination=_cut(scrub(one.destination), MAX_TEXT),
            secret=one.secret and shown_secret(state, one.secret),
            others=tuple(replace(each, secret=shown_secret(state, each.secret)) for each in one.others),
            legs=legs,
            excerpt=_cut(state.scrub(one.excerpt), MAX_EXCERPT),
            excerpt_origin=one.excerpt_origin and shown_origin(state, one.excerpt_origin),
            # A tool's name that was escaped for a glob and for YAML can no longer be scrubbed.
            fix=scrub(one.fix) if tool == context.tool else "",
            asked=asking and one.asked,
        )
        for one in drafts
    )


def _gravest(state: SessionState, context: EventContext, drafts: Iterable[Finding]) -> list[Finding]:
    """The gravest unwaived draft of each verdict. Beside proof of a leak, suspicion is only evidence."""
    gravest: dict[Verdict, Finding] = {}
    for one in sorted(drafts, key=lambda one: (not would_stop(one), one.asked, one.rule == BIND_RULE)):
        if is_waived(state, context, one):
            continue
        first = gravest.setdefault(one.verdict, one)
        if first is not one and first.secret and one.secret:
            others, fix = first.others + one.secrets, joint_fix((first.fix, one.fix))
            gravest[one.verdict] = replace(first, others=others, fix=fix)
    if (
        (leak := gravest.get(Verdict.EXFIL))
        and (suspicion := gravest.pop(Verdict.SUSPICIOUS, None))
        and suspicion.excerpt
    ):
        gravest[Verdict.EXFIL] = replace(
            leak, excerpt=suspicion.excerpt, excerpt_origin=suspicion.excerpt_origin
        )
    return [gravest[verdict] for verdict in Verdict if verdict in gravest]


def is_waived(state: SessionState, context: EventContext, finding: Finding) -> bool:
    return finding.verdict is not Verdict.EXFIL and any(
        fnmatchcase(finding.rule, waiver.rule)
        and covers(waiver, context.route or Route(context.server, context.tool, opaque=True))
        for waiver in state.policy.waivers
    )


def kind_and_name(state: SessionState, secret: SecretRef) -> str:
    return " ".join(filter(None, (secret.kind, secret.name and f"({state.matcher.scrub(secret.name)})")))


def shown_secret(state: SessionState, secret: SecretRef) -> SecretRef:
    name = _cut(state.matcher.scrub(secret.name), MAX_TEXT)
    return replace(secret, origin=shown_origin(state, secret.origin), name=name)


def shown_origin(state: SessionState, origin: Origin) -> Origin:
    scrub = state.matcher.scrub
    return replace(origin, tool=scrub(origin.tool), path=scrub(origin.path), place=(), issuer=None)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def cap_reached(state: SessionState, caps: Sequence[str]) -> Finding:
    """With no secret held, nothing unread can be a leak. No fix is offered, as any would allow far more."""
    stops = state.policy.on_unchecked == "block" and len(state.store) > 0
    return draft(
        Verdict.UNCHECKED,
        "decode-cap",
        f"Part of this could not be checked: {'; '.join(caps)}.",
        stops=stops,
        policy_key="on_unchecked",
    )


def offers_a_waiver(finding: Finding) -> bool:
    return any(line.startswith("waivers:") for line in finding.fix.split("\n"))


def with_narrow_waivers(state: SessionState, finding: Finding, route: Route | None) -> Finding:
    """A rule offers a waiver for its whole tool. This cuts it down to the call, or leaves it out."""
    if not offers_a_waiver(finding):
        return finding
    bounds = route and narrowest(route, exact_command=True)
    if not bounds or not is_fit_to_show(state, bounds):
        return replace(finding, fix="", message=finding.message + _NO_WAIVER)
    fix = read_fix(finding.fix)
    waivers = [{"rule": one["rule"], **bounds} for one in fix["waivers"]]
    return replace(finding, fix=fix_yaml(fix | {"waivers": waivers}))


def is_fit_to_show(state: SessionState, entry: JsonObject) -> bool:
    """A name that spells a secret must not be printed, and a masked one would match nothing."""
    return all(state.scrub(text) == text for text in strings_in(entry))
