"""One finding, in the form that each kind of alert target takes."""

import html
from datetime import datetime

import msgspec
from msgspec import Struct

from interlock import __version__
from interlock.model.decision import Action, Finding, Verdict
from interlock.model.values import JsonObject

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
