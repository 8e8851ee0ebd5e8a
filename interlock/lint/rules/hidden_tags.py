from interlock.engine.tags import Tags
from interlock.lint.rule import Explanation, Problems, Rule
from interlock.policy.catalog import load_catalog, profile_names
from interlock.policy.faults import quoted
from interlock.policy.loader import LoadedPolicy

_ANY_OTHER_TOOL = "\0"


def _check(loaded: LoadedPolicy) -> Problems:
    policy, catalog = loaded.policy, load_catalog()
    tags = Tags(policy, catalog, {})
    for server, node in zip(policy.servers, loaded.tree.each("servers"), strict=True):
        profile = server.profile or policy.profiles.get(server.id, "")
        named = catalog.document(f"profiles/{profile}")["tool_tags"] if profile in profile_names() else {}
        for tag in node.each("provides_tags"):
            hidden = [tool for tool in named if tag.value not in tags.of(server.id, tool)]
            if hidden and profile:
                tools = "any tool" if "*" in hidden else f"tools such as {quoted(hidden[0])}"
                yield (
                    tag.span,
                    f"`{tag.value}` does not reach {tools}: the profile {quoted(profile)} decides there.",
                    f"Move it to `tool_tags`, under {quoted(f'{server.id}/*')} or one tool's name, "
                    "with those of the profile's tags that you want to keep.",
                )
            elif tag.value not in tags.of(server.id, _ANY_OTHER_TOOL):
                yield (
                    tag.span,
                    f"`{tag.value}` reaches no tool, because an entry of `tool_tags` covers them all.",
                    "Add it to that entry.",
                )


RULE = Rule(
    Explanation(
        "hidden-tags",
        "A profile or `tool_tags` hides a server's `provides_tags`.",
        "Tags do not add up: `tool_tags` decides first, then the profile, and `provides_tags` only for a "
        "tool that neither names. A server that reads as `confidential` may then not be.",
        bad="servers:\n  - {id: db, command: serve, profile: filesystem, provides_tags: [confidential]}\n",
        good="servers:\n  - {id: db, command: serve, profile: filesystem}\n"
        "tool_tags:\n  db/*: [confidential, local]\n",
    ),
    _check,
    spans_files=True,
)
