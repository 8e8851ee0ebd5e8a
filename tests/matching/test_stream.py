import base64
import random

import pytest

from interlock.matching.disguises import CONTAINERS, FORMS
from interlock.matching.stream import StreamScanner
from tests.support.disguises import holding, prose, token

KEY = token(1)
RNG = random.Random(1)
BODY = f"{prose(RNG, 3000)} {KEY} {prose(RNG, 50)}".encode()


def feed(data, size, matcher=None):
    stream = StreamScanner(matcher or holding(KEY))
    scans = [stream.scan(data[at : at + size]) for at in range(0, len(data), size)]
    assert not any(scan.unchecked for scan in scans)
    return [hit for scan in scans for hit in scan.hits]


def chunked(body, size):
    parts = [body[at : at + size] for at in range(0, len(body), size)]
    return b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in [*parts, b""])


@pytest.mark.parametrize("form", ["literal", "base64", "hex", "gzip", "gzip_base64", "zip", "utf16"])
@pytest.mark.parametrize("size", [1, 3, 50])
def test_a_secret_is_found_across_writes(form, size):
    assert feed(b"hello " + FORMS[form](KEY.encode()) + b" bye", size)


@pytest.mark.parametrize("form", ["gzip", "zlib", "zstd", "xz", "bzip2", "lz4", "zip", "gzip_base64"])
def test_a_long_container_is_followed_across_writes(form):
    assert feed(FORMS[form](BODY), 500)


@pytest.mark.parametrize(
    ("encoding", "form"),
    [
        (b"identity", "literal"),
        (b"gzip", "gzip"),
        (b"br", "brotli"),
        (b"deflate", "zlib"),
        (b"deflate", "deflate"),
    ],
)
@pytest.mark.parametrize("size", [37, 100_000])
def test_http_bodies(encoding, form, size):
    body, head = FORMS[form](BODY), b"POST /x HTTP/1.1\r\nContent-Encoding: %s\r\n" % encoding
    earlier = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + chunked(b"nothing here", 5)
    assert feed(earlier + head + b"Transfer-Encoding: chunked\r\n\r\n" + chunked(body, 5), size)
    assert feed(earlier + head + b"Content-Length: %d\r\n\r\n" % len(body) + body, size)


def test_a_compressed_stream_of_any_length_is_followed():
    noise = base64.b16encode(RNG.randbytes(1_500_000))
    assert feed(CONTAINERS["zstd"](noise + BODY), 65536)


def test_each_sending_is_reported_once():
    stream = StreamScanner(holding(KEY))
    writes = [KEY, " and some more", " text ", KEY]
    assert [len(stream.scan(write.encode()).hits) for write in writes] == [1, 0, 0, 1]


def test_pieces_add_up_over_sockets_unless_excused():
    for excused in (False, True):
        matcher = holding(KEY)
        StreamScanner(matcher).scan(f"a {KEY[:9]}".encode(), lambda _, answer=excused: answer)
        assert bool(StreamScanner(matcher).scan(f"GET /{KEY[20:29]} HTTP/1.1".encode()).hits) != excused


def test_text_that_mentions_an_archive_opens_none():
    assert not feed(b"7" * 300 + b"ustar  " + prose(RNG, 250_000).encode(), 65536)


def test_random_traffic_is_quiet():
    assert not feed(
        RNG.randbytes(8 << 20), 65536, holding(*[token(seed, 8 + seed % 30) for seed in range(1000)])
    )


@pytest.mark.parametrize("size", [1400, 65536])
@pytest.mark.parametrize(
    "forms", [["zip"], ["tar"], ["tar", "gzip"], ["gzip", "tar"], ["zip", "tar", "gzip"]]
)
def test_an_archive_of_any_length_is_followed(forms, size):
    data = random.Random(2).randbytes(1_500_000) + BODY
    for form in forms:
        data = CONTAINERS[form](data)
    assert feed(data, size)
