"""Find the parts of a shell command that may be wanted: logins, variables for a local run, and printed text.

A part goes to every place that could learn it. Programs learn what others were given through pipes, files and
the shell's memory, so a login goes to all the hosts of its command, unless the command uses none of these.
Where a program that cannot be told could learn a text, that text is no part, and so counts as data.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice

from msgspec.structs import replace

from interlock.calls.credentials import (
    host_of,
    logins_in_body,
    logins_in_url,
    names_a_credential,
    slot_of_header,
    slots_of,
)
from interlock.calls.describe import ARGUMENT_LISTS, SHELLS, commands_in, environment_of
from interlock.calls.hosts import is_loopback, looks_like_host, split_url, url_destination, user_info
from interlock.calls.names import vocabulary
from interlock.calls.parts import Host, Machine, NamedProgram, Part, Place, Position, Slot
from interlock.calls.reach import senders_in, sends_only_where_it_says, shows_variables
from interlock.calls.runs import ProgramRun, conventions
from interlock.calls.shell.analysis import analyse, command_line
from interlock.calls.shell.effects import ClientLogin
from interlock.calls.shell.parsing import parse_script
from interlock.calls.shell.words import Word
from interlock.model.catalog import Catalog
from interlock.model.values import JsonObject
from interlock.text.words import words_of

MAX_PARTS = 256
"""Of one command. Any further credential counts as data."""
MAX_LAUNCHER_WORDS = 64
_VARIABLE = re.compile(r"\$\{?(\w+)")
_EXPORTS = re.compile(r"export |set (?:\S+ )*?(?:-[a-z]*a|allexport)")
_EXPANSION = re.compile(r"\$(?:([A-Za-z]\w*)|\{([A-Za-z]\w*)\})|\$(?!\?)|[`!]|[<>]\(")
_ASSIGNMENT = re.compile(r"\w+=")
_FUNCTION = re.compile(r"\bfunction\s|\(\s*\)\s*(?:[{(\[]|(?:if|for|while|until|case)\b)")
_URL = re.compile(r"[A-Za-z][\w+.-]{0,31}://[^\s\"'`]*")
_SQL_FILE = re.compile(
    r"(?:\s(?:-f\s*|--file[ =]|<\s*)[\w./~-]+\.sql"
    r"|\b(?:z?cat|gunzip -c|gzip -dc) [\w./~-]+\.sql(?:\.gz)? \|)(?=\s|\Z)"
)
_LOG = re.compile(r".*\.(?:log|out|txt)")
_REMEMBERS = r"\$\{?(?:_\b|BASH|!\w)|\bset -\w*[xv]"
_UNNAMED = Host("", 0, tls=True, unverified=True)
"""It equals no host that a command names."""
_STORES = ("s3", "gs")
"""Such a URL names a bucket to its vendor's API, and no host."""


def commands_of(
    holder: JsonObject, name: str, at: Position, catalog: Catalog, *, here: bool
) -> list["CommandParts"]:
    """Those of `holder[name]`, where `at` leads to `holder`. `here` is whether they run on this machine."""
    positions = tuple((*at, key) for key in (name, *ARGUMENT_LISTS, "env", "environment"))
    environment = environment_of(holder)
    return [
        CommandParts(one, environment, positions, catalog, here=here) for one in commands_in(holder, name)
    ]


def _weakest(slots: Iterable[Slot]) -> Slot:
    """A text that stands in several slots counts for the one that is least a credential's."""
    return max(slots, key=lambda slot: slot.value, default=Slot.CREDENTIAL)


