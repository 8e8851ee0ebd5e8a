"""Fill in an entry's variables roughly as its client would, in order to try the server. Files keep them."""

import os
import re
from pathlib import Path

from interlock.clients.entries import UnwrappableError
from interlock.model.values import JsonObject

_VARIABLE = re.compile(r"\$\{(?:env:)?([^{}]+?)(?::-([^{}]*))?\}|^(Bearer )?\$(\w+)$")
_ASSIGNMENT = re.compile(r"^[ \t]*(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=(.*)$", re.MULTILINE)


def fill(text: str, project: Path) -> str | None:
    """None if it uses a variable that only the client knows, such as `${input:id}`."""
    places = {"workspaceFolder": project, "CLAUDE_PROJECT_DIR": project, "userHome": Path.home()}
    known = {**os.environ, **{name: str(path) for name, path in places.items()}}

    def value(match: re.Match[str]) -> str:
        name = match[1] or match[4]
        return (match[3] or "") + (known[name] if match[2] is None else known.get(name) or match[2])

    try:
        return _VARIABLE.sub(value, text)
    except KeyError:
        return None


def env_file(entry: JsonObject, project: Path) -> dict[str, str]:
    """The variables that Cursor and VS Code read from an entry's `envFile`."""
    name = entry.get("envFile")
    if not isinstance(name, str) or not name:
        return {}
    path = project / os.path.expanduser(fill(name, project) or name)
    try:
        if not path.is_file():
            raise FileNotFoundError
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except (OSError, ValueError):
        raise UnwrappableError("its envFile cannot be read, so its variables are not known") from None
    return {variable: value.strip().strip("\"'") for variable, value in _ASSIGNMENT.findall(text)}
