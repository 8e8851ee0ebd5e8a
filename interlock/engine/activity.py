"""The little that is kept of an allowed call."""

from collections.abc import Iterable

from interlock.engine.requests import Outgoing
from interlock.engine.state import SessionState
from interlock.model.decision import Activity

MAX_ITEMS = 32
MAX_TEXT = 512


def activity_of(state: SessionState, call: Outgoing) -> Activity:
    scrub, reach = state.matcher.scrub, call.reach

    def shown(texts: Iterable[str]) -> tuple[str, ...]:
        distinct = list(dict.fromkeys(filter(None, texts)))[:MAX_ITEMS]
        # Far more is scrubbed than is kept, so that the first cut leaves no piece in what is shown.
        return tuple(scrub(text[: 8 * MAX_TEXT])[:MAX_TEXT] for text in distinct)

    return Activity(
        call.event.server,
        scrub(call.tool),
        paths=shown(use.path for use in reach.paths if not use.guessed) if reach.paths else (),
        hosts=shown(destination.host for destination in reach.destinations) if reach.destinations else (),
        programs=shown(name for command in reach.commands for name in command.programs)
        if reach.commands
        else (),
        unclassified=shown(reach.unclassified) if reach.unclassified else (),
    )
