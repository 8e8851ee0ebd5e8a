"""`rules.unclassified_arguments`: refuse what the other rules cannot judge.

The operator's rules for calls that are about to run. Each is its own module; this one only asks them.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from interlock.calls.globs import tool_pattern
from interlock.calls.reach import is_local
from interlock.model.decision import Verdict
from interlock.model.policy import Policy
from interlock.model.rules import Patterns, PersonalData
from interlock.model.secret import Origin
from interlock.model.shared import Tell, tell_nobody
from interlock.model.values import Json
from interlock.rules.call import Call
from interlock.rules.findings import Objection, fix_yaml, joint_fix, nested, waiver
from interlock.rules.limits import Limits
from interlock.rules.patterns import check_commands, check_hosts, check_paths, overrides_for, section_for
from interlock.rules.personal_data import check_personal_data
from interlock.rules.provenance import Provenance
from interlock.rules.recipients import (
    MAX_ADDRESSEES,
    addressees_of,
    check_recipients,
    is_listed,
    ruling_on_unlisted,
)
from interlock.rules.self_protection import SelfProtection
from interlock.rules.sightings import Sightings

RULE = "unclassified-arguments"


def check_arguments(call: Call) -> list[Objection]:
    names = call.reach.unclassified
    if not names:
        return []
    keys = ("rules", "tools", tool_pattern(call.server, call.tool), "arguments")
    return [
        Objection(
            RULE,
            f"Nothing says whether the argument {', '.join(names)} is a path, command, destination or text.",
            "rules.unclassified_arguments",
            fix_yaml(nested(keys, dict.fromkeys(names, "text")))
            if all(names)
            else waiver(RULE, call.server, call.tool),
        )
    ]


CALL_CAP = "call-cap"


class OutboundGuards:
    def __init__(self, policy: Policy, tell: Tell = tell_nobody) -> None:
        self._user_home = ""
        self._own = SelfProtection()
        self.limits = Limits(tell)
        self.provenance = Provenance(tell)
        self.configure(policy)

    def configure(self, policy: Policy) -> None:
        """Takes a new policy, and keeps what the session has shown and spent."""
        rules = policy.rules
        self._policy = policy
        self.limits.configure(rules.limits)
        self._traces = rules.recipients.from_untrusted != "allow"
        self._lists_people = ruling_on_unlisted(rules.recipients) != "allow"
        self._counts_people = replace(rules.personal_data, action="block") != PersonalData()
        self._has_patterns = bool(rules.tools) or {rules.paths, rules.commands, rules.hosts} != {Patterns()}
        self._watches_people = self._traces or self._lists_people or self._counts_people
        self.judges_reach = self._has_patterns or self._watches_people
        """Whether some rule of the operator's depends on a call's paths, commands or destinations."""
        self.reads_or_remembers = self._watches_people or bool(rules.limits)
        """Whether some rule looks at more than a call's tool and what it touches."""

    def forget(self) -> None:
        self.limits.forget()
        self.provenance.sightings = Sightings()

    def protect(self, user_home: str, own_keys: Sequence[str], own_files: Sequence[str]) -> None:
        self._user_home = user_home
        self._own = SelfProtection(own_keys, own_files)

    def check(self, call: Call) -> list[Objection]:
        """Changes no state."""
        policy, reach = self._policy, call.reach
        objections: list[Objection] = []
        if policy.protect_self and (reach.paths or reach.commands):
            objections += self._own.check(call)
        if self._has_patterns:
            objections += self._check_patterns(call)
        if self._watches_people and not is_local(call.tags, reach):
            objections += self._check_people(call)
        if policy.rules.limits:
            objections += self.limits.check(call)
        if policy.rules.unclassified_arguments == "deny":
            objections += check_arguments(call)
        if reach.unchecked:
            message = f"Not all that this call touches could be told: {'; '.join(reach.unchecked)}."
            fix = waiver(CALL_CAP, call.server, call.tool) if policy.on_unchecked == "block" else ""
            objections.append(Objection(CALL_CAP, message, "on_unchecked", fix, verdict=Verdict.UNCHECKED))
        if len(objections) > 1:
            # Only one is shown, and its fix has to get the retry past the others too.
            fix = joint_fix(objection.fix for objection in objections)
            return [replace(objection, fix=fix) for objection in objections]
        return objections

    def passed(self, call: Call) -> None:
        if self._policy.rules.limits:
            self.limits.passed(call)
        if self._traces:
            self.provenance.note_call(call)

    def saw_result(self, body: Json, origin: Origin, *, untrusted: bool) -> None:
        if self._traces:
            self.provenance.note_result(body, origin, untrusted=untrusted)

    def argument_kinds(self, server: str, tool: str) -> dict[str, str]:
        rules = self._policy.rules
        if not rules.tools:
            return {}
        return {
            name: kind
            for _, one in overrides_for(rules, server, tool)
            for name, kind in one.arguments.items()
        }

    def _check_patterns(self, call: Call) -> list[Objection]:
        rules, reach = self._policy.rules, call.reach
        objections: list[Objection] = []
        if reach.commands and (section := section_for(rules, "commands", call)):
            objections += check_commands(section, call)
        if reach.paths and (section := section_for(rules, "paths", call)):
            objections += check_paths(section, call, self._user_home)
        if reach.destinations and (section := section_for(rules, "hosts", call)):
            objections += check_hosts(section, call)
        return objections

    def _check_people(self, call: Call) -> list[Objection]:
        rules = self._policy.rules
        objections: list[Objection] = []
        if self._traces or self._lists_people:
            kinds = self.argument_kinds(call.server, call.tool)
            everyone = addressees_of(call, kinds, mentions=rules.recipients.mentions)
            unlisted = [one for one in everyone if not is_listed(rules.recipients.allow, one.value)]
            if self._traces:
                objections += self.provenance.check(self._policy, call, unlisted)
            objections += check_recipients(
                rules.recipients, call, unlisted, overflow=len(everyone) > MAX_ADDRESSEES
            )
        if self._counts_people:
            objections += check_personal_data(rules.personal_data, call)
        return objections
