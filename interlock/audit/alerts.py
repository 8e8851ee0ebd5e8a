"""Get every alert to its targets, through outages and crashes.

An alert is a file in its target's spool from before the agent hears of the finding until the target has
taken it. Each target has a thread, so a slow one delays neither calls nor other targets. Any process with
the same target sends what an earlier one left. A crash just after a delivery repeats it, under the same id.

A target's address and headers are credentials, so no error quotes them.
"""

import fcntl
import hashlib
import html
import http.client
import json
import os
import socket
import threading
import time
import urllib.error
import urllib.request
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from interlock import __version__
from interlock.model.decision import Action, Decision, Finding, Notice, Verdict
from interlock.model.errors import InterlockError
from interlock.model.events import Event
from interlock.model.operations import Alerts, AlertTarget
from interlock.model.values import JsonObject
from interlock.system.addresses import proxy_for
from interlock.system.home import home, local_key, make_private_folder, open_private, write_private

FIRST_BACKOFF = 0.5
MAX_BACKOFF = 60.0
POLL_SECONDS = 2.0
FLUSH_SECONDS = 3.0

OnLoss: TypeAlias = Callable[[str, str], None]
"""Takes the kind of trouble, and a message that is empty when the operator has just been told the same."""

PAGERDUTY_URL = "https://events.pagerduty.com/v2/enqueue"
_REFUSES_THE_ALERT = frozenset({400, 413, 422})
"""Any other failure says something about the target, which may be mended."""
OCSF_VERSION = "1.3.0"
MAX_SLACK_SECTION = 3000
MAX_PAGERDUTY_SUMMARY = 1024
MAX_LISTED_SECRETS = 100
"""Of one call. The message counts them all, and the audit log names them all."""
_OCSF_FINDINGS, _OCSF_DETECTION_FINDING, _OCSF_CREATE, _OCSF_NEW = 2, 2004, 1, 1
# (PagerDuty's name, OCSF's id)
_SEVERITY = {
    Verdict.EXFIL: ("critical", 5),
    Verdict.VIOLATION: ("error", 4),
    Verdict.INJECTION: ("warning", 3),
    Verdict.SUSPICIOUS: ("warning", 3),
    Verdict.UNCHECKED: ("info", 2),
}
# (OCSF's action_id, and its disposition_id)
_OCSF_OUTCOME = {
    Action.PREVENTED: (2, 2),
    Action.QUARANTINED: (2, 3),
    Action.CONTAINED_BY_KILL: (99, 99),
    Action.ALLOWED_MONITOR: (1, 15),
    Action.DETECTED_ONLY: (1, 15),
}


class Alert(Struct, frozen=True):
    time: datetime
    host: str
    session: str
    finding: Finding
    caller: str = ""

    @property
    def id(self) -> str:
        """The same on every retry, so that a receiver can drop repeats."""
        return f"{self.session}/{self.finding.event}/{self.finding.verdict}"

    @property
    def title(self) -> str:
        return f"Interlock: {self.finding.verdict} {self.finding.action}"


def webhook(alert: Alert) -> JsonObject:
    return {
        "interlock_alert": 1,
        "id": alert.id,
        **msgspec.to_builtins(alert),
        "confidence": alert.finding.confidence,
    }


def slack(alert: Alert) -> JsonObject:
    """Plain-text blocks, so that nothing an attacker wrote becomes a link or a mention."""
    finding = alert.finding
    facts = {
        "Host": alert.host,
        "Session": alert.session,
        "Tool": f"{finding.server}/{finding.tool}",
        "Rule": finding.rule,
    } | ({"Caller": alert.caller} if alert.caller else {})
    details = "\n".join(f"{name}: {value}" for name, value in facts.items())

    def plain(text: str) -> JsonObject:
        return {
            "type": "plain_text",
            "text": html.escape(text, quote=False)[:MAX_SLACK_SECTION],
            "emoji": False,
        }

    return {
        "text": alert.title,
        "blocks": [
            {"type": "header", "text": plain(alert.title)},
            {"type": "section", "text": plain(finding.message)},
            {"type": "section", "text": plain(details)},
        ],
    }


def pagerduty(alert: Alert, routing_key: str) -> JsonObject:
    finding = alert.finding
    return {
        "routing_key": routing_key,
        "event_action": "trigger",
        "dedup_key": alert.id[-255:],
        "payload": {
            "summary": f"{alert.title}. {finding.message}"[:MAX_PAGERDUTY_SUMMARY],
            "source": alert.host,
            "severity": _SEVERITY[finding.verdict][0],
            "timestamp": alert.time.isoformat(),
            "component": finding.server,
            "class": finding.rule,
            "custom_details": webhook(alert),
        },
    }


