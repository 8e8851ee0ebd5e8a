"""Whether this process was started by an agent, and not by the person."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from interlock.clients.entries import after_interlock
from interlock.clients.known import known_clients


def agent_above() -> str:
    """What gives it away, or nothing."""
    for client in known_clients().values():
        if variable := next(filter(os.environ.get, client.agent_variables), None):
            return f"{client.title} started it ({variable} is set)"
    for words in _ancestors():
        if guard := next(
            (each for each in ("run", "exec") if after_interlock(words, each) is not None), None
        ):
            return f"it runs under `interlock {guard}`"
    return ""


def _ancestors() -> Iterator[list[str]]:
    """The command line of each."""
    pid = os.getppid()
    with contextlib.suppress(OSError, ValueError):
        while pid > 0:
            if sys.platform == "linux":
                yield os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")
                pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
            else:
                listed = subprocess.run(["/bin/ps", "-o", "ppid=,args=", "-p", str(pid)], capture_output=True)
                parent, *words = os.fsdecode(listed.stdout).split()
                yield words
                pid = int(parent)
