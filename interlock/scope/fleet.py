"""A scope whose members are on several machines, and whose store may lose what it was given.

The store puts records in order and hands them round, but it is not trusted to keep them:

- Every member copies all of the fleet's taint, still sealed, into memory and into its own folder.
- A message that brings taint is held until every live member has its copy.
- When the store begins a new epoch, members put back what it lacks, and nobody judges until that has settled.

So taint is safe while the store or any one copy survives. The copies are sets that only grow or expire, which
is why they can be merged in any order. To remove entries early, a member adds a tombstone that names them.

Recent calls and results are far larger and worth far less. They are only in the store.
"""

import asyncio
import contextlib
import hashlib
import heapq
import hmac
import os
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.operations import Scope
from interlock.model.shared import RECENT_SECONDS
from interlock.policy.environment import expand_credential
from interlock.scope.journal import KEPT, LABEL, RecordKind, shared_key
from interlock.scope.place import FLEET_COPY
from interlock.scope.remote import BATCH_BYTES, Answer, Ask, RecentStream, Remote, Reply, Request, StoreError
from interlock.scope.store import GROWTH_BYTES, DamagedError, Epoch, FileStore

HEARTBEAT_SECONDS = 0.25
REMARK_SECONDS = 3600.0
"""How long /healthz goes on saying that the store was restored."""
MAX_DELETIONS = 4096
"""In one exchange."""
_FIRST_POLL_SECONDS, _LAST_POLL_SECONDS = 0.001, 0.02
_MIN_TOMBSTONE_SECONDS = _MIN_CLOCK_ERROR = 60.0
_REMOVED, _FORGOTTEN = 254, 255
"""The kinds of tombstone. The second also makes every member forget what it holds."""
_ID_BYTES, _OWNER_BYTES = 16, 32
_RECORD_AT = _ID_BYTES + _OWNER_BYTES
"""An entry is its id, its owner and a record. The id is a keyed hash of the rest, and so vouches for it."""
_NOBODY = "0" * _OWNER_BYTES
_SETTLING = "was wiped or restarted, and the replicas are putting back what they hold"


def _owner(entry: bytes) -> str:
    return entry[_ID_BYTES:_RECORD_AT].decode()


def _expiry(entry: bytes) -> float:
    _, _, written, lifetime = LABEL.unpack_from(entry, _RECORD_AT)
    return float(written + lifetime)


def _milliseconds_left(entry: bytes) -> int:
    return max(1, int((_expiry(entry) - time.time()) * 1000))


def _buried_by(entry: bytes) -> list[bytes]:
    if entry[_RECORD_AT] < _REMOVED:
        return []
    return [entry[at : at + _ID_BYTES] for at in range(_RECORD_AT + LABEL.size, len(entry), _ID_BYTES)]


