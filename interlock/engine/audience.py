"""Who a secret is for, and the one table that says which of its flows are wanted."""

import re
from collections.abc import Iterator
from enum import Enum, IntEnum, auto
from functools import cached_property

from interlock.calls.credentials import names_a_credential, slots_of
from interlock.calls.hosts import host_matches, is_loopback, parse_port, split_port
from interlock.calls.names import LOOKING, verb_of, vocabulary
from interlock.calls.parts import File, Host, Link, Machine, NamedProgram, Part, Place, Slot, ToolServer
from interlock.calls.references import OUTPUT_KIND
from interlock.engine.learning import is_pasted
from interlock.engine.requests import PendingRequest
from interlock.model.catalog import Catalog
from interlock.model.policy import Policy
from interlock.model.secret import HeldSecret, Issuer, Origin
from interlock.taint.formats import formats_of
from interlock.taint.logins import logins_of
from interlock.text.words import words_of

HTTPS = 443
_PASSWORDS = ("password", "passwd", "pwd", "pass")
LOGIN_SLOTS = (Slot.CREDENTIAL, Slot.CUSTOM_HEADER)


class Membership(Enum):
    """The ways of being in a secret's audience."""

    POLICY = auto()
    """An `allow_flows` entry covers the call."""
    POLICY_FOR_LOGINS = auto()
    """One with `slot: credential` does."""
    OWNERS_CHOICE = auto()
    """A server's own socket, for what that server was configured with, or was given in a wanted flow."""
    OWNERS_SERVICE = auto()
    """The same, at a host that the server's own credential is for."""
    VENDOR = auto()
    NAMED_HOST = auto()
    """The host of its own URL, or one that the user's files, environment or policy name for it."""
    ISSUER = auto()
    OWN_FILE = auto()
    SIGNED_URL = auto()
    LOOPBACK = auto()
    LOCAL_SERVICE = auto()
    """Loopback, for a secret that is known as no other service's."""
    LOCAL_PROGRAM = auto()
    SECRET_STORE = auto()
    TERMINAL = auto()


BY_POLICY = {"any": Membership.POLICY, "credential": Membership.POLICY_FOR_LOGINS}


class Ruling(IntEnum):
    REFUSED = 0
    ALLOWED = 1
    RESTORED = 2
    """Allowed, and a stand-in for the secret is swapped back on the way."""


# A flow is wanted when its destination is in the secret's audience, and the secret stands in a slot made for
# it. MCP calls, commands and sockets are all cut into parts, and each part is looked up here.
#
# - A service gets its secret as a login, and never as data. Whoever answers at api.github.com knows the token
#   already, but a token in the body of a request ends up in a gist, where anybody can read it.
# - A vendor gets it only in its own auth header. It serves strangers too, and may keep any other header or
#   field for one of them. The user's own services have no such tenants, and take a login as they like.
# - Only the user can allow data: in the policy, or by giving a server a credential of its own. A signed URL
#   is the exception, being both the address and the login.
# - The gateway swaps a stand-in back only for a receiver that has a claim to this very secret. Anything can
#   listen on loopback or run as a program, the agent's own code included, and would tell the agent the value.
#
# A part with several destinations gets the worst of their rulings. A destination that is in the audience in
# several ways gets the best.
_NO, _YES, _SWAP = Ruling
_SLOTS = (Slot.CREDENTIAL, Slot.CUSTOM_HEADER, Slot.FIELD, Slot.FILE_CONTENT, Slot.DATA)
# fmt: off
TABLE = {
    #                          credential  custom header  field  file content  data
    Membership.POLICY:            (_SWAP,      _SWAP,     _SWAP,    _SWAP,     _SWAP),
    Membership.POLICY_FOR_LOGINS: (_SWAP,      _SWAP,     _NO,      _NO,       _NO),
    Membership.OWNERS_CHOICE:     (_YES,       _YES,      _YES,     _NO,       _YES),
    Membership.OWNERS_SERVICE:    (_SWAP,      _SWAP,     _SWAP,    _NO,       _YES),
    Membership.VENDOR:            (_SWAP,      _NO,       _NO,      _NO,       _NO),
    Membership.NAMED_HOST:        (_SWAP,      _SWAP,     _SWAP,    _NO,       _NO),
    Membership.ISSUER:            (_SWAP,      _SWAP,     _SWAP,    _NO,       _NO),
    Membership.OWN_FILE:          (_NO,        _NO,       _NO,      _SWAP,     _NO),
    Membership.SIGNED_URL:        (_NO,        _NO,       _NO,      _NO,       _SWAP),
    Membership.LOOPBACK:          (_YES,       _YES,      _NO,      _NO,       _NO),
    Membership.LOCAL_SERVICE:     (_YES,       _YES,      _YES,     _NO,       _NO),
    Membership.LOCAL_PROGRAM:     (_YES,       _YES,      _YES,     _NO,       _NO),
    Membership.SECRET_STORE:      (_YES,       _NO,       _NO,      _NO,       _NO),
    Membership.TERMINAL:          (_NO,        _NO,       _NO,      _NO,       _YES),
}
# fmt: on


