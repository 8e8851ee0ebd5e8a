"""Interlock's stderr. A thread writes it, so a client that never reads it cannot stall the proxy."""

import contextlib
import queue
import sys
import threading
from collections.abc import Callable
from functools import partial

from interlock.model.decision import Finding, Notice
from interlock.session.session import Operator

MAX_QUEUED_ENTRIES = 4096
MAX_QUEUED_CHARACTERS = 8 * 1024 * 1024
_FLUSH_SECONDS = 2.0


class Console:
    def __init__(self, operator: Operator) -> None:
        self._operator = operator
        self._queue: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._characters_queued = self._characters_written = self._dropped = 0
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def tell(self, news: Finding | Notice) -> None:
        if self._has_room(MAX_QUEUED_ENTRIES):
            self._queue.put(partial(self._operator, news))

    def write(self, text: str) -> None:
        """A server's scrubbed output. It may fill only half the queue, to leave room for findings."""
        if self._characters_queued - self._characters_written > MAX_QUEUED_CHARACTERS:
            self._dropped += 1
        elif self._has_room(MAX_QUEUED_ENTRIES // 2):
            self._characters_queued += len(text)
            self._queue.put(partial(self._write, text))

    def close(self) -> bool:
        """Returns whether everything could be written."""
        self._queue.put(None)
        self._thread.join(_FLUSH_SECONDS)
        return not self._thread.is_alive()

    def _has_room(self, limit: int) -> bool:
        if self._queue.qsize() >= limit:
            self._dropped += 1
            return False
        if self._dropped:
            notice = Notice("stderr", f"stderr was not being read, so {self._dropped} entries were dropped.")
            self._dropped = 0
            self._queue.put(partial(self._operator, notice))
        return True

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError, ValueError):
            sys.stderr.write(text)
            sys.stderr.flush()
        self._characters_written += len(text)

    def _run(self) -> None:
        while action := self._queue.get():
            action()
