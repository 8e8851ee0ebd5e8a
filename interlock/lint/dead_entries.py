"""Checks for entries that change nothing: they cannot match, or another always wins."""

import ipaddress
import re
from collections.abc import Callable
from typing import Any, TypeAlias

from interlock.calls.globs import name_matcher
from interlock.calls.hosts import canonical_host, parse_port, split_port
from interlock.lint import patterns
from interlock.lint.rules import Problems, finding_rules, values_of_kind
from interlock.model.policy import Tag
from interlock.policy.catalog import load_catalog
from interlock.policy.environment import VARIABLE, expanded_key
from interlock.policy.loader import LoadedPolicy
from interlock.policy.tree import KeyPath, Node, closest, quoted, suggestion
from interlock.taint.formats import formats_of

_PATH_SLIPS = (
    (r"\s(?:- )?[/~*]|,[/~][^}]*$", "This is read as one path.", "Give each path its own `- ` line."),
    (r"\s$", "This path ends in a space.", "Remove it."),
    (r"\S#\s", "This comment is read as part of the path.", "Put a space before `#`."),
    (r"^!", "`!` negates nothing here.", "List the exception under `exempt`."),
    (
        r"^\$(?!HOME\b)\w|^%(?!USERPROFILE%)\w+%",
        "Variables are not expanded in this value.",
        "Write it out, or use `~`.",
    ),
)


def _is_host_pattern(pattern: str) -> bool:
    name, port = split_port(pattern.strip())
    if port not in ("", "*") and parse_port(port) is None:
        return False
    if "/" not in name:
        return bool(canonical_host(name)) or (not set(name).isdisjoint("*?{") and " " not in name)
    try:
        ipaddress.ip_network(name.replace("[", "").replace("]", ""), strict=False)
    except ValueError:
        return False
    return True


def _is_expanded(path: KeyPath) -> bool:
    return bool(expanded_key(path)) or path[-1] == "regex" or "commands" in path


def _unmatchable(tree: Node) -> Problems:
    for _, node in values_of_kind(tree, "host"):
        if "${" not in node.value and not _is_host_pattern(node.value):
            fix = "Write a name, glob, address or CIDR, with no scheme or path."
            yield node.span, f"{quoted(node.value)} can match no host.", fix
    for _, node in (*values_of_kind(tree, "glob"), *values_of_kind(tree, "path")):
        for slip, message, fix in _PATH_SLIPS:
            if re.search(slip, node.written or "") and not VARIABLE.search(node.value):
                yield node.span, message, fix
    for _, node in values_of_kind(tree, "regex"):
        if "\b" in node.value:
            yield (
                node.span,
                "In double quotes `\\b` is a backspace, not a word boundary.",
                "Use single quotes.",
            )
    for path, node in tree.walk():
        text = node.value if isinstance(node.value, str) else ""
        if VARIABLE.search(text) and not _is_expanded(path):
            yield node.span, "Variables are not expanded in this value.", "Write the value out."


def _incomplete_limits(tree: Node) -> Problems:
    for limit in tree.each("rules", "limits"):
        given = {key for key, value in limit.plain().items() if value is not None}
        if limit.incomplete:
            continue
        if "max" in given and "argument" not in given:
            yield limit.span, "`max` has no `argument` to bound.", "Add `argument`, or use `calls`."
        elif given.isdisjoint({"max", "calls", "bytes"}):
            yield limit.span, "This limit limits nothing.", "Add `max` with `argument`, `calls` or `bytes`."


def _idle_exceptions(loaded: LoadedPolicy) -> Problems:
    for waiver in loaded.tree.each("waivers"):
        rule = waiver.value["rule"]
        if rule.value.lower() in ("exfil", "secret-overlap"):
            yield rule.span, "EXFIL is never waived.", "Name the wanted flow in `allow_flows`."
        elif not any(map(name_matcher(rule.value), finding_rules())):
            yield (
                rule.span,
                f"No rule is named {quoted(rule.value)}.",
                suggestion(rule.value, [*finding_rules()]),
            )
    for flow in loaded.tree.each("allow_flows"):
        secret = flow.value["secret"]
        kinds = {pattern.id for pattern in loaded.policy.secrets.patterns}
        # It may be a variable's name, which nothing here can know, so only a near miss counts.
        if secret.value in kinds or not secret.value.replace("-", "").isalpha() or not secret.value.islower():
            continue
        kinds |= {known.id for known in formats_of(load_catalog()).all}
        if secret.value not in kinds and (match := closest(secret.value, kinds, 0.88)):
            yield (
                secret.span,
                f"No kind of secret is named {quoted(secret.value)}.",
                f"Did you mean `{match}`?",
            )