class _Copy:
    """This process's copy of the fleet's taint, and which of it the store has."""

    def __init__(self, key: bytes, file: FileStore, tell: Callable[[Notice], None]) -> None:
        self.entries: dict[bytes, bytes] = {}
        self.by_owner: dict[str, dict[bytes, None]] = {}
        self.unstored: dict[bytes, None] = {}
        self.spent: list[str] = []
        """The store's ids for what it should delete."""
        self._stored: dict[bytes, str] = {}
        self._buried: set[bytes] = set()
        self._expiries: list[tuple[float, bytes]] = []
        self._key, self._file, self._tell = key, file, tell
        self._unsaved: dict[bytes, None] = {}
        self._dropped = 0
        self._cannot_save = False

    def entry(self, owner: str, record: bytes) -> bytes:
        return self._id(owner.encode() + record) + owner.encode() + record

    def tombstone(self, kind: int, ids: Collection[bytes]) -> bytes:
        now = time.time()
        lifetime = max([_MIN_TOMBSTONE_SECONDS, *(_expiry(self.entries[each]) - now for each in ids)])
        return self.entry(_NOBODY, LABEL.pack(kind, os.urandom(8), now, lifetime) + b"".join(ids))

    def is_genuine(self, entry: bytes) -> bool:
        return hmac.compare_digest(entry[:_ID_BYTES], self._id(entry[_ID_BYTES:]))

    def add(self, entry: bytes, stored_as: str = "") -> bool:
        """Whether it is new."""
        entry_id = entry[:_ID_BYTES]
        is_live = entry_id not in self._buried and _expiry(entry) > time.time()
        if stored_as and (not is_live or self._stored.setdefault(entry_id, stored_as) != stored_as):
            self.spent.append(stored_as)
        if stored_as:
            self.unstored.pop(entry_id, None)
        if not is_live or entry_id in self.entries:
            return False
        self.entries[entry_id] = entry
        self.by_owner.setdefault(_owner(entry), {})[entry_id] = self._unsaved[entry_id] = None
        if not stored_as:
            self.unstored[entry_id] = None
        heapq.heappush(self._expiries, (_expiry(entry), entry_id))
        for buried in _buried_by(entry):
            self._buried.add(buried)
            self._drop(buried)
        return True

    def begin_epoch(self) -> None:
        self._stored, self.spent, self.unstored = {}, [], dict.fromkeys(self.entries)

    def expire(self) -> None:
        now = time.time()
        while self._expiries and self._expiries[0][0] <= now:
            self._drop(heapq.heappop(self._expiries)[1])

    def load(self) -> None:
        with self._trying_the_file():
            saved = self._file.read()
            for entry in filter(self.is_genuine, saved):
                self.add(entry)
            self._unsaved, self._dropped = {}, len(saved) - len(self.entries)

    def save(self) -> None:
        is_untidy = self._dropped > len(self.entries) // 4
        if not (self._unsaved or is_untidy):
            return
        with self._trying_the_file():
            # Other members on this machine save the same entries.
            for entry in self._file.read():
                self._unsaved.pop(entry[:_ID_BYTES], None)
            self._file.append([self.entries[entry_id] for entry_id in self._unsaved])
            self._unsaved = {}
            if is_untidy:
                self._dropped, now = 0, time.time()
                saved = self._file.records().items()
                self._file.remove(
                    {n for n, entry in saved if entry[:_ID_BYTES] in self._buried or _expiry(entry) <= now}
                )

    def close(self) -> None:
        self._file.close()

    def _id(self, data: bytes) -> bytes:
        return hashlib.blake2b(data, key=self._key, person=b"entry", digest_size=_ID_BYTES).digest()

    def _drop(self, entry_id: bytes) -> None:
        if (entry := self.entries.pop(entry_id, None)) is None:
            return
        self._dropped += 1
        self._buried.difference_update(_buried_by(entry))
        owned = self.by_owner[_owner(entry)]
        for each in (owned, self.unstored, self._unsaved):
            each.pop(entry_id, None)
        if not owned:
            del self.by_owner[_owner(entry)]
        if stored_as := self._stored.pop(entry_id, ""):
            self.spent.append(stored_as)

    @contextlib.contextmanager
    def _trying_the_file(self) -> Iterator[None]:
        """It is only a spare, so its failure stops nothing."""
        try:
            try:
                yield
                self._cannot_save = False
            except DamagedError:
                self._file.forget()
                self._unsaved = dict.fromkeys(self.entries)
        except (OSError, InterlockError) as error:
            if not self._cannot_save:
                cause = error.strerror if isinstance(error, OSError) else error.cause.rstrip(".")
                self._tell(Notice("store", f"This replica cannot save its copy of the taint: {cause}."))
            self._cannot_save = True


class _Waiter(NamedTuple):
    view: "FleetStore"
    records: Sequence[bytes]
    if_current: bool
    done: "asyncio.Future[bool]"


