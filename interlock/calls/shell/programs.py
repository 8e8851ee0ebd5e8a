"""The facts in policies/catalog/programs*.yaml, and a program's arguments as they read by those facts.

Arguments are read as getopt would, and each gets the role that the catalog declares for it. What it does not
declare gets the role `unknown`. The reading goes on past that, so that the rules still see the files and
hosts that follow.
"""

import posixpath
import re
from fnmatch import translate
from functools import cache
from itertools import takewhile
from typing import Literal

from msgspec import Struct

from interlock.calls.shell.words import NOTHING, Word
from interlock.model.catalog import Catalog
from interlock.model.values import Json

_SWITCH_ROLES = frozenset(
    {"flag", "recursive", "in_place", "extract", "escape", "posts", "inline", "lookup", "piped_login"}
    | {"dry_run", "indirect", "insecure", "secure"}
)
"""Options with these roles take no value."""
_ESCAPING_ROLES = frozenset({"escape", "indirect", "setting", "git_setting", "shell", "variable"})
_AS_WRITTEN = (
    "recursive",
    "builtin",
    "ordered",
    "exact",
    "fields",
    "opaque",
    "host",
    "registry",
    "port",
    "own_file",
)
"""The keys of an entry that need no compiling."""
_VERSION = re.compile(r"(?<=[a-z])[-.0-9]*(?:\.exe)?$")

Argument = tuple[str, Word]
"""A role, and the word that has it."""


class Option(Struct, frozen=True):
    role: str
    value: Literal["none", "one", "attached", "pair"]
    """What it takes. An `attached` value is optional, and a `pair` is a name and then the value."""
    escapes: bool = False
    """Besides its role, it can start another program or send the client elsewhere."""


class Program(Struct, frozen=True):
    reach: str = "unknown"
    operands: tuple[str, ...] = ("guess*",)
    options: dict[str, Option] = {}
    values: dict[str, re.Pattern[str]] = {}
    instead_of_first: frozenset[str] = frozenset()
    subcommands: dict[str, Json] = {}
    syntax: str = ""
    recursive: bool = False
    builtin: bool = False
    ordered: bool = False
    exact: bool = False
    fields: bool = False
    opaque: bool = False
    escape: re.Pattern[str] | None = None
    host: str = ""
    registry: str = ""
    port: int = 0
    credential_variables: re.Pattern[str] | None = None
    variables: tuple[tuple[str, re.Pattern[str]], ...] = ()
    """A role, and the names that have it."""
    settings: re.Pattern[str] | None = None
    redirected_by: re.Pattern[str] | None = None
    modules: tuple[str, ...] = ()
    own_file: str = ""
    can_escape: bool = False
    """Some argument could make it run another program, or send it elsewhere."""

    @property
    def is_known(self) -> bool:
        """The catalog says what it does, or what some of its subcommands do."""
        return self.reach != "unknown" or bool(self.subcommands)

    def role_of_variable(self, name: str) -> str:
        return next((role for role, names in self.variables if names.match(name)), "")


class Programs:
    def __init__(self, catalog: Catalog) -> None:
        general = catalog.document("programs")
        self._folders = frozenset(general["system_folders"].split())
        self._steering = _globs(general["steering_variables"])
        self.inherited_variables = _globs(general["inherited_variables"])
        self._transport_variables = _globs(general["transport_variables"], re.IGNORECASE)
        self._known_variables = _globs(general["known_variables"])
        self._data_variables = _globs(general["data_variables"], re.IGNORECASE)
        self.routing_variables = _globs(general["routing_variables"], re.IGNORECASE)
        self.credential_headers = _globs(general["credential_headers"], re.IGNORECASE)
        self.entering_containers = re.compile(general["entering_containers"])
        self.setting_a_password = re.compile(general["setting_a_password"])
        self.network_code = re.compile(general["network_code"])
        self.writing_code = re.compile(general["writing_code"])
        self.unknown = _program(general["unknown"], "unknown")
        self.module = _program(general["module"], "local")
        self._entries: dict[str, tuple[Json, str]] = {}
        for reach in ("unknown", "network", "local"):
            document = general["programs"] if reach == "unknown" else catalog.document(f"programs-{reach}")
            for names, entry in document.items():
                self._entries.update(dict.fromkeys(names.split(), (entry, reach)))
        self._compiled: dict[str, Program] = {}

    def find(self, name: str) -> Program:
        """`python3.12` and `curl.exe` are found as python and curl, but only an exact name is local."""
        if name not in self._entries:
            name = _VERSION.sub("", name[:64].lower(), count=1)
            if name not in self._entries or self._entries[name][1] == "local":
                return self.unknown
        if name not in self._compiled:
            self._compiled[name] = _program(*self._entries[name])
        return self._compiled[name]

    def subcommand(self, parent: Program, name: str) -> Program:
        entry = parent.subcommands.get(name) or parent.subcommands.get("*")
        if entry is None:
            return self.unknown
        key = f"subcommand {id(parent)} {id(entry)}"
        if key not in self._compiled:
            self._compiled[key] = _program(entry, "unknown", parent)
        return self._compiled[key]

    def is_installed(self, spelling: str) -> bool:
        """A `./cat` may be anything."""
        return "/" not in spelling or posixpath.dirname(spelling) in self._folders

    def hides_no_program(self, search_path: str) -> bool:
        """Whether only the system's folders come before the PATH that was there."""
        folders = search_path.split(":")
        return self._folders.issuperset(takewhile(lambda folder: folder != "$PATH", folders))

    def holds_programs(self, path: str) -> bool:
        return path.endswith("/bin") or posixpath.dirname(path).endswith(("/bin", "/sbin"))

    def steers(self, variable: str) -> bool:
        """Whether setting it can change what a known program runs. A subscript is evaluated, so it can."""
        return not variable.isidentifier() or self._steering.match(variable) is not None

    def redirects(self, program: Program, name: str) -> bool:
        """For a variable from a settings file. Most are the application's, and mean nothing to a client."""
        if self._transport_variables.match(name) or program.role_of_variable(name) not in ("", "text"):
            return True
        is_own = program.redirected_by is not None and program.redirected_by.match(name) is not None
        return is_own and not program.role_of_variable(name)

    def knows_variable(self, program: Program, name: str) -> bool:
        """Whether the program stays what the catalog says, with this variable in its environment."""
        credentials = program.credential_variables
        if self._known_variables.match(name) or (credentials and credentials.match(name)):
            return True
        if program.role_of_variable(name) or self.routing_variables.match(name):
            return True  # a client takes it as a destination, and no other program reads it
        # `REDIS_HOST` is data to curl, but `STRIPE_HOST` may be a setting of the vendor's client.
        is_client = program.host or program.port or program.variables
        return bool(self._data_variables.match(name)) and not (
            is_client and self.inherited_variables.match(name)
        )


