"""Lint's results in each output format, and what `interlock explain` prints."""

import json
import os
import unicodedata
from pathlib import Path
from textwrap import fill, indent
from urllib.parse import quote

import msgspec
import typer

from interlock import __version__
from interlock.lint.linter import Diagnostic, LintResult
from interlock.lint.rules import Explanation, finding_rules, lint_rules
from interlock.model.values import JsonObject
from interlock.report.text import printable

_COLOURS = {"error": "red", "warning": "yellow"}


def as_text(result: LintResult) -> str:
    """Styled for `typer.echo`, which drops the styles unless it writes to a terminal."""
    return "\n\n".join(map(_block, result.diagnostics))


def _block(item: Diagnostic) -> str:
    colour = _COLOURS[item.severity]
    heading = typer.style(f"{item.severity}[{item.rule}]", fg=colour, bold=True)
    lines = [f"{printable(item.place)}: {heading}: {printable(item.message)}"]
    gutter = " " * (len(str(item.line)) + 2)
    if source := item.source_line.replace("\t", " ").rstrip():
        end = item.end_column - 1 if item.end_line == item.line else len(source)
        underline = typer.style("^" * max(1, _width(source[item.column - 1 : end])), fg=colour)
        lines.append(f"  {item.line} | {printable(source)}")
        lines.append(f"{gutter} | {' ' * _width(source[: item.column - 1])}{underline}")
    lines.append(f"{gutter} = fix: {printable(item.fix)}")
    return "\n".join(lines)


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(character) else 1 + (unicodedata.east_asian_width(character) in "WF")
        for character in printable(text)
    )


def as_json(result: LintResult) -> str:
    return json.dumps({"lint": 1, **msgspec.to_builtins(result)}, indent=2)


def _as_annotations(result: LintResult) -> str:
    """GitHub Actions workflow commands, which become annotations on a pull request."""
    return "\n".join(map(_annotation, result.diagnostics))


def _annotation(item: Diagnostic) -> str:
    place = f"file={_property(item.file)},line={item.line},col={item.column}"
    if item.end_line == item.line:
        place += f",endColumn={item.end_column}"
    return f"::{item.severity} {place},title={item.rule}::{_data(f'{item.message} {item.fix}')}"


def _data(text: str) -> str:
    return printable(text).replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")


_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def _as_sarif(result: LintResult) -> str:
    """SARIF 2.1.0, for code scanning."""
    rules = [
        {
            "id": rule.name,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": rule.why},
            "help": {"text": f"{rule.why}\n\nBad:\n{rule.bad}\n\nGood:\n{rule.good}"},
        }
        for rule in lint_rules().values()
    ]
    failures = [{"level": "error", "message": {"text": failure}} for failure in result.failures]
    run = {
        "tool": {"driver": {"name": "interlock", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": not failures, "toolExecutionNotifications": failures}],
        "columnKind": "unicodeCodePoints",
        "results": [_result(item) for item in result.diagnostics],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _result(item: Diagnostic) -> JsonObject:
    region = {
        "startLine": item.line,
        "startColumn": item.column,
        "endLine": item.end_line,
        "endColumn": item.end_column,
    }
    return {
        "ruleId": item.rule,
        "level": item.severity,
        "message": {"text": f"{item.message} {item.fix}"},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": _uri(item.file)}, "region": region}}],
    }


def _uri(file: str) -> str:
    """Relative where it can be, since code scanning matches results to a repository's files by that."""
    path = Path(os.path.abspath(file))
    return (
        quote(os.fsencode(path.relative_to(Path.cwd()))) if path.is_relative_to(Path.cwd()) else path.as_uri()
    )


FORMATS = {"text": as_text, "json": as_json, "sarif": _as_sarif, "github": _as_annotations}


def list_rules() -> str:
    groups = {"Lint rules": lint_rules(), "Rules in findings": finding_rules()}
    return "\n\n".join(
        "\n".join([f"{title}:", *(f"  {rule.name:24}{rule.summary}" for rule in rules.values())])
        for title, rules in groups.items()
    )


def describe_rule(rule: Explanation) -> str:
    examples = {"Bad": rule.bad, "Good" if rule.bad else "If it was wanted, for example": rule.good}
    shown = [f"{title}:\n\n{indent(policy.rstrip(), '    ')}" for title, policy in examples.items() if policy]
    return "\n\n".join([f"{rule.name}: {rule.summary}", fill(rule.why, 80), *shown])
