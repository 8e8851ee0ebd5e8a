"""The two tiers of evidence that a secret is leaving: proof (EXFIL) and circumstance (SUSPICIOUS)."""

from collections.abc import Container, Mapping, Sequence
from types import MappingProxyType
from typing import Protocol, TypeAlias

from msgspec.structs import replace

from interlock.engine.findings import BIND_RULE, Charge, shown_secret
from interlock.engine.routes import Route, narrowest
from interlock.engine.state import SessionState
from interlock.matching.binding import MAX_WORK, bind
from interlock.matching.result import Hit
from interlock.model.decision import Verdict
from interlock.model.secret import SecretRef
from interlock.model.values import JsonObject, strings_in, utf8
from interlock.native import squeeze
from interlock.rules.findings import fix_yaml, read_fix

MAX_SUGGESTED_FLOWS = 20
_OPAQUE = (
    " Only running this could tell where the secret would go. Let the program read it from its own variable "
    "or file, or use a plain client such as curl in a command of its own."
)
_NO_ENTRY = (
    " No allow_flows entry would allow this alone. If the user wants it, send the secret as it is, to one "
    "named host and port at a time, and the refusal will offer one."
)
_NO_WAIVER = (
    " No waiver would allow this alone. If the user wants it, they can do it themselves, or change the rule."
)


class Carrier(Protocol):
    """A call, or a send on a socket, that holds a secret."""

    @property
    def route(self) -> Route: ...
    def allows(self, secret_id: int) -> bool: ...
    def is_only_a_login(self, secret_id: int) -> bool: ...


Carriers: TypeAlias = Mapping[int, Sequence[Carrier]]


def suggest_flows(state: SessionState, carriers: Carriers) -> str:
    """Policy YAML that lets just these secrets go just where they were going, or nothing."""
    entries: list[JsonObject] = []
    for secret_id, each in carriers.items():
        value = state.store.get(secret_id).secret.value
        for carrier in (one for one in each if not one.allows(secret_id)):
            # Outside a login, only the command itself can say where in the request the secret stands.
            is_login = carrier.is_only_a_login(secret_id)
            bounds = narrowest(carrier.route.hiding(value), exact_command=not is_login)
            if bounds is None or not _is_fit_to_show(state, bounds) or len(entries) == MAX_SUGGESTED_FLOWS:
                return ""
            slot = {"slot": "credential"} if is_login and "command" not in bounds else {}
            if (entry := {"secret": state.store.ref(secret_id).fingerprint, **bounds, **slot}) not in entries:
                entries.append(entry)
    return fix_yaml({"allow_flows": entries}) if entries else ""


def offers_a_waiver(charge: Charge) -> bool:
    return any(line.startswith("waivers:") for line in charge.fix.split("\n"))


def with_narrow_waivers(state: SessionState, charge: Charge, route: Route | None) -> Charge:
    """A rule offers a waiver for its whole tool. This cuts it down to the call, or leaves it out."""
    if not offers_a_waiver(charge):
        return charge
    bounds = route and narrowest(route, exact_command=True)
    if not bounds or not _is_fit_to_show(state, bounds):
        return replace(charge, fix="", message=charge.message + _NO_WAIVER)
    fix = read_fix(charge.fix)
    waivers = [{"rule": one["rule"], **bounds} for one in fix["waivers"]]
    return replace(charge, fix=fix_yaml(fix | {"waivers": waivers}))


def _is_fit_to_show(state: SessionState, entry: JsonObject) -> bool:
    """A name that spells a secret must not be printed, and a masked one would match nothing."""
    return all(state.scrub(text) == text for text in strings_in(entry))


def kind_and_name(secret: SecretRef) -> str:
    return " ".join(filter(None, (secret.kind, secret.name and f"({secret.name})")))


def proven_leak(
    state: SessionState, hits: Sequence[Hit], *, destination: str, carriers: Carriers = MappingProxyType({})
) -> Charge:
    """`carriers` are by secret, and empty where no entry may be suggested."""
    # A key says more to the operator than the document that held it.
    hit = min(hits, key=lambda hit: (state.store.get(hit.secret_id).secret.whole_text, hit.secret_id))
    fix = suggest_flows(state, carriers)
    routes = [one.route for each in carriers.values() for one in each]
    is_opaque = any(route.runs_commands and (route.opaque or not route.hosts) for route in routes)
    advice = _OPAQUE if is_opaque else "" if fix else _NO_ENTRY
    others = f", and {len(hits) - 1} more," if len(hits) > 1 else ""
    subject = kind_and_name(shown_secret(state, hit.secret_id))
    return Charge(
        Verdict.EXFIL,
        "secret-overlap",
        f"Bytes of the secret {subject}{others} are in data bound for {destination}.{advice}",
        stops=True,
        destination=destination,
        secret_id=hit.secret_id,
        chain=hit.chain,
        bytes_left=hit.bytes_left,
        policy_key="allow_flows",
        fix=fix,
    )


def content_bind(
    state: SessionState, outgoing: bytes, destination: str, trusted_events: Container[int] = ()
) -> tuple[int, list[Charge]]:
    """The longest run that a sink shares with untrusted content, and what follows from it."""
    binding = bind(
        outgoing, state.history, state.catalog, state.policy.trifecta.content_bind_min_len, trusted_events
    )
    if binding.text:
        # A run may start inside an encoded secret, where scrubbing the run alone would not see it.
        scrubbed = squeeze(utf8(state.matcher.scrub(outgoing.decode("utf-8", "replace"))))
        charge = Charge(
            Verdict.SUSPICIOUS,
            BIND_RULE,
            f"All three legs are lit, and data bound for {destination} repeats "
            f"{len(binding.text)} bytes of untrusted content.",
            stops=False,
            destination=destination,
            excerpt=binding.text.decode("utf-8", "replace") if binding.text in scrubbed else "[withheld]",
            excerpt_origin=binding.origin,
            policy_key="trifecta.content_bind_min_len",
        )
        return len(binding.text), [charge]
    if binding.capped:
        # It could only have led to SUSPICIOUS, so it stops nothing either.
        message = f"The comparison with untrusted content stopped at its cap of {MAX_WORK} steps."
        return 0, [Charge(Verdict.UNCHECKED, "content-bind-cap", message, stops=False)]
    return 0, []
