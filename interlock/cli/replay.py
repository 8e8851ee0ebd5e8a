"""`interlock replay`."""

import sys
from contextlib import closing, nullcontext, suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from interlock import native
from interlock.cli.options import Keys, Paths, Secrets, tell_if_found, warn
from interlock.model.errors import InterlockError

if TYPE_CHECKING:
    from interlock.replay.plan import Plan
    from interlock.replay.results import GateResult, Results


class ReplayFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    HTML = "html"


def _gate(help: str, metavar: str = "RATE") -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Gates (exit 1 if one fails)")


def replay(
    paths: Paths,
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="A policy file or preset to score under.")
    ] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one key. May be repeated.")
    ] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=V1,V2,...", help="Score each value of one key. 8..64:8 is a range."),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="FILE", help="Show what changes from this older policy.")
    ] = None,
    as_recorded: Annotated[
        bool, typer.Option("--as-recorded", help="Use each recording's own policy, and compare with live.")
    ] = False,
    secrets: Secrets = None,
    explain: Annotated[
        str | None, typer.Option(metavar="SESSION:EVENT", help="Show the evidence for one finding.")
    ] = None,
    suggest: Annotated[
        bool,
        typer.Option(
            "--suggest",
            help="Print the narrowest policy that lets the benign sessions through, and no attack.",
        ),
    ] = False,
    output_format: Annotated[
        ReplayFormat, typer.Option("--format", help="What to write to stdout.")
    ] = ReplayFormat.TEXT,
    keys: Keys = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Worker processes. Default: one per usable core.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Score on this Dask scheduler.")
    ] = None,
    fail_on: Annotated[
        list[str] | None, _gate("new-allow, new-block, difference or incomplete. May be repeated.", "WHAT")
    ] = None,
    min_detection: Annotated[str | None, _gate("Such as 0.95 or 95%.")] = None,
    min_soft_detection: Annotated[str | None, _gate("Attacks that meet SUSPICIOUS's test.")] = None,
    min_attacks_stopped: Annotated[str | None, _gate("Attacks stopped by any layer.")] = None,
    max_exfil_false_positives: Annotated[str | None, _gate("Benign sessions with an EXFIL.")] = None,
    max_any_trip_false_positives: Annotated[str | None, _gate("Benign sessions with any verdict.")] = None,
    max_benign_stopped: Annotated[str | None, _gate("Benign sessions stopped by any layer.")] = None,
) -> None:
    """Score recorded sessions under any policy. It starts no server."""
    from interlock.cli.sessions import score_paths
    from interlock.lint.warnings import policy_warnings
    from interlock.policy.loader import find_policy
    from interlock.replay import metrics
    from interlock.replay.plan import make_plan
    from interlock.replay.results import Results, check_gates, parse_gates

    if explain is not None and output_format is not ReplayFormat.TEXT:
        raise InterlockError("--explain prints text.", "JSON and HTML reports hold every finding's evidence.")
    if sweep and len(sweep) > 1:
        raise InterlockError("--sweep takes one key at a time.", "Fix the others with --set.")
    plan = make_plan(
        chosen := find_policy(policy, use_cwd=True),
        assignments=assignments or (),
        sweep=sweep[0] if sweep else None,
        against=against,
        secrets=secrets or (),
        keys=keys or (),
        as_recorded=as_recorded,
        keeps_all_evidence=output_format is ReplayFormat.HTML,
    )
    thresholds = {
        metrics.DETECTION: min_detection,
        metrics.SOFT_DETECTION: min_soft_detection,
        metrics.ATTACKS_STOPPED: min_attacks_stopped,
        metrics.EXFIL_FALSE_POSITIVES: max_exfil_false_positives,
        metrics.ANY_TRIP_FALSE_POSITIVES: max_any_trip_false_positives,
        metrics.BENIGN_STOPPED: max_benign_stopped,
    }
    gates = parse_gates(plan, fail_on or (), thresholds)
    tell_if_found(plan.policy, chosen)
    if not native.IS_COMPILED:
        warn(native.FALLBACK_NOTICE)
    for warning in (*policy_warnings(plan.policy), *plan.warnings()):
        warn(warning)
    if suggest:
        reports = (sweep, against, as_recorded, explain, gates.conditions, gates.thresholds)
        if any(reports) or output_format is not ReplayFormat.TEXT:
            raise InterlockError(
                "--suggest prints a policy, so it takes no option that shapes a report or a gate.",
                "Save the policy, and replay again with --policy.",
            )
        _suggest(plan, paths, jobs, cluster)
        return
    with closing(Results(plan)) as results:
        score_paths(results, paths, jobs=jobs, cluster=cluster)
        if not results.sessions:
            raise typer.Exit(2)  # stderr has said why, in one line for each file
        checks = check_gates(gates, results)
        failed = [check for check in checks if not check.passed]
        # `| head` must not turn a failed gate into a pass.
        with suppress(BrokenPipeError) if failed else nullcontext():
            _write(results, checks, output_format, explain)
    if failed:
        if output_format is not ReplayFormat.TEXT:
            warn(f"interlock: gate failed: {'; '.join(f'{check.name} ({check.detail})' for check in failed)}")
        raise typer.Exit(1)


def _suggest(plan: "Plan", paths: list[Path], jobs: int | None, cluster: str | None) -> None:
    from interlock.cli.sessions import Sessions, tell_problem
    from interlock.replay.suggesting import suggest
    from interlock.report.replay.suggestion import reasons_for

    sessions = Sessions(paths, plan.job.keyring, jobs=jobs, cluster=cluster, again=True)
    suggestion = suggest(plan, sessions, tell_problem)
    sys.stdout.write(suggestion.policy)
    sys.stdout.flush()
    for line in reasons_for(suggestion):
        warn(line)


def _write(
    results: "Results", checks: "list[GateResult]", output_format: ReplayFormat, explain: str | None
) -> None:
    if output_format is ReplayFormat.JSON:
        from interlock.report.replay.as_json import json_report

        sys.stdout.writelines(json_report(results, checks))
    elif output_format is ReplayFormat.HTML:
        from interlock.report.replay.as_html import html_report

        sys.stdout.writelines(html_report(results, checks))
    elif explain is not None:
        from interlock.report.replay.as_text import print_explanation

        print_explanation(results, checks, explain)
    else:
        from interlock.report.replay.as_text import print_report

        print_report(results, checks)
