"""The facts in policies/catalog/programs*.yaml, and how they sort a program's arguments into roles."""

import posixpath
import re
from fnmatch import translate
from functools import cache

from msgspec import Struct

from interlock.calls.shell.words import NOTHING, Word
from interlock.model.catalog import Catalog
from interlock.model.values import Json

SWITCH_ROLES = frozenset(
    {
        "flag",
        "recursive",
        "in_place",
        "extract",
        "escape",
        "posts",
        "inline",
        "lookup",
        "piped_login",
        "indirect",
    }
)
"""Options with these roles take no value."""
_ABBREVIATED_ROLES = frozenset({"escape", "in_place", "recursive", "write", "shell"})
_ESCAPING_ROLES = frozenset({"escape", "indirect"})
_VERSION = re.compile(r"(?<=[a-z])[-.0-9]*(?:\.exe)?$")

Argument = tuple[str, Word]
"""A role, and the word that has it."""


class Program(Struct, frozen=True):
    reach: str = "unknown"
    operands: tuple[str, ...] = ("guess*",)
    options: dict[str, str] = {}
    instead_of_first: frozenset[str] = frozenset()
    subcommands: dict[str, Json] = {}
    syntax: str = ""
    recursive: bool = False
    escape: re.Pattern[str] | None = None
    host: str = ""
    credential_variables: re.Pattern[str] | None = None
    modules: tuple[str, ...] = ()
    own_file: str = ""

    @property
    def can_escape(self) -> bool:
        """Whether some argument could make it run another program."""
        return bool(
            self.escape
            or self.syntax in ("sed", "find")
            or not _ESCAPING_ROLES.isdisjoint(self.options.values())
        )


class Programs:
    def __init__(self, catalog: Catalog) -> None:
        general = catalog.document("programs")
        self._folders = frozenset(general["system_folders"].split())
        self._steering = _globs(general["steering_variables"])
        self.locating_variables = _globs(general["locating_variables"])
        self.routing_variables = _globs(general["routing_variables"], re.IGNORECASE)
        self.credential_headers = _globs(general["credential_headers"], re.IGNORECASE)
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
        key = f"subcommand {id(entry)}"
        if key not in self._compiled:
            self._compiled[key] = _program(entry, "unknown")
        return self._compiled[key]

    def is_installed(self, spelling: str) -> bool:
        """A `./cat` may be anything."""
        return "/" not in spelling or posixpath.dirname(spelling) in self._folders

    def holds_programs(self, path: str) -> bool:
        return path.endswith("/bin") or posixpath.dirname(path).endswith(("/bin", "/sbin"))

    def steers(self, variable: str) -> bool:
        """Whether setting it can change what a known program runs. A subscript is evaluated, so it can."""
        return not variable.isidentifier() or self._steering.match(variable) is not None


@cache
def load_programs(catalog: Catalog) -> Programs:
    return Programs(catalog)


def sort_arguments(program: Program, words: list[Word]) -> tuple[list[Argument], list[Word]]:
    """Each option and operand with its role, and the words left for a wrapped command or subcommand."""
    arguments: list[Argument] = []
    operands: list[Word] = []
    roles = program.operands
    stop_at = roles.index("command") if "command" in roles else 0 if program.subcommands else None
    pending = words[::-1]
    if program.syntax == "bundled" and words and words[0].text.isalpha():
        pending[-1] = words[0].part("-" + words[0].text)
    options_ended = False
    while pending:
        word = pending.pop()
        if word.text == "--" and not options_ended:
            options_ended = True
        elif not options_ended and (options := _options(program, word, pending)) is not None:
            arguments += [(role, value) for _, role, value in options]
            if any(name in program.instead_of_first for name, _, _ in options) and roles is program.operands:
                roles = roles[1:]
        elif len(operands) == stop_at:
            pending.append(word)
            break
        elif not (
            program.syntax == "httpie" and not operands and word.text.isupper() and word.text.isalpha()
        ):
            operands.append(word)
    return arguments + _operand_roles(roles, operands), pending[::-1]


def _options(program: Program, word: Word, pending: list[Word]) -> list[tuple[str, str, Word]] | None:
    """The options in one word, as name, role and value. None for an operand."""
    text = word.text
    name, equals, attached = text.partition("=")
    if equals and name + "=" in program.options:
        return [(name, program.options[name + "="], word.part(attached))]
    if len(text) < 2 or text[0] != "-":
        return None
    if name in program.options or text[1] == "-":
        role = program.options.get(name) or _abbreviated(program, name)
        if role in SWITCH_ROLES or not (role or equals):
            return [(name, role or "flag", NOTHING)]
        value = word.part(attached) if equals else pending.pop() if pending else NOTHING
        return [(name, role or "guess", value)]
    options = []
    for position, letter in enumerate(text[1:32], 2):
        role = program.options.get("-" + letter, "flag")
        if role in SWITCH_ROLES:
            options.append(("-" + letter, role, NOTHING))
            continue
        bundled = program.syntax == "bundled" and text[1:].isalpha() and len(text) - position < 3
        attached = "" if bundled else text[position:]
        options.append(
            ("-" + letter, role, word.part(attached) if attached else pending.pop() if pending else NOTHING)
        )
        if not bundled:
            return options
    return options + [("", "escape", NOTHING)] * (len(text) > 32)


def _abbreviated(program: Program, name: str) -> str:
    """GNU programs take any unambiguous start of a long option."""
    roles = (role for option, role in program.options.items() if len(name) > 2 and option.startswith(name))
    return next((role for role in roles if role in _ABBREVIATED_ROLES), "")


def _operand_roles(roles: tuple[str, ...], operands: list[Word]) -> list[Argument]:
    """One role may end in `*`, and takes the operands that the others leave."""
    star = next((index for index, role in enumerate(roles) if role.endswith("*")), None)
    if star is None:
        spread = [*roles, *["text"] * len(operands)]
    else:
        repeats = max(len(operands) - len(roles) + 1, 1)
        spread = [*roles[:star], *[roles[star][:-1]] * repeats, *roles[star + 1 :]]
    return list(zip(spread, operands, strict=False))


def _program(entry: Json, reach: str) -> Program:
    return Program(
        reach=entry.get("reach", reach),
        operands=tuple(entry.get("operands", "text*").split()),
        options={name: role for role, names in entry.get("options", {}).items() for name in names.split()},
        instead_of_first=frozenset(entry.get("instead_of_first", "").split()),
        subcommands={
            name: one for names, one in entry.get("subcommands", {}).items() for name in names.split()
        },
        syntax=entry.get("syntax", ""),
        recursive=entry.get("recursive", False),
        escape=re.compile(entry["escape"]) if "escape" in entry else None,
        host=entry.get("host", ""),
        credential_variables=_globs(entry["credentials"]) if "credentials" in entry else None,
        modules=tuple(entry.get("modules", "").split()),
        own_file=entry.get("own_file", ""),
    )


def _globs(globs: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs.split())), flags)
