"""The audit log: a hash chain that several processes append to, and the check that it is whole.

    {"audit":1,"seq":7,"prev":"<hash of record 6>",<the record's own fields>,"hash":"<hash>"}

The hash is SHA-256 over the line's bytes up to `,"hash"`, so checking it needs no canonical form of JSON.

One log is `audit.jsonl`, and before it `audit.jsonl.000001`, `audit.jsonl.000002` and so on. The trips of the
files that rotation has deleted live on in `audit.jsonl.trips`, a chain of its own.

Whatever is deleted goes from the old end, and what is left starts with a `continued` record. That is the only
place where the check lets a chain begin late.
"""

import contextlib
import errno
import fcntl
import io
import json
import os
import re
import shutil
import stat
import sys
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from interlock.audit.records import Continued, Record, Recovered
from interlock.model.errors import InterlockError
from interlock.model.operations import Retention
from interlock.model.policy import Policy
from interlock.system.home import home, make_private_folder, open_private, whole_file, write_private

FORMAT_VERSION = 1
DEFAULT_NAME = "audit.jsonl"
MAX_LINE_BYTES = 1024 * 1024
MAX_LINES_TO_RECOGNISE = 10_000
MAX_FRAGMENT_BYTES = 16 * 1024
_SNIFFED_BYTES = 64
_TAIL_SIZES = (4096, 2 * MAX_LINE_BYTES)
_COPIED = re.compile(rb'"was":"(\w+)","hash":"\w+"}')
_EVIDENCE = re.compile(rb'\{"audit":\d+,"seq":\d+,"prev":"\w+","type":"(?:trip|secrets|approval|outcome)"')
_CONTINUED = b'","type":"continued",'
_VOUCHED = re.compile(rb'"trips":"([0-9a-f]{64})"')
_OPENING = re.compile(rb'\{"audit":(\d{1,9}),"seq":(\d{1,18}),"prev":"([0-9a-f]{64})",')
_CLOSING = re.compile(rb',"hash":"([0-9a-f]{64})"\}')
_CLOSING_LENGTH = len(b',"hash":""}') + 64
_TIME = re.compile(rb'"time":"([^"]+)"')
_AGE_STEPS = 10
"""A file spans this part of `max_age` at most, which is how long a record can outstay it."""
_NO_LIMITS = Retention()
_FRESH_HASH = sha256()
"""OpenSSL copies a context faster than it sets one up."""
_encode = msgspec.json.Encoder().encode


class ChainLink(Struct, frozen=True):
    seq: int
    hash: str
    prev: str = ""
    version: int = FORMAT_VERSION


GENESIS = ChainLink(0, "0" * 64)


def _next_line(head: ChainLink, record: Record) -> tuple[bytes, ChainLink]:
    try:
        fields = _encode(record)
    except UnicodeEncodeError:
        # A lone surrogate is not text, and other readers of the log would choke on it.
        text = json.dumps(msgspec.to_builtins(record), ensure_ascii=False, separators=(",", ":"))
        fields = text.encode("utf-8", "replace")
    return _chained(head, fields[1:-1])


def _copied_line(head: ChainLink, line: bytes) -> tuple[bytes, ChainLink]:
    """An intact line of another chain as the next of this one. `was` is the hash that it had there."""
    fields = _OPENING.sub(b"", line[:-_CLOSING_LENGTH], 1)
    return _chained(head, b'%b,"was":"%b"' % (fields, line[-66:-2]))


def _chained(head: ChainLink, fields: bytes) -> tuple[bytes, ChainLink]:
    seq = head.seq + 1
    hashed = b'{"audit":%d,"seq":%d,"prev":"%b",%b' % (FORMAT_VERSION, seq, head.hash.encode(), fields)
    hasher = _FRESH_HASH.copy()
    hasher.update(hashed)
    digest = hasher.hexdigest()
    return b'%b,"hash":"%b"}\n' % (hashed, digest.encode()), ChainLink(seq, digest, head.hash)


