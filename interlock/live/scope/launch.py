"""Start a scope's process, once, however many callers want it at the same moment."""

import os
import subprocess
import sys
from pathlib import Path

from interlock.live.scope.locks import STARTING, take_lock
from interlock.live.scope.place import connect, scope_folder
from interlock.model.errors import InterlockError
from interlock.system.home import make_private_folder

START_SECONDS = 30.0
READY = b"ready"


def is_listening(name: str) -> bool:
    if connection := connect(name, START_SECONDS):
        connection.close()
    return connection is not None


def start_scope(name: str, policy: str, record: str) -> None:
    folder = make_private_folder(Path(scope_folder(name)))
    too_slow = InterlockError(f"The scope {name!r} did not start in {START_SECONDS:.0f} s.", "Try again.")
    turn = take_lock(folder / STARTING, START_SECONDS)
    if turn is None:
        raise too_slow
    try:
        if is_listening(name):
            return
        # -P keeps a project's own files from standing in for our modules.
        command = [sys.executable, "-P", "-m", "interlock", "scope", "serve", name, "--", policy, record]
        started = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={**os.environ, "INTERLOCK_HOME": str(folder.parent.parent)},
            start_new_session=True,
            timeout=START_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise too_slow from None
    finally:
        os.close(turn)
    if started.stdout != READY and started.stderr:
        reason = started.stderr.decode(errors="replace").strip().removeprefix("interlock: ")
        if reason.startswith("Traceback"):
            reason = reason.splitlines()[-1]
        raise InterlockError(f"The scope {name!r} cannot start: {reason}")
