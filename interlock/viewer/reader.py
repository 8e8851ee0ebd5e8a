"""Keep a page's feed up to date with a log, through rotations and torn lines.

The chain is checked by the same walk as `interlock audit verify`. Entries travel in batches, which
assets/log.js reads. A batch's rows name each text by its place in one table. The evidence of its
trips, which is most of the bytes, stays compressed until a trip is opened.
"""

import codecs
import json
import os
import threading
import time
import zlib
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal

import msgspec
from msgspec import Struct

from interlock.audit.log import (
    GENESIS,
    MAX_LINE_BYTES,
    Verification,
    all_files,
    intact_link,
    is_cut_off,
    kept_trips,
    read_lines,
    rotated_files,
    rotation_number,
    verify,
)
from interlock.model.errors import InterlockError
from interlock.report.text import printable
from interlock.viewer.entries import Interpreter, LogEntry, TripEvidence
from interlock.viewer.server import PageFeed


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
    if not json.detect_encoding(head).startswith("utf-8"):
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


MAX_WALKS = 5


class Integrity(Struct, frozen=True):
    status: Literal["checking", "intact", "broken", "unchecked"] = "checking"
    detail: str = ""
    head: str = ""


class _FileState(Struct, frozen=True):
    size: int
    modified: int
    changed: int


