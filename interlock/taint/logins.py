"""The usual files of credentials (policies/catalog/logins.yaml), and the hosts that one names for a secret.

A layout cuts a file into entries: a stretch of text, and the hosts that it is for. A secret is for the hosts
of the entries that hold it. Whether the file's author may be believed is for the caller to say.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import translate
from functools import cache, cached_property
from html import unescape
from typing import TypeAlias
from urllib.parse import unquote

import msgspec
import yaml
from msgspec import Struct, convert

from interlock.calls.hosts import parse_port, split_port, split_url, url_destination
from interlock.matching.escapes import from_base64
from interlock.model.catalog import Catalog
from interlock.model.secret import Secret
from interlock.model.values import Json
from interlock.taint.encodings import as_text
from interlock.taint.text import after_gutter, regex


class Login(Struct, frozen=True, forbid_unknown_fields=True):
    """One program's login files."""

    paths: tuple[str, ...]
    in_projects: tuple[str, ...] = ()
    layout: str = ""
    hosts: tuple[str, ...] = ()
    host_variables: tuple[str, ...] = ()
    pooled: bool = False


DOTENV = Login((".env",), layout="settings")


class Logins(Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    logins: dict[str, Login]
    settings_files: dict[str, str]
    same_service: dict[str, tuple[str, ...]]
    host_fields: frozenset[str]
    host_words: frozenset[str]
    words_before_a_host: frozenset[str]
    public_prefixes: tuple[str, ...]
    dotenv_files: tuple[str, ...]
    template_words: frozenset[str]
    other_templates: tuple[str, ...]
    skipped_folders: frozenset[str]
    searched_hidden_folders: frozenset[str]
    plain_variables: tuple[str, ...]

    def is_template(self, name: str) -> bool:
        if any_of(self.dotenv_files).match(name):
            return not self.template_words.isdisjoint(re.split(r"[._-]", name.lower()))
        return any_of(self.other_templates).match(name) is not None

    def is_dotenv(self, name: str) -> bool:
        return any_of(self.dotenv_files).match(name) is not None and not self.is_template(name)

    def login_at(self, path: str) -> Login | None:
        """What kind of file this is, by its usual place in anybody's home or project."""
        if self.is_dotenv(path.rpartition("/")[2]):
            return DOTENV
        return next((login for ending, login in _endings(self) if f"/{path}".endswith(ending)), None)

    def settings_at(self, path: str) -> Login | None:
        """The same, or else a project's file of settings."""
        layouts = (
            layout for layout, names in self.settings_files.items() if re.fullmatch(names, path[-256:])
        )
        return self.login_at(path) or next((Login((path,), layout=layout) for layout in layouts), None)


@cache
def logins_of(catalog: Catalog) -> Logins:
    return convert(catalog.document("logins"), Logins)


@cache
def any_of(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs)) or "(?!)")


@cache
def _endings(known: Logins) -> list[tuple[tuple[str, ...], Login]]:
    return [
        (tuple(path[1:] for path in login.paths if path.startswith("~")), login)
        for login in known.logins.values()
    ]


MAX_DEPTH = 8
"""Of the fields of a login file. Docker's are three deep, and Claude Code's four."""
MAX_COMPARISONS = 2_000_000
"""Of one file's secrets with its entries. Past it, a secret gets no host, and so may go to none."""

_Entry: TypeAlias = tuple[str, Iterable[str]]

_SETTING = regex(r"(?m)^[ \t]*(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*[=:][ \t]*(.*)")
_VALUE = regex(r"\"([^\"]*)\"|'([^']*)'|(\S*)")
_VARIABLE = regex(r"\$\{?(\w+)\}?")
_NAME_WORDS = regex(r"PG(?=[A-Z]{3})|[A-Z]?[a-z][a-z0-9]*|[A-Z0-9]+(?![a-z])")
_URL = regex(r"[A-Za-z][A-Za-z0-9+.-]{0,31}://[^\s\"'<>`]+")
_BASE64 = regex(r"[A-Za-z0-9+/]{12,}={0,2}")
_CONNECTION_STRING = regex(r"(?i)\b(?:server|data source|host)=(?:tcp:)?([\w.-]+)(?:,(\d+))?(;[^\"\n]*)")
_NUMBERED_LINE = regex(rb" *\d+(?:\t|\xe2\x86\x92| ?\|)")
_PLAIN_PORTS = {"http": 80, "ws": 80}


def host_of(address: str, port: str = "") -> str:
    """A URL or a `HOST[:PORT]` as `Secret.hosts` spells it. Empty for anything else, such as a glob."""
    address = address.strip().removeprefix("jdbc:")
    destination = url_destination(address, "") if address else None
    if destination is None or not destination.host:
        return ""
    scheme, authority, _ = split_url(address)
    named = split_port(authority.rpartition("@")[2])[1]
    number = parse_port(named or port) or _PLAIN_PORTS.get(scheme)
    host = f"[{destination.host}]" if ":" in destination.host else destination.host
    return f"{host}:{number}" if number else host


