"""What every kind of log comes down to: calls and results in MCP's shapes, and from those, a trace."""

from collections import defaultdict, deque
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TypeAlias

from msgspec import Struct
from nacl.public import PublicKey

from interlock.model.decision import Decision
from interlock.model.events import Event, McpMessage, ServerStart
from interlock.model.values import Json, JsonObject, utf8
from interlock.trace.format import header_line, json_line, parse_json
from interlock.trace.importers.documents import text_at
from interlock.trace.sealing import Sealer
from interlock.trace.session import Label

_TEXT_TYPES = ("text", "input_text", "output_text")
DEFAULT_SERVER = "tools"
CLAUDE_CODE, CODEX = "claude-code", "codex"
_CLIENTS = (CLAUDE_CODE, CODEX)
_MCP_PREFIX = "mcp__"
_MAX_SECONDS = 10**11
"""A larger Unix time is in milliseconds."""


def as_arguments(value: Json) -> JsonObject:
    """Arguments that are no JSON object are kept whole, since a model may leak in those too."""
    if isinstance(value, str) and value.strip():
        try:
            value = parse_json(utf8(value))
        except (ValueError, RecursionError):
            return {"input": value}
    if isinstance(value, dict):
        return value
    return {} if value in (None, "") else {"input": value}


def _block(part: Json) -> JsonObject:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if text_at(part, "type") in _TEXT_TYPES and isinstance(part.get("text"), str):
        return {"type": "text", "text": part["text"]}
    data, media_type = text_at(part, "source", "data"), text_at(part, "source", "media_type")
    if data and text_at(part, "source", "type") == "text":
        return {"type": "text", "text": data}
    if data and part.get("type") == "image":
        return {"type": "image", "data": data, "mimeType": media_type}
    if data:
        return {"type": "resource", "resource": {"uri": "", "mimeType": media_type, "blob": data}}
    return {"type": "text", "text": json_line(part).decode().rstrip()}


def as_result(output: Json, *, failed: bool = False) -> JsonObject:
    result: JsonObject
    if isinstance(output, dict):
        result = {"content": [], "structuredContent": output}
    else:
        parts = output if isinstance(output, list) else [] if output is None else [output]
        result = {"content": list(map(_block, parts))}
    return result | {"isError": True} if failed else result


class LoggedCall(Struct, frozen=True):
    id: str
    name: str
    arguments: JsonObject
    server: str = ""
    """If the log names the MCP server apart from the tool."""


class LoggedResult(Struct, frozen=True):
    id: str
    result: JsonObject


Step: TypeAlias = LoggedCall | LoggedResult


class LoggedStep(Struct, frozen=True):
    step: Step
    time: float | None = None
    cwd: str = ""


def parse_time(value: Json) -> float | None:
    """ISO 8601, or Unix seconds or milliseconds."""
    if type(value) in (int, float) and 0 < value < _MAX_SECONDS * 1000:
        return float(value if value < _MAX_SECONDS else value / 1000)
    try:
        moment = datetime.fromisoformat(value)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (TypeError, ValueError, OverflowError):
        return None


class Transcript(Struct, kw_only=True):
    """One conversation."""

    id: str
    format: str
    label: Label | None = None
    client: str = ""
    """The program whose built-in tools these are. It names their server and their profile, as in a hook."""
    entries: list[LoggedStep] = []

    def __repr__(self) -> str:
        return f"Transcript(entries={len(self.entries)})"

    @property
    def calls(self) -> int:
        return sum(isinstance(entry.step, LoggedCall) for entry in self.entries)

    @property
    def started_at(self) -> float | None:
        return min((entry.time for entry in self.entries if entry.time is not None), default=None)

    def events(self) -> Iterator[Event]:
        """Without times in the log, steps are a millisecond apart, so that no leg runs out between them."""
        if self.client:
            yield ServerStart(server=self.client, profile=self.client)
        start, t = self.started_at or 0.0, 0.0
        open_calls: defaultdict[str, deque[tuple[int, str]]] = defaultdict(deque)
        number = 0
        for entry in self.entries:
            step = entry.step
            t = round(t + 0.001 if entry.time is None else max(t, entry.time - start), 3)
            if isinstance(step, LoggedCall):
                number += 1
                server, tool = self._server_and_tool(step)
                open_calls[step.id].append((number, server))
                params = {"name": tool, "arguments": step.arguments}
                message = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
                yield McpMessage(t=t, server=server, to="server", message=message, cwd=entry.cwd)
            else:
                # A result whose call is gone may still hold a secret.
                waiting = open_calls[step.id]
                answered, server = waiting.popleft() if waiting else (0, self.client or DEFAULT_SERVER)
                message = {"jsonrpc": "2.0", "id": answered, "result": step.result}
                yield McpMessage(t=t, server=server, to="client", message=message)

    def _server_and_tool(self, call: LoggedCall) -> tuple[str, str]:
        server, tool = call.server, call.name
        if not server and tool.startswith(_MCP_PREFIX):
            server, _, tool = tool.removeprefix(_MCP_PREFIX).partition("__")
        if not server:
            return self.client or DEFAULT_SERVER, call.name
        # An MCP server must not get a client's profile by taking its name.
        return f"{server}-mcp" if server in _CLIENTS else server, tool or call.name


def trace_lines(history: Transcript, session_id: str, seal_to: PublicKey | None) -> Iterator[bytes]:
    sealer = Sealer(seal_to) if seal_to else None
    yield header_line(
        session_id,
        label=history.label,
        imported=history.format,
        started_at=history.started_at,
        sealed=sealer and sealer.envelope,
    )
    for number, event in enumerate(history.events(), 1):
        # Nothing judged these events when they happened, so the decision in each seal is blank.
        yield json_line(sealer.seal(event, Decision(number)) if sealer else event)
    if sealer:
        yield json_line(sealer.end())
