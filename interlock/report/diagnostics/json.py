"""For scripts."""

import json

import msgspec

from interlock.lint.linter import LintResult


def render(result: LintResult) -> str:
    return json.dumps({"lint": 1, **msgspec.to_builtins(result)}, indent=2)
