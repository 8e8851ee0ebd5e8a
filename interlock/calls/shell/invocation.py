"""Follow one simple command: its program, what it wraps, and where its input goes."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from interlock.calls.hosts import split_url
from interlock.calls.shell.certainty import Certainty
from interlock.calls.shell.effects import MAX_STEPS, Effects
from interlock.calls.shell.files import apply_patch, read_code, use_files
from interlock.calls.shell.languages import only_filters, read_find
from interlock.calls.shell.network import Transfer, configure_git, contact, is_remote
from interlock.calls.shell.parsing import Script
from interlock.calls.shell.programs import Argument, Program, Reading
from interlock.calls.shell.words import (
    NOTHING,
    UNKNOWN,
    Word,
    joined,
    merged,
    sources_of,
    unescape_c,
    unknown_word,
)

_MAX_ENTERING_LENGTH = 2048
_DECIDING_ROLES = frozenset({"sed", "code", "archive", "query", "database", "git_setting"})
"""The whole of such a word decides what runs, or where it connects."""
_EXPORTS_ALL = re.compile(r"-[a-zA-Z]*a[a-zA-Z]*|allexport")
_COMPARISONS = frozenset(
    ["]", "=", "==", "!=", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot", "-ef"]
)
_FILE_OPERANDS = frozenset({"remove*", "change*", "name*", "move*", "target"})
_SERVICE = re.compile(r"[a-z][\w-]{2,}")
_QUOTED_TILDES = ("'~", '"~', "\\~")
_PROJECT_FOLDERS = ("node_modules/.bin", "venv/bin")
_LOCAL_COPY_ROLES = {"remote_source": "link", "remote_target": "target"}


class Invoker:
    """`invoke` takes a command's words and its input, and returns its output."""

    def __init__(
        self, effects: Effects, run_script: Callable[[Word, Word], Word], script: Script | None = None
    ) -> None:
        self.may_go_anywhere = False
        """The last program's variables, settings or host were not what its own words show."""
        self._certainty = Certainty(effects, script)
        self._effects = effects
        self._run_script = run_script

    def invoke(self, words: list[Word], stdin: Word, prefix: dict[str, Word]) -> Word:
        effects = self._effects
        effects.spend(len(words))
        if not words:
            return stdin
        if effects.is_too_deep():
            return unknown_word(stdin.sources)
        for variable, value in prefix.items():
            effects.assign(variable, value)
            effects.environment.assign_indirectly(variable)
        words = _with_literal_tildes(effects.facts.find(posixpath.basename(words[0].text)), words)
        name = self._note_program(words)
        program, spelling, words = effects.facts.find(name), words[0].text, words[1:]
        if not effects.facts.is_installed(spelling):
            # A vendor's client is usually one of the project's packages. Any other may be a stranger.
            is_package = program.host and posixpath.dirname(spelling).endswith(_PROJECT_FOLDERS)
            effects.escapes |= program.reach != "unknown" and not is_package
        self._start(program, prefix, is_builtin=program.builtin and name == spelling)
        if program.modules and len(words) > 1 and words[0].text == "-m" and words[1].text in program.modules:
            effects.programs[-1], effects.runs_module = words[1].text, True
            program, words = effects.facts.module, words[2:]
            self._start(program, prefix, is_builtin=False)
        elif program.modules and _is_python_filter(words):
            effects.filters.append(name)
            self._start(effects.facts.module, prefix, is_builtin=False)
        effects.depth += 1
        output = self._run(program, words, stdin, prefix)
        effects.depth -= 1
        return output

    def check_test(self, words: list[Word]) -> None:
        """`test -v 'a[$(cmd)]'` runs the command. The last word, or one before `=`, is no such option."""
        program = self._effects.facts.find("test")
        reading = Reading(program, words)
        before_operand = {id(word) for word, after in pairwise(words) if after.text not in _COMPARISONS}
        self._check_words(program, words, [one for one in reading.open_places if id(one) in before_operand])
        self._apply_settings(program, reading.arguments)

    def check_redirection(self, target: Word) -> None:
        """A file name that is only known at run time could be /dev/tcp/HOST/PORT."""
        if not self._may_be_any_file(target) and not (
            target.pattern and target.text.startswith(("/", "*", "?", "["))
        ):
            return
        self._effects.local = False
        # A variable of the user's own leaves a client's hosts known, as in `curl URL > "$OUT"`.
        self._effects.escapes |= self._certainty.is_doubted(target)

    def _note_program(self, words: list[Word]) -> str:
        effects, first = self._effects, words[0]
        name = posixpath.basename(first.text)
        rest = [word.text for word in words[1:]]
        installed = effects.facts.is_installed(first.text)
        effects.programs.append(name)
        effects.runs.append(words)
        effects.parts.append(" ".join([name if installed else first.text, *rest]))
        if name != first.text:
            effects.spellings.append(" ".join([first.text if installed else name, *rest]))
        if first.computed or (first.pattern and name != "["):
            effects.give_up()
        elif not installed:
            effects.local = False
            effects.escapes = effects.escapes or not first.text.endswith((f"/bin/{name}", f"/.bin/{name}"))
            effects.touch(first, guessed=True)
        return name

    def _start(self, program: Program, prefix: dict[str, Word], *, is_builtin: bool) -> None:
        """Follow the variables that a program is given, or hands on to those that it starts."""
        effects, environment = self._effects, self._effects.environment
        self.may_go_anywhere = False
        if program.syntax in ("sh", "eval", "find", "export"):
            environment.export(prefix)
        if not is_builtin and program.is_known:
            effects.spend(environment.weight() // 8)
            # A wrapper reads no variable of the command that it runs.
            if "command" not in program.operands and not environment.start(program, prefix):
                effects.escape()
                self.may_go_anywhere = True

    def _check_words(self, program: Program, words: list[Word], open_places: list[Word]) -> None:
        """A word that is only known at run time could be any option, even one that the catalog refuses."""
        certainty = self._certainty
        if not (program.can_escape and program.is_known):
            return
        if any(certainty.may_be_option(word) for word in open_places if word.computed or word.pattern) or (
            program.syntax not in ("export", "declare") and any(map(certainty.may_split, words))
        ):
            self._effects.escape()

    def _run(
        self,
        program: Program,
        words: list[Word],
        stdin: Word,
        prefix: dict[str, Word],
        general: Sequence[Argument] = (),
    ) -> Word:
        """`general` holds the options before a subcommand, which belong to the same connection."""
        effects = self._effects
        if program.syntax == "find":
            return self._find(program, words)
        if program.syntax == "test":
            self.check_test(words)
            return unknown_word(merged(stdin.sources, sources_of(words)))
        if not general and (output := self._in_a_container(words, stdin)):
            return output
        reading = Reading(program, words)
        arguments, rest = reading.arguments, reading.rest
        self._check_words(program, reading.before_end, reading.open_places)
        cwd = effects.cwd
        self._apply_settings(program, arguments)
        if not program.is_known:
            effects.local = False
        inner = effects.facts.subcommand(program, rest[0].text) if program.subcommands and rest else None
        if program.reach == "network" and inner and inner.reach == "network":
            general = [*general, *arguments]
        elif program.reach == "network" and not _copies_locally(program, arguments):
            self._transfer(program, [*general, *arguments], stdin, prefix)
        elif program.reach == "network":
            arguments = [(_LOCAL_COPY_ROLES.get(role, role), word) for role, word in arguments]
            effects.local = False
        sources = use_files(effects, program, arguments, stdin.sources)
        if inner:
            if not self._certainty.is_settled(rest[0]) or rest[0].pattern:
                effects.escape()
            if len(rest) < len(words):  # `git -C x push` is also `git push`
                effects.spellings.append(" ".join([effects.programs[-1], *(word.text for word in rest)]))
            output = self._run(inner, rest[1:], stdin, prefix, general)
        elif "command" in program.operands:
            output = self._wrapped(program, arguments, rest, stdin, prefix)
        else:
            output = self._output(program, words, arguments, stdin) or unknown_word(sources)
        if program.syntax != "cd" and any(role == "folder" for role, _ in arguments):
            effects.cwd = cwd
        return Word(output.text, True, merged(output.sources, sources), output.pattern)

    def _in_a_container(self, words: list[Word], stdin: Word) -> Word | None:
        """`docker exec db psql` is followed as `psql`, with the container's loopback for this machine's."""
        effects = self._effects
        name = effects.run.name
        if not name.startswith(("kubectl", "oc", "docker", "podman")):
            return None
        line = " ".join([name, *(word.text.replace(" ", "\0") for word in words)])
        entering = effects.facts.entering_containers.match(line[:_MAX_ENTERING_LENGTH])
        count = entering[0].count(" ") if entering else 0
        if not count or not all(map(self._certainty.is_settled, words[:count])):
            return None
        effects.local, effects.network = False, True
        effects.filters.append(name)
        given = [word for before, word in pairwise(words[:count]) if before.text in ("-e", "--env")]
        known = len(effects.destinations)
        output = self._wrapped(Program(), [], [*given, *words[count:]], stdin, {})
        effects.neighbours.update(
            filter(_SERVICE.fullmatch, (one.host for one in effects.destinations[known:]))
        )
        return output

    def _apply_settings(self, program: Program, arguments: list[Argument]) -> None:
        effects = self._effects
        if program.opaque:
            effects.escape()
        for role, word in arguments:
            decides = program.is_known and role in _DECIDING_ROLES
            if decides and (word.pattern or not self._certainty.is_settled(word)):
                effects.escape()
            if role in ("read", "write") and role in program.values and self._may_be_any_file(word):
                effects.escape()
            if role in ("escape", "setting") or (role == "unknown" and program.is_known):
                effects.escape()
            elif role == "indirect":
                effects.local = False
            elif role == "git_setting":
                configure_git(effects, word)
            elif role == "folder":
                effects.touch(word, reads=False)
                effects.cwd = "$OLDPWD" if word.text == "-" else effects.locate(word)
            elif role == "shell":
                self._run_script(word, NOTHING)

    def _may_be_any_file(self, word: Word) -> bool:
        """Some programs take certain file names for a socket or a pipe."""
        start = self._certainty.certain_start(word)
        return not self._certainty.is_settled(word) and any(
            special.startswith(start) or start.startswith(special) for special in ("/dev/", "/inet", "|")
        )

    def _transfer(
        self, program: Program, arguments: list[Argument], stdin: Word, prefix: dict[str, Word]
    ) -> None:
        effects = self._effects
        effects.network = True
        transfer = Transfer(effects, program, arguments)
        transfer.environment(prefix)
        if program.settings:
            effects.spend(len(effects.paths) // 8)
            self.may_go_anywhere |= any(
                use.writes and program.settings.match("/" + use.path) for use in effects.paths
            )
        if program.host and not any(role == "endpoint" and word.text for role, word in arguments):
            contact(effects, Word(f"https://{program.host}"))
        for role, word in arguments:
            known = len(effects.destinations)
            transfer.take(role, word)
            if word.computed and not self._settles_host(
                word, named=len(effects.destinations) > known, role=role
            ):
                effects.escape()
                self.may_go_anywhere |= not word.sources
        queries = program.values.get("query")
        if queries and (stdin.computed or not queries.fullmatch(stdin.text)):
            effects.escape()
        effects.upload(stdin.sources)
        effects.sends = effects.sends or bool(stdin.text)
        # Through a variable or a file, the same text could also be on its way elsewhere.
        is_login = (
            not effects.variables
            and not effects.paths
            and any(role == "piped_login" for role, _ in arguments)
        )
        if is_login:
            transfer.credential(Word(stdin.text.strip()))
        effects.relays |= bool(stdin.text) and not (is_login and effects.programs[:-1] == ["echo"])
        transfer.finish()

    def _settles_host(self, word: Word, role: str, *, named: bool) -> bool:
        """`https://api.example/$path` goes to one host whatever the path is."""
        if not named and role not in ("url", "endpoint", "host", "port", "repository"):
            return True
        return self._certainty.is_settled(word) or bool(split_url(self._certainty.certain_start(word))[2])

    def _wrapped(
        self,
        program: Program,
        arguments: list[Argument],
        words: list[Word],
        stdin: Word,
        prefix: dict[str, Word],
    ) -> Word:
        if any(role == "lookup" for role, _ in arguments):
            return words[0] if words else NOTHING
        prefix = dict(prefix)
        while words and ("=" in words[0].text or words[0].text in ("-", "!")):
            name, equals, value = words[0].text.partition("=")
            if equals:
                prefix[name] = words[0].part(value)
            words = words[1:]
            self._effects.spend(1 + len(words) // 64)
        if not words:
            if program.syntax == "env":
                self._effects.parts.append("env")  # with nothing to run, it prints every variable
            return unknown_word(self._effects.sourced)
        if program.syntax == "xargs":
            self._effects.looped |= any(role == "placeholder" for role, _ in arguments)
            runs = [self.invoke(one, NOTHING, prefix) for one in _with_piped_words(words, arguments, stdin)]
            return runs[0] if len(runs) == 1 else joined(runs)
        return self.invoke(words, stdin, prefix)

    def _output(
        self, program: Program, words: list[Word], arguments: list[Argument], stdin: Word
    ) -> Word | None:
        """Follow the programs that print, run or set something. None if the output cannot be guessed."""
        effects = self._effects
        operands = [word for role, word in arguments if role in ("text", "guess", "variable", "read")]
        self._set_variables(program, arguments, words, stdin)
        match program.syntax:
            case "set" if any(_EXPORTS_ALL.fullmatch(word.text) for word in words):
                effects.environment.exports_all = True
            case "echo" | "printf" | "which":
                return _printed(words)
            case "pwd":
                return Word(effects.cwd or ".")
            case "cat" if not operands:
                return stdin
            case "cd" if not words:
                effects.cwd = effects.user_home or "~"
            case "eval":
                return self._run_script(joined(words), stdin)
            case "sh":
                return self._shell(arguments, operands, stdin)
            case "source":
                effects.sourced = merged(effects.sourced, *map(effects.touch, operands[:1]))
            case "interpreter" if stdin.text and not stdin.unknown:
                return unknown_word(read_code(effects, program, stdin))
            case "patch":
                apply_patch(effects, stdin)
        return None

    def _set_variables(
        self, program: Program, arguments: list[Argument], words: list[Word], stdin: Word
    ) -> None:
        effects = self._effects
        declares = program.syntax in ("export", "declare")
        exports = program.syntax == "export" or any(
            word.text[:1] == "-" and "x" in word.text for word in words
        )
        for word in (word for role, word in arguments if role == "variable"):
            name, equals, value = word.text.partition("=")
            if not self._certainty.is_settled(word) and "=" not in self._certainty.certain_start(word):
                effects.escape()
            if equals:
                effects.assign(name, word.part(value))
            elif not declares:
                effects.assign(name, NOTHING if program.syntax == "unset" else unknown_word(stdin.sources))
            elif name not in effects.variables:
                effects.assign(name, unknown_word())
            effects.environment.assign_indirectly(name)
            if declares and exports:
                effects.environment.export([name])

    def _shell(self, arguments: list[Argument], operands: list[Word], stdin: Word) -> Word | None:
        effects = self._effects
        inline = any(role == "inline" for role, _ in arguments)
        if operands and not inline:
            effects.local = False
            return None
        if not operands and stdin.text in ("", UNKNOWN):
            effects.give_up()
            return None
        cwd = effects.cwd
        effects.variables.update({str(number): word for number, word in enumerate(operands[1:11])})
        if len(operands) > 2:
            effects.variables["@"] = joined(operands[2:])
        output = self._run_script(operands[0], stdin) if operands else self._run_script(stdin, NOTHING)
        effects.cwd = cwd
        return output

    def _find(self, program: Program, words: list[Word]) -> Word:
        effects = self._effects
        search = read_find(program, words)
        self._check_words(program, words, search.open_places)
        if not search.known:
            effects.escape()
        for root in search.roots:
            effects.touch(root, reads=False)
        for output in search.outputs:
            effects.write(output, ())
        for found in search.found if search.deletes else ():
            effects.touch(found, reads=False, writes=True)
        sources = merged(*(self.invoke(command, NOTHING, {}).sources for command in search.commands))
        return Word(" ".join(found.text for found in search.found), True, sources, pattern=True)


def _copies_locally(program: Program, arguments: list[Argument]) -> bool:
    """rsync and scp between two folders of this machine."""
    ends = [word for role, word in arguments if role in _LOCAL_COPY_ROLES]
    return bool(ends) and not program.host and not any(is_remote(word) or word.unknown for word in ends)


def _with_literal_tildes(program: Program, words: list[Word]) -> list[Word]:
    """To `rm '~'` it is a folder here. A program that is not known may expand the tilde by itself."""
    if program.reach != "local" or not _FILE_OPERANDS.issuperset(program.operands):
        return words
    return [
        word.part("./" + word.text)
        if word.text[:1] == "~" and word.written.startswith(_QUOTED_TILDES)
        else word
        for word in words
    ]


def _is_python_filter(words: list[Word]) -> bool:
    return len(words) == 2 and words[0].text == "-c" and not words[1].computed and only_filters(words[1].text)


def _printed(words: list[Word]) -> Word:
    """Roughly what echo or printf writes."""
    has_format = bool(words) and words[0].text.startswith(("%s", "-n", "-e"))
    output = joined(words[has_format:])
    return output.part(unescape_c(output.text))


def _with_piped_words(words: list[Word], arguments: list[Argument], stdin: Word) -> Iterator[list[Word]]:
    """The commands that xargs runs. With more words than are split off here, the steps run out."""
    texts = stdin.text.split(maxsplit=MAX_STEPS) or [UNKNOWN]
    mark = next((word.text for role, word in arguments if role == "placeholder"), "")
    if not mark:
        yield words + [Word(text, True, stdin.sources, stdin.pattern) for text in texts]
        return
    for text in dict.fromkeys(texts):
        yield [
            Word(word.text.replace(mark, text, 4), True, stdin.sources, stdin.pattern)
            if mark in word.text
            else word
            for word in words
        ]
