"""The list of the operator's rules for a call that is about to run."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from msgspec.structs import replace

from interlock.calls.globs import tool_pattern
from interlock.calls.reach import is_local
from interlock.model.catalog import Catalog
from interlock.model.decision import Finding, Verdict
from interlock.model.policy import Policy
from interlock.model.rules import Patterns
from interlock.model.secret import Origin
from interlock.model.shared import Tell, tell_nobody
from interlock.model.values import Json
from interlock.rules.call import ToolCall
from interlock.rules.findings import draft, fix_yaml, joint_fix, nested, violation, waiver
from interlock.rules.limits import Limits
from interlock.rules.office import office_of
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
from interlock.text.words import words_of

CALL_CAP = "call-cap"
UNCLASSIFIED = "unclassified-arguments"

Rule: TypeAlias = Callable[[ToolCall], list[Finding]]
"""Returns drafts, and changes no state."""


class OutboundGuards:
    def __init__(self, policy: Policy, catalog: Catalog, tell: Tell = tell_nobody) -> None:
        self._catalog = catalog
        self._user_home = ""
        self._own = SelfProtection()
        self.limits = Limits(tell)
        self.provenance = Provenance(catalog, tell)
        self.configure(policy)

    def configure(self, policy: Policy) -> None:
        """Takes a new policy, and keeps what the session has shown and spent."""
        rules = policy.rules
        self._policy = policy
        self.limits.configure(rules.limits)
        self._traces = rules.recipients.from_untrusted != "allow"
        checks_recipients = self._traces or ruling_on_unlisted(rules.recipients) != "allow"
        counts_people = (rules.personal_data.max_records, rules.personal_data.max_cards) != (None, None)
        has_patterns = bool(rules.tools) or {rules.paths, rules.commands, rules.hosts} != {Patterns()}
        # Each rule, and whether the policy turns it on. Of equally grave findings, the first is shown.
        table: list[tuple[Rule, bool]] = [
            (self._protect_self, policy.protect_self),
            (self._commands, has_patterns),
            (self._paths, has_patterns),
            (self._hosts, has_patterns),
            (self._recipients, checks_recipients),
            (self._personal_data, counts_people),
            (self.limits.check, bool(rules.limits)),
            (_unclassified_arguments, rules.unclassified_arguments == "deny"),
            (self._call_cap, True),
        ]
        self._rules = [rule for rule, is_on in table if is_on]
        self.judges_reach = has_patterns or checks_recipients or counts_people
        """Whether some rule of the operator's depends on a call's paths, commands or destinations."""
        self.reads_or_remembers = checks_recipients or counts_people or bool(rules.limits)
        """Whether some rule looks at more than a call's tool and what it touches."""

    def forget(self) -> None:
        self.limits.forget()
        self.provenance.sightings = Sightings()

    def protect(self, user_home: str, own_keys: Sequence[str], own_files: Sequence[str]) -> None:
        self._user_home = user_home
        self._own = SelfProtection(own_keys, own_files)

    def check(self, call: ToolCall) -> list[Finding]:
        findings = [finding for rule in self._rules for finding in rule(call)]
        if len(findings) > 1:
            # Only one is shown, and its fix has to get the retry past the others too.
            fix = joint_fix(finding.fix for finding in findings)
            return [replace(finding, fix=fix) for finding in findings]
        return findings

    def passed(self, call: ToolCall, event: int) -> None:
        if self._policy.rules.limits:
            self.limits.passed(call, event)
        if self._traces:
            self.provenance.note_call(call, event)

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

    def _protect_self(self, call: ToolCall) -> list[Finding]:
        return self._own.check(call) if call.reach.paths or call.reach.commands else []

    def _commands(self, call: ToolCall) -> list[Finding]:
        section = call.reach.commands and section_for(self._policy.rules, "commands", call)
        return check_commands(section, call) if section else []

    def _paths(self, call: ToolCall) -> list[Finding]:
        section = call.reach.paths and section_for(self._policy.rules, "paths", call)
        return check_paths(section, call, self._user_home) if section else []

    def _hosts(self, call: ToolCall) -> list[Finding]:
        section = call.reach.destinations and section_for(self._policy.rules, "hosts", call)
        return check_hosts(section, call) if section else []

    def _recipients(self, call: ToolCall) -> list[Finding]:
        if is_local(call.tags, call.reach):
            return []
        rules = self._policy.rules.recipients
        everyone = addressees_of(
            call, self.argument_kinds(call.server, call.tool), self._catalog, mentions=rules.mentions
        )
        unlisted = [one for one in everyone if not is_listed(rules.allow, one.value)]
        traced = self.provenance.check(self._policy, call, unlisted) if self._traces else []
        return traced + check_recipients(rules, call, unlisted, overflow=len(everyone) > MAX_ADDRESSEES)

    def _personal_data(self, call: ToolCall) -> list[Finding]:
        if is_local(call.tags, call.reach):
            return []
        rules = self._policy.rules.personal_data
        if not rules.stored and self._only_stores(call):
            rules = replace(rules, max_records=None)
        return check_personal_data(rules, call, self._catalog)

    def _only_stores(self, call: ToolCall) -> bool:
        """In a place of the agent's choosing: a sheet that a stranger asked for may be the stranger's."""
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        places = (value for name, value in arguments.items() if words_of(name)[-1:] == ["id"])
        return office_of(self._catalog).only_stores(call) and not any(
            isinstance(place, str) and self.provenance.was_asked_for(place) for place in places
        )

    def _call_cap(self, call: ToolCall) -> list[Finding]:
        if not call.reach.unchecked:
            return []
        message = f"Not all that this call touches could be told: {'; '.join(call.reach.unchecked)}."
        fix = waiver(CALL_CAP, call.server, call.tool) if self._policy.on_unchecked == "block" else ""
        return [draft(Verdict.UNCHECKED, CALL_CAP, message, stops=True, policy_key="on_unchecked", fix=fix)]


def _unclassified_arguments(call: ToolCall) -> list[Finding]:
    """Refuses what the other rules cannot judge."""
    if not (names := call.reach.unclassified):
        return []
    keys = ("rules", "tools", tool_pattern(call.server, call.tool), "arguments")
    if all(names):
        fix = fix_yaml(nested(keys, dict.fromkeys(names, "text")))
    else:
        fix = waiver(UNCLASSIFIED, call.server, call.tool)
    message = f"Nothing says whether the argument {', '.join(names)} is a path, command, destination or text."
    return [violation(UNCLASSIFIED, message, "rules.unclassified_arguments", fix)]
