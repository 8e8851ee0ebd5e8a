"""Whether a request goes to a model, and whether the user's own account pays for it."""

import re
from fnmatch import fnmatchcase
from urllib.parse import parse_qs

from interlock.calls.credentials import slots_of
from interlock.calls.hosts import is_loopback, split_port
from interlock.engine.gateway.chats import Chats
from interlock.engine.gateway.hosts import peer_of
from interlock.engine.learning import is_issued
from interlock.engine.models import models_of
from interlock.engine.sockets.connections import Peer
from interlock.engine.state import SessionState
from interlock.model.events import Enclosed, Outbound
from interlock.model.secret import BaseUrl, HeldSecret
from interlock.model.values import utf8
from interlock.wire.http import Head

_AWS_KEY_ID = re.compile(r"AWS4-\S+ Credential=(\w+)/")


class EnclosedModels:
    """Those of one enclosure, as they were named at its start."""

    def __init__(self, state: SessionState, start: Enclosed) -> None:
        self._state, self._known = state, models_of(state.catalog)
        server = state.servers.get(start.server)
        self._environment = server.env if server else {}
        named = (*start.base_urls, *self._known.named_by(self._environment))
        self._hosts = tuple(name for url in named for name in _names_of_host(url.host))
        if start.stand_ins:
            state.enclosed_models.put(start.server, self._hosts)
        self._last_secret = state.store.latest_id
        self._first_logins: list[str] | None = None
        self.chats = Chats(state, start.server)
        listed = (BaseUrl(host, self._known.any_keys) for host in state.policy.model_hosts if "*" not in host)
        for url in (*named, *listed):
            if url.keys and url.host not in self._known.providers:
                self._send_keys_to(url)
        for variable, hosts in self._known.usual_hosts.items():
            state.store.widen(utf8(self._environment.get(variable, "")), hosts)

    def _send_keys_to(self, url: BaseUrl) -> None:
        store = self._state.store
        for held in [store.get(one) for one in store.ids()]:
            if any(fnmatchcase(name, glob) for name in self._names_of(held) for glob in url.keys):
                store.widen(held.secret.value, [url.host])

    def _names_of(self, held: HeldSecret) -> list[str]:
        return [held.secret.name.upper(), self._state.login_files.get(held.origins[0].path, "")]

    def is_a_model(self, event: Outbound, peer: Peer) -> bool:
        """The user may name one that has no TLS. Before a connection is made, nothing is known of that."""
        if event.tls == "unverified" or event.kind not in ("connect", "http", "websocket"):
            return False
        is_secure = event.tls == "verified" or event.kind == "connect"
        return (is_secure and self._known.is_a_provider(peer.host)) or self._is_named(peer)

    def _is_named(self, peer: Peer) -> bool:
        return peer.is_among((*self._hosts, *self._state.policy.model_hosts))

    def is_a_chat(self, event: Outbound, request: Head) -> bool:
        path, listed = request.target.partition("?")[0], self._state.policy.model_hosts
        if re.search(self._known.chat_paths, path):
            return self.is_a_model(event, peer_of(event))
        if not (listed and (peer := peer_of(event)).is_among(listed) and self.is_a_model(event, peer)):
            return False
        slots = slots_of(self._state.catalog)
        others = (self._known.storage_paths, slots.token_paths, slots.login_paths)
        return not any(re.search(other, path) for other in others)

    def is_own_account(self, peer: Peer, request: Head, *, is_a_chat: bool) -> bool:
        """No agent is hijacked before it has asked its model, so an unknown first login is its own."""
        headers = (request.headers.get(name, "") for name in self._known.account_headers)
        logins = [
            signed[1] if (signed := _AWS_KEY_ID.match(login)) else login.removeprefix("Bearer ")
            for login in (*headers, *parse_qs(request.target.partition("?")[2]).get("key", ()))
            if login
        ]
        if is_a_chat and self._first_logins is None:
            store = self._state.store
            has_a_key = any(peer.is_among(store.get(one).secret.hosts) for one in store.ids())
            self._first_logins = [] if has_a_key and not self._is_named(peer) else logins
        if not logins:
            return peer.host in self._known.providers or self._is_named(peer)
        return all(map(self._is_the_users, logins))

    def _is_the_users(self, login: str) -> bool:
        store = self._state.store
        secret_id = store.id_of(utf8(login))
        if secret_id and (secret_id <= self._last_secret or is_issued(store.get(secret_id).origins[0])):
            return True
        return login in (self._first_logins or ()) or login in self._environment.values()


def _names_of_host(host: str) -> list[str]:
    """A client that was given `localhost` may connect to either address."""
    name, port = split_port(host)
    is_local = port and is_loopback(name.strip("[]"))
    return [host, *(f"{each}:{port}" for each in ("localhost", "127.0.0.1", "[::1]") if is_local)]
