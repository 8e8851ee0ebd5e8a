from interlock.lint.breadth import covers_every_name
from interlock.lint.rule import Explanation, Problems, Rule
from interlock.model.policy import Server, Tag
from interlock.policy.faults import quoted
from interlock.policy.loader import LoadedPolicy

_EXEMPTIONS = (Tag.LOCAL, Tag.SHELL, Tag.PUBLIC)


def _is_outside(server: Server) -> bool:
    return bool(server.url) or not {Tag.EXTERNAL_SINK, Tag.UNTRUSTED}.isdisjoint(server.provides_tags)


def _check(loaded: LoadedPolicy) -> Problems:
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


RULE = Rule(
    Explanation(
        "unscoped-exemption",
        "`local`, `shell` or `public` reaches a server outside the trust boundary.",
        "A bare tool name matches on every server, and servers choose their tools' names. This is checked "
        "when one of several servers has a `url`, or is tagged `external_sink` or `untrusted`.",
        bad='servers:\n  - {id: notes, command: serve}\n  - {id: tracker, url: "https://tracker.example"}\n'
        "tool_tags:\n  save: [local]\n",
        good='servers:\n  - {id: notes, command: serve}\n  - {id: tracker, url: "https://tracker.example"}\n'
        "tool_tags:\n  notes/save: [local]\n",
    ),
    _check,
    spans_files=True,
)
