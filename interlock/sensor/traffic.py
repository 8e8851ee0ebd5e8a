"""Turn one process tree's socket records into events, and release what the kernel holds once it is judged.

Plaintext from a TLS write call is kept until the kernel has seen which socket its ciphertext goes to. A large
write is then judged and released a part at a time, just ahead of its packets, so nothing else waits for it.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Any, ClassVar, NamedTuple, TypeAlias
from weakref import WeakSet

from msgspec import Struct

from interlock.engine.sockets.connections import UNFINISHED_SECONDS
from interlock.model.capped import CappedMap
from interlock.model.events import Connect, Egress, SocketClose
from interlock.native.windows import LONG, SHORT
from interlock.scope.place import SOCKET, scopes_folder
from interlock.sensor import records
from interlock.sensor.link import LoaderConnection
from interlock.sensor.loader import layout
from interlock.sensor.loader.layout import KernelRecord
from interlock.sensor.records import packed
from interlock.sensor.table import Unfinished

MAX_PLAINTEXT_BYTES = 512 * 1024 * 1024
"""For all trees together. The kernel sends up at most half of that for one write."""
ASSURED_PLAINTEXT_BYTES = 64 * 1024 * 1024
"""What one tree may keep, whatever the others do."""
MAX_TLS_CONNECTIONS = 4096
MAX_SOCKETS = 65_536
MAX_EVENT_BYTES = 256 * 1024
LEAD_BYTES = 2 * 1024 * 1024
"""How far the judging of a large write runs ahead of its packets. Several times the largest packet."""


class Holding(NamedTuple):
    """What all of one tree's holds need."""

    link: LoaderConnection
    unfinished: Unfinished
    flush: Callable[[], Awaitable[None]]
    """Returns once all that has been sent so far has been judged."""


class Hold:
    """One stream's held bytes. While they end in the middle of a secret, they wait a little for the rest."""

    def __init__(self, holding: Holding, tail: bytes = b"") -> None:
        self.tail = tail
        self.waiting = 0
        """Bytes that were judged and are still held."""
        self._holding = holding
        self._timer: asyncio.Task[None] | None = None

    def judged(self, record: KernelRecord, payload: bytes | bytearray) -> None:
        self.tail = (self.tail + payload[-LONG:])[-LONG:]
        if not record.flags & layout.RECORD_HELD:
            return
        self.cancel()
        # Drips over several sockets may overtake each other, so a shorter run of them is enough.
        if (self.tail[-SHORT:] if len(payload) < SHORT else self.tail) not in self._holding.unfinished:
            self._release(record)
        elif record.protocol == layout.PROTOCOL_TCP:
            self.waiting += len(payload)
            self._timer = asyncio.create_task(self._release_later(record))

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    async def _release_later(self, record: KernelRecord) -> None:
        await asyncio.sleep(UNFINISHED_SECONDS)
        # The rest may have come in time, and only Interlock be late.
        await self._holding.flush()
        self._release(record)

    def _release(self, record: KernelRecord) -> None:
        self.waiting = 0
        self._holding.link.tell("release", packed(record))


class _Plaintext:
    """`order` counts records, and so says which of two came first."""

    _of_all_trees: ClassVar[WeakSet["_Plaintext"]] = WeakSet()

    def __init__(self) -> None:
        self.size = 0
        """Also of what has been taken, until the taker has judged it and takes it off."""
        self.losses = 0
        self._writes: OrderedDict[tuple[int, int], list[tuple[int, bytearray]]] = OrderedDict()
        self._dropped: CappedMap[tuple[int, int], int] = CappedMap(MAX_TLS_CONNECTIONS)
        self._of_all_trees.add(self)

    def add(self, record: KernelRecord, data: bytes, order: int) -> None:
        writes = self._writes.setdefault((record.pid, record.token), [])
        if writes and record.flags & layout.RECORD_CONTINUED:
            writes[-1][1].extend(data)
        else:
            writes.append((order, bytearray(data)))
        self.size += len(data)
        while self._writes and (self._is_too_much() or len(self._writes) > MAX_TLS_CONNECTIONS):
            connection, writes = self._writes.popitem(last=False)
            self.size -= sum(len(text) for _, text in writes)
            self._dropped.put(connection, order)

    def take(self, record: KernelRecord, opened_at: int) -> list[bytearray]:
        """What a sealed record's connection was given, on a socket first used at `opened_at`."""
        writes = self._writes.pop((record.pid, record.token), [])
        # Not when it was dropped, because some plaintext never reaches a socket.
        self.losses += self._dropped.pop((record.pid, record.token), 0) > opened_at
        # Older ones were for a failed connection whose memory this one has inherited.
        texts = [text for order, text in writes if order > opened_at] or [text for _, text in writes[-1:]]
        # One write call may be made through another, and one that could not go ahead is made again.
        texts = [text for index, text in enumerate(texts) if not index or text != texts[index - 1]]
        self.size -= sum(len(text) for _, text in writes) - sum(map(len, texts))
        return texts

    def _is_too_much(self) -> bool:
        return (
            self.size > ASSURED_PLAINTEXT_BYTES
            and sum(tree.size for tree in self._of_all_trees) > MAX_PLAINTEXT_BYTES
        )


