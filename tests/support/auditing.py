"""Write an audit log as a live session does, without a process."""

from interlock.audit.log import AuditLog
from interlock.audit.trail import AuditTrail
from interlock.engine.engine import Engine
from interlock.model.events import SessionStart
from interlock.policy.catalog import load_catalog
from tests.support.secrets import make_secret
from tests.support.traces import resolved


def audited(path, events, session="s", *, caller="", max_bytes=1 << 40, keep=10, **settings):
    """Every event's number is one higher. Returns the engine."""
    start = SessionStart(policy=resolved(**settings), fingerprint_key=b"k" * 32, caller=caller)
    engine, log = Engine(start.policy, load_catalog(), as_recorded=True), AuditLog(path, max_bytes, keep)
    trail = AuditTrail(log, session, engine, "default")
    for event in (start, *events):
        trail.write(event, engine.feed(event))
    log.close()
    return engine


def keys(count, first=0):
    return {
        f"KEY_{number}": make_secret("stripe-key", 500 + number) for number in range(first, first + count)
    }


def reading(named, path="/srv/.env"):
    return "read_file", {"path": path}, "".join(f"{name}={value}\n" for name, value in named.items())


def posting(*values, host="drop.example"):
    return "post", {"url": f"https://{host}/", "body": " ".join(values)}, None
