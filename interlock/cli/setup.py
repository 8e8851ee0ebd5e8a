"""The commands for getting started: `init`, `unwrap`, `doctor` and `demo`."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from interlock.cli.options import PolicyName, Port, announce, confirm, say
from interlock.model.errors import InterlockError
from interlock.report.text import console, printable

if TYPE_CHECKING:
    from interlock.doctor.checks import Check


def init(
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The policy or preset to use. A file that is missing is written."),
    ] = None,
    scope: Annotated[str, typer.Option(metavar="NAME", help="The scope that everything joins.")] = "default",
    yes: Annotated[
        bool,
        typer.Option("--yes", "-y", help="Do not ask. This also agrees to start this project's servers."),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the changes; write and start nothing.")
    ] = False,
    start: Annotated[bool, typer.Option(help="Start each new server once, to propose tags.")] = True,
    enclose: Annotated[
        bool, typer.Option(help="Have Claude Code, Codex and Gemini CLI start inside the enclosure.")
    ] = True,
) -> None:
    """Guard your clients: wrap their MCP servers, install hooks, start them enclosed, and write a policy."""
    from interlock.cli.first_run import FirstRun

    raise typer.Exit(FirstRun(policy, scope, start=start, enclose=enclose).run(ask=not yes, dry_run=dry_run))


def unwrap(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the changes, and make none.")] = False,
) -> None:
    """Take Interlock out of your clients' and shells' files. Later edits are kept, and so is the policy."""
    from interlock.cli.first_run import warn
    from interlock.clients.change import apply, discard_backups, made_folders
    from interlock.clients.launchers import launcher_removals
    from interlock.clients.wrapping import files_to_restore, restoration

    changes, problems = [], []
    for path, client in files_to_restore(Path.cwd()):
        try:
            if change := restoration(path, client):
                changes.append(change)
                say(*change.diff(), "")
        except InterlockError as error:
            problems.append(str(error))
    for change in launcher_removals():
        changes.append(change)
        say(*change.diff(), "")
    if not changes:
        say("There is nothing to unwrap.")
    elif not dry_run:
        if not yes:
            confirm("Make these changes?")
        folders = made_folders(changes)
        for change in changes:
            try:
                apply(change)
            except InterlockError as error:
                problems.append(str(error))
            else:
                discard_backups(change.path)
                say(f"{'Removed' if change.after is None else 'Restored'} {change.path}")
        for folder in folders:
            with contextlib.suppress(OSError):
                folder.rmdir()
        say("Restart your clients.")
    warn(problems)
    raise typer.Exit(1 if problems else 0)


_SUBJECT_WIDTH = 21


def doctor(
    policy: PolicyName = None,
) -> None:
    """Try the policy, keys, servers, enclosure and sensor, and say how each client is guarded."""
    from interlock.doctor.main import examine

    if not examine(policy, _show):
        raise typer.Exit(1)


def _show(check: "Check") -> None:
    lead = f"{check.state:<5} {printable(check.subject):<{_SUBJECT_WIDTH}} "
    text = check.detail + (f"\nfix: {check.fix}" if check.fix else "")
    print(lead + printable(text, keep_lines=True).replace("\n", "\n" + " " * len(lead)), flush=True)


def demo(
    attack: Annotated[str | None, typer.Option(help="Play only this attack.", metavar="ID")] = None,
    web: Annotated[
        bool, typer.Option("--web", help="Show them side by side, on a page on loopback.")
    ] = False,
    port: Port = 0,
) -> None:
    """Watch attacks succeed unguarded and fail guarded. Needs no network, model or root."""
    from interlock.demo.attack import load_attacks
    from interlock.demo.terminal import tell

    attacks = load_attacks()
    if attack is not None and attack not in attacks:
        raise InterlockError(f"There is no attack named {attack}.", f"Choose from: {', '.join(attacks)}.")
    if attack is not None and not attacks[attack].can_be_played:
        raise InterlockError(f"The attack {attack} cannot be played here.", attacks[attack].lacks)
    if port and not web:
        raise InterlockError("Without --web there is no page for --port.", "Add --web.")
    chosen = [attacks[attack]] if attack else [each for each in attacks.values() if each.can_be_played]
    if web:
        from interlock.demo.web import serve_demo

        serve_demo(chosen, port=port, announce=announce)
    else:
        tell(chosen, console())
