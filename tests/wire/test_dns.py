"""DNS messages, whole and broken."""

import struct

from hypothesis import given
from hypothesis import strategies as st

from interlock.wire.dns import read_answer, read_queries
from tests.sensor.sender import query


def test_an_answer_is_followed_through_its_alias():
    question = query(b"Www", b"example", b"org")[12:]
    alias = b"\xc0\x0c" + struct.pack("!HHIH", 5, 1, 60, 6) + b"\3cdn\xc0\x10"
    address = b"\3cdn\xc0\x10" + struct.pack("!HHIH", 28, 1, 60, 16) + bytes(15) + b"\1"
    message = struct.pack("!6H", 7, 0x8180, 1, 2, 0, 0) + question + alias + address
    assert read_answer(message) == ("www.example.org", ("::1",))
    assert [read_answer(message[:size]) for size in range(len(message))] == [None] * len(message)


def test_a_name_too_long_for_any_resolver_is_still_read():
    labels = (b"a" * 63,) * 8
    assert read_queries(query(*labels), stream=False) == [labels]


@given(st.sampled_from([1, 5, 16, 28, 41, 46, 65, 250]), st.sampled_from([1, 3, 255]), st.binary(max_size=24))
def test_only_an_address_record_gives_an_address(kind, group, data):
    record = b"\xc0\x0c" + struct.pack("!HHIH", kind, group, 60, len(data)) + data
    message = struct.pack("!6H", 7, 0x8180, 1, 1, 0, 0) + query(b"a", b"example")[12:] + record
    assert bool(read_answer(message)) == ((kind, group, len(data)) in ((1, 1, 4), (28, 1, 16)))
