"""Who may talk to the HTTP listener."""

import hashlib
import hmac
from collections.abc import Mapping

from interlock.model.errors import InterlockError
from interlock.model.policy import Transport
from interlock.model.values import utf8
from interlock.policy.environment import expand_credential
from interlock.system.addresses import is_loopback

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


def authority(host: str, port: int | None = None) -> str:
    return (f"[{host}]" if ":" in host else host) + ("" if port is None else f":{port}")


def _digest(text: str) -> bytes:
    return hashlib.sha256(utf8(text)).digest()


def credential_of(headers: Mapping[str, str]) -> bytes:
    """A digest that is the same however the Authorization header is spaced. Empty without one."""
    words = headers.get("Authorization", "").split()
    return _digest(" ".join([words[0].lower(), *words[1:]])) if words else b""


class Admission:
    def __init__(self, transport: Transport, host: str, environ: Mapping[str, str]) -> None:
        tokens = [expand_credential(token, environ, "transport.tokens") for token in transport.tokens]
        if not tokens and not is_loopback(host):
            raise InterlockError(
                "transport.listen is not a loopback address, so callers need a token.",
                'Add `transport: {tokens: ["${INTERLOCK_TOKEN}"]}`, or listen on 127.0.0.1.',
            )
        self._tokens = [_digest(f"bearer {token}") for token in tokens]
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

    def accepts(self, credential: bytes) -> bool:
        return not self._tokens or any(hmac.compare_digest(credential, token) for token in self._tokens)

    def _allows_origin(self, origin: str, own: set[str]) -> bool:
        return origin in self._origins or (
            origin.startswith("http://") and origin.removeprefix("http://") in own
        )
