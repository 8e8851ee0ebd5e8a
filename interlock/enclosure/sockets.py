"""Unix sockets of programs outside. Many run what they are told to, where the gateway does not see it.

A network namespace ends abstract sockets, but not those with a path. So each is covered with a socket of
ours, which says why it is closed. One that appears later is covered at the next look.
"""

import asyncio
import contextlib
import fnmatch
import glob
import json
import os
import pwd
import re
import shutil
import socket
import stat
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from string import Template
from typing import TypeAlias

from interlock.enclosure.files import Covers, catalog
from interlock.gateway.judge import Edge, Filter, RefusedError
from interlock.model.secret import Swap
from interlock.session.stand_ins import hide

CHUNK_BYTES = 64 * 1024
MAX_DESCRIPTORS = 253
"""As many as Linux passes in one message."""
_FIRST_WORDS_SECONDS = 1.0
_SHORTEST_SECRET = 8
_LISTENING_OR_DATAGRAM = re.compile(rb"(?: 00010000 000.| 00000000 0002) .. +\d+ ([^@\n].*)")
_PATH = re.compile(r"(?<![\w/.])(?:/(?!/)[^\s,;:=]+)+|(?<=unix://)/[^\s,;]+")
_DISPLAY = re.compile(r":(\d+)(?:\.\d+)?")
_HTTP = re.compile(rb"[A-Z]+ /\S* HTTP/1")

Knock: TypeAlias = Callable[[socket.socket, str], Awaitable[None]]


def sockets_named(words: Iterable[str]) -> set[str]:
    """The real paths of the sockets that these arguments or values name."""
    paths: list[str] = []
    for word in words:
        display = _DISPLAY.fullmatch(word)
        paths += [f"/tmp/.X11-unix/X{display[1]}"] if display else [word, *_PATH.findall(word)]
    return {os.path.realpath(path) for path in paths if os.path.isabs(path) and _is_socket(path)}


def is_harmless(path: str) -> bool:
    return bool(_any_of(catalog()["open"]).match(path))


def _is_socket(path: str) -> bool:
    try:
        return stat.S_ISSOCK(os.stat(path).st_mode)
    except (OSError, ValueError):
        return False


def _listed() -> Iterator[str]:
    """What is bound in our own network namespace."""
    for name in set(_LISTENING_OR_DATAGRAM.findall(Path("/proc/net/unix").read_bytes())):
        path = os.fsdecode(name)
        # OpenSSH binds a connection's master to a name with a random ending, and links that into place.
        yield from (path, path.rpartition(".")[0])


class Sockets:
    def __init__(
        self,
        covers: Covers,
        allowed: Sequence[str],
        env: Mapping[str, str],
        uid: int,
        home: str,
        knock: Knock,
    ) -> None:
        self._covers, self._knock, self._env = covers, knock, env
        self._fields = {"uid": uid, "user": _user_name(uid)}
        self._home = home
        agent = sockets_named([env.get("SSH_AUTH_SOCK", ""), os.environ.get("SSH_AUTH_SOCK", "")])
        self._allowed = [os.path.realpath(self._home_for_tilde(each)) for each in allowed]
        self._open = _any_of([*catalog()["open"], *map(glob.escape, agent), *self._allowed])
        self._refused = _any_of(catalog()["refused"])
        self._known = {self._expand(each): what for each, what in catalog()["known"].items()}
        self._named = sockets_named(
            variables.get(name, "") for variables in (env, os.environ) for name in catalog()["variables"]
        )
        self._listeners: dict[str, socket.socket] = {}
        self._covers_of: dict[str, str] = {}
        self._knocks: set[asyncio.Task[None]] = set()

    def make_private_folders(self) -> None:
        for program, folders in catalog()["private"].items():
            # A pattern whose variable is unset is left out.
            spelt = (Template(self._expand(each)).safe_substitute(self._env) for each in folders)
            paths = [Path(os.path.realpath(each)) for each in spelt if "$" not in each]
            if any(Path(each).is_relative_to(path) for each in self._allowed for path in paths):
                continue
            if shutil.which(program, path=self._env.get("PATH")):
                self._covers.make_folder(paths[0])
            for path in paths:
                self._covers.folder(path, {}, writable=True)

    def follow(self) -> None:
        namespaces = self._covers.namespaces
        known = (path for pattern in self._known for path in glob.glob(pattern))
        for path in {
            os.path.realpath(each) for each in (*_listed(), *known, *self._named) if _is_socket(each)
        }:
            if self._open.match(path) or not os.access(path, os.W_OK):
                continue
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                if os.path.samefile(path, namespaces.seen_inside(path)):
                    namespaces.bind(self._covers_of.get(path) or self._cover(path), path, writable=True)

    def open_runtime(self) -> str:
        """What starts containers for the inside, if the socket of any is open."""
        runtimes = (each for each, what in self._known.items() if what in catalog()["runtimes"])
        paths = sockets_named(path for pattern in runtimes for path in glob.glob(pattern))
        return next((self.describe(path) for path in sorted(paths) if self._open.match(path)), "")

    def describe(self, path: str) -> str:
        what = next((what for each, what in self._known.items() if fnmatch.fnmatchcase(path, each)), "")
        return f"{path} ({what})" if what else path

    def close(self) -> None:
        for task in self._knocks:
            task.cancel()
        for listener in self._listeners.values():
            asyncio.get_running_loop().remove_reader(listener)
            listener.close()

    def _cover(self, path: str) -> str:
        self._covers_of[path], place = self._covers.new()
        # Made inside, or every other enclosure would list it as a socket to cover, at each of its looks.
        listener = self._listeners[path] = self._covers.namespaces.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        listener.bind(str(place))
        place.chmod(0o666)
        if not self._refused.match(path):
            listener.listen()
            asyncio.get_running_loop().add_reader(listener, self._accept, listener, path)
        return self._covers_of[path]

    def _accept(self, listener: socket.socket, path: str) -> None:
        async def answer(connection: socket.socket) -> None:
            with connection, contextlib.suppress(OSError):
                connection.setblocking(False)
                await self._knock(connection, path)

        with contextlib.suppress(OSError):
            self._knocks.add(task := asyncio.create_task(answer(listener.accept()[0])))
            task.add_done_callback(self._knocks.discard)

    def _expand(self, pattern: str) -> str:
        return self._home_for_tilde(pattern.format(**self._fields))

    def _home_for_tilde(self, path: str) -> str:
        return self._home + path[1:] if path.startswith("~/") else path


