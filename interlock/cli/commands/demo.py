"""`interlock demo`."""

from typing import Annotated

import typer

from interlock.cli.serving import Port, announce
from interlock.model.errors import InterlockError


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
    from interlock.report.text import console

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


def register(app: typer.Typer) -> None:
    app.command()(demo)
