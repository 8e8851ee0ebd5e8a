"""The kernel's table of tainted windows, in memory that it shares with this process.

`KernelTaint` keeps it in step with one scope's secrets. `Unfinished` tells from the same windows whether a
stream stops in the middle of a secret, which its next bytes would settle.
"""

import asyncio
import mmap
import os
from collections.abc import Awaitable, Callable, Hashable, Sequence

from interlock.model.errors import InterlockError
from interlock.model.secret import Secret
from interlock.native import marks_of, put
from interlock.native.windows import (
    BUCKETS_BYTES,
    FILTER_BYTES,
    LONG,
    MIN_TELLING,
    SHORT,
    Span,
    encoded_forms,
)

MAX_BYTES_AT_ONCE = 16 * 1024
"""More than this is loaded on a worker thread, so that other sessions keep running."""
_SPANS_AT_A_TIME = 256
MAX_UNFINISHED_BYTES = 16 * 1024 * 1024
MAX_SECRETS = 100_000


def _put_all(spans: list[Span], filter_: memoryview, buckets: memoryview) -> bool:
    parts = (spans[start : start + _SPANS_AT_A_TIME] for start in range(0, len(spans), _SPANS_AT_A_TIME))
    return not sum(put(marks_of(part), filter_, buckets, buckets) for part in parts)


class KernelTable:
    """One for all of a loader's scopes: another scope's window only delays a packet."""

    def __init__(self, fetch: Callable[[], Awaitable[list[int]]]) -> None:
        """`fetch` gives the descriptors of the filter and the buckets, once the first secret needs them."""
        self._fetch = fetch
        self._memory: tuple[memoryview, memoryview] | None = None
        self._owned: dict[Hashable, list[Span]] = {}
        self._has_abandoned = False
        self._writing = asyncio.Lock()

    def enrol(self, owner: Hashable, spans: list[Span]) -> None:
        """Whatever this list comes to hold is kept when room is made."""
        self._owned[owner] = spans

    def add_at_once(self, spans: list[Span]) -> bool | None:
        """Whether they all fit. None if it cannot be done without waiting, which `add` does."""
        if not self._memory or self._writing.locked():
            return None
        if sum([end - start for _, start, end, _ in spans]) > MAX_BYTES_AT_ONCE:
            return None
        filter_, buckets = self._memory
        left_out = put(marks_of(spans), filter_, buckets, buckets)
        return None if left_out and self._has_abandoned else not left_out

    async def add(self, spans: list[Span]) -> bool:
        """Returns whether they all fit. Raises InterlockError."""
        # Shielded: a caller that gives up must not let in a second writer while a thread is at work.
        return await asyncio.shield(self._add_in_turn(spans))

    def abandon(self, owner: Hashable) -> None:
        """Its windows stay until their room is needed, and guard what its sockets have yet to send."""
        if self._owned.pop(owner, None):
            self._has_abandoned = True

    async def _add_in_turn(self, spans: list[Span]) -> bool:
        async with self._writing:
            filter_, buckets = self._memory = self._memory or await self._map()
            fits = await asyncio.to_thread(_put_all, spans, filter_, buckets)
            if fits or not self._has_abandoned:
                return fits
            kept, self._has_abandoned = [span for owned in self._owned.values() for span in owned], False
            return await asyncio.to_thread(_keep_only, kept, filter_, buckets)

    async def _map(self) -> tuple[memoryview, memoryview]:
        descriptors: list[int] = []
        try:
            filter_, buckets = descriptors = await self._fetch()
            return memoryview(mmap.mmap(filter_, FILTER_BYTES)), memoryview(mmap.mmap(buckets, BUCKETS_BYTES))
        except OSError as error:
            raise InterlockError(
                f"The kernel's table of secrets cannot be mapped ({error.strerror})."
            ) from None
        finally:
            for descriptor in descriptors:
                os.close(descriptor)


def _keep_only(spans: list[Span], filter_: memoryview, buckets: memoryview) -> bool:
    """What is kept stays in its slot throughout, because the kernel goes on reading."""
    fewer_words, fewer_buckets = memoryview(bytearray(FILTER_BYTES)), memoryview(bytearray(BUCKETS_BYTES))
    missing = [span for span in spans if put(marks_of([span]), fewer_words, fewer_buckets, buckets)]
    filter_[:], buckets[:] = fewer_words, fewer_buckets
    return _put_all(missing, filter_, buckets)


class Unfinished:
    def __init__(self) -> None:
        self._waiting: list[Secret] = []
        self._texts = bytearray()

    def add(self, secret: Secret) -> None:
        if not secret.whole_text:
            self._waiting.append(secret)

    def __contains__(self, stream: bytes) -> bool:
        while self._waiting and len(self._texts) < MAX_UNFINISHED_BYTES:
            secret = self._waiting.pop()
            for start, end in secret.spans:
                forms = (form.text for form in encoded_forms(secret.value[start : end - 1]))
                self._texts += b"\0".join(
                    (secret.value[max(0, start + MIN_TELLING - LONG) : end - 1], *forms, b"")
                )
        return len(stream) >= SHORT and stream[-LONG:] in self._texts


class KernelTaint:
    def __init__(self) -> None:
        self.unfinished = Unfinished()
        self.hosts: set[str] = set()
        """The services that the secrets are for."""
        self.is_full = False
        """Some window has been left out."""
        self._known: set[tuple[bytes, bool]] = set()
        self._spans: list[Span] = []
        self._loaded = 0
        self._table: KernelTable | None = None

    def __bool__(self) -> bool:
        return bool(self._known)

    def add(self, secrets: Sequence[Secret]) -> None:
        for secret in secrets:
            value, whole_text = key = secret.value, secret.whole_text
            if key in self._known:
                continue
            if len(self._known) >= MAX_SECRETS:
                self.is_full = True
                return
            self._known.add(key)
            for start, end in secret.spans:
                self._spans.append((value, start, end, whole_text))
            self.unfinished.add(secret)
            self.hosts.update(secret.hosts)

    def load_at_once(self, table: KernelTable) -> bool:
        """Returns whether that could be done. If not, `load` has to."""
        fits = table.add_at_once(self._spans[self._loaded :]) if table is self._table else None
        if fits is None:
            return False
        self._loaded = len(self._spans)
        self.is_full |= not fits
        return True

    async def load(self, table: KernelTable) -> None:
        """Raises InterlockError."""
        if table is not self._table:
            self._table, self._loaded = table, 0
            table.enrol(self, self._spans)
        # Even secrets that give no window need the scan to be there.
        if self and not self.load_at_once(table):
            loaded = len(self._spans)
            fits = await table.add(self._spans[self._loaded :])
            self._loaded = loaded
            self.is_full |= not fits

    def withdraw(self) -> None:
        if self._table:
            self._table.abandon(self)
