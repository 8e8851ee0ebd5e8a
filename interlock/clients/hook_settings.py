"""Add Interlock's hooks to a client's settings, and remove them."""

import shlex

from interlock.clients.entries import Target, UnwrappableError, after_interlock
from interlock.clients.known import Client
from interlock.model.values import Json, JsonObject


def _is_ours(handler: Json) -> bool:
    command = handler.get("command") if isinstance(handler, dict) else None
    try:
        return isinstance(command, str) and after_interlock(shlex.split(command), "hook") is not None
    except ValueError:
        return False


def _without_ours(groups: list[Json]) -> list[Json]:
    kept = []
    for group in groups:
        handlers = group.get("hooks") if isinstance(group, dict) else None
        if not isinstance(handlers, list) or not any(map(_is_ours, handlers)):
            kept.append(group)
        elif others := [handler for handler in handlers if not _is_ours(handler)]:
            kept.append({**group, "hooks": others})
    return kept


def _covers_every_tool(group: Json, command: str) -> bool:
    handlers = group.get("hooks") if isinstance(group, dict) else None
    return (
        isinstance(handlers, list)
        and group.get("matcher", "*") in ("", "*", ".*")
        and any(_is_ours(handler) and handler["command"] == command for handler in handlers)
    )


def install_hooks(settings: JsonObject, client: Client, target: Target) -> None:
    assert client.hooks is not None
    command = shlex.join([*target.program, "hook", client.id, *target.options()])
    handlers = [{"type": "command", "command": command, "timeout": client.hooks.timeout}]
    hooks = settings.get("hooks") or {}
    if not isinstance(hooks, dict) or not all(
        isinstance(hooks.get(event) or [], list) for event in client.hooks.events
    ):
        raise UnwrappableError("its `hooks` is not a map of lists")
    for event in client.hooks.events:
        groups = hooks.get(event) or []
        if not any(_covers_every_tool(group, command) for group in groups):
            matcher = {"matcher": "*"} if "Tool" in event else {}
            hooks[event] = [*_without_ours(groups), {**matcher, "hooks": handlers}]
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
    """By the switch of Claude Code, Gemini CLI or Codex."""
    switches = (("hooksConfig", "enabled"), ("features", "hooks"), ("features", "codex_hooks"))
    return settings.get("disableAllHooks") is True or any(
        isinstance(section := settings.get(name), dict) and section.get(key) is False
        for name, key in switches
    )
