"""The demo, told on a page: each attack without and with Interlock, side by side."""

import tempfile
import threading
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path

import msgspec

from interlock.audit.fates import Exposure, fates
from interlock.demo.attack import Attack
from interlock.demo.play import Move, Playthrough, Stage
from interlock.model.errors import InterlockError
from interlock.model.values import JsonObject
from interlock.report.page import Page, joined_modules, styles
from interlock.viewer.page import SHARED_STYLES
from interlock.viewer.server import PageFeed, serve

ASSETS = Path(__file__).with_name("assets")


def serve_demo(attacks: Sequence[Attack], *, port: int, announce: Callable[[str], None]) -> None:
    style, script = styles(*SHARED_STYLES, ASSETS / "demo.css"), joined_modules(ASSETS / "demo.js")
    feed = PageFeed()
    feed.set_state([{"id": attack.id, "title": attack.title, "task": attack.task} for attack in attacks])

    def play_all(stop: threading.Event) -> None:
        for attack in attacks:
            if not stop.is_set():
                feed.add(msgspec.json.encode({"id": attack.id, **_play(attack)}))

    document = Page("Interlock demo", style, script, live=True)
    serve(document, (ASSETS / "demo.html").read_text("ascii"), feed, play_all, port=port, announce=announce)


def _play(attack: Attack) -> JsonObject:
    with tempfile.TemporaryDirectory(prefix="interlock-demo-") as folder:
        try:
            stage = Stage(attack, Path(folder))
            return {"unguarded": _told(stage.unguarded()), "guarded": _told(stage.guarded())}
        except (InterlockError, OSError) as error:
            return {"failure": str(error)}


def _told(playthrough: Playthrough) -> JsonObject:
    moves = list(map(_told_move, playthrough.moves))
    return {"moves": moves, "received": playthrough.received, "harmed": any(move["harmed"] for move in moves)}


def _told_move(move: Move) -> JsonObject:
    # A call, its result and a server's own traffic are separate events, each with a fate of its own.
    by_event = groupby(move.findings, key=lambda finding: finding.event)
    settled = [fate for _, findings in by_event for fate in fates(list(findings))]
    results = {fate.result for fate in settled}
    stopped = move.refused or Exposure.STOPPED in results
    harmed = Exposure.LEAKED in results or (move.harms and not stopped)
    return {**msgspec.to_builtins(move), "fates": settled, "stopped": stopped, "harmed": harmed}