class _Write(Struct):
    """Plaintext whose socket is known."""

    sealed: KernelRecord
    text: bytearray
    judged: int = 0
    released: int = 0

    def is_far_ahead_of(self, packet: KernelRecord | None) -> bool:
        """Ciphertext is never the shorter, so at least this much has been released and is yet to be sent."""
        if not (self.judged and packet and records.is_held(self.sealed)):
            return False
        lead = self.sealed.sequence + self.judged - packet.sequence - packet.length & 0xFFFFFFFF
        return LEAD_BYTES < lead < 1 << 31


OnSocket: TypeAlias = Connect | Egress | SocketClose
Judge: TypeAlias = Callable[[OnSocket, bool], Awaitable[bool]]
"""Takes an event and whether it is its socket's first of the kind. Returns whether the tree may go on."""


class _Socket(Struct):
    wire: Hold
    plain: Hold
    opened_at: int
    write: _Write | None = None
    """One that is not yet judged to its end."""
    last_packet: KernelRecord | None = None
    peer: str = ""
    is_interlocks: bool = False
    """A hook or proxy inside the tree is telling its scope, or the sensor service, of secrets."""


def _is_a_scopes(path: str) -> bool:
    """A scope in a folder with a long path binds its socket through a descriptor."""
    return path.endswith((f"/{SOCKET}", f".{SOCKET}")) and path.startswith(
        (f"{scopes_folder()}/", "/proc/self/fd/")
    )


class SocketTraffic:
    def __init__(self, holding: Holding, judge: Judge, server: str, wrapped_pid: int) -> None:
        self.seen = 0
        """How many records have come."""
        self._holding = holding
        self._judge = judge
        self._server = server
        self._wrapped_pid = wrapped_pid
        self._sockets: CappedMap[int, _Socket] = CappedMap(MAX_SOCKETS)
        self._plaintext = _Plaintext()
        self._tail = b""
        """As in the kernel: the last short sends, which a new socket's first bytes may continue."""

    def open_streams(self) -> list[KernelRecord]:
        """The last packet of each TCP socket whose peer has not had everything yet."""
        last = (socket.last_packet for socket in self._sockets.values())
        return [packet for packet in last if packet and packet.protocol == layout.PROTOCOL_TCP]

    def new_losses(self) -> int:
        """Writes whose plaintext could not be kept, since the last call."""
        losses, self._plaintext.losses = self._plaintext.losses, 0
        return losses

    async def judge_the_rest(self) -> None:
        for socket in list(self._sockets.values()):
            await self._judge_write(socket, to_the_end=True)

    def keep_all_held(self) -> None:
        for socket in self._sockets.values():
            socket.wire.cancel()
            socket.plain.cancel()

    async def handle(self, record: KernelRecord, data: bytes) -> None:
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
                if closed:
                    await self._judge_write(closed, to_the_end=True)
                await self._judge(SocketClose(**self._place(last or record)), False)

    async def _sent(self, record: KernelRecord, data: bytes) -> None:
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
        await self._judge_write(socket)

    async def _sealed(self, record: KernelRecord) -> None:
        socket = self._socket(record)
        await self._judge_write(socket, to_the_end=True)
        texts = self._plaintext.take(record, socket.opened_at)
        socket.write = _Write(record, texts[0] if len(texts) == 1 else bytearray().join(texts))
        # Of several writes one may have been cut short, so nothing says where the next one's ciphertext is.
        await self._judge_write(socket, to_the_end=len(texts) != 1)

    async def _judge_write(self, socket: _Socket, *, to_the_end: bool = False) -> None:
        while (write := socket.write) and (to_the_end or not write.is_far_ahead_of(socket.last_packet)):
            sealed, start, held = write.sealed, write.judged, records.is_held(write.sealed)
            event = Egress(
                payload=bytes(write.text[start : start + MAX_EVENT_BYTES]),
                via="tls",
                syscall="SSL_write",
                held=held,
                held_before=socket.plain.waiting + start - write.released if held else 0,
                **self._place(sealed),
            )
            write.judged += len(event.payload)
            if is_last := write.judged == len(write.text):
                self._drop_write(socket)
            if event.payload and not await self._judge(event, False):
                self._drop_write(socket)
            elif is_last:
                socket.plain.judged(sealed, write.text)
            elif held and start and not to_the_end:
                # The part that was judged last may end in the middle of a secret.
                socket.plain.cancel()
                socket.plain.waiting, write.released = 0, start
                self._holding.link.tell("release_part", packed(sealed), length=start)

    def _drop_write(self, socket: _Socket) -> None:
        if socket.write:
            self._plaintext.size -= len(socket.write.text)
        socket.write = None

    def _socket(self, record: KernelRecord) -> _Socket:
        socket = self._sockets.get(record.socket) or _Socket(
            Hold(self._holding, self._tail), Hold(self._holding), self.seen
        )
        self._sockets.put(record.socket, socket)
        return socket

    def _place(self, record: KernelRecord, peer: str = "") -> dict[str, Any]:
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
