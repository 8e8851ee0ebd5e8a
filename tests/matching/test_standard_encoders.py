"""Disguises made with the standard library alone, so that they share no mistake with disguises.py."""

import base64
import bz2
import codecs
import gzip
import json
import lzma
import random
import urllib.parse
import zlib
from email.header import Header
from pathlib import Path

import pytest

from tests.support.disguises import BASE62, HEX, holding, prose, token

CODE = Path(random.__file__).read_text()
ENCODERS = {
    "base64": base64.b64encode,
    "base64 unpadded": lambda data: base64.urlsafe_b64encode(data).rstrip(b"="),
    "base64 wrapped": base64.encodebytes,
    "base32": base64.b32encode,
    "base85": base64.b85encode,
    "ascii85": base64.a85encode,
    "hex": lambda data: data.hex().encode(),
    "HEX": base64.b16encode,
    "hex with colons": lambda data: data.hex(":").encode(),
    "quoted": lambda data: urllib.parse.quote_from_bytes(data, safe="").encode(),
    "percent": lambda data: b"".join(b"%%%02X" % byte for byte in data),
    "backslash": lambda data: b"".join(b"\\x%02x" % byte for byte in data),
    "entities": lambda data: b"".join(b"&#%d;" % byte for byte in data),
    "list": lambda data: str(list(data)).encode(),
}
ON_TEXT = {
    "reversed": lambda data: data[::-1],
    "rot13": lambda data: codecs.encode(data.decode(), "rot13").encode(),
}
COMPRESSORS = {
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "zlib": zlib.compress,
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
}


def stack(rng, data, depth):
    names = []
    for _ in range(depth):
        name = rng.choice([*ENCODERS, *ON_TEXT, *ON_TEXT, *COMPRESSORS])
        if name in COMPRESSORS:
            names.append(name)
            data, name = COMPRESSORS[name](data), rng.choice(list(ENCODERS))
        names.append(name)
        data = (ENCODERS | ON_TEXT)[name](data)
    return names, data.decode()


def embedded(rng, text):
    before, after = rng.choice([(" ", " "), (": ", ". "), (' "', '", '), (" (", ") "), (" data=", " ")])
    return prose(rng, rng.choice([5, 500])) + before + text + after + prose(rng, 6)


def missed_stacks(seeds):
    for seed in seeds:
        rng = random.Random(seed)
        key = token(seed, rng.choice([16, 24, 40]), rng.choice([BASE62, BASE62 + "+/", HEX]))
        names, text = stack(rng, key.encode(), rng.randint(1, 5))
        if not holding(key).scan({"body": embedded(rng, text)}).hits:
            yield seed, names


def missed_short_secrets(name, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        key, at = token(seed, rng.randint(8, 16)), rng.randrange(len(CODE) - 3000)
        plain = rng.choice(["{}", "{}", "x={}", "pw: {}\n"]).format(key).encode()
        around = rng.choice([CODE[at : at + 3000], prose(rng, 600)])
        if not holding(key).scan(f"{around[:2500]} {ENCODERS[name](plain).decode()} {around[2500:]}").hits:
            yield seed, ENCODERS[name](plain)


@pytest.mark.parametrize("name", ENCODERS)
def test_a_space_after_every_character_of_an_encoding(name):
    for seed in range(20):
        spaced = " ".join(ENCODERS[name](token(seed).encode()).decode())
        assert holding(token(seed)).scan(embedded(random.Random(seed), spaced)).hits, seed


def test_random_stacks_in_a_sentence_are_all_caught():
    assert not list(missed_stacks(range(1000)))


@pytest.mark.parametrize("name", ["base64", "base64 unpadded", "base32", "base85", "ascii85", "hex"])
def test_short_secrets_in_long_text_are_all_caught(name):
    assert not list(missed_short_secrets(name, range(400)))


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: json.dumps(dict(enumerate(text.encode()))),
        lambda text: json.dumps(dict(enumerate(gzip.compress(text.encode(), mtime=0))), indent=2),
        lambda text: Header("\u00e9\u00e9\u00e9" + text, "utf-8", maxlinelen=20).encode(),
        lambda text: " ".join(
            f"=?UTF-8?B?{base64.b64encode(text[at : at + 4].encode()).decode()}?=" for at in range(0, 64, 4)
        ),
    ],
    ids=["typed array", "packed typed array", "mail header", "short encoded words"],
)
def test_encodings_that_wrap_every_few_bytes(encode):
    for seed in range(10):
        matcher = holding(token(seed))
        assert matcher.scan(f"see {encode(token(seed))} there").hits, seed
        assert not matcher.scan(f"see {encode(token(seed + 100))} there").hits, seed
