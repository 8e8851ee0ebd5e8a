"""YAML text to a tree, built from parser events so that depth and aliases are capped as they arrive.

An unquoted word on which YAML versions disagree (`1:30`, `010`) stays text.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import yaml
from msgspec.structs import replace

from interlock.model.values import Json
from interlock.policy.tree import (
    Node,
    PolicyError,
    PolicyFault,
    PolicySource,
    Span,
    invalid,
    quoted,
    unreadable,
)

_NULLS = {"", "~", "null", "Null", "NULL"}
_BOOLEANS = {
    spelling: meaning
    for words, meaning in ((("true", "yes", "on"), True), (("false", "no", "off"), False))
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_WHOLE = r"[-+]?(0|[1-9][0-9_]{0,17})"
_INTEGER = re.compile(_WHOLE)
_DECIMAL = re.compile(rf"({_WHOLE}(\.[0-9]*)?|[-+]?\.[0-9]+)([eE][-+]?[0-9]{{1,2}})?")
_MAX_NUMBER_LENGTH = 40


def meaning(word: str) -> Json:
    if word in _NULLS:
        return None
    if word in _BOOLEANS:
        return _BOOLEANS[word]
    if _INTEGER.fullmatch(word):
        return int(word.replace("_", ""))
    if _DECIMAL.fullmatch(word):
        return float(word.replace("_", ""))
    return word


@cache
def surprise(word: str) -> str | None:
    """What YAML 1.1 makes of an unquoted word, if that is not what it looks like."""
    if word in _BOOLEANS:
        return None if word.lower() in ("true", "false") else str(_BOOLEANS[word]).lower()
    if word in _NULLS:
        return "null" if word else None
    if len(word) > _MAX_NUMBER_LENGTH:
        return None
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, word, (True, False))  # type: ignore[no-untyped-call]
    if not tag.endswith((":int", ":float")):
        return None
    try:
        number = str(yaml.safe_load(word))
    except ValueError:
        return None
    return None if number == word else f"the number {number}"


MAX_DEPTH = 32
MAX_VALUES = 50_000
MAX_ALIASED_VALUES = 10_000
MAX_ALIASED_CHARACTERS = 1_000_000

YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_MISPLACED_SPACE = re.compile(r"[ -]*([\w.-]+:)?\xa0")
_SUGGESTED = ("allow_flows", "enclosure", "rules", "waivers")
"""The top-level keys that the fix of a finding may have."""
_PLAIN_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "map", "seq"))}
_FIX_BY_CHARACTER = {
    "*": "Put quotes around a value that starts with `*`.",
    "@": "Put quotes around a value that starts with `@`.",
    "`": "Put quotes around a value that starts with a backtick.",
    "%": "Put quotes around a value that starts with `%`.",
}


def parse(source: PolicySource) -> tuple[Node, list[PolicyFault]]:
    """The tree and the faults that left it readable. Raises PolicyError if there is no tree to be had."""
    if control := _FORBIDDEN.search(source.text):
        raise unreadable(
            source.name,
            source.text[: control.start()],
            f"The text holds the control character U+{ord(control[0]):04X}.",
            "Check that it is YAML and not a binary file, and remove the character.",
        )
    composer = _Composer(source)
    try:
        return composer.document(), composer.faults
    except yaml.MarkedYAMLError as error:
        raise PolicyError(*composer.faults, _syntax_fault(error, source)) from None


class _Composer:
    def __init__(self, source: PolicySource) -> None:
        self.faults: list[PolicyFault] = []
        self._source = source
        self._events: Iterator[Any] = yaml.parse(source.text, YAML_LOADER)
        self._anchors: dict[str, Node | None] = {}
        self._values = self._aliased_values = self._aliased_characters = 0

    def document(self) -> Node:
        roots = (
            self._node(next(self._events), 0) for e in self._events if type(e) is yaml.DocumentStartEvent
        )
        filled = (root for root in roots if root.value is not None)
        first = next(filled, Node({}, Span(self._source, 1, 1, 1, 1)))
        if second := next(filled, None):
            self._report(
                "yaml-syntax",
                second.span,
                "A second YAML document starts here, and a policy is one document.",
                "Remove the `---` above, or move the rest to a file of its own and use `extends`.",
            )
        return first

    def _node(self, event: Any, depth: int) -> Node:
        span = self._span(event, event)
        self._values += 1
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            excess = (
                f"nests over {MAX_DEPTH} deep" if depth > MAX_DEPTH else f"has over {MAX_VALUES:,} values"
            )
            raise PolicyError(
                invalid("unreadable-file", span, f"The file {excess}.", "Check that it is a policy.")
            )
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, span, depth)
        if event.tag not in _PLAIN_TAGS:
            self._report(
                "yaml-syntax",
                span,
                "A policy takes no YAML tags.",
                "Remove the tag, or put quotes around a value that starts with `!`.",
            )
        if event.anchor:
            self._anchors[event.anchor] = None
        if isinstance(event, yaml.ScalarEvent):
            unquoted = not event.style and event.tag is None
            node = Node(meaning(event.value) if unquoted else event.value, span, None, event.value, unquoted)
        else:
            node = self._collection(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, start: Any, depth: int) -> Node:
        members = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            members.append(self._node(event, depth + 1))
        span = self._span(start, event)
        if not start.flow_style and members:
            span = replace(span, end_line=members[-1].span.end_line, end_column=members[-1].span.end_column)
        return Node(
            members if isinstance(start, yaml.SequenceStartEvent) else self._map(members, depth), span
        )

    def _map(self, members: list[Node], depth: int) -> dict[str, Node]:
        inherited: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key, value in zip(members[::2], members[1::2], strict=True):
            if key.written is None:
                self._report(
                    "yaml-syntax", key.span, "A key must be text.", "Quote text that starts with `{` or `[`."
                )
            elif key.written == "<<" and key.unquoted:
                inherited = self._merged_maps(value) | inherited
            elif (
                not depth
                and key.written in _SUGGESTED
                and key.written in own
                and (both := _pasted(own[key.written], value))
            ):
                own[key.written] = both
            elif key.written in own:
                self._report(
                    "duplicate-key",
                    key.span,
                    f"Duplicate key {quoted(key.written)}, first set on line {own[key.written].label.line}.",
                    "Join the two, or remove one. YAML would keep only the last.",
                )
            else:
                own[key.written] = replace(value, key_span=key.span)
        return inherited | own

    def _merged_maps(self, value: Node) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        for part in value.value if isinstance(value.value, list) else [value]:
            if isinstance(part.value, dict):
                merged = part.value | merged
            else:
                self._report("yaml-syntax", part.span, "`<<` merges only maps.", "Give it an alias of a map.")
        return merged

    def _alias(self, event: Any, span: Span, depth: int) -> Node:
        if event.anchor not in self._anchors:
            message = f"No anchor is named {quoted(event.anchor)}."
            raise PolicyError(invalid("yaml-syntax", span, message, _FIX_BY_CHARACTER["*"]))
        target = self._anchors[event.anchor]
        if target is None or not self._can_expand(target, depth):
            raise PolicyError(
                invalid(
                    "alias-bomb",
                    span,
                    "This alias contains itself."
                    if target is None
                    else "The aliases expand to too much data.",
                    "Write the values out, or share them between files with `extends`.",
                )
            )
        return target

    def _can_expand(self, target: Node, depth: int) -> bool:
        for path, node in target.walk():
            self._aliased_values += 1
            self._aliased_characters += len(node.written or "") + (len(str(path[-1])) if path else 0)
            if (
                self._aliased_values > MAX_ALIASED_VALUES
                or self._aliased_characters > MAX_ALIASED_CHARACTERS
                or depth + len(path) > MAX_DEPTH
            ):
                return False
        return True

    def _span(self, first: Any, last: Any) -> Span:
        start, end = first.start_mark, last.end_mark
        return Span(self._source, start.line + 1, start.column + 1, end.line + 1, end.column + 1)

    def _report(self, rule: str, span: Span, message: str, fix: str) -> None:
        self.faults.append(invalid(rule, span, message, fix))


def _pasted(first: Node, second: Node) -> Node | None:
    """Suggestions are printed as one line for each top-level key, and several may be pasted into one file."""
    return _joined(first, second) if _is_as_printed(first) or _is_as_printed(second) else None


def _is_as_printed(node: Node) -> bool:
    """On one line, in brackets, and with entries or sections in it."""
    span, members = node.span, node.each()
    opening = span.source.lines[span.line - 1][span.column - 1 : span.column]
    is_nested = all(isinstance(member.value, dict | list) for member in members)
    return span.line == span.end_line and opening in ("[", "{") and bool(members) and is_nested


def _joined(first: Node, second: Node) -> Node | None:
    """None if a value of either would be lost."""
    if first.value is None:
        return replace(second, key_span=first.key_span)
    if isinstance(first.value, list) and isinstance(second.value, list):
        return replace(first, value=first.value + second.value)
    if not (isinstance(first.value, dict) and isinstance(second.value, dict)):
        return first if first.plain() == second.plain() else None
    if "replace" in second.value:
        return None
    members = {
        key: _joined(first.value[key], child) if key in first.value else child
        for key, child in second.value.items()
    }
    return None if None in members.values() else replace(first, value=first.value | members)


def _syntax_fault(error: yaml.MarkedYAMLError, source: PolicySource) -> PolicyFault:
    problem, context = error.problem or "", error.context or ""
    # An unclosed quote or bracket is noticed far below the place where it was opened.
    opened_earlier = "flow" in context or "simple key" in context or "end of stream" in problem
    mark = error.context_mark if error.context_mark and opened_earlier else error.problem_mark
    row, column = (mark.line, mark.column) if mark else (0, 0)
    row = min(row, len(source.lines) - 1)
    # So is a no-break space, which text copied from a web page often has in place of a plain one.
    row = next((above for above in range(row) if _MISPLACED_SPACE.match(source.lines[above])), row)
    line = source.lines[row]
    fix = "Check the indentation, and that every quote and bracket is closed."
    if "\t" in line[: len(line) - len(line.lstrip())]:
        problem, context, fix, column = "a tab is used to indent", "", "Indent with spaces.", line.index("\t")
    elif "\xa0" in line:
        problem, context, fix, column = "a no-break space", "", "Use a plain space.", line.index("\xa0")
    elif "nesting depth" in problem:
        problem, context, fix = f"it nests over {MAX_DEPTH} deep", "", "Check that it is a policy."
    elif "escape" in problem:
        fix = "Put single quotes around text that holds a backslash."
    elif "alias" in context:
        fix = _FIX_BY_CHARACTER["*"]
    elif "flow" in context and "${" in line:
        fix = 'Inside `[]` or `{}`, put quotes around a variable: "${NAME}".'
    elif "mapping values" in problem:
        fix = "Check the indentation, or put quotes around a value that holds `: `."
    span = Span(source, row + 1, column + 1, row + 1, column + 2)
    fix = _FIX_BY_CHARACTER.get(line[column : column + 1], fix)
    if line.startswith("```"):
        fix = "Remove the Markdown fence."
    return invalid("yaml-syntax", span, f"Not valid YAML: {f'{problem} {context}'.strip()}.", fix)