def ocsf(alert: Alert) -> JsonObject:
    finding = alert.finding
    action_id, disposition_id = _OCSF_OUTCOME[finding.action]
    named = (
        {"action": finding.action, "disposition": finding.action}
        if finding.action is Action.CONTAINED_BY_KILL
        else {}
    )
    confidence = {"confidence_score": round(finding.confidence * 100)} if finding.confidence else {}
    return {
        "category_uid": _OCSF_FINDINGS,
        "class_uid": _OCSF_DETECTION_FINDING,
        "activity_id": _OCSF_CREATE,
        "type_uid": _OCSF_DETECTION_FINDING * 100 + _OCSF_CREATE,
        "status_id": _OCSF_NEW,
        "severity_id": _SEVERITY[finding.verdict][1],
        "time": round(alert.time.timestamp() * 1000),
        "message": finding.message,
        "action_id": action_id,
        "disposition_id": disposition_id,
        "metadata": {
            "version": OCSF_VERSION,
            "profiles": ["security_control"],
            "correlation_uid": alert.session,
            "product": {"name": "Interlock", "vendor_name": "Interlock", "version": __version__},
        },
        "finding_info": {
            "uid": alert.id,
            "title": alert.title,
            "types": [finding.verdict],
            "analytic": {"name": finding.rule, "type_id": 1},
        },
        "unmapped": webhook(alert),
        **named,
        **confidence,
    }


_PAYLOADS = {"webhook": webhook, "slack": slack, "ocsf": ocsf}


class DeliveryError(Exception):
    def __init__(self, reason: str, *, retry: bool = True, wait: float = 0) -> None:
        super().__init__(reason)
        self.retry = retry
        self.wait = wait


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the configured headers to an address that nobody configured."""

    def redirect_request(self, *args: object, **kwargs: object) -> None:
        return None


def deliver(alert: Alert, target: AlertTarget, timeout: float) -> None:
    if target.type == "pagerduty":
        payload = pagerduty(alert, target.routing_key)
    else:
        payload = _PAYLOADS[target.type](alert)
    body = json.dumps(payload, ensure_ascii=False).encode("utf-8", "replace")
    if target.path:
        _append(Path(target.path), body)
    else:
        _post(
            target.url or (PAGERDUTY_URL if target.type == "pagerduty" else ""), target.headers, body, timeout
        )


def _append(path: Path, body: bytes) -> None:
    try:
        make_private_folder(path.parent)
        with os.fdopen(open_private(path, os.O_WRONLY | os.O_APPEND), "wb") as file:
            file.write(body + b"\n")
    except OSError as error:
        raise DeliveryError(f"cannot write {path} ({error.strerror})") from None


def _post(url: str, headers: dict[str, str], body: bytes, timeout: float) -> None:
    own_headers = {"Content-Type": "application/json", "User-Agent": f"interlock/{__version__}"}
    try:
        request = urllib.request.Request(url, body, own_headers | headers, method="POST")
        proxies = urllib.request.ProxyHandler(None if proxy_for(url) else {})
        urllib.request.build_opener(_NoRedirects, proxies).open(request, timeout=timeout).close()
    except urllib.error.HTTPError as error:
        with error:
            wait = error.headers.get("Retry-After", "")
        raise DeliveryError(
            f"it answered with status {error.code}",
            retry=error.code not in _REFUSES_THE_ALERT,
            wait=int(wait) if wait.isdecimal() and len(wait) < 9 else 0,
        ) from None
    except (ValueError, http.client.InvalidURL):
        raise DeliveryError("its url or a header is malformed") from None
    except (OSError, http.client.HTTPException):
        raise DeliveryError("it could not be reached") from None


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

    def decided(
        self, session: str, event: Event, decision: Decision, seconds: float, caller: str = ""
    ) -> None:
        for finding in decision.findings:
            listed = replace(finding, others=finding.others[:MAX_LISTED_SECRETS])
            for sender in self._senders:
                if finding.verdict in sender.target.verdicts and not finding.asked:
                    sender.offer(Alert(datetime.now(UTC), self._host, session, listed, caller))

    def noticed(self, notice: Notice) -> None:
        """Only findings are alerts."""

    def close(self) -> None:
        deadline = time.monotonic() + FLUSH_SECONDS
        for sender in self._senders:
            sender.close(deadline)
