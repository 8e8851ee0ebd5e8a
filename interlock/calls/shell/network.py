"""The arguments of a network program: where it connects, what it sends, and with which credentials."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from interlock.calls.addresses import address_destination
from interlock.calls.hosts import Destination, has_scheme, parse_port, url_destination, user_info
from interlock.calls.references import Sources
from interlock.calls.shell.effects import ClientLogin, Effects
from interlock.calls.shell.programs import Argument, Program
from interlock.calls.shell.words import Word, expand_braces, merged

_REMOTE_PATH = re.compile(r"((?:[^/:@\s]+@)?(?:\[[^\]/]+\]|[^/:\s]+)):")
_FILE_IN_DATA = re.compile(r"[\w.\[\]-]*(?::?=)?@|[\w.\[\]-]+=<")
_RECORD_TYPES = frozenset({"a", "aaaa", "any", "caa", "cname", "mx", "ns", "ptr", "soa", "srv", "txt"})
_GIT_HEADER = re.compile(r"(?i)http\.(https://[^\s=]+)\.extraheader=(?!@)")
_GIT_PREFERENCE = re.compile(
    r"(?i)(?:advice|color|commit|gc\.auto|user|init\.defaultbranch|pull|push|safe|core\.(?:autocrlf|longpaths|quotepath)"
    r"|http\.(?:postbuffer|version)|protocol\.version)[.=]|credential\.helper=\Z"
)
_CONNECTION_KEY = re.compile(r"(\w+)\s*=\s*('[^'\\]*'|[^\s&'\\]*)[\s&]*")
_CONNECTION_ROLES = {"host": "host", "hostaddr": "host", "port": "port", "password": "credential"}
_CONNECTION_PREFERENCES = re.compile(
    r"(?i)dbname|user|application_name|appname|connect_timeout|\w+timeoutms|sslmode|ssl|tls|channel_binding"
    r"|authsource|authmechanism|retrywrites|w|replicaset|readpreference|directconnection"
)
_SOCKET = re.compile(r"(?i:tcp|udp|openssl|ssl|sctp|dtls|socks|proxy)[\w-]*:([^,]*)")


def contact(effects: Effects, word: Word) -> None:
    if word.text[:5].lower() == "file:":
        effects.touch(word)
    elif destination := url_destination(word.text, effects.argument):
        effects.destinations.append(destination)
        if secret := user_info(word.text):
            effects.credentials.append(Word(secret, word.computed, written=secret))


def connect_device(effects: Effects, word: Word) -> None:
    """bash opens a socket for a redirection to /dev/tcp/HOST/PORT."""
    host, _, port = word.text[len("/dev/tcp/") :].partition("/")
    effects.network = True
    effects.destinations.append(
        url_destination(f"[{host}]:{port}" if ":" in host else f"{host}:{port}", effects.argument)
        or Destination("host", word.text, "", effects.argument)
    )


def is_remote(word: Word) -> bool:
    return has_scheme(word.text) or _REMOTE_PATH.match(word.text) is not None


def configure_git(effects: Effects, setting: Word) -> None:
    """A header that is not tied to a URL also goes to the hosts of submodules and large files."""
    if scoped := _GIT_HEADER.match(setting.text):
        transfer = Transfer(effects, Program(), [])
        transfer.url(setting.part(scoped[1]))
        transfer.header(setting.part(setting.text[scoped.end() :]))
        transfer.finish()
    elif not _GIT_PREFERENCE.match(setting.text):
        effects.escape()
    effects.local = False


class Transfer:
    """One run of a network program. Each role is a method, which returns the files it sends."""

    def __init__(self, effects: Effects, program: Program, arguments: list[Argument]) -> None:
        self._effects = effects
        self._program = program
        self._earlier = len(effects.destinations), len(effects.credentials)
        self._login_variables: tuple[str, ...] = ()
        self._ports: list[int] = []
        self._verifies = True
        self._asks_for_tls = False
        self._urls = tuple(word for role, word in arguments if role in ("url", "api_host"))
        self._bodies = tuple(word for role, word in arguments if role in ("data", "body", "item"))
        if len(self._urls) == 1 and any(word.text in ("-G", "--get") for word in effects.run.words):
            address = self._urls[0].text.partition("?")[0]
            self._urls += tuple(word.part(f"{address}?{word.text}") for word in self._bodies)
        roles = {role for role, _ in arguments}
        # An option that is not known may undo a dry run, or take its name for a value.
        self._outward = ("dry_run" not in roles or "unknown" in roles) and any(
            role == "remote_target" and (is_remote(word) or word.unknown) for role, word in arguments
        )

    def take(self, role: str, word: Word) -> None:
        effects = self._effects
        logins = len(effects.credentials)
        if role in _ROLES:
            effects.upload(_ROLES[role](self, word) or ())
        if len(effects.credentials) > logins:
            # A variable from a sourced file, given as the credential, is that file's everyday use.
            effects.upload(tuple(source for source in word.sources if source not in effects.sourced))
        else:
            effects.upload(word.sources)

    def environment(self, prefix: dict[str, Word]) -> None:
        effects = self._effects
        effects.spend(len(effects.variables) // 8)
        for name in list(effects.variables):
            role = self._program.role_of_variable(name)
            if role or effects.facts.routing_variables.match(name):
                for value in effects.environment.values(name):
                    if value.computed and role != "text":
                        self.reroute(value)
                    elif value.text:
                        self.take(role or "url", value)
        if credentials := self._program.credential_variables:
            effects.credentials += [value for name, value in prefix.items() if credentials.match(name)]
            self._login_variables = tuple(
                name for name in effects.variables if name not in prefix and credentials.match(name)
            )

    def finish(self) -> None:
        effects, (destinations, credentials) = self._effects, self._earlier
        logs_in = effects.credentials[credentials:] or self._login_variables
        if self._program.registry and logs_in and not effects.destinations[destinations:]:
            self.api_host(Word(self._program.registry))
        effects.destinations[destinations:] = self._completed(effects.destinations[destinations:])
        endpoints = tuple(destination.endpoint for destination in effects.destinations[destinations:])
        effects.logins.append(
            ClientLogin(
                endpoints,
                tuple(effects.credentials[credentials:]),
                self._login_variables,
                self._urls,
                self._bodies,
            )
        )
        if effects.looped:
            self._join_rounds()

    def _join_rounds(self) -> None:
        """A credential that is written once in a loop goes to the hosts of every round."""
        logins = self._effects.logins
        self._effects.spend(len(logins))
        texts = {word.written or word.text for word in logins[-1].credentials}
        rounds = [
            index
            for index, login in enumerate(logins)
            if any((word.written or word.text) in texts for word in login.credentials)
        ]
        endpoints = tuple(dict.fromkeys(one for index in rounds for one in logins[index].endpoints or [""]))
        for index in rounds:
            logins[index] = replace(logins[index], endpoints=endpoints)

    def _completed(self, named: list[Destination]) -> list[Destination]:
        """Options apply wherever they stand, and a database client with no host calls this machine."""
        if self._program.port and not named:
            named = [Destination("host", "localhost", "localhost", self._effects.argument)]
        return [
            replace(
                one,
                port=port,
                tls=self._verifies and (one.tls or (self._asks_for_tls and "://" not in one.raw)),
            )
            for one in named
            for port in dict.fromkeys([*filter(None, [one.port]), *self._ports] or [self._program.port])
        ]

    def url(self, word: Word) -> None:
        contact(self._effects, word)

    def endpoint(self, word: Word) -> None:
        self.url(word)

    def host(self, word: Word) -> None:
        if not word.text.startswith("+") and word.text.lower() not in _RECORD_TYPES:
            for name in word.text.removeprefix("@").split(","):
                self.url(word.part(name))

    def api_host(self, word: Word) -> None:
        """A host that the client calls over https."""
        self.url(word if has_scheme(word.text) else word.part("https://" + word.text))

    def project(self, word: Word) -> None:
        """`OWNER/NAME` at the vendor, or `HOST/OWNER/NAME`."""
        if has_scheme(word.text) or _REMOTE_PATH.match(word.text):
            self.repository(word)
        elif word.text.count("/") > 1:
            self.api_host(word)

    def database(self, word: Word) -> None:
        """A name, a URL, `host:port/name`, or libpq's `host=... port=...`, also as a URL's query."""
        place, _, settings = word.text.partition("?")
        if "=" in place and not has_scheme(place):
            settings = word.text.strip()
        elif has_scheme(place) or re.search(r"[/:]", place):
            self.url(word.part(place))
        for name, value in _CONNECTION_KEY.findall(settings):
            if name in _CONNECTION_ROLES and "%" not in value:
                _ROLES[_CONNECTION_ROLES[name]](self, Word(value.strip("'")))
            elif not _CONNECTION_PREFERENCES.fullmatch(name):
                self._effects.escape()
            self._asks_for_tls |= (name, value) == ("sslmode", "verify-full")
        if _CONNECTION_KEY.sub("", settings):
            self._effects.escape()

    def insecure(self, word: Word) -> None:
        """The server's certificate is not checked, or only against authorities that the command chose."""
        self._verifies = False

    def secure(self, word: Word) -> None:
        self._asks_for_tls = True

    def port(self, word: Word) -> None:
        if port := parse_port(word.text):
            self._ports.append(port)
        elif word.text:
            self._effects.escape()

    def reroute(self, word: Word) -> None:
        self._effects.destinations.append(Destination("host", word.text, "", self._effects.argument))

    def address(self, word: Word) -> None:
        self._effects.destinations.append(address_destination(word.text, self._effects.argument))

    def repository(self, word: Word) -> None:
        """A URL or `host:path`. Any other word names a remote that is configured elsewhere."""
        remote = _REMOTE_PATH.match(word.text)
        if has_scheme(word.text) or (word.unknown and word.text.startswith("$")):
            self.url(word)
        elif remote and ("." in remote[1] or "@" in remote[1]):
            self.url(word.part(remote[1]))

    def remote_source(self, word: Word) -> Sources:
        if is_remote(word):
            self.remote_target(word)
            return ()
        files = self._effects.touch(word, recursive=True)
        return files if self._outward else ()

    def remote_target(self, word: Word) -> None:
        remote = _REMOTE_PATH.match(word.text)
        if has_scheme(word.text) or word.unknown:
            self.url(word)
        elif remote:
            self.url(word.part(remote[1]))
        else:
            self._effects.touch(word, reads=False, writes=True)

    def socket(self, word: Word) -> Sources:
        """An address as socat writes it."""
        kind, colon, rest = word.text.partition(":")
        if endpoint := _SOCKET.match(word.text):
            self.url(word.part(endpoint[1]))
        elif not colon or kind.lower() in ("file", "open", "gopen"):
            return self._effects.touch(word.part((rest or kind).partition(",")[0]), guessed=not colon)
        return ()

    def posts(self, word: Word) -> None:
        self._effects.sends = True

    def query(self, word: Word) -> None:
        self._effects.sends = True
        if not word.computed and (found := self._effects.facts.setting_a_password.match(word.text)):
            self.credential(Word(found[1]))

    def data(self, word: Word) -> Sources:
        """A body, or `@FILE`, `name@FILE`, `name=@FILE` and `name=<FILE`."""
        self._effects.sends = True
        reference = _FILE_IN_DATA.match(word.text)
        if reference is None:
            return ()
        name = word.text[reference.end() :].partition(";")[0].strip('"')
        names = dict.fromkeys([name, *name.split(",")])
        return merged(*(self._effects.touch(word.part(one), guessed=reference.end() > 1) for one in names))

    def upload(self, word: Word) -> Sources:
        self._effects.sends = True
        # curl expands `{a,b}` itself, and gh takes `FILE#label` and `name=@FILE`.
        name = word.text.partition("#")[0].rpartition("@")[2]
        files = self._effects.touch(word, recursive=True)
        others = [one for one in expand_braces(name) or () if one != word.text]
        return merged(files, *(self._effects.touch(word.part(one), guessed=True) for one in others))

    def credential(self, word: Word) -> None:
        self._effects.credentials.append(word)

    def header(self, word: Word) -> Sources:
        name, colon, value = word.text.partition(":")
        if colon and self._effects.facts.credential_headers.match(name.strip()):
            self.credential(word.part(value.strip()))
        elif colon and name.strip().lower() == "host" and value.strip():
            self.api_host(word.part(value.strip()))  # a shared front end passes the request on by this name
        return self._effects.touch(word.part(name[1:])) if name.startswith("@") else ()

    def item(self, word: Word) -> Sources:
        """A header, a field or a file, as HTTPie writes them."""
        if header := re.match(r"[\w-]+:(?!=)(@?)", word.text):
            return self.data(word.part(word.text[header.start(1) :])) if header[1] else self.header(word)
        return self.data(word)


_ROLES: dict[str, Callable[[Transfer, Word], Sources | None]] = {
    **{
        name: method
        for name, method in vars(Transfer).items()
        if name not in ("take", "environment", "finish")
    },
    "authority": Transfer.insecure,
    "body": Transfer.posts,
}
