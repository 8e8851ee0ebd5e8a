"""find, whose arguments are a small language."""

from collections.abc import Iterator
from itertools import takewhile

from msgspec import Struct

from interlock.calls.shell.words import Word

_RUNNERS = ("-exec", "-execdir", "-ok", "-okdir")
_MAX_TARGETS = 16


class Search(Struct, frozen=True):
    roots: list[Word]
    found: list[Word]
    """Patterns for what it finds."""
    commands: list[list[Word]]
    outputs: list[Word]
    deletes: bool


def read_find(words: list[Word]) -> Search:
    words = [word for word in words if word.text not in ("-H", "-L", "-P")]
    roots = list(takewhile(lambda word: not word.text.startswith(("-", "(", "!")), words)) or [Word(".")]
    names: list[str] = []
    templates: list[list[Word]] = []
    outputs: list[Word] = []
    deletes = negated = False
    rest = iter(words)
    for word in rest:
        if word.text in _RUNNERS:
            templates.append(_until_end(rest))
        elif word.text in ("-name", "-iname", "-path", "-ipath") and not negated:
            names.append(next(rest, word).text.removeprefix("./").removeprefix("*/"))
        elif word.text == "-prune":
            names = names[:-1]
        elif word.text.startswith(("-fprint", "-fls")):
            outputs.append(next(rest, word))
        deletes = deletes or word.text == "-delete"
        negated = word.text in ("!", "-not")
    if len(roots) * len(names) > _MAX_TARGETS:
        names = []
    found = [
        Word(f"{root.text}/**/{name}", root.computed, pattern=True) for root in roots for name in names or "*"
    ]
    commands = [[one for word in template for one in _fill(word, found)] for template in templates]
    return Search(roots, found, commands, outputs, deletes)


def _until_end(rest: Iterator[Word]) -> list[Word]:
    command: list[Word] = []
    for word in rest:
        if word.text == ";" or (word.text == "+" and command and command[-1].text == "{}"):
            break
        command.append(word)
    return command


def _fill(word: Word, found: list[Word]) -> list[Word]:
    if word.text == "{}":
        return found[:_MAX_TARGETS]
    if "{}" in word.text:
        return [Word(word.text.replace("{}", found[0].text, 4), True, word.sources, True)]
    return [word]
