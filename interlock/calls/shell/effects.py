"""What one command line has been found to do so far, and the state of the shell that runs it."""

from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.paths import resolve_path, touches, unfolded_path
from interlock.calls.reach import Command, Copy, Destination, PathUse
from interlock.calls.shell.environment import Environment
from interlock.calls.shell.programs import Programs
from interlock.calls.shell.words import Word, merged

MAX_STEPS = 20_000
MAX_DEPTH = 48

_NOT_FILES = ("/dev/null", "/dev/std", "/dev/fd/", "/dev/tty", "/dev/zero", "/dev/urandom", "/dev/random")


class OutOfStepsError(Exception):
    """The analysis has done all the work that it may."""


class Login(Struct, frozen=True):
    """What one run of a network program presents, and where."""

    endpoints: tuple[str, ...]
    credentials: tuple[Word, ...]
    variables: tuple[str, ...] = ()
    """Those that a vendor's client takes from its environment."""


class Effects:
    def __init__(self, programs: Programs, argument: str, cwd: str, user_home: str, steps: int) -> None:
        self.facts = programs
        self.argument = argument
        self.cwd = cwd
        self.user_home = user_home
        self.steps_left = steps
        self.depth = 0
        self.variables: dict[str, Word] = {}
        self.environment = Environment(programs)
        self.sourced: tuple[PathUse, ...] = ()
        """Files run by `source`, where any variable that is not known may have come from."""
        self.paths: list[PathUse] = []
        self.destinations: list[Destination] = []
        self.copies: dict[Copy, PathUse] = {}
        self.programs: list[str] = []
        self.parts: list[str] = []
        self.spellings: list[str] = []
        self.credentials: list[Word] = []
        self.logins: list[Login] = []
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
    ) -> tuple[PathUse, ...]:
        """Note a file, and return those whose content reading it yields."""
        if word.text in ("", "-") or (word.text.startswith(_NOT_FILES) and ".." not in word.text):
            return word.sources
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
        self.spend(len(self.copies) // 4)
        return (use, *(source for copy, source in self.copies.items() if _overlap(use, copy.target)))

    def write(self, word: Word, sources: tuple[PathUse, ...], *, reads: bool = False) -> None:
        """Note a file that is written with the content of `sources`."""
        known = len(self.paths)
        self.touch(word, reads=reads, writes=True)
        if len(self.paths) > known:
            target = self.paths[-1].path
            self.spend(len(sources))
            self.copies.update(
                {Copy(source.path, target): source for source in sources if source.path != target}
            )

    def upload(self, sources: tuple[PathUse, ...]) -> None:
        self.spend(len(sources))
        self.sends = self.sends or bool(sources)
        self.paths += [replace(source, uploaded=True) for source in sources]

    def assign(self, name: str, value: Word) -> None:
        self.variables[name] = value
        self.environment.assign(name, value)
        if self.facts.steers(name):
            self.local = False
            self.escapes |= not (name == "PATH" and self.facts.hides_no_program(value.text))
        if self.facts.steers(name) or self.facts.inherited_variables.match(name):
            self.parts.append(f"{name}={value.text}")

    def variable(self, name: str) -> Word:
        if (value := self.variables.get(name)) is not None:
            self.spend(len(value.text) // 64)
            return Word(value.text, True, value.sources, value.pattern)
        if name in ("HOME", "PWD"):
            return Word((self.user_home or "~") if name == "HOME" else (self.cwd or "."))
        return Word(" " if name == "IFS" else f"${name}", True, self.sourced)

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
        )

    def path_uses(self) -> tuple[PathUse, ...]:
        """Each use once; an upload stands for the plain read that it implies."""
        uses = merged(tuple(self.paths))
        implied = {replace(use, uploaded=False) for use in uses if use.uploaded}
        return tuple(use for use in uses if use not in implied) if implied else uses


def _overlap(use: PathUse, target: str) -> bool:
    return touches(use, target) or use.path.startswith(target + "/")
