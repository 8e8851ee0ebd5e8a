"""SARIF 2.1.0, for code scanning."""

import json
import os
from pathlib import Path
from urllib.parse import quote

from interlock import __version__
from interlock.lint.linter import Diagnostic, LintResult
from interlock.lint.registry import lint_rules
from interlock.model.values import JsonObject

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def render(result: LintResult) -> str:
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
