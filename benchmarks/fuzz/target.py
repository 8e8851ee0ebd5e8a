"""A parser under test, and a small mutator that drives it without atheris."""

import random
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

MAX_INPUT_BYTES = 4096
_AWKWARD = (
    *(b"null", b"true", b"[]", b"{}", b'""', b"-1", b"1e999", b"NaN", b"9" * 30, b"\\ud800", b"\\u0000"),
    *(
        b"\0",
        b"\xff",
        b"\xff" * 4,
        b"\r",
        b"\n",
        b"\xef\xbb\xbf",
        "İß²\u2028".encode(),
        b"$(",
        b"${",
        b"*",
        b"[",
    ),
)


class Target(NamedTuple):
    """`check` raises on anything but a clean result or a clean refusal."""

    seeds: Callable[[], list[bytes]]
    check: Callable[[bytes], None]


@cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="interlock-fuzz-")


def saved(name, data):
    path = Path(_scratch().name, name)
    path.write_bytes(data)
    return path


def mutants(seeds, count, seed=0):
    """The seeds themselves, and then `count` damaged copies."""
    rng = random.Random(seed)
    yield from seeds
    for _ in range(count):
        data = bytearray(rng.choice(seeds))
        for _ in range(rng.randint(1, 4)):
            at, other = rng.randint(0, len(data)), rng.choice(seeds)
            start = rng.randint(0, len(other))
            new = rng.choice([b"", rng.randbytes(1), rng.choice(_AWKWARD), other[start : start + 24]])
            data[at : at + rng.choice([0, 1, len(new), 12])] = new
        yield bytes(data)
