"""Read a log from its oldest record on, and keep up with it through rotations and torn lines."""

import codecs
import os
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from interlock.audit.chain import intact_link, is_cut_off
from interlock.audit.files import (
    MAX_LINE_BYTES,
    all_files,
    kept_trips,
    read_lines,
    rotated_files,
    rotation_number,
)
from interlock.system.text import detect_encoding


def follow(path: Path) -> Iterator[bytes | None]:
    """Each line once, and None whenever there is no more for now.

    It ends when what it has read is no longer the start of the log, which then has to be read anew.
    """
    with suppress(FileNotFoundError):
        yield from (line for _, line, _ in read_lines(kept_trips(path)))
    read_up_to = 0
    while True:
        while not path.is_file():
            yield None
        with path.open("rb") as live:
            for file in rotated_files(path):
                with suppress(FileNotFoundError):
                    # The log may have been rotated since it was opened.
                    if _is(live, file):
                        break
                    if rotation_number(file) > read_up_to:
                        yield from (line for _, line, _ in read_lines(file))
            last_line = yield from _until_renamed(live, path)
            if last_line is None:
                return
            if renamed := [file for file in rotated_files(path) if _is(live, file)]:
                read_up_to = rotation_number(renamed[0])
            elif _comes_after(path, last_line):
                read_up_to = 0
            else:
                return


def _is(opened: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(opened.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _comes_after(path: Path, line: bytes) -> bool:
    """Whether all that is left of the log is newer than `line`, as when rotation deleted that line's file."""
    if not path.is_file() or not (last := intact_link(line)):
        return False
    _, first_line, _ = next(read_lines(all_files(path)[0]), (0, b"", True))
    first = intact_link(first_line)
    return first is not None and first.seq > last.seq


def _until_renamed(live: BinaryIO, path: Path) -> Generator[bytes | None, None, bytes | None]:
    """Returns the last line, or None if the file was changed other than by appending."""
    descriptor = live.fileno()
    head = os.pread(descriptor, 4, 0)
    if not detect_encoding(head).startswith("utf-8"):
        # An editor saved this copy, so no writer appends to it.
        saved = os.fstat(descriptor).st_mtime_ns
        yield from (line for _, line, _ in read_lines(path))
        while _is(live, path) and os.fstat(descriptor).st_mtime_ns == saved:
            yield None
        return None
    offset = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    last_line = taken = b""
    while True:
        renamed = not _is(live, path)
        if os.pread(descriptor, len(taken), offset - len(taken)) != taken:
            return None
        if whole := _whole_lines(os.pread(descriptor, MAX_LINE_BYTES, offset)):
            offset += len(whole)
            lines = whole.splitlines(keepends=True)
            taken = lines[-1]
            for line in lines:
                if line.strip():
                    last_line = line.rstrip(b"\r\n")
                    yield last_line
        elif renamed:
            return last_line
        else:
            yield None


def _whole_lines(chunk: bytes) -> bytes:
    """Leave a torn line for later: its writer finishes it, or the next one replaces it."""
    end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
    if end or (len(chunk) < MAX_LINE_BYTES and is_cut_off(chunk)):
        return chunk[:end]
    return chunk
