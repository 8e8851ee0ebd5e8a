import random

import pytest

from interlock.matching.matcher import Matcher
from interlock.model.policy import Secrets
from interlock.model.secret import Origin, Secret
from interlock.taint.samples import fill
from interlock.taint.store import TaintStore


def secret(seed, length=32):
    value = b"key_" + fill(f"{{alnum:{length}}}", random.Random(seed)).encode()
    return Secret(value, "test", ((4, len(value)),))


@pytest.mark.parametrize("all_or_none", [True, False])
@pytest.mark.parametrize("limits", [Secrets(max_count=40), Secrets(max_bytes=1440)])
@pytest.mark.parametrize(
    "flood_origin",
    [
        lambda event: Origin(event, 0, "web", f"tool{event}"),
        lambda event: Origin(event, 0, "files", "search"),
        lambda event: Origin(event, 0, "files", "search", f"/junk{event}"),
        lambda event: Origin(event, 0, "files", "read", "/junk"),
    ],
)
def test_a_flood_neither_pushes_out_a_secret_nor_keeps_another_sources_out(limits, flood_origin, all_or_none):
    matcher = Matcher(5)
    store = TaintStore(limits, matcher, b"key")
    held, dropped = [], 0
    for turn in range(3):
        real = store.add([secret(f"real{turn}")], Origin(turn, 0, "files", "read", f"/{turn}.env"))
        assert (len(real.new), real.dropped) == (1, 0)
        held.append(secret(f"real{turn}"))
        for event in range(30):
            junk = [secret(f"{turn}/{event}/{number}") for number in range(3)]
            added = store.add(junk, flood_origin(30 * turn + event), all_or_none=all_or_none)
            held += [store.get(secret_id).secret for secret_id in added.new]
            dropped += added.dropped
    assert 40 <= len(store) == len(held) == 3 + 270 - dropped <= 80
    assert all(matcher.scan(one.value.decode()).hits for one in held)


def test_a_result_that_is_refused_takes_no_room_and_one_that_cannot_be_loses_its_longest():
    store, offered = (
        TaintStore(Secrets(max_count=3), Matcher(5), b"key"),
        [secret(0, 99), *map(secret, "abc")],
    )
    refused = store.add(offered, Origin(1, 0), all_or_none=True)
    assert (refused.dropped, len(store), store.size_bytes) == (4, 0, 0)
    assert store.add(offered, Origin(2, 0)).dropped == 1
    assert [store.knows(one.value) for one in offered] == [False, True, True, True]
    assert store.add(offered[1:], Origin(3, 0), all_or_none=True).dropped == 0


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
