"""Three small languages that programs take as arguments: sed scripts, Python filters and find's tests."""

import ast
import builtins
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from interlock.calls.shell.programs import Program
from interlock.calls.shell.words import NOTHING, Word

_MAX_COMMANDS = 2000
_BETWEEN = re.compile(r"[\s;{}!,]*+(?:[0-9$~+]++[\s;{}!,]*+)*+")
_TEXT = re.compile(r"(?:[^\\\n]++|\\.?)*+", re.DOTALL)
_LINE = re.compile(r"[^\n]*+")
_LABEL = re.compile(r"[ \t]*+[^\s;]*+")
_FLAGS = re.compile(r"[gpiImM0-9 ]*+")
_ADDRESS_FLAGS = re.compile(r"[IM]*+")
_PLAIN_COMMANDS = "=dDgGhHlnNpPqQxzF"


def sed_files(script: str) -> list[tuple[str, bool]] | None:
    """The files that a sed script names, each with whether it is written. None if it may run a command."""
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


MAX_FILTER_LENGTH = 2048


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_MODULES = _set("json sys")
_FUNCTIONS = _set(
    "abs all any bool dict enumerate filter float int isinstance len list map max min print range repr "
    "reversed round set sorted str sum tuple zip"
)
_ATTRIBUTES = _set(
    "append count dump dumps endswith exit get items join keys load loads lower lstrip read readline "
    "readlines replace rstrip sort split splitlines startswith stderr stdin stdout strip upper values write"
)
_OTHER_BUILTINS = (frozenset(dir(builtins)) | _set("copyright credits exit help license quit")) - _FUNCTIONS


def only_filters(code: str) -> bool:
    """Whether Python code only turns its input into output, as `python -c` after a pipe usually does."""
    if len(code) > MAX_FILTER_LENGTH:
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return all(map(_is_harmless, ast.walk(tree)))


def _is_harmless(node: ast.AST) -> bool:
    match node:
        case ast.Import():
            return all(alias.name in _MODULES for alias in node.names)
        case ast.Attribute():
            return node.attr in _ATTRIBUTES
        case ast.Name():
            return node.id == "_" or not (node.id.startswith("_") or node.id in _OTHER_BUILTINS)
    # A class pattern reads attributes too.
    return not isinstance(node, ast.ImportFrom | ast.ClassDef | ast.Match)


_LEADING_OPTIONS = ("-H", "-L", "-P", "-E", "-s", "-x")
_MAX_TARGETS = 16


class FindCommand(Struct, frozen=True):
    roots: list[Word]
    found: list[Word]
    """Patterns for what it finds."""
    commands: Iterator[list[Word]]
    """Made one by one, since there may be more than the steps allow."""
    outputs: list[Word]
    deletes: bool
    known: bool
    """The catalog has every test and action in it."""
    open_places: list[Word]
    """The words that stood where an action could."""


def read_find(program: Program, words: list[Word]) -> FindCommand:
    roots: list[Word] = []
    names: list[str] = []
    templates: list[list[Word]] = []
    outputs: list[Word] = []
    open_places: list[Word] = []
    deletes = negated = in_expression = False
    known = True
    rest = iter(words)
    for word in rest:
        open_places.append(word)
        option = program.options.get(word.text)
        if option is None:
            if in_expression or (word.text.startswith("-") and word.text not in _LEADING_OPTIONS):
                known, in_expression = False, True
            elif word.text not in _LEADING_OPTIONS:
                roots.append(word)
            continue
        in_expression = in_expression or bool(roots) or word.text != "-d"
        if option.role == "command":
            templates.append(_until_end(rest))
            open_places += [one for one in templates[-1] if one.computed]  # it may be the closing `;`
        elif option.value != "none":
            value = next(rest, word)
            if value.pattern:
                open_places.append(value)
            if option.role == "write":
                outputs.append(value)
            elif word.text in ("-name", "-iname", "-path", "-ipath") and not negated:
                names.append(value.text.removeprefix("./").removeprefix("*/"))
            if option.value == "pair":
                next(rest, word)
        elif word.text == "-prune":
            names = names[:-1]
        deletes = deletes or word.text == "-delete"
        negated = word.text in ("!", "-not")
    roots = roots or [Word(".")]
    if len(roots) * len(names) > _MAX_TARGETS:
        names = []
    found = [
        Word(f"{root.text}/**/{name}", root.computed, pattern=True) for root in roots for name in names or "*"
    ]
    commands = (command for template in templates for command in _filled(template, found))
    return FindCommand(roots, found, commands, outputs, deletes, known, open_places)


def _until_end(rest: Iterator[Word]) -> list[Word]:
    command: list[Word] = []
    for word in rest:
        if word.text == ";" or (word.text == "+" and command and command[-1].text == "{}"):
            break
        command.append(word)
    return command


def _filled(template: list[Word], found: list[Word]) -> Iterator[list[Word]]:
    marked = [
        (before.text, word.text) for before, word in pairwise([NOTHING, *template]) if "{}" in word.text
    ]
    # Operands can stand together. An option takes only one value, as in `curl -T {}`.
    together = not marked or (len(marked) == 1 and marked[0][1] == "{}" and not marked[0][0].startswith("-"))
    for group in [found] if together else ([one] for one in found):
        yield [one for word in template for one in _fill(word, group)]


def _fill(word: Word, found: list[Word]) -> list[Word]:
    if word.text == "{}":
        return found
    if "{}" in word.text:
        return [Word(word.text.replace("{}", found[0].text, 4), True, word.sources, True)]
    return [word]