def intact_link(line: bytes) -> ChainLink | None:
    """The link that `line`, without its line ending, is. None unless its hash is right."""
    opening, closing = _OPENING.match(line), _CLOSING.fullmatch(line[-_CLOSING_LENGTH:])
    if not opening or not closing or sha256(line[:-_CLOSING_LENGTH]).hexdigest().encode() != closing[1]:
        return None
    return ChainLink(int(opening[2]), closing[1].decode(), opening[3].decode(), int(opening[1]))


def is_cut_off(line: bytes) -> bool:
    """Whether a crash could have left this: the start of a line, and not a whole one that was altered."""
    line = line.rstrip(b"\0")  # after a power cut, the file may be longer than what was written
    return line[:9] == b'{"audit":'[: len(line)] and not _CLOSING.search(line)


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
    if path.is_fifo() or path == Path("-"):
        raise InterlockError("An audit log cannot be read from a pipe.", "Save it to a file, and name that.")
    if not path.is_file():
        default = home() / DEFAULT_NAME
        hint = "The first guarded session starts it." if path == default else f"By default it is {default}."
        raise InterlockError(f"There is no audit log at {path}.", hint)
    # A crash in the middle of rotating leaves the live file under both names.
    return [*(file for file in rotated_files(path) if not file.samefile(path)), path]


def require_log(path: Path) -> None:
    """A damaged or empty log is still one. A file with no trace of a record is a wrong argument."""
    every_line = (line for file in all_files(path) for _, line, _ in read_lines(file))
    recognised = [
        b'"audit":' in line for line in islice(every_line, MAX_LINES_TO_RECOGNISE) if line.strip(b"\0")
    ]
    if recognised and not any(recognised):
        raise InterlockError(
            f"{path} is not an audit log.",
            "Unpack it if it is compressed. For a trace, use `interlock trace show`.",
        )


def encoding_of(start: bytes) -> str:
    """From a log's first bytes. A power cut's zeros look like UTF-32, until they are decoded."""
    guess = json.detect_encoding(start[:4])
    lacks_a_mark = guess.endswith(("-be", "-le"))
    is_json = start[:_SNIFFED_BYTES].decode(guess, "replace").lstrip().startswith('{"')
    return "utf-8" if lacks_a_mark and not is_json else guess


def read_lines(file: Path) -> Iterator[tuple[int, bytes, bool]]:
    """Each line that is not blank: its number, its bytes as UTF-8, and whether it has its line ending."""
    with file.open("rb") as raw:
        encoding = encoding_of(raw.peek(_SNIFFED_BYTES))
        text = io.TextIOWrapper(
            raw, encoding, "surrogateescape" if "8" in encoding else "replace", newline=""
        )
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES), ""), 1):
            if line.strip():
                ended = line.endswith(("\n", "\r")) or len(line) == MAX_LINE_BYTES
                yield number, line.rstrip("\r\n").encode("utf-8", "surrogateescape"), ended


