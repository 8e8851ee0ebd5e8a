"""The secrets that a session holds, within its caps."""

import hashlib
from collections import Counter
from collections.abc import KeysView, Sequence

from msgspec import Struct
from msgspec.structs import replace

from interlock.matching.matcher import Matcher
from interlock.model.policy import Secrets
from interlock.model.secret import HeldSecret, Origin, Secret, SecretRef
from interlock.taint.stand_ins import own_spans

MAX_ORIGINS = 32
PREVIEW_NEEDS = 20
"""Distinctive bytes that a secret must have before a preview may show the last four."""
MAX_PREVIEW_PREFIX = 12
SMALL_SOURCE = 0.1
"""A source (one server's one tool, and the file that it read) is small up to this share of the caps."""
RESERVE_SHARES = (1, 0.5, 0.25)
"""How far past the caps small sources may go, as a share of them: all together, one server's, one tool's."""
ORDINARY_READ = (100, 64 * 1024)
"""A source with no more secrets and bytes than this gets in however much a scope's other members hold."""
MAX_SHARED = (1_000_000, 256 * 1024 * 1024)
"""Unless they hold this much."""


class Added(Struct, frozen=True):
    new: tuple[int, ...] = ()
    dropped: int = 0
    """Secrets that were offered and are not held, for want of room."""
    shown: tuple[int, ...] = ()
    """All that were offered and are held now, new or not."""


