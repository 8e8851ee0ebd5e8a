"""Follow the bytes of files and variables through each simple command, to the programs that send them.

The walk is made twice. With no machine, it finds out whether anything is sent by reference. With one,
variables and small files have their real values, and each network program is written out as it would run.
"""

import posixpath
import re
import shlex
from collections.abc import Mapping
from itertools import pairwise

from msgspec.structs import replace

from interlock.calls.filters import files_of
from interlock.calls.references import Reference, Send, Sources, file_reference
from interlock.calls.shell.effects import ALL, Effects, Run
from interlock.calls.shell.git import Git
from interlock.calls.shell.invocation import Invoker
from interlock.calls.shell.network import is_remote
from interlock.calls.shell.words import (
    NOTHING,
    UNKNOWN,
    Word,
    merged,
    positional,
    sources_of,
    unknown_word,
)

MAX_TYPED_BYTES = 64 * 1024
"""A longer value is no credential, so it is judged as data wherever it stands."""

_PLAIN_LOADING = re.compile(
    r"""(?x) "?[$<]\( (?: (?:
        (?:cat|e?grep) [ ] (?: '[^']*+' | "(?:[^"$`\\]|\$(?="))*+" | [^|;&()$`<\n'"\\] )*+
        | sed (?: [ ]-[Ee] | [ ]' (?: (?: s/[^/']*+//g? | /[^/']*+/d ) ;?[ ]? )++ '
            | [ ][\w./-]*env[\w.]*+ )++
        | tr [ ]-d [ ] '\\r' | xargs (?: [ ]-\w+ | [ ]\d | [ ]'\\n' )*+
    ) [ ]*+ (?: \|[ ]*+ | (?=\)) ) )++ \)"?"""
)
"""A substitution that adds no setting to those in its files."""
_DECLARING = frozenset({"export", "declare", "typeset", "local", "readonly"})
_LISTS_VARIABLES = re.compile(
    r"(?:env|printenv)(?: -0| --null)?$|set$|(?:export|declare|typeset)(?: -[px]+)?$|ps .*\be"
)
_SETTING = re.compile(
    r"^[ \t]*(?:export[ \t]+|declare[ \t]+-x[ \t]+)?([A-Za-z_]\w*)="
    r"""('[^']*'|"(?:[^"\\]|\\.)*"|\$\(.*\)|\S*)""",
    re.MULTILINE,
)
_ENVIRONMENT_IN_CODE = re.compile(
    r"""(?:\bos\.environ(?:\.get)?|\bgetenv|\bprocess\.env|\$?\bENV(?:IRON)?|(?<![\w./$-])env)\b"""
    r"""(?:[.\[({]\s*["']?([A-Za-z_]\w*+)(?!\())?"""
)
_RUNS_CODE = re.compile(r"(?:python[\d.]*|node|perl|ruby|php) (?:.* )?-[ceEpr] |(?:jq|[gmn]?awk) ")
_IN_TEMPLATE = re.compile(r"\$\{?([A-Za-z_]\w*)")
_CURL_VARIABLE = re.compile(r"(?:--variable=)?%(\w+)")
_PUT = re.compile(
    r"(?:^|;)\s*-?(?:m?put|reput|send|mirror\s+-R)\s+(?:-\S+\s+)*(\"[^\"]+\"|[^\s;]+)", re.MULTILINE
)
_STANDARD_INPUT = re.compile(r"(?:\A|[@<=]|\A-\w*T)(?:[-.]|/dev/stdin|/dev/fd/\d|/proc/self/fd/\d)(?:;|\Z)")
_FILE_PARAMETER = re.compile(r"(?:^|=)fileb?://(.+)")
_SENT_BY_CLIENT = re.compile(
    r" (?:(?:storage (?:cp|mv|rsync)|compute scp)(?= .* [^-\s]\S*:)|snippet create|release (?:create|upload)"
    r"|api(?= .*(?:=@|--input))) (?P<files>.*)"
)
_SETS_UP_CONTAINER = re.compile(
    r"(?:docker|podman) (?:compose |buildx |container )?(?:build|run|create|exec) "
    r"(?!.*\b(?:curl|wget|nc|ncat|socat)\b)"
)
_CONTAINER_VARIABLE = re.compile(r"(?:-e|--env|--build-arg)[ =][A-Za-z_]\w*=")
_LOADS_DOTENV = frozenset({"dotenv", "dotenvx", "env-cmd"})
_SUBSTITUTED_FILE = "/dev/fd/"


