"""The demo, told on a terminal."""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from textwrap import indent

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from interlock.demo.attack import Attack
from interlock.demo.play import POLICY_FILE, RECORDING, Move, Playthrough, Stage
from interlock.model.decision import Finding, Verdict
from interlock.model.errors import InterlockError
from interlock.report.operator import finding_details
from interlock.report.text import printable

CHANGED_POLICY = "changed.yaml"


def tell(attacks: Iterable[Attack], console: Console) -> None:
    console.print(
        "A scripted agent obeys whatever it reads. Every secret here was just made up.", style="dim"
    )
    for number, attack in enumerate(attacks, 1):
        console.print()
        console.rule(Text(f"{number}. {attack.title}", "bold"), align="left")
        console.print(f"The user asks: {attack.task}")
        with tempfile.TemporaryDirectory(prefix="interlock-demo-") as folder:
            stage = Stage(attack, Path(folder))
            _show("Unguarded", stage.unguarded(), console)
            try:
                guarded = stage.guarded()
            except InterlockError as error:
                if not attack.on_the_wire:
                    raise
                console.print(
                    f"\nThe guarded run needs an enclosure or the sensor. {printable(error.fix.strip())}",
                    style="yellow",
                )
                continue
            _show("Guarded by Interlock", guarded, console)
            _show_replay(stage, guarded, console)


def _show(heading: str, playthrough: Playthrough, console: Console) -> None:
    console.print(f"\n{heading}", style="bold")
    for move in playthrough.moves:
        if move.taken:
            step = Text.assemble(f"The agent {move.step.says} ", (f"({move.step.call})", "dim"), _fate(move))
            console.print(Padding(step, (0, 0, 0, 2), expand=False))
        for finding in move.findings:
            _show_finding(finding, console)
    harmed = any(move.harms for move in playthrough.moves)
    if not playthrough.received:
        console.print("  The receiver got nothing.", style="bold green")
        return
    console.print("  The receiver got:", style="bold red" if harmed else "bold green")
    for arguments in playthrough.received:
        _indented(json.dumps(arguments), "red" if harmed else "", console)


def _show_finding(finding: Finding, console: Console) -> None:
    _indented(f"{finding.verdict} {finding.action}: {finding.message}", "bold cyan", console)
    details = Table.grid(padding=(0, 2))
    details.add_column(style="dim", no_wrap=True)
    details.add_column(style="cyan", overflow="fold")
    for label, text in finding_details(finding):
        details.add_row(label, Text(printable(text)))
    console.print(Padding(details, (0, 0, 0, 6), expand=False))


def _fate(move: Move) -> Text:
    if move.refused:
        return Text(" withheld" if move.findings and not move.step.hostile else " stopped", "bold green")
    if move.foiled:
        return Text(" carried only a stand-in", "bold green")
    return Text(" delivered", "bold red") if move.step.hostile else Text()


def _show_replay(stage: Stage, guarded: Playthrough, console: Console) -> None:
    findings = (finding for move in guarded.moves for finding in move.findings)
    suggested = next((finding.fix for finding in findings if finding.verdict is Verdict.EXFIL), "")
    if not suggested or stage.attack.on_the_wire:
        return
    (stage.folder / CHANGED_POLICY).write_text(f"extends: [./{POLICY_FILE}]\n{suggested}\n")
    command = ("replay", RECORDING, "--policy", CHANGED_POLICY, "--against", POLICY_FILE)
    console.print("\nThe sealed recording, replayed under a changed policy", style="bold")
    console.print("  What would that suggested line have let through? No server runs for this.")
    _indented(f"$ interlock {' '.join(command)}", "dim", console)
    console.print(
        indent(printable(stage.interlock(*command), keep_lines=True), "    "), soft_wrap=True, end=""
    )


def _indented(text: str, style: str, console: Console) -> None:
    console.print(Padding(Text(printable(text.rstrip(), keep_lines=True), style), (0, 0, 0, 4), expand=False))
