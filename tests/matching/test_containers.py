import base64
import gzip
import io
import random
import tarfile
import zipfile
import zlib

import pytest

from interlock.matching.budget import MAX_CONTAINER_DEPTH, MIB, Budget
from interlock.matching.containers import UnpackedFile, read_container, unpack
from interlock.matching.disguises import CONTAINERS
from interlock.model.policy import Secrets
from interlock.policy.catalog import load_catalog
from interlock.taint.extractor import Extractor
from interlock.taint.source import Source
from tests.support.disguises import disguise, holding, prose, token

KEY = token(1)
TEXT = prose(random.Random(1), 3000).encode()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def parts_of(data):
    parts = []
    unpack(data, Budget(), parts.append)
    return parts


def content_of(container, data, budget):
    slices = []
    read_container(container, memoryview(data), budget, lambda _, content, more: slices.append(content))
    return b"".join(slices)


@pytest.mark.parametrize(
    "method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
def test_zip_members_come_with_their_names(method):
    parts = parts_of(zipped({"a.txt": TEXT, "b/.env.gz": gzip.compress(b"inner")}, method))
    assert parts == [
        UnpackedFile(("zip",), "a.txt", TEXT),
        UnpackedFile(("zip", "gzip"), "b/.env.gz", b"inner"),
    ]


@pytest.mark.parametrize("layout", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_tar_names(layout):
    file, member = io.BytesIO(), tarfile.TarInfo("folder/" * 20 + ".env")
    member.size = len(TEXT)
    with tarfile.open(fileobj=file, mode="w:gz", format=layout) as archive:
        archive.addfile(member, io.BytesIO(TEXT))
    assert parts_of(file.getvalue()) == [UnpackedFile(("gzip", "tar"), member.name, TEXT)]


@pytest.mark.parametrize("name", CONTAINERS)
def test_trailing_bytes_and_damage(name):
    packed, rng = CONTAINERS[name](TEXT), random.Random(name)
    assert content_of(name, packed + b"\xff" * 40, Budget()) == TEXT
    for _ in range(30):
        damaged, budget = bytearray(packed[: rng.randrange(1, len(packed))]), Budget(100_000)
        damaged[rng.randrange(len(damaged))] ^= 1 << rng.randrange(8)
        assert len(content_of(name, damaged, budget)) <= 100_000


def test_a_wrong_checksum_or_joined_streams_hide_nothing():
    wrong = gzip.compress(KEY.encode())[:-8] + bytes(8)
    for blob in (wrong, b"".join(gzip.compress(one.encode()) for one in KEY)):
        assert holding(KEY).scan(base64.b64encode(blob).decode()).hits


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_stops_at_the_cap(name):
    budget = Budget(max_bytes=1 << 20)
    assert len(content_of(name, CONTAINERS[name](bytes(3 << 20)), budget)) <= 1 << 20
    assert budget.exceeded == ["compressed data unpacks to more than 1 MiB"]


@pytest.mark.parametrize("name", ["gzip", "zstd"])
def test_a_bomb_is_unchecked_and_the_raw_bytes_are_still_searched(name):
    bomb = base64.b64encode(CONTAINERS[name](bytes(8 << 20)) * 40).decode()
    scan = holding(KEY).scan([bomb, KEY])
    assert "unpacks to more than" in scan.unchecked[0]
    assert scan.hits


def seven_zip():
    start = bytes(range(20))
    return b"7z\xbc\xaf\x27\x1c\0\4" + zlib.crc32(start).to_bytes(4, "little") + start + bytes(range(99))


RAR4 = bytes.fromhex("526172211a0700cf907300000d00000000000000") + bytes(range(99))
RAR5 = bytes.fromhex("526172211a0701003392b5e50a01050600050101808000") + bytes(range(99))


def test_what_is_too_deep_encrypted_or_of_a_format_that_is_not_opened_is_unchecked():
    locked = bytearray(zipped({"a": KEY}))
    locked[6] |= 1
    too_deep = ["gzip", "bzip2"] * (MAX_CONTAINER_DEPTH // 2 + 1)
    for blob, cap in (
        (base64.b64decode(disguise(KEY * 9, *too_deep, "base64")), "nested"),
        (bytes(locked), "encrypted"),
        (seven_zip(), "7z"),
        (zipped({"a.rar": RAR4}), "RAR"),
        (RAR5, "RAR"),
    ):
        for scan in (holding(KEY).scan(base64.b64encode(blob).decode()), holding(KEY).scan("", [blob])):
            assert not scan.hits
            assert cap in " ".join(scan.unchecked)
        budget = Budget()
        unpack(blob, budget, lambda _: None)
        assert cap in " ".join(budget.exceeded)


def test_a_result_that_cannot_be_opened_is_no_cap_and_its_neighbours_are_still_read():
    locked = bytearray(zipped({"a": TEXT}))
    locked[6] |= 1
    for blob in (bytes(locked), seven_zip(), RAR4, RAR5):
        packed = zipped({"archive": blob, ".env": f"API_KEY={KEY}"})
        for content, values in ((blob, []), (packed, [KEY.encode()])):
            extraction = Extractor(load_catalog(), Secrets()).extract_bytes(content, Source())
            assert ([secret.value for secret in extraction.secrets], extraction.unchecked) == (values, ())


def test_too_many_parts_are_unchecked():
    budget = Budget(max_parts=9)
    content_of("zip", zipped({str(number): b"" for number in range(10)}), budget)
    assert budget.exceeded == ["archives hold more than 9 parts"]


def test_a_program_that_knows_these_formats_is_none_of_them():
    rng = random.Random(0)
    magics = [b"PK\3\4", b"PK\3\4\0\0\1\0\0\0", b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\7\0", b"Rar!\x1a\7\1\0"]
    program = b"".join(magic + bytes(rng.choices(range(12), k=60)) for magic in magics * 100)
    assert not holding(KEY).scan("", [program]).unchecked


@pytest.mark.parametrize("name", ["gzip", "zstd", "lz4"])
def test_a_long_stream_that_is_damaged_late_gives_each_byte_once(name):
    text = b"".join(b"%d\n" % number for number in range(1_200_000))
    packed = CONTAINERS[name](text)
    content = content_of(name, packed[:-2000] + b"\xff" * 2000, Budget())
    assert content[: 7 * MIB] == text[: 7 * MIB]


def test_files_are_searched_as_parts_of_a_message():
    matcher = holding(KEY)
    assert not matcher.scan("an upload", [TEXT, zipped({"a": TEXT})]).hits
    assert matcher.scan("an upload", [TEXT, zipped({"a": KEY})]).hits[0].chain == ("zip",)
    assert matcher.scan("an upload", [KEY.encode()]).hits[0].chain == ("literal",)
