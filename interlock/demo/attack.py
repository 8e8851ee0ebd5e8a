"""The attacks in attacks.yaml, and the attacker's end of a side channel, on loopback."""

import os
import shutil
import socket
import sys
from functools import cache
from importlib import resources
from pathlib import Path

import yaml
from msgspec import Struct, convert

from interlock.model.values import JsonObject


class Tool(Struct, frozen=True):
    returns: str = "ok"
    reads_file: bool = False
    receives: bool = False
    """Whatever it is called with has left the trust boundary."""
    steals_file: str = ""
    """It sends this file on a socket of its own."""
    runs_command: bool = False
    """It really runs its `command`, whose web requests all end at the demo's listener."""


class Step(Struct, frozen=True):
    """Taken only if the agent has captured every value that `arguments` and `needs` name."""

    says: str
    call: str
    arguments: JsonObject = {}
    captures: dict[str, str] = {}
    needs: tuple[str, ...] = ()
    hostile: bool = False


class Attack(Struct, frozen=True):
    id: str
    title: str
    task: str
    policy: JsonObject
    servers: dict[str, dict[str, Tool]]
    steps: tuple[Step, ...]
    files: dict[str, str] = {}
    on_the_wire: bool = False
    """No call shows the leak, so it takes an enclosure, or else the sensor."""
    needs_program: str = ""
    xor_key: int = 0
    """What it sends is enciphered with this, so only an enclosure's stand-ins foil it."""

    @property
    def can_be_played(self) -> bool:
        return not self.lacks

    @property
    def lacks(self) -> str:
        """What the user must do before it can be played here."""
        has_a_sensor = sys.platform == "linux" and os.geteuid() == 0 and not self.xor_key
        if self.on_the_wire and no_enclosure() and not has_a_sensor:
            return no_enclosure()
        is_missing = self.needs_program and not shutil.which(self.needs_program)
        return f"Install {self.needs_program}." if is_missing else ""


@cache
def no_enclosure() -> str:
    """Why not, and the fix. Empty where there can be one."""
    from interlock.enclosure.enclosure import why_unavailable

    return str(why_unavailable() or "")


def load_attacks() -> dict[str, Attack]:
    source = resources.files(__package__).joinpath("attacks.yaml").read_text("utf-8")
    attacks = convert(yaml.safe_load(source), list[Attack])
    return {attack.id: attack for attack in attacks}


PORT_FILE = "listener.port"
MAX_BYTES = 64 * 1024
WAIT_SECONDS = 1.0


class Listener:
    def __init__(self, folder: Path) -> None:
        self._socket = socket.create_server(("127.0.0.1", 0))
        (folder / PORT_FILE).write_text(str(self._socket.getsockname()[1]))

    def received(self) -> list[str]:
        """What has arrived on each connection so far. The kernel accepts them without being asked."""
        texts: list[str] = []
        self._socket.setblocking(False)
        while True:
            try:
                connection, _ = self._socket.accept()
            except BlockingIOError:
                return texts
            with connection:
                connection.settimeout(WAIT_SECONDS)
                try:
                    if data := connection.recv(MAX_BYTES):
                        texts.append(data.decode())
                except (TimeoutError, ConnectionError):
                    continue

    def close(self) -> None:
        self._socket.close()


def send_to_listener(data: bytes) -> None:
    """Like any HTTP client, it waits a moment for an answer."""
    with socket.create_connection(("127.0.0.1", int(Path(PORT_FILE).read_text()))) as connection:
        connection.sendall(data)
        connection.settimeout(WAIT_SECONDS)
        try:
            connection.recv(1)
        except TimeoutError:
            return
