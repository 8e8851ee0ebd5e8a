from interlock.lint.breadth import (
    covers_every_command,
    covers_every_host,
    covers_every_name,
    covers_every_path,
)
from interlock.lint.rule import Explanation, Problems, Rule, tag_lists, values_of_kind
from interlock.policy.faults import quoted
from interlock.policy.loader import LoadedPolicy
from interlock.policy.tree import Node, dotted

_NARROW = "List what is needed instead."
_TESTS = {"host": covers_every_host, "glob": covers_every_path, "regex": covers_every_command}
_PERMISSIONS = {"allow", "exempt", "egress_allowlist", "model_hosts"}


def _empty_allow_lists(tree: Node) -> Problems:
    for section in ("paths", "commands", "hosts", "recipients"):
        allow = tree.get("rules", section, "allow")
        if allow and not (allow.value or allow.replaces or allow.incomplete):
            yield allow.label, "An empty `allow` restricts nothing.", "List what is needed, or remove it."


def _check(loaded: LoadedPolicy) -> Problems:
    tree = loaded.tree
    for kind, covers_all in _TESTS.items():
        for path, node in values_of_kind(tree, kind):
            permits = path[-2] in _PERMISSIONS or (path[-2] == "hosts" and path[0] != "rules")
            if permits and covers_all(node.value):
                yield node.span, f"This entry of {quoted(dotted(path[:-1]))} allows everything.", _NARROW
    for node in (*tree.each("rules", "recipients", "allow"), *tree.each("secrets", "ignore")):
        if covers_every_name(node.value):
            yield node.span, "This entry lets everything through.", _NARROW
    yield from _empty_allow_lists(tree)
    for flow in tree.each("allow_flows"):
        entry = flow.plain()
        anywhere = covers_every_name(entry.get("tool", "*")) and covers_every_host(entry.get("host", "*"))
        if anywhere and entry.keys() - {"secret"}:
            yield (
                flow.span,
                "This flow lets the secret go anywhere.",
                "Name the one tool or host that needs it.",
            )
        elif covers_every_name(entry["secret"]):
            yield flow.span, "This flow allows every secret.", "Name the kind or variable that is needed."
    for waiver in tree.each("waivers"):
        if all(covers_every_name(waiver.value[key].value) for key in ("rule", "tool")):
            yield waiver.span, "This waiver turns off every rule for every tool.", _NARROW
    for name, _, tags in tag_lists(tree):
        for tag in ("local", "public"):
            if tag in tags and covers_every_name(name):
                yield tags[tag].span, f"`{tag}` on every tool turns off the leak check.", _NARROW


RULE = Rule(
    Explanation(
        "allow-all",
        "An entry allows everything.",
        "The policy reads as if it restricted something, and does not. "
        "To try a policy without blocking, use `enforcement: monitor`.",
        bad='allow_flows:\n  - {secret: "*", host: "*"}\n',
        good="allow_flows:\n  - {secret: github-token, host: api.github.com}\n",
    ),
    _check,
)