class AuditLog:
    """Each append holds the file's lock, and first catches up with whatever others have written."""

    def __init__(
        self, path: Path, max_bytes: int, keep: int, max_age: float = 0.0, trips: Retention = _NO_LIMITS
    ) -> None:
        self._path = Path(os.path.realpath(path))
        self._name = str(self._path)
        self._max_bytes = max_bytes
        self._keep, self._max_age, self._trips = keep, max_age, trips
        self._head = GENESIS
        self._file = -1
        self._inode = 0
        self._is_file = False
        self._size = -1
        """The file's size after our last write. If it still is, nobody else has written."""

    def append(self, record: Record, *, durable: bool = False) -> None:
        try:
            size = self._lock()
            try:
                if size != self._size and self._is_file:
                    self._catch_up(size)
                self._write(*_next_line(self._head, record))
                if self._is_file:
                    if durable:
                        os.fsync(self._file)
                    if self._size >= self._max_bytes:
                        self._rotate()
            finally:
                fcntl.flock(self._file, fcntl.LOCK_UN)
        except OSError as error:
            raise OSError(error.errno, error.strerror, self._name) from None

    def expire(self) -> None:
        """Delete what is over the limits on age. An idle log needs this called now and then."""
        if not (self._max_age or self._trips != _NO_LIMITS) or not self._path.is_file():
            return
        size = self._lock()
        try:
            self._catch_up(size)
            # With few files kept, rotating early would delete records before their time.
            span = self._max_age / min(max(self._keep, 1), _AGE_STEPS)
            oldest = next((line for _, line, _ in read_lines(self._path) if _CONTINUED not in line), b"")
            if span and _age(oldest) > span:
                self._rotate()
            elif expired := self._expired(all_files(self._path)[:-1]):
                self._write(*self._continuation(expired))
                os.fsync(self._file)
                self._delete(expired)
            else:
                self._delete([])
        finally:
            fcntl.flock(self._file, fcntl.LOCK_UN)

    def close(self) -> None:
        if self._file >= 0:
            os.close(self._file)
            self._file = -1

    def _lock(self) -> int:
        """Lock the file that has the log's name now, which rotation may have changed. Returns its size."""
        while True:
            if self._file < 0:
                make_private_folder(self._path.parent)
                self._file = open_private(self._path, os.O_RDWR | os.O_APPEND)
                status = os.fstat(self._file)
                self._inode, self._is_file, self._size = status.st_ino, stat.S_ISREG(status.st_mode), -1
            fcntl.flock(self._file, fcntl.LOCK_EX)
            try:
                status = os.stat(self._name)
                if status.st_ino == self._inode:
                    return status.st_size
            except FileNotFoundError:
                pass
            except OSError:
                self.close()
                raise
            self.close()

    def _catch_up(self, size: int) -> None:
        head, unended = _read_end(self._file, size)
        if not head.seq and (earlier := rotated_files(self._path)):
            with earlier[-1].open("rb") as file:
                head, _ = _read_end(file.fileno(), earlier[-1].stat().st_size)
        if head.version > FORMAT_VERSION:
            raise InterlockError(
                f"A newer Interlock wrote {self._path}.", "Upgrade, or set another audit.path."
            )
        # If records that we wrote are gone, carrying on from ours is what makes that show.
        if head.seq >= self._head.seq:
            self._head = head
        self._size = size
        if unended and is_cut_off(unended):
            os.ftruncate(self._file, size - len(unended))
            self._size -= len(unended)
            fragment = unended[:MAX_FRAGMENT_BYTES].rstrip(b"\0").decode("utf-8", "replace")
            self._write(*_next_line(self._head, Recovered(time=datetime.now(UTC), fragment=fragment)))
        elif unended:
            self._size += os.write(self._file, b"\n")

    def _write(self, line: bytes, head: ChainLink) -> None:
        if os.write(self._file, line) < len(line):
            os.ftruncate(self._file, self._size)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._head = head
        self._size += len(line)

    def _rotate(self) -> None:
        """The name never points at nothing: the old file gets a second name before the new one takes over."""
        os.fsync(self._file)
        earlier = rotated_files(self._path)
        if not earlier or not earlier[-1].samefile(self._path):
            number = rotation_number(earlier[-1]) + 1 if earlier else 1
            earlier.append(self._path.with_name(f"{self._path.name}.{number:06}"))
            os.link(self._path, earlier[-1])
        expired = self._expired(earlier)
        write_private(self._path, self._continuation(expired)[0])
        self._delete(expired)

    def _expired(self, rotated: list[Path]) -> list[Path]:
        """Only ever the oldest ones, or the chain would have a gap."""
        count, now = max(0, len(rotated) - self._keep), time.time()
        while count < len(rotated) and 0 < self._max_age < now - rotated[count].stat().st_mtime:
            count += 1
        return rotated[:count]

    def _continuation(self, expired: Sequence[Path]) -> tuple[bytes, ChainLink]:
        """Saves the trips of these files, and gives the line that vouches for them."""
        evidence, kept, head = list(_evidence_in(expired)), kept_trips(self._path), ""
        if evidence or kept.exists():
            with contextlib.closing(AuditLog(kept, sys.maxsize, 0)) as log:
                head = log._take_over(evidence, divisible=self._trips != _NO_LIMITS)
        return _next_line(self._head, Continued(time=datetime.now(UTC), trips=head))

    def _delete(self, expired: Sequence[Path]) -> None:
        """Comes last: by now the log vouches for a head of the kept trips that is sure to stay."""
        for file in expired:
            file.unlink(missing_ok=True)
        if self._trips != _NO_LIMITS and (kept := kept_trips(self._path)).exists():
            _drop_old_trips(kept, self._trips)

    def _take_over(self, lines: Sequence[bytes], *, divisible: bool) -> str:
        """Copy another chain's lines to disk, and return the new head. Closing frees the lock.

        If it is to be `divisible`, it ends in a record from which the chain may later begin.
        """
        size = self._lock()
        tail = os.pread(self._file, MAX_LINE_BYTES, max(0, size - MAX_LINE_BYTES))
        self._catch_up(size)
        # A rotation that was interrupted has copied the first of them already.
        last = _COPIED.findall(tail)[-1:]
        done = next((number for number, line in enumerate(lines, 1) if [line[-66:-2]] == last), 0)
        for line in lines[done:]:
            self._write(*_copied_line(self._head, line))
        if divisible and (lines[done:] or _CONTINUED not in tail.rstrip().rpartition(b"\n")[2]):
            self._write(*_next_line(self._head, Continued(time=datetime.now(UTC))))
        os.fsync(self._file)
        return self._head.hash if self._head.seq else ""


