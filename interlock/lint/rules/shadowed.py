from collections.abc import Callable

from interlock.calls.globs import name_matcher
from interlock.calls.hosts import host_matches
from interlock.calls.paths import path_matches
from interlock.lint.breadth import covers_every_command
from interlock.lint.rule import Explanation, Problems, Rule
from interlock.policy.loader import LoadedPolicy
from interlock.policy.tree import Node

MAX_COMPARISONS = 20_000
_OUTRANKED_BY = {"allow": "deny", "ask": "deny", "deny": "exempt"}


def _covers_host(wide: str, narrow: str) -> bool:
    return name_matcher(wide)(narrow) or host_matches(wide, narrow)


def _covers_path(wide: str, narrow: str) -> bool:
    # Two names stand in for `**`, so that a single `*` does not seem to cover it.
    return path_matches(wide, narrow.replace("**", "*/*"))


def _covers_command(wide: str, narrow: str) -> bool:
    return covers_every_command(wide)


_COVERS = {"hosts": _covers_host, "paths": _covers_path, "commands": _covers_command}


def _outranked(section: Node, covers: Callable[[str, str], bool]) -> Problems:
    for loser, winner in _OUTRANKED_BY.items():
        entries, rivals = section.each(loser), section.each(winner)
        exact = {rival.value: rival for rival in rivals}
        affordable = len(entries) * len(rivals) <= MAX_COMPARISONS
        carved_out = {entry.value for entry in section.each("exempt")} if winner == "deny" else set()
        for entry in entries:
            if entry.span.source.preset or entry.value in carved_out:
                continue
            wider = (rival for rival in rivals if affordable and covers(rival.value, entry.value))
            if rival := exact.get(entry.value) or next(wider, None):
                message = f"This `{loser}` entry is shadowed by the `{winner}` entry at {rival.span}."
                fix = "Move it to `exempt` to carve it out." if loser == "allow" else "Narrow that entry."
                yield entry.span, message, fix


def _check(loaded: LoadedPolicy) -> Problems:
    for rules in filter(None, (loaded.tree.get("rules"), *loaded.tree.each("rules", "tools"))):
        for name, covers in _COVERS.items():
            if section := rules.get(name):
                yield from _outranked(section, covers)


RULE = Rule(
    Explanation(
        "shadowed",
        "Another entry always wins over this one.",
        "`deny` wins over `ask` and `allow`, whatever their order, and only `exempt` wins over `deny`.",
        bad='rules:\n  paths:\n    deny: ["/srv/**"]\n    allow: ["/srv/public/**"]\n',
        good='rules:\n  paths:\n    deny: ["/srv/**"]\n    exempt: ["/srv/public/**"]\n',
    ),
    _check,
)
