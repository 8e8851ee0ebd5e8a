"""Walk a log's chain, and name the first record at which it breaks."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from interlock.audit.chain import FORMAT_VERSION, GENESIS, Link, intact_link, is_cut_off
from interlock.audit.files import all_files, kept_trips, read_lines
from interlock.model.errors import InterlockError

_CONTINUED = b'","type":"continued",'
_VOUCHED = re.compile(rb'"trips":"([0-9a-f]{64})"')


class Line(Struct, frozen=True):
    place: str
    text: bytes
    ended: bool


class Verification(Struct, frozen=True):
    first: int = 0
    head: Link = GENESIS
    """The last record that is in order."""
    broken: str = ""
    warning: str = ""
    trips: str = ""
    """The head that the chain of kept trips had at the last rotation."""


def _lines(path: Path) -> Iterator[Line]:
    for file in all_files(path):
        for number, text, ended in read_lines(file):
            yield Line(f"{file}:{number}:1", text, ended or file != path)


def verify(path: Path, known_head: str = "") -> Verification:
    """`known_head` is a record's hash that was kept elsewhere. The log may have grown since."""
    found, kept = _walk(path, known_head), kept_trips(path)
    if found.broken or not found.trips:
        return found
    if not kept.is_file():
        missing = f"{kept} is missing. It held the trips of the files that rotation has deleted."
        return replace(found, warning=f"{found.warning} {missing}".strip())
    return replace(found, broken=_walk(kept, found.trips).broken)


def _walk(path: Path, known_head: str) -> Verification:
    first, head, head_place, warning, trips = 0, GENESIS, "", "", ""
    head_seen = not known_head
    lines = _lines(path)
    for line in lines:
        link = intact_link(line.text)
        if link is None and not line.ended and is_cut_off(line.text):
            warning = f"{line.place}: The last line is cut off, as after a crash. The next writer repairs it."
            break
        if link is None:
            return Verification(first, head, f"{line.place}: record {head.seq + 1} was edited.")
        if link.version > FORMAT_VERSION:
            raise InterlockError(f"{line.place}: A newer Interlock wrote this log.", "Upgrade to check it.")
        if _CONTINUED in line.text:
            head = head if first else Link(link.seq - 1, link.prev)
            trips = vouched[1].decode() if (vouched := _VOUCHED.search(line.text)) else ""
        if link.seq != head.seq + 1:
            return Verification(first, head, f"{line.place}: {_out_of_place(head, link, lines)}")
        if link.prev != head.hash:
            edited = f"{head_place or line.place}: record {head.seq or 1} was edited, or the one after it"
            return Verification(first, head, f"{edited}: their hashes do not join.")
        first, head, head_place = first or link.seq, link, line.place
        head_seen = head_seen or known_head in (link.hash, link.prev)
    if not head_seen:
        cause = f"the log was truncated after record {head.seq}, or rewritten"
        return Verification(first, head, f"{path}: no record has the given hash, so {cause}.", warning)
    if not first:
        raise InterlockError(f"{path} holds no records.", "Check the path.")
    return Verification(first, head, "", warning, trips)


def _out_of_place(head: Link, found: Link, rest: Iterator[Line]) -> str:
    expected = head.seq + 1
    if found.seq < expected:
        return f"record {found.seq} is repeated or reordered: it stands where record {expected} belongs."
    for line in rest:
        if (link := intact_link(line.text)) and link.seq == expected:
            return f"record {expected} was reordered: it stands at {line.place}."
    if found.seq == expected + 1:
        return f"record {expected} was removed."
    return f"record {expected} was removed, and all others up to record {found.seq - 1}."
