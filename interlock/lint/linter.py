"""Lint policies: the loader's faults, then every check, less what is ignored, with secrets masked."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from interlock.lint.credentials import Masker
from interlock.lint.ignores import apply_ignores
from interlock.lint.registry import checks
from interlock.model.errors import InterlockError
from interlock.policy.faults import Fault, in_order
from interlock.policy.files import preset_names
from interlock.policy.layers import Layers
from interlock.policy.loader import LoadedPolicy, valid_part

MAX_SHOWN_LINE = 1000


class Diagnostic(Struct, frozen=True):
    """A fault that is safe to show anywhere. Every output format is made from this."""

    rule: str
    severity: str
    """`error` if the policy is invalid, else `warning`."""
    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    message: str
    fix: str
    source_line: str

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file


class LintResult(Struct, frozen=True):
    diagnostics: list[Diagnostic]
    failures: list[str]
    """Why each file that could not be opened was passed over."""


def lint_files(names: Iterable[str]) -> LintResult:
    found: dict[tuple[object, ...], Diagnostic] = {}
    failures = []
    for name in names:
        layers = Layers()
        try:
            layers.add(name if name in preset_names() and not Path(name).is_file() else Path(name))
        except InterlockError as error:
            failures.append(str(error))
            continue
        for item in diagnose(valid_part(layers, name), layers.faults()):
            found.setdefault(
                (Path(item.file).resolve(), item.line, item.column, item.rule, item.message), item
            )
    return LintResult(list(found.values()), failures)


def diagnose(loaded: LoadedPolicy, fatal: Iterable[Fault] = ()) -> list[Diagnostic]:
    faults = list(fatal)
    explained = {(fault.rule, fault.span) for fault in faults}
    faults += [f for rule in checks().values() for f in rule.run(loaded) if (f.rule, f.span) not in explained]
    own = {source: document for source, document in loaded.documents.items() if not source.preset}
    faults = apply_ignores(faults, own, checks())
    if not faults:
        return []
    masker = Masker(own.items())
    return [_shown(fault, masker) for fault in in_order(faults)]


def _shown(fault: Fault, masker: Masker) -> Diagnostic:
    span = fault.span
    lines = span.source.lines
    return Diagnostic(
        fault.rule,
        "error" if fault.fatal else "warning",
        span.source.name,
        span.line,
        span.column,
        span.end_line,
        span.end_column,
        masker.text(fault.message),
        masker.text(fault.fix),
        masker.line(lines[span.line - 1]) if _is_showable(lines, span.line) else "",
    )


def _is_showable(lines: list[str], number: int) -> bool:
    return 0 < number <= len(lines) and len(lines[number - 1]) <= MAX_SHOWN_LINE
