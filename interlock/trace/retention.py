"""Delete a folder's old recordings, as the policy's `recordings` asks.

A recording goes whole, with its pcap, since part of one cannot be replayed. Only files that still have the
name which Interlock gave them are touched, and none that is being written or that someone has labelled.
"""

import contextlib
import fcntl
import os
import re
import stat
import time
from pathlib import Path

from interlock.model.operations import Retention
from interlock.trace.format import split_header

_NAME = re.compile(r"(\d{8}T\d{6}Z-(?:.*?-)?[0-9a-f]{8})(?:\.jsonl|(?:\.[0-9a-f]{8})?\.pcap)")
_MAX_HEADER_BYTES = 64 * 1024
_QUIET_SECONDS = 86_400.0
"""On a file system without locks, a recording counts as ended after this long."""


def delete_old_recordings(folder: Path, limits: Retention) -> bool:
    """False if those that are still being written are over `max_bytes` by themselves. Raises OSError."""
    sessions: dict[str, dict[Path, os.stat_result]] = {}
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):
            if (named := _NAME.fullmatch(path.name)) and stat.S_ISREG((status := path.lstat()).st_mode):
                sessions.setdefault(named[1], {})[path] = status
    ended, total, now = [], 0, time.time()
    for name, files in sessions.items():
        written = max(status.st_mtime for status in files.values())
        size = sum(status.st_size for status in files.values())
        is_open, is_labelled = _state(folder / f"{name}.jsonl", now - written)
        if not is_labelled:
            total += size
            ended += [] if is_open else [(written, size, name)]
    for written, size, name in sorted(ended):
        if 0 < limits.max_age < now - written or 0 < limits.max_bytes < total:
            total -= size
            for path in sessions[name]:
                path.unlink(missing_ok=True)
    return not 0 < limits.max_bytes < total


def _state(trace: Path, quiet_for: float) -> tuple[bool, bool]:
    """Whether it is being written, and whether it has a label."""
    try:
        with trace.open("rb") as file:
            # Its recorder takes the lock before it writes the header.
            if not (first := file.readline(_MAX_HEADER_BYTES)):
                return quiet_for < _QUIET_SECONDS, False
            is_labelled = "label" in (split_header(first)[1] or ())
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except OSError as error:
                return isinstance(error, BlockingIOError) or quiet_for < _QUIET_SECONDS, is_labelled
            return False, is_labelled
    except FileNotFoundError:
        return False, False