class CommandParts:
    """One command line or argument vector."""

    def __init__(
        self,
        command: str | Sequence[str],
        environment: Mapping[str, str],
        at: tuple[Position, ...],
        catalog: Catalog,
        *,
        here: bool,
    ) -> None:
        # Some clients hand every command to a shell this way.
        is_wrapped = not isinstance(command, str) and len(command) == 3 and command[1] in ("-c", "-lc")
        if is_wrapped and command[0] in SHELLS:
            command = command[2]
        self._catalog = catalog
        self._here = here
        self._is_script = isinstance(command, str)
        self._line = command if isinstance(command, str) else " ".join(command)
        self._at = at
        self._environment = environment
        self._effects = effects = analyse(command, catalog, environment=environment)
        self._command = effects.command(command_line(command))
        self._is_known = sends_only_where_it_says(self._command, catalog)
        self._known = vocabulary(catalog)
        self._senders = senders_in(self._command, catalog)
        self._shows_any_variable = "${!" in self._line or shows_variables(effects.parts)

    @cached_property
    def hosts(self) -> tuple[Host, ...]:
        """All that it calls. One that it does not name, as in `git push origin`, has no name."""
        effects = self._effects
        logins = [self._hosts_of(login.endpoints) or (_UNNAMED,) for login in effects.logins]
        taken = {one for login in effects.logins for one in login.endpoints}
        rest = self._hosts_of({one.endpoint for one in effects.destinations} - taken)
        return tuple(dict.fromkeys(host for hosts in (*logins, rest) for host in hosts))

    @cached_property
    def _receivers(self) -> tuple[Host, ...]:
        """A server that is set up elsewhere, such as git's remote, gets only what is piped to it."""
        return tuple(host for host in self.hosts if host != _UNNAMED or self._effects.relays)

    def parts(self) -> list[Part]:
        if not self._effects.understood:
            return []
        kinds = (self.stored(), self._logins(), self._for_a_run(), self._signing_keys(), self._printed())
        return list(islice(chain(*kinds), MAX_PARTS))

    def _hosts_of(self, endpoints: Iterable[str], *, as_audience: bool = False) -> tuple[Host, ...]:
        """With a second host, one of them may be a proxy, or take the place of a vendor's API."""
        effects, endpoints = self._effects, set(endpoints)
        # A mail client logs in at its server, if it is given one, and not at the recipient's.
        servers = {one.endpoint for one in effects.destinations if one.kind != "address"}
        buckets = {one.endpoint for one in effects.destinations if split_url(one.raw)[0] in _STORES}
        endpoints = (endpoints & servers) - buckets or endpoints
        neighbours = effects.neighbours if as_audience else ()
        is_plain = not slots_of(self._catalog).plain_http_clients.isdisjoint(effects.programs)
        return tuple(
            dict.fromkeys(
                host_of(
                    replace(one, host="localhost") if one.host in neighbours else one,
                    direct=self._here and len(endpoints) == 1,
                    port=80 * (is_plain and not split_url(one.raw)[0]),
                )
                for one in effects.destinations
                if one.endpoint in endpoints
            )
        )

    def _logins(self) -> Iterator[Part]:
        effects = self._effects
        also: tuple[Place, ...] = ()
        if not self._is_known:
            if not (self._only_runs_sql_files() or self._other_programs_run_apart()):
                return
            also = (Machine.PROGRAM,)
        apart = self._is_plain and effects.local and not effects.relays
        apart = apart and not any(use.reads or use.writes for use in effects.paths)
        held: dict[str, list[Part]] = {}
        seen: set[str] = set()
        for login in effects.logins:
            is_alone = apart or not login.endpoints or self._receivers == self._hosts_of(login.endpoints)
            hosts = self._hosts_of(login.endpoints, as_audience=True) if is_alone else self._receivers
            to = (*hosts, *also) if hosts else ()
            for name in login.variables:
                held.setdefault(name, []).append(Part(Slot.CREDENTIAL, to))
            for word, slot in self._presented(login):
                text = word.written if word.computed else word.text
                part = Part(slot, to, self._at, text)
                # A loop meets one credential many times; repeats count only where no loop can be behind them.
                if text and self._is_only_a_credential(word) and not (effects.looped and text in seen):
                    seen.add(text)
                    for name in _VARIABLE.findall(text):
                        held.setdefault(name, []).append(part)
                    yield part
        yield from self._held_in_variables(held)

    def _presented(self, login: ClientLogin) -> list[tuple[Word, Slot]]:
        found = [(word, self._slot_of(word, login)) for word in login.credentials]
        fields = [(word, one) for word in login.urls for one in logins_in_url(word.text, self._catalog)]
        for word in login.bodies if len(login.urls) == 1 else ():
            fields += [(word, one) for one in logins_in_body(word.text, login.urls[0].text, self._catalog)]
        for word, (text, slot) in fields[:MAX_PARTS]:
            if not word.computed or text in word.written:
                found.append((Word(text), slot))
            elif names := [name for name, one in self._effects.variables.items() if one.text == text]:
                found += [
                    (Word(text, True, written=use[0]), slot)
                    for use in islice(re.finditer(rf"\$\{{?{re.escape(names[0])}\b", word.written), 1)
                ]
        return found

    @cached_property
    def _presented_texts(self) -> list[str]:
        return [word.text for login in self._effects.logins for word, _ in self._presented(login)]

    def _held_in_variables(self, held: dict[str, list[Part]]) -> Iterator[Part]:
        """The values of the variables that only credentials use."""
        effects = self._effects
        exports = any(map(_EXPORTS.match, effects.parts))
        if self._shows_any_variable or (exports and self._senders - self._known.clients):
            return
        everywhere = _VARIABLE.findall(self._line)
        for name, uses in held.items():
            # `$@` holds a script's numbered variables too.
            is_named = name in effects.variables and not name.isdigit()
            if is_named and everywhere.count(name) == sum(bool(use.text) for use in uses):
                slot = _weakest(use.slot for use in uses)
                to = [place for use in uses for place in use.to]
                # Of a URL, only the user-info is a credential.
                value = effects.variables[name].text
                if text := user_info(value) if _URL.match(value) else value:
                    yield Part(slot, tuple(dict.fromkeys(to)), self._at, text)

    def _slot_of(self, word: Word, login: ClientLogin) -> Slot:
        header = re.compile(rf"([\w-]++)\s*+:\s*+{re.escape(word.text)}")
        hosts = self._hosts_of(login.endpoints)
        names = {found[1] for part in self._effects.parts for found in header.finditer(part)}
        return _weakest(slot_of_header(name, hosts, self._catalog) for name in names)

    def _is_only_a_credential(self, word: Word) -> bool:
        """Braces can make two logins of one text, which must not hide a copy that stands as data."""
        effects = self._effects
        # A wrapper's own words hold the whole command once more.
        names = self._known.clients
        uses = sum(part.count(word.text) for part in effects.parts if part.partition(" ")[0] in names)
        return uses <= sum(text.count(word.text) for text in self._presented_texts)

    @cached_property
    def _is_plain(self) -> bool:
        """Whether it expands nothing but variables that it has set to a literal, folders and numbers."""
        variables = self._effects.variables
        idle = re.compile(conventions(self._catalog).idle_expansions)
        names = {found[1] or found[2] or "" for found in _EXPANSION.finditer(idle.sub("", self._line))}
        return all(
            (not variables[name].computed or idle.fullmatch(variables[name].written))
            and not name.startswith("BASH")
            if name in variables
            else name in ("HOME", "PWD")
            for name in names
        )

    @cached_property
    def _statements(self) -> list[tuple[str, str]]:
        """What the script runs one after another, each with the grammar's name for it."""
        if not self._is_script:
            return [("command", self._command.line)]
        script = parse_script(self._line)
        found, pending = [], [script.root]
        while pending:
            node = pending.pop()
            if node.type in ("program", "list"):
                pending += reversed(node.named_children)
            else:
                found.append(
                    (node.type, script.source[node.start_byte : node.end_byte].decode(errors="replace"))
                )
        return found if len(found) <= MAX_PARTS else []

    @cached_property
    def _steers_the_shell(self) -> bool:
        """Whether one statement could change what a later one means, or where its output goes."""
        effects = self._effects
        return (
            not self._statements
            or bool(_FUNCTION.search(self._line))
            or not {"exec", "alias", "trap", "eval", "enable", "hash", "coproc", "history", "fc"}.isdisjoint(
                effects.programs
            )
            or not {"source", "."}.isdisjoint(self._senders)
            or shows_variables(effects.parts)
        )

    def _only_runs_sql_files(self) -> bool:
        """Such a file can start programs, so it is as good as one of the user's own."""
        plain = _SQL_FILE.sub("", self._line)
        if plain == self._line or not self._here or self._runs_what_it_writes or not self._is_plain:
            return False
        without_files = analyse(plain, self._catalog, environment=self._environment)
        return sends_only_where_it_says(without_files.command(plain), self._catalog) and all(
            self._effects.facts.find(name).port for name in self._senders
        )

    @property
    def _runs_what_it_writes(self) -> bool:
        paths = self._effects.paths
        written = {use.path for use in paths if use.writes}
        # Looking at a log runs nothing.
        runs = " ".join(part for part in self._effects.parts if part.split(" ")[0] not in self._known.filters)
        written -= {path for path in written if _LOG.fullmatch(path) and path.rpartition("/")[2] not in runs}
        return any(use.reads and not use.writes and use.path in written for use in paths)

    def _other_programs_run_apart(self) -> bool:
        """As in `npm start & sleep 2; curl ...`, or where the client runs code, as `pip install` does."""
        effects = self._effects
        if effects.escapes or self._steers_the_shell or not self._is_plain:
            return False
        is_local = all(is_loopback(host.name) for host in self._receivers)
        if not is_local and (
            not self._here or self._runs_what_it_writes or any(map(self._is_given_code, effects.parts))
        ):
            return False
        for _, text in self._statements:
            own = analyse(text, self._catalog)
            if any(login.credentials or login.urls for login in own.logins) and (
                len(senders_in(own.command(text), self._catalog)) > 1 or any(use.writes for use in own.paths)
            ):
                return False
        return True

    @cached_property
    def _runs(self) -> list[ProgramRun]:
        return [ProgramRun(words, self._catalog) for words in self._effects.runs[:MAX_PARTS]]

    def stored(self) -> Iterator[Part]:
        """All of a command that only fills a store of secrets, perhaps from the project's settings."""
        effects, known = self._effects, conventions(self._catalog)
        runs = [
            run
            for run, words in zip(self._runs, effects.runs, strict=False)
            if run.spelling not in (*known.feeders, "source", ".")
            and not re.fullmatch(known.checks, " ".join(word.text for word in words))
        ]
        stores = [run.store() for run in runs]
        statements = [
            text
            for _, text in self._statements
            if not text.startswith(("source ", ". ")) and not re.fullmatch(known.checks, text)
        ]
        logins = {one for login in effects.logins for one in login.endpoints}
        # A variable or an earlier statement could choose another store.
        if (
            self._here
            and len(stores) == len(statements)
            and len({run.command for run in runs}) == 1
            and None not in stores
            and len(effects.runs) <= MAX_PARTS
            and not (effects.variables or self._steers_the_shell or effects.cwd)
            and all(one.endpoint in logins for one in effects.destinations)
        ):
            hosts = [host for store in stores for host in store or ()]
            yield Part(Slot.CREDENTIAL, (Machine.STORE, *self._named(hosts, direct=True)))

    def _for_a_run(self) -> Iterator[Part]:
        """A program may take what it is handed to any host that the command names."""
        if not self._here or self._is_known:
            return
        effects = self._effects
        others = [run for run in self._runs if effects.facts.find(run.name).reach != "local"]
        variables = {
            name: Word(value)
            for run in others
            for name, value in run.settings(
                is_interpreter=effects.facts.find(run.name).syntax == "interpreter"
            )
        } | effects.variables
        if not self._runs_only_the_users_code(variables):
            return
        taken = {name for login in effects.logins for name in login.variables}
        to: tuple[Place, ...] = (Machine.PROGRAM, *self._hosts_for_a_run(variables))
        for name, value in variables.items():
            is_used = (
                name in taken or value.text in self._presented_texts or name in _VARIABLE.findall(self._line)
            )
            if value.text and not value.computed and not is_used:
                login = user_info(value.text)
                # As OPENAI_BASE_URL does for OPENAI_API_KEY.
                is_routed = any(
                    effects.facts.routing_variables.match(other)
                    and other.partition("_")[0] == name.partition("_")[0]
                    and one.text.startswith("https://")
                    for other, one in variables.items()
                )
                is_login = login or (is_routed and names_a_credential(words_of(name), self._catalog))
                yield Part(
                    Slot.CREDENTIAL if is_login else Slot.DATA, to, self._at, login or value.text, name
                )
        saves = rf"(?:echo|printf) [^<>|]*>>? ?{conventions(self._catalog).settings_files}"
        may_send = effects.outgoing or effects.sends or effects.destinations or not self._is_plain
        for _, text in () if may_send else self._statements:
            if re.fullmatch(saves, text):
                yield Part(Slot.CREDENTIAL, to, self._at, text)
        settings = {
            name: value.text
            for name, value in variables.items()
            if not names_a_credential(words_of(name), self._catalog)
        }
        for run in others:
            yield from self._login_options(run, settings)

    def _signing_keys(self) -> Iterator[Part]:
        """A signature does not show its key, so it may go wherever the command's clients take it."""
        effects, signs = self._effects, conventions(self._catalog).signs
        if (
            self._here
            and self._senders - self._known.clients == {"openssl"}
            and not (effects.escapes or self._steers_the_shell or re.search(_REMEMBERS, self._line))
            and not self._runs_only_the_users_code(effects.variables)
        ):
            found = [
                not any(word.computed for word in run) and re.fullmatch(signs, " ".join(w.text for w in run))
                for run in effects.runs
                if run[0].text.endswith("openssl")
            ]
            for key in {one[1] for one in found if one} if all(found) else ():
                if not any(key in value.text for value in effects.variables.values()):
                    yield Part(Slot.CREDENTIAL, (Machine.PROGRAM,), self._at, key)

    def _login_options(self, run: ProgramRun, settings: Mapping[str, str]) -> Iterator[Part]:
        """A script is the agent's to write, so its options mean nothing."""
        program = self._effects.facts.find(run.name)
        is_installed = run.spelling == run.name or (run.spelling.startswith("/") and run.stays_here)
        if (
            not is_installed
            or program.syntax
            or (program.reach == "network" and not run.is_launched)
            or self._effects.escapes
        ):
            return
        hosts = (*self._receivers, *self._named(list(run.hosts(settings)), direct=True))
        receiver = Machine.PROGRAM if hosts or run.stays_here else NamedProgram(run.name)
        fields = [one for url in run.urls() for one in logins_in_url(url, self._catalog)]
        for text, slot in (*((text, Slot.CREDENTIAL) for text in run.logins()), *fields):
            yield Part(slot, (receiver, *dict.fromkeys(hosts)), self._at, text)

    @staticmethod
    def _named(texts: Sequence[str], *, direct: bool) -> list[Host]:
        """Beside a second host, loopback may be a proxy."""
        found = [one for text in texts if (one := url_destination(text.removeprefix("jdbc:"), ""))]
        direct = direct and len({one.host for one in found}) == 1
        return [host_of(one, direct=direct) for one in found]

    def _runs_only_the_users_code(self, variables: Iterable[str]) -> bool:
        effects = self._effects
        return not (
            any(map(self._is_given_code, effects.parts))
            or self._runs_what_it_writes
            or effects.relays
            or any(use.uploaded for use in effects.paths)
            or (effects.network and (effects.escapes or not self._is_plain))
            or self._shows_any_variable
            or any(name.lower().endswith("proxy") and name.lower() != "no_proxy" for name in variables)
        )

    def _is_given_code(self, part: str) -> bool:
        """An interpreter may stand behind a launcher, as in `npx node -e ...`."""
        effects, words = self._effects, part.split(" ", MAX_LAUNCHER_WORDS)
        for number, word in enumerate(words):
            program = effects.facts.find(word.rpartition("/")[2])
            if program.syntax == "interpreter":
                return not re.match(slots_of(self._catalog).script_arguments, " ".join(words[number + 1 :]))
            if not number and (program.escape or program.syntax == "sed"):
                return effects.escapes
        return False

    def _hosts_for_a_run(self, variables: Mapping[str, Word]) -> Iterator[Host]:
        """A setting may name a service on this machine. An argument may as well name where to send things."""
        effects = self._effects
        yield from self._receivers
        settings = [
            text
            for name, value in variables.items()
            for text in _URL.findall(value.text) or [value.text] * ("HOST" in name.upper())
        ]
        # A client's own destinations are among the receivers already.
        clients = self._known.page_clients
        runs = (part.split() for part in effects.parts if not _ASSIGNMENT.match(part))
        given = [word for run in runs if clients.isdisjoint(run[:1]) for word in run[1:]]
        words = (word.rpartition("=")[2] for word in given if not _ASSIGNMENT.match(word))
        arguments = [text for word in words for text in _URL.findall(word) or [word] * looks_like_host(word)]
        for text in settings:
            yield from self._named([text], direct=True)
        yield from self._named(arguments, direct=True)

    @cached_property
    def _echoes(self) -> list[str]:
        """The statements that only write to the terminal."""
        return [
            text
            for kind, text in self._statements
            if kind == "command" and re.match(r"echo\s|printf\s+(?!\W*-v)", text) and "<<" not in text
        ]

    def _printed(self) -> Iterator[Part]:
        # A file or a variable that it expands could bring anything, but only `$_` and the like hold its text.
        remembers = re.search(r"\$\{?(?:_\b|BASH|!)|`|\$\(|[<>]\(", self._line)
        # Any program can read the shell's command line, so no client may be fed what another one printed.
        if self._here and not (remembers or self._effects.relays or self._steers_the_shell):
            for text in self._echoes if self._is_script or not self._echoes else self._line.split()[1:]:
                yield Part(Slot.DATA, (Machine.TERMINAL,), self._at, text)
