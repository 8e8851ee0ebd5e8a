"""Read a program's arguments as getopt would, and give each the role that the catalog declares for it.

What the catalog does not declare gets the role `unknown`. The reading goes on past it, so that the rules
still see the files and hosts that follow.
"""

from interlock.calls.shell.programs import Argument, Option, Program
from interlock.calls.shell.words import NOTHING, Word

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
            is_method = program.syntax == "httpie" and not operands and word.text.isupper()
            if not (is_method and word.text.isalpha()):
                operands.append(word)
                ended = ended or program.ordered
        # After `--`, a network client's words are still destinations.
        if (ended and program.reach != "network") or pending:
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
