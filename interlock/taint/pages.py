"""Secrets that a page break cuts in two."""

from collections.abc import Callable
from contextlib import suppress

import msgspec

from interlock.model.values import strings_in, utf8
from interlock.native import noise
from interlock.taint.private_keys import MAX_KEY_TEXT, unfinished_key
from interlock.taint.randomness import without, without_phrases
from interlock.taint.text import Candidate, Span, Text, regex
from interlock.taint.values import is_hash_or_uuid

MAX_STREAMS = 1024
MAX_CUT_LINE = 2048
_MAX_FOOTING = 420

# What a tool says around a page.
_HEADING = regex(
    rb"(?:Content type [^\n]{0,200}\n)?Contents of \S{1,2048}:\n"
    rb"|[\[(<-][^\n]{0,80}(?:[Pp]age|offset)[^\n]{0,80}\n"
)
_FOOTING = regex(rb"\n\n?[\[(<.-][^\n]{0,200}?(?:runcated|more|[Pp]age|offset|ontinue)[^\n]{0,200}\n?\Z")
_LAST_WORDS = regex(rb"\S*(?:[ \t]{1,40}\S{1,100}){0,3}")
_FIRST_WORDS = regex(rb"\S{0,%d}(?:[ \t]{1,40}\S{1,%d}){0,2}" % (MAX_CUT_LINE, MAX_CUT_LINE))

_Scan = Callable[[bytes], tuple[Text, list[Candidate]]]


class Pages:
    """Keeps the unfinished end of each stream's last page."""

    def __init__(self) -> None:
        self._tails: dict[str, bytes] = {}

    def turn(self, stream: str, page: bytes, search: _Scan) -> tuple[Text, list[Candidate]] | None:
        """What the last page and this one hold together, and neither holds alone."""
        tail = self._tails.pop(stream, b"")
        if page.startswith(b"{"):
            page = _unwrapped(page)
        last_break = page.rfind(b"\n", -_MAX_FOOTING, -1)
        if last_break >= 0 and (footing := _FOOTING.search(page, last_break - 1)):
            page = page[: footing.start()]
        if not tail and page.endswith(b"\n") and unfinished_key(page) < 0:
            return None
        if heading := _HEADING.match(page):
            page = page[heading.end() :]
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


def _unwrapped(page: bytes) -> bytes:
    """Paging tools often answer with JSON, such as `{"text": ..., "next": ...}`."""
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return utf8(max(strings_in(msgspec.json.decode(page)), key=len, default=""))
    return page


def _tail(page: bytes) -> bytes:
    key = unfinished_key(page)
    if key >= 0:
        return page[max(page.rfind(b"\n", 0, key) + 1, key - MAX_CUT_LINE) :]
    line = page[-MAX_CUT_LINE:].rpartition(b"\n")[2]
    return line[len(line) - len(_LAST_WORDS.match(line[::-1])[0]) :]  # type: ignore[index]


def _new_spans(data: bytes, find: Candidate, border: int, known: list[Span]) -> list[Span]:
    """The next result may be about something else, so it has to look like the rest of a secret."""
    before, after = data[find.start : border], data[max(border, find.start) : find.end]
    if not any(start < find.end and find.start < end for start, end in known):
        own, total = noise(data[find.spans[0][0] : find.end])
        return find.spans if 4 * own >= total else []
    if is_hash_or_uuid(after) and len(after) >= 32 and not is_hash_or_uuid(before[-8:]):
        return []
    return without_phrases(data, without(find.spans, [(0, border)]))
