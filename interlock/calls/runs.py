"""Read one run of a program whose options the catalog does not spell out, by policies/catalog/runs.yaml.

Nobody knows what such a program does. But most take a login and a host in the same few ways, and it could
read the user's files by itself in any case. So it may be handed a credential in one of those ways, and every
word that could be a host counts as a place where the credential may go.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise

from msgspec import Struct, convert

from interlock.calls.credentials import names_a_credential
from interlock.calls.hosts import canonical_host, has_scheme, user_info
from interlock.calls.shell.words import Word
from interlock.model.catalog import Catalog
from interlock.text.words import words_of

_URL = re.compile(r"[A-Za-z][\w+.-]{0,31}://[^\s\"'`]*")
_SETTING = re.compile(r"([A-Za-z_][\w.-]*)=(.+)", re.DOTALL)
_IN_CONNECTION_STRING = re.compile(r"(?i)(?:\A|[; ])(server|data source|host|password|pwd)=([^; ]+)")
_IS_KEY = re.compile(r"\w[\w-]{19,}")
_IS_HOST = re.compile(r"localhost|[A-Za-z][\w-]*:\d{2,5}")


class _Client(Struct, frozen=True, forbid_unknown_fields=True):
    login: str = ""
    here: bool = False
    offline: bool = False


class Conventions(Struct, frozen=True, forbid_unknown_fields=True):
    """policies/catalog/runs.yaml, which explains each of these."""

    launchers: str
    clients: dict[str, _Client]
    host_options: str
    file_endings: frozenset[str]
    user_options: str
    login_commands: frozenset[str]
    starts_programs: str
    properties: str
    setting_options: frozenset[str]
    assigning: str
    shows_settings: str
    stores: dict[str, str]
    checks: str
    signs: str
    idle_expansions: str
    feeders: frozenset[str]
    settings_files: str


@cache
def conventions(catalog: Catalog) -> Conventions:
    return convert(catalog.document("runs"), Conventions)


class ProgramRun:
    def __init__(self, words: Sequence[Word], catalog: Catalog) -> None:
        self._catalog = catalog
        self._known = known = conventions(catalog)
        texts = [word.text for word in words]
        launcher = re.match(known.launchers, " ".join(texts[:5]))
        self.spelling, *self._arguments = texts[launcher[0].count(" ") if launcher else 0 :] or [""]
        self.is_launched = launcher is not None
        self.name = posixpath.basename(self.spelling)
        self._line = " ".join([self.spelling, *self._arguments])
        self._computed = {word.text for word in words if word.computed}
        self._client = next(
            (one for names, one in known.clients.items() if self.name in names.split()), _Client()
        )

    @property
    def command(self) -> tuple[str, ...]:
        """Such as `gh secret set`."""
        return self.spelling, *self._arguments[:2]

    @property
    def stays_here(self) -> bool:
        """Unless its command names a host."""
        return self._client.here or self._client.offline

    @property
    def _is_literal(self) -> bool:
        starts = self._known.starts_programs
        return not (self._computed or any(re.fullmatch(starts, one) for one in self._arguments))

    def _options(self) -> Iterator[tuple[str, str]]:
        """Each option with what may be its value."""
        for word, following in pairwise([*self._arguments, ""]):
            name, equals, value = word.partition("=")
            if word.startswith("-"):
                yield (name, value) if equals else (word, "" if following.startswith("-") else following)
                if word[:2] in ("-h", "-S", *self._client.login.split()) and word[2:] and not equals:
                    yield word[:2], word[2:]

    def logins(self) -> list[str]:
        """The texts that it is given to log in with."""
        if not self._is_literal:
            return []
        found = [
            value
            for name, value in self._options()
            if name in self._client.login.split() or names_a_credential(words_of(name), self._catalog)
        ]
        for before, word in pairwise(["", *self._arguments]):
            if before in self._known.login_commands and _IS_KEY.fullmatch(word):
                found.append(word)
            found += map(user_info, _URL.findall(word)[:1] if " " not in word else ())
            pairs = _IN_CONNECTION_STRING.findall(word)
            found += [value for name, value in pairs if name[0] in "pP" and word.count("=") > 1]
        return list(filter(None, found))

    def _without_users(self) -> list[str]:
        """Its arguments, but for the mail addresses that say who logs in."""
        user = re.compile(rf"{self._known.user_options}[ =][\w.+-]+@[\w.-]+")
        return [
            word
            for before, word in pairwise(["", *self._arguments])
            if not (user.fullmatch(word) or user.fullmatch(f"{before} {word}"))
        ]

    def urls(self) -> list[str]:
        """Those whose query it may be given a login in."""
        return [word for word in self._arguments if _URL.fullmatch(word)] if self._is_literal else []

    def hosts(self, settings: Mapping[str, str]) -> Iterator[str]:
        """All that could name one, in its words or among the values of its variables."""
        if self._client.offline:
            return
        logins = self.logins()
        for name, value in (*self._options(), *((f"--{name}", value) for name, value in settings.items())):
            if re.fullmatch(self._known.host_options, name) and not _URL.search(value):
                yield from (
                    one for one in value.removeprefix("tcp:").split(",") if not one.isdigit() or one[5:]
                )
        for word in (*self._without_users(), *settings.values()):
            yield from _URL.findall(word)
            for name, value in _IN_CONNECTION_STRING.findall(word):
                if name[0] not in "pP":
                    yield re.sub(r",(?=\d+\Z)", ":", value.removeprefix("tcp:"))
            if " " in word or _URL.search(word) or word in logins or word.partition("=")[2] in logins:
                continue
            for piece in re.sub(r"\A(?:[^=]*=|-\w(?=.*\.))", "", word).split(","):
                address = piece.rpartition("@")[2].lstrip("/" * piece.startswith("//"))
                name = canonical_host(re.sub(r"/.*|(?<!:):\d*\Z|(?<=\w):(?=/)", "", address))
                is_dotted = "." in name and name.rpartition(".")[2] not in self._known.file_endings
                # A small number is an address too, but none that leads anywhere.
                if _IS_HOST.fullmatch(address) or ":" in name or (is_dotted and not name.startswith("0.")):
                    yield address

    def settings(self, *, is_interpreter: bool) -> Iterator[tuple[str, str]]:
        """The variables that it is given as arguments."""
        known = self._known
        if re.fullmatch(known.shows_settings, self._line):
            return
        takes_any = re.fullmatch(known.assigning, self._line)
        for before, word in pairwise(["", *self._arguments]):
            option, _, rest = word.partition("=")
            if attached := re.match(known.properties, word):
                setting = word[attached.end() :]
            elif is_interpreter:
                continue
            elif option in known.setting_options:
                setting = rest
            else:
                setting = word if takes_any or before in known.setting_options else ""
            if word not in self._computed and (found := _SETTING.fullmatch(setting)):
                yield found[1], found[2]

    def store(self) -> list[str] | None:
        """If it only stores what it is given, the URLs that the store keeps that for."""
        given = {word.partition("=")[0] for word in self._arguments if re.match(r"--?\w", word)}
        for command, options in self._known.stores.items():
            if (found := re.match(f"(?:{command})(?: |\\Z)", self._line, re.DOTALL)) and given <= {
                *options.split()
            }:
                return [
                    host if has_scheme(host) else f"https://{host}" for host in found.groupdict().values()
                ]
        return None
