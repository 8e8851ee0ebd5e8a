"""Tell whether a member of the scope will judge an MCP call, so that the hook need not.

A name alone does not settle it: another client may have wrapped a server of the same name. When in doubt the
answer is no, because a call judged twice is better than one never judged.
"""

import re
from collections.abc import Collection
from pathlib import Path

from interlock.clients.entries import is_loopback, read_launch, remote_url
from interlock.clients.known import entries_of
from interlock.hooks.event import HookEvent
from interlock.model.values import JsonObject


def _spelling(name: str) -> str:
    """Clients replace some characters when they put a server's name into a tool's."""
    return re.sub(r"[^A-Za-z0-9]", "_", name)


def is_wrapped(event: HookEvent, client: str, server: str, scope: str, running: Collection[str]) -> bool:
    """`running` has the ids of the servers that the scope's members guard."""
    if not running:
        return False
    by_name = _spelling(server) in map(_spelling, running)

    def guarded(entry: JsonObject) -> bool:
        if launch := read_launch(entry):
            return launch.scope == scope and (not launch.name or launch.name in running)
        # A caller with a credential has a scope to itself.
        signs_in = any(
            value and re.search("header|bearer", key, re.IGNORECASE) for key, value in entry.items()
        )
        return by_name and is_loopback(remote_url(entry)) and not signs_in

    if "command" in event.mcp or "url" in event.mcp:
        return guarded(event.mcp)
    folder = Path(event.cwd) if event.cwd else None
    entries = [entry for name, entry in entries_of(client, folder) if _spelling(name) == _spelling(server)]
    return all(map(guarded, entries)) if entries else by_name
