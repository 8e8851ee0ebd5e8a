"""Names for addresses, from sources that a watched process does not control."""

import asyncio
import ipaddress
import os
import socket
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from interlock.calls.hosts import canonical_host, endpoint, host_matches
from interlock.engine.sockets.connections import MAX_ADDRESSES, MAX_NAMES, claimed_host
from interlock.model.capped import CappedMap
from interlock.model.events import Lookup
from interlock.wire.dns import read_answer

HOSTS_FILE, RESOLVER_FILE = "/etc/hosts", "/etc/resolv.conf"
LOOKUP_SECONDS = 2.0
LOOKUP_EVERY = 10.0
_DEFAULT_RESOLVER = "127.0.0.1"


def _lines(path: str) -> dict[str, list[str]]:
    """The other words of the file's lines, by their first."""
    try:
        status = os.stat(path)
        return _read_lines(path, status.st_ino, status.st_mtime_ns)
    except OSError:
        return {}


@lru_cache(4)
def _read_lines(path: str, *version: int) -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for line in Path(path).read_text(errors="replace").splitlines():
        if words := line.partition("#")[0].split():
            table.setdefault(canonical_host(words[0]), []).extend(words[1:])
    return table


class Names:
    """Each method gives only what the engine has not been told yet."""

    def __init__(self) -> None:
        self._told: CappedMap[tuple[str, str], None] = CappedMap(MAX_ADDRESSES // 2)
        self._asked_at: CappedMap[str, float] = CappedMap(MAX_ADDRESSES)

    def from_hosts_file(self, address: str) -> Iterator[Lookup]:
        for name in _lines(HOSTS_FILE).get(address, [])[:MAX_NAMES]:
            yield from self._news(name, [address])

    def from_answer(self, resolver: str, message: bytes) -> Iterator[Lookup]:
        """A process can ask a server of its own, so only the machine's resolvers are believed."""
        resolvers = _lines(RESOLVER_FILE).get("nameserver", [_DEFAULT_RESOLVER])
        if resolver in map(canonical_host, resolvers) and (answer := read_answer(message)):
            yield from self._news(*answer)

    def claim_worth_checking(self, opening: bytes, address: str, port: int, patterns: Iterable[str]) -> str:
        """Some resolvers are not reached by DNS, so their answers are not seen.

        Only a name that would earn an exemption is looked up: the query must not be a way out itself.
        """
        name = claimed_host(opening)
        if (
            not name
            or not address
            or ipaddress.ip_address(address).is_loopback
            or (name, address) in self._told
        ):
            return ""
        if name == address or time.monotonic() < self._asked_at.get(name, -LOOKUP_EVERY) + LOOKUP_EVERY:
            return ""
        return name if any(host_matches(pattern, endpoint(name, port)) for pattern in patterns) else ""

    async def look_up(self, name: str) -> list[Lookup]:
        self._asked_at.put(name, time.monotonic())
        try:
            asking = asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
            found = await asyncio.wait_for(asking, LOOKUP_SECONDS)
        except (OSError, UnicodeError):
            return []
        return list(self._news(name, [canonical_host(str(entry[4][0])) for entry in found]))

    def _news(self, name: str, addresses: Iterable[str]) -> Iterator[Lookup]:
        new = tuple(address for address in addresses if (name, address) not in self._told)
        for address in new:
            self._told.put((name, address), None)
        if new:
            yield Lookup(name=name, addresses=new)
