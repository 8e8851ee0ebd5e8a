import random

import pytest

from interlock import native
from interlock.native import message


def value(rng, depth):
    members = range(rng.choice([0, 1, 1, 1, 3]) if depth > 60 or depth < 4 else 1)
    if not depth:
        return rng.choice([str(rng.random()), "", 1, 2.5, None, True])
    if rng.random() < 0.5:
        return [value(rng, depth - 1) for _ in members]
    return {f"key{number}": value(rng, depth - 1) for number in members}


@pytest.mark.needs("compiled")
def test_the_c_agrees_with_the_python():
    rng = random.Random(0)
    for _ in range(500):
        sample = value(rng, depth := rng.choice([0, 1, 3, 33, 66]))
        assert native.strings_in(sample) == message.strings_in(sample)
        for levels in (0, 1, max(0, depth - 1), depth):
            assert native.is_deeper_than(sample, levels) == message.is_deeper_than(sample, levels)


def test_order_and_depth():
    sample = {"a": ["one", {"b": "two"}], "c": "three"}
    assert message.strings_in(sample) == ["one", "two", "three"]
    assert [message.is_deeper_than(sample, levels) for levels in (2, 3)] == [True, False]
