"""The files of one log: `audit.jsonl`, and before it `audit.jsonl.000001`, `audit.jsonl.000002` and so on."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

from interlock.model.errors import InterlockError
from interlock.model.policy import Policy
from interlock.system.home import home
from interlock.system.text import detect_encoding

MAX_LINE_BYTES = 1024 * 1024


def log_path(policy: Policy) -> Path:
    return Path(policy.audit.path) if policy.audit.path else home() / "audit.jsonl"


def rotated_files(path: Path) -> list[Path]:
    """Oldest first."""
    name = re.compile(re.escape(path.name) + r"\.\d{6,}")
    return sorted((file for file in path.parent.iterdir() if name.fullmatch(file.name)), key=rotation_number)


def rotation_number(file: Path) -> int:
    return int(file.suffix[1:])


def all_files(path: Path) -> list[Path]:
    if not path.is_file():
        raise InterlockError(
            f"There is no audit log at {path}.", f"By default it is {home() / 'audit.jsonl'}."
        )
    # A crash in the middle of rotating leaves the live file under both names.
    return [*(file for file in rotated_files(path) if not file.samefile(path)), path]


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
