"""Who may talk to the HTTP listener, and which caller a request is from."""

import hashlib
import hmac
from collections.abc import Mapping

from interlock.model.errors import InterlockError
from interlock.model.policy import Token, Transport
from interlock.model.values import utf8
from interlock.policy.environment import expand_credential
from interlock.system.addresses import is_loopback
from interlock.system.home import local_key

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


def authority(host: str, port: int | None = None) -> str:
    return (f"[{host}]" if ":" in host else host) + ("" if port is None else f":{port}")


def _digest(text: str) -> bytes:
    return hashlib.sha256(utf8(text)).digest()


def _credential_of(headers: Mapping[str, str]) -> bytes:
    """A digest that is the same however the Authorization header is spaced. Empty without one."""
    words = headers.get("Authorization", "").split()
    return _digest(" ".join([words[0].lower(), *words[1:]])) if words else b""


class Admission:
    def __init__(self, transport: Transport, host: str, environ: Mapping[str, str]) -> None:
        entries = [Token("", entry) if isinstance(entry, str) else entry for entry in transport.tokens]
        tokens = [expand_credential(entry.token, environ, "transport.tokens") for entry in entries]
        if not tokens and not is_loopback(host):
            raise InterlockError(
                "transport.listen is not a loopback address, so callers need a token.",
                'Add `transport: {tokens: ["${INTERLOCK_TOKEN}"]}`, or listen on 127.0.0.1.',
            )
        self._key = local_key("caller")
        self._callers: dict[bytes, str] = {}
        for entry, token in zip(entries, tokens, strict=True):
            credential = _digest(f"bearer {token}")
            caller = (
                self._disguised(b"name", utf8(entry.name))
                if entry.name
                else self._disguised(b"token", credential)
            )
            if self._callers.setdefault(credential, caller) != caller:
                raise InterlockError(
                    "Two callers in transport.tokens have the same token.", "Give each a token of its own."
                )
        self._names = {*_LOOPBACK_NAMES, authority(host).lower()}
        self._hosts = {name.lower() for name in transport.allowed_hosts}
        self._origins = {origin.lower().rstrip("/") for origin in transport.allowed_origins}

    def refusal(self, headers: Mapping[str, str], local_address: tuple[str, int]) -> tuple[int, str] | None:
        """The status and words for a request that is not let in."""
        address, port = local_address
        names = self._names | {authority(address)}
        own = {f"{name}:{port}" for name in names} | (names if port == 80 else set())
        host = headers.get("Host", "").lower()
        if host not in own and not {host, host.removesuffix(f":{port}")} & self._hosts:
            return 403, "This Host is not allowed. Add it to transport.allowed_hosts."
        if "Origin" in headers and not self._allows_origin(headers["Origin"].lower(), own):
            return 403, "This Origin is not allowed. Add it to transport.allowed_origins."
        return None

    def caller_of(self, headers: Mapping[str, str]) -> str | None:
        """Its id, which is empty for a caller with no credential. None if its token is not accepted."""
        credential = _credential_of(headers)
        if not self._callers:
            return self._disguised(b"token", credential) if credential else ""
        return next(
            (who for token, who in self._callers.items() if hmac.compare_digest(credential, token)), None
        )

    def _disguised(self, kind: bytes, identity: bytes) -> str:
        """It names a folder, so without the key no guess at a credential can be tried against it."""
        return hashlib.blake2b(identity, key=self._key, person=kind, digest_size=16).hexdigest()

    def _allows_origin(self, origin: str, own: set[str]) -> bool:
        return origin in self._origins or (
            origin.startswith("http://") and origin.removeprefix("http://") in own
        )
