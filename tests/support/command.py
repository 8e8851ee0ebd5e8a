"""Run the installed command as a user would."""

import subprocess
import sys
from pathlib import Path

INTERLOCK = str(Path(sys.executable).with_name("interlock"))


def interlock(*arguments, **options):
    options.setdefault("timeout", 300)
    return subprocess.run([INTERLOCK, *map(str, arguments)], capture_output=True, text=True, **options)
