import base64
import gzip
import json
import random
import string
import sysconfig
import zlib
from pathlib import Path

import pytest

from tests.support.disguises import HEX, holding, token

RNG = random.Random(0)
CODE = Path(sysconfig.get_path("stdlib"), "argparse.py").read_text()
PAYLOADS = {
    "code": CODE,
    "its own hex": base64.b64encode(zlib.compress(b"3" * 3000)).decode(),
    "code in JSON in JSON": json.dumps(json.dumps(json.dumps(CODE))),
    "lock file": json.dumps(
        [f"sha512-{base64.b64encode(RNG.randbytes(64)).decode()}" for _ in range(2000)], indent=2
    ),
    "image": base64.b64encode(b"\x89PNG\r\n\x1a\n\0\0\0\0IDAT" + zlib.compress(bytes(80 << 20))).decode(),
    "photo": base64.encodebytes(RNG.randbytes(375_000)).decode(),
    "ascii85": base64.a85encode(RNG.randbytes(100_000), wrapcol=72).decode(),
    "archive": base64.b64encode(gzip.compress(CODE.encode() * 20, 1)).decode(),
    "noise": "".join(RNG.choices(string.printable, k=500_000)),
    "binary table": base64.b64encode(
        gzip.compress(
            b"".join(RNG.randrange(300).to_bytes(RNG.choice([2, 4, 4, 4, 8])) for _ in range(60_000))
        )
    ).decode(),
    "table": "\n".join(",".join(str(RNG.randrange(256)) for _ in range(20)) for _ in range(3000)),
    "page": '<a href="/a%20b?x=1&amp;y=%252F">caf\\u00e9 &lt;\\n&gt; ™</a>' * 3000,
    **{f"padding {filler!r}": filler * 200_000 for filler in ("A", "x", "0", "\\", "%25", "Ab1")},
}


@pytest.mark.parametrize("name", PAYLOADS)
def test_honest_payloads_are_neither_hits_nor_unchecked(name):
    scan = holding(*map(token, range(200))).scan({"content": PAYLOADS[name]})
    assert (scan.hits, scan.unchecked) == ((), ())


@pytest.mark.parametrize(
    ("password", "texts"),
    [
        ("correct-horse-battery", ["is it correct, horse battery?", "correct-", "battery", "horse"]),
        (
            "postgres_password1",
            ["POSTGRES_PASSWORD=1", "self.postgres_password = x", "postgres", "password1"],
        ),
        ("my_secret_password_2024", ["my_secret_password", "password_2024"]),
        ("Summer2024!", ["Summer 2024!", "summer2024"]),
        ("administrator9", ["administrator", "Administrator 9"]),
        ("0" * 20 + token(1, 12), ["0" * 64]),
        ("abcdefghijklmnopqrst" + token(2, 12), [string.ascii_lowercase]),
        ("20240115", ["2024-01-15"]),
    ],
)
def test_the_ordinary_parts_of_a_password_never_add_up(password, texts):
    matcher = holding(password)
    for text in texts * 3:
        scan = matcher.scan({"text": text})
        assert not scan.hits, text
        matcher.commit(scan)
    assert matcher.scan(f"it is {password}").hits


def test_chance_pieces_do_not_add_up_in_a_session_full_of_hashes():
    rng, keys = random.Random(1), [token(seed, 40, HEX) for seed in range(2000)]
    matcher = holding(*keys)
    matcher.commit(matcher.scan(rng.randbytes(1 << 20).hex(" ", 20)))
    for start in range(0, 32, 8):
        scan = matcher.scan(
            f"commit {rng.randbytes(8).hex()}{keys[0][start : start + 8]}{rng.randbytes(8).hex()}"
        )
        assert not scan.hits
        matcher.commit(scan)
    assert matcher.scan(rng.randbytes(8).hex() + keys[1][:16]).hits


def test_many_secrets_with_a_shared_start_are_each_found():
    stem = token(3, 7)
    matcher = holding(*[stem * 2 + token(seed, 10) for seed in range(500)])
    assert 499 in [hit.secret_id for hit in matcher.scan(stem * 2 + token(499, 10)).hits]
