"""A bounded queue and a thread for each target, so that a slow one delays neither calls nor other targets."""

import queue
import socket
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TypeAlias

from interlock.model.decision import Decision, Notice
from interlock.model.errors import InterlockError
from interlock.model.events import Event
from interlock.model.operations import Alerts, AlertTarget
from interlock.telemetry.delivery import DeliveryError, deliver
from interlock.telemetry.payloads import Alert

FIRST_BACKOFF = 0.5
MAX_BACKOFF = 60.0
FLUSH_SECONDS = 3.0

OnLoss: TypeAlias = Callable[[str, str], None]
"""Takes the kind of loss, and a message that is empty when the operator has just been told the same."""


class _Courier:
    def __init__(self, name: str, target: AlertTarget, settings: Alerts, on_loss: OnLoss) -> None:
        self.target = target
        self._name = name
        self._settings = settings
        self._on_loss = on_loss
        self._queue: queue.Queue[Alert] = queue.Queue(settings.max_queued)
        self._overflowing = False
        threading.Thread(target=self._work, name=name, daemon=True).start()

    def offer(self, alert: Alert) -> None:
        try:
            self._queue.put_nowait(alert)
        except queue.Full:
            message = f"The queue of {self._name} is full (alerts.max_queued), so new alerts are dropped."
            self._on_loss("alert-dropped", "" if self._overflowing else message)
            self._overflowing = True

    def flush(self, deadline: float) -> None:
        with self._queue.all_tasks_done:
            self._queue.all_tasks_done.wait_for(
                lambda: not self._queue.unfinished_tasks, deadline - time.monotonic()
            )
            left = self._queue.unfinished_tasks
        if left:
            self._on_loss("alert-dropped", f"{left} alerts for {self._name} were still unsent at exit.")

    def _work(self) -> None:
        while True:
            if self._queue.empty():
                self._overflowing = False
            alert = self._queue.get()
            if reason := self._send(alert):
                self._on_loss("alert-failed", f"An alert for {self._name} was given up: {reason}.")
            self._queue.task_done()

    def _send(self, alert: Alert) -> str:
        backoff, retries = FIRST_BACKOFF, self._settings.retries
        while True:
            try:
                deliver(alert, self.target, self._settings.timeout)
            except InterlockError as error:
                return error.cause.rstrip(".")
            except DeliveryError as error:
                if not (error.retry and retries):
                    return str(error)
                time.sleep(min(max(backoff, error.wait), MAX_BACKOFF))
                backoff, retries = backoff * 2, retries - 1
            else:
                return ""


class Alerter:
    def __init__(self, settings: Alerts, on_loss: OnLoss) -> None:
        self._host = socket.gethostname()
        self._couriers = [
            _Courier(f"alerts.targets.{index} ({target.type})", target, settings, on_loss)
            for index, target in enumerate(settings.targets)
        ]

    def decided(self, session: str, event: Event, decision: Decision, seconds: float) -> None:
        for finding in decision.findings:
            for courier in self._couriers:
                if finding.verdict in courier.target.verdicts and not finding.asked:
                    courier.offer(Alert(datetime.now(UTC), self._host, session, finding))

    def noticed(self, notice: Notice) -> None:
        """Only findings are alerts."""

    def close(self) -> None:
        deadline = time.monotonic() + FLUSH_SECONDS
        for courier in self._couriers:
            courier.flush(deadline)
