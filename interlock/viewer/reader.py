"""Keep a feed up to date with a log."""

import threading
import time
from pathlib import Path

from interlock.report.text import printable
from interlock.viewer.batches import Lane, encode_batch
from interlock.viewer.entries import Entry, Interpreter
from interlock.viewer.feed import Feed
from interlock.viewer.follow import follow
from interlock.viewer.integrity import ChainWatch

MAX_BATCH_BYTES = 1024 * 1024
MAX_BATCH_ENTRIES = 4096
POLL_SECONDS = 0.2
RETRY_SECONDS = 3
REST_PER_CHECK = 10
"""Checking the chain reads the whole log, so it rests this many times as long as it took."""


class LogReader:
    def __init__(self, path: Path, feed: Feed) -> None:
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

    def catch_up(self, stop: threading.Event | None = None) -> None:
        while self._read_batch():
            self._publish()
            if stop and stop.is_set():
                return
        self._reading, self._problem = False, ""
        self._publish()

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
        while not stop.is_set():
            began = time.thread_time()
            self.chain.check()
            stop.wait(max(POLL_SECONDS, (time.thread_time() - began) * REST_PER_CHECK))

    def _read_batch(self) -> bool:
        """Whether there may be more at once."""
        entries: dict[int, Entry] = {}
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
                        lane.add(its_entries, encode_batch(its_entries))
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
