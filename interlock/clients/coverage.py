"""Whether each installed client is guarded, and how, as its files and the shells' stand now."""

import os
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from interlock.clients import launchers
from interlock.clients.document import ConfigFile, read_file
from interlock.clients.entries import read_launch
from interlock.clients.hook_settings import codex_runs, gemini_distrusts, hooks_are_off, installed
from interlock.clients.known import Client, client_files, installed_program, server_tables
from interlock.model.errors import InterlockError
from interlock.model.values import JsonObject
from interlock.wire.mcp.messages import list_at, object_at, text_at

_RUN_INIT = "Run `interlock init`."


class Gap(Struct, frozen=True):
    cause: str
    fix: str
    is_broken: bool = False
    """What was set up does not work any more."""


class Coverage(Struct):
    client: Client
    guards: list[str] = []
    gaps: list[Gap] = []


def coverage(project: Path, *, can_enclose: bool) -> Iterator[Coverage]:
    files = client_files(project)
    for client in dict.fromkeys(file.client for file in files):
        found = Coverage(client)
        try:
            if installed_program(client):
                _add_launcher(found, can_enclose)
            if client.hooks:
                _add_hooks(found, project)
            paths = (file.path for file in files if file.client == client and file.has_servers)
            _add_servers(found, map(_value, paths))
        except InterlockError as error:
            found.gaps.append(Gap(error.cause, error.fix))
        yield found


def _value(path: Path) -> JsonObject:
    return ConfigFile(path, read_file(path)).value


def _add_launcher(found: Coverage, can_enclose: bool) -> None:
    client, command = found.client, launchers.launched_by(found.client)
    if not can_enclose:
        fix = "See the enclosure's own line." + " `interlock unwrap` lets it start again." * bool(command)
        cause = "It cannot start" if command else "It starts with no enclosure"
        found.gaps.append(Gap(f"{cause}, as this machine can have none.", fix, is_broken=bool(command)))
        return
    files = launchers.startup_files()
    ready = [shell for shell, paths in files.items() if launchers.reads_start_script(shell, paths[0])]
    if not (command and ready):
        found.gaps.append(Gap("It starts with no enclosure.", _RUN_INIT))
    elif gap := _dangling("launcher", [command]) or way_round_launcher(client):
        found.gaps.append(gap)
    else:
        is_read = str(launchers.launchers_folder()) in os.get_exec_path()
        where = f"{', '.join(ready)}{'' if is_read else ' (in a new terminal)'}"
        found.guards.append(f"`{client.program}` starts inside the enclosure from {where}.")
        if launchers.login_shell() in files.keys() - ready:
            found.gaps.append(Gap(f"From {launchers.login_shell()} it starts with no enclosure.", _RUN_INIT))


def way_round_launcher(client: Client) -> Gap | None:
    if not (path := launchers.alias_round(client)):
        return None
    cause = f"It starts with no enclosure, through the alias `{client.program}` in {path}."
    return Gap(cause, "Remove the alias, and have the program's folder on PATH.")


def _hook_files(client: Client, project: Path, planned: Mapping[Path, JsonObject]) -> dict[Path, JsonObject]:
    assert client.hooks
    paths = (client.hooks.path, *(project / each for each in client.hooks.other_files))
    return {path: planned[path] if path in planned else _value(path) for path in paths}


def _add_hooks(found: Coverage, project: Path) -> None:
    client = found.client
    assert client.hooks
    files = _hook_files(client, project, {})
    hooks = {
        event: [hook for value in files.values() for hook in installed(value, event)]
        for event in client.hooks.events
    }
    commands = [shlex.split(hook.command) for each in hooks.values() for hook in each]
    if not commands:
        found.gaps.append(Gap("Its built-in tools have no hook.", _RUN_INIT))
    elif gap := _dangling("hook", commands) or why_hooks_do_not_run(client, project, {}):
        found.gaps.append(gap)
    elif missing := [event for event, each in hooks.items() if not each]:
        found.gaps.append(Gap(f"It has hooks, but none for {', '.join(missing)}.", _RUN_INIT))
    else:
        where = ", in folders that it trusts" if client.id == "gemini" else ""
        found.guards.append(f"Hooks judge its built-in tools{where}.")


def why_hooks_do_not_run(client: Client, project: Path, planned: Mapping[Path, JsonObject]) -> Gap | None:
    """What only the user can change. `planned` has the files that `init` is about to write."""
    assert client.hooks
    files = _hook_files(client, project, planned)
    if off := next((path for path, value in files.items() if hooks_are_off(value)), None):
        return Gap(f"{off} turns hooks off.", "Take that setting out.")
    if client.id == "gemini":
        trusted = _value(client.hooks.path.with_name("trustedFolders.json"))
        if gemini_distrusts(project, files[client.hooks.path], trusted):
            cause = "It runs no hook in this folder, which you told it not to trust."
            return Gap(cause, "Rely on the enclosure here, or change that with /permissions.")
    if client.id != "codex":
        return None
    config = files[client.user_files[0]]
    for event in client.hooks.events:
        hooks = [(hook, path) for path, value in files.items() for hook in installed(value, event)]
        if hooks and not any(codex_runs(hook, event, path, config) for hook, path in hooks):
            cause = "Its hooks are not trusted, or are switched off, so it skips them in silence."
            return Gap(cause, "Start `codex`, type /hooks, and trust Interlock's.")
    return None


def _add_servers(found: Coverage, values: Iterable[JsonObject]) -> None:
    wrapped, bare = [], []
    for _, table in (each for value in values for each in server_tables(found.client, value)):
        for name in table:
            entry = object_at(table, name)
            if read_launch(entry):
                wrapped.append([text_at(entry, "command"), *map(str, list_at(entry, "args"))])
            elif entry.get("disabled") is not True and entry.get("enabled") is not False:
                bare.append(name)
    if gap := _dangling("wrapped server", wrapped):
        found.gaps.append(gap)
    elif wrapped:
        found.guards.append(f"MCP servers wrapped: {len(wrapped)} of {len(wrapped) + len(bare)}.")
    if bare:
        cause = f"MCP servers not wrapped: {', '.join(dict.fromkeys(bare))}."
        found.gaps.append(Gap(cause, "`interlock init` wraps them, or says why it cannot."))


def _dangling(what: str, commands: Iterable[Sequence[str]]) -> Gap | None:
    """Only absolute paths are looked for: the client may have another PATH, and fills in variables."""
    for words in commands:
        own = words[: words.index("--")] if "--" in words else words
        policies = (value for option, value in pairwise(own) if option == "--policy")
        gone = [own[0]] if os.path.isabs(own[0]) and not shutil.which(own[0]) else []
        gone += (path for path in policies if os.path.isabs(path) and not os.path.exists(path))
        if gone:
            return Gap(f"Its {what} needs {gone[0]}, which is gone.", _RUN_INIT, is_broken=True)
    return None
