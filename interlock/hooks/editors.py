"""The dialects of Cursor and of Copilot in VS Code, from their published schemas. Neither has been run.

Each renames its input to the fields that Claude Code sends. Both also run the hooks in Claude Code's
settings, with their own events and tools, so `dialect_of` goes by the input and not only by the command.
"""

import contextlib
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from interlock.clients.entries import read_launch, remote_url
from interlock.clients.hook_settings import installed
from interlock.clients.known import cached_value, entries_of, known_clients
from interlock.hooks.dialects import (
    ClaudeCode,
    Codex,
    Dialect,
    Gemini,
    HookEvent,
    Phase,
    as_text,
    in_shape_of,
    patch_arguments,
    permission,
)
from interlock.model.values import Json, JsonObject
from interlock.wire.mcp import codec
from interlock.wire.mcp.messages import list_at, object_at, text_at

_CURSORS_MCP = "MCP:"
_UNNAMED_SERVER = "cursor"
_HAS_SECRETS = "This file holds secrets that the policy keeps from the model, and Cursor cannot redact it."


def _parsed(value: Json) -> Json:
    """For a field that holds JSON as text. Text that is no object or array stays text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with contextlib.suppress(codec.UnreadableError):
            inner, plain = codec.decode(value.encode(errors="replace"), errors="replace")
            return inner if plain else codec.for_inspection(inner)
    return value


def _renamed(payload: JsonObject, names: Mapping[str, str]) -> JsonObject:
    return {new: payload[old] for old, new in names.items() if old in payload} | payload


def _with_patch_read(event: HookEvent) -> JsonObject:
    for patch in event.arguments.values():
        if isinstance(patch, str) and patch.lstrip().startswith("*** Begin Patch"):
            return patch_arguments(patch)
    return event.arguments


class Cursor(Dialect):
    name = "cursor"
    runs_claude_codes_hooks = True
    phases: ClassVar[Mapping[str, Phase]] = {
        "beforeSubmitPrompt": Phase.PROMPT,
        "preToolUse": Phase.BEFORE,
        "beforeShellExecution": Phase.BEFORE,
        "beforeMCPExecution": Phase.BEFORE,
        "beforeReadFile": Phase.READING,
        "beforeTabFileRead": Phase.READING,
        "postToolUse": Phase.AFTER,
        "afterShellExecution": Phase.AFTER,
        "afterMCPExecution": Phase.AFTER,
        "afterFileEdit": Phase.AFTER,
        "postToolUseFailure": Phase.FAILED,
        "stop": Phase.TURN_OVER,
        "sessionEnd": Phase.TURN_OVER,
    }
    _FIELDS: ClassVar[Mapping[str, str]] = {
        "conversation_id": "session_id",
        "generation_id": "turn_id",
        "tool_output": "tool_response",
        "result_json": "tool_response",
        "error_message": "error",
    }

    def read(self, payload: JsonObject) -> HookEvent | None:
        name, common = text_at(payload, "hook_event_name"), _renamed(payload, self._FIELDS)
        common |= {key: _parsed(common[key]) for key in ("tool_input", "tool_response") if key in common}
        common["cwd"] = text_at(payload, "cwd") or next(map(str, list_at(payload, "workspace_roots")), "")
        if name.endswith("ShellExecution") and "command" in payload:
            common |= _as_tool("Shell", payload, ("command",), "output")
        elif name.endswith("FileRead") or name == "beforeReadFile":
            common |= _as_tool("Read", payload, ("file_path",), "content")
        elif name == "afterFileEdit":
            common |= _as_tool("Write", payload, ("file_path", "edits"), "")
        elif name.endswith("MCPExecution") and (tool := text_at(payload, "tool_name")):
            common["tool_name"] = _CURSORS_MCP + tool.removeprefix(_CURSORS_MCP)
            common["mcp_server"] = _server_of(payload, common["cwd"])
        if text_at(common, "tool_name").startswith(_CURSORS_MCP):
            # Its events for MCP have no id, so these calls are told apart by their input.
            common.pop("tool_use_id", None)
            if name == "preToolUse" and _is_hooked("beforeMCPExecution"):
                return None
        if text_at(payload, "failure_type") == "permission_denied":
            return None
        return super().read(common)

    def mcp_tool(self, event: HookEvent) -> tuple[str, str] | None:
        if not event.tool.startswith(_CURSORS_MCP):
            return None
        return text_at(event.mcp, "name") or _UNNAMED_SERVER, event.tool.removeprefix(_CURSORS_MCP)

    def arguments(self, event: HookEvent) -> JsonObject:
        return _with_patch_read(event) if event.tool == "ApplyPatch" else event.arguments

    def cwd(self, event: HookEvent) -> str:
        folder = text_at(event.arguments, "working_directory") or text_at(event.arguments, "cwd")
        is_shell = folder and event.tool == "Shell"
        return os.path.normpath(os.path.join(event.cwd, folder)) if is_shell else event.cwd

    def can_replace(self, event: HookEvent) -> bool:
        is_mcp = event.name == "postToolUse" and event.tool.startswith(_CURSORS_MCP)
        return is_mcp or event.phase is Phase.READING

    def no_objection(self, event: HookEvent | None) -> JsonObject:
        """Cursor takes silence for a failed hook."""
        if event and event.phase is Phase.PROMPT:
            return {"continue": True}
        return {} if event and event.phase not in (Phase.BEFORE, Phase.READING) else {"permission": "allow"}

    def tell_person(self, answer: JsonObject | None, text: str) -> JsonObject | None:
        return {**answer, "user_message": text} if answer and answer.get("permission") == "deny" else None

    def deny(self, reason: str) -> JsonObject:
        return {"permission": "deny", "user_message": reason, "agent_message": reason}

    def ask(self, event: HookEvent, question: str, arguments: JsonObject | None) -> None:
        """Cursor accepts `ask` from `preToolUse`, and runs the tool without asking."""

    def rewrite_input(self, event: HookEvent, arguments: JsonObject) -> JsonObject | None:
        is_as_given = event.name == "preToolUse" and arguments.keys() == event.arguments.keys()
        return {"permission": "allow", "updated_input": arguments} if is_as_given else None

    def withhold_output(self, event: HookEvent, note: str) -> JsonObject:
        if event.phase is Phase.READING:
            return self.deny(note)
        return {"updated_mcp_tool_output": {"content": [{"type": "text", "text": note}]}}

    def rewrite_output(self, event: HookEvent, result: JsonObject) -> JsonObject:
        if event.phase is Phase.READING:
            return self.deny(_HAS_SECRETS)
        output = in_shape_of(event.response, result)
        return {"updated_mcp_tool_output": output if isinstance(output, dict) else result}


def _as_tool(tool: str, payload: JsonObject, inputs: tuple[str, ...], output: str) -> JsonObject:
    arguments = {key: payload[key] for key in inputs if key in payload}
    return {"tool_name": tool, "tool_input": arguments, "tool_response": payload.get(output, "")}


def _is_hooked(event: str) -> bool:
    hooks = known_clients()["cursor"].hooks
    return hooks is not None and any(installed(cached_value(hooks.path), event))


def _server_of(payload: JsonObject, cwd: str) -> JsonObject:
    """Cursor gives a server's URL or its command, which is sometimes only the entry's name."""
    given = text_at(payload, "mcp_server_name") or text_at(payload, "url") or text_at(payload, "command")
    if not given:
        return {}
    for name, entry in entries_of("cursor", Path(cwd) if cwd else None):
        command = " ".join([text_at(entry, "command"), *map(str, list_at(entry, "args"))])
        if given in (name, remote_url(entry), command):
            return {"name": name}
    with contextlib.suppress(ValueError):
        program, *arguments = shlex.split(given)
        if launch := read_launch(entry := {"command": program, "args": arguments}):
            return entry | {"name": launch.name}
    return {"name": text_at(payload, "mcp_server_name") or _UNNAMED_SERVER}


class Copilot(Dialect):
    """VS Code has two runtimes. One reads `hookSpecificOutput`, and the other the same fields at the top."""

    name = "copilot"
    runs_claude_codes_hooks = True
    mcp_separator = "_"
    phases: ClassVar[Mapping[str, Phase]] = {
        "UserPromptSubmit": Phase.PROMPT,
        "PreToolUse": Phase.BEFORE,
        "PostToolUse": Phase.AFTER,
        "PostToolUseFailure": Phase.FAILED,
        "Stop": Phase.TURN_OVER,
        "SessionEnd": Phase.TURN_OVER,
    }
    _FIELDS: ClassVar[Mapping[str, str]] = {
        "hookEventName": "hook_event_name",
        "sessionId": "session_id",
        "tool_result": "tool_response",
    }
    _TEXT = "text_result_for_llm"

    def read(self, payload: JsonObject) -> HookEvent | None:
        return super().read(_renamed(payload, self._FIELDS))

    def arguments(self, event: HookEvent) -> JsonObject:
        return _with_patch_read(event) if event.tool in ("apply_patch", "Edit") else event.arguments

    def result(self, event: HookEvent) -> JsonObject:
        if text := text_at(event.response, self._TEXT):
            return {"content": [{"type": "text", "text": text}]}
        return super().result(event)

    def can_replace(self, event: HookEvent) -> bool:
        """The runtime that sends `tool_response` can only add to it."""
        return self._TEXT in object_at(event.response)

    def deny(self, reason: str) -> JsonObject:
        return self._decision("deny", reason)

    def ask(self, event: HookEvent, question: str, arguments: JsonObject | None) -> JsonObject | None:
        if arguments is not None and arguments.keys() != event.arguments.keys():
            return None
        return self._decision("ask", question, arguments)

    def rewrite_input(self, event: HookEvent, arguments: JsonObject) -> JsonObject | None:
        return self.ask(event, "Interlock put secrets back in place of their stand-ins.", arguments)

    def withhold_output(self, event: HookEvent, note: str) -> JsonObject:
        return {"modifiedResult": {"resultType": "success", "textResultForLlm": note}}

    def rewrite_output(self, event: HookEvent, result: JsonObject) -> JsonObject:
        return self.withhold_output(event, as_text(result))

    def _decision(self, decision: str, reason: str, arguments: JsonObject | None = None) -> JsonObject:
        flat: JsonObject = {"permissionDecision": decision, "permissionDecisionReason": reason}
        return (
            permission(decision, reason, arguments)
            | flat
            | ({} if arguments is None else {"modifiedArgs": arguments})
        )


DIALECTS = {each.name: each for each in (ClaudeCode(), Codex(), Gemini(), Cursor(), Copilot())}


def dialect_of(client: str, payload: JsonObject) -> Dialect:
    """`client` is as the command line names it."""
    if client == "claude-code":
        if "cursor_version" in payload or text_at(payload, "hook_event_name") in Cursor.phases:
            return DIALECTS["cursor"]
        if "timestamp" in payload and "permission_mode" not in payload:
            return DIALECTS["copilot"]
    return DIALECTS[client]
