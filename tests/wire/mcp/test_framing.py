"""Bytes to messages and back."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from interlock.wire.lines import Events, Lines, Oversize
from interlock.wire.mcp import codec
from interlock.wire.mcp.framing import identify
from interlock.wire.mcp.headers import decode_value, encode_value

TEXT = st.text(st.characters(exclude_categories=()), max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=10,
)


def fed(reader, data, cuts):
    edges = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return [item for start, end in pairwise(edges) if start < end for item in reader.feed(data[start:end])]


@given(VALUES)
def test_any_json_survives_the_round_trip_on_one_line(value):
    data = json.dumps(value).encode()
    again = codec.encode(codec.decode(data)[0])[0]
    assert json.loads(again) == json.loads(data)
    assert b"\n" not in again


@pytest.mark.parametrize(
    ("number", "inspected"),
    [
        ("1.10", 1.1),
        ("1E2", 100.0),
        *((text, text) for text in ("1e999", "0.1234567890123456789", "9" * 5000, "NaN")),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_number_keeps_its_spelling_and_shows_all_its_digits(number, inspected):
    value, plain = codec.decode(f'{{"n":[{number}],"s":"a"}}'.encode())
    seen = codec.for_inspection(value)
    assert (plain, seen["n"]) == (False, [inspected])
    assert (
        codec.encode(codec.with_numerals(seen | {"s": "b"}, value))[0]
        == f'{{"n":[{number}],"s":"b"}}'.encode()
    )


@pytest.mark.parametrize("filling", ["", "1.10", '"' + "x" * 9000 + '"'], ids=["empty", "odd", "long"])
def test_depth_is_limited_exactly(filling):
    def nested(depth):
        return ("[" * depth + filling + "]" * depth).encode()

    assert codec.encode(codec.decode(nested(codec.MAX_DEPTH))[0])[0] == nested(codec.MAX_DEPTH)
    for depth in (codec.MAX_DEPTH + 1, 100_000):
        with pytest.raises(codec.OverLimitError):
            codec.decode(nested(depth))


@given(st.lists(st.integers(0, 30)), st.lists(st.integers(0)))
def test_lines_do_not_depend_on_how_they_are_cut(lengths, cuts):
    lines = fed(Lines(20), b"".join(b"x" * length + b"\n" for length in lengths), cuts)
    assert [None if isinstance(line, Oversize) else len(line) for line in lines] == [
        n if n <= 20 else None for n in lengths
    ]


@given(st.sampled_from([b"\n", b"\r\n", b"\r"]), st.lists(st.integers(0)))
def test_events_do_not_depend_on_line_ends_or_cuts(line_end, cuts):
    stream = (
        b": hi\n\nid: 1\ndata:\n\ndata: a\ndata:b\n\nevent: other\ndata: c\n\ndata: %b\n\ndata: d\n\nid: 2\n"
        % (b"x" * 99)
    )
    events = Events(20)
    found = fed(events, stream.replace(b"\n", line_end), cuts)
    assert [name for name, _ in found] == [b"message", b"other", b"message", b"message"]
    assert [None if isinstance(data, Oversize) else data for _, data in found] == [b"a\nb", b"c", None, b"d"]
    assert events.last_id == "1"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('{"jsonrpc":"2.0","id":7,"method":"m","params":{"id":1,"x":"FILL"}}', (7, False)),
        ('{"method":"m","params":{"id":1,"x":"FILL"},"jsonrpc":"2.0","id":"a\\"b"}', ('a"b', False)),
        ('{"result": {"x": "FILL", "id": 1}, "id": 7}\r', (7, True)),
        ('{"method":"m","params":{"x":"FILL","id":1}}', (None, False)),
    ],
)
def test_an_oversize_message_is_identified_by_its_ends(line, expected):
    [oversize] = fed(Lines(100), line.replace("FILL", "x" * 50_000).encode() + b"\n", range(0, 50_000, 777))
    assert identify(oversize.edges) == expected


@given(st.text() | st.just("=?base64?literal?="))
def test_any_text_can_be_a_header_value(text):
    value = encode_value(text)
    assert value.isascii()
    assert value.isprintable()
    assert decode_value(value.strip()) == text
