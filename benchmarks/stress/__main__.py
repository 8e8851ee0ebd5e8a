"""The stress drills at full size: `python -m benchmarks.stress [DRILL...]`. Linux only.

Each drives the installed command, prints what it measured, and raises if a promise is broken.
tests/stress/ runs the same drills, small.
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.stress import explosions, failures, masks, oddities, secrecy, sensor, volume
from benchmarks.stress.costly import COSTLY
from benchmarks.stress.processes import MIB
from tests.support.machine import leave_the_machines_environment

DRILLS = {
    "sessions": lambda folder: volume.many_sessions(folder, sessions=100, calls=50, waves=8),
    "million": lambda folder: volume.long_session(folder, calls=1_000_000),
    "large-message": lambda folder: volume.beside_a_costly_message(folder, volume.large_text(32 * MIB)),
    "large-recorded": lambda folder: volume.beside_a_costly_message(
        folder, volume.large_text(32 * MIB), "--record", folder / "traces"
    ),
    "small-bomb": lambda folder: volume.beside_a_costly_message(folder, COSTLY["many bombs"](2000)),
    "deaf-client": lambda folder: volume.beside_a_deaf_client(folder, requests=20),
    "kills": lambda folder: failures.killed_proxies(folder, kills=100),
    "strikes": lambda folder: failures.random_strikes(folder, 500, "--scope", failures.SCOPE),
    "sensor": lambda folder: sensor.struck_sensor(folder, turns=20),
    "full-disk": lambda folder: failures.full_disk(folder, room=200_000, scope=False),
    "full-disk-scope": lambda folder: failures.full_disk(folder, room=200_000, scope=True),
    "masks-kills": lambda folder: masks.kills(100),
    "masks-full-disk": lambda folder: masks.full_disk(30),
    "masks-crowd": lambda folder: masks.crowd(agents=100, lines=10),
    "explosions": lambda folder: explosions.growth(folder, "default", size=50_000),
    "explosions-strict": lambda folder: explosions.growth(folder, "strict", size=50_000),
    "oddities": lambda folder: oddities.drill(folder, 5000, extends=["strict"]),
    "secrecy": lambda folder: secrecy.drill(folder, rounds=2 * len(secrecy.PLAIN_FORMS)),
}


def main(names):
    if not DRILLS.keys() >= set(names):
        sys.exit(f"Name any of: {', '.join(DRILLS)}.")
    leave_the_machines_environment()
    for name in names or DRILLS:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(HOME=os.path.join(folder, "user"), INTERLOCK_HOME=os.path.join(folder, "home"))
            figures = DRILLS[name](Path(folder))
        print(name, *(f"  {label}: {value}" for label, value in figures.items()), sep="\n", flush=True)


main(sys.argv[1:])
