"""Turn one valid document's values into the model's: seconds, bytes, text and absolute paths.

The schema has already accepted their spellings.
"""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from interlock.model.values import Json, JsonObject
from interlock.policy.environment import expanded_key
from interlock.policy.schema import is_list, is_map, member
from interlock.policy.tree import KeyPath, Node

_QUANTITY = re.compile(r"([0-9.]+) ?([A-Za-z]+)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_BYTES = {
    "B": 1,
    "kB": 10**3,
    "KB": 10**3,
    "MB": 10**6,
    "GB": 10**9,
    "KiB": 2**10,
    "MiB": 2**20,
    "GiB": 2**30,
}


def seconds(duration: str | float) -> float:
    if not isinstance(duration, str):
        return float(duration)
    return float(sum(float(count) * _SECONDS[unit] for count, unit in _QUANTITY.findall(duration)))


def size_in_bytes(size: str | int) -> int:
    if not isinstance(size, str):
        return int(size)
    return int(sum(float(count) * _BYTES[unit] for count, unit in _QUANTITY.findall(size)))


_GLOB_CHARACTER = re.compile(r"[*?\[{]")
_HOME_VARIABLE = re.compile(r"^(?:\$HOME|\$\{HOME\}|%USERPROFILE%)(?=/|$)")


def protects(path: KeyPath) -> bool:
    """Whether the glob at `path` is in a list that grows stricter the more it matches."""
    return path[-2:-1] in (("deny",), ("ask",), ("sensitive_paths",))


def resolve(node: Node, schema: JsonObject, folder: Path, path: KeyPath = ()) -> Node:
    """`folder` holds the file that declares the value."""
    if is_list(schema) and isinstance(node.value, dict):
        items = resolve(node.value["replace"], schema, folder, path)
        return replace(items, key_span=node.key_span, replaces=True)
    if isinstance(node.value, list):
        return replace(
            node, value=[resolve(item, schema["items"], folder, (*path, n)) for n, item in node.children()]
        )
    if isinstance(node.value, dict):
        members = {
            key: resolve(child, member(schema, key), folder, (*path, key))
            for key, child in node.value.items()
            if not _is_empty_section(child, member(schema, key))
        }
        if "command" in members and "cwd" not in members and _names_a_file(members.get("args"), folder):
            members["cwd"] = Node(str(folder), members["args"].span)
        return replace(node, value=members)
    if schema.get("x-kind") in ("glob", "path") and not expanded_key(path):
        node = replace(node, value=_HOME_VARIABLE.sub("~", node.value))
    if schema.get("x-kind") == "glob" and protects(path) and _is_bare_name(node.value):
        return replace(node, value=f"**/{node.value}")
    return replace(node, value=_scalar(node, schema, folder))


def _is_bare_name(glob: str) -> bool:
    """Such as `.env`, which people expect to match in any folder, as it does in .gitignore."""
    name = glob.rstrip("/")
    return "/" not in name and name not in ("", ".", "..") and not name.startswith(("~", "*", "${"))


def _is_empty_section(node: Node, schema: JsonObject) -> bool:
    return node.value is None and (is_list(schema) or is_map(schema))


def _names_a_file(arguments: Node | None, folder: Path) -> bool:
    """Arguments are never rewritten, so a server that is handed `./server.py` starts beside the policy."""
    return any(
        os.path.exists(folder / word) if word.startswith(("./", "../")) else os.path.isfile(folder / word)
        for word in (arguments.plain() if arguments else ())
        if not os.path.isabs(word)
    )


def _scalar(node: Node, schema: JsonObject, folder: Path) -> Json:
    kind = schema.get("x-kind")
    if kind == "text":
        if node.written is not None:
            return node.written
        return node.value if isinstance(node.value, str) else json.dumps(node.value)
    if kind == "duration":
        return seconds(node.value)
    if kind == "size":
        return size_in_bytes(node.value)
    if kind in _ANCHORS:
        return node.value if node.value.startswith("${") else _ANCHORS[kind](node.value, folder)
    if isinstance(node.value, float) and "number" not in schema.get("type", ()):
        return int(node.value)
    return node.value


def _anchor_path(path: str, folder: Path) -> str:
    return os.path.normpath(folder / os.path.expanduser(path))


def _anchor_program(command: str, folder: Path) -> str:
    """A bare name is left for PATH."""
    return _anchor_path(command, folder) if "/" in command.partition(" ")[0] else command


def _anchor_glob(glob: str, folder: Path) -> str:
    """`~` is left for the engine, which knows whose home a recorded session ran in."""
    if glob.startswith(("/", "~", "**/")) or glob == "**":
        return glob
    if glob.startswith("*"):
        return f"**/{glob}"
    literal_folder = _GLOB_CHARACTER.sub(r"[\g<0>]", str(folder))
    return os.path.normpath(f"{literal_folder.rstrip('/')}/{glob}") + ("/" if glob.endswith("/") else "")


_ANCHORS: dict[str, Callable[[str, Path], str]] = {
    "path": _anchor_path,
    "program": _anchor_program,
    "glob": _anchor_glob,
}
