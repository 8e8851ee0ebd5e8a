"""The commands for writing a policy: `lint`, `explain` and `test`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from interlock.cli.options import tell_if_found, warn
from interlock.model.errors import InterlockError


class LintFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"
    GITHUB = "github"


def lint(
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE...", help="Policies. By default ./interlock.yaml, else your own."),
    ] = None,
    output_format: Annotated[
        LintFormat, typer.Option("--format", help="How to print findings.")
    ] = LintFormat.TEXT,
    affected: Annotated[
        bool,
        typer.Option(
            "--affected", help="Also the repository's policies that extend a file which has changed."
        ),
    ] = False,
) -> None:
    """Check policies for faults. Prints nothing when there are none."""
    from interlock.lint.linter import affected_policies, lint_files
    from interlock.model.decision import Notice
    from interlock.policy.loader import describe_choice, find_policy
    from interlock.report.lint import FORMATS
    from interlock.report.operator import tell_operator

    if affected:
        files = list(dict.fromkeys([*(files or ()), *affected_policies()]))
    elif not files:
        found = find_policy(None, use_cwd=True)
        if found is None:
            raise InterlockError("There is no interlock.yaml here.", "Name a policy: interlock lint FILE.")
        tell_operator(Notice("policy", f"Policy: {describe_choice(found)}."))
        files = [str(found)]
    result = lint_files(files)
    if output := FORMATS[output_format](result):
        typer.echo(output, color=False if os.environ.get("NO_COLOR") else None)
    if result.failures:
        raise InterlockError("\n".join(result.failures))
    raise typer.Exit(1 if result.diagnostics else 0)


def explain(
    rule: Annotated[
        str | None, typer.Argument(metavar="[RULE]", help="A rule's name, from lint or from a finding.")
    ] = None,
) -> None:
    """Explain a rule with examples, or list the rules."""
    from interlock.lint.rules import explanation_of
    from interlock.report.lint import describe_rule, list_rules

    print(list_rules() if rule is None else describe_rule(explanation_of(rule)))


def run_scenarios(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Scenario files or folders. By default, the built-in corpus.", metavar="[PATH]..."
        ),
    ] = None,
    policy: Annotated[
        str | None, typer.Option(help="The policy or preset under test.", metavar="FILE")
    ] = None,
    seed: Annotated[int, typer.Option(help="Generate other secrets.")] = 0,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="List the scenarios that pass too.")
    ] = False,
) -> None:
    """Run scripted sessions against a policy, and explain each step that goes another way."""
    from interlock.lint.warnings import policy_warnings
    from interlock.policy.loader import find_policy, load_policy
    from interlock.replay.plan import own_paths
    from interlock.report.scenarios import result_lines, summary
    from interlock.report.text import console
    from interlock.scenarios.loading import check, find_scenario_files, load_scenarios
    from interlock.system.bundled import bundled

    under_test = load_policy(chosen := find_policy(policy, use_cwd=True))
    tell_if_found(under_test, chosen)
    for warning in policy_warnings(under_test):
        warn(warning)
    files = find_scenario_files(paths or [bundled("corpus")])
    scenarios = [scenario for file in files for scenario in load_scenarios(file, seed)]
    own = own_paths(under_test)
    results = [check(scenario, under_test.policy, own) for scenario in scenarios]
    out = console()
    for result in results:
        for line in result_lines(result) if verbose or result.misses else ():
            out.print(line, soft_wrap=True)
    out.print(summary(results), soft_wrap=True)
    raise typer.Exit(1 if any(result.misses for result in results) else 0)
