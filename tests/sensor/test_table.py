"""The kernel's table as Interlock writes it, here in ordinary memory."""

import asyncio
import os
import random

import pytest

from interlock.model.secret import Secret
from interlock.native.windows import BUCKET_SLOTS, BUCKETS_BYTES, FILTER_BYTES
from interlock.sensor import table
from interlock.sensor.table import KernelTaint


def key(seed):
    value = random.Random(seed).randbytes(20).hex().encode()
    return Secret(value, "test", ((0, len(value)),))


@pytest.fixture
def crowded(tmp_path, monkeypatch):
    """A table with room for one secret, as each takes 20 slots of the first bucket, and those slots."""

    def marks_of(spans):
        generators = (random.Random(span[0]) for span in spans)
        return b"".join(rng.randbytes(13) + bytes(3) for rng in generators for _ in range(20))

    async def fetch():
        return [os.open(tmp_path / name, os.O_RDWR) for name in ("filter", "buckets")]

    def slots():
        with (tmp_path / "buckets").open("rb") as file:
            return memoryview(file.read(4 * BUCKET_SLOTS)).cast("I").tolist()

    monkeypatch.setattr(table, "marks_of", marks_of)
    for name, size in (("filter", FILTER_BYTES), ("buckets", BUCKETS_BYTES)):
        with (tmp_path / name).open("wb") as file:
            file.truncate(size)
    return table.KernelTable(fetch), slots


def test_a_full_table_says_so_and_a_closed_scope_makes_room_without_moving_the_rest(crowded):
    async def fill(shared, slots):
        first, second = KernelTaint(), KernelTaint()
        for seed, taint in enumerate((first, second)):
            taint.add([key(seed)])
            await taint.load(shared)
        assert (first.is_full, second.is_full) == (False, True)
        before = slots()
        first.withdraw()
        assert slots() == before
        second.add([key(2)])
        assert not second.load_at_once(shared)
        await second.load(shared)
        after = slots()
        assert after[20:] == before[20:]
        assert not {0, *before[:20]} & set(after)

    asyncio.run(fill(*crowded))


def test_only_a_small_secret_goes_in_at_once_and_only_when_the_table_is_mapped(crowded):
    async def fill(shared, slots):
        taint = KernelTaint()
        taint.add([Secret(b"no span", "test", ())])
        assert not taint.load_at_once(shared)
        await taint.load(shared)
        taint.add([key(1)])
        assert taint.load_at_once(shared)
        assert slots().count(0) == BUCKET_SLOTS - 20
        taint.add([Secret(bytes(20_000), "test", ((0, 20_000),))])
        assert not taint.load_at_once(shared)

    asyncio.run(fill(*crowded))
