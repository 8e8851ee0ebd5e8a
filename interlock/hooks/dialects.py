"""What each client sends to a hook, and what it can be told.

A `Dialect` puts its client's input in common terms, and words the answer. An answer that a
client does not know makes it run the tool, so each method gives None where the client has none.
"""

import hashlib
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from enum import Enum, auto
from typing import ClassVar

from msgspec import Struct

from interlock.model.values import Json, JsonObject
from interlock.wire.mcp import codec
from interlock.wire.mcp.messages import list_at, object_at, replaced, text_at

MAX_ID_LENGTH = 256
_PATCHED_FILE = re.compile(r"^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_URL = re.compile(r"https?://[^\s<>\"]+", re.IGNORECASE)
_SHELL_LEAD_IN = re.compile(r"^(Output|Stdout|Stderr): ", re.MULTILINE)
_HOW_TO_EDIT = (
    "Interlock shows stand-ins, marked STANDIN0 or 00facade, in place of the secrets in this output. Use "
    "them as if they were real, and they are swapped back. But Edit looks for old_string in the real file, "
    "so keep stand-ins out of old_string: match the name beside one, or use Write or sed to change its line."
)
"""Claude Code checks an Edit against the file before it calls any hook, so that one cannot be swapped."""
_REDACTED = "The tool ran. This is its output, with stand-ins for secrets:\n"
# Where the tools of Claude Code and Codex keep text, as opposed to facts about it.
_TEXT_FIELDS = (
    ("file", "content"),
    ("stdout",),
    ("stderr",),
    ("content",),
    ("result",),
    ("output",),
    ("originalFile",),
)
_ENUM_FIELDS = frozenset({"type", "mode", "status", "kind", "action", "cell_type", "edit_mode"})
MAX_ENUM_LENGTH = 24


class Phase(Enum):
    PROMPT = auto()
    BEFORE = auto()
    READING = auto()
    """Both at once: a file has been read, and the model has not seen it yet."""
    AFTER = auto()
    FAILED = auto()
    DENIED = auto()
    TURN_OVER = auto()


_NEEDED = {
    Phase.BEFORE: "tool_input",
    Phase.READING: "tool_response",
    Phase.AFTER: "tool_response",
    Phase.FAILED: "error",
}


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
    attached: tuple[str, ...]
    """The paths of files that go with the prompt."""
    name: str
    """As the client calls the event."""

    def __repr__(self) -> str:
        return f"HookEvent({self.phase.name})"


def digest(value: Json) -> str:
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=12).hexdigest()


def _read_event(payload: JsonObject, phases: Mapping[str, Phase]) -> HookEvent | None:
    name, tool = text_at(payload, "hook_event_name"), text_at(payload, "tool_name")
    phase = phases.get(name)
    if not name:
        raise codec.UnreadableError("it has no hook_event_name")
    if phase is None:
        if tool and name != "PermissionRequest":
            raise codec.UnreadableError("this client has no tool event of that name")
        return None
    needed = _NEEDED.get(phase)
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
        attached=tuple(
            filter(None, (text_at(each, "file_path") for each in list_at(payload, "attachments")))
        ),
        name=name,
    )


def decode(data: bytes) -> JsonObject:
    if (encoding := json.detect_encoding(data[:4])) != "utf-8":
        data = data.decode(encoding, "replace").encode()
    payload, plain = codec.decode(data, errors="replace")
    if not isinstance(payload, dict):
        raise codec.UnreadableError("it is not a JSON object")
    return payload if plain else dict(codec.for_inspection(payload))


class Dialect(ABC):
    name: ClassVar[str]
    """The id of the server that its built-in tools belong to, and of their tag profile."""
    phases: ClassVar[Mapping[str, Phase]]
    mcp_separator: ClassVar[str] = "__"
    runs_claude_codes_hooks: ClassVar[bool] = False

    def read(self, payload: JsonObject) -> HookEvent | None:
        """None for an event of no interest. Raises UnreadableError, whose text quotes none of `payload`."""
        return _read_event(payload, self.phases)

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
        return _as_result(event.response)

    def can_replace(self, event: HookEvent) -> bool:
        """Whether the model can still be kept from this output."""
        return event.phase is not Phase.FAILED

    def no_objection(self, event: HookEvent | None) -> JsonObject | None:
        return None

    def tell_person(self, answer: JsonObject | None, text: str) -> JsonObject | None:
        """`answer` with a message that the client shows, and does not give to the model."""
        return {
            **(answer or {}),
            "systemMessage": "\n".join(filter(None, (text_at(answer, "systemMessage"), text))),
        }

    @abstractmethod
    def deny(self, reason: str) -> JsonObject: ...

    @abstractmethod
    def ask(self, event: HookEvent, question: str, arguments: JsonObject | None) -> JsonObject | None: ...

    @abstractmethod
    def rewrite_input(self, event: HookEvent, arguments: JsonObject) -> JsonObject | None: ...

    @abstractmethod
    def withhold_output(self, event: HookEvent, note: str) -> JsonObject: ...

    def rewrite_output(self, event: HookEvent, result: JsonObject) -> JsonObject:
        return self.withhold_output(event, _REDACTED + as_text(result))


