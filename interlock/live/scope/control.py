"""List scopes, and stop one."""

import contextlib
import os
import signal
from pathlib import Path

import msgspec

from interlock.live.scope.dial import SILENCE_SECONDS, STATUS, dial, stalled
from interlock.live.scope.journal import TAINT
from interlock.live.scope.launch import is_listening
from interlock.live.scope.locks import RUNNING, take_lock
from interlock.live.scope.messages import Status
from interlock.live.scope.place import SOCKET, connect, peer_process, scope_folder, scopes_folder
from interlock.model.errors import InterlockError

STOP_SECONDS = 5.0


def running_scopes() -> dict[str, Status | None]:
    """None for one that does not answer."""
    found: dict[str, Status | None] = {}
    for name in sorted(path.parent.name for path in Path(scopes_folder()).glob(f"*/{SOCKET}")):
        try:
            connection, (_, status, _) = dial(name, STATUS, start=False)
            connection.close()
            found[name] = msgspec.json.decode(status, type=Status)
        except (InterlockError, ValueError):
            if is_listening(name):
                found[name] = None
    return found


def stop_scope(name: str, *, forget: bool) -> bool:
    """Whether it was running. Its taint stays on disk unless `forget`."""
    folder = Path(scope_folder(name))
    if not folder.is_dir():
        raise InterlockError(f"There is no scope named {name!r}.", "See `interlock scope list`.")
    connection = connect(name, SILENCE_SECONDS)
    if connection:
        pid = peer_process(connection)
        connection.close()
        if pid <= 0:
            raise InterlockError(f"The scope {name!r} runs in another container.", "Stop it from there.")
        if not (_end(folder, pid, signal.SIGTERM) or _end(folder, pid, signal.SIGKILL)):
            raise stalled(name)
    if forget:
        lock = take_lock(folder / RUNNING, STOP_SECONDS)
        if lock is None:
            raise InterlockError(
                f"A member has started the scope {name!r} again.", "Close its clients first."
            )
        (folder / TAINT).unlink(missing_ok=True)
        os.close(lock)
    return connection is not None


def _end(folder: Path, pid: int, number: signal.Signals) -> bool:
    def succeeded() -> bool:
        return (folder / RUNNING).read_text() not in ("", str(pid))

    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)
    lock = take_lock(folder / RUNNING, STOP_SECONDS, unless=succeeded)
    if lock is not None:
        os.close(lock)
    return lock is not None or succeeded()