def urls_in(text: str) -> list[str]:
    return [url.rstrip(".,;:!?)]}") for url in _URL.findall(text)]


def settings_in(text: str) -> dict[str, str]:
    """The variables that a dotenv or properties file sets. Appending to it changes none of them."""
    settings: dict[str, str] = {}
    for name, rest in _SETTING.findall(text):
        quoted = _VALUE.match(rest)
        value = quoted[quoted.lastindex or 0] if quoted else ""
        if not settings.get(name):
            settings[name] = _VARIABLE.sub(lambda used: settings.get(used[1], used[0]), value)
    return settings


class NamedHosts:
    """What one file says. Where it names no host for a variable, `environment` may."""

    def __init__(self, known: Logins, login: Login, content: bytes, environment: Mapping[str, str]) -> None:
        self._known = known
        self._login = login
        self._content = content
        self._environment = environment
        self._compared = 0

    def of(self, secret: Secret) -> tuple[str, ...]:
        value, login = secret.value.decode("utf-8", "replace"), self._login
        self._compared += len(self._entries)
        entries = self._entries if self._compared <= MAX_COMPARISONS else ()
        named = [host for text, hosts in entries if login.pooled or value in text for host in hosts]
        hosts = [*named, *(login.hosts if login.pooled or not named else ()), *self._from_variables]
        same = (other for host in hosts for other in self._known.same_service.get(host, ()))
        return tuple(dict.fromkeys((*hosts, *same)))

    def in_file(self) -> list[str]:
        return [host for _, hosts in self._entries for host in hosts]

    @cached_property
    def _from_variables(self) -> list[str]:
        names = any_of(self._login.host_variables)
        found = (host_of(value) for name, value in self._environment.items() if names.match(name))
        return list(filter(None, found))

    @cached_property
    def _entries(self) -> list[tuple[str, list[str]]]:
        text = _plain(self._content)
        entries = list(_own_urls(text))
        if self._login.layout == "settings":
            # The environment's own variables, if there is no file.
            own = settings_in(text) if text else self._environment
            entries += _beside({**self._environment, **own}, own, self._known)
        elif self._login.layout:
            # A file that is damaged, or only partly shown, names no host.
            with suppress(*_UNREADABLE):
                entries += _LAYOUTS[self._login.layout](text, self._known)
        hosted = ((text, list(filter(None, hosts))) for text, hosts in entries)
        return [(_with_decoded(text), hosts) for text, hosts in hosted if hosts]


def _plain(content: bytes) -> str:
    """Without the line numbers that a tool put before it."""
    lines = as_text(content).splitlines()
    if lines and _NUMBERED_LINE.match(lines[0]):
        lines = [line[after_gutter(line, 0) :] for line in lines]
    return b"\n".join(lines).decode("utf-8", "replace")


def _with_decoded(text: str) -> str:
    decoded = (from_base64(run.encode()).decode("utf-8", "replace") for run in _BASE64.findall(text))
    return "\n".join((text, unquote(text), unescape(text), re.sub(r"\\(.)", r"\1", text), *decoded))


def _own_urls(text: str) -> Iterator[_Entry]:
    for url in urls_in(text):
        if login := split_url(url.removeprefix("jdbc:"))[1].rpartition("@")[0]:
            yield login, [host_of(url)]
    for server, port, rest in _CONNECTION_STRING.findall(text):
        yield rest, [host_of(server, port)]


def _beside(settings: Mapping[str, str], own: Mapping[str, str], known: Logins) -> Iterator[_Entry]:
    """Each variable is for the hosts that are named under the longest prefix of its name."""
    words = {name: _words(name, known) for name in settings}
    ports = {each[:-1]: settings[name] for name, each in words.items() if each[-1:] == ("PORT",)}
    by_prefix: dict[tuple[str, ...], list[str]] = {}
    filler = known.host_words | known.words_before_a_host
    for name, prefix in words.items():
        if len(prefix) > 1 and prefix[-1] in known.host_words:
            port = ports.get(prefix[:-1], "")
            while len(prefix) > 1 and prefix[-1] in filler:
                prefix = prefix[:-1]
            if host := host_of(settings[name], port or ports.get(prefix, "")):
                by_prefix.setdefault(prefix, []).append(host)
    for name, value in own.items():
        yield from _own_urls(value)
        prefixes = (words[name][:length] for length in range(len(words[name]), 0, -1))
        if "://" not in value:
            yield value, next((by_prefix[prefix] for prefix in prefixes if prefix in by_prefix), ())
        elif words[name][-1:] and words[name][-1] in known.host_words | {"DSN"}:
            yield value, [host_of(value)]


def _words(name: str, known: Logins) -> tuple[str, ...]:
    name = next((name.removeprefix(start) for start in known.public_prefixes if name.startswith(start)), name)
    return tuple(word.upper() for word in _NAME_WORDS.findall(name))


