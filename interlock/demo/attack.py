"""The attacks in attacks.yaml."""

import os
import shutil
import sys
from importlib import resources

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
    needs_sensor: bool = False
    needs_program: str = ""

    @property
    def can_be_played(self) -> bool:
        return not self.lacks

    @property
    def lacks(self) -> str:
        """What the user must do before it can be played here."""
        if self.needs_sensor and not (sys.platform == "linux" and os.geteuid() == 0):
            return "Only the sensor stops it. Run the demo as root, on Linux."
        is_missing = self.needs_program and not shutil.which(self.needs_program)
        return f"Install {self.needs_program}." if is_missing else ""


def load_attacks() -> dict[str, Attack]:
    source = resources.files(__package__).joinpath("attacks.yaml").read_text("utf-8")
    attacks = convert(yaml.safe_load(source), list[Attack])
    return {attack.id: attack for attack in attacks}
