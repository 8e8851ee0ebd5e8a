"""The flows of a secret that are no leak: those the policy allows, and going home.

A secret goes home, in a call that can take it nowhere else, when it is
- saved to the file it was read from, through the same server;
- the credential, and nothing but the credential, of a call to its issuer or its vendor's API; or
- part of the signed URL that is being fetched.
"""

from functools import cached_property

from interlock.calls.credentials import without_credentials, without_logins
from interlock.calls.kinds import words_of
from interlock.calls.locality import stays_on_the_machine
from interlock.calls.urls import url_destination
from interlock.calls.verbs import LOOKING, verb_of
from interlock.engine.destinations import is_vendors, known_hosts, place_of, requested_hosts, vocabulary
from interlock.engine.flows import flow_allows
from interlock.engine.requests import Outgoing
from interlock.engine.state import SessionState
from interlock.model.secret import HeldSecret
from interlock.model.values import Json
from interlock.proof.result import Scan

MAX_VENDORS = 8
"""In one command. Each costs a scan."""
_READING_VERBS = frozenset({"get", "list", "read", "search", "fetch", "find"})


class WantedFlows:
    """Answers for one call, working out each fact about it at most once."""

    def __init__(self, state: SessionState, call: Outgoing) -> None:
        self._state = state
        self._call = call
        self._outside_credentials: dict[frozenset[str], frozenset[int]] = {}
        self._scans_without_url: dict[str, Scan] = {}

    @cached_property
    def hosts(self) -> tuple[str, ...]:
        reach = self._call.reach
        if reach.destinations or reach.commands:
            return known_hosts(self._call, self._state.catalog)
        start = self._state.servers.get(self._call.event.server)
        remote = start and start.url and url_destination(start.url, "")
        return (remote.endpoint,) if remote and remote.host else ()

    @cached_property
    def _logins(self) -> tuple[str, ...]:
        """The hosts that a credential can be presented to."""
        return requested_hosts(self._call) or self.hosts

    def allows(self, secret_id: int) -> bool:
        return self._saved_where_read(self._state.store.get(secret_id)) or self.may_travel_on(secret_id)

    def may_travel_on(self, secret_id: int) -> bool:
        """Whether the flow is wanted beyond the server too, which saving a file is not."""
        held = self._state.store.get(secret_id)
        return (
            self._listed(secret_id)
            or self._is_only_presented(secret_id, held)
            or self._fetches_signed_url(secret_id, held)
        )

    def _listed(self, secret_id: int) -> bool:
        flows = self._state.policy.allow_flows
        if not flows:
            return False
        ref, call = self._state.store.ref(secret_id), self._call
        return any(flow_allows(flow, ref, call.event.server, call.tool, self.hosts) for flow in flows)

    @cached_property
    def _saved_paths(self) -> frozenset[str]:
        """The files that the call writes, if writing files is all that it does."""
        call = self._call
        if not stays_on_the_machine(call.reach) or self._is_named_like_a_sender:
            return frozenset()
        return frozenset(call.real(use.path) for use in call.reach.paths if use.writes)

    def _saved_where_read(self, held: HeldSecret) -> bool:
        if not self._saved_paths:
            return False
        place = place_of(self._call, self._state.catalog).items()
        homes = {
            origin.path
            for origin in held.origins
            if origin.server == self._call.event.server
            and place <= self._state.files.place_of(origin).items()
        }
        return self._saved_paths <= homes

    def _is_only_presented(self, secret_id: int, held: HeldSecret) -> bool:
        call, catalog = self._call, self._state.catalog
        if call.arguments is None:
            return False
        homes = self._homes(secret_id, held)
        if homes is None:
            return False
        if homes not in self._outside_credentials:
            if homes.issuperset(self._logins):
                blanked = without_credentials(call.arguments, catalog, homes.__contains__)
            elif self._is_one_command and len(self._outside_credentials) < MAX_VENDORS:
                name = call.reach.commands[0].argument
                blanked = without_logins(call.arguments, name, catalog, homes.__contains__)
            else:
                return False
            self._outside_credentials[homes] = self._state.matcher.scan(call.sent(blanked)).touched
        return secret_id not in self._outside_credentials[homes]

    @property
    def _is_one_command(self) -> bool:
        """And no other argument says where it runs or sends."""
        reach = self._call.reach
        return len(reach.commands) == 1 and all(
            destination.argument == reach.commands[0].argument for destination in reach.destinations
        )

    def _homes(self, secret_id: int, held: HeldSecret) -> frozenset[str] | None:
        """The call's hosts that the secret is for. Empty: it is for the tool itself. None: for neither."""
        if self._goes_to_its_issuer(secret_id, held):
            return frozenset(self._logins)
        vendor, catalog = held.secret.hosts, self._state.catalog
        return frozenset(host for host in self._logins if is_vendors(host, vendor, catalog)) or None

    def hosts_for(self, secret_id: int) -> tuple[str, ...]:
        """Where a secret that may travel on is wanted."""
        homes = None if self._listed(secret_id) else self._homes(secret_id, self._state.store.get(secret_id))
        return tuple(host for host in self.hosts if homes is None or host in homes)

    def _goes_to_its_issuer(self, secret_id: int, held: HeldSecret) -> bool:
        issuer = self._state.issued_by.get(secret_id)
        if issuer is None or issuer.read_paths or held.origins[0].server != self._call.event.server:
            return False
        reach = self._call.reach
        if reach.commands or any(destination.kind != "address" for destination in reach.destinations):
            return self._logins == issuer.fetches and len(self._logins) == 1
        if issuer.runs_commands or issuer.fetches:
            return False
        # A server that only showed the secret, in a ticket say, did not issue it.
        was_issued = vocabulary(self._state.catalog).issuer_words.intersection(words_of(issuer.tool))
        return bool(was_issued) or not (self._is_named_like_a_sender or reach.destinations)

    @property
    def _is_named_like_a_sender(self) -> bool:
        tool = self._call.tool
        words = vocabulary(self._state.catalog).sender_words.intersection(words_of(tool))
        return bool(words) and not (words_of(tool)[0] in _READING_VERBS and verb_of(tool) in LOOKING)

    @property
    def _passes_its_link_on(self) -> bool:
        requests = vocabulary(self._state.catalog).request_words.intersection(words_of(self._call.tool))
        return self._is_named_like_a_sender and not requests

    def _fetches_signed_url(self, secret_id: int, held: HeldSecret) -> bool:
        url, call = held.secret.signed_url, self._call
        if (
            not url
            or not self.hosts
            or self._passes_its_link_on
            or any(destination.raw != url for destination in call.reach.destinations)
        ):
            return False
        if url not in self._scans_without_url:
            self._scans_without_url[url] = self._state.matcher.scan(call.sent(_without(call.arguments, url)))
        return secret_id not in self._scans_without_url[url].touched


def _without(value: Json, text: str) -> Json:
    if isinstance(value, str):
        return value.replace(text, "")
    if isinstance(value, list):
        return [_without(item, text) for item in value]
    if isinstance(value, dict):
        return {key: _without(item, text) for key, item in value.items()}
    return value
