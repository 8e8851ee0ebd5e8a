"""Put `interlock run` in front of a server entry, and take it away again.

To try a server, its variables are filled in roughly as its client would. Files keep them unfilled.
"""

import contextlib
import json
import os
import re
import shlex
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from interlock.clients.known import Client
from interlock.model.values import Json, JsonObject
from interlock.system import addresses

URL_VARIABLE = "INTERLOCK_SERVER_URL"
HEADER_VARIABLE = "INTERLOCK_SERVER_HEADER_"
OAUTH_VARIABLE = "INTERLOCK_SERVER_OAUTH"
"""Keeps an entry's OAuth settings, for `login` and `unwrap`. A client may reject them beside a command."""
_OAUTH_KEYS = {"oauth": dict, "auth": dict, "scopes": list}
_URL_KEYS = ("httpUrl", "url")
_HTTP_TYPES = ("http", "streamable-http", "streamable_http", "streamableHttp")
OWN_OPTIONS = {"--name", "--scope", "--policy", "--home", "--pass-env", "--url-env", "--header-env"}
# Keys by which the client itself signs in, which it would stop doing for a wrapped server.
_SIGN_IN_KEY = re.compile(
    r"auth|bearer|helper|env_http_headers|scopes|audience|serviceaccount", re.IGNORECASE
)
# The surrogates left out here stand for the bytes of a file that is not quite UTF-8.
_NOT_TEXT = re.compile(r"[\x00\ud800-\udc7f\udd00-\udfff]")
_VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class UnwrappableError(Exception):
    """Says why an entry is left as it is."""


class WrapTarget(Struct, frozen=True):
    """What every entry and hook is pointed at."""

    program: tuple[str, ...]
    scope: str
    policy: str
    home: str
    home_is_default: bool

    def options(self, environment: Sequence[str] = ()) -> list[str]:
        # Clients hand on few variables, and an entry's own may move the per-user folder.
        moved = not self.home_is_default or {"HOME", "XDG_DATA_HOME", "INTERLOCK_HOME"} & set(environment)
        return ["--scope", self.scope, "--policy", self.policy, *(("--home", self.home) if moved else ())]


class Launch(Struct, frozen=True):
    """An entry's `interlock run`."""

    options: tuple[tuple[str, str], ...]
    command: tuple[str, ...]

    @property
    def name(self) -> str:
        return dict(self.options).get("--name", "")

    @property
    def scope(self) -> str:
        options = dict(self.options)
        return "" if "--no-scope" in options else options.get("--scope", "default")

    @property
    def is_from_init(self) -> bool:
        given = set(dict(self.options))
        return {"--name", "--scope", "--policy"} <= given <= OWN_OPTIONS and (
            bool(self.command) != ("--url-env" in given)
        )


def after_interlock(words: Sequence[Json], subcommand: str) -> list[str] | None:
    """The words after `interlock SUBCOMMAND`, however it is launched, if that is what these words run."""
    for index, (program, word) in enumerate(pairwise(words[:6])):
        if word == subcommand and isinstance(program, str) and os.path.basename(program) == "interlock":
            return list(map(str, words[index + 2 :]))
    return None


def is_text(value: Json) -> bool:
    """Whether every string in `value` could be handed to a process, and written back to its file."""
    if isinstance(value, dict):
        return is_text([*value, *value.values()])
    if isinstance(value, list):
        return all(map(is_text, value))
    return not (isinstance(value, str) and _NOT_TEXT.search(value))


def read_launch(entry: JsonObject) -> Launch | None:
    arguments = entry.get("args")
    words = after_interlock(
        [entry.get("command"), *(arguments if isinstance(arguments, list) else ())], "run"
    )
    if words is None:
        return None
    options = []
    while words and words[0].startswith("--") and (word := words.pop(0)) != "--":
        name, equals, value = word.partition("=")
        options.append((name, value if equals or not words or name == "--no-scope" else words.pop(0)))
    return Launch(tuple(options), tuple(words))


def remote_url(entry: JsonObject) -> str:
    return next((url for key in _URL_KEYS if isinstance(url := entry.get(key), str)), "")


def is_loopback(url: str) -> bool:
    try:
        return addresses.is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False


def command_of(entry: JsonObject) -> list[str]:
    command, arguments = entry.get("command"), entry.get("args") or []
    if not isinstance(command, str) or not command.strip():
        raise UnwrappableError("it has neither a command nor a URL")
    if not isinstance(arguments, list) or not all(isinstance(word, str) for word in arguments):
        raise UnwrappableError("its args are not a list of strings")
    first, *rest = command.split()
    # Arguments inside `command`, unless it is one path with a space in it.
    if rest and not os.path.exists(command) and ("/" not in first or os.path.isfile(first)):
        try:
            return [*shlex.split(command), *arguments]
        except ValueError:
            raise UnwrappableError("its command has an unclosed quote") from None
    return [command, *arguments]


def wrap(
    entry: JsonObject, client: Client, name: str, target: WrapTarget, extra: Sequence[str]
) -> JsonObject:
    """`extra` names the variables of the entry's `envFile`."""
    if not isinstance(entry.get("env") or {}, dict):
        raise UnwrappableError("its env is not a map")
    if "PYTHONHOME" in (entry.get("env") or {}):
        raise UnwrappableError("its PYTHONHOME would keep Interlock itself from starting")
    if entry.get("experimental_environment") == "remote":
        raise UnwrappableError("it runs on another machine")
    if remote_url(entry) and "command" not in entry:
        entry, rest = _remote_as_local(entry, client)
    else:
        command = command_of(entry)
        passed = dict.fromkeys([*(entry.get("env") or {}), *extra, *_forwarded(entry, command)])
        rest = [*(word for variable in passed for word in ("--pass-env", variable)), "--", *command]
    return _pointed_at(target, entry, name, rest)


