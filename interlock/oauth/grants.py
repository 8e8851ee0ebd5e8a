"""What a sign-in granted: sealed among the user's keys, refreshed by one process at a time, and tainted.

A grant is kept by the server's id and URL together. So a token goes only to the address that it was granted
for, and two ids can be two accounts. One that was made with the URL alone serves every id that has none.

A refresh token may be good for a single use, and using it twice may revoke the grant. So it is used under the
grant's lock, after reading the file again, and the answer is saved even if nobody waits for it any more.
"""

import asyncio
import contextlib
import fcntl
import hashlib
import os
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from nacl.exceptions import CryptoError
from nacl.secret import Aead
from yarl import URL

from interlock.model.errors import InterlockError
from interlock.model.events import Seed
from interlock.model.secret import Secret
from interlock.model.values import JsonObject, utf8
from interlock.oauth.authorization import (
    REQUEST_SECONDS,
    Protection,
    RefusedError,
    Registration,
    canonical,
    request_tokens,
    scopes_in,
)
from interlock.system.home import keys_folder, local_key, make_private_folder, open_private, write_private
from interlock.system.stamp import stamp
from interlock.wire.mcp.messages import text_at

if TYPE_CHECKING:
    from interlock.session.session import Session

EARLY_SECONDS = 60.0
"""A token is refreshed this long before its end, or after half of a shorter life."""
LOCK_SECONDS = 2 * REQUEST_SECONDS
_RETRY_SECONDS = 10.0
_POLL_SECONDS = 0.02
_KEY = "oauth"
_DEAD = ("invalid_grant", "invalid_client", "unauthorized_client")
"""After any other failure, the refresh token may yet be good."""


class Grant(Struct, frozen=True, omit_defaults=True):
    """With no tokens, it tells the next `login` where the server is and what to ask for."""

    server: str
    url: str
    scopes: tuple[str, ...] = ()
    """All that have been asked for, or that the server has said are lacking."""
    protection: Protection | None = None
    client: Registration | None = None
    access_token: str = ""
    refresh_token: str = ""
    refresh_at: float | None = None
    expires_at: float | None = None

    def __repr__(self) -> str:
        return f"Grant({self.server!r})"

    @property
    def path(self) -> Path:
        return _path(self.server, self.url)

    def with_tokens(self, answer: JsonObject) -> "Grant":
        now, life = time.time(), 0.0
        with contextlib.suppress(KeyError, TypeError, ValueError, OverflowError):
            life = float(answer["expires_in"])
        return replace(
            self,
            access_token=answer["access_token"],
            refresh_token=text_at(answer, "refresh_token") or self.refresh_token,
            refresh_at=now + max(life / 2, life - EARLY_SECONDS) if life > 0 else None,
            expires_at=now + life if life > 0 else None,
        )

    def secrets(self) -> tuple[Secret, ...]:
        """Only the access token has anywhere to go: Interlock alone uses the others."""
        url = URL(self.url)
        held = (
            ("access_token", self.access_token, (f"{url.host_subcomponent}:{url.port}",)),
            ("refresh_token", self.refresh_token, ()),
            ("client_secret", self.client.secret if self.client else "", ()),
        )
        return tuple(
            Secret(utf8(value), "oauth-token", (), name, hosts) for name, value, hosts in held if value
        )


def _folder() -> Path:
    return keys_folder() / "oauth"


def _path(server: str, url: str) -> Path:
    digest = hashlib.sha256(utf8(f"{server}\0{canonical(url)}")).hexdigest()
    return _folder() / f"{digest[:32]}.sealed"


def _read(path: Path) -> Grant | None:
    """A file that cannot be opened is as good as none: signing in again mends it."""
    try:
        sealed = path.read_bytes()
        return msgspec.json.decode(Aead(local_key(_KEY)).decrypt(sealed, utf8(path.name)), type=Grant)
    except (FileNotFoundError, CryptoError, msgspec.MsgspecError):
        return None
    except OSError as error:
        raise InterlockError(f"Cannot read {path}: {error.strerror}.", "Fix its permissions.") from None


def save(grant: Grant) -> None:
    """Hold its lock."""
    sealed = Aead(local_key(_KEY)).encrypt(msgspec.json.encode(grant), utf8(grant.path.name))
    write_private(grant.path, sealed)


def find_grant(server: str, url: str) -> Grant | None:
    own, shared = _read(_path(server, url)), _read(_path("", url))
    # An id that has signed in as itself never becomes another account.
    return own if own and own.client else shared or own


