"""Archives and compressed streams, unpacked under a budget."""

from msgspec import Struct

from interlock.proof.archives import Members, read_tar, read_zip
from interlock.proof.budget import MAX_CONTAINER_DEPTH, TOO_DEEP, Budget
from interlock.proof.inflate import inflate, inflate_lz4_block
from interlock.proof.magic import container_of, starts_as

MIN_UNFINISHED = 16
CHANCE_DISCOUNT = 64
_HEADLESS = frozenset({"zlib", "deflate", "brotli", "lz4_block"})


class Part(Struct, frozen=True):
    chain: tuple[str, ...]
    """The containers round it, outermost first."""
    name: str
    """Its path in the innermost archive, or ""."""
    content: bytes


def unpack(data: bytes, budget: Budget, depth: int = MAX_CONTAINER_DEPTH) -> list[Part]:
    """The innermost files of `data`; none if it is no container."""
    container = container_of(data)
    members = open_container(container, memoryview(data), budget)[0] if container else []
    if members and depth <= 0:
        budget.note(TOO_DEEP)
        return []
    parts = []
    for name, content in members:
        for inner in unpack(content, budget, depth - 1) or [Part((), "", content)]:
            parts.append(Part((container, *inner.chain), inner.name or name, inner.content))
    return parts


def open_container(container: str, data: memoryview, budget: Budget) -> Members:
    """One layer. `data` starts where the container does, and anything may follow it."""
    if container == "zip":
        return read_zip(data, budget)
    if container == "tar":
        return read_tar(data, budget)
    if container in _HEADLESS:
        return _open_headless(container, data, budget)
    contents, at = [], 0
    while starts_as(container, data[at:]) and budget.take_part():  # streams may be joined end to end
        stream = inflate(container, data[at:], budget)
        contents.append(stream.content)
        at += stream.consumed
        if not stream.finished:
            break
    return [("", b"".join(contents))] if any(contents) else [], at


def _open_headless(container: str, data: memoryview, budget: Budget) -> Members:
    """With no magic number, a stream must end properly or give text: noise often decodes for a while."""
    trial = Budget(budget.bytes_left)
    block = inflate_lz4_block(data, trial) if container == "lz4_block" else inflate(container, data, trial)
    spent, head = trial.max_bytes - trial.bytes_left, block.content[:256]
    plausible = len(head) >= MIN_UNFINISHED and head.isascii() and len(block.content) < 16 * block.consumed
    cut_short = container == "zlib" and block.consumed == len(data)
    if block.finished or plausible or cut_short or trial.exceeded:
        budget.spend(spent + bool(trial.exceeded))
        return [("", block.content)] if block.content else [], block.consumed
    budget.spend(spent // CHANCE_DISCOUNT)
    return [], 0
