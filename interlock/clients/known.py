"""The clients that `init` knows, the files in which each keeps its servers and hooks, and their entries."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from interlock.clients.document import ConfigFile, read_file
from interlock.model.errors import InterlockError
from interlock.model.values import Json, JsonObject


class HookSettings(Struct, frozen=True):
    path: Path
    events: tuple[str, ...]
    timeout: int
    """A minute, in the client's unit."""
    name: str = ""
    """What `interlock hook` calls the client, if not by its id."""
    in_groups: bool = True
    """An event has groups of handlers, with matchers. Otherwise it lists handlers, and the file a version."""
    other_files: tuple[Path, ...] = ()
    """They too may hold hooks, or turn them off. A relative one is the project's."""
    signs: tuple[Path, ...] = ()
    """Folders that show the client to be in use, beside the one that holds `path`."""


class Client(Struct, frozen=True):
    id: str
    title: str
    user_files: tuple[Path, ...]
    project_file: str = ""
    key: str = "mcpServers"
    hooks: HookSettings | None = None
    remote_type: str = ""
    """The `type` that it writes for a Streamable HTTP server, if any."""
    url_key: str = "url"
    headers_key: str = "headers"
    agent_variables: tuple[str, ...] = ()
    """It sets one for the commands that its agent runs, and not in the person's own terminal."""
    program: str = ""
    """The command that starts it, if it runs in a terminal."""

    @property
    def hook_name(self) -> str:
        return (self.hooks and self.hooks.name) or self.id


def folder_in(variable: str, usual: Path) -> Path:
    return Path(os.environ.get(variable) or usual).expanduser().absolute()


def known_clients() -> dict[str, Client]:
    home = Path.home()
    settings = folder_in("XDG_CONFIG_HOME", home / ".config")
    if sys.platform == "darwin":
        settings = home / "Library" / "Application Support"
    codex = folder_in("CODEX_HOME", home / ".codex")
    gemini = folder_in("GEMINI_CLI_HOME", home) / ".gemini" / "settings.json"
    claude_events = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure")
    editors = [settings / name / "User" for name in ("Code", "Code - Insiders", "VSCodium")]
    cursor_events = (
        "beforeSubmitPrompt",
        "preToolUse",
        "beforeReadFile",
        "beforeMCPExecution",
        "postToolUse",
        "postToolUseFailure",
    )
    copilot = folder_in("COPILOT_HOME", home / ".copilot")
    clients = (
        Client("claude-desktop", "Claude Desktop", (settings / "Claude" / "claude_desktop_config.json",)),
        Client(
            "claude-code",
            "Claude Code",
            (folder_in("CLAUDE_CONFIG_DIR", home) / ".claude.json",),
            ".mcp.json",
            hooks=HookSettings(
                folder_in("CLAUDE_CONFIG_DIR", home / ".claude") / "settings.json",
                claude_events,
                60,
                other_files=(Path(".claude/settings.json"), Path(".claude/settings.local.json")),
            ),
            remote_type="http",
            # Its extension for editors sets CLAUDECODE in the person's terminals too.
            agent_variables=("CLAUDE_CODE_CHILD_SESSION",),
            program="claude",
        ),
        Client(
            "cursor",
            "Cursor",
            (home / ".cursor" / "mcp.json",),
            ".cursor/mcp.json",
            hooks=HookSettings(
                home / ".cursor" / "hooks.json",
                cursor_events,
                60,
                in_groups=False,
                other_files=(Path(".cursor/hooks.json"),),
            ),
            agent_variables=("CURSOR_AGENT",),
        ),
        Client(
            "vscode",
            "VS Code",
            tuple(editor / "mcp.json" for editor in editors),
            ".vscode/mcp.json",
            key="servers",
            hooks=HookSettings(
                copilot / "hooks" / "interlock.json",
                claude_events,
                60,
                name="copilot",
                in_groups=False,
                signs=(*editors, copilot),
            ),
            remote_type="http",
            agent_variables=("COPILOT_AGENT", "COPILOT_CLI"),
        ),
        Client(
            "codex",
            "Codex",
            (codex / "config.toml",),
            ".codex/config.toml",
            key="mcp_servers",
            hooks=HookSettings(
                codex / "hooks.json",
                ("UserPromptSubmit", "PreToolUse", "PostToolUse"),
                60,
                other_files=(codex / "config.toml", Path(".codex/config.toml"), Path(".codex/hooks.json")),
            ),
            headers_key="http_headers",
            agent_variables=("CODEX_THREAD_ID", "CODEX_SANDBOX"),
            program="codex",
        ),
        Client(
            "gemini",
            "Gemini CLI",
            (gemini,),
            ".gemini/settings.json",
            hooks=HookSettings(
                gemini,
                ("BeforeAgent", "BeforeTool", "AfterTool"),
                60_000,
                other_files=(Path(".gemini/settings.json"),),
            ),
            url_key="httpUrl",
            agent_variables=("GEMINI_CLI",),
            program="gemini",
        ),
    )
    return {client.id: client for client in clients}


