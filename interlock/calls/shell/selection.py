"""What programs pass on, by policies/catalog/references.yaml.

Most of this is about the files of a folder that tar, zip, rsync and their like are told to leave out.
"""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import takewhile

import re2
from msgspec import Struct, convert

from interlock.calls.globs import glob_escape, glob_regex, linear_regex
from interlock.calls.reach import PathUse
from interlock.calls.shell.words import Word
from interlock.model.catalog import Catalog

_VERSION_CONTROL = (".git", ".gitignore", ".hg", ".svn")
_MAX_PATTERNS = 2000
_INSIDE = "(?:/.*)?"


class Selection(Struct, frozen=True, forbid_unknown_fields=True):
    """One program's options. policies/catalog/references.yaml explains them."""

    exclude: tuple[str, ...] = ()
    exclude_from: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    regex: tuple[str, ...] = ()
    anchored: bool = False
    positional: bool = False
    lists: bool = False


def exactly(path: str) -> str:
    """A regex for a file, or for a folder with all that is in it."""
    return _literally(path) + _INSIDE


def chosen(
    selection: Selection, words: Sequence[Word], use: PathUse, cwd: str, read: Callable[[str], str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Regexes for the paths under `use` that are left out, and for those that are taken all the same."""
    texts = [word.text for word in words]
    if selection.positional and use.raw in texts:
        # GNU tar says so and fails, but only after it has written the archive.
        texts = texts[: len(texts) - texts[::-1].index(use.raw)]
    root = posixpath.dirname(use.path) if use.pattern else use.path

    def values(options: tuple[str, ...]) -> list[str]:
        return list(_values(texts, options, lists=selection.lists))

    left_out, taken = values(selection.exclude), values(selection.include)
    lists = values(selection.exclude_from)
    for rule in values(selection.rules):
        kind, _, pattern = rule.replace("dir-merge,", ":").partition(" ")
        {"-": left_out, "exclude": left_out, ":-": lists}.get(kind, taken).append(pattern)
    if "--exclude-vcs" in texts:
        left_out += _VERSION_CONTROL
    if "--exclude-vcs-ignores" in texts:
        lists.append(posixpath.join(root, ".gitignore"))
    for name in lists:
        for line in filter(None, read(name).splitlines()):
            (taken if line.startswith("+ ") else left_out).append(line.removeprefix("+ ").removeprefix("- "))
    if (only := values(selection.only)) and not left_out:
        left_out, taken = ["*"], only

    regex = partial(_regex, selection, use, root, cwd)
    excluded = [*map(regex, left_out[:_MAX_PATTERNS])]
    excluded += [f"{_literally(root)}/(?:{one}).*" for one in values(selection.regex) if _compiles(one)]
    # `--include '*/'` only opens the way into folders.
    return tuple(excluded), tuple(regex(pattern) for pattern in taken if not pattern.endswith("/"))


def _literally(path: str) -> str:
    return glob_regex(glob_escape(path))


def _regex(selection: Selection, use: PathUse, root: str, cwd: str, pattern: str) -> str:
    as_spelt = "" if pattern.startswith("/") else cwd, pattern.removeprefix("./"), "."
    if selection.anchored:
        # zip matches the names as it was given them, and the others start from the folder.
        return _anchored(*as_spelt) if selection.lists else _anchored(root, pattern, ".")
    if selection.positional and pattern.endswith("/"):
        return r"\x00"  # tar matches it with nothing
    if selection.positional and pattern.startswith(("./", "/")):
        return _anchored(*as_spelt) + _INSIDE if pattern[0] == use.raw[0] else r"\x00"
    if pattern.startswith("/"):
        return _anchored(root, pattern, "[^/]") + _INSIDE
    glob = glob_regex(pattern.removeprefix("**/").rstrip("/"), any_character="[^/]")
    return f"{_literally(_above(use, root, cwd))}/(?:.*/)?{glob}{_INSIDE}"


def _above(use: PathUse, root: str, cwd: str) -> str:
    """Where the names that a pattern can match begin. The folders above were never named to the program."""
    return (
        root.rstrip("/")
        if root == cwd or use.raw.endswith(("/", "."))
        else posixpath.dirname(root).rstrip("/")
    )


def _anchored(folder: str, pattern: str, any_character: str) -> str:
    start = _literally(folder.rstrip("/") + "/")
    return start + glob_regex(pattern.strip("/"), any_character=any_character)


def _values(texts: Sequence[str], options: tuple[str, ...], *, lists: bool) -> Iterator[str]:
    for index, text in enumerate(texts):
        name, equals, value = text.partition("=")
        if text in options:
            following = texts[index + 1 : None if lists else index + 2]
            yield from takewhile(lambda one: not (lists and one.startswith("-")), following)
        elif equals and name in options:
            yield value


def _compiles(regex: str) -> bool:
    try:
        linear_regex(regex)
    except re2.error:
        return False
    return True


class Printer(Struct, frozen=True):
    name: str
    command: str
    hosts: tuple[str, ...] = ()


class Passing:
    def __init__(self, catalog: Catalog) -> None:
        document = catalog.document("references")
        self.opaque = re.compile("|".join(document["opaque"]))
        self.ciphers = re.compile("|".join(document["ciphers"]))
        self.keep_links = re.compile("|".join(document["keep_links"]))
        self.endings: dict[str, list[str]] = document["endings"]
        selections = convert(document["selections"], dict[str, Selection])
        self.selections = {name: one for names, one in selections.items() for name in names.split()}
        self._printers = convert(document["printers"], list[Printer])
        self._any_printer = re.compile("|".join(f"({printer.command})" for printer in self._printers))
        self._about = re.compile(document["about"])

    def printer(self, command: str) -> Printer | None:
        found = self._any_printer.match(command)
        return (
            self._printers[(found.lastindex or 0) - 1] if found and not self._about.search(command) else None
        )


load_passing = cache(Passing)
