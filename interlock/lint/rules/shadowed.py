from collections.abc import Callable
from typing import Any, TypeAlias

from interlock.lint import overlap
from interlock.lint.rule import Explanation, Problems, Rule
from interlock.policy.loader import LoadedPolicy
from interlock.policy.tree import Node

Covers: TypeAlias = Callable[[Any, Any], bool]

MAX_COMPARISONS = 20_000
_OUTRANKED_BY = {"allow": "deny", "ask": "deny", "deny": "exempt"}
_SECTIONS: dict[str, Covers] = {
    "hosts": overlap.covers_host,
    "paths": overlap.covers_path,
    "commands": overlap.covers_command,
}
_OTHER_LISTS: dict[tuple[str, ...], Covers] = {
    ("egress_allowlist",): overlap.covers_host,
    ("sensitive_paths",): overlap.covers_path,
    ("allow_flows",): overlap.covers_flow,
    ("rules", "recipients", "allow"): overlap.covers_name,
    ("rules", "limits"): overlap.covers_limit,
}


def _outranked(section: Node, covers: Covers) -> Problems:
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


def _redundant(listed: list[Node], covers: Covers) -> Problems:
    """Within one file only: a file may well repeat what it inherits, so as not to depend on it."""
    entries = [(node, node.plain()) for node in listed if not (node.span.source.preset or node.incomplete)]
    if len(entries) ** 2 > MAX_COMPARISONS:
        return
    for position, (node, entry) in enumerate(entries):
        for other_position, (other, rival) in enumerate(entries):
            if other_position == position or other.span.source != node.span.source:
                continue
            # Of two that say the same, the first stands.
            if covers(rival, entry) and (other_position < position or not covers(entry, rival)):
                message = f"This entry adds nothing: it is shadowed by the entry at {other.span}."
                yield node.span, message, "Remove it, or narrow that entry."
                break


def _check(loaded: LoadedPolicy) -> Problems:
    tree = loaded.tree
    for rules in filter(None, (tree.get("rules"), *tree.each("rules", "tools"))):
        for name, covers in _SECTIONS.items():
            if section := rules.get(name):
                yield from _outranked(section, covers)
                for key in (*_OUTRANKED_BY, "exempt"):
                    yield from _redundant(section.each(key), covers)
    for path, covers in _OTHER_LISTS.items():
        yield from _redundant(tree.each(*path), covers)


RULE = Rule(
    Explanation(
        "shadowed",
        "Another entry always wins over this one, or already covers it.",
        "`deny` wins over `ask` and `allow`, whatever their order, and only `exempt` wins over `deny`. "
        "Within one list, an entry that a wider one covers changes nothing, even if you remove it.",
        bad='rules:\n  paths:\n    deny: ["/srv/**"]\n    allow: ["/srv/public/**"]\n',
        good='rules:\n  paths:\n    deny: ["/srv/**"]\n    exempt: ["/srv/public/**"]\n',
    ),
    _check,
    spans_files=True,
)
