"""A rule's answer when it says no. The engine scrubs it and turns it into a finding."""

from msgspec import Struct

from interlock.model.decision import Verdict
from interlock.model.secret import Origin


class Objection(Struct, frozen=True):
    rule: str
    message: str
    policy_key: str = ""
    fix: str = ""
    """Policy YAML that lets the same call pass this rule."""
    ask: bool = False
    """A person may still allow it."""
    destination: str = ""
    excerpt: str = ""
    origin: Origin | None = None
    """Where `excerpt` entered the session."""
    verdict: Verdict = Verdict.VIOLATION
