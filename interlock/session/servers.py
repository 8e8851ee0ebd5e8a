"""Which servers to run, and with what."""

import os
import pwd
import shutil
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from interlock.model.errors import InterlockError
from interlock.model.events import ServerStart
from interlock.model.policy import Policy, Server
from interlock.policy.environment import expand, expand_headers
from interlock.system.addresses import network_variables

INHERITED_VARIABLES = (
    "HOME",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "TMPDIR",
    "TZ",
    "USER",
)
_RUNNERS = frozenset({"bun", "bunx", "deno", "node", "npx", "pipx", "pnpm", "python", "uv", "uvx"})
_RUNNER_WORDS = frozenset({"-B", "-I", "-S", "-m", "-q", "-u", "-y", "--quiet", "--yes", "dlx", "run"})


class Wrapped(Struct, frozen=True):
    """What the command line says of servers."""

    command: tuple[str, ...] = ()
    name: str = ""
    pass_env: tuple[str, ...] = ()
    url_env: str = ""
    header_env: tuple[str, ...] = ()


def default_id(command: Sequence[str]) -> str:
    """The name of the program, or of a runner's package or script. Never an option's value."""
    program, *arguments = command
    if " " in program and not os.path.exists(program):
        # A whole command line was given as the program, and its arguments may hold a credential.
        program, *arguments = program.split() or [""]
    if os.path.basename(program).rstrip("0123456789.") in _RUNNERS:
        target = next((word for word in arguments if word not in _RUNNER_WORDS), "-")
        program = program if target.startswith("-") or "://" in target else target
    name = os.path.basename(program).partition("@")[0].partition("=")[0]
    stem, suffix = os.path.splitext(name)
    name = stem if suffix in (".py", ".js", ".mjs", ".cjs", ".ts", ".sh") else name
    kept = "".join(letter for letter in name if letter.isascii() and (letter.isalnum() or letter in "-_."))
    return kept.lstrip("-_.")[:64] or "server"


def resolve_servers(policy: Policy, wrapped: Wrapped, environ: Mapping[str, str]) -> list[Server]:
    """The servers to run, with every `${NAME}` filled in."""
    chosen = {server.id: server for server in policy.servers}
    if wrapped.command or wrapped.url_env or wrapped.header_env:
        servers = [_wrapped_server(chosen, wrapped, environ)]
    elif wrapped.name and wrapped.name not in chosen:
        raise InterlockError(
            f"The policy has no server {wrapped.name!r}.", "Add it, or give its command after `--`."
        )
    else:
        servers = [
            _expanded(server, environ) for server in chosen.values() if wrapped.name in ("", server.id)
        ]
    if not servers:
        raise InterlockError(
            "There is no server to run.",
            "Give a command after `--`, or a --policy file that lists `servers`.",
        )
    if any("=" in name for name in wrapped.pass_env):
        raise InterlockError(
            "--pass-env takes a variable's name alone.", "Set its value in Interlock's environment."
        )
    passed = {name: environ[name] for name in wrapped.pass_env if name in environ}
    # The proxy counts as one of the server's settings, so that it may connect and log in there.
    servers = [
        replace(server, env=network_variables(environ, server.env) | passed | server.env)
        if server.command
        else server
        for server in servers
    ]
    _check_that_one_can_start(servers)
    return servers


def _wrapped_server(known: Mapping[str, Server], wrapped: Wrapped, environ: Mapping[str, str]) -> Server:
    if bool(wrapped.command) == bool(wrapped.url_env) or (wrapped.command and wrapped.header_env):
        raise InterlockError(
            "These options do not go together.", "Give a command, or --url-env with any --header-env."
        )
    if "/" in wrapped.name or not wrapped.name.isprintable():
        raise InterlockError(
            "--name holds a slash or a control character.", "Remove it: a policy names a tool SERVER/TOOL."
        )
    name = wrapped.name or (default_id(wrapped.command) if wrapped.command else "remote")
    settings = replace(known.get(name, Server(name)), command="", args=(), url="")
    if wrapped.command:
        # The client has expanded the command already.
        return replace(
            _expanded(replace(settings, headers={}), environ),
            command=wrapped.command[0],
            args=wrapped.command[1:],
        )
    variables = dict(pair.partition("=")[::2] for pair in wrapped.header_env)
    if not all(map(str.isidentifier, (wrapped.url_env, *variables.values()))):
        raise InterlockError(
            "--url-env and --header-env take names of variables.",
            "Write --url-env NAME and --header-env HEADER=NAME.",
        )
    if unset := [each for each in (wrapped.url_env, *variables.values()) if each not in environ]:
        raise InterlockError(
            f"The variable {unset[0]}, which --url-env or --header-env names, is not set.",
            "Set it in Interlock's environment, such as the `env` of your client's entry.",
        )
    headers = settings.headers | {header: f"${{{variable}}}" for header, variable in variables.items()}
    return _expanded(replace(settings, url=f"${{{wrapped.url_env}}}", headers=headers, env={}), environ)


def _expanded(server: Server, environ: Mapping[str, str]) -> Server:
    remote = bool(server.url)
    try:
        server = replace(
            server,
            command=os.path.expanduser(expand(server.command, environ)),
            args=tuple(expand(argument, environ) for argument in server.args),
            env={name: expand(value, environ) for name, value in server.env.items()},
            cwd=os.path.expanduser(expand(server.cwd, environ)),
            url=expand(server.url, environ),
            headers=expand_headers(server.headers, environ),
        )
    except InterlockError as error:
        raise InterlockError(f"Server {server.id!r}: {error.cause}", error.fix) from None
    if remote and not is_web_address(server.url):
        raise InterlockError(
            f"The url of the server {server.id!r} is not valid.", "Use http://HOST/PATH or https://HOST/PATH."
        )
    if "@" in urlsplit(server.url).netloc and "authorization" in map(str.lower, server.headers):
        raise InterlockError(
            f"The server {server.id!r} has both a user in its url and an Authorization header.",
            "Keep one of them.",
        )
    if not all(map(str.isprintable, server.headers.values())):
        raise InterlockError(f"A header of the server {server.id!r} holds a control character.", "Remove it.")
    return server


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _check_that_one_can_start(servers: Sequence[Server]) -> None:
    for server in servers:
        program = os.path.join(server.cwd, server.command) if os.sep in server.command else server.command
        if server.url or shutil.which(program, path=process_environment(server).get("PATH")):
            return
    names = ", ".join(repr(server.id) for server in servers)
    fix = "Install it, or give its absolute path."
    if any(" " in server.command for server in servers):
        fix = "It holds a space: give the program alone as the command, and each argument separately."
    raise InterlockError(f"The command of the server {names} was not found, or is not executable.", fix)


def process_environment(server: Server) -> dict[str, str]:
    inherited = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
    if server.user:
        try:
            account = pwd.getpwuid(int(server.user)) if server.user.isdigit() else pwd.getpwnam(server.user)
        except KeyError:
            return inherited | server.env
        inherited |= {"HOME": account.pw_dir, "LOGNAME": account.pw_name, "USER": account.pw_name}
    return inherited | server.env


def start_event(server: Server) -> ServerStart:
    return ServerStart(
        server=server.id,
        command=(server.command, *server.args) if server.command else (),
        env=server.env,
        url=server.url,
        headers=server.headers,
        cwd=os.path.abspath(server.cwd) if server.command else "",
    )
