"""A scope's taint on disk, sealed, so that it outlives the process.

After the header, each line is a sealed batch of secrets with the time at which they were last seen. A line is
written before the result that brought it is released. A line without its end was cut short, so its result
never was.
"""

import base64
import contextlib
import os
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from interlock.engine.engine import Engine
from interlock.model.decision import Decision
from interlock.model.errors import InterlockError
from interlock.model.events import Event, SessionStart
from interlock.model.secret import HeldSecret
from interlock.system.home import local_key, write_private
from interlock.trace.packing import pack_value, unpacker

TAINT = "taint.sealed"
MAX_APPENDED_BYTES = 32 * 1024 * 1024
"""Past this, the file is written anew from what the engine holds."""
FRESH_FRACTION = 0.01
"""A secret that is seen again within this much of its time to live is not written again."""
_HEADER = b"interlock-taint 1"
_read_batch = unpacker(list[tuple[float, HeldSecret]])


class Journal:
    """A `Record` of the engine that it `follows`."""

    follows: Engine

    def __init__(self, folder: Path) -> None:
        self._path = folder / TAINT
        self._box = SecretBox(local_key("scope"))
        self._saved: dict[bytes, tuple[float, HeldSecret]] = {}
        self._appended: int | None = None
        """None until the file is known to be whole."""

    def restore(self, ttl: float) -> list[HeldSecret]:
        try:
            if self._path.stat().st_mtime + ttl <= time.time():
                self._path.unlink()
            lines = self._path.read_bytes().split(b"\n")[:-1]
            if lines[:1] != [_HEADER]:
                raise ValueError
            batches = [_read_batch(self._box.decrypt(base64.b64decode(line))) for line in lines[1:]]
        except FileNotFoundError:
            return []
        except (ValueError, CryptoError):
            raise InterlockError(
                f"The saved taint in {self._path} is damaged, or was sealed under another key.",
                f"To start without it, run `interlock scope stop {self._path.parent.name} --forget`.",
            ) from None
        oldest = time.time() - ttl
        self._saved = {
            held.secret.value: (seen, _inherited(held))
            for batch in batches
            for seen, held in batch
            if seen > oldest
        }
        return [held for _, held in self._saved.values()]

    def write(self, event: Event, decision: Decision) -> None:
        if isinstance(event, SessionStart) or not (sighted := self.follows.sighted()):
            return
        now = time.time()
        recently = now - self.follows.policy.scope.taint_ttl * FRESH_FRACTION
        batch = []
        for held in sighted:
            seen, saved = self._saved.get(held.secret.value, (0.0, None))
            if seen < recently or saved != held or self._appended is None:
                batch.append((now, held))
                self._saved[held.secret.value] = batch[-1]
        if self._appended is None or self._appended > MAX_APPENDED_BYTES:
            self._rewrite()
        elif batch:
            self._append(self._line(batch), self._appended)

    def close(self) -> None:
        """Take what has expired off the disk. All else is there already."""
        if self._path.exists():
            with contextlib.suppress(InterlockError):
                self._rewrite()

    def _append(self, line: bytes, appended: int) -> None:
        self._appended = None
        try:
            # No fsync: what was written survives any death of the process, and a call is waiting.
            with open(os.open(self._path, os.O_WRONLY | os.O_APPEND), "wb") as file:
                file.write(line)
        except FileNotFoundError:
            self._rewrite()
        else:
            self._appended = appended + len(line)

    def _rewrite(self) -> None:
        self._appended = None
        oldest = time.time() - self.follows.policy.scope.taint_ttl
        values = (held.secret.value for held in self.follows.held())
        self._saved = {
            value: entry for value in values if (entry := self._saved.get(value)) and entry[0] > oldest
        }
        write_private(self._path, _HEADER + b"\n" + self._line(list(self._saved.values())))
        self._appended = 0

    def _line(self, batch: Sequence[tuple[float, HeldSecret]]) -> bytes:
        return base64.b64encode(self._box.encrypt(pack_value(batch))) + b"\n"


def _inherited(held: HeldSecret) -> HeldSecret:
    """Event numbers and times mean nothing in the next session."""
    return replace(held, origins=tuple(replace(origin, event=0, t=0.0) for origin in held.origins))
