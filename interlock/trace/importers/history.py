"""What every kind of log comes down to: calls and their results, and from those, events."""

from collections import defaultdict, deque
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TypeAlias

from msgspec import Struct

from interlock.model.events import Event, McpMessage, ServerStart
from interlock.model.values import Json, JsonObject
from interlock.trace.session import Label

DEFAULT_SERVER = "tools"
CLAUDE_CODE, CODEX = "claude-code", "codex"
_CLIENTS = (CLAUDE_CODE, CODEX)
_MCP_PREFIX = "mcp__"
_MAX_SECONDS = 10**11
"""A larger Unix time is in milliseconds."""


class Call(Struct, frozen=True):
    id: str
    name: str
    arguments: JsonObject
    server: str = ""
    """If the log names the MCP server apart from the tool."""


class Result(Struct, frozen=True):
    id: str
    result: JsonObject


Step: TypeAlias = Call | Result


class Entry(Struct, frozen=True):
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


class History(Struct, kw_only=True):
    """One conversation."""

    id: str
    format: str
    label: Label | None = None
    client: str = ""
    """The program whose built-in tools these are. It names their server and their profile, as in a hook."""
    entries: list[Entry] = []

    def __repr__(self) -> str:
        return f"History(entries={len(self.entries)})"

    @property
    def calls(self) -> int:
        return sum(isinstance(entry.step, Call) for entry in self.entries)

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
            if isinstance(step, Call):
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

    def _server_and_tool(self, call: Call) -> tuple[str, str]:
        server, tool = call.server, call.name
        if not server and tool.startswith(_MCP_PREFIX):
            server, _, tool = tool.removeprefix(_MCP_PREFIX).partition("__")
        if not server:
            return self.client or DEFAULT_SERVER, call.name
        # An MCP server must not get a client's profile by taking its name.
        return f"{server}-mcp" if server in _CLIENTS else server, tool or call.name
