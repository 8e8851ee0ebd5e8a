"""Let a policy's own name for a remote server stand for the HOST:PORT under which a capture shows it."""

from collections import Counter
from collections.abc import Iterable
from typing import TypeVar
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from interlock.model.events import Event, McpMessage
from interlock.model.policy import Flow, Policy, Waiver
from interlock.model.rules import Limit

MAX_SERVER_ID_LENGTH = 262
PATH_HEADER = ":path"
"""A captured request has its path and query among its headers, so that they are searched too."""

Value = TypeVar("Value")
Entry = TypeVar("Entry", Flow, Waiver, Limit)
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


def server_id(authority: str) -> str:
    """HOST or HOST:PORT, as a client wrote it. What a server calls itself is never believed."""
    return authority.rpartition("@")[2].lower().removesuffix(":80").replace("/", "")[:MAX_SERVER_ID_LENGTH]


def _place(server: str) -> str:
    """The same for the usual spellings of loopback."""
    name = next((name for name in _LOOPBACK_NAMES if f"{server}:".startswith(f"{name}:")), None)
    return server if name is None else f"localhost{server.removeprefix(name)}"


def _place_of_url(url: str) -> str:
    try:
        return _place(server_id(urlsplit(url).netloc))
    except ValueError:
        return ""


class CapturedServers(Struct, frozen=True):
    """A session's `adapt_policy`. It repeats each setting for a server under that server's captured id."""

    ids: tuple[str, ...]

    def __call__(self, policy: Policy) -> Policy:
        places = {server.id: _place_of_url(server.url) for server in policy.servers if server.url}
        sharing = Counter(places.values())
        for captured in self.ids:
            for name, place in places.items():
                if place == _place(captured) and sharing[place] == 1 and name != captured:
                    policy = _with_alias(policy, name, captured)
        return policy


def captured_servers(events: Iterable[Event]) -> CapturedServers | None:
    requests = (event for event in events if isinstance(event, McpMessage) and PATH_HEADER in event.headers)
    ids = tuple(dict.fromkeys(request.server for request in requests))
    return CapturedServers(ids) if ids else None


def _with_alias(policy: Policy, name: str, alias: str) -> Policy:
    prefix, glob = f"{name}/", alias.replace("[", "[[]")

    def renamed(pattern: str) -> str:
        return f"{glob}/{pattern.removeprefix(prefix)}"

    def by_tool(entries: dict[str, Value]) -> dict[str, Value]:
        return {renamed(key): value for key, value in entries.items() if key.startswith(prefix)} | entries

    def for_tool(entries: tuple[Entry, ...]) -> tuple[Entry, ...]:
        return entries + tuple(
            replace(entry, tool=renamed(entry.tool)) for entry in entries if entry.tool.startswith(prefix)
        )

    rules = policy.rules
    return replace(
        policy,
        servers=(
            *policy.servers,
            *(replace(server, id=alias) for server in policy.servers if server.id == name),
        ),
        profiles=({alias: policy.profiles[name]} if name in policy.profiles else {}) | policy.profiles,
        tool_tags=by_tool(policy.tool_tags),
        allow_flows=for_tool(policy.allow_flows),
        waivers=for_tool(policy.waivers),
        rules=replace(rules, tools=by_tool(rules.tools), limits=for_tool(rules.limits)),
    )