class TaintStore:
    """A secret that is held is never given up. A full store takes more only from small sources, out of a
    reserve, so that one source's flood does not shut out the others."""

    def __init__(self, limits: Secrets, matcher: Matcher, fingerprint_key: bytes) -> None:
        self.limits = limits
        self.size_bytes = self._count = 0
        self._shared_count = self._shared_size = 0
        """What other members of the scope brought. It takes up none of the room of a small source."""
        self._matcher = matcher
        self.fingerprint_key = fingerprint_key
        self._held: dict[int, HeldSecret] = {}
        self._ids: dict[bytes, int] = {}
        self._stand_ins: dict[int, tuple[int, Secret]] = {}
        """By a stand-in's own id, its secret's id and its own bytes."""
        self._replaced: set[int] = set()
        self._last_id = 0
        # By source. By server, by tool and in all, only what came out of the reserve.
        self._counts: Counter[tuple[str, ...]] = Counter()
        self._sizes: Counter[tuple[str, ...]] = Counter()

    def __len__(self) -> int:
        return len(self._held)

    def ids(self) -> KeysView[int]:
        return self._held.keys()

    @property
    def latest_id(self) -> int:
        """Of a secret, not a stand-in. 0 if none is held."""
        return next(reversed(self._held), 0)

    def ids_after(self, secret_id: int) -> list[int]:
        """Stand-ins' ids too."""
        later = range(secret_id + 1, self._last_id + 1)
        return [one for one in later if one in self._held or one in self._stand_ins]

    def ids_of_kind(self, kind: str) -> list[int]:
        return [secret_id for secret_id, held in self._held.items() if held.secret.kind == kind]

    def knows(self, value: bytes) -> bool:
        return value in self._ids

    def id_of(self, value: bytes) -> int:
        """0 if it is not held. For a stand-in, its secret's."""
        return self.real_id(self._ids.get(value, 0))

    def real_id(self, secret_id: int) -> int:
        return self._stand_ins[secret_id][0] if secret_id in self._stand_ins else secret_id

    def get(self, secret_id: int) -> HeldSecret:
        """A stand-in has its own bytes, and the rest of its secret."""
        if secret_id not in self._stand_ins:
            return self._held[secret_id]
        real_id, own = self._stand_ins[secret_id]
        real = self._held[real_id]
        return HeldSecret(replace(own, hosts=real.secret.hosts), real.origins)

    def add_stand_in(self, secret_id: int, value: bytes, real: bytes) -> int:
        """Has the matcher look for `value`, which took the place of `real`. Gives the stand-in's own id."""
        secret = self._held[secret_id].secret
        signed_url = secret.signed_url.replace(real.decode("latin-1"), value.decode("latin-1"))
        own = replace(secret, value=value, spans=own_spans(value, real), signed_url=signed_url)
        # It may have been met before anything said what it is.
        if not (own_id := self._ids.get(value)):
            own_id = self._ids[value] = self._last_id = self._last_id + 1
        self._held.pop(own_id, None)
        self._stand_ins[own_id] = secret_id, own
        self._replaced.add(secret_id)
        self._matcher.add(own_id, own)
        return own_id

    def fingerprint(self, value: bytes) -> str:
        key = self.fingerprint_key[: hashlib.blake2b.MAX_KEY_SIZE]
        return hashlib.blake2b(value, key=key, digest_size=8).hexdigest()

    def ref(self, secret_id: int) -> SecretRef:
        held = self._held[self.real_id(secret_id)]
        secret = held.secret
        fingerprint = self.fingerprint(secret.value)
        # Where the agent read it says more than where Interlock first came upon it.
        origin = next((one for one in held.origins if one.server and not one.configured), held.origins[0])
        # An enclosure can read findings, and four real characters would be a start for guessing the rest.
        preview = "" if self.real_id(secret_id) in self._replaced else _preview(secret)
        return SecretRef(secret.kind, fingerprint, len(secret.value), origin, preview, secret.name)

    def add(self, secrets: Sequence[Secret], origin: Origin, *, all_or_none: bool = False) -> Added:
        """Holds those that fit. `all_or_none` is for a result that is withheld unless all of them do."""
        source = (origin.server, origin.tool, origin.path)
        unknown = list(dict.fromkeys(secret.value for secret in secrets if secret.value not in self._ids))
        fitting = set(unknown)
        if unknown and not self._make_room(source, len(unknown), sum(map(len, unknown))):
            # The shortest first: one long text must not take the place of many keys.
            offered = () if all_or_none else sorted(unknown, key=len)
            fitting = {value for value in offered if self._make_room(source, 1, len(value))}
        first_new, shown = self._last_id + 1, []
        for secret in secrets:
            if known := self.id_of(secret.value):
                self._seen_again(known, secret, origin, indexed=known < first_new)
                shown.append(known)
            elif secret.value in fitting:
                self._last_id += 1
                self._ids[secret.value] = self._last_id
                self._held[self._last_id] = HeldSecret(secret, (origin,))
                shown.append(self._last_id)
        new = tuple(range(first_new, self._last_id + 1))
        for secret_id in new:
            self._matcher.add(secret_id, self._held[secret_id].secret)
        return Added(new, len(unknown) - len(fitting), tuple(shown))

    def adopt(self, shared: Sequence[HeldSecret]) -> range:
        """Holds what other members of the scope hold, whatever the caps. Gives the ids that are new."""
        first_new = self._last_id + 1
        for held in shared:
            secret = held.secret
            if known := self.id_of(secret.value):
                for origin in held.origins:
                    self._seen_again(known, secret, origin, indexed=known < first_new)
            else:
                self._last_id += 1
                self._ids[secret.value], self._held[self._last_id] = self._last_id, held
                self._shared_count += 1
                self._shared_size += len(secret.value)
                self.size_bytes += len(secret.value)
        new = range(first_new, self._last_id + 1)
        for secret_id in new:
            self._matcher.add(secret_id, self._held[secret_id].secret)
        return new

    def forget(self) -> None:
        """All of them, at the user's word. Ids are not given out again."""
        for secret_id in (*self._held, *self._stand_ins):
            self._matcher.remove(secret_id)
        for table in (self._held, self._stand_ins, self._ids, self._counts, self._sizes):
            table.clear()
        self.size_bytes = self._count = self._shared_count = self._shared_size = 0

    def _scope_has_room(self, source: tuple[str, ...], count: int, size: int) -> bool:
        if self._within(1, self._shared_count + self._count + count, self.size_bytes + size):
            return True
        count, size = self._counts[source] + count, self._sizes[source] + size
        is_ordinary = count <= ORDINARY_READ[0] and size <= ORDINARY_READ[1]
        is_full = self._shared_count > MAX_SHARED[0] or self._shared_size > MAX_SHARED[1]
        return not is_full and (is_ordinary or self._within(SMALL_SOURCE, count, size))

    def widen(self, value: bytes, hosts: Sequence[str]) -> None:
        """Seeing a secret again adds no host to it. Only the user's own word does."""
        if secret_id := self.id_of(value):
            held = self._held[secret_id]
            secret = replace(held.secret, hosts=tuple(dict.fromkeys((*held.secret.hosts, *hosts))))
            self._held[secret_id] = replace(held, secret=secret)

    def _make_room(self, source: tuple[str, ...], count: int, size: int) -> bool:
        """Books room for so many secrets and bytes, if there is any."""
        if self._shared_count and not self._scope_has_room(source, count, size):
            return False
        accounts = [source]
        if not self._within(1, self._count + count, self.size_bytes - self._shared_size + size):
            shares = {source[:length]: share for length, share in enumerate(RESERVE_SHARES)}
            shares[source] = SMALL_SOURCE
            if not all(
                self._within(share, self._counts[account] + count, self._sizes[account] + size)
                for account, share in shares.items()
            ):
                return False
            accounts = list(shares)
        for account in accounts:
            self._counts[account] += count
            self._sizes[account] += size
        self._count += count
        self.size_bytes += size
        return True

    def _within(self, share: float, count: int, size: int) -> bool:
        return count <= share * self.limits.max_count and size <= share * self.limits.max_bytes

    def _seen_again(self, secret_id: int, secret: Secret, origin: Origin, *, indexed: bool) -> None:
        held = self._held[secret_id]
        origins = held.origins
        if _place(origin) not in map(_place, origins):
            origins = (*origins[: MAX_ORIGINS - 1], origin)
        if not held.secret.whole_text or secret.whole_text:
            secret = held.secret
        elif indexed:
            # Now that it is known as a credential, a much shorter run of it is proof.
            self._matcher.remove(secret_id)
            self._matcher.add(secret_id, secret)
        self._held[secret_id] = HeldSecret(secret, origins)


def _place(origin: Origin) -> tuple[object, ...]:
    return origin.server, origin.tool, origin.path, origin.configured, origin.place


def _preview(secret: Secret) -> str:
    value, spans = secret.value, secret.spans
    if secret.whole_text or sum(end - start for start, end in spans) < PREVIEW_NEEDS:
        return ""
    if not value.isascii() or not value.decode().isprintable():
        return ""
    prefix = value[: spans[0][0]] if spans[0][0] <= MAX_PREVIEW_PREFIX else b""
    return f"{prefix.decode()}...{value[-4:].decode()}"
