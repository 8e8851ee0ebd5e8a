"""Lint policies: the loader's faults, then every check, less what is ignored, with secrets masked.

`# interlock: ignore[RULE] REASON` stands on a line or in the comments just above it. It covers that
line, and all that is nested under a key on it.

A commit hook also lints the policies that extend a file which is being changed. pre-commit picks files
by name and never passes a deleted one, so git is asked what has changed.
"""

import contextlib
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import yaml
from msgspec import Struct

from interlock.lint import dead_entries, openings, slips
from interlock.lint.credentials import CredentialMasker
from interlock.lint.rules import Problems
from interlock.model.errors import InterlockError
from interlock.policy.layers import Layers, preset_names
from interlock.policy.loader import LoadedPolicy, valid_part
from interlock.policy.tree import Node, PolicyFault, PolicySource, Span, in_order, quoted, suggestion

MAX_SHOWN_LINE = 1000
# The checks of a policy that may well be valid. Each has its explanation in lint_rules.yaml.
_CHECKS: dict[str, Callable[[LoadedPolicy], Problems]] = {
    "allow-all": openings.allow_all,
    "broad-pattern": slips.broad_pattern,
    "command-with-arguments": slips.command_with_arguments,
    "conflicting-tags": openings.conflicting_tags,
    "glob-as-regex": slips.glob_as_regex,
    "hidden-tags": openings.hidden_tags,
    "hostless-flow": openings.hostless_flow,
    "literal-secret": openings.literal_secret,
    "local-sender": openings.local_sender,
    "never-acts": dead_entries.never_acts,
    "open-listener": openings.open_listener,
    "regex-as-glob": slips.regex_as_glob,
    "shadowed": dead_entries.shadowed,
    "unclear-path": slips.unclear_path,
    "unknown-server": dead_entries.unknown_server,
    "unscoped-exemption": openings.unscoped_exemption,
    "variable-syntax": slips.variable_syntax,
    "yaml-surprise": slips.yaml_surprise,
}
# A file that extends this one can bring these about, so an ignore that silences nothing may still be needed.
_SPANS_FILES = {
    "conflicting-tags",
    "hidden-tags",
    "hostless-flow",
    "never-acts",
    "open-listener",
    "shadowed",
    "unknown-server",
    "unscoped-exemption",
}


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


def diagnose(loaded: LoadedPolicy, fatal: Iterable[PolicyFault] = ()) -> list[Diagnostic]:
    faults = list(fatal)
    explained = {(fault.rule, fault.span) for fault in faults}
    faults += [
        PolicyFault(rule, span, message, fix)
        for rule, check in _CHECKS.items()
        for span, message, fix in check(loaded)
        if not span.source.preset and (rule, span) not in explained
    ]
    own = {source: document for source, document in loaded.documents.items() if not source.preset}
    faults = _apply_ignores(faults, own)
    if not faults:
        return []
    masker = CredentialMasker(own.items())
    return [_shown(fault, masker) for fault in in_order(faults)]


def _shown(fault: PolicyFault, masker: CredentialMasker) -> Diagnostic:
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


_COMMENT = re.compile(r"(?<!\S)#\s*interlock:\s*ignore\b(?:\s*\[(?P<rules>[^\]]*)\])?(?P<reason>.*)")
_SYNTAX = "Write `# interlock: ignore[RULE] REASON`."
_REMOVE = "Remove it, or move it to the line at fault."


class _Ignore(Struct, frozen=True):
    span: Span
    lines: range
    rules: tuple[str, ...]
    has_reason: bool

    def silences(self, fault: PolicyFault) -> bool:
        span = fault.span
        here = span.source == self.span.source and (span.line in self.lines or span.line == self.span.line)
        return here and fault.rule in self.rules and not fault.fatal


