"""A secret that spells binary data may leave as that data: a hex key as raw bytes, a PEM body as DER.

Decoding keeps only text, so these are looked for the other way round: the index holds them beside the secret.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import NamedTuple

from interlock.model.secret import Secret

MIN_BYTES = 12
"""Of the binary data, in a row. They stand for at least 16 bytes of the secret."""
_HEX = re.compile(rb"(?:[0-9a-f]{2}){16,}|(?:[0-9A-F]{2}){16,}")
_BASE64 = re.compile(rb"[A-Za-z0-9+/]{24,}")


class Respelling(NamedTuple):
    chain: tuple[str, ...]
    value: bytes
    start: int
    """Where in the secret it begins."""
    per_byte: float
    """How many of its own symbols spell one byte of the binary data."""
    spread: float
    """How many of the secret's do."""


def respellings(secret: Secret) -> Iterator[Respelling]:
    value = secret.value
    is_base64 = value.endswith(b"=") or b"PRIVATE KEY" in value[:64]
    for start, end in secret.spans:
        if _HEX.fullmatch(value, start, end):
            raw = bytes.fromhex(value[start:end].decode())
            yield Respelling(("raw_bytes",), raw, start, 1, 2)
            for skip in range(3):  # each place that it may have in a group of base64
                yield Respelling(("base64", "raw_bytes"), b64encode(raw[skip:]), start + 2 * skip, 4 / 3, 2)
        elif is_base64:
            for run in _BASE64.finditer(value, start, end):
                # A span does not say where in a group it starts.
                for first in range(run.start(), run.start() + 4):
                    raw = b64decode(value[first : run.end() - (run.end() - first) % 4])
                    yield Respelling(("raw_bytes",), raw, first, 1, 4 / 3)
                    yield Respelling(("hex", "raw_bytes"), raw.hex().encode(), first, 2, 4 / 3)
