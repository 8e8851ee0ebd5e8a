"""find, whose arguments are a small language."""

from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from interlock.calls.shell.programs import Program
from interlock.calls.shell.words import NOTHING, Word

_LEADING_OPTIONS = ("-H", "-L", "-P", "-E", "-s", "-x")
_MAX_TARGETS = 16


class Search(Struct, frozen=True):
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


def read_find(program: Program, words: list[Word]) -> Search:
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
    return Search(roots, found, commands, outputs, deletes, known, open_places)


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