def _flows_to_local_tools(loaded: LoadedPolicy) -> Problems:
    for flow in loaded.tree.each("allow_flows"):
        tool = flow.get("tool")
        # A narrower entry may take the tag back from some of the tools that a glob or a bare name matches.
        if not tool or "/" not in tool.value or not set(tool.value).isdisjoint("*?[{"):
            continue
        if set(loaded.policy.tool_tags.get(tool.value, ())) == {Tag.LOCAL}:
            message = f"{quoted(tool.value)} is `local`, so any secret may go there already."
            yield tool.span, message, "Remove the tag, so that only this flow is allowed."


def _switched_off(loaded: LoadedPolicy) -> Problems:
    tree, rules = loaded.tree, loaded.policy.rules
    for key in ("injection_signatures", "injection_model"):
        if rules.injection == "ignore" and (node := tree.get("rules", key)) and node.value:
            yield node.label, f"`{key}` is unused while `injection` is `ignore`.", "Set `injection: flag`."
    for server in tree.each("servers"):
        unused = ("args", "env", "cwd", "user") if "url" in server.value else ("headers",)
        for key in unused:
            if (node := server.get(key)) and node.value and not server.incomplete:
                needs = "url" if key == "headers" else "command"
                yield node.label, f"`{key}` is used only by a server with a `{needs}`.", "Remove it."


def never_acts(loaded: LoadedPolicy) -> Problems:
    yield from _unmatchable(loaded.tree)
    yield from _incomplete_limits(loaded.tree)
    yield from _idle_exceptions(loaded)
    yield from _flows_to_local_tools(loaded)
    yield from _switched_off(loaded)


Covers: TypeAlias = Callable[[Any, Any], bool]

MAX_COMPARISONS = 20_000
_OUTRANKED_BY = {"allow": "deny", "ask": "deny", "deny": "exempt"}
_SECTIONS: dict[str, Covers] = {
    "hosts": patterns.covers_host,
    "paths": patterns.covers_path,
    "commands": patterns.covers_command,
}
_OTHER_LISTS: dict[tuple[str, ...], Covers] = {
    ("egress_allowlist",): patterns.covers_host,
    ("sensitive_paths",): patterns.covers_path,
    ("allow_flows",): patterns.covers_flow,
    ("rules", "recipients", "allow"): patterns.covers_name,
    ("rules", "limits"): patterns.covers_limit,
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


def shadowed(loaded: LoadedPolicy) -> Problems:
    tree = loaded.tree
    for rules in filter(None, (tree.get("rules"), *tree.each("rules", "tools"))):
        for name, covers in _SECTIONS.items():
            if section := rules.get(name):
                yield from _outranked(section, covers)
                for key in (*_OUTRANKED_BY, "exempt"):
                    yield from _redundant(section.each(key), covers)
    for path, covers in _OTHER_LISTS.items():
        yield from _redundant(tree.each(*path), covers)


_HOOK_CLIENTS = ("claude-code", "codex", "gemini", "cursor", "copilot")


def unknown_server(loaded: LoadedPolicy) -> Problems:
    tree, policy = loaded.tree, loaded.policy
    servers = tree.get("servers")
    if not policy.servers or servers is None or servers.incomplete:
        return
    declared = [*(server.id for server in policy.servers), *policy.profiles]
    uses = [(node.value, node.span, path[0] != "rules") for path, node in values_of_kind(tree, "tool")]
    for section in filter(None, (tree.get("tool_tags"), tree.get("rules", "tools"))):
        uses += [(pattern, node.label, False) for pattern, node in section.children()]
    for pattern, span, is_exception in uses:
        server, slash, _ = pattern.partition("/")
        if not slash or any(map(name_matcher(server), [*declared, *_HOOK_CLIENTS])):
            continue
        # An exception for an absent server opens nothing, so only a likely slip is worth a word.
        if not is_exception or closest(server, declared):
            yield span, f"Unknown server {quoted(server)}.", suggestion(server, declared)
