"""What one command line has been found to do so far, and the state of the shell that runs it."""

import posixpath
import re
from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.filters import filtered
from interlock.calls.hosts import Destination
from interlock.calls.paths import is_within, resolve_path, touches, unfolded_path
from interlock.calls.reach import Command, Copy, PathUse, ShellUse
from interlock.calls.references import MachineView, Push, Reference, Send, Sources, file_reference
from interlock.calls.shell.programs import Program, Programs, load_programs
from interlock.calls.shell.selection import chosen, exactly, load_passing
from interlock.calls.shell.words import NOTHING, UNKNOWN, Word, merged, unknown_word
from interlock.model.catalog import Catalog
from interlock.model.values import utf8

MAX_STEPS = 100_000
MAX_DEPTH = 48
MAX_SETTLED_BYTES = 16 * 1024
"""A longer output is not put into the words of a command. It is still followed."""
ALL = "*"
"""In place of a variable's name."""

_PROCESS_ENVIRONMENT = re.compile(r"/proc/.*/environ")
_PLACEHOLDER = re.compile(r"\$\(\.\.\.\)|\$\w+")
_MAX_MATCHED_LENGTH = 1024
_NOT_FILES = ("/dev/null", "/dev/std", "/dev/fd/", "/dev/tty", "/dev/zero", "/dev/urandom", "/dev/random")
_NUMBER = re.compile(r"-?\d*")
_YIELDS_NUMBERS = re.compile(r"\$\(\([^()]*\)\)|\$[?#]|\{\d+\.\.\d+\}|\$\((?:seq[ \d]+|date \+%s)\)")
_OPERAND = re.compile(r"(?<!\s-)\b[A-Za-z_]\w*|\$[\d@*]|\$\((?!\()|`")
_PAGER = re.compile(r"\w*(?:PAGER|EDITOR)")
_IDLE = frozenset(map(Word, ("", "cat", "true", ":")))
"""As in `PAGER=cat` and `GIT_EDITOR=true`."""


class OutOfStepsError(Exception):
    """The analysis has done all the work that it may."""


class ClientLogin(Struct, frozen=True):
    """What one run of a network program presents, and where."""

    endpoints: tuple[str, ...]
    credentials: tuple[Word, ...]
    variables: tuple[str, ...] = ()
    """Those that a vendor's client takes from its environment."""
    urls: tuple[Word, ...] = ()
    bodies: tuple[Word, ...] = ()
    """Each of these may have a field for a credential."""


class Run:
    """The simple command that is being followed."""

    def __init__(self, name: str, words: list[Word], cwd: str) -> None:
        self.name = name
        self.words = words
        self.cwd = cwd
        self.sends = False
        self.opened: dict[Reference, None] = {}
        self.uploaded: dict[Reference, None] = {}

    @cached_property
    def line(self) -> str:
        return " ".join([self.name, *(word.text for word in self.words[1:])])[:_MAX_MATCHED_LENGTH]


class GitState:
    """What the git commands so far have done, as if they all meant one repository."""

    def __init__(self) -> None:
        self.next_push = Push("")
        self.merged: list[str] = []
        self.branch = ""
        self.messages: Sources = ()


