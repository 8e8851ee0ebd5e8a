"""Paths as the file system would take them, and the globs that a policy matches them with."""

import posixpath
import re
from collections.abc import Callable
from functools import lru_cache
from itertools import dropwhile
from urllib.parse import unquote

from interlock.calls.globs import glob_regex, whole_matcher
from interlock.calls.reach import PathUse
from interlock.text.unicode import normalized

MAX_PATH_LENGTH = 64 * 1024
"""Far beyond what any system opens, yet some servers fold `..` before they try."""

_MAX_WILDCARD_LENGTH = 512
_DRIVE = re.compile(r"/?[A-Za-z]:[\\/]")
_HOME = re.compile(r"(?:~|\$HOME|\$\{HOME\}|%USERPROFILE%)(?=[\\/]|$)")
_OTHER_HOME = re.compile(r"~([A-Za-z_][\w.-]*)(?=/|$)")
_PROCESS_LINK = re.compile(r"/proc/[^/]+(?:/task/[^/]+)?/(root|cwd)(?=/|$)")
_PATCH_HEADER = re.compile(
    r"\n[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\n]+)|\n\+\+\+ (?:b/)?([^\t\n]+)"
)


def resolve_path(raw: str, cwd: str = "", user_home: str = "") -> str:
    """Expand `~` and file URIs, anchor at `cwd`, and fold `.`, `..` and doubled slashes."""
    path = raw.partition("\0")[0]
    if path[:5].lower() == "file:":
        path = _file_uri_path(path)
    if "\\" in path and (_DRIVE.match(path) or path.startswith(("\\\\", "~\\", "%", ".\\", "..\\"))):
        path = path.replace("\\", "/")
    if path[:1] in "~$%":
        path = _expand_home(path, user_home)
    if _DRIVE.match(path):
        path = "/" + path.lstrip("/")
    if cwd and not path.startswith(("/", "~")):
        path = f"{cwd}/{path}"
    if path.startswith("~/") and "/.." in path:
        # Where home is unknown, `..` must not swallow the `~`.
        return _fold(f"/home/~{path[1:]}").replace("/home/~", "~", 1)
    folded = _fold(path, cwd)
    # Where the working folder is unknown, `./~` must not become home.
    return f"./{folded}" if folded.startswith("~") and not path.startswith("~") else folded


def unfolded_path(raw: str, cwd: str = "", user_home: str = "") -> str:
    """Empty unless the path climbs out of something, which may be a symlink."""
    before, climb, after = raw.partition("/..")
    return resolve_path(before or "/", cwd, user_home).rstrip("/") + climb + after if climb else ""


def looks_like_path(text: str) -> bool:
    """Whether a value is a path whatever its argument is called."""
    return (
        text.startswith(("/", "./", "../", "~/", "$HOME/", "${HOME}/"))
        or text[:6].lower() == "file:/"
        or (text[1:2] == ":" and _DRIVE.match(text) is not None)
    ) and "\n" not in text


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def touches(use: PathUse, path: str) -> bool:
    """Whether `use` takes in the file at `path`: by name, by wildcard, or in a folder that is used whole."""
    if not use.pattern:
        return is_within(path, use.path) if use.recursive else path == use.path
    return _wildcard_matcher(use.path[:_MAX_WILDCARD_LENGTH], use.recursive)(path)


def path_matches(pattern: str, path: str, user_home: str = "") -> bool:
    """`*` stays within one name, `**` crosses folders, and both match dotfiles.

    A pattern that starts with neither `/` nor `~` matches at any depth. One that matches a folder matches
    everything in it, and `folder/**` matches the folder itself.
    """
    return path_matcher((pattern,), user_home)(path)


@lru_cache(1024)
def path_matcher(
    patterns: tuple[str, ...], user_home: str = "", *, ignore_case: bool = False
) -> Callable[[str], bool]:
    """Matches what any of `patterns` does."""
    if not patterns:
        return lambda path: False
    regex = "|".join(f"(?:{_path_regex(pattern, user_home)})" for pattern in patterns)
    matches = whole_matcher(regex, ignore_case=ignore_case)
    return lambda path: matches(path if path.isascii() else normalized("NFC", path))


