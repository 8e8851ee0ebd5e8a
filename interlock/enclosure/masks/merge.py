"""Join an edit made inside with one that reached the real file meanwhile."""

import json
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from interlock.model.values import Json

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_ABSENT = object()


class _Change(NamedTuple):
    start: int
    end: int
    lines: list[bytes]
    is_ours: bool


def merge(base: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, bytes]:
    """The text with both edits, and the part of ours that gave way, where both changed one place.

    In a format that has comments, that part stays in the text as one.
    """
    if theirs == base:
        return ours, b""
    if ours.startswith(base):
        return _joined([theirs, ours[len(base) :]]) if base.endswith(b"\n") else theirs + ours[
            len(base) :
        ], b""
    documents = [_json_object(each) for each in (base, ours, theirs)]
    if documents[0] is not None:
        if None in documents:
            return theirs, added(base, ours)
        displaced: dict[str, Json] = {}
        indent = re.search(rb"\n([ \t]+)", theirs)
        text = json.dumps(
            _merged_fields(documents[0], documents[1], documents[2], displaced),
            indent=indent and indent[1].decode(),
        )
        return text.encode() + theirs[len(theirs.rstrip()) :], json.dumps(
            displaced
        ).encode() if displaced else b""
    has_comments = bool(re.search(rb"[=:]|\w \w", base)) and not base.lstrip().startswith(b"<")
    return _merged_lines(base, ours, theirs, comments=has_comments)


def added(base: bytes, text: bytes) -> bytes:
    """The lines that are new."""
    had = set(base.splitlines())
    return b"\n".join(line for line in text.splitlines() if line not in had)


def _merged_fields(base: Json, ours: Json, theirs: Json, displaced: dict[str, Json]) -> dict[str, Json]:
    merged = {}
    for name in {**theirs, **ours}:
        old, our, their = (each.get(name, _ABSENT) for each in (base, ours, theirs))
        if isinstance(our, dict) and isinstance(their, dict):
            merged[name] = _merged_fields(old if isinstance(old, dict) else {}, our, their, displaced)
        elif their == old or (their is _ABSENT and our != old):
            merged[name] = our
        else:
            merged[name] = their
            displaced.update({} if our in (old, their, _ABSENT) else {name: our})
    return {name: value for name, value in merged.items() if value is not _ABSENT}


def _merged_lines(base: bytes, ours: bytes, theirs: bytes, *, comments: bool) -> tuple[bytes, bytes]:
    old = _LINE.findall(base)
    their_changes = list(_changes(old, _LINE.findall(theirs), is_ours=False))
    changes, displaced = list(their_changes), b""
    for change in _changes(old, _LINE.findall(ours), is_ours=True):
        rivals = [other for other in their_changes if _overlap(change, other)]
        if not rivals:
            changes.append(change)
            continue
        # What only they deleted, and we changed, comes back.
        settled = [each for other in rivals for each in other.lines]
        lines = [each for each in change.lines if each not in settled]
        if settled and change.start < change.end:
            displaced += b"".join(lines)
            lines = [b"# " + each for each in lines] if comments else []
        changes.append(change._replace(lines=lines))
    merged, position = [], 0
    for change in sorted(changes, key=lambda each: (each.start, each.end > each.start, each.is_ours)):
        merged += [*old[position : change.start], *change.lines]
        position = max(position, change.end)
    return _joined([*merged, *old[position:]]), displaced


def _changes(old: Sequence[bytes], new: Sequence[bytes], *, is_ours: bool) -> Iterator[_Change]:
    for kind, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        # One for one as far as that goes, so that edits of neighbouring lines do not collide.
        while kind == "replace" and start < end and first < last:
            if old[start] != new[first]:
                yield _Change(start, start + 1, [new[first]], is_ours)
            start, first = start + 1, first + 1
        if kind != "equal" and (start < end or first < last):
            yield _Change(start, end, list(new[first:last]), is_ours)


def _overlap(one: _Change, other: _Change) -> bool:
    return one[:3] == other[:3] or max(one.start, other.start) < min(one.end, other.end)


def _joined(lines: Sequence[bytes]) -> bytes:
    """A last line without its end does not run into what follows."""
    *whole, last = [line for line in lines if line] or [b""]
    return b"".join(line if line.endswith(b"\n") else line + b"\n" for line in whole) + last


def _json_object(text: bytes) -> dict[str, Json] | None:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None