class Environment:
    """What a command hands its programs besides arguments: variables, and the settings files that it writes.

    A program stays known only if every variable that reaches it is known. A plain shell variable reaches no
    program, unless its name may have been exported before the command began.
    """

    def __init__(self, facts: Programs) -> None:
        self.repeats = False
        """A loop may run a program again, after an assignment that stands later in the text."""
        self.exports_all = False
        self.is_unknown = False
        """The command has loaded settings that it made itself, which may be anything."""
        self.planted: set[str] = set()
        """The names of files that are written into a folder of programs."""
        self._facts = facts
        self._evaluated: set[str] = set()
        self._not_numbers: set[str] = set()
        self._values: dict[str, set[Word]] = {}
        self._exported: set[str] = set()
        self._set_by_programs: set[str] = set()
        self._relied_on: dict[str, int | None] = {}
        self._started: dict[int, Program] = {}

    def assign(self, name: str, value: Word) -> None:
        self._values.setdefault(name, set()).add(Word(value.text, value.computed))
        is_literal_number = not value.computed and _NUMBER.fullmatch(value.text)
        if not (is_literal_number or _YIELDS_NUMBERS.fullmatch(value.written)):
            self._not_numbers.add(name)
        if self.exports_all or self._facts.inherited_variables.match(name):
            self._exported.add(name)

    def assign_indirectly(self, name: str) -> None:
        """By `read`, `printf -v` and the like, which the script's syntax does not show."""
        self._set_by_programs.add(name)

    def evaluate(self, expression: str) -> None:
        self._evaluated.update(_OPERAND.findall(expression))

    def export(self, names: Iterable[str]) -> None:
        self._exported.update(names)

    @contextmanager
    def sourcing(self) -> Iterator[None]:
        """A settings file's variables are judged apart, by `Programs.redirects`."""
        exported = set(self._exported)
        yield
        self._exported = exported

    def was_set(self, name: str) -> bool:
        return name in self._values

    def values(self, name: str) -> list[Word]:
        """Any of them may be the one in force, since it is not known which branches ran."""
        return sorted(self._values.get(name, ()), key=lambda value: value.text)

    def rely_on(self, name: str, values: int | None) -> bool:
        """Count on a variable's having that many values to the end; None for the variable of a `for` loop."""
        if not self._holds(name, values):
            return False
        self._relied_on[name] = values
        return True

    def rely_on_number(self, name: str) -> bool:
        """Count on a variable's never holding anything else."""
        if name in self._not_numbers or name not in self._values:
            return False
        self._evaluated.add(name)
        return True

    def start(self, program: Program, prefix: Mapping[str, Word]) -> bool:
        """Whether the program is known with the variables that it would get now."""
        self._started[id(program)] = program
        names = (*self._exported, *prefix)
        return not self.is_unknown and all(self._knows(program, name) for name in names)

    def weight(self) -> int:
        return len(self._exported)

    def stayed_known(self, changed_files: Iterable[str], names: Collection[str]) -> bool:
        """What can only be told once the whole command has been read."""
        programs = self._started.values()
        if self.repeats and not (
            all(self._knows(one, name) for one in programs for name in self._exported)
            and all(self._holds(name, values) for name, values in self._relied_on.items())
        ):
            return False
        if "eval" in names and None in self._relied_on.values():
            return False
        if not self._evaluated <= self._values.keys() - self._not_numbers:
            return False
        if self.planted and not self.planted.isdisjoint(["bin", *names]):
            return False
        settings = {program.settings for program in programs if program.settings}
        return not settings or not any(one.match("/" + path) for path in changed_files for one in settings)

    def _knows(self, program: Program, name: str) -> bool:
        if _PAGER.fullmatch(name):
            return self._values.get(name, set()) <= _IDLE
        return self._facts.knows_variable(program, name)

    def _holds(self, name: str, values: int | None) -> bool:
        if values is None:
            return name not in self._set_by_programs
        return len(self._values.get(name, ())) == values


