"""Reach the resident process that judges hook events, and start it if need be.

A hook imports this on every tool call, so like `scope.place` it imports next to nothing. Everything on the
socket is a frame (`wire.frames`). An empty one says that the resident is still at work.

    hook:      the client's name, NUL, the environment as a frame, the event
    resident:  DONE or FAILED, NUL, the output, NUL, the messages
"""

import _socket
import os

from interlock.model.errors import InterlockError
from interlock.scope.place import SOCKET, connect, scope_folder
from interlock.wire.frames import HEADER_BYTES, frame

PROTOCOL = 2
"""Part of the socket's name, so that after an upgrade the old resident is left alone until it is idle."""
DONE, FAILED, READY = b"done", b"failed", b"ready"
SILENCE_SECONDS = 15.0
START_SECONDS = 30.0
MAX_ATTEMPTS = 5
_CHUNK_BYTES = 1 << 20


def policy_source(policy: str | None) -> str:
    """What a --policy means to a process in another folder. Empty stands for the user's own policy."""
    if not policy:
        return ""
    if "/" not in policy and "." not in policy:
        if not os.path.lexists(policy):
            return policy
        from interlock.policy.layers import preset_names

        if policy in preset_names():
            return policy
    return os.path.abspath(os.path.expanduser(policy))


def socket_path(scope: str, policy: str, record: str) -> str:
    """A scope has one resident for each policy and --record."""
    options = "default"
    if policy or record:
        from _blake2 import blake2s

        options = blake2s(os.fsencode(f"{policy}\0{record}"), digest_size=8).hexdigest()
    return os.path.join(scope_folder(scope), f"hooks{PROTOCOL}-{options}.{SOCKET}")


def stalled(scope: str) -> InterlockError:
    return InterlockError(f"The scope {scope!r} does not answer.", f"Run `interlock scope stop {scope}`.")


def read_request(request: bytes) -> tuple[str, dict[str, str], bytes]:
    """The client, the hook's environment, and the event."""
    client, _, body = request.partition(b"\0")
    end = HEADER_BYTES + int.from_bytes(body[:HEADER_BYTES], "big")
    pairs = (entry.partition("=") for entry in os.fsdecode(body[HEADER_BYTES:end]).split("\0") if entry)
    return client.decode(), {name: value for name, _, value in pairs}, body[end:]


def ask(scope: str, policy: str, record: str, client: str, event: bytes) -> list[bytes]:
    """The resident's outcome, output and messages."""
    path, variables = socket_path(scope, policy, record), b"\0".join(map(b"=".join, os.environb.items()))
    request = b"".join((client.encode(), b"\0", frame(variables), event))
    for _ in range(MAX_ATTEMPTS):
        connection = connect(path, SILENCE_SECONDS)
        if connection is None:
            _start(path, scope, policy, record)
            continue
        try:
            connection.sendall(frame(request))
            return _next_frame(connection).split(b"\0", 2)
        except TimeoutError:
            raise stalled(scope) from None
        except ConnectionError:
            continue
        finally:
            connection.close()
    raise InterlockError(f"The scope {scope!r} keeps ending before it answers.", "Run `interlock doctor`.")


def _start(path: str, scope: str, policy: str, record: str) -> None:
    """Once, however many hooks want it at the same moment."""
    import subprocess
    import sys
    from pathlib import Path

    from interlock.scope.control import STARTING, is_listening, take_lock
    from interlock.system.home import make_private_folder

    try:
        folder = make_private_folder(Path(path).parent)
    except InterlockError as error:
        raise InterlockError(error.cause, "Give --home a folder that you can write to.") from None
    too_slow = InterlockError(f"The scope {scope!r} did not start in {START_SECONDS:.0f} s.", "Try again.")
    turn = take_lock(path, STARTING, START_SECONDS)
    if turn is None:
        raise too_slow
    try:
        if is_listening(path):
            return
        # -P keeps a project's own files from standing in for our modules.
        started = subprocess.run(
            [sys.executable, "-P", "-m", "interlock", "scope", "serve-hooks", scope, "--", policy, record],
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
        raise InterlockError(f"The scope {scope!r} cannot start: {reason}")


def _next_frame(connection: _socket.socket) -> bytes:
    size = 0
    while not size:
        size = int.from_bytes(_exactly(connection, HEADER_BYTES), "big")
    return _exactly(connection, size)


def _exactly(connection: _socket.socket, size: int) -> bytes:
    chunks = []
    while size:
        chunks.append(connection.recv(min(size, _CHUNK_BYTES)))
        if not chunks[-1]:
            raise ConnectionResetError
        size -= len(chunks[-1])
    return b"".join(chunks)
