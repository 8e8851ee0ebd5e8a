import re
from collections.abc import Iterator

from interlock.lint.rule import Explanation, Problems, Rule, values_of_kind
from interlock.policy.loader import LoadedPolicy
from interlock.policy.source import Span
from interlock.policy.tree import Node

_REGEX = re.compile(r"^\^|\$$|\\[.dwsb]|\|[^ ]|[.\]]\+|\]\{\d|\(\?|\(\.\*\)")
# In a path, `.*` is any hidden file. After a word it is an ending, as in `.env.*` and `192.168.*`.
_ANY_TEXT = re.compile(r"(?:^|[-_/@])\.\*")
_ANY_TEXT_IN_A_PATH = re.compile(r"^\.\*.|[-_]\.\*")


def _names(tree: Node) -> Iterator[tuple[Span, str]]:
    nodes = [node for kind in ("host", "tool") for _, node in values_of_kind(tree, kind)]
    nodes += [*tree.each("secrets", "ignore"), *tree.each("rules", "recipients", "allow")]
    nodes += [flow.value["secret"] for flow in tree.each("allow_flows")]
    yield from ((node.span, node.value) for node in nodes)
    for section in filter(None, (tree.get("tool_tags"), tree.get("rules", "tools"))):
        yield from ((node.label, str(key)) for key, node in section.children())


def _check(loaded: LoadedPolicy) -> Problems:
    paths = ((node.span, node.written or node.value) for _, node in values_of_kind(loaded.tree, "glob"))
    for globs, any_text in ((paths, _ANY_TEXT_IN_A_PATH), (_names(loaded.tree), _ANY_TEXT)):
        for span, glob in globs:
            if _REGEX.search(glob) or any_text.search(glob):
                yield (
                    span,
                    "This is a glob, where the signs of a regular expression stand for themselves.",
                    "Write `*` for any text and `{a,b}` for a choice, with no `^`, `$` or `\\`.",
                )


RULE = Rule(
    Explanation(
        "regex-as-glob",
        "A regular expression is given where a glob belongs.",
        "Paths, hosts, tools, recipients and the names of secrets are globs. There `.*\\.pem$` matches only "
        "a name with that backslash and dollar sign in it, so the entry protects nothing.",
        bad="rules: {paths: {deny: ['/srv/.*\\.pem$']}}\n",
        good='rules: {paths: {deny: ["/srv/**/*.pem"]}}\n',
    ),
    _check,
)