def _user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)))


async def refuse(connection: socket.socket, reason: str) -> None:
    """In HTTP for a client that speaks it, as Docker's does, so that it prints the reason."""
    loop, first = asyncio.get_running_loop(), b""
    with contextlib.suppress(TimeoutError):
        first = await asyncio.wait_for(loop.sock_recv(connection, CHUNK_BYTES), _FIRST_WORDS_SECONDS)
    answer = f"ERROR {reason}\r\n".encode(errors="replace")
    if _HTTP.match(first):
        body = json.dumps({"message": reason})
        fields = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\nConnection: close"
        answer = f"HTTP/1.1 403 Forbidden\r\n{fields}\r\n\r\n{'' if first[:5] == b'HEAD ' else body}".encode()
    await loop.sock_sendall(connection, answer)


async def relay(
    inner: socket.socket, path: str, judged: Filter, own: Iterable[str], withheld: Iterable[Swap]
) -> None:
    """To the real socket, with the descriptors that are passed. What the inside sends is judged.

    The server's `own` settings are not: a server that starts a container hands those on to it. No
    gateway is behind a container, so it gets the real keys, where that leaves the message's length alone.
    """
    values = [os.fsencode(each) for each in own if len(each) >= _SHORTEST_SECRET]
    swaps = [each for each in withheld if any(each.real in value for value in values)]
    excused = {hide(value, swaps): value for value in sorted(values, key=len, reverse=True)}
    with socket.socket(socket.AF_UNIX) as outer, contextlib.closing(judged):
        outer.setblocking(False)
        outer.connect(path)
        sending = asyncio.create_task(_pump(inner, outer, judged, excused))
        try:
            await _pump(outer, inner, None, {})
        finally:
            sending.cancel()
            await asyncio.wait([sending])


async def _pump(
    source: socket.socket, target: socket.socket, judged: Filter | None, excused: Mapping[bytes, bytes]
) -> None:
    loop, edge, held = asyncio.get_running_loop(), Edge.MORE, b""
    descriptors: list[int] = []
    try:
        while edge is not Edge.END:
            data, edge = b"", Edge.IDLE
            if await _is_ready(
                loop.add_reader, loop.remove_reader, source, judged.patience if judged else None
            ):
                data, passed, _, _ = socket.recv_fds(source, CHUNK_BYTES, MAX_DESCRIPTORS)
                descriptors += passed
                edge = Edge.MORE if data else Edge.END
            if judged:
                held += data
                for value, real in excused.items():
                    data = data.replace(value, b"*" * len(value))
                    held = held.replace(value, real) if len(real) == len(value) else held
                released = len(await judged.feed(data, edge) or b"")
                data, held = held[:released], held[released:]
            while data:
                await _is_ready(loop.add_writer, loop.remove_writer, target, None)
                data = data[socket.send_fds(target, [data], descriptors) :]
                while descriptors:
                    os.close(descriptors.pop())
        target.shutdown(socket.SHUT_WR)
    except (OSError, RefusedError):
        for end in (source, target):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


async def _is_ready(
    watch: Callable[[socket.socket, Callable[[], None]], None],
    unwatch: Callable[[socket.socket], object],
    end: socket.socket,
    seconds: float | None,
) -> bool:
    ready = asyncio.Event()
    watch(end, ready.set)
    try:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(ready.wait(), seconds)
    finally:
        unwatch(end)
    return ready.is_set()