def ruling_for(member: Membership, slot: Slot) -> Ruling:
    return TABLE[member][_SLOTS.index(slot)]


def issuer_of(request: PendingRequest, catalog: Catalog) -> Issuer | None:
    """Who gave the answer to this request. A file or a command shows what it did not issue."""
    if request.read_paths or len(request.fetches) > 1:
        return None
    words, known = words_of(request.tool), vocabulary(catalog)
    if request.fetches:
        is_client = not slots_of(catalog).connecting_words.isdisjoint(words)
        return Issuer(request.fetches[0], relayed=is_client or request.runs_commands)
    if request.runs_commands:
        return None
    shows_writing = verb_of(request.tool, catalog) in LOOKING and not known.writings.isdisjoint(
        word.removesuffix("s") for word in words
    )
    return Issuer(relayed=shows_writing and known.issuer_words.isdisjoint(words))


class Audience:
    """One secret's. It reads what was kept with the secret, and adds only what the policy gives."""

    def __init__(self, held: HeldSecret, policy: Policy, catalog: Catalog) -> None:
        self._secret = held.secret
        self._origins = held.origins
        self._catalog = catalog
        self._declared = [
            host
            for pattern in policy.secrets.patterns
            if pattern.id == held.secret.kind
            for host in pattern.hosts
        ]

    def ruling(self, part: Part) -> Ruling:
        slot = Slot.CREDENTIAL if part.name and self._answers_to(part) else part.slot
        # A document is nobody's login.
        if self._secret.whole_text and slot is not Slot.FILE_CONTENT:
            slot = Slot.DATA
        return min((self._ruling(place, slot) for place in part.to), default=Ruling.REFUSED)

    def _answers_to(self, part: Part) -> bool:
        """Its own name in any spelling. For a run, also one that is plainly for the same credential."""
        asked, own = ("".join(words_of(name)) for name in (part.name, self._secret.name))
        if part.name == self._secret.name or (own and asked == own):
            return True
        if Machine.PROGRAM not in part.to or not names_a_credential(
            words_of(re.sub(r"\A(PG|SSH)", r"\1_", part.name)), self._catalog
        ):
            return False
        is_password = own.endswith(_PASSWORDS) or self._secret.kind == "url-password"
        usual = formats_of(self._catalog).named(part.name.upper().removeprefix("TF_VAR_"))
        if (is_password and asked.endswith(_PASSWORDS)) or (usual and usual.id == self._secret.kind):
            return True
        # A name such as AUTH_TOKEN says of no service that it is to get the secret.
        if self._is_no_services and not self._owners_in(part.name):
            return True
        if self._owners:
            return not self._owners.isdisjoint(words_of(part.name))
        return asked.endswith(own) or own.endswith(asked)

    @cached_property
    def _owners(self) -> set[str]:
        """The words that say whose it is, such as `stripe`."""
        kind = self._secret.kind
        vendor = [
            known.id.partition("-")[0]
            for known in formats_of(self._catalog).all
            if known.id == kind and known.hosts
        ]
        return self._owners_in(self._secret.name).union(vendor)

    def _owners_in(self, name: str) -> set[str]:
        slots = slots_of(self._catalog)
        return set(words_of(name)) - slots.credential_words - slots.key_words - slots.plain_words

    @property
    def _is_no_services(self) -> bool:
        """Whether no host beyond this machine is known for it."""
        return all(is_loopback(split_port(one)[0].strip("[]")) for one in self._secret.hosts)

    def _ruling(self, place: Place, slot: Slot) -> Ruling:
        rulings = [ruling_for(member, slot) for member in self.members(place)]
        if isinstance(place, ToolServer) and place.hosts:
            rulings.append(min(self._ruling(host, slot) for host in place.hosts))
        return max(rulings, default=Ruling.REFUSED)

    def members(self, place: Place) -> Iterator[Membership]:
        first = self._origins[0]
        match place:
            case Host():
                yield from self._members_by_host(place)
            case ToolServer() if first.issuer and first.server == place.id:
                # What a server only showed, in a ticket say, it might as well post for the agent.
                if not (first.issuer.relayed and place.passes_on):
                    yield Membership.ISSUER
            case File() if any(_is_same_file(origin, place) for origin in self._origins):
                yield Membership.OWN_FILE
            # A key that the user pasted has no file yet, and a dotenv file is where it belongs.
            case File(on_this_machine=True) if any(map(is_pasted, self._origins)):
                if logins_of(self._catalog).is_dotenv(place.path.rpartition("/")[2]):
                    yield Membership.OWN_FILE
            case Link() if place.url == self._secret.signed_url:
                yield Membership.SIGNED_URL
            case Machine.PROGRAM:
                yield Membership.LOCAL_PROGRAM
            # As `sentry-cli` is for SENTRY_AUTH_TOKEN.
            case NamedProgram() if any(place.name.startswith(word) for word in self._owners if word[3:]):
                yield Membership.LOCAL_PROGRAM
            case Machine.STORE:
                yield Membership.SECRET_STORE
            case Machine.TERMINAL:
                yield Membership.TERMINAL

    def _members_by_host(self, host: Host) -> Iterator[Membership]:
        is_local = is_loopback(host.name)
        if is_local and host.direct:
            yield Membership.LOOPBACK
            if self._is_no_services:
                yield Membership.LOCAL_SERVICE
        if any(self._is_declared(pattern, host) for pattern in self._declared):
            yield Membership.NAMED_HOST
        # On loopback there is nobody in between, but a second host of the call may lie beyond it.
        if not host.direct if is_local else host.unverified:
            return
        issuer = self._origins[0].issuer
        if issuer and host_matches(issuer.host, host.endpoint):
            yield Membership.ISSUER
        registries = vocabulary(self._catalog).registries.get(self._secret.kind, ())
        if any(is_vendors_api(registry, host) for registry in registries):
            yield Membership.VENDOR
        for pattern in self._secret.hosts:
            is_printers = self._secret.kind == OUTPUT_KIND and "*" in pattern
            if is_printers or pattern in formats_of(self._catalog).hosts:
                if is_vendors_api(pattern, host):
                    yield Membership.VENDOR
            elif self._is_named(pattern, host):
                yield Membership.NAMED_HOST

    def _is_declared(self, pattern: str, host: Host) -> bool:
        return host_matches(pattern, host.endpoint) and not (
            "*" in pattern and is_rented(host, self._catalog)
        )

    def _is_named(self, pattern: str, host: Host) -> bool:
        name, port_text = split_port(pattern)
        if name.strip("[]") != host.name:
            return False
        port, usual = parse_port(port_text) if port_text else None, vocabulary(self._catalog).service_ports
        if host.port == HTTPS:
            return host.tls and port in (None, HTTPS)
        # Where one side gives no port, it means the usual one of its protocol.
        if port and host.port:
            return port == host.port
        return (port or host.port) in (0, HTTPS, *usual)


def is_rented(host: Host, catalog: Catalog) -> bool:
    return any(host_matches(pattern, host.name) for pattern in vocabulary(catalog).rented_hosts)


def is_vendors_api(pattern: str, host: Host) -> bool:
    """As in a certificate, `*` stands within one label, so that it cannot take in a tenant's name as well."""
    name, port = split_port(pattern)
    is_usual = (host.tls and host.port == HTTPS) or not host.port
    return (
        bool(port or is_usual)
        and name.count(".") == host.name.count(".")
        and host_matches(pattern, host.endpoint)
    )


def _is_same_file(origin: Origin, file: File) -> bool:
    if origin.path != file.path:
        return False
    if file.on_this_machine and not origin.place:
        return True
    return origin.server == file.server and set(file.place) <= set(origin.place)