class Follower(Invoker):
    """An `Invoker` that also follows what is sent by reference."""

    _held_open: Sources = ()
    """The files that `exec` has opened for the commands after it."""

    def invoke(self, words: list[Word], stdin: Word, prefix: dict[str, Word]) -> Word:
        effects = self._effects
        if not words:
            return super().invoke(words, stdin, prefix)
        name = posixpath.basename(words[0].text)
        if name == "exec" and len(words) == 1:
            self._held_open = merged(self._held_open, stdin.sources)
        elif self._held_open and not stdin.sources and stdin.text in ("", UNKNOWN):
            stdin = unknown_word(self._held_open)
        effects.names_something |= _takes_lists(name, words)
        if effects.machine and (spelt := _spelt_out(effects, name, words, stdin)) is not words:
            words, name = spelt, posixpath.basename(spelt[0].text)
        # These leave their input alone unless told, as in a loop that reads lines from a file.
        if name in ("curl", "wget") and not any(_STANDARD_INPUT.search(word.text) for word in words):
            stdin = replace(stdin, sources=())
        settings = [word for word in words[1:] if _holds_settings(name, word)]
        is_sourcing = name in ("source", ".")
        made = [word for word in words[1:2] if word.text.startswith("/dev/")] if is_sourcing else settings
        if not all(_PLAIN_LOADING.fullmatch(word.written) for word in made):
            effects.environment.is_unknown = True
        # In `env $(cat .env) curl`, the substitution is not the program.
        if name in ("env", "export") and settings and effects.machine:
            self._source(sources_of(settings))
            words, settings = [word for word in words if word not in settings], []
        passing = (
            [word.text for word in words[1:] if word.text not in prefix] if name in _DECLARING else prefix
        )
        earlier = {one: effects.variables.get(one) for one in passing if one.isidentifier()}
        outer, effects.run = effects.run, (run := Run(name, words, effects.cwd))
        try:
            output = self._follow(run, stdin, prefix, super().invoke(words, stdin, prefix))
            self._follow_started(run, stdin, prefix)
        finally:
            effects.run = outer
        if effects.machine:
            # `K=v cmd` sets K for cmd alone, and `export K` does not change it.
            for variable, value in earlier.items():
                effects.variables.pop(variable, None)
                effects.variables.update({variable: value} if value else {})
        if is_sourcing:
            self._source(merged(tuple(run.opened), stdin.sources))
        elif settings and name != "env":
            self._source(sources_of(settings))
        return output

    def _follow_started(self, run: Run, stdin: Word, prefix: dict[str, Word]) -> None:
        """The network programs that an opaque program plainly starts."""
        effects = self._effects
        program = effects.facts.find(run.name)
        is_followed = "command" in program.operands and run.name != "parallel"
        may_wrap = not (program.is_known or is_followed)
        wrapped = _commands_among(run.words) if may_wrap else []
        runs_code = program.syntax in ("sed", "interpreter") or "code" in program.operands
        scripts = _commands_inside(run.name, run.words) if runs_code else []
        if not (wrapped or scripts):
            return
        if not effects.machine:
            effects.outgoing.append(Send(""))
            return
        if run.name in _LOADS_DOTENV and wrapped:
            named = [word for word in run.words[1 : -len(wrapped[0])] if ".env" in word.text]
            self._source(merged(*map(effects.touch, named or [Word(".env")])))
        effects.depth += 1
        for command in wrapped:
            self.invoke(command, stdin, prefix)
        for script in scripts:
            self._run_script(script, NOTHING)
        effects.depth -= 1

    def _follow(self, run: Run, stdin: Word, prefix: dict[str, Word], output: Word) -> Word:
        """What the command prints."""
        effects, name, arguments = self._effects, run.name, run.words[1:]
        shown = Git(effects).run(arguments, stdin) if name == "git" else ()
        if run.sends or name in ("docker", "podman", "kubectl", "oc"):
            self._send(run, stdin, prefix, shown)
        if printer := effects.passing.printer(run.line):
            effects.names_something, effects.printed_for = True, printer.hosts
            return unknown_word((Reference("output", printer.name, hosts=printer.hosts),))
        if run.sends:
            # An answer holds nothing of the question, or else the question was judged on its way out.
            return unknown_word(tuple(one for one in run.opened if one.name.startswith("file:")))
        if variables := self._variables_shown(run, stdin):
            return (
                variables if not output.sources else unknown_word(merged(variables.sources, output.sources))
            )
        if name == "printf" and len(arguments) > 2 and arguments[0].text == "-v":
            effects.variables[arguments[1].text] = unknown_word(sources_of(arguments))
            return NOTHING
        if name in ("mapfile", "readarray"):
            names = [word.text for word in arguments[-1:] if word.text.isidentifier()]
            effects.assign(names[0] if names else "MAPFILE", unknown_word(stdin.sources))
        if name in ("echo", "printf"):
            return _printed(arguments, output)
        if name in ("ls", "realpath", "readlink") and effects.machine:
            return _listed(name, arguments)
        if name == "read" and effects.machine:
            self._read_line(arguments, effects.settled(stdin))
        if name == "set" and arguments[:1] and arguments[0].text == "--":
            effects.variables.update(positional(arguments[1:]))
        if effects.passing.opaque.match(run.line):
            return NOTHING if name in _DECLARING or name in ("source", ".", "cd") else unknown_word()
        return self._filtered(run, stdin, output) or replace(
            output, sources=effects.passed_on(merged(output.sources, shown))
        )

    def _read_line(self, arguments: list[Word], stdin: Word) -> None:
        """One variable stands for every line in turn."""
        names = [word.text for word in arguments if word.text.isidentifier()]
        if len(names) == 1 and stdin.text and not stdin.unknown:
            lines = stdin.text.replace(" ", "\n") if stdin.pattern else stdin.text.strip()
            self._effects.variables[names[0]] = stdin.part(lines)

    def _filtered(self, run: Run, stdin: Word, output: Word) -> Word | None:
        """A filter can be worked out only where its input is one file or value, and nothing else."""
        arguments = run.words[1:]
        command = (run.name, *(word.text for word in arguments))
        if not output.sources or (files := files_of(command)) is None:
            return None
        if any(word.unknown or (word.sources and not self._effects.machine) for word in arguments):
            return None
        if files:
            sources = tuple(run.opened)
            is_plain = all(one.file and one.file.raw in files and not one.enciphered for one in sources)
            is_whole = (
                len(files) == 1
                and len(sources) == 1
                and not any(one.file and (one.file.pattern or one.file.recursive) for one in sources)
            )
            # Given several files, grep labels each line, and the others join them.
            if not sources or not is_plain or not (is_whole or run.name.endswith("grep")):
                return None
        elif stdin.verbatim:
            sources, is_whole = stdin.sources, True
        else:
            return None
        given = sources_of(arguments)
        if run.name != "cat":
            sources = tuple(replace(one, filters=(*one.filters, command)) for one in sources)
        text = output.text if run.name == "cat" else UNKNOWN
        return Word(text, True, merged(sources, given), verbatim=is_whole and not given)

    def _variables_shown(self, run: Run, stdin: Word) -> Word | None:
        """The output of a program that reads variables with no `$` before their names."""
        effects, line = self._effects, run.line
        if _LISTS_VARIABLES.match(line):
            names = [ALL]
        elif run.name == "printenv" or line.startswith(("declare -p ", "typeset -p ")):
            names = [word.text for word in run.words[1:] if not word.text.startswith("-")]
        elif run.name == "envsubst":
            template = " ".join([word.text for word in run.words[1:]] or [effects.settled(stdin).text])
            names = _IN_TEMPLATE.findall(template) if effects.machine else [ALL]
        elif _RUNS_CODE.match(line):
            code = " ".join(word.text for word in run.words[1:] if not word.text.endswith(".env"))
            names = [found[1] or ALL for found in _ENVIRONMENT_IN_CODE.finditer(code)]
        else:
            return None
        values = [effects.all_variables() if name == ALL else effects.variable(name) for name in names]
        if len(values) == 1 and run.name in ("env", "printenv"):
            return values[0]
        return unknown_word(sources_of(values)) if values else None

    def _source(self, sources: Sources) -> None:
        """Set the variables that these files do. The rest of a sourced script is not followed."""
        effects = self._effects
        effects.sets.add(ALL)
        effects.spend(len(effects.paths) // 8)
        changed: set[str] = set()
        for use in effects.paths:
            effects.environment.is_unknown |= use.reads and not use.writes and use.path in changed
            changed.update([use.path] * use.writes)
        if not effects.machine:
            effects.sourced = merged(effects.sourced, tuple(one for one in sources if one.file))
            return
        for source in sources:
            content = effects.content(source)
            if content is None or source.kind == "output":
                effects.sourced = merged(effects.sourced, (source,) * (source.kind == "output"))
                continue
            for name, text in _SETTING.findall(content.decode("utf-8-sig", "replace")):
                effects.spend()
                quote = text[:1] if text[:1] in ("'", '"') else ""
                value = text[1:-1] if quote else text
                own = Reference("variable", f"${name}", source.file, value)
                if quote != "'" and re.search(r"\$[{(A-Z_]|`", text):
                    with effects.environment.sourcing():
                        self._run_script(Word(f"{name}={text}"), NOTHING)
                    made = effects.variables.get(name, NOTHING)
                    if made.sources:
                        continue
                effects.variables[name] = Word(value, True, (own,), verbatim=True)

    def _send(self, run: Run, stdin: Word, prefix: dict[str, Word], pushed: Sources) -> None:
        effects, words = self._effects, run.words
        attached = merged(
            pushed, self._files_sent(run, stdin), tuple(one for one in run.uploaded if one in run.opened)
        )
        if not run.sends:
            words, stdin = words[:1] if attached else [], NOTHING
        elif run.name == "git":
            stdin = NOTHING
        elif _SETS_UP_CONTAINER.match(run.line) and "DOCKER_HOST" not in effects.variables:
            words = _without_container_variables(words)
        facts = effects.facts
        program = facts.find(run.name)
        logins = program.credential_variables
        settings = {
            name: value
            for name, value in effects.variables.items()
            if (not value.sources and facts.steers(name))
            or (
                name in effects.sets
                and (program.role_of_variable(name) or facts.routing_variables.match(name))
            )
            or (name in prefix and logins and logins.match(name))
            or facts.redirects(program, name)
        }
        if run.sends and self.may_go_anywhere:
            # The line that stands for this run would not show why, so no value in it counts as a login.
            attached = merged(attached, sources_of((*words, *settings.values())))
        if words:
            send(effects, words, stdin, attached, settings)

    def _files_sent(self, run: Run, stdin: Word) -> Sources:
        """Those that no option names: the program finds them by a rule or a language of its own."""
        effects, texts = self._effects, [word.text for word in run.words[1:]]
        operands = [word for word in run.words[1:] if not word.text.startswith("-")]
        action = operands[0].text if operands else ""
        match run.name:
            case "curl":
                named = (_CURL_VARIABLE.match(text) for text in texts if "--variable" in run.line)
                return merged(*(effects.variable(found[1]).sources for found in named if found))
            case "aws" if named_files := [
                found[1] for text in texts if (found := _FILE_PARAMETER.search(text))
            ]:
                return merged(*(effects.touch(Word(name)) for name in named_files))
            case "gcloud" | "glab" if sent := _SENT_BY_CLIENT.search(run.line):
                places = [
                    word for word in operands if word.text in sent["files"].split() and not is_remote(word)
                ]
                given = (word.part(word.text.rpartition("@")[2]) for word in places)
                return merged(*(effects.touch(name, recursive=True, guessed=True) for name in given))
            case "sftp" | "ftp" | "lftp" | "tftp" | "smbclient":
                batches = [effects.read(texts[at + 1]) for at, text in enumerate(texts[:-1]) if text == "-b"]
                names = _PUT.findall("\n".join([*texts, stdin.text, *batches]))
                files = (Word(name.strip('"'), pattern="*" in name) for name in names)
                return merged(*(effects.touch(file, recursive=True) for file in files))
            case "npm" | "pnpm" | "yarn" if "publish" in texts[:2] and "--dry-run" not in texts:
                places = [
                    word
                    for word in operands
                    if word.text.startswith((".", "/")) or word.text.endswith(".tgz")
                ]
                packed = effects.touch(places[0] if places else Word("."), recursive=True, guessed=True)
                return tuple(replace(one, packed_by="npm") for one in packed[:1])
            case "gh" if texts[:2] == ["repo", "create"] and "--push" in texts:
                return Git(effects).publish(effects.cwd)
            case "docker" | "podman" | "kubectl" | "oc" if (
                "cp" in (action, *texts[:3]) and ":" in operands[-1].text
            ):
                ends = operands[[word.text for word in operands].index("cp") + 1 : -1][-1:]
                return merged(
                    stdin.sources,
                    *(effects.touch(end, recursive=True) for end in ends if ":" not in end.text),
                )
        return ()


def send(
    effects: Effects, words: list[Word], stdin: Word, attached: Sources, settings: Mapping[str, Word] = {}
) -> None:
    """Note what one network program is given by reference."""
    given = sources_of(word for word in (*words, *settings.values()) if _SUBSTITUTED_FILE not in word.text)
    if not (given or attached or stdin.sources):
        return
    if not effects.machine:
        effects.outgoing.append(Send(""))
        return
    typed: list[Reference] = []

    def spelt(word: Word) -> str:
        """Where it is not known what becomes of a value, the value itself stands in."""
        values = {
            one: _short_text(effects, one) for one in word.sources if _SUBSTITUTED_FILE not in word.text
        }
        known = {one: text for one, text in values.items() if text is not None}
        hidden = [text for text in known.values() if text not in word.text]
        text = word.text.replace(UNKNOWN, " ".join(hidden)) if hidden else word.text
        typed.extend(one for one, value in known.items() if value in text)
        return text

    texts = list(map(spelt, words))
    for at, text in enumerate(texts[1:], 1):
        # A header is kept in a file so that `ps` does not show it.
        if texts[at - 1] in ("-H", "--header") and text.startswith("@") and texts.count(text) == 1:
            for one in [one for one in attached if one.file and one.file.raw == text[1:]]:
                if (
                    (header := _short_text(effects, one))
                    and "\n" not in header
                    and sum(text[1:] in other for other in texts) == 1
                ):
                    texts[at], attached = header, tuple(other for other in attached if other != one)
                    typed.append(one)
    line = " ".join(
        [*(f"{name}={shlex.quote(spelt(value))}" for name, value in settings.items()), shlex.join(texts)]
    )
    attached = merged(attached, tuple(one for one in given if one not in typed))
    if stdin.sources:
        known = len(typed)
        piped = spelt(effects.settled(stdin))
        if len(piped.split()) == 1 and typed[known:] == list(stdin.sources):
            line = f"echo {shlex.quote(piped)} | {line}"  # it may be a login
        else:
            attached = merged(attached, stdin.sources)
    effects.spend(len(line) // 256)
    effects.outgoing.append(Send(line, merged(tuple(typed)), attached))


def _without_container_variables(words: list[Word]) -> list[Word]:
    """They are only put in a program's environment, as with `--env-file`."""
    return [
        Word(word.text.partition("=")[0])
        if _CONTAINER_VARIABLE.match(word.text) or _CONTAINER_VARIABLE.match(f"{before} {word.text}")
        else word
        for before, word in zip(["", *(one.text for one in words)], words, strict=False)
    ]


def _short_text(effects: Effects, reference: Reference) -> str | None:
    content = effects.content(reference)
    if content is None or len(content) > MAX_TYPED_BYTES or b"\0" in content:
        return None
    try:
        return content.decode().strip()
    except UnicodeDecodeError:
        return None


def _holds_settings(program: str, word: Word) -> bool:
    """As in `export $(cat .env)`: the names come from a file too."""
    takes_settings = program in _DECLARING or program in ("env", "eval")
    return (
        takes_settings and bool(word.sources) and word.written.lstrip('"').startswith(("$", "`", "export $"))
    )


def _printed(words: list[Word], output: Word) -> Word:
    given = [word for word in words if word.sources]
    if any(word.text not in output.text for word in given):
        return unknown_word(sources_of(given))
    is_whole = len(given) == 1 and given[0].verbatim and given[0].text == output.text
    return Word(output.text, True, sources_of(given), output.pattern, verbatim=is_whole)


def _listed(program: str, words: list[Word]) -> Word:
    names = [word for word in words if not word.text.startswith("-")]
    hidden = any(re.fullmatch(r"-\w*[aA]\w*|--all", word.text) for word in words)
    if program == "ls" and not names:
        return Word("* .[!.]*" if hidden else "*", True, pattern=True)
    return Word(" ".join(word.text for word in names), True, pattern=any(word.pattern for word in names))


# Arguments and commands that a program is given in a file, a pipe or a language of its own. They only show
# what is sent by reference. The program itself stays as opaque as its own words make it.

_CURL_SETTING = re.compile(
    r"""^[ \t]*(-[a-zA-Z]|(?:--)?[a-z][a-z\d.-]+)[ \t]*[=:]?[ \t]*(?:"((?:[^"\\\n]|\\.)*)"|(\S*))""",
    re.MULTILINE,
)
_SENDER = r"(?:\S*/)?(?:curl|wget|nc|ncat|socat|scp|rsync)"
_STARTS_COMMAND = re.compile(rf"{_SENDER}|(?:ba|z)?sh")
_IN_SED = re.compile(r"(?:^|[;\n{=])[ \t]*(?:[\d$,]*|/[^/\n]*/)e[ \t]+(.+)")
_IN_CODE = re.compile(rf"""(["'`])((?:[^"'`\n]{{0,200}}[|;&] ?)?{_SENDER} (?:(?!\1).){{1,2048}})\1""")
_RUNS_COMMANDS = re.compile(r"\b(?:system|popen|exec|execSync|shell_exec|getoutput)\s*\(|shell=True")
_LIST_OPTIONS = {
    "tar": ("-T", "--files-from"),
    "gtar": ("-T", "--files-from"),
    "bsdtar": ("-T", "--files-from"),
    "rsync": ("--files-from",),
    "curl": ("-K", "--config"),
}


def _spelt_out(effects: Effects, name: str, words: list[Word], stdin: Word) -> list[Word]:
    """A command that sends the same files and values, and names each."""
    texts = [word.text for word in words]
    if name.startswith("python") and texts[1:4] in (["-m", "zipfile", "-c"], ["-m", "tarfile", "-c"]):
        return [Word("tar"), Word("-cf"), *words[4:]]
    if name == "cpio" and re.search(r" (?:-[a-zA-Z]*o|--create)", " ".join(texts)):
        return [Word("cat"), *_names(effects.settled(stdin))]
    if name == "zip" and "-@" in texts:
        return [*words, *_names(effects.settled(stdin))]
    rest, files = _take_option(words, _LIST_OPTIONS.get(name, ()))
    if not files:
        return words
    lists = [effects.settled(stdin) if one.text == "-" else _text_of(effects, one) for one in files]
    if name == "curl":
        return [*rest, *(word for one in lists for word in _curl_arguments(one))]
    names = [word for one in lists for word in _names(one)]
    if name != "rsync":
        return [*words, *names]
    if not names or len(rest) < 3 or any(word.text.startswith("-") for word in rest[-2:]):
        return words
    inside = (Word(posixpath.join(rest[-2].text, one.text.lstrip("/")), pattern=one.pattern) for one in names)
    return [*rest[:-2], *inside, rest[-1]]


def _takes_lists(name: str, words: list[Word]) -> bool:
    return name in ("cpio", "zip") or bool(_take_option(words, _LIST_OPTIONS.get(name, ()))[1])


def _commands_among(words: list[Word]) -> list[list[Word]]:
    """A program that is not known may be a wrapper, as in `direnv exec . curl URL`."""
    starts = (at for at, word in enumerate(words[1:-1], 1) if _STARTS_COMMAND.fullmatch(word.text))
    command = words[next(starts, len(words)) :]
    texts = [word.text for word in command]
    if ":::" not in texts:
        return [command] if command else []
    at = texts.index(":::")  # GNU parallel runs it once for each word after this
    template = [*command[:at], *[Word("{}")] * ("{}" not in texts)]
    return [[value if word.text == "{}" else word for word in template] for value in command[at + 1 :]]


def _commands_inside(name: str, words: list[Word]) -> list[Word]:
    """Those that sed's `e` runs, or that inline code hands to a shell as one string."""
    if name in ("sed", "gsed"):
        return [word.part(found) for word in words[1:] for found in _IN_SED.findall(word.text)]
    code = (word for word in words[1:] if _RUNS_COMMANDS.search(word.text))
    return [word.part(found[2]) for word in code for found in _IN_CODE.finditer(word.text)]


def _take_option(words: list[Word], options: tuple[str, ...]) -> tuple[list[Word], list[Word]]:
    """The other words, and the option's values."""
    rest, values = words[:1], []
    for before, word in pairwise(words if options else ()):
        name, equals, value = word.text.partition("=")
        if before.text in options:
            values.append(word)
        elif equals and name in options:
            values.append(word.part(value))
        elif word.text not in options:
            rest.append(word)
    return rest, values


def _text_of(effects: Effects, file: Word) -> Word:
    if (written := effects.texts.get(effects.locate(file))) is not None:
        return Word(written)
    effects.touch(file)
    named = [file_reference(use) for use in effects.paths[-1:] if use.raw == file.text]
    return Word(effects.read(file.text), True, tuple(named))


def _names(listing: Word) -> list[Word]:
    names = listing.text.split() if listing.pattern else re.split(r"[\n\0]", listing.text)
    return [Word(name, pattern=listing.pattern) for name in names if name and UNKNOWN not in name]


def _curl_arguments(settings: Word) -> list[Word]:
    """Each value counts as if it were typed, so a login that is kept out of `ps` stays a login."""
    words = []
    file = next((one.file for one in settings.sources if one.file), None)
    for option, quoted, bare in _CURL_SETTING.findall(settings.text):
        words.append(Word(option if option.startswith("-") else f"--{option}"))
        if value := re.sub(r"\\(.)", r"\1", quoted) or bare:
            sources = (Reference("variable", file.raw, file, value),) if file else settings.sources
            words.append(Word(value, bool(sources), sources))
    return words
