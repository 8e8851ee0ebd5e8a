"""From the paths that a user names to the sessions in them."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol, TypeAlias

from msgspec import Struct

from interlock.model.errors import InterlockError
from interlock.trace.format import read_lines, split_header
from interlock.trace.reader import READ_ERRORS, read_trace
from interlock.trace.session import PendingSession, Problem

TRACE_SUFFIXES = (".jsonl", ".jsonl.gz", ".ndjson", ".ndjson.gz")
_SNIFFED_BYTES = 64 * 1024

Found: TypeAlias = PendingSession | Problem
OnRead: TypeAlias = Callable[[int], None]


class Input(Struct, frozen=True):
    """Files that are read together."""

    files: tuple[Path, ...]
    read: Callable[[OnRead], Iterable[Found]]
    """It may tell its argument how many of their bytes it has read. A bad file is a Problem, not an error."""

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files if file.is_file())


class InputKind(Protocol):
    """A kind of file, other than a trace, that holds sessions."""

    @property
    def suffixes(self) -> tuple[str, ...]:
        """The endings, in lower case, by which its files are found in a folder."""

    def claim(self, files: Sequence[Path]) -> Iterable[Input]:
        """Take its own from the files that no source has taken yet. What is left is read as traces."""


def _starts_like_a_trace(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            first = next((line for line in read_lines(file, max_bytes=_SNIFFED_BYTES) if line.strip()), b"")
    except READ_ERRORS:
        return False
    return split_header(first)[1] is not None


def _walk(folder: Path, suffixes: tuple[str, ...], visited: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError:
        yield folder  # reading it then says why, and marks the report incomplete
        return
    for entry in entries:
        if entry.is_dir():
            yield from _walk(entry, suffixes, visited)
        elif entry.name.lower().endswith(suffixes) or (entry.is_file() and _starts_like_a_trace(entry)):
            yield entry


def find_files(paths: Sequence[Path], suffixes: tuple[str, ...] = TRACE_SUFFIXES) -> list[Path]:
    """Each file once, in the order named, and by name within a folder. `-` is standard input."""
    files: dict[str, Path] = {}
    for named in paths:
        path = Path("/dev/stdin") if str(named) == "-" else named
        if not path.exists():
            raise InterlockError(f"{path} does not exist.", "Name a trace, or a folder of traces.")
        for file in _walk(path, suffixes, set()) if path.is_dir() else [path]:
            files.setdefault(os.path.realpath(file), file)
    if not files:
        raise InterlockError(
            f"There are no traces in {', '.join(map(str, paths))}.",
            "Record some with `interlock run --record FOLDER`.",
        )
    return list(files.values())


def find_inputs(paths: Sequence[Path], sources: Sequence[InputKind] = ()) -> list[Input]:
    files = find_files(paths, TRACE_SUFFIXES + tuple(end for source in sources for end in source.suffixes))
    position = {file: index for index, file in enumerate(files)}
    inputs: list[Input] = []
    for source in sources:
        inputs += source.claim(files)
        taken = {file for claimed in inputs for file in claimed.files}
        files = [file for file in files if file not in taken]
    inputs += (Input((file,), partial(read_trace, file)) for file in files)
    return sorted(inputs, key=lambda found: min(position.get(file, len(position)) for file in found.files))


def read_inputs(inputs: Iterable[Input], on_read: OnRead = lambda done: None) -> Iterator[Found]:
    """`on_read` is told how many bytes of all the inputs have been read."""
    finished = 0

    def on_read_in_current(done: int) -> None:
        on_read(finished + done)

    for current in inputs:
        yield from current.read(on_read_in_current)
        finished += current.size
        on_read(finished)
