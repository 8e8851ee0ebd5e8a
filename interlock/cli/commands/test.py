"""`interlock test`."""

from pathlib import Path
from typing import Annotated

import typer

from interlock.cli.own_log import tell_if_found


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
    from interlock.cli.sessions import warn
    from interlock.lint.warnings import policy_warnings
    from interlock.policy.discovery import find_policy
    from interlock.policy.loader import load_policy
    from interlock.report.scenarios import result_lines, summary
    from interlock.report.text import console
    from interlock.scenarios.checking import check, find_scenario_files
    from interlock.scenarios.loading import load_scenarios
    from interlock.system.bundled import bundled

    under_test = load_policy(chosen := find_policy(policy, use_cwd=True))
    tell_if_found(under_test, chosen)
    for warning in policy_warnings(under_test):
        warn(warning)
    files = find_scenario_files(paths or [bundled("corpus")])
    scenarios = [scenario for file in files for scenario in load_scenarios(file, seed)]
    results = [check(scenario, under_test.policy) for scenario in scenarios]
    out = console()
    for result in results:
        for line in result_lines(result) if verbose or result.misses else ():
            out.print(line, soft_wrap=True)
    out.print(summary(results), soft_wrap=True)
    raise typer.Exit(1 if any(result.misses for result in results) else 0)


def register(app: typer.Typer) -> None:
    app.command("test")(run_scenarios)
