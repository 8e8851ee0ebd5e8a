import random

import pytest

from interlock import native
from interlock.native import escapes, sieve
from interlock.native.sieve import Cue

pytestmark = pytest.mark.needs("compiled")

CUES = [
    Cue(b"A=", in_name=True),
    Cue(b"key", in_name=True),
    Cue(b"SK", b"abc0", 3),
    Cue(b"key-", b"abc0", 1),
    Cue(b"://"),
    *(Cue(b"k%d" % number, b"abc", number % 3) for number in range(150)),
]
BITS = [
    *(cue.keyword for cue in CUES[:20]),
    *(bytes([byte]) for byte in b"abc0AQZqz-_ ./+\n\\\"'[nu\0\xe1\xff"),
    *(
        b"the",
        b"String",
        b"ERROR",
        b"aaaa",
        b"abcdefg",
        b"hijklm",
        b"98765",
        b'": "',
        b'":"',
        b"\\n",
        b"x" * 50,
    ),
    *(b"\\u" + unit for unit in (b"0041", b"00e9", b"20AC", b"d83D", b"DE00", b"0000", b"12")),
    b"\\ud83d\\ude00",
]


def texts():
    rng = random.Random(0)
    return [b"".join(rng.choices(BITS, k=rng.choice((0, 1, 2, 3, 8, 30, 200)))) for _ in range(3000)]


@pytest.mark.parametrize(
    "twin", [sieve.noise, sieve.filler, sieve.words, escapes.escaped_lines, escapes.unescape]
)
def test_functions_agree(twin):
    for text in texts():
        assert getattr(native, twin.__name__)(text) == twin(text), text


@pytest.mark.parametrize("least", [1, 5, 48])
def test_base64_starts_agree(least):
    for text in texts():
        assert native.base64_starts(text, least) == escapes.base64_starts(text, least), text


def test_every_pair_of_letters_is_judged_alike():
    alphabet = range(ord("a"), ord("z") + 1)
    text = b" ".join(
        bytes(word) for x in alphabet for y in alphabet for word in ((x, y, 101), (97, x, y), (x, y, 117))
    )
    assert native.words(text) == sieve.words(text)


def test_sieves_agree():
    rng = random.Random(1)
    fast, plain = native.Sieve(CUES), sieve.Sieve(CUES)
    for text in texts():
        for bounds in ((0, 1 << 20), sorted(rng.choices(range(len(text) + 3), k=2))):
            assert fast.hits(text, *bounds) == plain.hits(text, *bounds), text
