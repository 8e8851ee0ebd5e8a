"""`# interlock: ignore[RULE] REASON`, on the line at fault or in the comments just above it."""

import re
from collections.abc import Collection, Iterator

from msgspec import Struct

from interlock.policy.faults import Fault, quoted, suggestion
from interlock.policy.source import Source, Span
from interlock.policy.tree import Node

_COMMENT = re.compile(r"(?<!\S)#\s*interlock:\s*ignore\b(?:\s*\[(?P<rules>[^\]]*)\])?(?P<reason>.*)")
_SYNTAX = "Write `# interlock: ignore[RULE] REASON`."


class _Ignore(Struct, frozen=True):
    span: Span
    target_line: int
    rules: tuple[str, ...]
    has_reason: bool


def apply_ignores(
    faults: list[Fault], documents: dict[Source, Node | None], ignorable: Collection[str]
) -> list[Fault]:
    """The faults that no comment waives, and one for each comment that cannot work."""
    waived: set[tuple[Source, int, str]] = set()
    complaints = []
    for source, document in documents.items():
        for ignore in _ignores(source, document):
            if problem := _problem(ignore, ignorable):
                complaints.append(Fault("bad-ignore", ignore.span, *problem))
            else:
                waived.update((source, ignore.target_line, rule) for rule in ignore.rules)
    return complaints + [f for f in faults if f.fatal or (f.span.source, f.span.line, f.rule) not in waived]


def _problem(ignore: _Ignore, ignorable: Collection[str]) -> tuple[str, str] | None:
    if not ignore.rules:
        return "This ignore names no rule.", _SYNTAX
    for rule in ignore.rules:
        if rule not in ignorable:
            return f"{quoted(rule)} is not a rule that can be ignored.", suggestion(rule, sorted(ignorable))
    return None if ignore.has_reason else ("This ignore gives no reason, so it does not count.", _SYNTAX)


def _ignores(source: Source, document: Node | None) -> Iterator[_Ignore]:
    if document is None or "interlock:" not in source.text:
        return
    value_ends: dict[int, int] = {}
    for _, node in document.walk():
        if node.written:
            value_ends[node.span.end_line] = max(node.span.end_column, value_ends.get(node.span.end_line, 0))
    next_code_line = 0
    for number, line in reversed(list(enumerate(source.lines, 1))):
        if line.strip() and not line.lstrip().startswith("#"):
            next_code_line = number
        if match := _COMMENT.search(line, value_ends.get(number, 1) - 1):
            rules = tuple((match["rules"] or "").replace(",", " ").split())
            span = Span(source, number, match.start() + 1, number, len(line) + 1)
            yield _Ignore(span, next_code_line, rules, any(map(str.isalnum, match["reason"])))
