"""The little of TLS that is sent in the clear."""

_HANDSHAKE, _HELLOS = b"\x16\x03", (b"\x01", b"\x02")


def starts_tls(payload: bytes) -> bool:
    return payload.startswith(_HANDSHAKE) and payload[5:6] in _HELLOS


def server_name(hello: bytes) -> bytes:
    """The name that a ClientHello asks for. Empty if it has none, or is cut short before the name ends."""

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
