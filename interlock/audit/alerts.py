"""Get every alert to its targets, through outages and crashes.

An alert is a file in its target's spool from before the agent hears of the finding until the target has
taken it. Each target has a thread, so a slow one delays neither calls nor other targets. Any process with
the same target sends what an earlier one left. A crash just after a delivery repeats it, under the same id.
"""

import fcntl
import hashlib
import os
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TypeAlias

import msgspec

from interlock.audit.targets import Alert, DeliveryError, deliver
from interlock.model.decision import Decision, Notice
from interlock.model.errors import InterlockError
from interlock.model.events import Event
from interlock.model.operations import Alerts, AlertTarget
from interlock.system.home import home, local_key, write_private

FIRST_BACKOFF = 0.5
MAX_BACKOFF = 60.0
POLL_SECONDS = 2.0
FLUSH_SECONDS = 3.0

OnLoss: TypeAlias = Callable[[str, str], None]
"""Takes the kind of trouble, and a message that is empty when the operator has just been told the same."""


class _Spool:
    """The alerts that wait for one target, oldest first."""

    def __init__(self, target: AlertTarget) -> None:
        # An address can be a credential, so the name is keyed. Headers are left out, to survive a rotation.
        address = msgspec.json.encode((target.type, target.url, target.path, target.routing_key))
        name = hashlib.blake2b(address, key=local_key("fingerprint"), digest_size=8).hexdigest()
        self._folder = home() / "alerts" / name
        self._unsaved: deque[Alert] = deque()
        """A full disk is itself a finding, and somebody has to hear of it."""
        self.length = 0
        self.count()

    def count(self) -> int:
        self.length = len(self._files()) + len(self._unsaved)
        return self.length

    def put(self, alert: Alert) -> None:
        self.length += 1
        try:
            name = f"{time.time_ns():020}-{os.urandom(4).hex()}.json"
            write_private(self._folder / name, msgspec.json.encode(alert))
        except (InterlockError, UnicodeEncodeError):
            self._unsaved.append(alert)

    def waiting(self) -> Iterator[tuple[Alert | None, Callable[[], object]]]:
        """Each alert, or None for a damaged one, and how to remove it. One process at a time gets files."""
        while self._unsaved:
            yield self._unsaved[0], self._unsaved.popleft
        if not self.count():
            return
        with ExitStack() as stack:
            lock = os.open(self._folder, os.O_RDONLY)
            stack.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX)
            for file in self._files():
                alert = None
                with suppress(msgspec.DecodeError):
                    alert = msgspec.json.decode(file.read_bytes(), type=Alert)
                yield alert, partial(file.unlink, missing_ok=True)

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("*.json"))


class _Sender:
    def __init__(self, name: str, target: AlertTarget, settings: Alerts, on_loss: OnLoss) -> None:
        self.target = target
        self._name = name
        self._settings = settings
        self._on_loss = on_loss
        self._spool = _Spool(target)
        self._overflowing = self._closed = False
        self._failures = 0
        self._wake = threading.Event()
        self._round_over = threading.Condition()
        threading.Thread(target=self._work, name=name, daemon=True).start()

    def offer(self, alert: Alert) -> None:
        full = self._spool.length >= self._settings.max_queued
        if full:
            message = f"The queue of {self._name} is full (alerts.max_queued), so new alerts are dropped."
            self._on_loss("alert-dropped", "" if self._overflowing else message)
        else:
            self._spool.put(alert)
            if not self._failures:
                self._wake.set()
        self._overflowing = full

    def close(self, deadline: float) -> None:
        with self._round_over:
            self._wake.set()
            self._round_over.wait_for(lambda: not self._spool.count(), deadline - time.monotonic())
        self._closed = True
        self._wake.set()
        if left := self._spool.count():
            message = f"{left} alerts for {self._name} are unsent. The next run with this target sends them."
            self._on_loss("alert-delayed", message)

    def _work(self) -> None:
        while not self._closed:
            self._wake.clear()
            try:
                self._send_all()
                pause = POLL_SECONDS
            except (DeliveryError, InterlockError, OSError) as error:
                pause = self._back_off(error)
            with self._round_over:
                self._round_over.notify_all()
            self._wake.wait(pause)

    def _send_all(self) -> None:
        for alert, remove in self._spool.waiting():
            try:
                if alert is None:
                    raise DeliveryError("its file is damaged", retry=False)
                deliver(alert, self.target, self._settings.timeout)
            except DeliveryError as error:
                if error.retry:
                    raise
                self._on_loss("alert-failed", f"An alert for {self._name} was given up: {error}.")
            remove()
            self._failures = 0
        self._failures = 0
        self._spool.count()

    def _back_off(self, error: Exception) -> float:
        failures = self._failures
        self._failures += 1
        if failures == self._settings.retries:
            reason = error.cause if isinstance(error, InterlockError) else str(error)
            message = f"Alerts for {self._name} are waiting: {reason.rstrip('.')}. They will be retried."
            self._on_loss("alert-delayed", message)
        asked = error.wait if isinstance(error, DeliveryError) else 0
        return min(max(FIRST_BACKOFF * 2.0 ** min(failures, 16), asked), MAX_BACKOFF)


class Alerter:
    def __init__(self, settings: Alerts, on_loss: OnLoss) -> None:
        self._host = socket.gethostname()
        self._senders = [
            _Sender(f"alerts.targets.{index} ({target.type})", target, settings, on_loss)
            for index, target in enumerate(settings.targets)
        ]

    def decided(self, session: str, event: Event, decision: Decision, seconds: float) -> None:
        for finding in decision.findings:
            for sender in self._senders:
                if finding.verdict in sender.target.verdicts and not finding.asked:
                    sender.offer(Alert(datetime.now(UTC), self._host, session, finding))

    def noticed(self, notice: Notice) -> None:
        """Only findings are alerts."""

    def close(self) -> None:
        deadline = time.monotonic() + FLUSH_SECONDS
        for sender in self._senders:
            sender.close(deadline)