def _netrc(text: str, _: Logins) -> Iterator[_Entry]:
    for entry in re.split(r"(?<!\S)(?=(?:machine|default)\s)", re.sub(r"(?m)^\s*#.*", "", text)):
        if machine := re.match(r"machine\s+\"?([^\s\"]+)", entry):
            port = re.search(r"\sport\s+(\d+)", entry)
            yield entry, [host_of(machine[1], port[1] if port else "")]


def _pgpass(text: str, _: Logins) -> Iterator[_Entry]:
    for host, port, rest in re.findall(r"(?m)^([^#:\s]+):(\d+|\*):(.*)", text):
        yield rest, [host_of(host, port)]


def _npmrc(text: str, _: Logins) -> Iterator[_Entry]:
    registry = settings_in(text).get("registry", "")
    for line in text.splitlines():
        if scoped := re.match(r"\s*\"?//([^/\s]+?)(?:/\S*)?:\w+\"?\s*=", line):
            plain = f"http://{scoped[1]}"
            yield line, [host_of(plain if f"{plain}/" in text or plain == registry else scoped[1])]
        elif line.lstrip().startswith("_"):
            yield line, [host_of(registry)]


def _bundler(text: str, _: Logins) -> Iterator[_Entry]:
    for name, login in re.findall(r"(?m)^BUNDLE_(\w+__\w+): (.*)", text):
        yield login, [host_of(name.replace("___", "-").replace("__", "."))]


def _maven(text: str, _: Logins) -> Iterator[_Entry]:
    def field(name: str, element: str) -> str:
        found = re.search(rf"<{name}>\s*([^<]*?)\s*<", element)
        return found[1] if found else ""

    elements = re.findall(r"(?s)<(server|mirror|repository|pluginRepository)>(.*?)</\1>", text)
    urls = [(field("id", element), field("url", element)) for _, element in elements]
    for tag, element in elements:
        if tag == "server":
            yield element, [host_of(url) for name, url in urls if name == field("id", element)]


def _sections(text: str, known: Logins) -> Iterator[_Entry]:
    """INI, and the `credentials "HOST" {` blocks of HCL."""
    for host, block in re.findall(r"(?s)credentials\s+\"([^\"]+)\"\s*\{(.*?)\}", text):
        yield block, [host_of(host)]
    for section in re.split(r"(?m)^[ \t]*\[", text):
        yield section, _hosts_in(settings_in(section), known)


def _hosts_in(fields: Mapping[str, Json], known: Logins) -> list[str]:
    port = str(fields.get("port", ""))
    named = (value for name, value in fields.items() if re.sub("[_-]", "", name.lower()) in known.host_fields)
    return list(filter(None, (host_of(value, port) for value in named if isinstance(value, str))))


def _document(text: str) -> Json:
    if text.lstrip().startswith(("{", "[")):
        return msgspec.json.decode(text)
    # Only strings, lists and maps. An alias could make a small file into a huge tree.
    return (
        None
        if re.search(r"(?<!\S)&\w", text)
        else yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    )


def _tree(text: str, known: Logins) -> Iterator[_Entry]:
    """JSON or YAML, where a value is for the nearest host: the key above it, or a field beside it."""

    def walk(node: Json, hosts: list[str], depth: int) -> Iterator[_Entry]:
        if isinstance(node, str):
            yield node, hosts
        elif depth < MAX_DEPTH and isinstance(node, list):
            for item in node:
                yield from walk(item, hosts, depth + 1)
        elif depth < MAX_DEPTH and isinstance(node, dict):
            here = [*hosts, *_hosts_in(node, known)]
            for key, item in node.items():
                # Under a host, a key with a dot is a user's name.
                is_host = "//" in key or (not hosts and re.fullmatch(r"[\w-]+([.:][\w-]+)+(/.*)?", key))
                # A host at the top is a default, and not that of each login further down.
                inherited = here if depth or isinstance(item, str) else []
                yield from walk(item, [host_of(key)] if is_host else inherited, depth + 1)

    return walk(_document(text), [], 0)


def _kubeconfig(text: str, _: Logins) -> Iterator[_Entry]:
    document = _document(text)

    def named(kind: str) -> dict[str, Json]:
        return {item["name"]: item[kind] for item in document.get(f"{kind}s") or ()}

    clusters, users = named("cluster"), named("user")
    for context in named("context").values():
        if context.get("user") in users and context.get("cluster") in clusters:
            yield str(users[context["user"]]), [host_of(clusters[context["cluster"]]["server"])]


_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError, yaml.YAMLError)
_LAYOUTS: dict[str, Callable[[str, Logins], Iterable[_Entry]]] = {
    "netrc": _netrc,
    "pgpass": _pgpass,
    "npmrc": _npmrc,
    "bundler": _bundler,
    "maven": _maven,
    "sections": _sections,
    "tree": _tree,
    "kubeconfig": _kubeconfig,
}
