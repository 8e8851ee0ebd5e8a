"""What a member's engine learns goes out as sealed records, and other members' come in as an event.

A record starts with a label, which the seal covers but does not hide: what kind it is, who wrote it, when,
and for how long. So a member opens only the records that its policy has a use for, and of the short-lived
kinds only the latest, which keeps its start quick however busy the scope has been.
"""

import base64
import contextlib
import hashlib
import math
import os
import struct
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from msgspec import DecodeError
from msgspec.structs import replace
from nacl import bindings as sodium
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from interlock.model import shared
from interlock.model.errors import InterlockError
from interlock.model.events import Shared
from interlock.model.operations import Scope
from interlock.model.policy import Policy
from interlock.model.secret import HeldSecret, Origin
from interlock.model.shared import RECENT_SECONDS, Entry
from interlock.model.values import utf8
from interlock.policy.constraints import MIN_KEY_LENGTH, SHORT_KEY
from interlock.policy.environment import expand_credential
from interlock.scope.members import Member, Presence, running_members
from interlock.scope.place import DEFAULT_SCOPE
from interlock.scope.store import JOURNAL, DamagedError, FileStore, RemoteStore, Store, damaged
from interlock.system.home import local_key
from interlock.trace.packing import pack_value, unpacker

FRESH_FRACTION = 0.01
"""What is seen again within this much of its time to live is not written again."""
OVERDUE_FRACTION = 0.1
"""A record that has outlived its time by this much is worth rewriting the store for."""
OLD_TAINT = "taint.sealed"
_MIB = 1024 * 1024


class RecordKind(IntEnum):
    TAINT = 0
    """Never given up before it expires, and not then while its writer runs."""
    COUNTS = 1
    CALLS = 2
    RESULTS = 3
    SIGHTINGS = 4


KEPT = {
    RecordKind.CALLS: (2048, 4 * _MIB),
    RecordKind.RESULTS: (512, 2 * _MIB),
    RecordKind.SIGHTINGS: (8192, 32 * _MIB),
}
"""The latest so many records and bytes. For sightings that is more than an engine keeps, so that it is the
engine that finds it has forgotten some, and says so."""
_KINDS: dict[type, RecordKind] = {
    shared.Marked: RecordKind.TAINT,
    shared.Placeholder: RecordKind.TAINT,
    shared.Pieces: RecordKind.TAINT,
    shared.Spent: RecordKind.COUNTS,
    shared.Sent: RecordKind.CALLS,
    shared.Written: RecordKind.CALLS,
    shared.Shown: RecordKind.RESULTS,
    shared.Lit: RecordKind.RESULTS,
    shared.Sighted: RecordKind.SIGHTINGS,
}
LABEL = struct.Struct(">B8sdd")
"""The kind, the writer's id, the Unix time, and the seconds to live."""
_NONCE_END = LABEL.size + sodium.crypto_aead_xchacha20poly1305_ietf_NPUBBYTES
_encrypt = sodium.crypto_aead_xchacha20poly1305_ietf_encrypt
_decrypt = sodium.crypto_aead_xchacha20poly1305_ietf_decrypt

_Body: TypeAlias = tuple[float, list[HeldSecret], list[Entry]]
"""The Unix time at which the writer's `t` was 0, and what it learnt."""
_read_body: Callable[[bytes], _Body] = unpacker(_Body)


