from interlock.calls.globs import tool_matches
from interlock.lint.breadth import covers_every_host, covers_every_name
from interlock.lint.rule import Explanation, Problems, Rule, tool_words
from interlock.model.policy import Policy, Tag
from interlock.policy.catalog import load_catalog, profile_names
from interlock.policy.faults import quoted
from interlock.policy.loader import LoadedPolicy
from interlock.text.words import words_of


def _reaches_any_host(tool: str) -> bool:
    words = words_of(tool)
    return bool(tool_words("any_host").intersection(words)) or "_".join(words) in tool_words("any_host_alone")


def _known_tools(policy: Policy) -> list[tuple[str, str, list[str]]]:
    """Server, tool and tags. A client's built-in tools, and most servers, go by their profile's name."""
    profiles = {name: name for name in profile_names()} | policy.profiles
    profiles |= {server.id: server.profile for server in policy.servers if server.profile}
    known = [
        (server, tool, tags)
        for server, profile in profiles.items()
        if profile in profile_names()
        for tool, tags in load_catalog().document(f"profiles/{profile}")["tool_tags"].items()
    ]
    known += [(*key.rpartition("/")[::2], list(tags)) for key, tags in policy.tool_tags.items()]
    return known + [(server.id, "*", list(server.provides_tags)) for server in policy.servers]


def _is_open(pattern: str, policy: Policy) -> bool:
    its_server, _, its_tool = pattern.rpartition("/")
    if _reaches_any_host(its_tool) or (covers_every_name(its_tool) and _reaches_any_host(its_server)):
        return True
    return any(
        tool_matches(pattern, server or its_server, tool)
        or tool_matches(f"{server or '*'}/{tool}", its_server or server, its_tool)
        for server, tool, tags in _known_tools(policy)
        if Tag.SHELL in tags or _reaches_any_host(tool)
    )


def _check(loaded: LoadedPolicy) -> Problems:
    for flow in loaded.tree.each("allow_flows"):
        entry = flow.plain()
        if covers_every_host(entry.get("host", "*")):
            entry.pop("host", None)
        # `allow-all` reports a flow to every tool.
        if entry.keys() != {"secret", "tool"} or flow.incomplete or covers_every_name(entry["tool"]):
            continue
        if _is_open(entry["tool"], loaded.policy):
            message = f"{quoted(entry['tool'])} can reach any host, so this lets the secret go to anyone."
            yield flow.span, message, "Add the `host` that needs it."


RULE = Rule(
    Explanation(
        "hostless-flow",
        "A flow gives a secret to a shell or an HTTP tool, and names no host.",
        "Such a tool sends wherever its call says. The flow that was meant for one service also covers "
        "`curl` to a stranger.",
        bad="allow_flows:\n  - {secret: github-token, tool: claude-code/Bash}\n",
        good="allow_flows:\n  - {secret: github-token, tool: claude-code/Bash, host: api.github.com}\n",
    ),
    _check,
    spans_files=True,
)