load_programs = cache(Programs)


def _program(entry: Json, reach: str, parent: Program | None = None) -> Program:
    """A subcommand has its parent's variables and settings files."""
    reach, syntax = entry.get("reach", reach), entry.get("syntax", "")
    options = _options(entry)
    operands = tuple(entry.get("operands", "text*").split())
    variables = tuple((role, _globs(names)) for role, names in entry.get("variables", {}).items())
    return Program(
        **{name: entry[name] for name in _AS_WRITTEN if name in entry},
        reach=reach,
        operands=operands,
        options=options,
        values={name: re.compile(known, re.DOTALL) for name, known in entry.get("values", {}).items()},
        instead_of_first=frozenset(entry.get("instead_of_first", "").split()),
        subcommands={
            name: one for names, one in entry.get("subcommands", {}).items() for name in names.split()
        },
        syntax=syntax,
        escape=re.compile(entry["escape"]) if "escape" in entry else None,
        credential_variables=_globs(entry["credentials"]) if "credentials" in entry else None,
        variables=variables + (parent.variables if parent else ()),
        settings=_globs(entry["settings"]) if "settings" in entry else parent.settings if parent else None,
        redirected_by=_globs(entry["redirected_by"]) if "redirected_by" in entry else None,
        modules=tuple(entry.get("modules", "").split()),
        can_escape=reach == "network"
        or "subcommands" in entry
        or "command" in operands
        or syntax == "find"
        or any(option.escapes or option.role in _ESCAPING_ROLES for option in options.values()),
    )


def _options(entry: Json) -> dict[str, Option]:
    declared = [(role, name) for role, names in entry.get("options", {}).items() for name in names.split()]
    flags = [
        ("flag", name)
        for word in str(entry.get("flags", "")).split()
        for name in (
            [word] if word.startswith("--") or word.endswith("?") else ["-" + one for one in word[1:]]
        )
    ]
    options: dict[str, Option] = {}
    for role, spelling in flags + sorted(declared, key=lambda pair: pair[0] == "escape"):
        name = spelling.rstrip("?+")
        if role == "escape" and name in options:
            options[name] = Option(options[name].role, options[name].value, escapes=True)
        elif name != spelling:
            options[name] = Option(role, "attached" if spelling.endswith("?") else "pair")
        else:
            options[name] = Option(role, "none" if role in _SWITCH_ROLES else "one")
    return options


def _globs(globs: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs.split())), flags)


_METHOD = re.compile(r"[A-Z]+|get|head|post|put|patch|delete")
_FLAG = Option("flag", "none")
_UNKNOWN = Option("unknown", "none")
_WITHOUT_OPTIONS = ("plain", "echo", "eval")


