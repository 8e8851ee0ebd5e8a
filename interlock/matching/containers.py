"""Archives and compressed streams, unpacked under a budget."""

from collections.abc import Callable

from msgspec import Struct

from interlock.matching.archives import Deliver, note_unopened, read_tar, read_zip
from interlock.matching.budget import MAX_CONTAINER_DEPTH, MAX_IN_MEMORY, TOO_DEEP, TOO_LARGE_AT_ONCE, Budget
from interlock.matching.inflate import SLICE, inflate, inflate_lz4_block
from interlock.matching.magic import UNOPENED, container_of, starts_as

OVERLAP = 64 * 1024
"""What one slice of a long file shares with the next."""
MIN_UNFINISHED = 16
CHANCE_DISCOUNT = 64
_LONGEST_HEADER = 32
_HEADLESS = frozenset({"zlib", "deflate", "brotli", "lz4_block"})


class Part(Struct, frozen=True):
    chain: tuple[str, ...]
    """The containers round it, outermost first."""
    name: str
    """Its path in the innermost archive, or ""."""
    content: bytes


def unpack(data: bytes, budget: Budget, take: Callable[[Part], None], chain: tuple[str, ...] = ()) -> bool:
    """Hands over the innermost files of `data`, and says whether it has any.

    A long file comes as several parts, which overlap. Each starts with its first line, as a table's header.
    """
    container = container_of(data)
    if not container:
        return False
    files = _Files((*chain, container), budget, take)
    read_container(container, memoryview(data), budget, files.add)
    return files.any


class _Files:
    def __init__(self, chain: tuple[str, ...], budget: Budget, take: Callable[[Part], None]) -> None:
        self._chain, self._budget, self._take = chain, budget, take
        self.any = False
        self._held = bytearray()
        self._first_line: bytes | None = None
        """Known once a slice of the file has been handed over."""

    def add(self, name: str, content: bytes, more: bool) -> None:
        self.any |= bool(content)
        if content and len(self._chain) > MAX_CONTAINER_DEPTH:
            self._budget.note(TOO_DEEP)
        elif content and len(self._held) > MAX_IN_MEMORY:
            self._budget.note(TOO_LARGE_AT_ONCE)
        else:
            self._held += content
        if not more:
            self._finish(name)
        # A container is opened only once it is whole.
        elif len(self._held) >= SLICE and (
            self._first_line is not None or not container_of(self._held[:512])
        ):
            self._take(Part(self._chain, name, (self._first_line or b"") + self._held))
            if self._first_line is None:
                self._first_line = bytes(self._held[: self._held.find(b"\n", 0, OVERLAP) + 1])
            del self._held[: self._held.find(b"\n", -OVERLAP) + 1 or -OVERLAP]

    def _finish(self, name: str) -> None:
        def take(part: Part) -> None:
            self._take(Part(part.chain, part.name or name, part.content))

        content, is_whole = (self._first_line or b"") + self._held, self._first_line is None
        self._held, self._first_line = bytearray(), None
        if content and not (is_whole and unpack(content, self._budget, take, self._chain)):
            take(Part(self._chain, "", content))


def read_container(container: str, data: memoryview, budget: Budget, deliver: Deliver) -> int:
    """One layer. `data` starts where the container does, and anything may follow it. Gives the bytes read."""
    if container == "zip":
        return read_zip(data, budget, deliver)
    if container == "tar":
        return read_tar(data, budget, deliver)
    if container == UNOPENED:
        note_unopened(data, budget)
        return len(data) if len(data) < _LONGEST_HEADER else 0
    if container in _HEADLESS:
        return _read_headless(container, data, budget, deliver)
    at = 0
    while starts_as(container, data[at:]) and budget.take_part():  # streams may be joined end to end
        stream = inflate(container, data[at:], budget, lambda part: deliver("", part, True))
        at += stream.consumed
        if not stream.finished or not starts_as(container, data[at:]):
            deliver("", stream.content, False)
            return at
        deliver("", stream.content, True)
    deliver("", b"", False)
    return at


def _read_headless(container: str, data: memoryview, budget: Budget, deliver: Deliver) -> int:
    """With no magic number, a stream must end properly or give text: noise often decodes for a while."""
    trial = Budget(min(budget.bytes_left, MAX_IN_MEMORY))
    block = inflate_lz4_block(data, trial) if container == "lz4_block" else inflate(container, data, trial)
    spent, head = trial.max_bytes - trial.bytes_left, block.content[:256]
    plausible = len(head) >= MIN_UNFINISHED and head.isascii() and len(block.content) < 16 * block.consumed
    cut_short = container == "zlib" and block.consumed == len(data)
    # Chance most often makes a stored block of noise. Its bytes have been searched where they stand.
    is_copy = container != "zlib" and len(head) == 256 and not head.isascii()
    is_copy = is_copy and block.content in bytes(data[: block.consumed])
    if (block.finished and not is_copy) or plausible or cut_short or trial.exceeded:
        budget.spend(spent + bool(trial.exceeded))
        if trial.exceeded and budget.bytes_left:
            budget.note(TOO_LARGE_AT_ONCE)
        deliver("", block.content, False)
        return block.consumed
    budget.spend(spent // CHANCE_DISCOUNT)
    return 0
