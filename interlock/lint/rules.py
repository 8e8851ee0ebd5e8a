"""What the checks share, and the explanation of every rule, whether of lint or of a finding."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import yaml
from msgspec import Struct

from interlock.model.errors import InterlockError
from interlock.policy.catalog import load_catalog
from interlock.policy.schema import schema_at
from interlock.policy.syntax import YAML_LOADER
from interlock.policy.tree import KeyPath, Node, Span, closest, quoted


class Explanation(Struct, frozen=True):
    """What `interlock explain` shows. `bad` and `good` are whole policies, and the tests run them."""

    name: str
    summary: str
    why: str
    bad: str = ""
    good: str = ""


Problems = Iterator[tuple[Span, str, str]]
"""What a check yields: a place, a message and a fix."""


def values_of_kind(tree: Node, kind: str) -> Iterator[tuple[KeyPath, Node]]:
    """The user's own values that the schema marks with this `x-kind`."""
    for path, node in tree.walk():
        if not node.span.source.preset and schema_at(path).get("x-kind") == kind:
            yield path, node


def tag_lists(tree: Node) -> Iterator[tuple[str, Node, dict[str, Node]]]:
    """Each `tool_tags` pattern and server id, with the list that tags it and its tags by name."""
    section = tree.get("tool_tags")
    lists = [(str(pattern), tags) for pattern, tags in section.children()] if section else []
    for server in tree.each("servers"):
        if provided := server.get("provides_tags"):
            lists.append((server.value["id"].value, provided))
    for name, tags in lists:
        yield name, tags, {tag.value: tag for tag in tags.value}


@cache
def tool_words(meaning: str) -> frozenset[str]:
    return frozenset(load_catalog().document("tool_words")[meaning])


def lint_rules() -> dict[str, Explanation]:
    return dict(sorted(_read("lint_rules.yaml").items()))


def finding_rules() -> dict[str, Explanation]:
    """What the engine and the guards report about a session."""
    return _read("finding_rules.yaml")


@cache
def _read(name: str) -> dict[str, Explanation]:
    entries = yaml.load(Path(__file__).with_name(name).read_bytes(), YAML_LOADER)
    return {rule: Explanation(rule, **entry) for rule, entry in entries.items()}


_BY_VERDICT = {"exfil": "secret-overlap", "suspicious": "content-bind"}


def explanation_of(typed: str) -> Explanation:
    known = lint_rules() | finding_rules()
    name = typed.strip("[] ").lower().replace("_", "-")
    if found := known.get(_BY_VERDICT.get(name, name)):
        return found
    match = closest(name, [*known, *_BY_VERDICT], 0.6)
    fix = f"Did you mean `{match}`?" if match else "`interlock explain` lists the rules."
    raise InterlockError(f"No rule is named {quoted(typed)}.", fix)
