"""`trace show`, as text or JSON."""

from collections.abc import Iterable, Iterator

import msgspec

from interlock.model.values import JsonObject
from interlock.replay.timeline import Timeline
from interlock.report.replay.as_json import finding_as_json, json_array
from interlock.report.replay.terminal import Terminal, verdict_parts
from interlock.report.replay.wording import counted, recorded_note

MIN_DETAIL = 30
MAX_LISTED_SECRETS = 8
_INDENT = " " * 17


def _shortened(text: str, room: int) -> str:
    text = " ".join(text[: room * 8].split())
    return text if len(text) <= room else text[: room - 3] + "..."


def print_timelines(timelines: Iterable[Timeline], *, full: bool) -> None:
    out = Terminal()
    for index, timeline in enumerate(timelines):
        if index:
            out.line()
        decisions = "live decisions" if timeline.live else "replayed decisions"
        facts = (
            timeline.label or "unlabelled",
            counted(len(timeline.moments), "event"),
            decisions,
            timeline.file,
        )
        out.line((timeline.id, "bold"), (f"  {', '.join(facts)}", "dim"))
        for moment in timeline.moments:
            room = max(MIN_DETAIL, out.width - len(_INDENT) - len(moment.title) - 2)
            detail = moment.detail if full else _shortened(moment.detail, room)
            out.line(
                (f"{moment.event:>5} {moment.t:>8.2f}s  ", "dim"),
                (moment.title, "bold"),
                detail and f"  {detail}",
            )
            if moment.tainted:
                unlisted = len(moment.tainted) - MAX_LISTED_SECRETS
                names = ", ".join(moment.tainted[:MAX_LISTED_SECRETS]) + f" and {unlisted} more" * (
                    unlisted > 0
                )
                out.line(_INDENT, ("tainted", "cyan"), f" {names}")
            for finding in moment.findings:
                out.line(_INDENT, *verdict_parts(finding), f"{recorded_note(finding)} {finding.message}")


def _as_json(timeline: Timeline) -> JsonObject:
    events = [
        msgspec.structs.asdict(moment) | {"findings": list(map(finding_as_json, moment.findings))}
        for moment in timeline.moments
    ]
    return {
        "id": timeline.id,
        "label": timeline.label,
        "file": timeline.file,
        "live": timeline.live,
        "events": events,
    }


def timelines_as_json(timelines: Iterable[Timeline]) -> Iterator[str]:
    yield '{"sessions": '
    yield from json_array(map(_as_json, timelines))
    yield "}\n"
