"""Which of the secrets here an enclosure would get a stand-in for. Nothing is sealed or logged."""

import os

from interlock.doctor.checks import Check
from interlock.engine.engine import Engine
from interlock.model.errors import InterlockError
from interlock.model.events import SessionStart
from interlock.model.policy import Policy
from interlock.model.secret import HeldSecret
from interlock.policy.catalog import load_catalog
from interlock.scope.journal import shared_key
from interlock.scope.vault import Vault
from interlock.session.credentials import CredentialFinder
from interlock.session.facts import user_home

SUBJECT = "stand-ins"


def check_stand_ins(policy: Policy) -> Check:
    engine, home = Engine(policy, load_catalog()), user_home(policy)
    try:
        key = shared_key(policy.scope, "fingerprint")
        engine.feed(SessionStart(policy=policy, fingerprint_key=key, user_home=home))
        engine.feed(Vault().for_a_start())
    except InterlockError as error:
        return Check(SUBJECT, "FAIL", error.cause, error.fix)
    found = CredentialFinder().look([os.path.realpath(os.curdir)], os.environ, home)
    if found and found.event:
        engine.feed(found.event)
    # One credential may be known in several spellings.
    reasons = {
        engine.scrub(_described(held, home)): engine.why_real(secret_id)
        for secret_id, held in zip(engine.secret_ids(), engine.held(), strict=True)
    }
    if not reasons:
        return Check(SUBJECT, "ok", "The environment, the login files and this project hold no secret.")
    lines = [f"stand-in    {what}" for what, why in reasons.items() if not why]
    summary = f"Inside an enclosure, {len(lines)} of the {len(reasons)} secrets here would have a stand-in."
    lines += (f"stays real  {what}: {why}" for what, why in reasons.items() if why)
    return Check(SUBJECT, "ok", "\n".join([summary, *lines]))


def _described(held: HeldSecret, home: str) -> str:
    paths = (origin.path or "the environment" for origin in held.origins)
    places = (f"~{path[len(home) :]}" if home and path.startswith(f"{home}/") else path for path in paths)
    name, kind = held.secret.name, held.secret.kind
    return f"{f'{name} ({kind})' if name else kind} in {', '.join(dict.fromkeys(places))}"
