"""`interlock sensor`: attend to any user of the machine, each connection in a process of its own."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import stat
import sys
from pathlib import Path

from interlock.model.errors import InterlockError
from interlock.sensor.loader.attendant import attend, refusal
from interlock.sensor.loader.caller import Caller
from interlock.sensor.loader.cgroups import Hierarchy
from interlock.sensor.loader.image import load_image

MAX_CONNECTIONS = 128
MAX_CONNECTIONS_PER_USER = 32
_REAP_SECONDS = 1.0


def serve(path: str) -> None:
    hierarchy = Hierarchy()
    hierarchy.sweep()
    load_image()
    users: dict[int, int] = {}
    with _listen(Path(path)) as listener:
        print(f"interlock: The sensor is listening on {path}.", file=sys.stderr, flush=True)
        try:
            while True:
                with contextlib.suppress(socket.timeout, ConnectionError), listener.accept()[0] as connection:
                    _admit(listener, connection, users)
                if _reap(users):
                    hierarchy.sweep()
        finally:
            Path(path).unlink(missing_ok=True)
            for child in users:
                os.kill(child, signal.SIGTERM)
            for child in users:
                os.waitpid(child, 0)


def _listen(path: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    try:
        os.umask(0o022)
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError), socket.socket(socket.AF_UNIX) as probe:
            if stat.S_ISSOCK(path.lstat().st_mode) and probe.connect_ex(str(path)):
                path.unlink()
        os.umask(0o111)
        listener.bind(str(path))
        os.umask(0o022)
    except OSError as error:
        listener.close()
        raise InterlockError(
            f"Cannot listen on {path}: {error.strerror or error}.",
            "Stop the sensor that is running there, or give --socket another path.",
        ) from None
    listener.listen(MAX_CONNECTIONS)
    listener.settimeout(_REAP_SECONDS)
    return listener


def _admit(listener: socket.socket, connection: socket.socket, users: dict[int, int]) -> None:
    uid = Caller.at(connection).uid
    if len(users) >= MAX_CONNECTIONS or list(users.values()).count(uid) >= MAX_CONNECTIONS_PER_USER:
        busy = InterlockError("The sensor service has as many callers as it takes.", "End one of them.")
        connection.send(refusal(0, busy), socket.MSG_DONTWAIT)
        return
    child = os.fork()
    if child:
        users[child] = uid
        return
    status = 1
    try:
        listener.close()
        attend(connection)
        status = 0
    finally:
        os._exit(status)


def _reap(users: dict[int, int]) -> bool:
    """Returns whether a child died without cleaning up."""
    crashed = False
    while users:
        child, status = os.waitpid(-1, os.WNOHANG)
        if not child:
            break
        users.pop(child, None)
        crashed = crashed or status != 0
    return crashed
