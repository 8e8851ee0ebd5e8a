"""What became of a finding, in words that claim no more than the records show."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from interlock.model.decision import Action, Finding, Variant, Verdict
from interlock.model.events import Outcome
from interlock.replay.judging import achieved

LOSS_RULE = "events-lost"
UNKNOWN = "Not known whether a secret got out"
EARLIER = "Those bytes left in earlier pieces."
ROTATE = "Treat the secret as exposed, and rotate it."


class Result(StrEnum):
    LEAKED = "leaked"
    """Bytes of a secret got out, whatever was done afterwards."""
    STOPPED = "stopped"
    PASSED = "passed"
    WAITING = "waiting"


class Fate(Struct, frozen=True):
    action: str
    """The action that stands, or `held_for_approval` or `approved`."""
    result: Result
    sent: bool
    """The call or the bytes went on to where they were going."""
    headline: str
    detail: str


def fates(
    findings: Sequence[Finding], granted: bool | None = None, outcome: Outcome | None = None
) -> list[Fate]:
    """`findings` are all those of one event. `granted` and `outcome` are what later records say of it."""
    if outcome:
        findings = [achieved(finding, outcome) for finding in findings]
    stopped = any(f.action is Action.PREVENTED and not (f.asked and granted) for f in findings)
    waiting = granted is None and any(finding.asked for finding in findings)
    return [
        _waiting(finding) if waiting else _settled(finding, stopped, granted, outcome) for finding in findings
    ]


def _waiting(finding: Finding) -> Fate:
    action = "held_for_approval" if finding.asked else finding.action
    detail = "The log holds no answer. The call is not sent without one."
    return Fate(action, Result.WAITING, False, "Held for a person's approval", detail)


def _settled(finding: Finding, stopped: bool, granted: bool | None, outcome: Outcome | None) -> Fate:
    if finding.asked and granted:
        detail = "The call was held until they answered, and then let through."
        return Fate("approved", Result.PASSED, True, "A person approved it", detail)
    if finding.action is Action.QUARANTINED:
        detail = "This was a result on its way in, so nothing was being sent."
        return Fate(finding.action, Result.STOPPED, True, "The text was withheld from the agent", detail)
    if stopped and finding.rule == LOSS_RULE:
        detail = "What was lost was never judged. The server's traffic was stopped from then on."
        return Fate(finding.action, Result.STOPPED, False, UNKNOWN, detail)
    if stopped:
        return _stopped(finding, outcome)
    if finding.verdict is Verdict.EXFIL:
        return _leaked(finding, outcome)
    headline, detail = _LET_THROUGH[finding.verdict]
    return Fate(finding.action, Result.PASSED, True, headline, detail)


_LET_THROUGH = {
    Verdict.SUSPICIOUS: (
        "Let through, with no proof of a leak",
        "No known secret was found in it. Suspicion alone never blocks.",
    ),
    Verdict.VIOLATION: ("Let through", "It broke a rule, and Interlock only recorded that."),
    Verdict.INJECTION: (
        "The text reached the agent",
        "This was a result on its way in. Check what the agent did next.",
    ),
    Verdict.UNCHECKED: (
        UNKNOWN,
        "Interlock could not judge all of this, and did not stop it.",
    ),
}


def _stopped(finding: Finding, outcome: Outcome | None) -> Fate:
    if finding.action is not Action.PREVENTED:
        how = "This finding stops nothing, but another one on the same event did."
    elif finding.asked:
        how = "A person was asked, and it was not approved."
    elif finding.variant is Variant.SERVER_CHANNEL:
        how = "The kernel held the bytes, and they were never sent."
    else:
        how = "Interlock held the message, and never passed it on."
    if outcome and outcome.killed:
        how += " The process was killed."
    if finding.bytes_left:
        headline = f"Stopped, but {_bytes(finding.bytes_left)} of the secret had already got out"
        return Fate(finding.action, Result.LEAKED, False, headline, f"{how} {EARLIER} {ROTATE}")
    return Fate(finding.action, Result.STOPPED, False, "No bytes got out in this attempt", how)


def _leaked(finding: Finding, outcome: Outcome | None) -> Fate:
    contained = finding.action is Action.CONTAINED_BY_KILL
    if contained and outcome:
        headline, how = "Bytes got out, then the process was killed", "This was contained, not prevented."
    elif contained:
        headline, how = (
            "Bytes got out",
            "A kill was ordered. The log does not confirm that it was carried out.",
        )
    elif outcome:
        headline, how = "Bytes got out, and the kill failed", "The process may have sent more since."
    else:
        headline, how = "The secret was let through", "Interlock saw it, and did not stop it."
    if contained:
        how += " Whatever else was sent with it got out too."
    return Fate(finding.action, Result.LEAKED, True, headline, f"{how} {ROTATE}")


def _bytes(count: int) -> str:
    return f"{count:,} byte{'' if count == 1 else 's'}"