class Fleet:
    """This process's link to the store, which all its sessions share: their requests travel together."""

    def __init__(self, scope: Scope, folder: Path, tell: Callable[[Notice], None]) -> None:
        url = expand_credential(scope.store, os.environ, "scope.store")
        self.key = key = shared_key(scope, "scope")
        self.ttl = scope.taint_ttl
        self.trouble: StoreError | None = StoreError("has not answered yet")
        self.on_recovery: Callable[[], None] = lambda: None
        self.remote = Remote(url, folder.name)
        self._key_id = hashlib.blake2b(key=key, person=b"key id", digest_size=8).hexdigest()
        self.copy = _Copy(key, FileStore(folder / f"{FLEET_COPY}{self._key_id}", ""), tell)
        self.views: dict[str, list[FleetStore]] = {}
        self._tell = tell
        self._member = f"member:{os.urandom(8).hex()}"
        self._epoch, self._cursor, self._seen = "", "0", 0
        self._damaged: list[str] = []
        self._waiters: list[_Waiter] = []
        self._uncopied: list[tuple[int, asyncio.Future[bool]]] = []
        """Writes that wait until the others have copied so many entries."""
        self._poll = _FIRST_POLL_SECONDS
        self._wanted, self._exchanged, self._started = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []
        self._remark, self._remark_ends = "", 0.0

    async def start(self) -> StoreError | None:
        """Waits until the store can be used or has failed. Only the first call gives that failure."""
        if is_first := not self._tasks:
            self.copy.load()
            self._tasks = [asyncio.create_task(self._run()), asyncio.create_task(self._watch())]
        await self._started.wait()
        return self.trouble if is_first else None

    def open(self, caller: str) -> "FleetStore":
        owner = hashlib.blake2b(caller.encode(), key=self.key, person=b"owner", digest_size=_OWNER_BYTES // 2)
        return FleetStore(self, owner.hexdigest())

    def health(self) -> tuple[bool, str]:
        if trouble := self.trouble:
            return False, trouble.cause
        remarks = [self._remark] if time.monotonic() < self._remark_ends else []
        return True, "\n".join(remarks + [StoreError("is slow").cause] * self.remote.is_slow)

    async def request(self, view: "FleetStore", records: Sequence[bytes], if_current: bool) -> bool:
        if self.trouble:
            raise InterlockError(self.trouble.cause)
        done: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiters.append(_Waiter(view, records, if_current, done))
        self._wanted.set()
        return await done

    async def forget(self) -> None:
        """Every caller's taint, in every member. This must not be serving any session."""
        await self._stop()
        if self.trouble:
            raise InterlockError(self.trouble.cause, self.trouble.fix or "Try again when it is back.")
        await self.remote.delete_recent()
        taint = [each for each, entry in self.copy.entries.items() if _owner(entry) != _NOBODY]
        self.copy.add(self.copy.tombstone(_FORGOTTEN, taint))
        while self.copy.unstored or self.copy.spent:
            await self._exchange()

    async def close(self) -> None:
        await self._stop()
        self._refuse(StoreError("is no longer in use"))
        await self.remote.close(self._member)
        self.copy.close()

    async def _stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _run(self) -> None:
        while True:
            self._wanted.clear()
            try:
                has_more = await self._exchange()
            except Exception as error:
                has_more = False
                unforeseen = StoreError(f"could not be used ({type(error).__name__})")
                self._set_trouble(error if isinstance(error, StoreError) else unforeseen)
                self._started.set()
            self._exchanged.set()
            if has_more or self._waiters:
                continue
            self._poll = min(2 * self._poll, _LAST_POLL_SECONDS)
            pause = self._poll if self._uncopied else HEARTBEAT_SECONDS
            timer = asyncio.get_running_loop().call_later(pause, self._wanted.set)
            await self._wanted.wait()
            timer.cancel()

    async def _watch(self) -> None:
        """A writer is waiting for this member's copy, so news must not wait for the heartbeat."""
        while True:
            self._exchanged.clear()
            await self._exchanged.wait()
            with contextlib.suppress(StoreError):
                while not self.trouble:
                    cursor = self._cursor
                    await self.remote.wait_for_news(cursor)
                    if cursor == self._cursor:
                        self._wanted.set()
                        break

    async def _exchange(self) -> bool:
        """One round trip. Gives whether another is due at once."""
        copy = self.copy
        copy.expire()
        restored = list(_up_to_a_batch(map(copy.entries.__getitem__, copy.unstored)))
        requests = [Request(_owner(entry), [_milliseconds_left(entry)]) for entry in restored]
        entries, sent, size = restored[:], [], 0
        for waiter in self._waiters:
            if size >= BATCH_BYTES:
                break
            request, taint, recent = waiter.view.prepare(waiter.records, waiter.if_current)
            requests.append(request)
            sent.append((waiter, taint))
            entries += taint + recent
            size += sum(map(len, waiter.records))
        spent, counting = copy.spent[:MAX_DELETIONS], bool(self._uncopied or self.trouble)
        ask = Ask(
            key=self._key_id,
            member=self._member,
            ttl=int(self.ttl * 1000),
            next_epoch=os.urandom(8).hex(),
            epoch=self._epoch,
            cursor=self._cursor,
            seen=self._seen,
            spent=spent,
            damaged=self._damaged,
            restoring=bool(copy.unstored),
            counting=counting or any(taint for _, taint in sent),
            requests=requests,
        )
        reply = await self.remote.exchange(ask, entries)
        del copy.spent[: len(spent)]
        self._take_news(reply)
        for entry, answer in zip(restored, reply.answers, strict=False):
            copy.add(entry, answer.ids[0].decode())
        for (waiter, taint), answer in zip(sent, reply.answers[len(restored) :], strict=False):
            self._answer(waiter, taint, answer, reply.written)
        del self._waiters[: len(reply.answers[len(restored) :])]
        copy.save()
        return self._conclude(reply) or bool(reply.news or copy.unstored)

    def _take_news(self, reply: Reply) -> None:
        if (epoch := reply.epoch.decode()) != self._epoch:
            if self._epoch:
                self._set_trouble(StoreError(_SETTLING))
                when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
                self._remark = StoreError(f"was wiped or restarted at {when}, and has been restored").cause
                self._remark_ends = time.monotonic() + REMARK_SECONDS
            self._epoch, self._seen = epoch, 0
            self.copy.begin_epoch()
        self._cursor, self._damaged = reply.cursor.decode(), []
        for stored_as, entry in reply.news:
            if self.copy.is_genuine(entry):
                self._deliver(entry, stored_as.decode(), None)
            else:
                self._damaged.append(stored_as.decode())
        if self._damaged:
            self._set_trouble(StoreError("holds an entry that is damaged"))

    def _deliver(self, entry: bytes, stored_as: str, writer: "FleetStore | None") -> None:
        if not self.copy.add(entry, stored_as):
            return
        if entry[_RECORD_AT] == _FORGOTTEN:
            for views in self.views.values():
                for view in views:
                    view.start_again()
        for view in self.views.get(_owner(entry), ()):
            if view is not writer:
                view.receive(entry[_RECORD_AT:])

    def _answer(self, waiter: _Waiter, taint: list[bytes], answer: Answer, written: int) -> None:
        waiter.view.receive_recent(answer)
        for entry, stored_as in zip(taint, answer.ids, strict=False):
            self._deliver(entry, stored_as.decode(), waiter.view)
        if answer.ids and any(entry[_RECORD_AT] == RecordKind.TAINT for entry in taint):
            self._uncopied.append((written, waiter.done))
            self._poll = _FIRST_POLL_SECONDS / 2
        elif not waiter.done.done():
            waiter.done.set_result(bool(answer.accepted))

    def _conclude(self, reply: Reply) -> bool:
        """Releases the writes that are safe, and sets `trouble`. Gives whether there is more to read."""
        if self._damaged or not reply.is_current:
            return True
        self._seen = reply.written
        for written, done in self._uncopied:
            if written <= reply.copied and not done.done():
                done.set_result(True)
        self._uncopied = [(written, done) for written, done in self._uncopied if not done.done()]
        if abs(reply.now / 1000 - time.time()) > max(self.ttl / 2, _MIN_CLOCK_ERROR):
            raise StoreError("and this machine disagree on the time, so taint could expire too early")
        if reply.now < reply.ready:
            self._set_trouble(StoreError(_SETTLING))
        elif self.trouble:
            self._set_trouble(None)
            self._started.set()
        return False

    def _set_trouble(self, trouble: StoreError | None) -> None:
        before, self.trouble = self.trouble, trouble
        if trouble:
            self._refuse(trouble)
        else:
            self.on_recovery()
        if self._started.is_set() and str(trouble) != str(before):
            self._tell(Notice("store", str(trouble or StoreError("works again"))))

    def _refuse(self, trouble: StoreError) -> None:
        for done in (*(waiter.done for waiter in self._waiters), *(done for _, done in self._uncopied)):
            if not done.done():
                done.set_exception(InterlockError(trouble.cause))
        self._waiters, self._uncopied = [], []


def _up_to_a_batch(entries: Iterable[bytes]) -> Iterator[bytes]:
    room = BATCH_BYTES // 4
    for entry in entries:
        yield entry
        if (room := room - len(entry)) <= 0:
            return


class FleetStore:
    """One session's `RemoteStore`: the part of the fleet's records that is its caller's."""

    def __init__(self, fleet: Fleet, owner: str) -> None:
        self.key = fleet.key
        self._fleet, self._owner = fleet, owner
        lifetime = max(1, int(min(RECENT_SECONDS, fleet.ttl) * 1000))
        self._streams = {
            kind: RecentStream(f"{fleet.remote.prefix}{owner}:{kind.name.lower()}", count, size, lifetime)
            for kind, (count, size) in KEPT.items()
        }
        self._unread: list[bytes] = []
        self._unread_recent: list[bytes] = []
        self._queued: list[bytes] = []
        self._if_current = False
        self._numbered: list[bytes] = []
        self._written = 0
        self._on_taint: Callable[[], Awaitable[None]] | None = None
        self._waking: asyncio.Future[None] | None = None
        self.start_again()
        self.epoch: Epoch | None = self._epoch
        fleet.views.setdefault(owner, []).append(self)

    def read(self) -> list[bytes]:
        records = self._unread + sorted(self._unread_recent, key=lambda record: LABEL.unpack_from(record)[2])
        self._unread, self._unread_recent, self.epoch, self._waking = [], [], self._epoch, None
        return records

    def append(self, records: Sequence[bytes], *, if_current: bool = False) -> bool:
        self._queued += records
        self._if_current = if_current
        self._written += sum(len(record) for record in records if record[0] == RecordKind.TAINT)
        return True

    async def fetch(self) -> None:
        await self._fleet.request(self, (), False)

    async def flush(self) -> bool:
        records, self._queued = self._queued, []
        return not records or await self._fleet.request(self, records, self._if_current)

    def listen(self, on_taint: Callable[[], Awaitable[None]]) -> None:
        self._on_taint = on_taint

    def has_grown(self) -> bool:
        return self._written > GROWTH_BYTES

    def records(self) -> dict[int, bytes]:
        copy, self._written = self._fleet.copy, 0
        self._numbered = list(copy.by_owner.get(self._owner, ()))
        return {number: copy.entries[each][_RECORD_AT:] for number, each in enumerate(self._numbered)}

    def remove(self, numbers: Collection[int]) -> None:
        copy = self._fleet.copy
        copy.add(copy.tombstone(_REMOVED, [self._numbered[number] for number in numbers]))

    def close(self) -> None:
        self._on_taint, views = None, self._fleet.views
        views[self._owner].remove(self)
        if not views[self._owner]:
            del views[self._owner]

    # The rest is for the fleet.

    def start_again(self) -> None:
        self._epoch = Epoch(os.urandom(8), forgotten=True)
        self._unread, self._unread_recent = list(self.records().values()), []

    def receive(self, record: bytes) -> None:
        self._unread.append(record)
        if self._on_taint and not self._waking and record[0] == RecordKind.TAINT:
            self._waking = asyncio.ensure_future(self._on_taint())

    def receive_recent(self, answer: Answer) -> None:
        # One that is damaged in any other way fails when it is opened.
        self._unread_recent += (record for record in answer.recent if len(record) > LABEL.size)
        for stream, cursor in zip(self._streams.values(), answer.cursors, strict=True):
            stream.cursor = cursor.decode()

    def prepare(self, records: Sequence[bytes], if_current: bool) -> tuple[Request, list[bytes], list[bytes]]:
        """The request, its entries for the stream of taint, and its records for the recent streams."""
        taint = [self._fleet.copy.entry(self._owner, record) for record in records if record[0] not in KEPT]
        recent: list[bytes] = []
        for kind, stream in self._streams.items():
            recent += (of_kind := [record for record in records if record[0] == kind])
            stream.adding = len(of_kind)
        lifetimes, streams = list(map(_milliseconds_left, taint)), list(self._streams.values())
        return Request(self._owner, lifetimes, streams, if_current, bool(self._unread)), taint, recent
