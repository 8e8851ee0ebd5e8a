"""Read a sed script for the commands that reach outside the stream."""

import re
from functools import lru_cache

_MAX_COMMANDS = 2000
_BETWEEN = re.compile(r"[\s;{}!,]*+(?:[0-9$~+]++[\s;{}!,]*+)*+")
_TEXT = re.compile(r"(?:[^\\\n]++|\\.?)*+", re.DOTALL)
_LINE = re.compile(r"[^\n]*+")
_LABEL = re.compile(r"[ \t]*+[^\s;]*+")
_FLAGS = re.compile(r"[gpiImM0-9 ]*+")
_ADDRESS_FLAGS = re.compile(r"[IM]*+")
_PLAIN_COMMANDS = "=dDgGhHlnNpPqQxzF"


def sed_files(script: str) -> list[tuple[str, bool]] | None:
    """The files that it names, each with whether it is written. None if it may run a command."""
    files: list[tuple[str, bool]] = []
    position: int | None = 0
    for _ in range(_MAX_COMMANDS):
        if position is None:
            break
        position = _skip(_BETWEEN, script, position)
        if position == len(script):
            return files
        if script[position] in "rRwW":
            end = _skip(_LINE, script, position)
            files.append((script[position + 1 : end].strip(), script[position] in "wW"))
            position = end
        else:
            position = _after_command(script, position)
    return None


def _after_command(script: str, position: int) -> int | None:
    letter = script[position]
    position += 1
    if letter in _PLAIN_COMMANDS:
        return position
    if letter in "aic#:btT":
        return _skip(_TEXT if letter in "aic" else _LINE if letter == "#" else _LABEL, script, position)
    delimiter = "/" if letter == "/" else script[position : position + 1]
    if letter not in "sy/\\" or delimiter in ("", "\n", "\\", "[", "]"):
        return None
    found = _delimited(delimiter, letter).match(script, position + (letter != "/"))
    # An `e` or `w` flag is left to be read as the next command, which means the same.
    return _skip(_FLAGS if letter == "s" else _ADDRESS_FLAGS, script, found.end()) if found else None


@lru_cache(64)
def _delimited(delimiter: str, letter: str) -> re.Pattern[str]:
    end = re.escape(delimiter)
    text = rf"(?:[^\\{end}]++|\\.)*+{end}"
    brackets = r"\[\^?+\]?+(?:\[:[a-z]++:\]|\[(?![:.=])|[^\]\[])*+\]"
    regex = rf"(?:[^\\\[{end}]++|\\.|{brackets})*+{end}"
    return re.compile({"s": regex + text, "y": text + text}.get(letter, regex), re.DOTALL)


def _skip(pattern: re.Pattern[str], script: str, position: int) -> int:
    found = pattern.match(script, position)
    return found.end() if found else position
