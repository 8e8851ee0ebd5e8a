"""The secrets that a session holds, within its caps."""

import hashlib
from collections.abc import KeysView, Sequence
from typing import Protocol

from msgspec import Struct

from interlock.model.policy import Secrets
from interlock.model.secret import HeldSecret, Origin, Secret, SecretRef
from interlock.taint.ledger import Account, Ledger

MAX_ORIGINS = 32
PREVIEW_NEEDS = 20
"""Distinctive bytes that a secret must have before a preview may show the last four."""
MAX_PREVIEW_PREFIX = 12


class Index(Protocol):
    def add(self, secret_id: int, secret: Secret) -> None: ...
    def remove(self, secret_id: int) -> None: ...


class Added(Struct, frozen=True):
    new: tuple[int, ...] = ()
    dropped: int = 0
    """Secrets lost to a cap, whether they were held or offered."""
    shown: tuple[int, ...] = ()
    """All that were offered and are held now, new or not."""


class TaintStore:
    """When full, the server that holds most gives way; within it the tool, and then the file or result."""

    def __init__(self, limits: Secrets, matcher: Index, fingerprint_key: bytes) -> None:
        self.limits = limits
        self.size_bytes = 0
        self._matcher = matcher
        self.fingerprint_key = fingerprint_key
        self._held: dict[int, HeldSecret] = {}
        self._ids: dict[bytes, int] = {}
        self._last_id = 0
        # Both stay empty until a cap is first reached.
        self._ledger = Ledger()
        self._accounts: dict[int, Account] = {}

    def __len__(self) -> int:
        return len(self._held)

    def ids(self) -> KeysView[int]:
        return self._held.keys()

    def knows(self, value: bytes) -> bool:
        return value in self._ids

    def get(self, secret_id: int) -> HeldSecret:
        return self._held[secret_id]

    def ref(self, secret_id: int) -> SecretRef:
        held = self._held[secret_id]
        secret = held.secret
        key = self.fingerprint_key[: hashlib.blake2b.MAX_KEY_SIZE]
        fingerprint = hashlib.blake2b(secret.value, key=key, digest_size=8).hexdigest()
        return SecretRef(
            secret.kind, fingerprint, len(secret.value), held.origins[0], _preview(secret), secret.name
        )

    def add(self, secrets: Sequence[Secret], origin: Origin) -> Added:
        first_new = self._last_id + 1
        dropped, shown = 0, []
        for secret in secrets:
            if known := self._ids.get(secret.value):
                self._seen_again(known, secret, origin, indexed=known < first_new)
                shown.append(known)
            elif len(secret.value) > self.limits.max_bytes:
                dropped += 1
            else:
                self._hold(secret, origin)
                shown.append(self._last_id)
        while len(self._held) > self.limits.max_count or self.size_bytes > self.limits.max_bytes:
            victim = self._evict()
            dropped += 1
            if victim < first_new:
                self._matcher.remove(victim)
        new = tuple(filter(self._held.__contains__, range(first_new, self._last_id + 1)))
        for secret_id in new:
            self._matcher.add(secret_id, self._held[secret_id].secret)
        return Added(new, dropped, tuple(filter(self._held.__contains__, shown)))

    def _hold(self, secret: Secret, origin: Origin) -> None:
        self._last_id += 1
        self._ids[secret.value] = self._last_id
        self._held[self._last_id] = HeldSecret(secret, (origin,))
        self.size_bytes += len(secret.value)
        if self._accounts:
            self._charge(self._last_id, _account(origin))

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
        if self._accounts:
            self._charge_to_lightest(secret_id)

    def _evict(self) -> int:
        if not self._accounts:
            for secret_id, held in self._held.items():
                self._charge(secret_id, _account(held.origins[0]))
            for secret_id in self._held:
                self._charge_to_lightest(secret_id)
        victim = self._ledger.most_expendable()
        self._ledger.refund(self._accounts.pop(victim), victim)
        value = self._held.pop(victim).secret.value
        del self._ids[value]
        self.size_bytes -= len(value)
        return victim

    def _charge(self, secret_id: int, account: Account) -> None:
        fair_size = max(1, self.limits.max_bytes // max(1, self.limits.max_count))
        self._accounts[secret_id] = account
        self._ledger.charge(account, secret_id, max(len(self._held[secret_id].secret.value), fair_size))

    def _charge_to_lightest(self, secret_id: int) -> None:
        """A secret that also came by a quiet route must not share the fate of a flood."""
        lightest = min(map(_account, self._held[secret_id].origins), key=self._ledger.weight_of)
        if lightest != self._accounts[secret_id]:
            self._ledger.refund(self._accounts[secret_id], secret_id)
            self._charge(secret_id, lightest)


def _place(origin: Origin) -> tuple[str, str, str, bool]:
    return origin.server, origin.tool, origin.path, origin.configured


def _account(origin: Origin) -> Account:
    return (origin.server, origin.configured), origin.tool, origin.path or origin.event


def _preview(secret: Secret) -> str:
    value, spans = secret.value, secret.spans
    if secret.whole_text or sum(end - start for start, end in spans) < PREVIEW_NEEDS:
        return ""
    if not value.isascii() or not value.decode().isprintable():
        return ""
    prefix = value[: spans[0][0]] if spans[0][0] <= MAX_PREVIEW_PREFIX else b""
    return f"{prefix.decode()}...{value[-4:].decode()}"
