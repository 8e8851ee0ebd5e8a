"""For people: the source line, underlined, and the fix."""

import unicodedata

import typer

from interlock.lint.linter import Diagnostic, LintResult
from interlock.report.text import printable

_COLOURS = {"error": "red", "warning": "yellow"}


def render(result: LintResult) -> str:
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
