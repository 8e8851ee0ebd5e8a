"""The reader of watched HTTP, with h11 as the sender."""

import h11
from hypothesis import given
from hypothesis import strategies as st

from interlock.wire.http import REQUEST_LINE, Bodies, Head, HttpReader, TokenKind, opening_request


def request(chunks, *, chunked, headers=()):
    size = str(sum(map(len, chunks)))
    framing = ("Transfer-Encoding", "chunked") if chunked else ("Content-Length", size)
    head = h11.Request(method="POST", target="/a", headers=[("Host", "a.example"), framing, *headers])
    events = [head, *(h11.Data(data=chunk) for chunk in chunks), h11.EndOfMessage()]
    return b"".join(map(h11.Connection(h11.CLIENT).send, events))


def fed(reader, data, size):
    return [token for at in range(0, len(data), size) for token in reader.feed(data[at : at + size])]


@given(
    st.lists(st.tuples(st.lists(st.binary(min_size=1), max_size=3), st.booleans()), max_size=3),
    st.integers(1, 200),
)
def test_bodies_come_out_as_sent_wherever_the_stream_is_cut(messages, size):
    stream = b"".join(request(chunks, chunked=chunked) for chunks, chunked in messages)
    bodies = []
    for token in fed(HttpReader(REQUEST_LINE), stream, size):
        if isinstance(token, Head):
            bodies.append(b"")
        else:
            assert token[0] in (TokenKind.BODY, TokenKind.END)
            bodies[-1] += token[1]
    assert bodies == [b"".join(chunks) for chunks, _ in messages]


@given(st.integers(1, 400))
def test_only_chunked_and_compressed_bodies_are_handed_over_even_after_noise(size):
    reader = Bodies()
    assert reader.feed(b"\0not http") == []
    stream = (
        request([b"plain"], chunked=False)
        + b"HTTP/1.1 204 No Content\r\n\r\n"
        + request([b"one", b"two"], chunked=True)
        + request([b"packed"], chunked=False, headers=[("Content-Encoding", "gzip, BR")])
    )
    pieces = fed(reader, stream, size)
    assert [coding for coding, _ in pieces if coding is not None] == ["", "br"]
    assert b"".join(piece for _, piece in pieces) == b"onetwopacked"


def test_an_unfinished_head_gives_only_its_whole_lines():
    data = request([b"Host: body.example\r\n"], chunked=False)
    heads = filter(None, (opening_request(data[:size]) for size in range(len(data) + 1)))
    assert {head.headers.get("host") for head in heads} == {None, "a.example"}
    values = {name: data[start:end] for name, (start, end) in opening_request(data).value_spans()}
    assert values == {"Host": b" a.example", "Content-Length": b" 20"}
