"""What is remembered of one socket."""

from collections import deque

from interlock.engine.sockets.claims import MAX_OPENING_BYTES, claimed_host, starts_tls, tunnel_target
from interlock.matching.stream import StreamScanner
from interlock.model.events import Egress

TRAIL_BYTES = 512
UNFINISHED_SECONDS = 3.0
"""How long held bytes that end in the middle of a secret wait for the rest."""
MAX_UNHELD_RUN = 15
MAX_HANDSHAKE_BYTES = 16 * 1024
_NOT_APPLICATION_DATA = (b"\x14", b"\x15", b"\x16")
_OVERHEAD_PER_WRITE = 256


class Trail:
    """The last bytes of a run of sends, from which to count how much of a secret went ahead of a hold."""

    def __init__(self) -> None:
        self._last = b""
        self._refused = 0

    def before(self, event: Egress) -> tuple[bytes, bytes, int]:
        """The last bytes that have left, those that came next, and how many were seen but have not left."""
        cut = max(0, len(self._last) - event.held_before)
        return (
            self._last[:cut],
            self._last[cut:] + event.payload[:TRAIL_BYTES],
            event.held_before + self._refused,
        )

    def extend(self, event: Egress) -> None:
        if event.held and event.protocol != "tcp":
            # Nothing sends a datagram again.
            self._refused += len(event.payload)
        else:
            self._last = (self._last + event.payload[-TRAIL_BYTES:])[-TRAIL_BYTES:]


class Scraps(Trail):
    """A server's short sends, on whichever socket."""

    def __init__(self) -> None:
        super().__init__()
        self._held: deque[tuple[float, int]] = deque(maxlen=TRAIL_BYTES)

    def longest_run_left(self, now: float) -> int:
        """The rest of a longer run is still held, on the sockets that it was sent on."""
        return MAX_UNHELD_RUN + sum(size for t, size in self._held if now - t >= UNFINISHED_SECONDS)

    def extend(self, event: Egress) -> None:
        super().extend(event)
        if event.held and event.protocol == "tcp":
            self._held.append((event.t, len(event.payload)))


class Flow:
    def __init__(self) -> None:
        self.views: dict[str, tuple[StreamScanner, Trail]] = {}
        """By vantage point. Two may see the same bytes, so they are kept apart."""
        self.connected = False
        self.encrypted = False
        self.claim = ""
        self.tunnel = ""
        self.bound_bytes = 0
        """How much has been compared with untrusted content."""
        self._opening = b""
        self._handshake_bytes = 0
        self._explained = 0
        """Ciphertext that the plaintext seen so far accounts for."""

    def note(self, event: Egress) -> bool:
        """Returns whether these bytes are unreadable."""
        payload = event.payload
        if event.via == "tls":
            self._explained += len(payload) * 9 // 8 + _OVERHEAD_PER_WRITE
            return event.unread
        if event.protocol == "tcp" and not self.claim and len(self._opening) < MAX_OPENING_BYTES:
            self._opening += payload[:MAX_OPENING_BYTES]
            self.claim, self.tunnel = claimed_host(self._opening), tunnel_target(self._opening)
        self.encrypted = self.encrypted or (event.protocol == "tcp" and starts_tls(payload))
        if event.unread or not self.encrypted:
            return event.unread
        if payload.startswith(_NOT_APPLICATION_DATA) and self._handshake_bytes < MAX_HANDSHAKE_BYTES:
            self._handshake_bytes += len(payload)
            return False
        self._explained -= len(payload)
        unexplained, self._explained = self._explained < 0, max(0, self._explained)
        return unexplained