class Journal:
    """Methods raise OSError or InterlockError. `scope` is the name to give in advice, if there is one."""

    def __init__(
        self,
        folder: Path,
        scope: str,
        member: Member,
        *,
        kinds: Iterable[RecordKind] = RecordKind,
        remote: RemoteStore | None = None,
    ) -> None:
        """With `remote`, the folder only shows this member to the others on its machine."""
        self.presence = Presence(folder, member)
        self._id = bytes.fromhex(self.presence.id)
        self._folder, self._scope, self._kinds = folder, scope, frozenset(kinds)
        self._remote, self.is_remote = remote, remote is not None
        self._key = remote.key if remote else local_key("scope")
        self._store: Store = remote or FileStore(folder, scope)
        self._old_files = [] if remote else old_files(folder)
        self._epoch = self._store.epoch
        self._damage: DamagedError | None = None
        self._lost = False
        self._unopened: list[bytes] = []
        self._saved: dict[object, tuple[float, HeldSecret | None]] = {}
        """Until when the store has each secret, file and placeholder."""
        self._copies = 0
        """How many of those it has more than once, as far as this member has seen."""
        self._unsaved: list[bytes] = []
        """Taint that could not be written. Every message fails until it has been."""
        self._queued: tuple[list[bytes], list[bytes]] = [], []
        """The taint that `flush` has to confirm: the secrets, and apart from them the last call's pieces."""

    def read(self, policy: Policy, t: float, *, during: int = 0) -> Shared | None:
        """What the others have learnt since the last call. `t` is the time now, on this member's clock."""
        records = self._store.read()
        forget = self._store.epoch is not self._epoch and self._begin_epoch()
        if self._damage:
            raise self._damage
        self._unopened += records
        old: list[tuple[float, HeldSecret]] = []
        for path in self._old_files:
            old += _read_old(path, self._scope, self._key, policy.scope.taint_ttl)
        self._old_files = []
        if not (self._unopened or old or forget or during):
            return None
        zero, records, self._unopened = time.time() - t, self._unopened, []
        secrets = [_moved(held, _mover(seen - zero, keep=False)) for seen, held in old]
        entries: list[Entry] = []
        for record in self._wanted(records, policy):
            kind, _, written, lifetime = LABEL.unpack_from(record)
            their_zero, held, told = self._open(record)
            move = _mover(their_zero - zero)
            held = [_moved(each, move) for each in held]
            if kind == RecordKind.TAINT:
                self._note_saved(held, told, written + lifetime, -math.inf)
            secrets += held
            entries += [_moved_entry(entry, move) for entry in told]
        if not (secrets or entries or forget or during):
            return None
        return Shared(secrets=tuple(secrets), entries=tuple(entries), forget=forget, during=during)

    def write(
        self, policy: Policy, t: float, secrets: Sequence[HeldSecret], entries: Sequence[Entry], *, held: bool
    ) -> bool:
        """False if nothing was written, because the call that is `held` must first be judged again.

        That is so when it counts towards a total, and another member has written since the last `read`.
        """
        now, ttl = time.time(), policy.scope.taint_ttl
        by_kind: dict[RecordKind, list[Entry]] = {}
        adds_up = False
        for entry in entries:
            by_kind.setdefault(_KINDS[type(entry)], []).append(entry)
            adds_up |= type(entry) is shared.Spent or (type(entry) is shared.Pieces and entry.left)
        taint = []
        if secrets or RecordKind.TAINT in by_kind:
            told = by_kind.pop(RecordKind.TAINT, [])
            pieces: list[Entry] = [entry for entry in told if type(entry) is shared.Pieces]
            secrets, told = self._note_saved(secrets, told, now + ttl, ttl * FRESH_FRACTION)
            if secrets or told:
                self._unsaved.append(self._seal(RecordKind.TAINT, now, ttl, (now - t, secrets, told)))
            if pieces:
                taint.append(self._seal(RecordKind.TAINT, now, ttl, (now - t, [], pieces)))
        recent = [
            self._seal(kind, now, _lifetime(kind, told), (now - t, [], told))
            for kind, told in by_kind.items()
            if kind in self._kinds
        ]
        if not (self._unsaved or taint or recent):
            return True
        try:
            if not self._store.append([*self._unsaved, *taint, *recent], if_current=held and adds_up):
                return False
        except (OSError, InterlockError):
            self._unsaved += taint
            raise
        self._queued, self._unsaved = (self._unsaved, taint), []
        if self._store.has_grown():
            self.tidy()
        return True

    async def fetch(self) -> None:
        """Comes before a `read` that a message will be judged by."""
        if self._remote:
            await self._remote.fetch()

    async def flush(self) -> bool:
        """Comes after each `write`, and gives False for the same reason."""
        (secrets, pieces), self._queued = self._queued, ([], [])
        try:
            if not self._remote or await self._remote.flush():
                return True
        except InterlockError:
            self._unsaved += secrets + pieces
            raise
        self._unsaved += secrets
        return False

    def listen(self, on_wake: Callable[[], Awaitable[None]]) -> None:
        """Have `on_wake` awaited as soon as another member has new secrets."""
        if self._remote:
            self._remote.listen(on_wake)
        self.presence.listen(on_wake)

    @property
    def was_lost(self) -> bool:
        """True once, after the store was emptied by accident. The member should write all that it holds."""
        lost, self._lost = self._lost, False
        return lost

    def tidy(self) -> None:
        """Take what is no longer needed out of the store, if that is worth the rewriting. Never fails."""
        with contextlib.suppress(OSError, InterlockError):
            records, now = self._store.records(), time.time()
            kept = set(map(id, self._needed(list(records.values()), None)))
            spare = {number: record for number, record in records.items() if id(record) not in kept}
            overdue = any(
                now > written + lifetime * (1 + OVERDUE_FRACTION)
                for _, _, written, lifetime in map(LABEL.unpack_from, spare.values())
            )
            size = sum(map(len, records.values()))
            if size > _MIB and self._copies > len(self._saved) // 2:
                self._copies = 0
                spare |= self._repeated({n: record for n, record in records.items() if id(record) in kept})
            if overdue or sum(map(len, spare.values())) > max(size // 4, _MIB):
                self._store.remove(spare)

    def close(self) -> None:
        self.presence.close()
        self._store.close()

    def _begin_epoch(self) -> bool:
        """Whether this member must now forget what it knows."""
        before, self._epoch = self._epoch, self._store.epoch
        if before is None or self._epoch is None or before == self._epoch:
            return False
        self._saved, self._unopened = {}, []
        self._damage, self._lost = None, not self._epoch.forgotten
        if self._lost:
            self.presence.announce()
        else:
            self._unsaved = []
        return self._epoch.forgotten

    def _wanted(self, records: list[bytes], policy: Policy) -> list[bytes]:
        rules, kinds = policy.rules, set(self._kinds)
        if not rules.limits:
            kinds.discard(RecordKind.COUNTS)
        if rules.recipients.from_untrusted == "allow":
            kinds.discard(RecordKind.SIGHTINGS)
        return self._needed([record for record in records if record[0] in kinds], policy.scope.taint_ttl)

    def _needed(self, records: list[bytes], ttl: float | None) -> list[bytes]:
        """Those that have neither expired, nor been pushed out by later ones of their kind."""
        now, room, needed = time.time(), dict(KEPT), []
        running: Collection[str] | None = None
        for record in reversed(records):
            kind, writer, written, lifetime = LABEL.unpack_from(record)
            if kind == RecordKind.TAINT:
                if now >= written + min(lifetime, ttl or lifetime):
                    running = running_members(self._folder) if running is None else running
                    if writer.hex() not in running:
                        continue
            elif now >= written + lifetime:
                continue
            elif kind in room:
                count, size = room[kind]
                if count <= 0 or size <= 0:
                    continue
                room[kind] = count - 1, size - len(record)
            needed.append(record)
        return needed[::-1]

    def _repeated(self, records: dict[int, bytes]) -> dict[int, bytes]:
        """The taint that later records hold too, with every origin, and for as long."""
        later: dict[object, tuple[float, int]] = {}
        repeated = {}
        taint = [(number, record) for number, record in records.items() if record[0] == RecordKind.TAINT]
        for number, record in reversed(taint):
            _, _, written, lifetime = LABEL.unpack_from(record)
            _, secrets, entries = self._open(record)
            origins = {held.secret: len(held.origins) for held in secrets} | dict.fromkeys(
                map(_key, entries), 0
            )
            news = {
                key: (written + lifetime, count)
                for key, count in origins.items()
                if key not in later or later[key][0] < written + lifetime or later[key][1] < count
            }
            later |= news
            if not news:
                repeated[number] = record
        return repeated

    def _note_saved(
        self, secrets: Iterable[HeldSecret], entries: Iterable[Entry], until: float, slack: float
    ) -> tuple[list[HeldSecret], list[Entry]]:
        """Gives those that the store did not have already, until within `slack` seconds of that time."""

        def is_new(key: object, held: HeldSecret | None) -> bool:
            saved = self._saved.get(key)
            if saved and saved[0] >= until - slack and saved[1] == held:
                return False
            self._saved[key] = until, held
            self._copies += saved is not None
            return True

        return (
            [held for held in secrets if is_new(held.secret.value, held)],
            [entry for entry in entries if type(entry) is not shared.Pieces and is_new(_key(entry), None)],
        )

    def _seal(self, kind: RecordKind, now: float, lifetime: float, body: _Body) -> bytes:
        label, nonce = LABEL.pack(kind, self._id, now, lifetime), os.urandom(_NONCE_END - LABEL.size)
        return label + nonce + _encrypt(pack_value(body), label, nonce, self._key)

    def _open(self, record: bytes) -> _Body:
        label, nonce = record[: LABEL.size], record[LABEL.size : _NONCE_END]
        try:
            return _read_body(_decrypt(record[_NONCE_END:], label, nonce, self._key))
        except (CryptoError, DecodeError):
            self._damage = damaged("scope.store" if self._remote else self._folder / JOURNAL, self._scope)
            raise self._damage from None


def shared_key(scope: Scope, purpose: str) -> bytes:
    """The same wherever `scope.key` is. Without that, this user's own."""
    if not scope.key:
        return local_key(purpose)
    text = expand_credential(scope.key, os.environ, "scope.key")
    if len(text) < MIN_KEY_LENGTH:
        raise InterlockError(*SHORT_KEY)
    return hashlib.blake2b(utf8(text), person=purpose.encode(), digest_size=32).digest()


def secrets_in(folder: Path) -> int:
    """How many a member would start with, whose policy keeps them as long as their writers' did."""
    policy = Policy(scope=Scope(taint_ttl=math.inf))
    with contextlib.closing(Journal(folder, "", Member(0), kinds=[RecordKind.TAINT])) as journal:
        event = journal.read(policy, 0.0)
    return len({held.secret.value for held in event.secrets}) if event else 0


def is_spent(folder: Path) -> bool:
    with contextlib.closing(FileStore(folder, "")) as store:
        labels = map(LABEL.unpack_from, store.read())
        return all(written + lifetime <= time.time() for _, _, written, lifetime in labels)


def _key(entry: Entry) -> object:
    return entry.path if isinstance(entry, shared.Marked) else entry


def _lifetime(kind: RecordKind, entries: Sequence[Entry]) -> float:
    if kind is not RecordKind.COUNTS:
        return RECENT_SECONDS
    return max(entry.per or RECENT_SECONDS for entry in entries if isinstance(entry, shared.Spent))


def _mover(seconds: float, *, keep: bool = True) -> Callable[[Origin], Origin]:
    """Puts an origin on this member's clock. Another session's event numbers mean nothing here."""
    return cache(lambda origin: replace(origin, event=0, t=round(seconds + keep * origin.t, 6)))


def _moved(held: HeldSecret, move: Callable[[Origin], Origin]) -> HeldSecret:
    return replace(held, origins=tuple(map(move, held.origins)))


def _moved_entry(entry: Any, move: Callable[[Origin], Origin]) -> Entry:
    moved: Entry = replace(entry, origin=move(entry.origin)) if hasattr(entry, "origin") else entry
    return moved


def old_files(folder: Path) -> list[Path]:
    """Version 0.1 gave hooks with a policy and no --scope a scope each. They count as the default one."""
    by_policy = (
        folder.parent.glob(f"{DEFAULT_SCOPE}-{'[0-9a-f]' * 8}") if folder.name == DEFAULT_SCOPE else ()
    )
    return [each / OLD_TAINT for each in (folder, *sorted(by_policy))]


def _read_old(path: Path, scope: str, key: bytes, ttl: float) -> list[tuple[float, HeldSecret]]:
    """The secrets that version 0.1 saved and that have not expired, each with when it was last seen.

    After the header, each line is a sealed batch. The file goes once all in it has expired.
    """
    try:
        # Another member's policy may keep it for longer than this one's.
        if path.stat().st_mtime + max(ttl, Scope().taint_ttl) <= time.time():
            path.unlink()
        lines = path.read_bytes().split(b"\n")[:-1]
        if lines[:1] != [b"interlock-taint 1"]:
            raise ValueError
        box, read_batch = SecretBox(key), unpacker(list[tuple[float, HeldSecret]])
        batches = [read_batch(box.decrypt(base64.b64decode(line))) for line in lines[1:]]
    except FileNotFoundError:
        return []
    except (ValueError, CryptoError):
        raise damaged(path, scope) from None
    oldest = time.time() - ttl
    return [(seen, held) for batch in batches for seen, held in batch if seen > oldest]
