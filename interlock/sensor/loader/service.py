"""Serve clients. `interlock sensor` takes any user of the machine, each in a process of its own.

When a client hangs up, all that it had watched is killed, and nothing held is let go.
"""

from __future__ import annotations

import contextlib
import os
import resource
import select
import signal
import socket
import stat
import sys
from pathlib import Path
from typing import Any

from interlock.model.errors import InterlockError
from interlock.sensor.loader import wire
from interlock.sensor.loader.caller import Caller
from interlock.sensor.loader.cgroups import Hierarchy
from interlock.sensor.loader.image import load_image
from interlock.sensor.loader.requests import Requests

GREETING_SECONDS = 30.0
TICK_MILLISECONDS = 1000
MAX_UNSENT_BYTES = 2 * wire.MAX_FRAME_BYTES
MAX_DESCRIPTORS = 65536
_READ_BYTES = 256 * 1024
MAX_CONNECTIONS = 128
MAX_CONNECTIONS_PER_USER = 32
_REAP_SECONDS = 1.0


class _Line:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.received = bytearray()
        self.unsent = bytearray()
        self.descriptors: list[int] = []
        """They go with the next bytes that do."""

    def receive(self) -> None:
        with contextlib.suppress(BlockingIOError):
            chunk = self.connection.recv(_READ_BYTES)
            if not chunk:
                raise ConnectionResetError
            self.received += chunk

    def send(self, data: bytes = b"") -> None:
        self.unsent += data
        if len(self.unsent) > MAX_UNSENT_BYTES:
            raise ConnectionAbortedError
        with contextlib.suppress(BlockingIOError):
            if self.unsent and self.descriptors:
                del self.unsent[: socket.send_fds(self.connection, [self.unsent], self.descriptors)]
                self.descriptors.clear()
            elif self.unsent:
                del self.unsent[: self.connection.send(self.unsent)]


def refusal(request_id: Any, error: InterlockError | OSError) -> bytes:
    if isinstance(error, OSError):
        error = InterlockError(f"The sensor was refused by the system ({error.strerror or error}).")
    return wire.frame({"id": request_id, "error": error.cause, "fix": error.fix})


def attend(connection: socket.socket) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, MAX_DESCRIPTORS), most))
    line, requests = _Line(connection), None
    try:
        # A ValueError is a caller that does not speak the protocol.
        with contextlib.suppress(ConnectionError, socket.timeout, ValueError):
            requests = _greet(line)
            while requests:
                _turn(line, requests)
    finally:
        if requests:
            requests.close()
        connection.close()
    if requests:
        requests.linger()


def _greet(line: _Line) -> Requests | None:
    line.connection.settimeout(GREETING_SECONDS)
    while not (greeting := wire.take_frame(line.received)):
        line.receive()
    line.connection.setblocking(False)
    fields, _ = greeting
    try:
        if fields.get("version") != wire.VERSION:
            raise InterlockError(
                "The sensor service is of another version of Interlock.", "Restart it from this version."
            )
        requests = Requests(Caller.at(line.connection), hold=fields.get("hold") is not False)
    except (InterlockError, OSError) as error:
        line.send(refusal(fields.get("id"), error))
        return None
    hooks = requests.hooks
    abilities = {"cannot_hold": hooks.cannot_hold, "hooks_syscall_entry": hooks.hooks_syscall_entry}
    line.send(wire.frame({"id": fields.get("id"), **abilities}))
    return requests


def _turn(line: _Line, requests: Requests) -> None:
    waiting = select.poll()
    waiting.register(line.connection, select.POLLIN | (select.POLLOUT if line.unsent else 0))
    for ring in requests.feed.awaited_rings():
        waiting.register(ring, select.POLLIN)
    if not waiting.poll(TICK_MILLISECONDS):
        requests.probes.drop_exited()
    line.receive()
    while request := wire.take_frame(line.received):
        request_id = request[0].get("id")
        try:
            fields, data = requests.answer(*request)
            answer = wire.frame({"id": request_id, **fields}, data)
        except (InterlockError, OSError) as error:
            answer = refusal(request_id, error)
        line.descriptors += requests.descriptors
        requests.descriptors.clear()
        if request_id is not None:
            line.send(answer)
    line.send(requests.feed.next_batch())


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
