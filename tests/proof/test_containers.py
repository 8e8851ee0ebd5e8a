import base64
import gzip
import io
import random
import tarfile
import zipfile

import pytest

from interlock.proof.budget import Budget
from interlock.proof.containers import Part, open_container, unpack
from interlock.proof.disguises import CONTAINERS
from tests.support.disguises import disguise, holding, prose, token

KEY = token(1)
TEXT = prose(random.Random(1), 3000).encode()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    "method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
def test_zip_members_come_with_their_names(method):
    parts = unpack(zipped({"a.txt": TEXT, "b/.env.gz": gzip.compress(b"inner")}, method), Budget())
    assert parts == [Part(("zip",), "a.txt", TEXT), Part(("zip", "gzip"), "b/.env.gz", b"inner")]


@pytest.mark.parametrize("layout", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_tar_names(layout):
    file, member = io.BytesIO(), tarfile.TarInfo("folder/" * 20 + ".env")
    member.size = len(TEXT)
    with tarfile.open(fileobj=file, mode="w:gz", format=layout) as archive:
        archive.addfile(member, io.BytesIO(TEXT))
    assert unpack(file.getvalue(), Budget()) == [Part(("gzip", "tar"), member.name, TEXT)]


@pytest.mark.parametrize("name", CONTAINERS)
def test_trailing_bytes_and_damage(name):
    packed, rng = CONTAINERS[name](TEXT), random.Random(name)
    assert open_container(name, memoryview(packed + b"\xff" * 40), Budget())[0][0][1] == TEXT
    for _ in range(30):
        damaged, budget = bytearray(packed[: rng.randrange(1, len(packed))]), Budget(100_000)
        damaged[rng.randrange(len(damaged))] ^= 1 << rng.randrange(8)
        assert (
            sum(len(content) for _, content in open_container(name, memoryview(damaged), budget)[0])
            <= 100_000
        )


def test_a_wrong_checksum_or_joined_streams_hide_nothing():
    wrong = gzip.compress(KEY.encode())[:-8] + bytes(8)
    for blob in (wrong, b"".join(gzip.compress(one.encode()) for one in KEY)):
        assert holding(KEY).scan(base64.b64encode(blob).decode()).hits


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_stops_at_the_cap(name):
    budget = Budget(max_bytes=1 << 20)
    members, _ = open_container(name, memoryview(CONTAINERS[name](bytes(3 << 20))), budget)
    assert sum(len(content) for _, content in members) <= 1 << 20
    assert budget.exceeded == ["compressed data unpacks to more than 1 MiB"]


@pytest.mark.parametrize("name", ["gzip", "zstd"])
def test_a_bomb_is_unchecked_and_the_raw_bytes_are_still_searched(name):
    bomb = base64.b64encode(CONTAINERS[name](bytes(70 << 20))).decode()
    scan = holding(KEY).scan([bomb, KEY])
    assert "unpacks to more than" in scan.unchecked[0]
    assert scan.hits


def test_too_many_parts_too_deep_and_encrypted_are_unchecked():
    locked = bytearray(zipped({"a": KEY}))
    locked[6] |= 1
    for blob, cap in (
        (zipped({str(n): b"" for n in range(10_001)}), "parts"),
        (base64.b64decode(disguise(KEY * 9, *["gzip", "bzip2"] * 3, "base64")), "nested"),
        (locked, "encrypted"),
    ):
        scan = holding(KEY).scan(base64.b64encode(blob).decode())
        assert not scan.hits
        assert cap in " ".join(scan.unchecked)


def test_files_are_searched_as_parts_of_a_message():
    matcher = holding(KEY)
    assert not matcher.scan("an upload", [TEXT, zipped({"a": TEXT})]).hits
    assert matcher.scan("an upload", [TEXT, zipped({"a": KEY})]).hits[0].chain == ("zip",)
    assert matcher.scan("an upload", [KEY.encode()]).hits[0].chain == ("literal",)