MAX_CACHED_FILES = 32
START_SCRIPT = "interlock-start.sh"
"""It lies beside the launchers, and so marks their folder."""


class ClientFile(Struct, frozen=True):
    client: Client
    path: Path
    has_servers: bool = True
    has_hooks: bool = False
    in_project: bool = False
    """It may have come with a cloned repository."""


def client_files(project: Path) -> list[ClientFile]:
    """The files that exist, and the hook file of each client in use. One file is listed once."""
    files: dict[str, ClientFile] = {}
    for client in known_clients().values():
        hooks = client.hooks.path if client.hooks else None
        found = [ClientFile(client, path, has_hooks=path == hooks) for path in client.user_files]
        if client.project_file:
            found.append(ClientFile(client, project / client.project_file, in_project=True))
        found = [file for file in found if os.path.exists(file.path)]
        if client.hooks and (found or _is_installed(client, client.hooks)):
            found.append(ClientFile(client, client.hooks.path, has_servers=False, has_hooks=True))
        for file in found:
            files.setdefault(os.path.realpath(file.path), file)
    return list(files.values())


def _is_installed(client: Client, hooks: HookSettings) -> bool:
    """A client that has never been started has no files yet."""
    return any(map(os.path.isdir, (hooks.path.parent, *hooks.signs))) or bool(installed_program(client))


def installed_program(client: Client) -> str:
    """Where its command leads, past any launcher of ours. Empty if it is not on PATH."""
    folders = [each for each in os.get_exec_path() if not os.path.exists(os.path.join(each, START_SCRIPT))]
    return (client.program and shutil.which(client.program, path=os.pathsep.join(folders))) or ""


def server_tables(
    client: Client, value: JsonObject, projects: Iterable[str] | None = None
) -> Iterator[tuple[str, JsonObject]]:
    """Each map of entries in a file, with the project that it is for. Claude Code keeps one for each."""
    holders: list[tuple[str, Json]] = [("", value)]
    if client.id == "claude-code" and isinstance(per_project := value.get("projects"), dict):
        holders += [(name, per_project.get(name)) for name in (per_project if projects is None else projects)]
    for project, holder in holders:
        if isinstance(holder, dict) and isinstance(table := holder.get(client.key), dict):
            yield project, table


def entries_of(hook_name: str, cwd: Path | None) -> Iterator[tuple[str, JsonObject]]:
    """Every entry that this client may use when it works in `cwd`."""
    client = next(each for each in known_clients().values() if each.hook_name == hook_name)
    folders = (cwd, *cwd.parents) if cwd else ()
    for path in (*client.user_files, *(folder / client.project_file for folder in folders)):
        for _, table in server_tables(client, cached_value(path), map(str, folders)):
            yield from ((name, entry) for name, entry in table.items() if isinstance(entry, dict))


def cached_value(path: Path) -> JsonObject:
    """Empty for a file that is missing or cannot be read."""
    with contextlib.suppress(OSError, ValueError, InterlockError):
        status = path.stat()
        return _value_of(path, (status.st_mtime_ns, status.st_size, status.st_ino))
    return {}


@lru_cache(MAX_CACHED_FILES)
def _value_of(path: Path, version: tuple[int, ...]) -> JsonObject:
    """Only the parts that hold entries and hooks are kept: Claude Code's file can be large."""
    value = ConfigFile(path, read_file(path)).value
    kept: JsonObject = {
        key: value[key] for key in ("mcpServers", "mcp_servers", "servers", "hooks") if key in value
    }
    if isinstance(projects := value.get("projects"), dict):
        kept["projects"] = {
            name: {"mcpServers": project.get("mcpServers")}
            for name, project in projects.items()
            if isinstance(project, dict)
        }
    return kept
