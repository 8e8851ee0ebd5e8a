"""The little that is kept of an allowed call."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from interlock.engine.requests import Outgoing
from interlock.model.decision import Activity

MAX_ITEMS = 32
MAX_TEXT = 512
_MAX_SCRUBBED = 8 * MAX_TEXT
"""Far more is scrubbed than is kept, so that the first cut leaves no piece in what is shown."""


class Touched(Struct, frozen=True):
    """An activity before it is scrubbed."""

    raw: Activity
    text: str
    """All its texts as one, which settles the usual case in one look. Empty if it has to be cut."""

    def scrubbed(self, scrub: Callable[[str], str]) -> Activity:
        raw, text = self.raw, self.text
        if text and scrub(text) is text:
            return raw
        lists = raw.paths, raw.hosts, raw.programs, raw.unclassified
        shown = (tuple(scrub(text)[:MAX_TEXT] for text in texts) for texts in lists)
        return Activity(raw.server, scrub(raw.tool), *shown)

    def __repr__(self) -> str:
        return "Touched(...)"


def touched_by(call: Outgoing) -> Touched:
    reach = call.reach
    paths = _few([use.path for use in reach.paths if not use.guessed]) if reach.paths else ()
    hosts = _few([destination.host for destination in reach.destinations]) if reach.destinations else ()
    programs = (
        _few([name for command in reach.commands for name in command.programs]) if reach.commands else ()
    )
    unclassified = _few(reach.unclassified) if reach.unclassified else ()
    text = "\n".join((call.tool, *paths, *hosts, *programs, *unclassified))
    raw = Activity(call.event.server, call.tool, paths, hosts, programs, unclassified)
    return Touched(raw, text if len(text) <= MAX_TEXT else "")


def _few(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple([text[:_MAX_SCRUBBED] for text in list(dict.fromkeys(filter(None, texts)))[:MAX_ITEMS]])
