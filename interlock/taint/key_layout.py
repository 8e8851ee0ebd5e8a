"""Which bytes of a private key are private. The rest is its public half, or the same in every key."""

from interlock.taint.distinct import Span

_OPENSSH_MAGIC = b"openssh-key-v1\0"
_INTEGER, _OCTETS, _SEQUENCE = 0x02, 0x04, 0x30
_DER_PREAMBLE, _OPENSSH_PREAMBLE = 40, 64
_PUBLIC_FIELDS = {b"ssh-rsa": 2, b"ssh-dss": 4, b"ssh-ed25519": 1}
_PGP_SECRET_PACKETS = (5, 7)
_PGP_PUBLIC_PARTS = {1: "nn", 2: "nn", 3: "nn", 16: "nnn", 17: "nnnn", 18: "sns", 19: "sn", 22: "sn"}
"""By algorithm: `n` is a number with its length in bits, `s` a string with its length in one byte."""


class _UnknownLayoutError(Exception):
    pass


def private_ranges(key: bytes, *, complete: bool, pgp: bool = False) -> list[Span]:
    """A key that was cut short gives what private bytes it has. With an unknown layout, all count."""
    try:
        if pgp:
            ranges = _pgp(key)
        elif key.startswith(_OPENSSH_MAGIC):
            ranges = _openssh(key)
        else:
            tag, start, end = _der_element(key, 0)
            if tag != _SEQUENCE or end < len(key) - 2 or (complete and end > len(key)):
                raise _UnknownLayoutError
            ranges = _der(key, start, end)
        if complete and (not ranges or ranges[-1][1] > len(key)):
            raise _UnknownLayoutError
    except (_UnknownLayoutError, IndexError, KeyError):
        preamble = (
            _OPENSSH_PREAMBLE if key.startswith(_OPENSSH_MAGIC) else _DER_PREAMBLE * key.startswith(b"0")
        )
        ranges = [(preamble, len(key))]
    return [(start, min(end, len(key))) for start, end in ranges if start < len(key)]


def _der_element(key: bytes, position: int) -> tuple[int, int, int]:
    size, start = key[position + 1], position + 2
    if size > 0x82:
        raise _UnknownLayoutError
    if size & 0x80:
        size, start = int.from_bytes(key[start : start + (size & 0x7F)]), start + (size & 0x7F)
    return key[position], start, start + size


def _der(key: bytes, position: int, end: int, *, wrapped: bool = False) -> list[Span]:
    tags, spans = [], []
    while position < min(end, len(key) - 1):
        tag, start, position = _der_element(key, position)
        tags.append(tag)
        spans.append((start, position))
    if tags[:3] == [_INTEGER, _SEQUENCE, _OCTETS] and not wrapped:  # PKCS #8
        tag, start, end = _der_element(key, spans[2][0])
        return _der(key, start, end, wrapped=True) if tag == _SEQUENCE else [(start, end)]
    if tags[:2] in ([_INTEGER, _OCTETS], [_SEQUENCE, _OCTETS]):  # SEC 1, or encrypted PKCS #8
        return [spans[1]]
    if set(tags) != {_INTEGER}:
        raise _UnknownLayoutError
    is_dsa = len(spans) > 2 and spans[2][1] - spans[2][0] > 8
    return spans[5:] if is_dsa else spans[3:]


def _ssh_strings(key: bytes, position: int, count: int) -> list[Span]:
    spans: list[Span] = []
    while len(spans) < count and position + 4 <= len(key):
        start = position + 4
        position = start + int.from_bytes(key[position:start])
        spans.append((start, position))
    return spans


def _openssh(key: bytes) -> list[Span]:
    cipher, _, options = _ssh_strings(key, len(_OPENSSH_MAGIC), 3)[:3] if len(key) > 64 else ((0, 0),) * 3
    sections = _ssh_strings(key, options[1] + 4, 2)
    if len(sections) < 2 or key[slice(*cipher)] != b"none":
        return sections[1:]
    fields = _ssh_strings(key, sections[1][0] + 8, 7)
    if not fields:
        return []
    algorithm = key[slice(*fields[0])]
    private = fields[1 + _PUBLIC_FIELDS.get(algorithm, 2) :]
    if algorithm == b"ssh-ed25519":  # The seed, and then the public key again.
        return [(start, start + 32) for start, _ in private[:1]]
    return private[: 4 if algorithm == b"ssh-rsa" else 1]


def _pgp(key: bytes) -> list[Span]:
    ranges = []
    position = 0
    while position < len(key) - 6:
        tag, start, position = _pgp_packet(key, position)
        if tag in _PGP_SECRET_PACKETS:
            private = start + 6
            for part in _PGP_PUBLIC_PARTS[key[start + 5]]:
                bits = int.from_bytes(key[private : private + 2])
                private += 2 + (bits + 7) // 8 if part == "n" else 1 + key[private]
            ranges.append((private + 3, position))
    return ranges


def _pgp_packet(key: bytes, position: int) -> tuple[int, int, int]:
    header, first = key[position], key[position + 1]
    if not header & 0x80:
        raise _UnknownLayoutError
    if not header & 0x40:
        start = position + 1 + (1 << (header & 3))
        return header >> 2 & 15, start, start + int.from_bytes(key[position + 1 : start])
    if first < 192:
        start, size = position + 2, first
    elif first < 224:
        start, size = position + 3, (first - 192 << 8) + key[position + 2] + 192
    else:
        start, size = position + 6, int.from_bytes(key[position + 2 : position + 6])
    return header & 63, start, start + size