@lru_cache(256)
def _wildcard_matcher(pattern: str, recursive: bool) -> Callable[[str], bool]:
    """As a shell expands it: a leading `*` skips dotfiles, except under `**`, which stands for a search."""
    regex, searching = "", False
    for index, name in enumerate(pattern.split("/")):
        slash = "/" * bool(index)
        if name == "**":
            regex, searching = regex + ("(?:/.*)?" if index else ".*"), True
        elif name.startswith("*") and not searching:
            rest = glob_regex(name.lstrip("*"), any_character="[^/]")
            regex += f"{slash}(?:[^./][^/]*){'' if name[1:2] in ('', '.') else '?'}{rest}"
        else:
            regex += slash + glob_regex(name, any_character="[^/]")
    return whole_matcher(regex + "(?:/.*)?" * recursive)


def _path_regex(pattern: str, user_home: str) -> str:
    pattern = normalized("NFC", pattern).removeprefix("./")
    if home := _HOME.match(pattern):
        start = "(?:~" + (f"|{re.escape(user_home.rstrip('/'))})" if user_home else ")")
        names = pattern[home.end() :]
    elif pattern.startswith("/"):
        start, names = "", pattern
    else:
        start, names = "(?:.*/)?", pattern
    parts = [name for name in names.split("/") if name]
    while parts and parts[-1] == "**":
        parts.pop()
    floating = start == "(?:.*/)?"
    if floating and not parts:
        return ".*"
    regex = start
    for name in parts:
        if name == "**":
            regex += "" if floating else "(?:/.*)?"
        else:
            regex += ("" if floating else "/") + glob_regex(name, any_character="[^/]")
            floating = False
    return regex + "(?:/.*)?"


def _file_uri_path(uri: str) -> str:
    rest = re.split("[?#]", uri[5:], maxsplit=1)[0]
    if rest.startswith("//"):
        host, slash, path = rest[2:].partition("/")
        rest = rest[2:] if host in ("~", ".", "..") else slash + path
    return unquote(rest).partition("\0")[0]


def _expand_home(path: str, user_home: str) -> str:
    if home := _HOME.match(path):
        return (user_home or "~") + path[home.end() :]
    if other := _OTHER_HOME.match(path):
        name = other[1]
        if name == posixpath.basename(user_home):
            return user_home + path[other.end() :]
        homes = "/Users" if user_home.startswith("/Users/") else "/home"
        return ("/root" if name == "root" else f"{homes}/{name}") + path[other.end() :]
    return path


def _fold(path: str, cwd: str = "") -> str:
    path = posixpath.normpath(path)
    if path.startswith("//"):
        path = path[1:]
    position, base = 0, ""
    while link := _PROCESS_LINK.match(path, position):
        position, base = link.end(), (cwd or "." if link[1] == "cwd" else "")
    return posixpath.normpath(base + path[position:] or "/") if position else path


@lru_cache(256)
def base_folder(command: tuple[str, ...], cwd: str, user_home: str) -> str:
    """Where a server's relative paths start. The reference filesystem server uses its first folder."""
    _, *arguments = [*dropwhile(lambda word: "server-filesystem" not in word, command)] or [""]
    folders = [word for word in arguments if not word.startswith("-")]
    return resolve_path(folders[0], cwd, user_home) if folders else cwd


def is_patch(text: str) -> bool:
    return text[:64].lstrip().startswith("*** Begin Patch")


def patched_files(patch: str) -> list[str]:
    """In the format of Codex's apply_patch, or of a unified diff."""
    names = ((header[1] or header[2]).strip() for header in _PATCH_HEADER.finditer("\n" + patch))
    return [name for name in dict.fromkeys(names) if name != "/dev/null"]
