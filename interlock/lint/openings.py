"""Checks for entries that let more out than their author is likely to mean."""

from interlock.calls.globs import tool_matches
from interlock.engine.tags import Tags
from interlock.lint.credentials import written_credentials
from interlock.lint.patterns import (
    covers_every_command,
    covers_every_host,
    covers_every_name,
    covers_every_path,
)
from interlock.lint.rules import Problems, tag_lists, tool_words, values_of_kind
from interlock.model.policy import Policy, Server, Tag
from interlock.policy.catalog import load_catalog, profile_names
from interlock.policy.loader import LoadedPolicy
from interlock.policy.tree import Node, dotted, quoted
from interlock.system.addresses import host_and_port, is_loopback
from interlock.text.words import sending_words, words_of

_NARROW = "List what is needed instead."
_TESTS = {"host": covers_every_host, "glob": covers_every_path, "regex": covers_every_command}
_PERMISSIONS = {"allow", "exempt", "egress_allowlist", "model_hosts"}


def _empty_allow_lists(tree: Node) -> Problems:
    for section in ("paths", "commands", "hosts", "recipients"):
        allow = tree.get("rules", section, "allow")
        if allow and not (allow.value or allow.replaces or allow.incomplete):
            yield allow.label, "An empty `allow` restricts nothing.", "List what is needed, or remove it."


def allow_all(loaded: LoadedPolicy) -> Problems:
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


def hostless_flow(loaded: LoadedPolicy) -> Problems:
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


def local_sender(loaded: LoadedPolicy) -> Problems:
    for name, _, tags in tag_lists(loaded.tree):
        if "local" not in tags or "external_sink" in tags:
            continue
        words = words_of(name.rpartition("/")[2])
        reads = (
            bool(words)
            and words[0] in tool_words("only_reads")
            and tool_words("reaches_out").isdisjoint(words)
        )
        sending = sending_words(load_catalog())
        if "_".join(words) in sending.requests or (not reads and sending.likely.intersection(words)):
            message = f"{quoted(name)} looks like it sends data out, and `local` turns off its leak check."
            yield (
                tags["local"].span,
                message,
                "Tag it `external_sink`, and name wanted flows in `allow_flows`.",
            )
        elif not reads and tool_words("runs_anything").intersection(words):
            message = f"{quoted(name)} looks like it runs any program, and `local` turns off its leak check."
            yield tags["local"].span, message, "Tag it `shell`, which is local only for local programs."


_EXEMPTIONS = (Tag.LOCAL, Tag.SHELL, Tag.PUBLIC)


def _is_outside(server: Server) -> bool:
    return bool(server.url) or not {Tag.EXTERNAL_SINK, Tag.UNTRUSTED}.isdisjoint(server.provides_tags)


def unscoped_exemption(loaded: LoadedPolicy) -> Problems:
    servers, section = loaded.policy.servers, loaded.tree.get("tool_tags")
    outside = next(filter(_is_outside, servers), None)
    if len(servers) < 2 or outside is None or section is None:
        return
    for key, tags in section.children():
        name = str(key)
        if "/" in name or covers_every_name(name):  # `allow-all` reports the second
            continue
        for tag in tags.value:
            if tag.value in _EXEMPTIONS:
                message = (
                    f"`{tag.value}` applies to {quoted(name)} on every server, so {quoted(outside.id)} "
                    "gets it by giving a tool that name."
                )
                yield tag.span, message, f"Name the server, as in {quoted(f'SERVER/{name}')}."


_OPPOSITES = (("local", "external_sink"), ("public", "confidential"), ("public", "sensitive_source"))


def conflicting_tags(loaded: LoadedPolicy) -> Problems:
    for name, written, tags in tag_lists(loaded.tree):
        for one, other in _OPPOSITES:
            if one in tags and other in tags:
                message = f"{quoted(name)} is both `{one}` and `{other}`."
                yield written.span, message, "Keep one. To drop an inherited tag, write `{replace: [...]}`."


_ANY_OTHER_TOOL = "\0"


def hidden_tags(loaded: LoadedPolicy) -> Problems:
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


def open_listener(loaded: LoadedPolicy) -> Problems:
    transport, listen = loaded.policy.transport, loaded.tree.get("transport", "listen")
    tokens = loaded.tree.get("transport", "tokens")
    if not listen or transport.tokens or (tokens and tokens.incomplete):
        return
    if not is_loopback(host_and_port(transport.listen)[0]):
        yield (
            listen.span,
            "Other machines can reach this address and there is no token, so `run` will not listen on it.",
            'Add `tokens: ["${INTERLOCK_TOKEN}"]`, or listen on 127.0.0.1.',
        )


def literal_secret(loaded: LoadedPolicy) -> Problems:
    for source, document in loaded.documents.items():
        reported = set()
        for span, _ in written_credentials(source, document) if not source.preset else ():
            if span.line not in reported:
                reported.add(span.line)
                fix = 'Write "${NAME}" and set it in the environment. Replace the secret if it was shared.'
                yield span, "A secret is written out in the policy.", fix
