"""Pass on what a server prints, without its secrets.

A server often logs a value just before it returns it, which is when the engine first learns of it. So output
is held until the calls that were open when it was printed are answered, and is scrubbed in whole blocks.
"""

import asyncio
import codecs
import string
from collections import deque
from collections.abc import Callable

from msgspec import Struct

from interlock.session.gate import Gate
from interlock.wire.mcp import messages
from interlock.wire.mcp.calls import Peer
from interlock.wire.mcp.jobs import Jobs

MAX_HELD_CHARACTERS = 512 * 1024
MAX_HOLD_SECONDS = 10.0
_TICK_SECONDS = 0.15
_ACTING_ON_A_TERMINAL = (
    *range(9),
    *range(11, 32),
    *range(127, 160),
    *range(0x202A, 0x202F),
    *range(0x2066, 0x206A),
)
_CONTROLS = {code: ascii(chr(code))[1:-1] for code in _ACTING_ON_A_TERMINAL}
_WORD_CHARACTERS = string.ascii_letters + string.digits + "+/=_-.%"


class _Printed(Struct):
    text: str
    time: float
    last_request: int


class ServerLog:
    def __init__(
        self, server_id: str, gate: Gate, peer: Callable[[], Peer], write: Callable[[str], None]
    ) -> None:
        self._server_id = server_id
        self._gate = gate
        self._peer = peer
        self._write = write
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held: deque[_Printed] = deque()
        self._size = self._dropped = 0
        self._jobs = Jobs()
        self._ticking = False

    def feed(self, chunk: bytes) -> None:
        self.add(self._decoder.decode(chunk))

    def add(self, text: str) -> None:
        if self._dropped or self._size + len(text) > MAX_HELD_CHARACTERS:
            self._dropped += len(text)
        else:
            self._held.append(_Printed(text, asyncio.get_running_loop().time(), self._peer().last_id))
            self._size += len(text)
        if not self._ticking:
            self._ticking = True
            self._jobs.start(self._tick())

    async def close(self) -> None:
        await self._jobs.finish()
        await self._release(len(self._held))

    async def _tick(self) -> None:
        try:
            while self._held or self._dropped:
                await asyncio.sleep(_TICK_SECONDS)
                await self._release(self._count_ready())
        finally:
            self._ticking = False

    def _count_ready(self) -> int:
        """The longest run of settled output that ends at a line's end and is followed by a pause."""
        now, peer = asyncio.get_running_loop().time(), self._peer()
        waiting = (number for number, call in peer.calls.items() if call.message["method"] != messages.LISTEN)
        oldest_open = next(waiting, peer.last_id + 1)
        held, ready = list(self._held), 0
        following_times = [printed.time for printed in held[1:]] + [now]
        for count, (printed, following) in enumerate(zip(held, following_times, strict=False), 1):
            overdue = now - printed.time > MAX_HOLD_SECONDS
            if printed.last_request >= oldest_open and not overdue:
                break
            paused = following - printed.time >= _TICK_SECONDS
            crowded = self._size > MAX_HELD_CHARACTERS // 4
            whole_line = printed.text.endswith("\n")
            if (whole_line and (paused or overdue or crowded)) or (
                count == len(held) and (overdue or self._dropped)
            ):
                ready = count
        return ready

    async def _release(self, count: int) -> None:
        text = "".join(self._held.popleft().text for _ in range(count))
        self._size -= len(text)
        dropped = 0 if self._held else self._dropped
        if dropped:
            # The cut may have fallen inside a secret.
            text, self._dropped = text.rstrip(_WORD_CHARACTERS), 0
        lines = (
            (await self._gate.scrub(text)).replace("\r\n", "\n").translate(_CONTROLS).splitlines()
            if text
            else []
        )
        if dropped:
            lines.append(f"({dropped} characters dropped: more than {MAX_HELD_CHARACTERS} were waiting)")
        if lines:
            self._write("".join(f"[{self._server_id}] {line}\n" for line in lines))
