"""How to start the loader."""

from __future__ import annotations

import os

from interlock.model.errors import InterlockError

SYSTEM_PYTHON = "/usr/bin/python3"
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C.UTF-8"}
INSTALL_BCC = "Install your distribution's bcc (Debian and Ubuntu: apt install python3-bpfcc)."


def loader_command(*arguments: str) -> list[str]:
    if not os.access(SYSTEM_PYTHON, os.X_OK):
        raise InterlockError(f"There is no {SYSTEM_PYTHON} to run the sensor.", INSTALL_BCC)
    return [SYSTEM_PYTHON, "-I", os.path.join(os.path.dirname(__file__), "__main__.py"), *arguments]
