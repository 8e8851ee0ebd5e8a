"""What `interlock allow` can permit: how a member points to it, and how it is found again in the log."""

import contextlib
import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TypeAlias

import msgspec

from interlock.audit.fates import id_of, notice_id
from interlock.audit.log import MAX_LINE_BYTES, all_files, intact_link, kept_trips, read_lines
from interlock.audit.records import Noticed, Trip
from interlock.model.decision import STOPPING_ACTIONS, Finding, Notice

HOW_TO_ALLOW = "allow"
"""The kind of the notice that gives the command."""
MARK_SECONDS = 0.05
"""A member looks this often at most whether `allow` has run, and `allow` waits as long before it ends."""

Refusal: TypeAlias = Trip | Noticed


def can_be_allowed(finding: Finding) -> bool:
    """A fault in Interlock is no reason to stop failing closed."""
    return bool(finding.fix) and finding.policy_key != "fail_closed"


def how_to_allow(trip: str, options: Sequence[str] = ()) -> Notice:
    command = shlex.join([*_program(), "allow", trip, *options])
    return Notice(HOW_TO_ALLOW, f"If you want this, run in a terminal of your own: {command}")


@cache
def _program() -> list[str]:
    script = os.path.join(os.path.dirname(sys.executable), "interlock")
    if shutil.which("interlock"):
        return ["interlock"]
    return [script] if os.path.exists(script) else [sys.executable, "-m", "interlock"]


def name_of(refusal: Refusal) -> str:
    return id_of(refusal) if isinstance(refusal, Trip) else notice_id(refusal.session, refusal.fix)


def is_in_the_way(refusal: Refusal) -> bool:
    """As opposed to mere suspicion, or a notice that no entry would end."""
    if isinstance(refusal, Noticed):
        return bool(refusal.fix)
    return refusal.finding.action in STOPPING_ACTIONS or can_be_allowed(refusal.finding)


def newest_first(log: Path) -> Iterator[Refusal]:
    for file in filter(Path.is_file, reversed([kept_trips(log), *all_files(log)])):
        yield from reversed(list(_refusals(line for _, line, _ in read_lines(file))))


def size_of(log: Path) -> int:
    with contextlib.suppress(OSError):
        return log.stat().st_size
    return 0


def written_since(log: Path, size: int) -> list[Refusal]:
    """`size` is what the live file had. After a rotation, only the new file is read."""
    with contextlib.suppress(OSError), log.open("rb") as file:
        file.seek(size if size <= size_of(log) else 0)
        return list(_refusals(line.rstrip() for line in iter(lambda: file.readline(MAX_LINE_BYTES), b"")))
    return []


def _refusals(lines: Iterable[bytes]) -> Iterator[Refusal]:
    for line in lines:
        if (b'"type":"trip"' in line or b'"fix":' in line) and intact_link(line):
            with contextlib.suppress(msgspec.DecodeError):
                yield msgspec.json.decode(line, type=Refusal)