def repoint(entry: JsonObject, launch: Launch, target: WrapTarget) -> JsonObject:
    """A wrapped remote entry, with another program, scope or policy."""
    rest = [word for option in launch.options if option[0].endswith("-env") for word in option]
    return _pointed_at(target, entry, launch.name, rest)


def _pointed_at(target: WrapTarget, entry: JsonObject, name: str, rest: Sequence[str]) -> JsonObject:
    program, *before = target.program
    options = target.options([value for option, value in pairwise(rest) if option == "--pass-env"])
    return {**entry, "command": program, "args": [*before, "run", "--name", name, *options, *rest]}


def unwrap(entry: JsonObject, client: Client, launch: Launch) -> JsonObject:
    rest = {key: value for key, value in entry.items() if key != "args"}
    if launch.command:
        program, *arguments = launch.command
        return {**entry, "command": program, "args": arguments} if arguments else rest | {"command": program}
    env = dict(env) if isinstance(env := rest.pop("env", None), dict) else {}
    del rest["command"]
    with contextlib.suppress(KeyError, TypeError, ValueError):
        rest |= json.loads(env.pop(OAUTH_VARIABLE))
    headers = (value.partition("=") for option, value in launch.options if option == "--header-env")
    restored = {
        "type": client.remote_type,
        client.url_key: env.pop(dict(launch.options)["--url-env"], ""),
        client.headers_key: {header: env.pop(variable, "") for header, _, variable in headers},
        "env": env,
    }
    rest.pop("type", None)
    return rest | {key: value for key, value in restored.items() if value}


def _forwarded(entry: JsonObject, command: Sequence[str]) -> list[str]:
    """Variables that the entry takes from the client's environment by name alone."""
    if not isinstance(listed := entry.get("env_vars") or [], list):
        raise UnwrappableError("its env_vars is not a list")
    names = [item.get("name") if isinstance(item, dict) else item for item in listed]
    if os.path.basename(command[0]) in ("docker", "podman"):
        names += [value for flag, value in pairwise(command) if flag in ("-e", "--env")]
    return [name for name in names if isinstance(name, str) and _VARIABLE_NAME.fullmatch(name)]


def _remote_as_local(entry: JsonObject, client: Client) -> tuple[JsonObject, list[str]]:
    """In `env`, the URL and headers still have their variables filled in, and `ps` shows neither."""
    url, headers = remote_url(entry), entry.get(client.headers_key) or {}
    if client.id == "claude-desktop" or not url.startswith(("http", "$")):
        raise UnwrappableError("this client does not reach it over HTTP from this machine")
    if entry.get("type", "http") not in _HTTP_TYPES or url.partition("?")[0].rstrip("/").endswith("/sse"):
        raise UnwrappableError("its transport is not Streamable HTTP")
    if not isinstance(headers, dict) or not all(isinstance(value, str) for value in headers.values()):
        raise UnwrappableError("its headers are not a map of strings")
    oauth = {key: entry[key] for key, kind in _OAUTH_KEYS.items() if isinstance(entry.get(key), kind)}
    if any(map(_SIGN_IN_KEY.search, entry.keys() - oauth.keys())):
        raise UnwrappableError("the client signs in to it in a way that Interlock cannot")
    entry = {key: value for key, value in entry.items() if key not in oauth}
    variables = {header: f"{HEADER_VARIABLE}{number}" for number, header in enumerate(headers, 1)}
    env = {URL_VARIABLE: url, **{variables[header]: value for header, value in headers.items()}}
    env |= {OAUTH_VARIABLE: json.dumps(oauth, default=str)} if oauth else {}
    local = {
        key: value for key, value in entry.items() if key not in (*_URL_KEYS, client.headers_key, "type")
    }
    if client.remote_type:
        local["type"] = "stdio"
    options = [word for pair in variables.items() for word in ("--header-env", "=".join(pair))]
    return local | {"env": (entry.get("env") or {}) | env}, ["--url-env", URL_VARIABLE, *options]


_VARIABLE = re.compile(r"\$\{(?:env:)?([^{}]+?)(?::-([^{}]*))?\}|^(Bearer )?\$(\w+)$")
_ASSIGNMENT = re.compile(r"^[ \t]*(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=(.*)$", re.MULTILINE)


def fill(text: str, project: Path) -> str | None:
    """None if it uses a variable that only the client knows, such as `${input:id}`."""
    places = {"workspaceFolder": project, "CLAUDE_PROJECT_DIR": project, "userHome": Path.home()}
    known = {**os.environ, **{name: str(path) for name, path in places.items()}}

    def value(match: re.Match[str]) -> str:
        name = match[1] or match[4]
        return (match[3] or "") + (known[name] if match[2] is None else known.get(name) or match[2])

    try:
        return _VARIABLE.sub(value, text)
    except KeyError:
        return None


def env_file(entry: JsonObject, project: Path) -> dict[str, str]:
    """The variables that Cursor and VS Code read from an entry's `envFile`."""
    name = entry.get("envFile")
    if not isinstance(name, str) or not name:
        return {}
    path = project / os.path.expanduser(fill(name, project) or name)
    try:
        if not path.is_file():
            raise FileNotFoundError
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except (OSError, ValueError):
        raise UnwrappableError("its envFile cannot be read, so its variables are not known") from None
    return {variable: value.strip().strip("\"'") for variable, value in _ASSIGNMENT.findall(text)}
