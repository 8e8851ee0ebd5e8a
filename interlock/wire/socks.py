"""The opening messages of SOCKS 4, 4a and 5, by which a client tells a proxy where to connect."""

import ipaddress
import re

from msgspec import Struct

NO_LOGIN, PASSWORD, NO_METHOD = 0, 2, 255
CONNECT = 1
_IPV4, _NAME, _IPV6 = 1, 3, 4
_REQUEST_4 = re.compile(
    rb"\x04([\x01\x02])(..)(?:\0\0\0[^\0][^\0]*\0([^\0]+)\0|(?!\0\0\0[^\0])(....)[^\0]*\0)", re.S
)


class Message(Struct, frozen=True):
    """A request, or a SOCKS 5 reply, which has the same shape."""

    raw: bytes
    code: int
    """A request's command, or a reply's error."""
    host: bytes
    port: int


def greeting(data: bytes) -> bytes | None:
    """The SOCKS 5 list of login methods that `data` starts with. None while it is cut short, as below."""
    return data[: 2 + data[1]] if len(data) > 1 and len(data) >= 2 + data[1] else None


def login(data: bytes) -> bytes | None:
    user = greeting(data)  # a name is laid out as the methods are
    if user is None or len(data) <= len(user):
        return None
    end = len(user) + 1 + data[len(user)]
    return data[:end] if len(data) >= end else None


def message(data: bytes) -> Message | None:
    """Raises ValueError for what is no such message."""
    if data.startswith(b"\x04"):
        if not (found := _REQUEST_4.match(data)):
            return None
        return Message(found[0], found[1][0], found[3] or _address(found[4]), int.from_bytes(found[2]))
    if len(data) < 5:
        return None
    if data[0] != 5 or data[3] not in (_IPV4, _NAME, _IPV6):
        raise ValueError("not a SOCKS message")
    end = {_IPV4: 8, _NAME: 5 + data[4], _IPV6: 20}[data[3]]
    if len(data) < end + 2:
        return None
    host = data[5:end] if data[3] == _NAME else _address(data[4:end])
    return Message(data[: end + 2], data[1], host, int.from_bytes(data[end : end + 2]))


def request(host: str, port: int) -> bytes:
    try:
        address = ipaddress.ip_address(host)
        where = bytes([_IPV4 if address.version == 4 else _IPV6]) + address.packed
    except ValueError:
        where = bytes([_NAME, len(host)]) + host.encode()
    return bytes([5, CONNECT, 0]) + where + port.to_bytes(2)


def reply(version: int, *, granted: bool) -> bytes:
    if version == 4:
        return bytes([0, 90 if granted else 91]) + bytes(6)
    return bytes([5, 0 if granted else 1, 0, _IPV4]) + bytes(6)


def is_granted(answer: bytes) -> bool:
    return answer[:2] in (b"\x05\x00", b"\x00\x5a")


def _address(packed: bytes) -> bytes:
    return str(ipaddress.ip_address(packed)).encode()
