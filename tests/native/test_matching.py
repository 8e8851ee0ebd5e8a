"""Each C loop that matching uses gives exactly what the Python fallback gives."""

import argparse
import random
import string
import zlib
from itertools import takewhile
from operator import eq
from pathlib import Path

import brotli
import pytest

from interlock import native
from interlock.matching.disguises import CONTAINERS, FORMS
from interlock.matching.index import KEPT
from interlock.matching.layers import ALPHABETS, DECODED_SIGNS, PEELERS, SIGNS
from interlock.matching.unwrap import Unwrapping
from interlock.native import escapes, lanes, message, radix, search, signs
from interlock.native.text import ALNUM, EVERY_BYTE, all_but, orient
from tests.support.disguises import prose, random_stack, token

pytestmark = pytest.mark.needs("compiled")

CODE = Path(argparse.__file__).read_bytes()
SMALL_FORMS = ["base64", "base64_urlsafe", "base32", "base85", "ascii85", "hex", "url_encoded", "byte_list"]


def short_token(rng):
    encoded = FORMS[rng.choice(SMALL_FORMS[:5])](
        token(rng.random(), rng.randint(7, 13), "nopqrstu_").encode()
    )
    return orient(encoded, rng.randrange(4)).decode()


def texts(count):
    for seed in range(count):
        rng = random.Random(seed)
        parts = [
            random_stack(rng, token(seed), rng.randint(0, 3))[1].encode()[:900],
            prose(rng, rng.choice([1, 10, 400])).encode(),
            rng.randbytes(rng.randrange(200)),
            "".join(rng.choices(string.printable, k=rng.randrange(200))).encode(),
            " ".join(short_token(rng) for _ in range(9)).encode(),
            CODE[(at := rng.randrange(80_000)) : at + 400],
            token(seed, 150, rng.choice([string.ascii_letters, string.ascii_lowercase])).encode(),
            rng.choice([b"A", b"z", b"0", b"Qk", b"\\n"]) * rng.randrange(500),
        ]
        data = b"".join(rng.sample(parts, rng.randint(1, 4)))
        yield data if seed % 4 else data[: seed // 4]


def test_signs():
    fast, plain = native.SignFinder(SIGNS), signs.SignFinder(SIGNS)
    for data in texts(300):
        assert fast.clusters(data) == plain.clusters(data), data


def test_periodic():
    for data in texts(500):
        assert native.without_separators(data) == escapes.without_separators(data), data


def test_escaped_stretches():
    finder = signs.SignFinder(SIGNS)
    for data in [*texts(200), CODE]:
        clusters = finder.clusters(data)
        assert native.escaped_stretches(data, clusters) == escapes.escaped_stretches(data, clusters)


def test_backslashes():
    rng = random.Random(0)
    parts = [
        *r"\\\xuU{}07 n/g",
        *[r"\u", r"\x", r"\U00", r"d83d", r"DE00", r"\ud83d", r"\ude00", r"41", r"ff", r"10", r"377"],
    ]
    for _ in range(8000):
        text = "".join(rng.choices(parts, k=rng.randrange(9))).encode()
        assert native.undo_backslashes(text) == escapes.undo_backslashes(text), text


def test_squeeze():
    rng = random.Random(0)
    layouts = (bytes(rng.choices(b"a -=.\n\t\x1c\x85", k=rng.randrange(24))) for _ in range(3000))
    for data in [*texts(100), *layouts]:
        assert native.squeeze(data) == search.squeeze(data), data


def every_shared_run(text, earlier, shortest):
    found = {}
    for at in range(len(earlier)):
        for start in range(len(text)):
            length = len(list(takewhile(bool, map(eq, text[start:], earlier[at:]))))
            if length >= shortest and not (at and start and text[start - 1] == earlier[at - 1]):
                found.setdefault((start, start + length), at)
    return found


def test_shared_runs():
    rng = random.Random(0)
    for _ in range(150):
        words = [bytes(rng.choices(b"ab", k=rng.randint(1, 20))) for _ in range(3)]
        text, earlier = (b"".join(rng.choices(words, k=rng.randrange(8))) for _ in range(2))
        case = text, bytearray(earlier), rng.choice([4, 7, 8, 11, 16, 17, 30])
        assert search.shared_runs(*case, 10**6) == (every_shared_run(*case), False), case
        for cap in (0, 5, 10**6):
            assert native.shared_runs(*case, cap) == search.shared_runs(*case, cap), case
    for data in texts(20):
        assert native.shared_runs(data, CODE, 16, 3000) == search.shared_runs(data, CODE, 16, 3000)
        case = CODE[:20_000] + data, bytearray(data + CODE[9000:9900]), 16, 3000
        assert native.shared_runs(*case) == search.shared_runs(*case)


def test_radix():
    fast, plain = (kernel.RadixDecoder(ALPHABETS, DECODED_SIGNS) for kernel in (native, radix))
    for data in texts(160):
        assert fast.decode(data) == plain.decode(data), data


def test_headless():
    rng, fast = random.Random(0), native.headless_formats
    for data in [rng.randbytes(9000), *(pack(prose(rng, 40).encode()) for pack in CONTAINERS.values())]:
        for offset in range(len(data) + 1):
            assert fast(data, offset, 40) == signs.headless_formats(data, offset, 40), (data, offset)


@pytest.mark.parametrize("twin", [signs, None])
def test_no_real_stream_is_taken_for_chance(twin):
    rng, formats = random.Random(0), (twin or native).headless_formats
    for _ in range(150):
        at, size = rng.randrange(80_000), rng.choice([40, 300, 2000, 12_000])
        text = rng.choice([CODE[at : at + size], token(at, size).encode(), prose(rng, size // 5).encode()])
        text += rng.choice([b"", bytes(range(256)), b"a" * 999])
        packed = brotli.compress(
            text, quality=rng.randrange(12), mode=rng.randrange(2), lgwin=rng.randint(16, 24)
        )
        assert formats(packed, 0, len(packed)) & signs.BROTLI, text
        stream = zlib.compressobj(rng.randrange(10), wbits=-15, strategy=rng.randrange(5))
        packed = stream.compress(text) + stream.flush()
        assert formats(packed, 0, len(packed)) & signs.DEFLATE, text


@pytest.mark.parametrize(
    "shape",
    [
        (KEPT[0], EVERY_BYTE, 7, 1, 8),
        (KEPT[1], all_but(ALNUM), 7, 1, 8),
        (KEPT[2], EVERY_BYTE, 16, 8, 23),
        (KEPT[3], EVERY_BYTE, 5, 1, 5),
    ],
    ids=["alnum", "exact", "text", "short"],
)
def test_grams(shape):
    rng, values, matched = random.Random(0), {}, 0
    fast, plain = native.GramIndex(*shape), search.GramIndex(*shape)
    for step in range(400):
        slot, dropped = rng.randrange(150), rng.randrange(150)
        values[slot] = token(
            step, rng.randrange(90), rng.choice(["an-", string.printable, string.hexdigits])
        ).encode()
        for index in (fast, plain):
            index.add(slot, values[slot])
            index.remove(dropped)
        parts = [
            orient(rng.choice(list(values.values()))[rng.randrange(9) :], rng.randrange(4)) for _ in range(2)
        ]
        data = rng.randbytes(rng.randrange(9)).join(parts * 2) + bytes(70_000 * (step == 399))
        found = sorted(plain.find(data))
        assert sorted(fast.find(data)) == found, step
        matched += bool(found)
    assert matched > 100


@pytest.mark.parametrize("shape", [(KEPT[0], EVERY_BYTE, 7, 1, 8), (KEPT[2], EVERY_BYTE, 16, 8, 23)])
def test_grams_of_values_that_repeat_themselves(shape):
    rng = random.Random(0)
    for step in range(12):
        unit = token(step, rng.choice([3, 11, 24, 53])).encode()
        value, tail = unit * (rng.randrange(130, 400) // len(unit)), token(-step, 40).encode()
        data = (
            b"-x".join((unit * 200)[rng.randrange(9) : rng.randrange(700)] for _ in range(2)) + value + tail
        )
        found = []
        for index in (native.GramIndex(*shape), search.GramIndex(*shape)):
            index.add(1, value + tail)
            found.append(set(index.find(data)))
        assert found[0] == found[1], step
        assert any(match[5].endswith(tail) for match in found[0]), step


def test_a_run_that_a_text_repeats_is_one_match_for_each_punctuation():
    shared = token(0, 30)
    data = "".join(f"TOKEN_{number}={shared}x{number}\n" for number in range(2000)) + f"({shared})"
    for twin in (native, search):
        index = twin.GramIndex(KEPT[0], EVERY_BYTE, 7, 1, 8)
        for slot in range(10):
            index.add(slot, f"{shared}y{slot}".encode())
        edges = sorted((match[0], match[4], match[6]) for match in index.find(data.encode()))
        assert edges == [(slot, *edge) for slot in range(10) for edge in ((b"0\n(", b")"), (b"0=", b"0"))]


def test_what_the_screen_passes_unwraps_to_nothing():
    index, passed = native.GramIndex(KEPT[0], EVERY_BYTE, 7, 1, 8), 0
    for seed, data in enumerate(texts(1200)):
        index.add(0, token(seed).encode())
        plain = message.is_plain(data, [index.find], PEELERS)
        assert native.is_plain(data, [index.find], PEELERS) == plain, data
        if plain:
            unwrapping = Unwrapping(data, index.find, 3)
            assert (unwrapping.found, unwrapping.caps, unwrapping.cut_short) == ([], (), 0), data
            passed += 1
    assert passed > 100


def random_json(rng, depth=0):
    leaves = [
        None,
        True,
        1.5e300,
        -7,
        10**5000,
        "",
        "caf\u00e9 \ud800 12",
        b"\xff",
        token(rng.random(), 2000),
    ]
    if depth == 3 or rng.random() < 0.3:
        return rng.choice(leaves)
    members = [random_json(rng, depth + 1) for _ in range(rng.randrange(4))]
    return rng.choice([members, tuple(members), dict(zip(["", "k\ud800", "name"], members, strict=False))])


def test_fields():
    rng, fast = random.Random(0), native
    for _ in range(300):
        value = random_json(rng)
        if rng.random() < 0.2:
            value = {"name": "a", rng.choice(["params", "arguments"]): {"name": value}}
        data, _ = flat = message.flatten(value)
        assert fast.flatten(value) == flat
        assert fast.digits_in(data) == message.digits_in(data)


@pytest.mark.parametrize("seed", range(6))
def test_lanes_and_columns(seed):
    rng, fast, compared = random.Random(seed), native, 0
    states = ({}, set()), ({}, set())
    fillers = ["{1}", "{1}", "part {0}: {1}", "/c?i={0}&d={1}", "lorem " * 50 + "{1} {0}", "{0}"]
    for step in range(300):
        if step % 12 == 0:
            filler, size, forms = rng.choice(fillers), rng.choice([1, 2, 3, 7]), rng.sample(SMALL_FORMS, 2)
            forms, alphabet = forms[: rng.randrange(3)], rng.choice([string.printable, "aA", "a=%4\n_"])
        message = []
        for _ in range(rng.choice([1, 1, 1, 3])):
            piece = "".join(rng.choices(alphabet, k=size)).encode()
            for form in forms:
                piece = FORMS[form](piece)
            message.append(
                (rng.choice(["a", "a", "a", "name", "\0n"]), filler.format(step, piece.decode()).encode())
            )
        additions = fast.sort_fields(message, *states[0])
        assert list(additions.items()) == list(lanes.sort_fields(message, *states[1]).items())
        texts = lanes.column_texts(additions, *states[1])
        assert fast.column_texts(additions, *states[0]) == texts
        assert fast.extend_lanes(additions, *states[0]) == lanes.extend_lanes(additions, *states[1])
        assert list(states[0][0].items()) == list(states[1][0].items())
        assert states[0][1] == states[1][1]
        for _, refused in states if rng.random() < 0.3 else ():
            refused.update(additions)
        compared += len(texts[0])
    assert compared > 300