class Effects:
    def __init__(
        self,
        catalog: Catalog,
        argument: str,
        cwd: str,
        user_home: str,
        steps: int,
        machine: MachineView | None = None,
    ) -> None:
        self.facts = load_programs(catalog)
        self.passing = load_passing(catalog)
        self.machine = machine
        self.started_in = cwd
        self.given: tuple[tuple[str, str], ...] = ()
        """The variables that the call sets."""
        self.argument = argument
        self.cwd = cwd
        self.user_home = user_home
        self.steps_left = steps
        self.depth = 0
        self.variables: dict[str, Word] = {}
        self.environment = Environment(self.facts)
        self.reads: set[str] = set()
        self.sets: set[str] = set()
        self.inherited: dict[str, Word] = {}
        """What earlier calls set, which counts if the shell is still the same one."""
        self.conditional = 0
        """Above zero where a statement may not run."""
        self.run = Run("", [], cwd)
        self.git = GitState()
        self.outgoing: list[Send] = []
        self.names_something = False
        self.written: dict[str, Sources] = {}
        """What each file is filled from."""
        self.texts: dict[str, str] = {}
        """The literal text that is written to each."""
        self.replaced: frozenset[str] = frozenset()
        """The files that have certainly been emptied or removed by now."""
        self.sourced: Sources = ()
        """Files run by `source`, where any variable that is not known may have come from."""
        self.paths: list[PathUse] = []
        self.destinations: list[Destination] = []
        self.copies: dict[Copy, None] = {}
        self.programs: list[str] = []
        self.parts: list[str] = []
        self.runs: list[list[Word]] = []
        """The words of each simple command."""
        self.spellings: list[str] = []
        self.credentials: list[Word] = []
        self.printed_for: tuple[str, ...] = ()
        self.logins: list[ClientLogin] = []
        self.filters: list[str] = []
        self.unchecked: list[str] = []
        self.local = True
        """Network programs aside, nothing runs but what the catalog knows to be harmless."""
        self.runs_module = False
        """A file in the working folder could stand in for a known module, so one is never local."""
        self.network = False
        self.understood = True
        self.sends = False
        self.looped = False
        self.neighbours: set[str] = set()
        """Names without a dot that a container calls. They are other services of the user's project."""
        self.escapes = False
        self.relays = False
        """A network program may be fed what another one printed."""

    def spend(self, steps: int = 1) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise OutOfStepsError

    def give_up(self, cap: str = "") -> None:
        """Something runs here that cannot be named."""
        self.local = self.understood = False
        if cap:
            self.unchecked.append(cap)

    def is_too_deep(self) -> bool:
        if self.depth >= MAX_DEPTH:
            self.give_up(f"a command is nested more than {MAX_DEPTH} deep")
        return self.depth >= MAX_DEPTH

    def escape(self) -> None:
        self.local, self.escapes = False, True

    def evaluate(self, expression: str) -> None:
        """Arithmetic runs any substitution that a variable's value holds in a subscript."""
        self.local = False
        self.environment.evaluate(expression)

    def finish(self) -> None:
        changed = [use.path for use in self.paths if use.writes]
        if "ln" in self.programs:  # a link is another name to write through
            changed += [copy.source for copy in self.copies]
        if not self.environment.stayed_known(changed, self.programs):
            self.escape()

    def locate(self, word: Word) -> str:
        self.spend(len(self.cwd) // 256)
        unanchored = word.computed and word.text.startswith("$")
        return resolve_path(word.text, "" if unanchored else self.cwd, self.user_home)

    def touch(
        self,
        word: Word,
        *,
        reads: bool = True,
        writes: bool = False,
        recursive: bool = False,
        guessed: bool = False,
    ) -> Sources:
        """Note a file, and return what reading it yields."""
        if word.text in ("", "-") or (word.text.startswith(_NOT_FILES) and ".." not in word.text):
            self.run.opened.update(dict.fromkeys(word.sources if reads else ()))
            return word.sources
        if self.machine and word.computed and "\n" in word.text:
            names = word.text.split("\n")  # a list, from which `read` took one
            return merged(*(self.touch(word.part(name), reads=reads, recursive=recursive) for name in names))
        path = self.locate(word)
        use = PathUse(word.text, path, self.argument, writes, False, reads, recursive, word.pattern, guessed)
        if "/.." in word.text:
            use = replace(use, unfolded=unfolded_path(word.text, self.cwd, self.user_home))
        self.paths.append(use)
        if writes and self.facts.holds_programs(path):
            self.local = False
            self.environment.planted.add(path.rpartition("/")[2])
        if not reads:
            return ()
        self.names_something = True
        sources = (
            self.all_variables().sources if _PROCESS_ENVIRONMENT.fullmatch(path) else self._inside(use, word)
        )
        self.run.opened.update(dict.fromkeys(sources))
        return sources

    def _inside(self, use: PathUse, word: Word) -> Sources:
        """What is on disk, less what is replaced or left out, and what has been written there since."""
        self.spend((len(self.written) + len(self.replaced)) // 4)
        own = file_reference(self._best_guess(use) if self.machine and word.unknown else use)
        selection = self.passing.selections.get(self.run.name)
        if selection and (use.recursive or use.pattern):
            excluded, included = chosen(selection, self.run.words, use, self.cwd, self.read)
            own = replace(own, excluded=excluded, included=included)
        if use.recursive and self.passing.keep_links.match(self.run.line):
            own = replace(own, follows_links=False)
        found: list[Reference] = []
        for target, sources in self.written.items():
            if is_within(use.path, target) and use.path != target:
                found += [part for source in sources for part in _part_of(source, use, target)]
            elif (touches(use, target) or use.path == target) and not own.leaves_out(target):
                found += [self._as_now(source, target, own) for source in sources]
        gone = sorted(path for path in self.replaced if touches(use, path) or is_within(use.path, path))
        if use.path in gone:
            return merged(tuple(found))
        return merged((replace(own, excluded=(*own.excluded, *map(exactly, gone))),), tuple(found))

    def _as_now(self, source: Reference, target: str, reader: Reference) -> Reference:
        """A copy of a folder lacks what has since been removed from it, and what its reader leaves out."""
        if not (source.copied and source.file and source.file.recursive):
            return source
        folder, name = source.file.path, "/" + posixpath.basename(source.file.path)
        inside = [path[len(target) :] for path in sorted(self.replaced) if path.startswith(target + "/")]
        excluded = [exactly(folder + end) for path in inside for end in {path: 0, path.removeprefix(name): 0}]
        there, here = (exactly(path).removesuffix("(?:/.*)?") for path in (target, folder))
        excluded += [regex.replace(there, here) for regex in reader.excluded if not reader.included]
        return replace(source, excluded=(*source.excluded, *excluded))

    def _best_guess(self, use: PathUse) -> PathUse:
        """For `$(git rev-parse --show-toplevel)/.env` and `dump-$(date +%F).sql`."""
        path = self.cwd + use.path[len(UNKNOWN) :] if use.path.startswith(UNKNOWN + "/") else use.path
        if "/$" in path or "$" not in path:
            return replace(use, path=path)
        return replace(use, path=_PLACEHOLDER.sub("*", path), pattern=True)

    def write(self, word: Word, sources: Sources, *, reads: bool = False, replaces: bool = False) -> str:
        """Note a file that is written with the content of `sources`. Returns its path."""
        known = len(self.paths)
        self.touch(word, reads=reads, writes=True)
        if len(self.paths) == known:
            return ""
        target = self.paths[-1].path
        if replaces:
            self.empty(target)
        self.spend(len(sources))
        self.copies.update(
            {Copy(one.file.path, target): None for one in sources if one.file and one.file.path != target}
        )
        if sources:
            self.written[target] = merged(self.written.get(target, ()), sources)
        return target

    def empty(self, path: str) -> None:
        self.spend(len(self.replaced) // 16)
        self.replaced |= {path}
        if not self.conditional:
            self.written.pop(path, None)

    def passed_on(self, sources: Sources, *, copied: bool = False) -> Sources:
        """The same, as the running program writes them."""
        enciphers = bool(sources) and self.passing.ciphers.match(self.run.line) is not None
        return tuple(replace(one, copied=copied, enciphered=one.enciphered or enciphers) for one in sources)

    def upload(self, sources: Sources) -> None:
        """The running program is a network program, and is given these."""
        self.run.sends = True
        self.run.uploaded.update(dict.fromkeys(sources))
        self.note_uploaded(sources)

    def note_uploaded(self, sources: Sources) -> None:
        self.spend(len(sources))
        files = [replace(source.file, uploaded=True) for source in sources if source.file]
        self.sends = self.sends or bool(files)
        self.paths += files

    def content(self, reference: Reference) -> bytes | None:
        """None if it is not one value or one small file, or the machine is not known."""
        if not self.machine:
            return None
        content = None if reference.value is None else utf8(reference.value)
        if reference.kind == "output":
            content = stand_in_for(reference.name)
        elif reference.file and not reference.file.pattern and reference.covers(reference.file.path):
            content = self.machine.read(reference.file)
        self.spend(len(content or b"") * len(reference.filters) // 1024)
        return (
            content if content is None or reference.kind == "output" else filtered(content, reference.filters)
        )

    def read(self, name: str) -> str:
        """A list of names or commands that a program is given as a file."""
        self.names_something = True
        use = PathUse(name, self.locate(Word(name)), self.argument)
        return (self.content(file_reference(use)) or b"").decode("utf-8", "replace")

    def settled(self, output: Word) -> Word:
        """With its real text, where that can be had."""
        content = self.content(output.sources[0]) if output.verbatim else None
        if content is None or len(content) > MAX_SETTLED_BYTES or b"\0" in content:
            return output
        return replace(output, text=content.decode("utf-8", "replace"))

    def assign(self, name: str, value: Word) -> None:
        if self.machine and self.conditional and (earlier := self.variable(name).sources):
            value = unknown_word(merged(earlier, value.sources))
        self.variables[name] = value
        self.sets.add(name)
        self.environment.assign(name, value)
        if steers := self.facts.steers(name):
            self.local = False
            self.escapes |= not (name == "PATH" and self.facts.hides_no_program(value.text))
        if steers or self.facts.inherited_variables.match(name):
            self.parts.append(f"{name}={value.text}")

    def variable(self, name: str) -> Word:
        if name not in ("HOME", "PWD", "IFS"):
            self.reads.add(name)
        if (value := self.variables.get(name)) is not None:
            self.spend(len(value.text) // 64)
            return Word(value.text, True, value.sources, value.pattern, verbatim=value.verbatim)
        if name in ("HOME", "PWD"):
            return Word((self.user_home or "~") if name == "HOME" else (self.cwd or "."))
        if name == "IFS":
            return Word(" ", True)
        if not self.machine:
            return Word(f"${name}", True, (Reference("variable", f"${name}"), *self.sourced))
        earlier, text = self.inherited.get(name, NOTHING), self.machine.environment.get(name)
        if text is None:
            return replace(earlier, computed=True) if earlier.text else Word(f"${name}", True, self.sourced)
        own = Reference("variable", f"${name}", value=text)
        if earlier.sources and earlier.text != text:
            return unknown_word(merged((own,), earlier.sources))
        return Word(text, True, (own,), verbatim=True)

    def all_variables(self) -> Word:
        """Every variable, as `env` lists them."""
        self.reads.add(ALL)
        if not self.machine:
            return unknown_word((Reference("environment", "the environment"), *self.sourced))
        own = [*self.inherited.items(), *self.variables.items()]
        self.spend(len(own) // 8)
        pairs = [*sorted(self.machine.environment.items()), *((name, value.text) for name, value in own)]
        listing = Reference("environment", "the environment", value="".join(f"{k}={v}\n" for k, v in pairs))
        hidden = merged(
            self.sourced, *(value.sources for _, value in own if not value.verbatim or value.unknown)
        )
        return Word(UNKNOWN, True, (listing, *hidden), verbatim=not hidden)

    def _shell_use(self) -> ShellUse:
        enciphers = [
            Copy(one.file.path if one.file and not one.filters and not one.excluded else "", target)
            for target, sources in self.written.items()
            for one in sources
            if one.enciphered
        ]
        may_send = self.network or not self.understood
        return ShellUse(
            self.started_in,
            self.given,
            bool(self.outgoing) or (may_send and (self.names_something or bool(self.reads))),
            frozenset(self.reads),
            frozenset(self.sets),
            self.cwd if self.cwd != self.started_in else "",
            tuple(enciphers),
            self.replaced,
        )

    def command(self, line: str) -> Command:
        return Command(
            line,
            tuple(dict.fromkeys(self.programs)),
            local=self.local and not self.network and not self.runs_module,
            network=self.network,
            parts=tuple(dict.fromkeys(self.parts)),
            spellings=tuple(dict.fromkeys(self.spellings)),
            argument=self.argument,
            understood=self.understood,
            sends=self.sends,
            escapes=self.escapes,
            filters=frozenset(
                name for name in set(self.filters) if self.filters.count(name) == self.programs.count(name)
            ),
            shell=self._shell_use(),
            printed_for=self.printed_for,
        )

    def path_uses(self) -> tuple[PathUse, ...]:
        """Each use once; an upload stands for the plain read that it implies."""
        uses = merged(tuple(self.paths))
        implied = {replace(use, uploaded=False) for use in uses if use.uploaded}
        return tuple(use for use in uses if use not in implied) if implied else uses


def stand_in_for(printer: str) -> bytes:
    """For a credential that only running the command would show. It is too short to get a preview."""
    return b64encode(sha256(utf8(printer)).digest(), b"xy")[:19]


def _part_of(source: Reference, use: PathUse, target: str) -> Sources:
    """What `use` may hold of a source that went to `target`, a folder above it."""
    if not (source.copied and source.file) or source.file.pattern:
        return (source,)
    # The source has become the target, or lies in it under its own name.
    inside, name = use.path[len(target) :], "/" + posixpath.basename(source.file.path)
    if touches(use, target + name):
        return (source,)
    if not source.file.recursive:
        return ()
    ends = [inside, *[inside[len(name) :]] * is_within(inside, name)]
    return tuple(
        replace(source, use=replace(use, path=source.file.path + end), name=source.name + end) for end in ends
    )
