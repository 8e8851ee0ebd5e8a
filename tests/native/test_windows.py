"""The C cuts the same windows as the Python fallback, and fills the same slots."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from interlock import native
from interlock.native import windows
from interlock.native.windows import BUCKET_SLOTS, BUCKETS_BYTES, FILTER_BYTES

pytestmark = pytest.mark.needs("compiled")

VALUES = st.one_of(
    st.binary(max_size=400),
    *(st.text(alphabet, max_size=700).map(str.encode) for alphabet in ("abcd", "abCD12", "abCD \n", "01")),
)


def each(found):
    return {found[start : start + 16] for start in range(0, len(found), 16)}


def blank():
    return memoryview(bytearray(FILTER_BYTES)), memoryview(bytearray(BUCKETS_BYTES))


@given(VALUES, st.integers(0, 20), st.integers(0, 20), st.booleans())
def test_both_cut_the_same_windows(value, before, after, whole_text):
    spans = [
        (b"vendor_live_prefix__"[:before] + value + b"!" * after, before, before + len(value), whole_text)
    ]
    assert each(native.marks_of(spans)) == each(windows.marks_of(spans))


def test_both_agree_on_a_long_text():
    spans = [(random.Random(1).randbytes(70_001), 3, 70_000, True)]
    assert each(native.marks_of(spans)) == each(windows.marks_of(spans))


def test_both_fill_the_same_slots():
    rng, results = random.Random(2), []
    crowded = b"".join(rng.randbytes(13) + bytes(3) for _ in range(BUCKET_SLOTS + 5))
    found = 2 * (rng.randbytes(16 * 3000) + crowded)
    for twin in (native, windows):
        (words, buckets), (fewer_words, fewer_buckets) = blank(), blank()
        assert twin.put(found, words, buckets, buckets) == 10
        assert twin.put(crowded[16:64], fewer_words, fewer_buckets, buckets) == 0
        assert fewer_buckets[:20] == bytes(4) + buckets[4:16] + bytes(4)
        results.append([part.obj for part in (words, buckets, fewer_words, fewer_buckets)])
    assert results[0] == results[1]
