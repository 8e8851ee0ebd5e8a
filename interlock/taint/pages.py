"""Secrets that a page break cuts in two."""

import re
from collections.abc import Callable

from interlock.taint.distinct import Span, noise, without, without_phrases
from interlock.taint.private_keys import MAX_KEY_TEXT, unfinished_key
from interlock.taint.text import Find, Text
from interlock.taint.values import is_hash_or_uuid

MAX_STREAMS = 64
MAX_CUT_LINE = 2048

# What a tool says around a page.
_HEADING = re.compile(
    rb"(?:Content type [^\n]{0,200}\n)?Contents of \S{1,2048}:\n"
    rb"|[\[(<-][^\n]{0,80}(?:[Pp]age|offset)[^\n]{0,80}\n"
)
_FOOTING = re.compile(rb"\n\n?[\[(<.-][^\n]{0,200}?(?:runcated|more|[Pp]age|offset|ontinue)[^\n]{0,200}\n?\Z")
_LAST_WORDS = re.compile(rb"\S*(?:[ \t]{1,40}\S{1,100}){0,3}")
_FIRST_WORDS = re.compile(rb"\S{0,%d}(?:[ \t]{1,40}\S{1,%d}){0,2}" % (MAX_CUT_LINE, MAX_CUT_LINE))

Search = Callable[[bytes], tuple[Text, list[Find]]]


class Pages:
    """Keeps the unfinished end of each stream's last page."""

    def __init__(self) -> None:
        self._tails: dict[str, bytes] = {}

    def turn(self, stream: str, page: bytes, search: Search) -> tuple[Text, list[Find]] | None:
        """What the last page and this one hold together, and neither holds alone."""
        tail = self._tails.pop(stream, b"")
        heading = _HEADING.match(page)
        footing = _FOOTING.search(page, max(0, len(page) - 420))
        page = page[heading.end() if heading else 0 : footing.start() if footing else len(page)]
        in_key = unfinished_key(tail) >= 0
        if in_key and page.startswith(b" "):
            tail += b"\n"
        if next_tail := _tail(tail + page if len(page) < MAX_KEY_TEXT else page):
            if len(self._tails) >= MAX_STREAMS:
                del self._tails[next(iter(self._tails))]
            self._tails[stream] = next_tail
        if not tail:
            return None
        head = page[:MAX_KEY_TEXT] if in_key else _FIRST_WORDS.match(page)[0]  # type: ignore[index]
        text, finds = search(tail + head)
        border = len(tail)
        finds = [find for find in finds if find.end > border and (find.start <= border or find.name)]
        if finds:
            known = [(find.start, find.end) for find in search(tail)[1]]
            for find in finds:
                find.spans = _new_spans(text.data, find, border, known)
        return text, [find for find in finds if find.spans]


def _tail(page: bytes) -> bytes:
    key = unfinished_key(page)
    if key >= 0:
        return page[max(page.rfind(b"\n", 0, key) + 1, key - MAX_CUT_LINE) :]
    line = page[-MAX_CUT_LINE:].rpartition(b"\n")[2]
    return line[len(line) - len(_LAST_WORDS.match(line[::-1])[0]) :]  # type: ignore[index]


def _new_spans(data: bytes, find: Find, border: int, known: list[Span]) -> list[Span]:
    """The next result may be about something else, so it has to look like the rest of a secret."""
    before, after = data[find.start : border], data[max(border, find.start) : find.end]
    if not any(start < find.end and find.start < end for start, end in known):
        own, total = noise(data[find.spans[0][0] : find.end])
        return find.spans if 4 * own >= total else []
    if is_hash_or_uuid(after) and len(after) >= 32 and not is_hash_or_uuid(before[-8:]):
        return []
    return without_phrases(data, without(find.spans, [(0, border)]))
