"""The little of TLS that is sent in the clear."""

import re
from collections.abc import Iterator

_HANDSHAKE, _HELLOS = b"\x16\x03", (b"\x01", b"\x02")
_SERVER_NAME, _ALPN = 0, 16
_HEADER_BYTES = 5
_RECORD = re.compile(rb"[\x14-\x17]\x03[\x00-\x04][\x00-\x48]")
"""A type, a version, and a length of at most 18 KiB."""
CLIENT_HELLO = re.compile(rb"\x16\x03[\x00-\x04]..\x01\x00..\x03[\x00-\x03]", re.DOTALL)
"""Long enough to be searched for inside another protocol."""


def starts_tls(payload: bytes) -> bool:
    return payload.startswith(_HANDSHAKE) and payload[5:6] in _HELLOS


class Records:
    """Follows the borders of one stream's records, from its hello on."""

    def __init__(self) -> None:
        self._header = b""
        self._left = 0
        self._is_broken = False

    def continued_by(self, data: bytes) -> bool:
        """Whether the stream, with these bytes, has been nothing but records."""
        at = self._left
        while at < len(data) and not self._is_broken:
            part = data[at : at + _HEADER_BYTES - len(self._header)]
            self._header += part
            at += len(part)
            if len(self._header) == _HEADER_BYTES:
                self._is_broken = not _RECORD.match(self._header)
                at += int.from_bytes(self._header[3:])
                self._header = b""
        self._left = at - len(data)
        return not self._is_broken


def whole_hello(data: bytes) -> bytes | None:
    """The ClientHello that `data` starts with, joined into one record. None if it is cut short."""
    message, at = bytearray(), 0
    while at + 5 <= len(data):
        end = at + 5 + int.from_bytes(data[at + 3 : at + 5])
        message += data[at + 5 : end]
        if len(message) >= (size := 4 + int.from_bytes(message[1:4])):
            return data[:5] + message[:size]
        at = end
    return None


def _extensions(hello: bytes) -> Iterator[tuple[int, bytes]]:
    """The last may be cut short."""

    def number(at: int, size: int) -> int:
        return int.from_bytes(hello[at : at + size])

    at = 43  # the record's and the message's headers, the version and the random bytes
    for length_size in (1, 2, 1):  # session id, cipher suites, compression methods
        at += length_size + number(at, length_size)
    at += 2
    while at + 4 <= len(hello):
        end = at + 4 + number(at + 2, 2)
        yield number(at, 2), hello[at + 4 : end]
        at = end


def _extension(hello: bytes, wanted: int) -> bytes:
    return next((content for kind, content in _extensions(hello) if kind == wanted), b"")


def server_name(hello: bytes) -> bytes:
    """The name that a ClientHello asks for. Empty if it has none, or is cut short before the name ends."""
    names = _extension(hello, _SERVER_NAME)
    size = int.from_bytes(names[3:5])
    return names[5 : 5 + size] if len(names) >= 5 + size else b""


def is_from_browser(hello: bytes) -> bool:
    """Chromium and Safari put in extensions that mean nothing (RFC 8701), which libraries do not."""
    return any(kind & 0x0F0F == 0x0A0A for kind, _ in _extensions(hello))


def offered_protocols(hello: bytes) -> list[bytes]:
    """What a ClientHello offers by ALPN."""
    listed, protocols, at = _extension(hello, _ALPN), [], 2
    while at < len(listed):
        protocols.append(listed[at + 1 : at + 1 + listed[at]])
        at += 1 + listed[at]
    return protocols
