"""The files of one log: `audit.jsonl`, and before it `audit.jsonl.000001`, `audit.jsonl.000002` and so on.

The trips of the files that rotation has deleted live on in `audit.jsonl.trips`, a chain of its own.
"""

import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from interlock.model.errors import InterlockError
from interlock.model.policy import Policy
from interlock.system.home import home
from interlock.system.text import detect_encoding

DEFAULT_NAME = "audit.jsonl"
MAX_LINE_BYTES = 1024 * 1024
MAX_LINES_TO_RECOGNISE = 10_000


def log_path(policy: Policy) -> Path:
    return Path(policy.audit.path) if policy.audit.path else home() / DEFAULT_NAME


def rotated_files(path: Path) -> list[Path]:
    """Oldest first."""
    name = re.compile(re.escape(path.name) + r"\.\d{6,}")
    return sorted((file for file in path.parent.iterdir() if name.fullmatch(file.name)), key=rotation_number)


def kept_trips(path: Path) -> Path:
    return path.with_name(f"{path.name}.trips")


def rotation_number(file: Path) -> int:
    return int(file.suffix[1:])


def all_files(path: Path) -> list[Path]:
    if not path.is_file():
        default = home() / DEFAULT_NAME
        hint = "The first guarded session starts it." if path == default else f"By default it is {default}."
        raise InterlockError(f"There is no audit log at {path}.", hint)
    # A crash in the middle of rotating leaves the live file under both names.
    return [*(file for file in rotated_files(path) if not file.samefile(path)), path]


def require_log(path: Path) -> None:
    """A damaged or empty log is still one. A file with no trace of a record is a wrong argument."""
    every_line = (line for file in all_files(path) for _, line, _ in read_lines(file))
    recognised = [b'"audit":' in line for line in islice(every_line, MAX_LINES_TO_RECOGNISE)]
    if recognised and not any(recognised):
        raise InterlockError(
            f"{path} is not an audit log.",
            "Unpack it if it is compressed. For a trace, use `interlock trace show`.",
        )


def read_lines(file: Path) -> Iterator[tuple[int, bytes, bool]]:
    """Each line that is not blank: its number, its bytes as UTF-8, and whether it has its line ending."""
    with file.open("rb") as raw:
        encoding = detect_encoding(raw.peek(4)[:4])
        text = io.TextIOWrapper(
            raw, encoding, "surrogateescape" if "8" in encoding else "replace", newline=""
        )
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES), ""), 1):
            if line.strip():
                ended = line.endswith(("\n", "\r")) or len(line) == MAX_LINE_BYTES
                yield number, line.rstrip("\r\n").encode("utf-8", "surrogateescape"), ended