def _apply_ignores(
    faults: list[PolicyFault], documents: dict[PolicySource, Node | None]
) -> list[PolicyFault]:
    """The faults that no comment silences, and one for each comment that silences nothing.

    The first document is the one that was named.
    """
    # Checks pass over what is invalid, and over what an extending file replaced.
    fully_checked = None if any(fault.fatal for fault in faults) else next(iter(documents), None)
    silenced: set[int] = set()
    complaints = []
    for source, document in documents.items():
        for ignore in _ignores(source, document):
            if problem := _problem(ignore):
                complaints.append(PolicyFault("bad-ignore", ignore.span, *problem))
                continue
            hits = {index: fault.rule for index, fault in enumerate(faults) if ignore.silences(fault)}
            silenced.update(hits)
            for name in ignore.rules if source == fully_checked else ():
                if name not in hits.values() and name not in _SPANS_FILES:
                    message = f"There is no `{name}` warning here to ignore."
                    complaints.append(PolicyFault("bad-ignore", ignore.span, message, _REMOVE))
    return complaints + [fault for index, fault in enumerate(faults) if index not in silenced]


def _problem(ignore: _Ignore) -> tuple[str, str] | None:
    if not ignore.rules:
        return "This ignore names no rule.", _SYNTAX
    for name in ignore.rules:
        if name not in _CHECKS:
            return f"{quoted(name)} is not a rule that can be ignored.", suggestion(name, sorted(_CHECKS))
    return None if ignore.has_reason else ("This ignore gives no reason, so it does not count.", _SYNTAX)


def _lines_under(document: Node, line: int) -> range:
    keyed = (node for _, node in document.walk() if node.key_span and node.key_span.line == line)
    return range(line, max([line, *(part.span.line for node in keyed for _, part in node.walk())]) + 1)


def _ignores(source: PolicySource, document: Node | None) -> Iterator[_Ignore]:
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


HOOK_ID = "interlock-lint"
POLICY_NAMES = r"(^|/)(([^/]+\.)?interlock(\.[^/]+)?|\.interlock/[^/]+)\.ya?ml$"
"""The hook's `files`, in .pre-commit-hooks.yaml."""


def _git(command: str, *arguments: str) -> list[str]:
    try:
        output = subprocess.run(["git", command, "-z", *arguments], capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise InterlockError(
            f"--affected needs git, and `git {command}` failed.",
            "Run it in a repository, or name the policies.",
        ) from None
    return [os.fsdecode(name) for name in output.split(b"\0") if name]


def _changed() -> list[Path]:
    """Staged, unstaged, or in the range that pre-commit is checking."""
    first, last = (os.environ.get(f"PRE_COMMIT_{end}_REF") for end in ("FROM", "TO"))
    sides = [[f"{first}...{last}"]] if first and last else [["--cached"], []]
    names = (
        name for side in sides for name in _git("diff", "--name-only", "--no-renames", "--relative", *side)
    )
    return [Path(name).absolute() for name in names]


def _policies() -> list[str]:
    """The tracked files that the hook would be given. A project may set its own `files` and `exclude`."""
    hook: dict[str, str] = {}
    with contextlib.suppress(OSError, yaml.YAMLError, LookupError, TypeError, StopIteration):
        repositories = yaml.safe_load(Path(".pre-commit-config.yaml").read_bytes())["repos"]
        hook = next(one for each in repositories for one in each["hooks"] if one["id"] == HOOK_ID)
    wanted, unwanted = hook.get("files", POLICY_NAMES), hook.get("exclude", "^$")
    return [name for name in _git("ls-files") if re.search(wanted, name) and not re.search(unwanted, name)]


def _bases(policy: str) -> set[Path]:
    layers = Layers()
    with contextlib.suppress(InterlockError):  # it is being deleted itself
        layers.add(Path(policy))
    return {Path(spell(base)) for base in layers.bases for spell in (os.path.abspath, os.path.realpath)}


def affected_policies() -> list[str]:
    """With nothing changed, as under `pre-commit run --files`, every policy that extends a file."""
    policies = _policies()
    changed = (_changed() or [Path("/")]) if policies else []
    # A changed path is a folder if it is a submodule.
    return [
        policy
        for policy in policies
        if any(base.is_relative_to(path) for base in _bases(policy) for path in changed)
    ]
