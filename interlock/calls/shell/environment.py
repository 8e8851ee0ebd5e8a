"""What a command hands its programs besides arguments: variables, and the settings files that it writes.

A program stays known only if every variable that reaches it is known. A plain shell variable reaches no
program, unless its name may have been exported before the command began.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager

from interlock.calls.shell.programs import Program, Programs
from interlock.calls.shell.words import Word

_NUMBER = re.compile(r"-?\d*")
_YIELDS_NUMBERS = re.compile(r"\$\(\([^()]*\)\)|\$[?#]|\{\d+\.\.\d+\}|\$\((?:seq[ \d]+|date \+%s)\)")
_OPERAND = re.compile(r"(?<!\s-)\b[A-Za-z_]\w*|\$[\d@*]|\$\((?!\()|`")
_PAGER = re.compile(r"\w*(?:PAGER|EDITOR)")
_IDLE = frozenset(map(Word, ("", "cat", "true", ":")))
"""As in `PAGER=cat` and `GIT_EDITOR=true`."""


class Environment:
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
