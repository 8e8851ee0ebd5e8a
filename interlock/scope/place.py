"""Where a scope lives, and the sockets in that folder.

A hook imports this on every tool call, so it keeps to modules that the interpreter has already loaded:
`pathlib` and `socket` would each cost more than the rest of the call.
"""

import _socket
import os
import sys

from interlock.model.errors import InterlockError

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from collections.abc import Callable

DEFAULT_SCOPE = "default"
MAX_NAME_LENGTH = 64
MAX_ADDRESS_BYTES = 100
"""Linux allows 108 and macOS 104."""
BACKLOG = 1024
SOCKET = "socket"
"""How the name of every socket of a scope ends."""
CALLERS = "callers"
"""Under a scope's folder, one folder for each HTTP caller that has a credential."""
ENCLOSURE_DEVICE = "interlock"
"""A second name that the loopback device has in an enclosure. No program can give it or take it away."""
ENCLOSURE_SOCKET = "\0interlock-enclosure"
"""Where an enclosure's own Interlock answers. Such an address belongs to the network namespace."""
NO_ANSWER = "The enclosure does not answer.", "Start `interlock exec` again."
FLEET_COPY = "fleet-"
"""Under a scope's folder, how the name of one with a copy of a fleet's taint starts."""
_MACOS_PEER_CREDENTIALS, _MACOS_PEER_PID = 1, 2


def scopes_folder() -> str:
    """`system.home.home() / "scopes"`, without what that imports."""
    if override := os.environ.get("INTERLOCK_HOME"):
        return os.path.join(os.path.abspath(os.path.expanduser(override)), "scopes")
    data = os.environ.get("XDG_DATA_HOME", "").strip()
    if not os.path.isabs(data):
        usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
        data = os.path.expanduser(usual)
    return os.path.join(data, "interlock", "scopes")


def scope_folder(name: str) -> str:
    bare = name.replace("-", "").replace("_", "").replace(".", "")
    if not (name.isascii() and name[:1].isalnum() and bare.isalnum() and len(name) <= MAX_NAME_LENGTH):
        raise InterlockError(
            f"{name!a} is not a scope's name.",
            f"Use up to {MAX_NAME_LENGTH} letters, digits, dots, dashes and underscores, "
            "starting with a letter or digit.",
        )
    return os.path.join(scopes_folder(), name)


def is_enclosed() -> bool:
    try:
        return _socket.if_nametoindex(ENCLOSURE_DEVICE) == _socket.if_nametoindex("lo")
    except OSError:
        return False


def greeting(kind: str, policy: str, record: str) -> bytes:
    """What a hook or proxy first says to the enclosure that it joins."""
    return os.fsencode(f"{kind}\0{policy}\0{record}")


def connect(path: str, timeout: float) -> _socket.socket | None:
    """None if nobody listens there."""
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    connection.settimeout(timeout)
    try:
        attach(connection.connect, path)
        # Under sudo an enclosure is root's. Its socket was bound before anything ran inside.
        if path != ENCLOSURE_SOCKET and peer_user(connection) != os.geteuid():
            raise InterlockError(f"{path} is another user's.", "Give each user their own INTERLOCK_HOME.")
    except (FileNotFoundError, ConnectionError):
        connection.close()
        return None
    except BaseException:
        connection.close()
        raise
    return connection


def listen(listener: "socket.socket", path: str) -> None:
    mask = os.umask(0o177)
    try:
        attach(listener.bind, path)
    finally:
        os.umask(mask)
    listener.listen(BACKLOG)


def attach(action: "Callable[[str], None]", path: str) -> None:
    """Bind or connect to a socket, however long its path is."""
    if len(os.fsencode(path)) <= MAX_ADDRESS_BYTES:
        action(path)
        return
    folder, name = os.path.split(path)
    by_descriptor = os.path.isdir("/proc/self/fd")
    descriptor = os.open(folder if by_descriptor else os.curdir, os.O_RDONLY)
    try:
        if by_descriptor:
            action(f"/proc/self/fd/{descriptor}/{name}")
        else:
            os.chdir(folder)
            action(name)
    finally:
        if not by_descriptor:
            os.fchdir(descriptor)
        os.close(descriptor)


def peer_user(connection: _socket.socket) -> int:
    if sys.platform == "darwin":
        credentials = connection.getsockopt(0, _MACOS_PEER_CREDENTIALS, 76)
    else:
        credentials = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
    return int.from_bytes(credentials[4:8], sys.byteorder)


def peer_process(connection: _socket.socket) -> int:
    """0 for a process in another PID namespace."""
    if sys.platform == "darwin":
        credentials = connection.getsockopt(0, _MACOS_PEER_PID, 4)
    else:
        credentials = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
    return int.from_bytes(credentials[:4], sys.byteorder)
