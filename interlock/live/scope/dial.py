"""The first exchange on a scope's socket. Like `place`, it imports next to nothing.

Everything on the socket is a frame: four bytes of length, then that many bytes. An empty frame says that the
scope is still at work. The first frame each way is fields parted by NUL, the same in every version:

    caller:  PROTOCOL, role, policy, detail, body
    scope:   outcome, output, messages
"""

import _socket
import os

from interlock.live.scope.place import connect
from interlock.model.errors import InterlockError

PROTOCOL = b"2"
HOOK, MEMBER, STATUS = b"hook", b"member", b"status"
DONE, FAILED, REFUSED = b"done", b"failed", b"refused"
SILENCE_SECONDS = 15.0
"""A scope that sends nothing for this long has stalled."""
MAX_ATTEMPTS = 5
HEADER_BYTES = 4
_CHUNK_BYTES = 1 << 20


class RefusedError(InterlockError):
    """The scope is well, and will not have this caller."""


def policy_source(policy: str | None) -> str:
    """What a --policy means to a process in another folder. Empty stands for the user's own policy."""
    if not policy:
        return ""
    if "/" not in policy and "." not in policy:
        if not os.path.lexists(policy):
            return policy
        from interlock.policy.files import preset_names

        if policy in preset_names():
            return policy
    return os.path.abspath(os.path.expanduser(policy))


def header(size: int) -> bytes:
    return size.to_bytes(HEADER_BYTES, "big")


def with_environment(data: bytes) -> bytes:
    """A hook's body: this process's environment, which is its client's, and then `data`."""
    variables = b"\0".join(map(b"=".join, os.environb.items()))
    return header(len(variables)) + variables + data


def split_environment(body: bytes) -> tuple[dict[str, str], bytes]:
    end = HEADER_BYTES + int.from_bytes(body[:HEADER_BYTES], "big")
    pairs = (entry.partition("=") for entry in os.fsdecode(body[HEADER_BYTES:end]).split("\0") if entry)
    return {name: value for name, _, value in pairs}, body[end:]


def stalled(name: str) -> InterlockError:
    return InterlockError(f"The scope {name!r} does not answer.", f"Run `interlock scope stop {name}`.")


def dial(
    name: str, role: bytes, policy: str = "", detail: str = "", body: bytes = b"", *, start: bool = True
) -> tuple[_socket.socket, list[bytes]]:
    """The open connection and the scope's answer. `detail` is a hook's client, or a member's --record."""
    greeting = b"\0".join((PROTOCOL, role, os.fsencode(policy), os.fsencode(detail), body))
    for _ in range(MAX_ATTEMPTS):
        connection = connect(name, SILENCE_SECONDS)
        if connection is None:
            if not start:
                raise InterlockError(f"The scope {name!r} is not running.")
            from interlock.live.scope.launch import start_scope

            start_scope(name, policy, detail if role == MEMBER else "")
            continue
        try:
            connection.sendall(header(len(greeting)) + greeting)
            answer = _next_frame(connection).split(b"\0", 2)
        except TimeoutError:
            connection.close()
            raise stalled(name) from None
        except ConnectionError:
            connection.close()
            continue
        if answer[0] == REFUSED:
            connection.close()
            raise RefusedError(answer[2].decode(errors="replace"))
        return connection, answer
    raise InterlockError(f"The scope {name!r} keeps ending before it answers.", "Run `interlock doctor`.")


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
