"""Write one session to one sealed file, as it happens."""

import contextlib
import fcntl
import itertools
import os
import re
from pathlib import Path

import msgspec

from interlock.model.decision import Decision
from interlock.model.errors import InterlockError
from interlock.model.events import Event, Loss
from interlock.system.home import make_private_folder, open_private
from interlock.trace.format import header_line
from interlock.trace.keys import recording_key
from interlock.trace.sealing import SealedLine, Sealer

MAX_NAME_LENGTH = 120
MAX_UNWRITTEN_BYTES = 64 * 1024 * 1024


def _create(folder: Path, session_id: str) -> tuple[Path, int]:
    stem = re.sub(r"[^A-Za-z0-9_.-]+", "-", session_id).strip(".-")[:MAX_NAME_LENGTH] or "session"
    copies = itertools.count(2)
    path = folder / f"{stem}.jsonl"
    while True:
        try:
            return path, open_private(path, os.O_WRONLY | os.O_EXCL | os.O_APPEND)
        except FileExistsError:
            path = folder / f"{stem}-{next(copies)}.jsonl"


class Recorder:
    """Each event is one write, so a killed process loses at most its last line."""

    def __init__(self, folder: Path, session_id: str) -> None:
        self._sealer = Sealer(recording_key())
        self._encode_into = msgspec.json.Encoder().encode_into
        self._unwritten = bytearray()
        self._failure: OSError | None = None
        try:
            self.path, descriptor = _create(make_private_folder(folder), session_id)
            self._file = open(descriptor, "wb", buffering=0)  # noqa: SIM115
            with contextlib.suppress(OSError):  # `trace label` heeds the lock; some file systems have none
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._unwritten += header_line(session_id, sealed=self._sealer.envelope)
            self._flush()
        except OSError as error:
            raise InterlockError(
                f"Cannot record in {folder}: {error.strerror}.",
                "Give --record a folder that you can write to.",
            ) from None

    def write(self, event: Event, decision: Decision) -> None:
        """Raises OSError. A line after a lost one could not be opened, so lines wait for room."""
        if self._failure:
            raise OSError(self._failure.errno, self._failure.strerror, str(self.path))
        try:
            line = self._sealer.seal(event, decision)
        except RecursionError:
            loss = Loss(t=event.t, where="recorder", count=1)
            line = self._sealer.seal(loss, Decision(decision.event, decision.findings))
        self._append_line(line)

    def close(self) -> None:
        if not self._file.closed and not self._failure:
            with contextlib.suppress(OSError):  # a reader reports the missing end
                self._append_line(self._sealer.end())
        self._file.close()

    def _append_line(self, line: SealedLine) -> None:
        self._encode_into(line, self._unwritten, -1)
        self._unwritten += b"\n"
        self._flush()

    def _flush(self) -> None:
        try:
            while self._unwritten:
                del self._unwritten[: self._file.write(self._unwritten)]
        except OSError as error:
            if len(self._unwritten) > MAX_UNWRITTEN_BYTES:
                self._failure, self._unwritten = error, bytearray()
            raise OSError(error.errno, error.strerror, str(self.path)) from None
