"""`interlock unwrap`: undo `init`."""

from pathlib import Path
from typing import Annotated

import typer

from interlock.model.errors import InterlockError


def unwrap(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the changes, and make none.")] = False,
) -> None:
    """Take Interlock out of your clients' files. Edits made since `init` are kept, and so is the policy."""
    from interlock.cli.setting_up import confirm, say, warn
    from interlock.clients.backups import apply, discard_backups
    from interlock.clients.unwrapping import files_to_restore, restoration

    changes, problems = [], []
    for path, client in files_to_restore(Path.cwd()):
        try:
            if change := restoration(path, client):
                changes.append(change)
                say(*change.diff(), "")
        except InterlockError as error:
            problems.append(str(error))
    if not changes:
        say("There is nothing to unwrap.")
    elif not dry_run:
        if not yes:
            confirm("Make these changes?")
        for change in changes:
            try:
                apply(change)
            except InterlockError as error:
                problems.append(str(error))
            else:
                discard_backups(change.path)
                say(f"{'Removed' if change.after is None else 'Restored'} {change.path}")
        say("Restart your clients.")
    warn(problems)
    raise typer.Exit(1 if problems else 0)


def register(app: typer.Typer) -> None:
    app.command()(unwrap)
