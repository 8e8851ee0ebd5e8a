"""How a pod differs from a server that Interlock started: its files' names, its loopback and its life."""

import ipaddress
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from interlock.calls.paths import path_matches
from interlock.model.events import Event, Loss, SocketEvent

_DATED_FOLDER = re.compile(r"/\.\.[0-9]{4}(?:_[0-9]{2}){5}\.[0-9]+(?=/)")


def as_mounted(real_path: str, patterns: Sequence[str]) -> str:
    """The name that a pod's spec gives to a file.

    The kubelet keeps a volume's files in a dated folder behind links, and most images link /var/run to /run.
    """
    path = _DATED_FOLDER.sub("", real_path)
    if path.startswith("/run/") and any(path_matches(pattern, f"/var{path}") for pattern in patterns):
        return f"/var{path}"
    return path


class PodFilter:
    """Keeps from the session what a pod says to itself on its inner ports, or to the sensor."""

    def __init__(self, inner_ports: Callable[[], frozenset[int]], seed_socket: Path) -> None:
        self._seed_socket = str(seed_socket)
        self._inner_ports = inner_ports

    def __call__(self, event: Event) -> Event | None:
        if isinstance(event, SocketEvent) and self._is_inner(event):
            return None
        if isinstance(event, Loss) and event.where == "sensor":
            # A pod outlives the loader, and the programs do not.
            return replace(event, egress_stopped=False)
        return event

    def _is_inner(self, event: SocketEvent) -> bool:
        if event.protocol == "unix":
            return event.address == self._seed_socket
        if event.protocol != "tcp" or self._inner_ports().isdisjoint((event.port, event.local_port)):
            return False
        return bool(event.address) and ipaddress.ip_address(event.address).is_loopback
