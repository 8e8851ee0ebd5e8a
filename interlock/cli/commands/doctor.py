"""`interlock doctor`: what works on this machine, and the fix for what does not."""

from typing import TYPE_CHECKING, Annotated

import typer

from interlock.report.text import printable

if TYPE_CHECKING:
    from interlock.doctor.check import Check

_SUBJECT_WIDTH = 21


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="A policy file or a preset's name.")
    ] = None,
) -> None:
    """Try the policy, the keys, each server and the sensor, and say how to fix what fails."""
    from interlock.doctor.main import examine
    from interlock.lint.warnings import policy_warnings

    if not examine(policy, policy_warnings, _show):
        raise typer.Exit(1)


def _show(check: "Check") -> None:
    lead = f"{check.state:<5} {printable(check.subject):<{_SUBJECT_WIDTH}} "
    text = check.detail + (f"\nfix: {check.fix}" if check.fix else "")
    print(lead + printable(text, keep_lines=True).replace("\n", "\n" + " " * len(lead)), flush=True)
