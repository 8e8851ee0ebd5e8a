"""A session as a person may read it: one masked line per event."""

import json

import msgspec
from msgspec import Struct

from interlock.model import events
from interlock.model.decision import Decision
from interlock.model.policy import policy_digest
from interlock.model.values import Json, strings_in
from interlock.replay.judging import Job, Recording, ReplayedFinding, by_event, judge
from interlock.replay.masking import Masker, thorough_masker
from interlock.trace.session import Label, RecordedSession


class TimelineEvent(Struct, frozen=True):
    event: int
    t: float
    type: str
    title: str
    detail: str
    tainted: tuple[str, ...]
    """The kind and name of each secret that was first seen here."""
    findings: tuple[ReplayedFinding, ...]


class SessionTimeline(Struct, frozen=True):
    id: str
    label: Label | None
    file: str
    live: bool
    """The findings are the recorded ones, and not a replay's."""
    moments: list[TimelineEvent]


def _compact(value: Json) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=str)
    except (ValueError, RecursionError):
        return "(too large or too deep to show)"


def _describe_message(event: events.McpMessage) -> tuple[str, str]:
    message, arrow = event.message, "->" if event.to == "server" else "<-"
    method, params = message.get("method"), message.get("params")
    if method == "tools/call" and isinstance(params, dict) and isinstance(params.get("name"), str):
        return f"{arrow} {event.server}/{params['name']}", _compact(params.get("arguments", {}))
    if isinstance(method, str):
        return f"{arrow} {event.server} {method}", "" if params is None else _compact(params)
    if "error" in message:
        return f"{arrow} {event.server} error", _compact(message["error"])
    result = message.get("result")
    blocks = result.get("content") if isinstance(result, dict) else None
    texts = (
        [block.get("text") for block in blocks if isinstance(block, dict)] if isinstance(blocks, list) else []
    )
    return f"{arrow} {event.server} result", "\n".join(strings_in(texts)) or _compact(result)


def _describe_socket(event: events.SocketEvent) -> tuple[str, str]:
    peer = f"{event.host or event.address}:{event.port}"
    if isinstance(event, events.Egress):
        return f"{event.server} sent to {peer}", "(unread)" if event.unread else _readable(event.payload)
    if isinstance(event, events.Connect):
        return f"{event.server} connected to {peer}", "(denied)" if event.denied else event.program
    return f"{event.server} closed {peer}", ""


def _describe_gateway(event: events.Outbound | events.Reply) -> tuple[str, str]:
    peer = f"{event.host}:{event.port}" if event.port else event.host
    shown = "".join(_readable(part) for part in (event.head, event.payload) if part)
    if isinstance(event, events.Reply):
        return f"{peer} replied to {event.server}", shown
    verb = {"lookup": "looked up", "connect": "asked to connect to", "unread": "asked to send unread to"}
    return f"{event.server} {verb.get(event.kind, 'asked to send to')} {peer}", shown


def _readable(payload: bytes) -> str:
    """Binary is only counted: spelling its bytes out would be a form that no mask has seen."""
    try:
        text = payload.decode()
    except UnicodeDecodeError:
        text = "\0"
    return text if "".join(text.split()).isprintable() else f"({len(payload)} bytes of binary data)"


def _describe(event: events.Event) -> tuple[str, str]:
    match event:
        case events.McpMessage():
            return _describe_message(event)
        case events.SocketEvent():
            return _describe_socket(event)
        case events.Outbound() | events.Reply():
            return _describe_gateway(event)
        case events.Withhold() | events.Recalled():
            return "stand-ins " + ("recalled" if isinstance(event, events.Recalled) else "looked for"), ""
        case events.Enclosed():
            return f"{event.server} was enclosed", ""
        case events.SessionStart() | events.PolicyReload():
            title = "session started" if isinstance(event, events.SessionStart) else "policy reloaded"
            return title, f"policy {policy_digest(event.policy)[:19]}, {event.policy.enforcement} mode"
        case events.ServerStart():
            return f"{event.server} started", event.url or " ".join(event.command)
        case events.FileOpen():
            return f"{event.server} opened", event.path + (" (not captured)" if event.content is None else "")
        case events.Credentials():
            return "credentials looked for", ", ".join(
                ("the environment", *(file.path for file in event.files))
            )
        case events.Prompt():
            return f"{event.server} was prompted", " ".join(
                (event.text, *(f"[{file.path}]" for file in event.files))
            )
        case events.Seed():
            title = "was signed in to" if event.signed_in else "shared its secrets"
            return f"{event.server} {title}", f"{len(event.secrets)} in all"
        case events.Shared():
            title = "the scope was forgotten" if event.forget else "heard from the scope"
            return title, f"{len(event.secrets)} secrets and {len(event.entries)} other entries"
        case events.Approval():
            return "approved" if event.granted else "declined", f"event {event.event}"
    fields = msgspec.to_builtins(event)
    fields.pop("t", None)
    return fields.pop("type"), _compact(fields)


def _masked_leaves(value: Json, masker: Masker) -> Json:
    if isinstance(value, dict):
        return {masker.text(key): _masked_leaves(item, masker) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked_leaves(item, masker) for item in value]
    return masker.text(value) if isinstance(value, str) else value


def _masked_description(event: events.Event, masker: Masker) -> tuple[str, str]:
    """Masked as values, then again as the text that joins them, and always before anything is shortened."""
    if isinstance(event, events.McpMessage):
        try:
            event = msgspec.structs.replace(event, message=_masked_leaves(event.message, masker))
        except RecursionError:
            return "message", "(too deep to show)"
    return masker.within(_describe(event))


def timeline_of(session: RecordedSession, job: Job, *, rescore: bool) -> SessionTimeline:
    """A recording shows its live decisions, unless `rescore` asks for those of the job's policy."""
    policy = session.adapt_policy(job.policy) if session.adapt_policy else job.policy
    replayed: list[Decision] = []
    judgement = judge(
        session,
        policy,
        job.seeds,
        own=job.own,
        fingerprint_key=job.fingerprint_key,
        watch=lambda _, one: replayed.append(one),
    )
    masker = thorough_masker(session, policy, judgement.engine)
    live = bool(session.live) and not rescore
    decisions, recording = session.live if live else replayed, Recording(session)
    findings = by_event(recording.annotate(recording.findings if live else judgement.findings))
    moments = [
        TimelineEvent(
            number,
            event.t,
            str(event.__struct_config__.tag),
            *_masked_description(event, masker),
            tuple(masker.text(f"{new.kind} {new.name}".strip()) for new in decision.new_secrets),
            masker.within(findings.get(number, ())),
        )
        for number, (event, decision) in enumerate(zip(session.events, decisions, strict=True), 1)
    ]
    return SessionTimeline(masker.text(session.id), session.label, session.file, live, moments)
