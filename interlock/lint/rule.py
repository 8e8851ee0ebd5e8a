"""The shape of a lint rule, and what several rules share."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import yaml
from msgspec import Struct

from interlock.policy.faults import Fault
from interlock.policy.loader import LoadedPolicy
from interlock.policy.schema import schema_at
from interlock.policy.source import Span
from interlock.policy.syntax import YAML_LOADER
from interlock.policy.tree import KeyPath, Node


class Explanation(Struct, frozen=True):
    """What `interlock explain` shows. `bad` and `good` are whole policies, and the tests run them."""

    name: str
    summary: str
    why: str
    bad: str = ""
    good: str = ""


class Rule(Struct, frozen=True):
    """A check of a policy that may well be valid. It yields a place, a message and a fix."""

    explanation: Explanation
    check: Callable[[LoadedPolicy], "Problems"]
    spans_files: bool = False
    """A file that extends this one can bring the finding about, so an idle ignore may still be needed."""

    def run(self, loaded: LoadedPolicy) -> Iterator[Fault]:
        for span, message, fix in self.check(loaded):
            if not span.source.preset:
                yield Fault(self.explanation.name, span, message, fix)


Problems = Iterator[tuple[Span, str, str]]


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
    return frozenset(
        yaml.load(Path(__file__).with_name("tool_words.yaml").read_bytes(), YAML_LOADER)[meaning]
    )