def _age(line: bytes) -> float:
    """Of a record, in seconds. 0 for anything else."""
    found = _TIME.search(line) if intact_link(line) else None
    return time.time() - datetime.fromisoformat(found[1].decode()).timestamp() if found else 0.0


def _drop_old_trips(kept: Path, limits: Retention) -> None:
    """Cuts the file just before a `continued` record. The trips between two of those go together."""
    with kept.open("rb") as file:
        size, cut, position, newest = os.fstat(file.fileno()).st_size, 0, 0, b""
        for line in file:
            if _CONTINUED not in line:
                newest = line.rstrip()
            elif newest:
                if not (0 < limits.max_bytes < size - cut or 0 < limits.max_age < _age(newest)):
                    break
                cut, newest = position, b""
            position += len(line)
        if cut:
            file.seek(cut)
            with whole_file(kept, "Free some space, or fix the folder's permissions.") as rest:
                shutil.copyfileobj(file, rest)


def _evidence_in(files: Sequence[Path]) -> Iterator[bytes]:
    for file in files:
        yield from (line for _, line, _ in read_lines(file) if _EVIDENCE.match(line) and intact_link(line))


def _read_end(file: int, size: int) -> tuple[ChainLink, bytes]:
    """The last intact link, and whatever follows the last line ending."""
    lines = [b""]
    for length in _TAIL_SIZES:
        lines = os.pread(file, min(size, length), max(0, size - length)).split(b"\n")
        for line in reversed(lines):
            if link := intact_link(line.rstrip(b"\r")):
                return link, lines[-1]
    return GENESIS, lines[-1]


class _Line(Struct, frozen=True):
    place: str
    text: bytes
    ended: bool


class Verification(Struct, frozen=True):
    first: int = 0
    head: ChainLink = GENESIS
    """The last record that is in order."""
    broken: str = ""
    warning: str = ""
    trips: str = ""
    """The head that the chain of kept trips had at the last rotation."""


def _lines(path: Path) -> Iterator[_Line]:
    for file in all_files(path):
        for number, text, ended in read_lines(file):
            yield _Line(f"{file}:{number}:1", text, ended or file != path)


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
            how = "overwritten with zeros, as a power cut can do" if b"\0\0" in line.text else "edited"
            return Verification(first, head, f"{line.place}: record {head.seq + 1} was {how}.")
        if link.version > FORMAT_VERSION:
            raise InterlockError(f"{line.place}: A newer Interlock wrote this log.", "Upgrade to check it.")
        if _CONTINUED in line.text:
            head = head if first else ChainLink(link.seq - 1, link.prev)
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


def _out_of_place(head: ChainLink, found: ChainLink, rest: Iterator[_Line]) -> str:
    expected = head.seq + 1
    if found.seq < expected:
        return f"record {found.seq} is repeated or reordered: it stands where record {expected} belongs."
    for line in rest:
        if (link := intact_link(line.text)) and link.seq == expected:
            return f"record {expected} was reordered: it stands at {line.place}."
    if found.seq == expected + 1:
        return f"record {expected} was removed."
    return f"record {expected} was removed, and all others up to record {found.seq - 1}."
