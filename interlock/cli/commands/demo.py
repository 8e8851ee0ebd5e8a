"""`interlock demo`."""

from typing import Annotated

import typer

from interlock.model.errors import InterlockError


def demo(
    attack: Annotated[str | None, typer.Option(help="Play only this attack.", metavar="ID")] = None,
) -> None:
    """Watch attacks succeed unguarded and fail guarded. Needs no network, model or root."""
    from interlock.demo.attack import load_attacks
    from interlock.demo.terminal import tell
    from interlock.report.text import console

    attacks = load_attacks()
    if attack is not None and attack not in attacks:
        raise InterlockError(f"There is no attack named {attack}.", f"Choose from: {', '.join(attacks)}.")
    tell([attacks[attack]] if attack else attacks.values(), console())


def register(app: typer.Typer) -> None:
    app.command()(demo)