class Reading:
    def __init__(self, program: Program, words: list[Word]) -> None:
        self.arguments: list[Argument] = []
        """Each option and operand, with its role."""
        self.rest: list[Word] = []
        """The words left for a wrapped command or a subcommand."""
        self.open_places: list[Word] = []
        """The words that stood where an option could."""
        self.before_end = words
        """The words up to the end of the options, values included."""
        self._program = program
        self._pending = words[::-1]
        self._roles = program.operands
        if program.syntax == "bundled" and words and not words[0].text.startswith("-"):
            self._bundle(self._pending.pop())
        operands = self._operands()
        for role, word in _spread(self._roles, operands):
            self._add("", role, word)
        self.rest = self._pending[::-1]

    def _operands(self) -> list[Word]:
        """Take the options on the way."""
        program, pending = self._program, self._pending
        roles = program.operands
        stop_at = roles.index("command") if "command" in roles else 0 if program.subcommands else None
        operands: list[Word] = []
        ended = program.reach == "local" and program.syntax in _WITHOUT_OPTIONS
        seen = 0
        while pending:
            word = pending.pop()
            if not ended:
                seen = len(pending)
                if word.text == "--" and program.syntax != "test":
                    ended = True
                    continue
                self.open_places.append(word)
                if self._option(word):
                    continue
            if len(operands) == stop_at:
                pending.append(word)
                break
            if program.syntax == "httpie" and not operands and re.match(r":\d*(?:/|\Z)", word.text):
                word = word.part("localhost" + word.text)
            if not (program.syntax == "httpie" and not operands and _METHOD.fullmatch(word.text)):
                operands.append(word)
                ended = ended or program.ordered
        # After `--`, a network client's words are still destinations.
        if (ended and (program.reach != "network" or program.ordered)) or pending:
            self.before_end = self.before_end[: len(self.before_end) - seen]
        return operands

    def _option(self, word: Word) -> bool:
        """False for an operand."""
        options, text = self._program.options, word.text
        name, equals, attached = text.partition("=")
        if equals and name + "=" in options:
            self._take(name, options[name + "="], word.part(attached))
        elif len(text) < 2 or text[0] != "-":
            return False
        elif text[1] == "-" or (len(name) > 2 and name in options):
            self._take(*self._long(name), word.part(attached) if equals else None)
        else:
            self._cluster(word)
        return True

    def _long(self, name: str) -> tuple[str, Option]:
        """GNU programs, curl, git and argparse take any start of a name that only one option has."""
        program = self._program
        if name in program.options:
            return name, program.options[name]
        if name in ("--help", "--version") or (name.startswith("--no-") and "--no-*" in program.options):
            return name, _FLAG
        longer = [] if program.exact else [full for full in program.options if full.startswith(name)]
        if not longer:
            return name, _FLAG if program.fields else _UNKNOWN
        option = program.options[longer[0]]
        return (
            (longer[0], option)
            if all(program.options[full] == option for full in longer)
            else (name, _UNKNOWN)
        )

    def _cluster(self, word: Word) -> None:
        for letter in dict.fromkeys(word.text[1:]):  # a repeated flag says nothing new
            option = self._program.options.get("-" + letter, _UNKNOWN)
            if option.value == "none":
                self._take("-" + letter, option, None)
                continue
            end = word.text.index(letter, 1) + 1
            attached = word.text[end:]
            if self._program.exact:
                attached = attached.removeprefix("=")  # as Go's and Rust's parsers do
            self._take("-" + letter, option, word.part(attached) if word.text[end:] else None)
            return

    def _bundle(self, word: Word) -> None:
        """`tar czf a.tgz`: letters without a dash, whose values follow in the same order."""
        self.open_places.append(word)
        seen: set[str] = set()
        for letter in word.text:
            option = self._program.options.get("-" + letter, _UNKNOWN)
            if letter not in seen or (option.value != "none" and self._pending):
                self._take("-" + letter, option, None)
            seen.add(letter)

    def _take(self, name: str, option: Option, value: Word | None) -> None:
        if option.value == "pair" and self._pending:
            self.arguments.append(("text", self._pending.pop()))
        if value is None and option.value in ("one", "pair") and self._pending:
            value = self._pending.pop()
        if value is not None and option in (_FLAG, _UNKNOWN):
            self.arguments.append(("guess", value))
        self._add(name, option.role, value or NOTHING)
        if option.escapes:
            self.arguments.append(("escape", NOTHING))
        if name in self._program.instead_of_first:
            self._roles = self._program.operands[1:]

    def _add(self, name: str, role: str, word: Word) -> None:
        self.arguments.append((role, word))
        known = self._program.values.get(name) or self._program.values.get(role)
        if known and not known.fullmatch(word.text):
            self.arguments.append(("unknown", NOTHING))


def _spread(roles: tuple[str, ...], operands: list[Word]) -> list[Argument]:
    """One role may end in `*`, and takes the operands that the others leave."""
    star = next((index for index, role in enumerate(roles) if role.endswith("*")), None)
    if star is None:
        spread = [*roles, *["text"] * len(operands)]
    else:
        repeats = max(len(operands) - len(roles) + 1, 1)
        spread = [*roles[:star], *[roles[star][:-1]] * repeats, *roles[star + 1 :]]
    return list(zip(spread, operands, strict=False))
