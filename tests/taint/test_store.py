import random

import pytest

from interlock.model.policy import Secrets
from interlock.model.secret import Origin, Secret
from interlock.proof.matcher import Matcher
from interlock.taint.samples import fill
from interlock.taint.store import TaintStore


def secret(seed, length=32):
    value = b"key_" + fill(f"{{alnum:{length}}}", random.Random(seed)).encode()
    return Secret(value, "test", ((4, len(value)),))


@pytest.mark.parametrize("limits", [Secrets(max_count=20), Secrets(max_bytes=720)])
@pytest.mark.parametrize(
    "flood_origin",
    [
        lambda event: Origin(event, 0, "web", f"tool{event}"),
        lambda event: Origin(event, 0, "files", "search"),
        lambda event: Origin(event, 0, "files", "read", "/junk"),
    ],
)
def test_a_flood_neither_pushes_out_a_real_secret_nor_keeps_one_out(limits, flood_origin):
    matcher = Matcher(5)
    store = TaintStore(limits, matcher, b"key")
    dropped = 0
    for turn in range(3):
        dropped += store.add(
            [secret(f"real{turn}")], Origin(turn, 0, "files", "read", f"/{turn}.env")
        ).dropped
        for event in range(10):
            junk = [secret(f"{turn}/{event}/{number}") for number in range(7)]
            dropped += store.add(junk, flood_origin(10 * turn + event)).dropped
    assert (len(store), dropped) == (20, 3 + 210 - 20)
    assert all(matcher.scan(secret(f"real{turn}").value.decode()).hits for turn in range(3))


def test_a_secret_seen_twice_is_held_once_with_both_origins():
    store = TaintStore(Secrets(), Matcher(5), b"key")
    (secret_id,) = store.add([secret(1)], Origin(1, 0, path="/a")).new
    assert store.add([secret(1)], Origin(2, 0, path="/b")).new == ()
    assert [origin.path for origin in store.get(secret_id).origins] == ["/a", "/b"]


def test_a_reference_is_keyed_and_previews_only_a_long_secret():
    store = TaintStore(Secrets(), Matcher(5), b"one")
    ids = store.add([secret(1), secret(2, 12)], Origin(1, 0)).new
    long, short = map(store.ref, ids)
    assert (long.preview, short.preview) == (f"key_...{secret(1).value[-4:].decode()}", "")
    store.fingerprint_key = b"two"
    assert store.ref(ids[0]).fingerprint != long.fingerprint
