"""The encodings that the kernel can see, and how much of a secret had left in them before a hold."""

import base64
from collections.abc import Iterator
from typing import NamedTuple

from interlock.matching.result import Hit
from interlock.model.secret import Secret

CHANCE_RUN = 4
"""A shorter run that the held bytes do not continue is taken for chance."""
MAX_MEASURED_BYTES = 64 * 1024


class Form(NamedTuple):
    text: bytes
    bits: int
    """That each character carries."""


def encoded_forms(value: bytes) -> Iterator[Form]:
    """Hex, base64 and base32, at each alignment that the value may have in a longer message."""
    hexed = value.hex().encode()
    yield from (Form(text, 4) for text in {hexed, hexed.upper()})
    for skip in range(3):
        part = value[skip:]
        size = len(part) * 8 // 6
        yield from (
            Form(text, 6) for text in {base64.b64encode(part)[:size], base64.urlsafe_b64encode(part)[:size]}
        )
    for skip in range(5):
        part = value[skip:]
        text = base64.b32encode(part)[: len(part) * 8 // 5]
        yield from (Form(text, 5), Form(text.lower(), 5))


def bytes_sent(secret: Secret, hit: Hit) -> int:
    """Of a hit in bytes that have left."""
    distinctive = sum(end - start for start, end in secret.spans)
    count = hit.matched + hit.bytes_left
    return len(secret.value) if count >= distinctive else count


def bytes_ahead(secret: Secret, left: bytes, held: bytes) -> int:
    """How much of the secret is at the end of what has `left`, just ahead of what is `held`."""
    value, most = secret.value[:MAX_MEASURED_BYTES], 0
    for text, bits in (Form(value, 8), *encoded_forms(value)) if left else ():
        run = 0
        while run < len(left) and left[-run - 1 :] in text:
            run += 1
        while 0 < run < CHANCE_RUN and not (held and left[-run:] + held[:CHANCE_RUN] in text):
            run -= 1
        most = max(most, run * bits // 8)
    return most
