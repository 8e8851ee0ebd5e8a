"""interlock lint"""

import importlib
import os
from enum import StrEnum
from typing import Annotated

import typer

from interlock.model.errors import InterlockError


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"
    GITHUB = "github"


def lint(
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE...", help="Policies. By default ./interlock.yaml, else your own."),
    ] = None,
    output_format: Annotated[Format, typer.Option("--format", help="How to print findings.")] = Format.TEXT,
    affected: Annotated[
        bool,
        typer.Option(
            "--affected", help="Also the repository's policies that extend a file which has changed."
        ),
    ] = False,
) -> None:
    """Check policies for faults. Prints nothing when there are none."""
    from interlock.lint.linter import lint_files
    from interlock.model.decision import Notice
    from interlock.policy.discovery import describe_choice, find_policy
    from interlock.report.operator import tell_operator

    if affected:
        from interlock.lint.affected import affected_policies

        files = list(dict.fromkeys([*(files or ()), *affected_policies()]))
    elif not files:
        found = find_policy(None, use_cwd=True)
        if found is None:
            raise InterlockError("There is no interlock.yaml here.", "Name a policy: interlock lint FILE.")
        tell_operator(Notice("policy", f"Policy: {describe_choice(found)}."))
        files = [str(found)]
    result = lint_files(files)
    if output := importlib.import_module(f"interlock.report.diagnostics.{output_format}").render(result):
        typer.echo(output, color=False if os.environ.get("NO_COLOR") else None)
    if result.failures:
        raise InterlockError("\n".join(result.failures))
    raise typer.Exit(1 if result.diagnostics else 0)


def register(app: typer.Typer) -> None:
    app.command()(lint)
