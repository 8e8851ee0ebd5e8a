"""Tell a connection's protocol from the client's first bytes. Its port says nothing."""

import re
from enum import Enum

from interlock.wire import socks
from interlock.wire.dns import read_queries
from interlock.wire.http import MAX_HEAD_BYTES

HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_SSH = b"SSH-"
_METHOD = rb"[\w!#$%&'*+.^`|~-]++"
_REQUEST_LINE = re.compile(rb"\s*+%s(?=[^\n\0]*+\n)[ \t].*[ \t]HTTP/\d" % _METHOD, re.IGNORECASE)
"""Wider than what is valid, so that a malformed request is refused and does not pass for another protocol."""
_UNFINISHED_LINE = re.compile(rb"\s*+(?:%s(?:[ \t][^\n\0]*+)?)?" % _METHOD)
_MAX_SOCKS_BYTES = 600


class Kind(Enum):
    TLS = "TLS"
    HTTP1 = "HTTP"
    HTTP2 = "HTTP/2"
    SOCKS = "SOCKS"
    SSH = "SSH"
    DNS = "DNS"
    OTHER = "other"


def sniff(data: bytes) -> Kind | None:
    """None if more bytes are needed to tell."""
    for kind, start in ((Kind.TLS, b"\x16\x03"), (Kind.HTTP2, HTTP2_PREFACE), (Kind.SSH, _SSH)):
        if start.startswith(data[: len(start)]):
            return kind if len(data) >= len(start) else None
    if data[0] == 5:
        return _socks5(data)
    if data[0] == 4 and data[1:2] in (b"", b"\x01", b"\x02"):
        return Kind.SOCKS if socks.message(data) else None if len(data) < _MAX_SOCKS_BYTES else Kind.OTHER
    if _REQUEST_LINE.match(data):
        return Kind.HTTP1
    if _UNFINISHED_LINE.fullmatch(data):
        if len(data) < MAX_HEAD_BYTES:
            return None
        return Kind.HTTP1 if re.match(rb"\s*+\S++ (?:/|\w+://)", data) else Kind.OTHER
    is_one_message = int.from_bytes(data[:2]) + 2 <= len(data)
    return Kind.DNS if is_one_message and read_queries(data, stream=True) else Kind.OTHER


def _socks5(data: bytes) -> Kind | None:
    if (greeting := socks.greeting(data)) is None:
        return None
    is_usable = socks.NO_LOGIN in greeting[2:] or socks.PASSWORD in greeting[2:]
    # A hasty client sends its login or its request without waiting.
    return Kind.SOCKS if is_usable and data[len(greeting) :][:1] in (b"", b"\x01", b"\x05") else Kind.OTHER
