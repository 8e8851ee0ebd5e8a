"""A client's hook event, in terms common to all of them."""

import hashlib
import json
from collections.abc import Mapping
from enum import Enum, auto

from msgspec import Struct

from interlock.model.values import Json, JsonObject
from interlock.system.text import detect_encoding
from interlock.wire.mcp import codec
from interlock.wire.mcp.messages import object_at, text_at

MAX_ID_LENGTH = 256


class Phase(Enum):
    PROMPT = auto()
    BEFORE = auto()
    AFTER = auto()
    FAILED = auto()
    DENIED = auto()
    TURN_OVER = auto()


class HookEvent(Struct, frozen=True):
    phase: Phase
    session: str
    agent: str
    """A subagent's id, or empty."""
    turn: str
    call_id: str
    cwd: str
    tool: str
    arguments: JsonObject
    response: Json
    permission_mode: str
    mcp: JsonObject
    """What the client says of the MCP server whose tool this is."""
    prompt: str

    def __repr__(self) -> str:
        return f"HookEvent({self.phase.name})"


def digest(value: Json) -> str:
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=12).hexdigest()


def read_event(data: bytes, phases: Mapping[str, Phase]) -> HookEvent | None:
    """None for an event of no interest. Raises UnreadableError, whose text quotes none of `data`."""
    payload = _decode(data)
    name, tool = text_at(payload, "hook_event_name"), text_at(payload, "tool_name")
    phase = phases.get(name)
    if not name:
        raise codec.UnreadableError("it has no hook_event_name")
    if phase is None:
        if tool and name != "PermissionRequest":
            raise codec.UnreadableError("this client has no tool event of that name")
        return None
    needed = {Phase.BEFORE: "tool_input", Phase.AFTER: "tool_response", Phase.FAILED: "error"}.get(phase)
    if needed and not (tool and needed in payload):
        raise codec.UnreadableError(f"it needs tool_name and {needed}")
    if phase is Phase.PROMPT and not isinstance(payload.get("prompt"), str):
        raise codec.UnreadableError("it needs a prompt")
    arguments = payload.get("tool_input")
    if not isinstance(arguments, dict):
        arguments = {} if arguments is None else {"input": arguments}
    return HookEvent(
        phase=phase,
        session=text_at(payload, "session_id")[:MAX_ID_LENGTH],
        agent=text_at(payload, "agent_id")[:MAX_ID_LENGTH],
        turn=(text_at(payload, "prompt_id") or text_at(payload, "turn_id"))[:MAX_ID_LENGTH],
        call_id=text_at(payload, "tool_use_id")[:MAX_ID_LENGTH] or digest([tool, arguments]),
        cwd=text_at(payload, "cwd"),
        tool=tool,
        arguments=arguments,
        response=payload.get("error" if phase is Phase.FAILED else "tool_response"),
        permission_mode=text_at(payload, "permission_mode"),
        mcp=object_at(payload, "mcp_context") or object_at(payload, "mcp_server"),
        prompt=text_at(payload, "prompt"),
    )


def _decode(data: bytes) -> JsonObject:
    if (encoding := detect_encoding(data[:4])) != "utf-8":
        data = data.decode(encoding, "replace").encode()
    payload, plain = codec.decode(data, errors="replace")
    if not isinstance(payload, dict):
        raise codec.UnreadableError("it is not a JSON object")
    return payload if plain else dict(codec.for_inspection(payload))