class ChainWatch:
    """Remembers the newest record that it has verified, so that a log cut short while it watches shows."""

    def __init__(self, path: Path) -> None:
        self.integrity = Integrity()
        self._path = path
        self._head = GENESIS
        self._checked: dict[int, _FileState] = {}
        self.edits = 0
        """How often it has found that lines which were there before have changed."""

    def check(self, *, in_any_case: bool = False) -> None:
        """Otherwise it does nothing while the files' sizes and times stay as they are."""
        before, files = self.integrity, self._checked
        if in_any_case:
            self._checked = {}
        self._check()
        rewritten = any(
            (was := files.get(inode)) and was.size == now.size and was.modified != now.modified
            for inode, now in self._checked.items()
        )
        is_news = self.integrity != before and "broken" in (before.status, self.integrity.status)
        self.edits += rewritten or (is_news and before.status != "checking")

    def _check(self) -> None:
        try:
            self.integrity = self._judge()
        except (InterlockError, OSError) as error:
            cause = error.cause if isinstance(error, InterlockError) else f"{error.strerror}."
            self.integrity, self._checked = Integrity("unchecked", self._local(cause)), {}
            if self._head.seq and not (self._path.is_file() and self._path.stat().st_size):
                lost = f"The log was emptied or removed after record {self._head.seq:,}."
                self.integrity = Integrity("broken", lost)

    def _files(self) -> dict[int, _FileState]:
        stats = (file.stat() for file in (*all_files(self._path), kept_trips(self._path)) if file.exists())
        return {stat.st_ino: _FileState(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats}

    def _judge(self) -> Integrity:
        # A rotation in mid-walk looks like a break, or takes a file away.
        for _ in range(MAX_WALKS):
            with suppress(FileNotFoundError):
                files = self._files()
                if files == self._checked:
                    return self.integrity
                found = self._verify()
                if not found.broken or list(files) == list(self._files()):
                    self._checked = files
                    return self._accept(found)
        raise InterlockError("The log was rotated during every attempt.")

    def _verify(self) -> Verification:
        found = verify(self._path, self._head.hash if self._head.seq else "")
        if not (found.broken and self._head.seq):
            return found
        found = verify(self._path)
        rotated_away = found.first > self._head.seq + 1
        if found.broken or rotated_away:
            return found
        return Verification(
            broken=f"Record {self._head.seq:,} is gone, so the log was truncated or rewritten."
        )

    def _accept(self, found: Verification) -> Integrity:
        if found.broken:
            return Integrity("broken", self._local(found.broken))
        self._head = found.head
        detail = f"Records {found.first:,} to {found.head.seq:,} are intact. {self._local(found.warning)}"
        return Integrity("intact", detail.strip(), found.head.hash)

    def _local(self, text: str) -> str:
        """A page may be passed on, so it names files without their folder."""
        return printable(text.replace(str(self._path), self._path.name))


MAX_LANE_ENTRIES = 200_000
MAX_LANE_BYTES = 64 * 1024 * 1024


def _search_terms(evidence: TripEvidence) -> list[str]:
    finding, syscall = evidence.trip.finding, evidence.trip.syscall
    terms = [finding.message, finding.rule, finding.destination, finding.excerpt, *finding.chain]
    for one in finding.secrets:
        secret = one.secret
        terms += (
            secret.name,
            secret.kind,
            secret.fingerprint,
            secret.preview,
            secret.origin.path,
            *one.chain,
        )
    if syscall:
        terms += (syscall.program, syscall.address)
    return list(dict.fromkeys(terms))


def _encode_batch(entries: Iterable[LogEntry]) -> bytes:
    table: dict[str, int] = {}

    def places(texts: Iterable[str]) -> list[int]:
        return [table.setdefault(text, len(table)) for text in texts]

    rows, evidence = [], []
    for entry in entries:
        texts = [entry.type, entry.session, entry.route, entry.summary]
        texts += (entry.caller, entry.conversation, entry.scope)
        terms, sent = [], True
        if found := entry.evidence:
            texts += (found.trip.finding.verdict, found.fate.action, found.fate.result)
            terms, sent = _search_terms(found), found.fate.sent
            evidence.append(found)
        used = entry.activity
        touched = [places(used.paths), places(used.hosts), places(used.programs)] if used else None
        unlisted = used.unlisted if used else 0
        rows.append(
            (
                entry.number,
                entry.seq,
                entry.time,
                places(texts),
                places(terms),
                touched,
                sent,
                unlisted,
                entry.id,
            )
        )
    packed = zlib.compress(msgspec.json.encode(evidence), 1) if evidence else b""
    return msgspec.json.encode({"texts": list(table), "rows": rows, "evidence": packed})


class _Held(Struct, frozen=True):
    message: int
    size: int
    new_entries: int
    newest: int


class Lane:
    """The newest entries of one sort. Trips have their own lane, so routine calls never push them out."""

    def __init__(self, feed: PageFeed) -> None:
        self.dropped = 0
        self.dropped_up_to = 0
        self._feed = feed
        self._held: deque[_Held] = deque()
        self._newest = self._entries = self._size = 0

    def add(self, entries: Sequence[LogEntry], batch: bytes) -> None:
        new = [entry.number for entry in entries if entry.number > self._newest]
        self._newest = max(new, default=self._newest)
        self._held.append(_Held(self._feed.add(batch), len(batch), len(new), self._newest))
        self._entries += len(new)
        self._size += len(batch)
        while self._entries > MAX_LANE_ENTRIES or self._size > MAX_LANE_BYTES:
            oldest = self._held.popleft()
            self._feed.drop(oldest.message)
            self._entries -= oldest.new_entries
            self._size -= oldest.size
            self.dropped += oldest.new_entries
            self.dropped_up_to = oldest.newest


MAX_BATCH_BYTES = 1024 * 1024
MAX_BATCH_ENTRIES = 4096
POLL_SECONDS = 0.2
RETRY_SECONDS = 3
REST_PER_CHECK = 10
"""Checking the chain reads the whole log, so it rests this many times as long as it took."""
IDLE_CHECK_SECONDS = 3
REST_PER_IDLE_CHECK = 100
"""An edit need not change a file's size or times, so a log that looks the same is checked too, but seldom."""


class LogReader:
    def __init__(self, path: Path, feed: PageFeed) -> None:
        self.chain = ChainWatch(path)
        self._path = path
        self._feed = feed
        self._problem = ""
        self._start_over()

    def _start_over(self) -> None:
        self._feed.restart()
        self._lines = follow(self._path)
        self._interpreter = Interpreter()
        self._trips, self._others = Lane(self._feed), Lane(self._feed)
        self._reading = True
        self._edits = self.chain.edits
        self._secrets_told, self._secrets_due = -1, 0.0

    def catch_up(self, stop: threading.Event | None = None) -> None:
        if self._edits != self.chain.edits:
            self._start_over()
        while self._read_batch():
            self._publish()
            if stop and stop.is_set():
                return
        self._reading, self._problem = False, ""
        self._publish()
        self._publish_secrets()

    def run(self, stop: threading.Event) -> None:
        checker = threading.Thread(target=self._keep_checking, args=[stop], daemon=True)
        while not stop.is_set():
            try:
                self.catch_up(stop)
            except OSError as error:
                self._start_over()
                self._reading, self._problem = False, f"The log cannot be read: {error.strerror}."
                self._publish()
                stop.wait(RETRY_SECONDS)
            if checker.ident is None:
                checker.start()
            stop.wait(POLL_SECONDS)

    def _keep_checking(self, stop: threading.Event) -> None:
        due = 0.0
        while not stop.is_set():
            began, is_due = time.thread_time(), time.monotonic() >= due
            self.chain.check(in_any_case=is_due)
            took = time.thread_time() - began
            if is_due:
                due = time.monotonic() + max(IDLE_CHECK_SECONDS, took * REST_PER_IDLE_CHECK)
            stop.wait(max(POLL_SECONDS, took * REST_PER_CHECK))

    def _publish_secrets(self) -> None:
        ledger = self._interpreter.ledger
        if ledger.changes != self._secrets_told and time.monotonic() >= self._secrets_due:
            began = time.thread_time()
            self._feed.set_state(zlib.compress(msgspec.json.encode(ledger.report()), 1), "secrets")
            self._secrets_told = ledger.changes
            self._secrets_due = time.monotonic() + (time.thread_time() - began) * REST_PER_CHECK

    def _read_batch(self) -> bool:
        """Whether there may be more at once."""
        entries: dict[int, LogEntry] = {}
        size = 0
        for line in self._lines:
            if line is not None:
                entries.update((entry.number, entry) for entry in self._interpreter.read(line))
                size += len(line)
            if line is None or size >= MAX_BATCH_BYTES or len(entries) >= MAX_BATCH_ENTRIES:
                trips = [entry for entry in entries.values() if entry.evidence]
                others = [entry for entry in entries.values() if not entry.evidence]
                for lane, its_entries in ((self._trips, trips), (self._others, others)):
                    if its_entries:
                        lane.add(its_entries, _encode_batch(its_entries))
                return line is not None
        self._start_over()
        return True

    def _publish(self) -> None:
        lanes = {"trips": self._trips, "others": self._others}
        self._feed.set_state(
            {
                "name": printable(self._path.name),
                "reading": self._reading,
                "problem": self._problem,
                "unreadable": self._interpreter.unreadable,
                "dropped": {name: [lane.dropped, lane.dropped_up_to] for name, lane in lanes.items()},
                "chain": self.chain.integrity,
            }
        )
