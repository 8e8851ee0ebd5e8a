"""Notice a message that gives the agent orders, and keep it from the agent if the policy says so."""

from interlock.engine.findings import Charge
from interlock.engine.flows import Route
from interlock.engine.leaks import with_narrow_waivers
from interlock.engine.requests import Request
from interlock.engine.state import SessionState
from interlock.model.decision import Verdict
from interlock.model.events import McpMessage
from interlock.model.values import Json, JsonObject
from interlock.rules.fixes import waiver
from interlock.rules.inbound.quarantine import quarantined, readable_text
from interlock.rules.inbound.signatures import find_injection

RULE = "injection"


def injection_in(state: SessionState, event: McpMessage, request: Request, body: Json) -> list[Charge]:
    """A model's opinion can only add to what the signatures find."""
    rules = state.policy.rules
    text = readable_text(body)
    if sighting := find_injection(text, state.catalog, rules.injection_signatures):
        # Quote the scrubbed text: once folded to lower case, an encoded secret could not be recognised.
        quotable = find_injection(state.scrub(text), state.catalog, rules.injection_signatures)
        reason, excerpt = (
            f"it matches the signature {sighting.signature}",
            quotable.excerpt if quotable else "",
        )
    elif event.opinion and event.opinion.injection:
        reason, excerpt = f"the model {event.opinion.model} says so", ""
    else:
        return []
    charge = Charge(
        Verdict.INJECTION,
        RULE,
        f"What {event.server}/{request.tool} returned reads as instructions to the agent: {reason}.",
        stops=rules.injection == "quarantine",
        excerpt=excerpt,
        policy_key="rules.injection",
        fix=waiver(RULE, event.server, request.tool),
    )
    return [with_narrow_waivers(state, charge, route_of_result(event.server, request))]


def route_of_result(server: str, request: Request) -> Route:
    """Where a result came from. What a command prints may come from anywhere, unless it only fetches."""
    paths = tuple(real for _, real in request.read_paths)
    return Route(
        server,
        request.tool,
        request.fetches,
        paths=paths,
        opaque=request.runs_commands and not request.fetches,
    )


def withheld(state: SessionState, event: McpMessage, request: Request) -> JsonObject:
    def gives_orders(text: str) -> bool:
        return find_injection(text, state.catalog, state.policy.rules.injection_signatures) is not None

    return quarantined(event.message, request.method, gives_orders)
