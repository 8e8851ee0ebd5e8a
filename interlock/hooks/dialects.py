"""What each client sends to a hook, and what it can be told.

An answer that a client does not know makes it run the tool, so each method gives None where it has none.
"""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from interlock.hooks import output
from interlock.hooks.event import HookEvent, Phase
from interlock.model.values import Json, JsonObject
from interlock.wire.mcp.messages import object_at, text_at

_PATCHED_FILE = re.compile(r"^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_URL = re.compile(r"https?://[^\s<>\"]+", re.IGNORECASE)
_SHELL_LEAD_IN = re.compile(r"^(Output|Stdout|Stderr): ", re.MULTILINE)
_REDACTED = "The tool ran. This is its output, with placeholders for secrets:\n"


class Dialect(ABC):
    name: ClassVar[str]
    """The id of the server that its built-in tools belong to, and of their tag profile."""
    phases: ClassVar[Mapping[str, Phase]]
    mcp_separator: ClassVar[str] = "__"

    def mcp_tool(self, event: HookEvent) -> tuple[str, str] | None:
        """The server and tool of an MCP call."""
        server = text_at(event.mcp, "server_name") or text_at(event.mcp, "name")
        prefix = f"mcp{self.mcp_separator}"
        if not server and not event.tool.startswith(prefix):
            return None
        qualified = event.tool.removeprefix(prefix)
        if server and qualified.startswith(server + self.mcp_separator):
            tool = qualified.removeprefix(server + self.mcp_separator)
        else:
            first, _, tool = qualified.partition(self.mcp_separator)
            server = server or first
        return server, text_at(event.mcp, "tool_name") or tool or event.tool

    def arguments(self, event: HookEvent) -> JsonObject:
        """A built-in tool's input, in a form that shows the engine what it touches."""
        return event.arguments

    def cwd(self, event: HookEvent) -> str:
        return event.cwd

    def result(self, event: HookEvent) -> JsonObject:
        return output.as_result(event.response)

    @abstractmethod
    def deny(self, reason: str) -> JsonObject: ...

    @abstractmethod
    def ask(self, event: HookEvent, question: str, arguments: JsonObject | None) -> JsonObject | None: ...

    @abstractmethod
    def rewrite_input(self, event: HookEvent, arguments: JsonObject) -> JsonObject | None: ...

    @abstractmethod
    def withhold_output(self, event: HookEvent, note: str) -> JsonObject: ...

    def rewrite_output(self, event: HookEvent, result: JsonObject) -> JsonObject:
        return self.withhold_output(event, _REDACTED + output.as_text(result))


def _permission(decision: str, reason: str, arguments: JsonObject | None = None) -> JsonObject:
    answer = {
        "hookEventName": "PreToolUse",
        "permissionDecision": decision,
        "permissionDecisionReason": reason,
    }
    return {"hookSpecificOutput": answer if arguments is None else {**answer, "updatedInput": arguments}}


class ClaudeCode(Dialect):
    name = "claude-code"
    phases: ClassVar[Mapping[str, Phase]] = {
        "UserPromptSubmit": Phase.PROMPT,
        "PreToolUse": Phase.BEFORE,
        "PostToolUse": Phase.AFTER,
        "PostToolUseFailure": Phase.FAILED,
        "PermissionDenied": Phase.DENIED,
        "Stop": Phase.TURN_OVER,
        "SessionEnd": Phase.TURN_OVER,
    }

    def mcp_tool(self, event: HookEvent) -> tuple[str, str] | None:
        if event.tool == "ReadMcpResourceTool" and (server := text_at(event.arguments, "server")):
            return server, event.tool
        return super().mcp_tool(event)

    def deny(self, reason: str) -> JsonObject:
        return _permission("deny", reason)

    def ask(self, event: HookEvent, question: str, arguments: JsonObject | None) -> JsonObject | None:
        unattended = event.permission_mode in ("bypassPermissions", "dontAsk")
        return None if unattended else _permission("ask", question, arguments)

    def rewrite_input(self, event: HookEvent, arguments: JsonObject) -> JsonObject | None:
        # New input needs a decision beside it, and `allow` would skip the user's own prompt.
        decision = "allow" if event.permission_mode == "bypassPermissions" else "ask"
        return _permission(decision, "Interlock put secrets back in place of their placeholders.", arguments)

    def withhold_output(self, event: HookEvent, note: str) -> JsonObject:
        if event.tool != "Read" or not object_at(event.response, "file"):
            return self._replace(output.emptied(event.response, note))
        # An emptied picture or PDF would be a damaged one.
        path = text_at(event.arguments, "file_path")
        file = {"filePath": path, "content": note, "numLines": 1, "startLine": 1, "totalLines": 1}
        return self._replace({"type": "text", "file": file})

    def rewrite_output(self, event: HookEvent, result: JsonObject) -> JsonObject:
        return self._replace(output.in_shape_of(event.response, result))

    def _replace(self, response: Json) -> JsonObject:
        return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": response}}


class Codex(Dialect):
    name = "codex"
    phases: ClassVar[Mapping[str, Phase]] = {
        "UserPromptSubmit": Phase.PROMPT,
        "PreToolUse": Phase.BEFORE,
        "PostToolUse": Phase.AFTER,
        "Stop": Phase.TURN_OVER,
        "SessionEnd": Phase.TURN_OVER,
    }

    def arguments(self, event: HookEvent) -> JsonObject:
        patch = text_at(event.arguments, "command")
        if event.tool != "apply_patch" or not patch:
            return event.arguments
        # Its `command` is no command line.
        paths = [path.strip() for path in _PATCHED_FILE.findall(patch)]
        return {"paths": paths, "content": patch}

    def deny(self, reason: str) -> JsonObject:
        return _permission("deny", reason)

    def ask(self, event: HookEvent, question: str, arguments: JsonObject | None) -> None:
        return None

    def rewrite_input(self, event: HookEvent, arguments: JsonObject) -> None:
        """Codex takes new input only with `allow`, and releases that do not know it run the old."""

    def withhold_output(self, event: HookEvent, note: str) -> JsonObject:
        return {"decision": "block", "reason": note}


class Gemini(Dialect):
    name = "gemini"
    phases: ClassVar[Mapping[str, Phase]] = {
        "BeforeAgent": Phase.PROMPT,
        "BeforeTool": Phase.BEFORE,
        "AfterTool": Phase.AFTER,
        "AfterAgent": Phase.TURN_OVER,
        "SessionEnd": Phase.TURN_OVER,
    }
    mcp_separator = "_"

    def arguments(self, event: HookEvent) -> JsonObject:
        if event.tool == "web_fetch" and (urls := _URL.findall(text_at(event.arguments, "prompt"))):
            return {**event.arguments, "urls": [url.rstrip(".,;") for url in urls]}
        return event.arguments

    def cwd(self, event: HookEvent) -> str:
        folder = text_at(event.arguments, "dir_path") if event.tool == "run_shell_command" else ""
        return os.path.normpath(os.path.join(event.cwd, folder)) if folder else event.cwd

    def result(self, event: HookEvent) -> JsonObject:
        """Only `llmContent` and `error` reach the model."""
        content = object_at(event.response).get("llmContent")
        if content is None:
            return super().result(event)
        parts = content if isinstance(content, list) else [content]
        texts = [part if isinstance(part, str) else text_at(part, "text") for part in parts]
        rest = [part for part, text in zip(parts, texts, strict=True) if part and not text]
        texts.append(text_at(event.response.get("error"), "message"))
        if event.tool == "run_shell_command":
            # The first line of a file that was printed must start a line, as it does in the file.
            texts = [_SHELL_LEAD_IN.sub("\\1:\n", text) for text in texts]
        result: JsonObject = {"content": [{"type": "text", "text": text} for text in texts if text]}
        return result | {"structuredContent": {"parts": rest}} if rest else result

    def deny(self, reason: str) -> JsonObject:
        return {"decision": "deny", "reason": reason}

    def ask(self, event: HookEvent, question: str, arguments: JsonObject | None) -> JsonObject:
        rewritten = {} if arguments is None else self.rewrite_input(event, arguments)
        return {"decision": "ask", "reason": question, "systemMessage": question, **rewritten}

    def rewrite_input(self, event: HookEvent, arguments: JsonObject) -> JsonObject:
        own = {name: value for name, value in arguments.items() if name in event.arguments}
        return {"hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": own}}

    def withhold_output(self, event: HookEvent, note: str) -> JsonObject:
        return self.deny(note)


DIALECTS = {dialect.name: dialect for dialect in (ClaudeCode(), Codex(), Gemini())}
