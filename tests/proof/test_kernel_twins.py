"""Each C kernel gives exactly what its Python twin gives."""

import random
import string

import pytest

from interlock.proof.alphabets import ALPHABETS, DECODED_SIGNS
from interlock.proof.disguises import CONTAINERS
from interlock.proof.index import KEPT
from interlock.proof.kernels import grams, headless, periodic, radix, signs
from interlock.proof.kernels.text import ALNUM, EVERY_BYTE, all_but, orient
from interlock.proof.layers import SIGNS
from tests.support.disguises import prose, random_stack, token


def built(name):
    return pytest.importorskip(f"interlock.proof.kernels._{name}", reason="the C kernels were not built")


def texts(count):
    for seed in range(count):
        rng = random.Random(seed)
        parts = [
            random_stack(rng, token(seed), rng.randint(0, 3))[1].encode()[:900],
            prose(rng, rng.choice([1, 10, 400])).encode(),
            rng.randbytes(rng.randrange(200)),
            "".join(rng.choices(string.printable, k=rng.randrange(200))).encode(),
            rng.choice([b"A", b"z", b"0", b"Qk", b"\\n"]) * rng.randrange(500),
        ]
        data = b"".join(rng.sample(parts, rng.randint(1, 5)))
        yield data if seed % 4 else data[: seed // 4]


def test_signs():
    fast, plain = built("signs").SignFinder(SIGNS), signs.SignFinder(SIGNS)
    for data in texts(300):
        assert fast.clusters(data) == plain.clusters(data), data


def test_periodic():
    for data in texts(500):
        assert built("periodic").without_separators(data) == periodic.without_separators(data), data


def test_radix():
    fast, plain = (kernel.RadixDecoder(ALPHABETS, DECODED_SIGNS) for kernel in (built("radix"), radix))
    for data in texts(250):
        assert fast.decode(data) == plain.decode(data), data


def test_headless():
    rng, fast = random.Random(0), built("radix").headless_formats
    for data in [rng.randbytes(9000), *(pack(prose(rng, 40).encode()) for pack in CONTAINERS.values())]:
        for offset in range(len(data) + 1):
            assert fast(data, offset, 40) == headless.headless_formats(data, offset, 40), (data, offset)


@pytest.mark.parametrize(
    "shape",
    [
        (KEPT[0], EVERY_BYTE, 8, 1, 8),
        (KEPT[1], all_but(ALNUM), 8, 1, 8),
        (KEPT[2], EVERY_BYTE, 16, 8, 23),
        (KEPT[3], EVERY_BYTE, 5, 1, 5),
    ],
    ids=["alnum", "exact", "text", "short"],
)
def test_grams(shape):
    rng, values, matched = random.Random(0), {}, 0
    fast, plain = built("grams").GramIndex(*shape), grams.GramIndex(*shape)
    for step in range(600):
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
        data = rng.randbytes(rng.randrange(9)).join(parts * 2) + bytes(70_000 * (step == 599))
        found = set(plain.find(data))
        assert set(fast.find(data)) == found, step
        matched += bool(found)
    assert matched > 100
