"""The flows of a secret over a socket that are no leak."""

from interlock.engine.destinations import is_vendors
from interlock.engine.flows import flow_allows
from interlock.engine.sockets.configured import Configured
from interlock.engine.sockets.peers import Peer
from interlock.engine.state import SessionState

SOCKET_TOOL = "socket"
"""Stands for a server's sockets where a policy names a tool: `SERVER/socket`."""


class Excuses:
    """Answers for one server and one peer."""

    def __init__(self, state: SessionState, server: str, peer: Peer, configured: Configured) -> None:
        self._state = state
        self._server = server
        self._peer = peer
        self._configured = configured

    def allows(self, secret_id: int) -> bool:
        return self._is_listed(secret_id) or self._was_let_through(secret_id) or self._goes_home(secret_id)

    def may_be_going_home(self, secret_id: int) -> bool:
        """It is the server's own credential, and nothing says which service it is for."""
        return self._is_own(secret_id) and not (
            self._state.store.get(secret_id).secret.hosts or self._listed_hosts()
        )

    def tolerates(self, secret_id: int) -> bool:
        return self.allows(secret_id) or self.may_be_going_home(secret_id)

    def _is_listed(self, secret_id: int) -> bool:
        # A glob over a server's tools is not taken to mean its sockets too.
        flows = [
            flow
            for flow in self._state.policy.allow_flows
            if flow.tool.rpartition("/")[2] in ("", SOCKET_TOOL)
        ]
        secret = self._state.store.ref(secret_id) if flows else None
        places: list[tuple[str, ...]] = [(known,) for known in self._peer.endpoints] or [()]
        return secret is not None and any(
            flow_allows(flow, secret, self._server, SOCKET_TOOL, place) for flow in flows for place in places
        )

    def _was_let_through(self, secret_id: int) -> bool:
        hosts = self._state.let_through.get(self._server, {}).get(secret_id)
        return hosts is not None and (not hosts or self._peer.is_among(hosts))

    def _goes_home(self, secret_id: int) -> bool:
        if not self._is_own(secret_id):
            return False
        vendor = self._state.store.get(secret_id).secret.hosts
        return self._peer.is_among((*self._listed_hosts(), *self._configured.hosts)) or any(
            is_vendors(known, vendor, self._state.catalog) for known in self._peer.endpoints
        )

    def _is_own(self, secret_id: int) -> bool:
        origins = self._state.store.get(secret_id).origins
        return any(origin.configured and origin.server == self._server for origin in origins)

    def _listed_hosts(self) -> tuple[str, ...]:
        return next((server.hosts for server in self._state.policy.servers if server.id == self._server), ())
