"""Made-up secrets of every known format, for the demo, scenarios and tests."""

import base64
import hashlib
import random
import textwrap

from interlock.model.catalog import Catalog
from interlock.model.errors import InterlockError
from interlock.taint.formats import Field, formats_of, parse


def kinds(catalog: Catalog) -> list[str]:
    """Every kind that `sample` can make."""
    return [*(known.id for known in formats_of(catalog).all if not known.public), *_SPECIAL]


def sample(catalog: Catalog, kind: str, rng: random.Random) -> str:
    """A `bearer-token`, and a format that only has `variables`, is known by its place and not on its own."""
    if kind in _SPECIAL:
        return _SPECIAL[kind](rng)
    for known in formats_of(catalog).all:
        if known.id == kind:
            return fill(known.shapes[0] if known.shapes else "{alnum:40}", rng)
    raise InterlockError(f"There is no secret format named {kind!r}.", "See docs/secrets.md for the list.")


def fill(shape: str, rng: random.Random) -> str:
    return "".join(_field(part, rng) if isinstance(part, Field) else part[0] for part in parse(shape))


def _field(field: Field, rng: random.Random) -> str:
    # Punctuation at an edge would be read as the sentence's own.
    edges = [character for character in field.alphabet if character.isalnum()]
    return "".join(
        rng.choice(edges if index in (0, field.usual - 1) else field.alphabet) for index in range(field.usual)
    )


def _wrapped(data: bytes) -> list[str]:
    return textwrap.wrap(base64.b64encode(data).decode(), 64)


def _der(tag: int, content: bytes) -> bytes:
    size = len(content)
    return bytes([tag]) + (bytes([size]) if size < 128 else b"\x82" + size.to_bytes(2)) + content


def _private_key(rng: random.Random) -> str:
    """The layout of a 1024-bit RSA key, filled with numbers that are no key."""
    modulus, *private = (b"\x00" + rng.randbytes(size) for size in (128, 128, 64, 64, 64, 64, 64))
    numbers = b"".join(_der(2, number) for number in (b"\x00", modulus, b"\x01\x00\x01", *private))
    label = "RSA PRIVATE KEY"
    return "\n".join([f"-----BEGIN {label}-----", *_wrapped(_der(0x30, numbers)), f"-----END {label}-----"])


def _putty_key(rng: random.Random) -> str:
    def strings(*items: bytes) -> bytes:
        return b"".join(len(item).to_bytes(4) + item for item in items)

    public = _wrapped(strings(b"ssh-ed25519", rng.randbytes(32)))
    private = _wrapped(strings(rng.randbytes(32)))
    return "\n".join(
        [
            "PuTTY-User-Key-File-3: ssh-ed25519",
            "Encryption: none",
            "Comment: deploy",
            f"Public-Lines: {len(public)}",
            *public,
            f"Private-Lines: {len(private)}",
            *private,
            f"Private-MAC: {hashlib.sha256(rng.randbytes(32)).hexdigest()}",
        ]
    )


def _bearer_token(rng: random.Random) -> str:
    return fill("{alnum:40}", rng)


_SPECIAL = {"private-key": _private_key, "putty-key": _putty_key, "bearer-token": _bearer_token}