def permission(decision: str, reason: str, arguments: JsonObject | None = None) -> JsonObject:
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
        return permission("deny", reason)

    def ask(self, event: HookEvent, question: str, arguments: JsonObject | None) -> JsonObject | None:
        unattended = event.permission_mode in ("bypassPermissions", "dontAsk")
        return None if unattended else permission("ask", question, arguments)

    def rewrite_input(self, event: HookEvent, arguments: JsonObject) -> JsonObject | None:
        # New input needs a decision beside it, and `allow` would skip the user's own prompt.
        decision = "allow" if event.permission_mode == "bypassPermissions" else "ask"
        return permission(decision, "Interlock put secrets back in place of their stand-ins.", arguments)

    def withhold_output(self, event: HookEvent, note: str) -> JsonObject:
        if event.tool != "Read" or not object_at(event.response, "file"):
            return self._replace(_emptied(event.response, note))
        # An emptied picture or PDF would be a damaged one.
        path = text_at(event.arguments, "file_path")
        file = {"filePath": path, "content": note, "numLines": 1, "startLine": 1, "totalLines": 1}
        return self._replace({"type": "text", "file": file})

    def rewrite_output(self, event: HookEvent, result: JsonObject) -> JsonObject:
        answer = self._replace(in_shape_of(event.response, result))
        answer["hookSpecificOutput"]["additionalContext"] = _HOW_TO_EDIT
        return answer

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
        return patch_arguments(patch) if event.tool == "apply_patch" and patch else event.arguments

    def deny(self, reason: str) -> JsonObject:
        return permission("deny", reason)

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
        result: JsonObject = {"content": _blocks(list(filter(None, texts)))}
        return result | {"structuredContent": {"parts": rest}} if rest else result

    def tell_person(self, answer: JsonObject | None, text: str) -> JsonObject | None:
        """Gemini CLI adds the hook's command line, which must not seem to be part of ours."""
        return super().tell_person(answer, text + "\n")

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


def patch_arguments(patch: str) -> JsonObject:
    """Whatever argument it comes in, a patch is no command line, and it names its own files."""
    return {"paths": [path.strip() for path in _PATCHED_FILE.findall(patch)], "content": patch}


def _blocks(texts: list[str]) -> list[JsonObject]:
    return [{"type": "text", "text": text} for text in texts]


def _is_block_list(value: Json) -> bool:
    return isinstance(value, list) and all(text_at(block, "type") for block in value)


def _is_result(output: Json) -> bool:
    return isinstance(output, dict) and _is_block_list(output.get("content"))


def _text_fields(output: Json) -> dict[tuple[str, ...], str]:
    return {path: text for path in _TEXT_FIELDS if (text := text_at(object_at(output, *path[:-1]), path[-1]))}


def _as_result(output: Json) -> JsonObject:
    """A built-in tool's output as an MCP result."""
    if _is_result(output):
        return dict(output)
    if isinstance(output, str):
        return {"content": _blocks([output])}
    if _is_block_list(output):
        return {"content": output}
    if not isinstance(output, dict):
        return {"content": [], "structuredContent": {"output": output}}
    texts = _text_fields(output)
    for path in texts:
        output = replaced(output, path, "")
    return {"content": _blocks(list(texts.values())), "structuredContent": output}


def in_shape_of(output: Json, result: JsonObject) -> Json:
    """The inverse of `_as_result(output)`, for a result whose strings were changed in place."""
    texts = [text_at(block, "text") for block in list_at(result, "content")]
    if _is_result(output):
        return result
    if isinstance(output, str):
        return "\n".join(texts)
    if _is_block_list(output):
        return list_at(result, "content")
    rest = object_at(result, "structuredContent")
    if not isinstance(output, dict):
        return rest.get("output")
    for path, text in zip(_text_fields(output), texts, strict=False):
        rest = replaced(rest, path, text)
    return rest


def as_text(result: JsonObject) -> str:
    texts = [text_at(block, "text") or json.dumps(block) for block in list_at(result, "content")]
    if rest := result.get("structuredContent"):
        texts.append(json.dumps(rest, ensure_ascii=False))
    return "\n".join(texts)


def _emptied(output: Json, note: str) -> Json:
    """`output` with `note` for all of its text. Claude Code ignores a replacement of another shape."""
    if isinstance(output, str):
        return note
    if _is_block_list(output):
        return _blocks([note])
    if _is_result(output):
        return {**_blank(output, ""), "content": _blocks([note])}
    if texts := _text_fields(output):
        return replaced(_blank(output, ""), next(iter(texts)), note)
    return _blank(output, note)


def _blank(value: Json, filler: str, key: str = "") -> Json:
    if isinstance(value, dict):
        return {name: _blank(item, filler, name) for name, item in value.items() if name.isidentifier()}
    if isinstance(value, list):
        return [_blank(item, filler) for item in value[:1] if filler]
    if isinstance(value, str) and not (key in _ENUM_FIELDS and len(value) <= MAX_ENUM_LENGTH):
        return filler
    return False if key == "isImage" else value
