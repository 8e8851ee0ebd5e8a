"""Globs from a policy, for names and for tools. They run on re2, so that none can backtrack."""

from collections.abc import Callable
from functools import lru_cache

import re2

from interlock.model.values import utf8

_MAX_COMPILED = 4096


def linear_regex(regex: str, **settings: bool) -> "re2._Regexp[bytes]":
    """Raises `re2.error` for what re2 lacks, and logs nothing."""
    options = re2.Options()
    for name, value in (settings | {"log_errors": False}).items():
        setattr(options, name, value)
    return re2.compile(utf8(regex), options)


def whole_matcher(regex: str, *, ignore_case: bool = False) -> Callable[[str], bool]:
    compiled = linear_regex(regex, case_sensitive=not ignore_case, dot_nl=True)
    return lambda text: compiled.fullmatch(text.encode("utf-8", "replace")) is not None


def glob_regex(glob: str, *, any_character: str = ".") -> str:
    """Translate `*`, `?`, `[a-z]` and `{a,b}`. A bracket or brace that is never closed stands for itself."""
    pieces: list[str] = []
    braces = glob.count("{") == glob.count("}") and "," in glob
    depth = position = 0
    while position < len(glob):
        character = glob[position]
        position += 1
        if character in "*?":
            pieces.append(any_character + "*" * (character == "*"))
        elif character == "[" and (end := glob.find("]", position + 1)) > 0:
            pieces.append(_class_regex(glob[position:end]))
            position = end + 1
        elif braces and (character == "{" or (depth and character in ",}")):
            depth += {"{": 1, ",": 0, "}": -1}[character]
            pieces.append({"{": "(?:", ",": "|", "}": ")"}[character])
        else:
            pieces.append(_literal(character))
    return "".join(pieces) + ")" * depth


def glob_escape(text: str) -> str:
    """A glob that matches `text` alone."""
    return "".join(f"[{character}]" if character in "*?[{}" else character for character in text)


@lru_cache(_MAX_COMPILED)
def name_matcher(glob: str) -> Callable[[str], bool]:
    if not any(character in glob for character in "*?[{"):
        return glob.__eq__
    return whole_matcher(glob_regex(glob))


def _literal(character: str) -> str:
    if 0xD800 <= ord(character) <= 0xDFFF:
        character = "?"
    return character if character.isalnum() else f"\\x{{{ord(character):x}}}"


def _class_regex(members: str) -> str:
    negated = len(members) > 1 and members[0] in "!^"
    members = members[negated:]
    pieces: list[str] = []
    for index, character in enumerate(members):
        is_range = character == "-" and 0 < index < len(members) - 1
        is_range = is_range and members[index - 1] <= members[index + 1] and pieces[-2:-1] != ["-"]
        pieces.append("-" if is_range and pieces[-1] != "-" else _literal(character))
    return f"[{'^' * negated}{''.join(pieces)}]"


def tool_matches(pattern: str, server: str, tool: str) -> bool:
    """`pattern` is TOOL or SERVER/TOOL, each a glob.

    A server cannot pass for another by putting a slash in a tool's name: the first part is always the server,
    or the first two where its id has a slash, as a pod's NAMESPACE/NAME does.
    """
    *server_globs, tool_glob = pattern.split("/", server.count("/") + 1)
    if not server_globs:
        return name_matcher(pattern)(tool)
    return name_matcher("/".join(server_globs))(server) and name_matcher(tool_glob)(tool)


def tool_pattern(server: str, tool: str) -> str:
    """The pattern that matches this tool alone."""
    return f"{glob_escape(server)}/{glob_escape(tool)}"
