"""GitHub Actions workflow commands, which become annotations on a pull request."""

from interlock.lint.linter import Diagnostic, LintResult
from interlock.report.text import printable


def render(result: LintResult) -> str:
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
