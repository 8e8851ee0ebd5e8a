"""What a call would touch, as far as its arguments tell, and whether all of that stays on this machine."""

import re
from collections.abc import Iterable

from msgspec import Struct

from interlock.calls.hosts import Destination
from interlock.calls.names import Verb, vocabulary
from interlock.model.catalog import Catalog
from interlock.model.policy import Tag

_SHOWS_VARIABLES = re.compile(
    r"(?:set|export|readonly|env)\Z|(?:export|readonly|declare|typeset) -|printenv\b"
    r"|curl .*--variable|(?:jq|gh) .*(?<![\w./-])(?:env|ENV)\b|.*(?:/environ|/cmdline|ENVIRON)\b",
    re.DOTALL,
)


class PathUse(Struct, frozen=True):
    raw: str
    path: str
    """`~` expanded and `..` folded; absolute when the working directory is known."""
    argument: str
    writes: bool = False
    """The call may change it."""
    uploaded: bool = False
    """Its content is handed to a network program."""
    reads: bool = True
    """False when only its name is used, as by `ls` or `rm`."""
    recursive: bool = False
    """If it is a folder, everything under it is touched too."""
    pattern: bool = False
    """It holds wildcards that a shell will expand."""
    guessed: bool = False
    """A bare word given to an unknown program, which may be no path at all."""
    unfolded: str = ""
    """The absolute path with its `..` left in, if it has one: after a symlink, it leads elsewhere."""
    attached: bool = False
    """A sending tool is given it as a file of this machine, to send."""


class Copy(Struct, frozen=True):
    """The content of `source` may end up in `target`. Either may be a folder."""

    source: str
    target: str


class ShellUse(Struct, frozen=True):
    """What a command takes from its shell, and leaves there for the next one."""

    cwd: str = ""
    environment: tuple[tuple[str, str], ...] = ()
    """The variables that the call itself sets for it."""
    refers: bool = False
    """It may send something that it only names."""
    reads: frozenset[str] = frozenset()
    sets: frozenset[str] = frozenset()
    """Variables by name, or `*` for any."""
    ends_in: str = ""
    """The folder that it changes to, if any."""
    enciphers: tuple[Copy, ...] = ()
    """A source is empty unless the whole of that file or folder goes in."""
    replaces: frozenset[str] = frozenset()
    """The files that it empties or removes."""


class Command(Struct, frozen=True):
    line: str
    programs: tuple[str, ...]
    local: bool
    """Every program is known not to reach a network."""
    network: bool
    """It runs a known network program."""
    parts: tuple[str, ...] = ()
    """Each simple command in it, unquoted, nested and wrapped ones included."""
    spellings: tuple[str, ...] = ()
    """Other ways to write the same: whole pipelines, programs without their folder or general options."""
    argument: str = ""
    understood: bool = True
    """False when it runs something that cannot be named: a computed command, or text that does not parse."""
    sends: bool = False
    """A network program is given a body or a file, and not just a place to fetch."""
    escapes: bool = False
    """An argument, a variable or its folder can make a known program run something else."""
    filters: frozenset[str] = frozenset()
    """The interpreters whose code, each time, only turns input into output."""
    shell: ShellUse = ShellUse()
    printed_for: tuple[str, ...] = ()
    """The hosts of a credential that one of its programs prints."""


class Reach(Struct, frozen=True):
    paths: tuple[PathUse, ...] = ()
    destinations: tuple[Destination, ...] = ()
    commands: tuple[Command, ...] = ()
    unclassified: tuple[str, ...] = ()
    """The names of text arguments that could be anything."""
    copies: tuple[Copy, ...] = ()
    unchecked: tuple[str, ...] = ()
    """The caps that were hit, in words. The call may touch more than is listed."""
    verb: Verb = Verb.UNKNOWN
    """What its tool does, going by the name."""
    addressed: bool = False
    """Its tool is named as one that sends something to somebody, or pays them."""


def stays_on_the_machine(reach: Reach) -> bool:
    return not reach.destinations and not reach.unchecked and all(command.local for command in reach.commands)


def is_local(tags: frozenset[Tag], reach: Reach) -> bool:
    if Tag.SHELL in tags:
        return bool(reach.commands) and stays_on_the_machine(reach)
    return Tag.LOCAL in tags and Tag.EXTERNAL_SINK not in tags


def sends_only_where_it_says(command: Command, catalog: Catalog) -> bool:
    if command.local:
        return True
    others = senders_in(command, catalog) - vocabulary(catalog).clients
    return command.understood and not (others or command.escapes or shows_variables(command.parts))


def senders_in(command: Command, catalog: Catalog) -> set[str]:
    """Its programs, without those that only pass text along, load settings, or run a script in view."""
    known = vocabulary(catalog)
    programs = set(command.programs) - command.filters - known.filters
    for names, usage in known.harmless_uses.items():
        runs = (part for part in command.parts if part.partition(" ")[0].rpartition("/")[2] in names.split())
        if all(re.fullmatch(usage, run, re.DOTALL) for run in runs):
            programs -= set(names.split())
    return programs


def only_shows_files(command: Command, catalog: Catalog) -> bool:
    """Whether it prints whole lines of the files that it names, and adds no words of its own."""
    return (
        command.understood
        and not re.search(r"[<$`]", command.line)
        and all(re.fullmatch(vocabulary(catalog).viewers, part) for part in command.parts)
    )


def shows_variables(parts: Iterable[str]) -> bool:
    """Whether one of these simple commands can read a variable with no `$` before its name."""
    return any(map(_SHOWS_VARIABLES.match, parts))
