"""Entries of `allow_flows` and `waivers`: which calls one covers, and the narrowest one for a call."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct, convert
from msgspec.structs import replace

from interlock.calls.globs import glob_escape, name_matcher, tool_matches, tool_pattern
from interlock.calls.hosts import host_matches, split_port
from interlock.model.policy import Bounds, Flow
from interlock.model.secret import SecretRef
from interlock.model.values import JsonObject

SECRET_MARK = "<secret>"
"""Stands for the entry's own secret in a `command`."""
MAX_SUGGESTED_LENGTH = 400
"""Of one value. Nobody reviews a longer one."""


class Route(Struct, frozen=True):
    """All that a call, or a send on a socket, says about where it goes."""

    server: str
    tool: str
    hosts: tuple[str, ...] = ()
    """Each `HOST:PORT`. One that cannot be told is empty."""
    implied_hosts: tuple[str, ...] = ()
    """The domains of its recipients, or the remote server's own host."""
    opaque: bool = False
    """It may reach hosts that it does not name."""
    programs: tuple[str, ...] = ()
    recipients: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    """Those that name a channel, a repository or the like, each as `NAME=VALUE`."""
    runs_commands: bool = False
    command: str = ""
    """Empty if other arguments have a say in what it does."""
    enclosed: bool = False
    """What it sends is judged again at the gateway, which knows an entry only by its `host`."""

    def hiding(self, secret: bytes) -> "Route":
        if not self.command:
            return self
        return replace(self, command=self.command.replace(secret.decode("utf-8", "replace"), SECRET_MARK))


def flow_covers(flow: Flow, secret: SecretRef, route: Route) -> bool:
    names = (secret.kind, secret.name, secret.fingerprint)
    return any(name and fnmatchcase(name, flow.secret) for name in names) and covers(flow, route)


def covers(entry: Bounds, route: Route) -> bool:
    """`tool` and `host` leave the rest of a call open. With any other key, an entry must cover it all."""
    if not (entry.tool or entry.host) or (
        entry.tool and not tool_matches(entry.tool, route.server, route.tool)
    ):
        return False
    if entry.host and route.opaque:
        return False
    if not (entry.program or entry.command or entry.recipient or entry.path) and entry.arguments is None:
        return not entry.host or _all_match(entry.host, route.hosts + route.implied_hosts, host_matches)
    if sorted(entry.arguments or ()) != list(route.arguments) or (route.opaque and not route.runs_commands):
        return False
    if entry.command:
        return entry.command == route.command
    return (
        _all_match(entry.host, route.hosts, host_matches)
        and (bool(entry.program) or not route.runs_commands)
        and _all_match(entry.program, route.programs, _name_matches)
        and _all_match(entry.recipient, route.recipients, _name_matches)
        and _all_match(entry.path, route.paths, _name_matches)
    )


def _all_match(pattern: str, values: Sequence[str], matches: Callable[[str, str], bool]) -> bool:
    return bool(pattern) == bool(values) and all(matches(pattern, value) for value in values)


def _name_matches(glob: str, name: str) -> bool:
    return name_matcher(glob)(name)


def narrowest(route: Route, *, exact_command: bool = False) -> JsonObject | None:
    """The keys of an entry that covers this route and no other. None if there is none."""
    entry: JsonObject = {"tool": tool_pattern(route.server, route.tool)}
    host = _one_pattern(route.hosts)
    if route.runs_commands and (exact_command or route.opaque or not host):
        entry["command"] = route.command
        entry |= {"host": host} if route.enclosed and host and not route.opaque else {}
    elif route.opaque:
        return None
    else:
        named = {"program": route.programs, "recipient": route.recipients, "path": route.paths}
        entry |= {"host": host} if route.hosts else {}
        entry |= {key: _any_of(values) for key, values in named.items() if values}
    if route.arguments or not entry.keys() - {"tool", "host"}:
        entry["arguments"] = list(route.arguments)
    texts = [text for value in entry.values() for text in (value if isinstance(value, list) else [value])]
    is_sound = all(
        0 < len(text) <= MAX_SUGGESTED_LENGTH and text.isprintable() and "${" not in text for text in texts
    )
    return entry if is_sound and covers(convert(entry, Bounds), route) else None


def _one_pattern(endpoints: Sequence[str]) -> str:
    """Empty unless they share a port, since a pattern without one would match every port."""
    names, ports = zip(*map(split_port, endpoints), strict=True) if endpoints else ((), ())
    if len(set(ports)) != 1 or not all(names + ports):
        return ""
    return endpoints[0] if len(names) == 1 else f"{_any_of(names)}:{ports[0]}"


def _any_of(values: Sequence[str]) -> str:
    globs = [glob_escape(value) for value in values]
    if len(globs) == 1:
        return globs[0]
    return "" if any(set(value) & set(",{}") for value in values) else f"{{{','.join(globs)}}}"
