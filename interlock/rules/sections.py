"""Find the allow and deny lists that apply to a tool, and turn what breaks them into one objection."""

from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct

from interlock.calls.tools import tool_matches
from interlock.model.rules import Patterns, Rules, ToolRules
from interlock.rules.call import Call
from interlock.rules.fixes import MAX_FIX_ENTRIES, fix_yaml, nested, waiver
from interlock.rules.objection import Objection

SectionName = Literal["paths", "commands", "hosts"]


class Section(Struct, frozen=True):
    name: SectionName
    patterns: Patterns
    keys: tuple[str, ...]
    """Where it stands in the policy."""


class Breach(Struct, frozen=True):
    subject: str
    """In words, such as "The path /etc/shadow"."""
    broken: Literal["deny", "ask", "allow"]
    entry: str
    """The pattern that would let it through; empty if none can."""
    index: int = 0
    destination: str = ""


def overrides_for(rules: Rules, server: str, tool: str) -> list[tuple[str, ToolRules]]:
    """The matching entries of `rules.tools`, the most specific last."""
    matching = [entry for entry in rules.tools.items() if tool_matches(entry[0], server, tool)]
    return sorted(
        matching, key=lambda entry: (set(entry[0]).isdisjoint("*?["), len(entry[0].replace("*", "")))
    )


def section_for(rules: Rules, name: SectionName, call: Call) -> Section | None:
    """None when it forbids nothing."""
    patterns: Patterns = getattr(rules, name)
    keys: tuple[str, ...] = ("rules", name)
    for pattern, override in overrides_for(rules, call.server, call.tool) if rules.tools else ():
        if getattr(override, name) is not None:
            patterns, keys = getattr(override, name), ("rules", "tools", pattern, name)
    return Section(name, patterns, keys) if patterns.allow or patterns.deny or patterns.ask else None


def forbidding(
    patterns: Patterns, matches: Callable[[str], bool]
) -> tuple[Literal["deny", "ask"], int] | None:
    """The first entry of `deny`, or else of `ask`, that matches."""
    for index, pattern in enumerate(patterns.deny):
        if matches(pattern):
            return "deny", index
    return next((("ask", index) for index, pattern in enumerate(patterns.ask) if matches(pattern)), None)


def object_to(section: Section, breaches: Sequence[Breach], call: Call) -> list[Objection]:
    """The message names the gravest breach, and the fix covers them all."""
    if not breaches:
        return []
    gravest = min(breaches, key=lambda breach: ("deny", "allow", "ask").index(breach.broken))
    key = ".".join((*section.keys, gravest.broken))
    if gravest.broken == "allow":
        message = f"{gravest.subject} is not in {key}."
    else:
        message = (
            f"{gravest.subject} matches {getattr(section.patterns, gravest.broken)[gravest.index]} in {key}."
        )
        key += f".{gravest.index}"
    additions: dict[str, list[str]] = {}
    for name, entry in dict.fromkeys(
        ("allow" if one.broken == "allow" else "exempt", one.entry) for one in breaches
    ):
        additions.setdefault(name, []).append(entry)
    listable = all(all(entries) and len(entries) <= MAX_FIX_ENTRIES for entries in additions.values())
    fix = (
        fix_yaml(nested(section.keys, additions))
        if listable
        else waiver(section.name, call.server, call.tool)
    )
    return [Objection(section.name, message, key, fix, gravest.broken == "ask", gravest.destination)]
