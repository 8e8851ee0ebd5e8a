"""One finding, in the form that each kind of alert target takes.

Get one alert to one target. A target's address and headers are credentials, so no error quotes them.
"""

import html
import http.client
import json
import os
import urllib.error
import urllib.request
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from interlock import __version__
from interlock.model.decision import Action, Finding, Verdict
from interlock.model.operations import AlertTarget
from interlock.model.values import JsonObject
from interlock.system.addresses import proxy_for
from interlock.system.home import make_private_folder, open_private

OCSF_VERSION = "1.3.0"
MAX_SLACK_SECTION = 3000
MAX_PAGERDUTY_SUMMARY = 1024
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
    }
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


PAGERDUTY_URL = "https://events.pagerduty.com/v2/enqueue"
_REFUSES_THE_ALERT = frozenset({400, 413, 422})
"""Any other failure says something about the target, which may be mended."""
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
