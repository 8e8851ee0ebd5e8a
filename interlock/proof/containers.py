"""Archives and compressed streams, unpacked under a budget."""

import io
import zipfile
import zlib

from msgspec import Struct

from interlock.proof.budget import MAX_CONTAINER_DEPTH, Budget


class Part(Struct, frozen=True):
    chain: tuple[str, ...]
    name: str
    content: bytes


def unpack(data: bytes, budget: Budget, depth: int = MAX_CONTAINER_DEPTH) -> list[Part]:
    try:
        if data.startswith(b"\x1f\x8b"):
            return [
                Part(
                    ("gzip",),
                    "",
                    budget.take_bytes(zlib.decompressobj(31).decompress(data, budget.bytes_left + 1)),
                )
            ]
        if data.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            return [
                Part(("zip",), name, budget.take_bytes(archive.open(name).read(budget.bytes_left + 1)))
                for name in archive.namelist()
            ]
    except (zlib.error, zipfile.BadZipFile):
        pass
    return []
