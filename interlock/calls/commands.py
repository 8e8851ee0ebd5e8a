"""Find the commands in one object of a call's arguments, however it spells them."""

import shlex
from collections.abc import Sequence

from interlock.calls.kinds import words_of
from interlock.model.values import Json, JsonObject

ARGUMENT_LISTS = ("args", "arguments", "argv")

_EDITOR_ACTIONS = frozenset({"view", "create", "str_replace", "insert", "undo_edit", "delete", "rename"})
_SHELLS = frozenset(
    f"{folder}{name}" for folder in ("", "/bin/", "/usr/bin/") for name in ("sh", "bash", "zsh")
)
_FOLDER_NAMES = frozenset(
    {"cwd", "workdir", "dir", "directory", "dir path", "work dir", "working dir", "working directory"}
)


def editor_action(holder: JsonObject) -> str:
    """File editors call their action `command`, though it runs nothing."""
    action = holder.get("command")
    names_file = "path" in holder or "old_path" in holder
    return action if names_file and isinstance(action, str) and action in _EDITOR_ACTIONS else ""


def commands_in(holder: JsonObject, name: str) -> list[str | Sequence[str]]:
    """The command lines or argument vectors that `holder[name]` stands for."""
    value = holder[name]
    if name == "shell" and isinstance(value, str) and value in _SHELLS and len(holder) > 1:
        return []
    extra: Json = next((holder[key] for key in ARGUMENT_LISTS if key != name and holder.get(key)), [])
    if isinstance(value, str):
        if isinstance(extra, str):
            return [f"{value} {extra}"]
        words = _texts(extra)
        # Some servers hand the pair to a shell, and there an operator among the arguments is live.
        as_line = (
            [" ".join([value, *words])] if any(word in ("|", ";", "&&", "||", ">") for word in words) else []
        )
        return [f"{value} {shlex.join(words)}" if words else value, *as_line]
    words = _texts(value)
    is_batch = words_of(name)[-1:] in (["commands"], ["cmds"]) or (words and " " in words[0].strip())
    return [*words] if is_batch else [words + _texts(extra)] if words else []


def is_working_folder(name: str) -> bool:
    return " ".join(words_of(name)) in _FOLDER_NAMES


def working_folder(holder: JsonObject) -> str:
    for name, value in holder.items():
        if isinstance(value, str) and is_working_folder(name):
            return value
    return ""


def environment_of(holder: JsonObject) -> dict[str, str]:
    variables = holder.get("env") or holder.get("environment")
    if isinstance(variables, dict):
        return {name: str(value) for name, value in variables.items()}
    pairs = (text.partition("=") for text in _texts(variables))
    return {name: value for name, _, value in pairs}


def _texts(value: Json) -> list[str]:
    items = value if isinstance(value, list) else []
    return [str(item) for item in items if isinstance(item, str | int | float)]
