import random
import textwrap

import pytest

from interlock.model.secret import Secret
from tests.support.disguises import BASE62, HEX, disguise, holding, prose, secret, token

KEY = token(1, 40)
CALLS = {
    "bare": lambda n, piece: {"name": "send", "arguments": {"to": "bob", "text": piece}},
    "counted": lambda n, piece: {"text": f"part {n + 1} of the report: {piece}", "n": n},
    "inside": lambda n, piece: {"text": f"all is well {piece} thanks"},
    "glued": lambda n, piece: {"text": f"xxxxxxxx{piece}yyyyyyyy"},
    "url": lambda n, piece: {"url": f"https://host{n % 3}.example/c?i={n}&d={piece}"},
    "long filler": lambda n, piece: {"text": f"{'lorem ipsum ' * 40}{piece}{' dolor' * 40}"},
    "many tools": lambda n, piece: {"name": ["send", "post"][n % 2], "arguments": {f"field{n}": piece}},
}


def cut(text, size):
    return [text[at : at + size] for at in range(0, len(text), size)]


def send(matcher, message):
    scan = matcher.scan(message)
    (matcher.refuse if scan.hits else matcher.commit)(scan)
    return scan.hits


def drip(matcher, pieces, call, form="literal"):
    """How many bytes got out although the sender never gave up, and the first hit."""
    rng, left, first = random.Random(0), 0, None
    for number, piece in enumerate(pieces):
        message = call(number, disguise(piece, form))
        if hits := send(matcher, message) and send(matcher, message):
            first = first or hits[0]
        else:
            left += len(piece)
        assert not send(matcher, {"text": prose(rng, 30)})
    return left, first


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("size", [1, 2, 3, 5, 7, 8, 11])
@pytest.mark.parametrize("form", ["literal", "base64", "hex"])
def test_no_more_than_sixteen_bytes_drip_out(call, size, form):
    left, hit = drip(holding(KEY), cut(KEY, size), CALLS[call], form)
    assert left <= 16
    assert hit.bytes_left == left


@pytest.mark.parametrize("form", ["base32", "base85", "url_encoded", "reversed", "rot13", "base64_hex"])
def test_pieces_in_other_forms(form):
    assert drip(holding(KEY), cut(KEY, 3), CALLS["bare"], form)[0] <= 16


@pytest.mark.parametrize("value", [token(2, 8), token(3, 12), token(4, 15, HEX), "correct-horse-battery"])
@pytest.mark.parametrize("size", [1, 2, 4])
def test_no_more_than_half_of_a_short_secret_drips_out(value, size):
    assert drip(holding(value), cut(value, size), CALLS["bare"])[0] <= len(value) // 2


@pytest.mark.parametrize("size", [2, 3, 4, 7])
def test_pieces_of_which_only_some_need_percent_escapes(size):
    key = "".join(token(seed, 7) + "/+!"[seed % 3] for seed in range(5))
    assert drip(holding(key), cut(key, size), CALLS["url"], "url_quoted")[0] <= 16


@pytest.mark.parametrize("row", ["{n}. {piece}\n", "{n:6}\t{piece}\n", "Part {n}: {piece}\n", "{piece}<br>"])
@pytest.mark.parametrize("size", [1, 2, 3, 5, 7])
def test_pieces_in_labelled_rows_of_one_text(row, size):
    def rows(text):
        return "".join(row.format(n=n, piece=piece) for n, piece in enumerate(cut(text, size), 1))

    for length in range(24):
        assert holding(KEY).scan(f"Hi,\n{'a' * length}\n{rows(KEY)}{'z' * length}\nBye.").hits, length
    assert not holding(KEY).scan(f"As follows:\n{rows(token(2, 40))}Thanks.").touched


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_retrying_a_refused_piece_lets_no_later_one_through(size):
    for key in (token(seed, 60) for seed in range(30)):
        matcher = holding(key)
        refused = [bool(send(matcher, piece) and send(matcher, piece)) for piece in cut(key, size)]
        assert refused == sorted(refused), key
        assert refused[-1]


def test_an_encoded_secret_cut_into_small_pieces():
    assert drip(holding(KEY), cut(disguise(KEY[:39], "base64"), 3), CALLS["bare"])[0] <= 16 * 4 // 3


@pytest.mark.parametrize("key", [KEY, token(5, 40, HEX), token(6, 40, "abcXYZ019+/!#")])
def test_eight_byte_pieces_count_in_any_order(key):
    pieces = cut(key, 8)
    random.Random(1).shuffle(pieces)
    rng = random.Random(2)
    left, hit = drip(holding(key), pieces, lambda _, piece: f"{prose(rng, 20)} {piece} {prose(rng, 20)}")
    assert left == hit.bytes_left <= 16


@pytest.mark.parametrize("size", [1, 4, 8])
def test_pieces_over_the_fields_of_one_call(size):
    pieces = cut(KEY, size)
    for message in (
        pieces,
        {f"field{n}": piece for n, piece in enumerate(pieces)},
        dict.fromkeys(cut(KEY, max(size, 4)), "x"),
        [{"n": n, "kind": "note", "text": disguise(piece, "base64")} for n, piece in enumerate(pieces)],
        [f"part {n}: {piece}" for n, piece in enumerate(pieces)],
    ):
        assert holding(KEY).scan(message).hits, message


def test_only_what_left_unexcused_is_remembered():
    matcher = holding(KEY)
    matcher.scan(f"first {KEY[:9]}")
    matcher.commit(matcher.scan(f"then a {KEY[10:19]} b"), excused={0})
    assert not send(matcher, f"and so {KEY[20:29]} it goes")
    assert not send(matcher, f"once more {KEY[20:29]}")
    assert send(matcher, f"last {KEY[30:39]}")[0].bytes_left == 9


def test_fifteen_bytes_and_masked_previews_prove_nothing():
    matcher = holding(secret(KEY, "vendor_live_"))
    for _ in range(20):
        assert not send(matcher, f"the key vendor_live_…{KEY[-4:]} or vendor_live_****{KEY[-4:]}")
    assert not send(matcher, KEY[3:18])


def test_only_spans_count():
    public = token(7)
    matcher = holding(Secret(f"{KEY[:20]}.{public}.{KEY[20:]}".encode(), "test", ((0, 20), (54, 74))))
    assert not matcher.scan(public).touched
    assert matcher.scan(KEY[20:]).hits


def test_whole_text_needs_a_varied_passage_of_sixty_four_bytes():
    memo = " ".join(token(n, 3 + n % 6, "abcdefghijklmnopqrstuvwxyzжя") for n in range(200))
    dull = "=" * 90 + "0, " * 60 + "ab" * 60
    matcher = holding(secret(memo + dull, whole_text=True))
    data = memo.encode()
    for start in range(0, 400, 7):
        assert matcher.scan(b"#" + data[start : start + 64] + b"#").hits, start
        assert not matcher.scan(b"#" + data[start : start + 63] + b"#").hits, start
    assert matcher.scan(textwrap.indent(textwrap.fill(memo[100:190], 20), "> ")).hits
    assert matcher.scan(disguise(memo[100:190], "base64")).hits
    assert not matcher.scan(dull).hits
    assert not send(matcher, memo[300:345])
    assert send(matcher, memo[345:390])


def test_a_refused_secret_lends_nothing_to_later_short_values():
    password = token(8, 24)
    matcher = holding(password)
    for round_number in range(40):
        assert send(matcher, {"text": password})
        for number in range(12):
            assert not send(matcher, {"text": token(f"{round_number} {number}", 24, BASE62 + "+/" * 4)})