def all_grants() -> Iterator[Grant]:
    return filter(None, map(_read, sorted(_folder().glob("*.sealed"))))


@contextlib.asynccontextmanager
async def locked(grant: Grant) -> AsyncIterator[Grant | None]:
    """Gives the grant as its file has it now."""
    path = make_private_folder(_folder()) / f"{grant.path.stem}.lock"
    try:
        descriptor = open_private(path, os.O_WRONLY)
    except OSError as error:
        raise InterlockError(f"Cannot write {path}: {error.strerror}.", "Fix its permissions.") from None
    try:
        deadline = time.monotonic() + LOCK_SECONDS
        while not _try_lock(descriptor):
            if time.monotonic() > deadline:
                raise InterlockError("Another process has held the sign-in for too long.", "Try again.")
            await asyncio.sleep(_POLL_SECONDS)
        yield _read(grant.path)
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


async def _refreshed(stale: Grant) -> Grant | None:
    async with locked(stale) as grant:
        if not (grant and grant.protection and grant.client and grant.refresh_token):
            return grant
        if (grant.access_token, grant.expires_at) != (stale.access_token, stale.expires_at):
            return grant
        try:
            answer = await request_tokens(
                grant.protection, grant.client, "refresh_token", refresh_token=grant.refresh_token
            )
            grant = grant.with_tokens(answer)
        except RefusedError as error:
            if error.code not in _DEAD:
                raise
            grant = replace(grant, refresh_token="")
        save(grant)
        return grant


class Tokens(Protocol):
    """One server's. Methods raise InterlockError."""

    async def current(self, refused: str = "") -> str:
        """Empty if the user has to sign in. `refused` is a token that the server has just turned down."""

    async def note_lacking(self, scopes: Sequence[str]) -> None:
        """The server turned a request down, so the next `login` must find it and ask for these too."""

    async def close(self) -> None: ...


class StoredTokens:
    """No token is given out before the sessions know it as a secret."""

    def __init__(self, server: str, url: str, sessions: Sequence["Session"], owner: str = "") -> None:
        """`owner` is the server's id in the sessions, if that is another."""
        self._owner = owner or server
        self._server, self._url, self._sessions = server, url, sessions
        self._paths = _path(server, url), _path("", url)
        self._stamps: list[tuple[int, ...]] = [(), ()]
        self._grant: Grant | None = None
        self._tainted: Grant | None = None
        self._refreshing: asyncio.Task[Grant | None] | None = None
        self._next_early_try = 0.0

    async def current(self, refused: str = "") -> str:
        grant, now = self._load(), time.time()
        await self._taint(grant)
        if grant and grant.refresh_token:
            is_spent = refused == grant.access_token or now >= (grant.expires_at or now + 1)
            if is_spent or now >= max(grant.refresh_at or now + 1, self._next_early_try):
                try:
                    await self._taint(grant := await self._refresh(grant))
                except InterlockError:
                    if is_spent:
                        raise
                    self._next_early_try = time.time() + _RETRY_SECONDS
        return grant.access_token if grant else ""

    async def note_lacking(self, scopes: Sequence[str]) -> None:
        known = self._load() or Grant(self._server, self._url)
        async with locked(known) as stored:
            grant = stored or known
            if (noted := replace(grant, scopes=scopes_in(*grant.scopes, *scopes))) != stored:
                save(noted)

    async def close(self) -> None:
        if self._refreshing:
            await asyncio.gather(self._refreshing, return_exceptions=True)

    def has_grant(self) -> bool:
        return self._load() is not None

    def _load(self) -> Grant | None:
        """A sign-in or a refresh in another process counts from the next request."""
        if (stamps := list(map(stamp, self._paths))) != self._stamps:
            self._grant, self._stamps = find_grant(self._server, self._url), stamps
        return self._grant

    async def _refresh(self, stale: Grant) -> Grant | None:
        if self._refreshing is None or self._refreshing.done():
            self._refreshing = asyncio.create_task(_refreshed(stale))
        return await asyncio.shield(self._refreshing)

    async def _taint(self, grant: Grant | None) -> None:
        if grant and grant != self._tainted and (secrets := grant.secrets()):
            for session in self._sessions:
                decision = await session.decide(Seed(server=self._owner, secrets=secrets, signed_in=True))
                if decision.blocked:
                    raise InterlockError(decision.findings[-1].message)
            self._tainted = grant
