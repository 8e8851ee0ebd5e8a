"""Turn one process tree's socket records into events, and release what they hold once judged."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

from msgspec import Struct

from interlock.model.capped import CappedMap
from interlock.model.events import Connect, Egress, SocketClose
from interlock.native.windows import LONG
from interlock.scope.place import SOCKET, scopes_folder
from interlock.sensor import records
from interlock.sensor.holds import Hold, Holding
from interlock.sensor.loader import layout
from interlock.sensor.loader.layout import Record
from interlock.sensor.plaintext import Plaintext

MAX_SOCKETS = 65_536
MAX_EVENT_BYTES = 256 * 1024

OnSocket: TypeAlias = Connect | Egress | SocketClose
Judge: TypeAlias = Callable[[OnSocket, bool], Awaitable[bool]]
"""Takes an event and whether it is its socket's first of the kind. Returns whether the tree may go on."""


class _Socket(Struct):
    wire: Hold
    plain: Hold
    opened_at: int
    last_packet: Record | None = None
    peer: str = ""
    is_interlocks: bool = False
    """A hook or proxy inside the tree is telling its scope, or the sensor service, of secrets."""


def _is_a_scopes(path: str) -> bool:
    """A scope in a folder with a long path binds its socket through a descriptor."""
    return path.endswith((f"/{SOCKET}", f".{SOCKET}")) and path.startswith(
        (f"{scopes_folder()}/", "/proc/self/fd/")
    )


class Traffic:
    def __init__(self, holding: Holding, judge: Judge, server: str, wrapped_pid: int) -> None:
        self.seen = 0
        """How many records have come."""
        self._holding = holding
        self._judge = judge
        self._server = server
        self._wrapped_pid = wrapped_pid
        self._sockets: CappedMap[int, _Socket] = CappedMap(MAX_SOCKETS)
        self._plaintext = Plaintext()
        self._tail = b""
        """As in the kernel: the last short sends, which a new socket's first bytes may continue."""

    def open_streams(self) -> list[Record]:
        """The last packet of each TCP socket whose peer has not had everything yet."""
        last = (socket.last_packet for socket in self._sockets.values())
        return [packet for packet in last if packet and packet.protocol == layout.PROTOCOL_TCP]

    def keep_all_held(self) -> None:
        for socket in self._sockets.values():
            socket.wire.cancel()
            socket.plain.cancel()

    async def handle(self, record: Record, data: bytes) -> None:
        self.seen += 1
        match record.kind:
            case layout.KIND_PACKET | layout.KIND_WRITE:
                await self._sent(record, data)
            case layout.KIND_PLAINTEXT:
                self._plaintext.add(record, data, self.seen)
            case layout.KIND_SEALED:
                await self._sealed(record)
            case layout.KIND_PEER:
                name = data.replace(b"\0", b"@", 1) if data.startswith(b"\0") else data
                socket = self._socket(record)
                socket.peer = name.partition(b"\0")[0].decode("utf-8", "replace")
                socket.is_interlocks = socket.peer == self._holding.link.service or _is_a_scopes(socket.peer)
            case layout.KIND_CONNECT:
                denied = bool(record.flags & layout.RECORD_DENIED)
                await self._judge(Connect(denied=denied, **self._place(record)), True)
            case layout.KIND_CLOSE:
                closed = self._sockets.pop(record.socket, None)
                last = closed.last_packet if closed else None
                await self._judge(SocketClose(**self._place(last or record)), False)

    async def _sent(self, record: Record, data: bytes) -> None:
        socket, is_packet = self._socket(record), record.kind == layout.KIND_PACKET
        if socket.is_interlocks:
            return
        event = Egress(
            payload=data,
            via="packet" if is_packet else "syscall",
            syscall=records.syscall_of(record),
            held=records.is_held(record),
            held_before=socket.wire.waiting,
            unread=bool(record.flags & layout.RECORD_UNREAD),
            **self._place(record, socket.peer),
        )
        is_first = socket.opened_at == self.seen
        if is_packet:
            socket.last_packet = record
        if len(data) < layout.TAIL_BYTES:
            self._tail = (self._tail + data)[-LONG:]
        if await self._judge(event, is_first):
            socket.wire.judged(record, data)

    async def _sealed(self, record: Record) -> None:
        socket = self._socket(record)
        text = self._plaintext.take(record, socket.opened_at)
        for start in range(0, len(text), MAX_EVENT_BYTES):
            event = Egress(
                payload=text[start : start + MAX_EVENT_BYTES],
                via="tls",
                syscall="SSL_write",
                held=records.is_held(record),
                held_before=socket.plain.waiting + start if records.is_held(record) else 0,
                **self._place(record),
            )
            if not await self._judge(event, False):
                return
        socket.plain.judged(record, text)

    def _socket(self, record: Record) -> _Socket:
        socket = self._sockets.get(record.socket) or _Socket(
            Hold(self._holding, self._tail), Hold(self._holding), self.seen
        )
        self._sockets.put(record.socket, socket)
        return socket

    def _place(self, record: Record, peer: str = "") -> dict[str, Any]:
        return {
            "server": self._server,
            "socket": record.socket,
            "address": peer or records.address_text(record.address),
            "port": record.port,
            "local_port": record.local_port,
            "protocol": records.protocol_of(record),
            "pid": record.pid,
            "program": records.program_of(record),
            "wrapped_process": bool(record.pid) and record.pid == self._wrapped_pid,
        }
