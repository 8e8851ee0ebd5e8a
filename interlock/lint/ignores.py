"""`# interlock: ignore[RULE] REASON`, on a line or in the comments just above it.

It covers that line, and all that is nested under a key on it.
"""

import re
from collections.abc import Iterator, Mapping

from msgspec import Struct

from interlock.lint.rule import Rule
from interlock.policy.faults import Fault, quoted, suggestion
from interlock.policy.source import Source, Span
from interlock.policy.tree import Node

_COMMENT = re.compile(r"(?<!\S)#\s*interlock:\s*ignore\b(?:\s*\[(?P<rules>[^\]]*)\])?(?P<reason>.*)")
_SYNTAX = "Write `# interlock: ignore[RULE] REASON`."
_REMOVE = "Remove it, or move it to the line at fault."


class _Ignore(Struct, frozen=True):
    span: Span
    lines: range
    rules: tuple[str, ...]
    has_reason: bool

    def silences(self, fault: Fault) -> bool:
        span = fault.span
        here = span.source == self.span.source and (span.line in self.lines or span.line == self.span.line)
        return here and fault.rule in self.rules and not fault.fatal


def apply_ignores(
    faults: list[Fault], documents: dict[Source, Node | None], rules: Mapping[str, Rule]
) -> list[Fault]:
    """The faults that no comment silences, and one for each comment that silences nothing.

    The first document is the one that was named.
    """
    # Checks pass over what is invalid, and over what an extending file replaced.
    fully_checked = None if any(fault.fatal for fault in faults) else next(iter(documents), None)
    silenced: set[int] = set()
    complaints = []
    for source, document in documents.items():
        for ignore in _ignores(source, document):
            if problem := _problem(ignore, rules):
                complaints.append(Fault("bad-ignore", ignore.span, *problem))
                continue
            hits = {index: fault.rule for index, fault in enumerate(faults) if ignore.silences(fault)}
            silenced.update(hits)
            for name in ignore.rules if source == fully_checked else ():
                if name not in hits.values() and not rules[name].spans_files:
                    message = f"There is no `{name}` warning here to ignore."
                    complaints.append(Fault("bad-ignore", ignore.span, message, _REMOVE))
    return complaints + [fault for index, fault in enumerate(faults) if index not in silenced]


def _problem(ignore: _Ignore, rules: Mapping[str, Rule]) -> tuple[str, str] | None:
    if not ignore.rules:
        return "This ignore names no rule.", _SYNTAX
    for name in ignore.rules:
        if name not in rules:
            return f"{quoted(name)} is not a rule that can be ignored.", suggestion(name, sorted(rules))
    return None if ignore.has_reason else ("This ignore gives no reason, so it does not count.", _SYNTAX)


def _lines_under(document: Node, line: int) -> range:
    keyed = (node for _, node in document.walk() if node.key_span and node.key_span.line == line)
    return range(line, max([line, *(part.span.line for node in keyed for _, part in node.walk())]) + 1)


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
            has_reason = any(map(str.isalnum, match["reason"]))
            yield _Ignore(span, _lines_under(document, next_code_line), rules, has_reason)
