"""The clients that `init` knows, and where each keeps its servers and hooks."""

import os
import sys
from pathlib import Path

from msgspec import Struct


class Hooks(Struct, frozen=True):
    path: Path
    events: tuple[str, ...]
    timeout: int
    """A minute, in the client's unit."""


class Client(Struct, frozen=True):
    id: str
    title: str
    user_files: tuple[Path, ...]
    project_file: str = ""
    key: str = "mcpServers"
    hooks: Hooks | None = None
    remote_type: str = ""
    """The `type` that it writes for a Streamable HTTP server, if any."""
    url_key: str = "url"
    headers_key: str = "headers"


def _folder(variable: str, usual: Path) -> Path:
    return Path(os.environ.get(variable) or usual).expanduser().absolute()


def known_clients() -> dict[str, Client]:
    home = Path.home()
    settings = _folder("XDG_CONFIG_HOME", home / ".config")
    if sys.platform == "darwin":
        settings = home / "Library" / "Application Support"
    codex = _folder("CODEX_HOME", home / ".codex")
    gemini = _folder("GEMINI_CLI_HOME", home) / ".gemini" / "settings.json"
    claude_events = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure")
    editors = [settings / name / "User" for name in ("Code", "Code - Insiders", "VSCodium")]
    clients = (
        Client("claude-desktop", "Claude Desktop", (settings / "Claude" / "claude_desktop_config.json",)),
        Client(
            "claude-code",
            "Claude Code",
            (_folder("CLAUDE_CONFIG_DIR", home) / ".claude.json",),
            ".mcp.json",
            hooks=Hooks(_folder("CLAUDE_CONFIG_DIR", home / ".claude") / "settings.json", claude_events, 60),
            remote_type="http",
        ),
        Client("cursor", "Cursor", (home / ".cursor" / "mcp.json",), ".cursor/mcp.json"),
        Client(
            "vscode",
            "VS Code",
            tuple(editor / "mcp.json" for editor in editors),
            ".vscode/mcp.json",
            key="servers",
            remote_type="http",
        ),
        Client(
            "codex",
            "Codex",
            (codex / "config.toml",),
            ".codex/config.toml",
            key="mcp_servers",
            hooks=Hooks(codex / "hooks.json", ("UserPromptSubmit", "PreToolUse", "PostToolUse"), 60),
            headers_key="http_headers",
        ),
        Client(
            "gemini",
            "Gemini CLI",
            (gemini,),
            ".gemini/settings.json",
            hooks=Hooks(gemini, ("BeforeAgent", "BeforeTool", "AfterTool"), 60_000),
            url_key="httpUrl",
        ),
    )
    return {client.id: client for client in clients}
