"""Interlock's hooks in a client's settings: add them, take them away, and tell whether they will run."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from interlock.clients.entries import UnwrappableError, WrapTarget, after_interlock
from interlock.clients.known import Client
from interlock.model.values import Json, JsonObject
from interlock.wire.mcp.messages import list_at, object_at, text_at

_EVERY_TOOL = (None, "", "*", ".*")
_CODEX_TIMEOUT = 600


class Installed(Struct, frozen=True):
    """A hook of ours that is for every tool."""

    handler: JsonObject
    matcher: str | None
    place: tuple[int, int]
    """The number of its group, and its own in there."""

    @property
    def command(self) -> str:
        return text_at(self.handler, "command")


def _is_ours(handler: Json) -> bool:
    try:
        return after_interlock(shlex.split(text_at(handler, "command")), "hook") is not None
    except ValueError:
        return False


def installed(settings: JsonObject, event: str) -> Iterator[Installed]:
    for number, group in enumerate(list_at(object_at(settings, "hooks"), event)):
        for index, handler in enumerate(list_at(object_at(group), "hooks") or [group]):
            if _is_ours(handler) and group.get("matcher") in _EVERY_TOOL:
                yield Installed(handler, group.get("matcher"), (number, index))


def _without_ours(groups: list[Json]) -> list[Json]:
    kept = []
    for group in groups:
        handlers = list_at(object_at(group), "hooks")
        if not any(map(_is_ours, (group, *handlers))):
            kept.append(group)
        elif others := [handler for handler in handlers if not _is_ours(handler)]:
            kept.append({**group, "hooks": others})
    return kept


def install_hooks(settings: JsonObject, client: Client, target: WrapTarget) -> None:
    assert client.hooks is not None
    command = shlex.join([*target.program, "hook", client.hook_name, *target.options()])
    handler = {"type": "command", "command": command, "timeout": client.hooks.timeout}
    hooks = settings.get("hooks") or {}
    if not isinstance(hooks, dict) or not all(
        isinstance(hooks.get(event) or [], list) for event in client.hooks.events
    ):
        raise UnwrappableError("its `hooks` is not a map of lists")
    if not client.hooks.in_groups:
        settings.setdefault("version", 1)
    for event in client.hooks.events:
        if not any(each.command == command for each in installed(settings, event)):
            group = {**({"matcher": "*"} if "Tool" in event else {}), "hooks": [handler]}
            hooks[event] = [
                *_without_ours(hooks.get(event) or []),
                group if client.hooks.in_groups else handler,
            ]
    settings["hooks"] = hooks


def remove_hooks(settings: JsonObject) -> None:
    hooks = settings.get("hooks")
    if not isinstance(hooks, dict) or not hooks:
        return
    for event, groups in list(hooks.items()):
        if isinstance(groups, list) and groups:
            hooks[event] = _without_ours(groups)
            if not hooks[event]:
                del hooks[event]
    if not hooks:
        del settings["hooks"]


def hooks_are_off(settings: JsonObject) -> bool:
    """By the switch of Claude Code, Copilot, Gemini CLI or Codex."""
    switches = (("hooksConfig", "enabled"), ("features", "hooks"), ("features", "codex_hooks"))
    by_name = ({"command": each} for each in list_at(object_at(settings, "hooksConfig"), "disabled"))
    return (
        settings.get("disableAllHooks") is True
        or any(object_at(settings, name).get(key) is False for name, key in switches)
        or any(map(_is_ours, by_name))
    )


def codex_runs(hook: Installed, event: str, path: Path, config: JsonObject) -> bool:
    """Codex keeps, by a hook's place in `path`, a digest of what the user agreed to run there."""
    label = re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()
    handler = {"async": False, "timeout": _CODEX_TIMEOUT} | hook.handler
    matcher = {"matcher": hook.matcher} if hook.matcher is not None and "Tool" in event else {}
    agreed = {"event_name": label, "hooks": [handler], **matcher}
    spelled = json.dumps(agreed, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    digest = f"sha256:{hashlib.sha256(spelled.encode(errors='surrogatepass')).hexdigest()}"
    keys = (
        f"{each}:{label}:{hook.place[0]}:{hook.place[1]}"
        for each in (path, path.parent.resolve() / path.name)
    )
    states = (object_at(config, "hooks", "state", key) for key in keys)
    return any(state.get("trusted_hash") == digest and state.get("enabled") is not False for state in states)


def gemini_distrusts(folder: Path, settings: JsonObject, trusted_folders: JsonObject) -> bool:
    """There it runs no hook at all. The longest path decides, and of a folder under none it asks first."""
    if object_at(settings, "security", "folderTrust").get("enabled") is False:
        return False
    for path, level in sorted(trusted_folders.items(), key=lambda rule: -len(rule[0])):
        if folder.is_relative_to(
            os.path.realpath(os.path.dirname(path) if level == "TRUST_PARENT" else path)
        ):
            return bool(level == "DO_NOT_TRUST")
    return False
