"""Join an edit made inside with one that reached the real file meanwhile."""

import json
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_JSON_PIECE = re.compile(rb'(?s)"(?:[^"\\]|\\.)*"|[^\s"{}\[\],:]+|\s+|.')


class _Change(NamedTuple):
    start: int
    end: int
    pieces: list[bytes]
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
    if _is_json(base):
        merged, displaced = _merged(_JSON_PIECE, base, ours, theirs, comments=False)
        if not _is_json(text := b"".join(merged)):
            return theirs, added(base, ours)
        return text, displaced
    has_comments = bool(re.search(rb"[=:]|\w \w", base)) and not base.lstrip().startswith(b"<")
    merged, displaced = _merged(_LINE, base, ours, theirs, comments=has_comments)
    return _joined(merged), displaced


def added(base: bytes, text: bytes) -> bytes:
    """The lines that are new."""
    had = set(base.splitlines())
    return b"\n".join(line for line in text.splitlines() if line not in had)


def _merged(
    piece: re.Pattern[bytes], base: bytes, ours: bytes, theirs: bytes, *, comments: bool
) -> tuple[list[bytes], bytes]:
    old = piece.findall(base)
    their_changes = list(_changes(old, piece.findall(theirs), is_ours=False))
    changes, displaced = list(their_changes), b""
    for change in _changes(old, piece.findall(ours), is_ours=True):
        rivals = [other for other in their_changes if _overlap(change, other)]
        if not rivals:
            changes.append(change)
            continue
        # What only they deleted, and we changed, comes back.
        settled = [each for other in rivals for each in other.pieces]
        pieces = [each for each in change.pieces if each not in settled]
        if settled and change.start < change.end:
            displaced += b"".join(pieces)
            pieces = [b"# " + each for each in pieces] if comments else []
        changes.append(change._replace(pieces=pieces))
    merged, position = [], 0
    for change in sorted(changes, key=lambda each: (each.start, each.end > each.start, each.is_ours)):
        merged += [*old[position : change.start], *change.pieces]
        position = max(position, change.end)
    return [*merged, *old[position:]], displaced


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


def _is_json(text: bytes) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False
