"""The host that a connection's first bytes say it is for. The sender chooses them, so they prove nothing."""

import re

from interlock.calls.hosts import canonical_host, split_port

MAX_OPENING_BYTES = 8192
_REQUEST = re.compile(rb"([A-Z]{3,10}) (\S{1,4096}) HTTP/1\.[01]\r?\n")
_HOST = re.compile(rb"\nhost:[ \t]*(\S{1,300})[ \t]*\r?\n", re.IGNORECASE)
_HANDSHAKE, _HELLOS = b"\x16\x03", (b"\x01", b"\x02")


def starts_tls(payload: bytes) -> bool:
    return payload.startswith(_HANDSHAKE) and payload[5:6] in _HELLOS


def claimed_host(opening: bytes) -> str:
    """From a TLS server name or an HTTP Host header."""
    if starts_tls(opening):
        name = _server_name(opening)
    elif _REQUEST.match(opening) and (header := _HOST.search(opening.partition(b"\r\n\r\n")[0] + b"\r\n")):
        name = header[1]
    else:
        return ""
    return canonical_host(split_port(name.decode("ascii", "replace"))[0])


def tunnel_target(opening: bytes) -> str:
    """The `HOST:PORT` that an HTTP proxy is asked to connect to."""
    request = _REQUEST.match(opening)
    return request[2].decode("ascii", "replace") if request and request[1] == b"CONNECT" else ""


def _server_name(hello: bytes) -> bytes:
    def number(at: int, size: int) -> int:
        return int.from_bytes(hello[at : at + size])

    at = 43  # the record's and the message's headers, the version and the random bytes
    for length_size in (1, 2, 1):  # session id, cipher suites, compression methods
        at += length_size + number(at, length_size)
    at += 2
    while at + 9 <= len(hello):
        if number(at, 2) == 0:
            name = hello[at + 9 : at + 9 + number(at + 7, 2)]
            return name if len(name) == number(at + 7, 2) else b""
        at += 4 + number(at + 2, 2)
    return b""
