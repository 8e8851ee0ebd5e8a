from interlock.calls.globs import name_matcher
from interlock.lint.rule import Explanation, Problems, Rule, values_of_kind
from interlock.policy.faults import closest, quoted, suggestion
from interlock.policy.loader import LoadedPolicy

_HOOK_CLIENTS = ("claude-code", "codex", "gemini")


def _check(loaded: LoadedPolicy) -> Problems:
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


RULE = Rule(
    Explanation(
        "unknown-server",
        "A SERVER/TOOL pattern names no server of this policy.",
        "The entry matches nothing, so the tag or limit silently does not apply. "
        "A policy that lists no `servers` is not checked, since its servers are named elsewhere.",
        bad="servers:\n  - {id: files, command: serve}\ntool_tags:\n  file/read: [sensitive_source]\n",
        good="servers:\n  - {id: files, command: serve}\ntool_tags:\n  files/read: [sensitive_source]\n",
    ),
    _check,
    spans_files=True,
)
