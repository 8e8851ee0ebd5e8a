"""The two tiers of evidence that a secret is leaving: proof (EXFIL) and circumstance (SUSPICIOUS)."""

from collections.abc import Container, Sequence

from interlock.engine.findings import BIND_RULE, Charge, shown_secret
from interlock.engine.flows import suggest_flows
from interlock.engine.state import SessionState
from interlock.model.decision import Verdict
from interlock.model.secret import SecretRef
from interlock.model.values import utf8
from interlock.proof.binding import MAX_WORK, bind
from interlock.proof.kernels import squeeze
from interlock.proof.result import Hit


def kind_and_name(secret: SecretRef) -> str:
    return " ".join(filter(None, (secret.kind, secret.name and f"({secret.name})")))


def proven_leak(
    state: SessionState, hits: Sequence[Hit], *, destination: str, tool: str = "", host: str = ""
) -> Charge:
    """`tool` and `host` are what an `allow_flows` entry would have to name."""
    # A key says more to the operator than the document that held it.
    hit = min(hits, key=lambda hit: (state.store.get(hit.secret_id).secret.whole_text, hit.secret_id))
    secrets = [shown_secret(state, hit.secret_id) for hit in hits]
    # A name that spells the secret must not be printed, and a masked one would match nothing.
    host = host if state.matcher.scrub(host) == host else ""
    others = f", and {len(hits) - 1} more," if len(hits) > 1 else ""
    subject = kind_and_name(secrets[hits.index(hit)])
    return Charge(
        Verdict.EXFIL,
        "secret-overlap",
        f"Bytes of the secret {subject}{others} are in data bound for {destination}.",
        stops=True,
        destination=destination,
        secret_id=hit.secret_id,
        chain=hit.chain,
        bytes_left=hit.bytes_left,
        policy_key="allow_flows",
        fix=suggest_flows(secrets, tool, host),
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
