"""What the kernel is given to look for."""

import base64
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from interlock.model.secret import Secret
from interlock.native.windows import windows_of
from interlock.sensor.loader import layout
from interlock.sensor.sensitive import SensitivePaths, hint_for
from interlock.sensor.table import Unfinished
from interlock.taint.samples import fill

ENCODINGS = (
    bytes,
    base64.b16encode,
    lambda data: data.hex().encode(),
    base64.b32encode,
    base64.urlsafe_b64encode,
)


def key(seed, prefix="vendor_live_", shape="{alnum:40}"):
    value = (prefix + fill(shape, random.Random(seed))).encode()
    return Secret(value, "test", ((len(prefix), len(value)),))


def is_hit(secret, text):
    return any(window in text for span in secret.spans for window in windows_of(secret.value, *span, False))


@given(st.integers(), st.integers(12, 36), st.sampled_from(ENCODINGS), st.binary(max_size=5))
def test_any_sixteen_distinctive_bytes_are_hit_in_every_form_and_alignment(seed, start, encode, before):
    secret = key(seed)
    assert is_hit(secret, encode(before + secret.value[start : start + 16] + b"!!!!!"))


@given(st.integers())
def test_the_first_sixteen_bytes_are_hit_but_not_another_key_of_the_vendor(seed):
    assert is_hit(key(seed), key(seed).value[:16])
    assert not is_hit(key(seed), b" ".join(encode(key(f"{seed}!").value) for encode in ENCODINGS))


def test_a_narrow_alphabet_takes_a_longer_run():
    secret = Secret(b"%032d" % random.Random(1).getrandbits(106), "test", ((0, 32),))
    assert not is_hit(secret, secret.value[5:17])
    assert is_hit(secret, secret.value[5:21])


def test_a_stream_is_unfinished_only_in_the_middle_of_a_secret():
    secret, unfinished = key(1), Unfinished()
    unfinished.add(secret)
    assert [size for size in range(len(secret.value) + 1) if secret.value[:size] in unfinished] == list(
        range(8, 52)
    )


@pytest.mark.parametrize(
    ("pattern", "text", "kind"),
    [
        ("~/.aws/credentials", b"credenti", layout.HINT_NAME),
        ("**/.ssh/**", b".ssh    ", layout.HINT_NAME),
        ("*.PEM", b"pem     ", layout.HINT_END),
        ("/keys/id_*", b"id\x7f     ", layout.HINT_START),
        ("/srv/{a,b/c}/?", b"srv     ", layout.HINT_NAME),
    ],
)
def test_a_pattern_gives_a_hint_that_every_match_fits(pattern, text, kind):
    assert layout.HINT_KEY.unpack(hint_for(pattern)) == (text, kind)


def test_a_pattern_with_no_fixed_text_makes_every_path_wait():
    assert SensitivePaths(["**/.env", "*.?"]).any_path
    assert not SensitivePaths(["**/.env"]).any_path


def test_a_pattern_behind_a_symlink_matches_the_real_path(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    paths = SensitivePaths([f"{tmp_path}/link/*.txt"])
    assert paths.spelling(f"{tmp_path}/real/a.txt") == f"{tmp_path}/link/a.txt"
    assert paths.spelling(f"{tmp_path}/real/a.md") is None
