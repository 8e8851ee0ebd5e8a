"""Who is at the far end, and whether it may be reached: at all, and with bytes that cannot be read."""

import hmac
from base64 import b64encode
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.hosts import Destination, canonical_host, endpoint, host_matches, is_loopback, split_port
from interlock.calls.parts import Host
from interlock.calls.reach import Reach
from interlock.engine.sockets.call import SOCKET_TOOL
from interlock.engine.sockets.connections import Configured, Peer, configured_hosts
from interlock.engine.state import SessionState
from interlock.matching.escapes import from_base64
from interlock.model.decision import Finding, Verdict
from interlock.model.events import Enclosed, GatewayEvent, McpMessage
from interlock.rules.call import ToolCall
from interlock.rules.findings import draft, fix_yaml
from interlock.rules.patterns import check_hosts, is_host_listed, section_for

UNREAD = "unread-traffic"
SSH_PORT = 22
_HASHED = "|1|"


class Inside(Struct, frozen=True):
    """One enclosure, as it was at its start. Nothing that is written later widens it."""

    start: Enclosed
    configured: Configured = Configured()
    named: tuple[str, ...] = ()
    """The hosts that the user's credential files and environment named."""


def inside_of(state: SessionState, start: Enclosed) -> Inside:
    return Inside(start, configured_hosts(state.servers.get(start.server)), tuple(state.users_hosts))


def peer_of(event: GatewayEvent) -> Peer:
    """It has no endpoint, and so is in no audience, if somebody else may be the one who reads the bytes."""
    host = canonical_host(event.host) or event.host
    shown = endpoint(host, event.port) if event.port else host
    is_overheard = event.tls != "verified" and not all(map(is_loopback, proxies_of(event)))
    if event.inbound or is_overheard or _other_names(event):
        return Peer(shown)
    names = dict.fromkeys(filter(None, (host, canonical_host(event.address))))
    return Peer(shown, host, tuple(endpoint(name, event.port) for name in names))


def hosts_of(event: GatewayEvent, peer: Peer) -> list[Host]:
    names = [canonical_host(split_port(known)[0]) for known in peer.endpoints]
    if "127.0.0.1" in names or "::1" in names:
        names = list(dict.fromkeys([*names, "localhost", "127.0.0.1"]))
    return [Host(name, event.port, event.tls == "verified", event.tls == "unverified") for name in names]


def proxies_of(event: GatewayEvent) -> list[str]:
    return [canonical_host(split_port(proxy)[0]) for proxy in event.proxies]


def _other_names(event: GatewayEvent) -> list[str]:
    """This machine has many names for itself."""
    names = [canonical_host(split_port(name)[0]) for name in event.other_names]
    is_local = is_loopback(canonical_host(event.address or event.host))
    return [name for name in names if not (is_local and is_loopback(name))]


def broken_host_rules(state: SessionState, event: GatewayEvent) -> list[Finding]:
    """Each name that could route the bytes must pass. An address can be denied, or stand for its name."""
    message = McpMessage(server=event.server, to="server", message={})
    call = ToolCall(message, "", SOCKET_TOOL, frozenset(), None, Reach())
    if event.inbound or not (section := section_for(state.policy.rules, "hosts", call)):
        return []

    def going_to(names: Iterable[str]) -> ToolCall:
        places = (Destination("host", name, canonical_host(name), "", event.port) for name in names)
        fresh = tuple(one for one in places if one.raw and one.endpoint not in state.permitted_hosts)
        return replace(call, reach=Reach(destinations=fresh))

    patterns, by_address = section.patterns, going_to([event.address])
    unbounded = replace(section, patterns=replace(patterns, allow=()))
    is_listed = any(is_host_listed(patterns.allow, one) for one in by_address.reach.destinations)
    by_name = going_to(
        [event.host, *_other_names(event), *(p for p in proxies_of(event) if not is_loopback(p))]
    )
    named = going_to([event.host]).reach.destinations
    is_excepted = not named or is_host_listed(patterns.exempt, named[0])
    return check_hosts(unbounded if is_listed else section, by_name) or (
        [] if is_excepted else check_hosts(unbounded, by_address)
    )


def is_tunnel(tunnels: Iterable[str], event: GatewayEvent) -> bool:
    # What a tunnel carries is encrypted from end to end, whichever proxy it takes.
    return peer_of(replace(event, proxies=())).is_among(tunnels)


def refusal_of_unread(
    state: SessionState, inside: Inside, event: GatewayEvent, protocol: str
) -> list[Finding]:
    peer = peer_of(replace(event, proxies=()))
    listed = (host for server in state.policy.servers if server.id == event.server for host in server.hosts)
    known = (*state.policy.enclosure.tunnel, *inside.start.tunnels, *inside.named, *inside.configured.hosts)
    hosts = hosts_of(event, peer)
    if peer.is_among((*known, *listed)) or any(
        is_loopback(host.name) or _is_known_to_ssh(inside.start.known_hosts, host) for host in hosts
    ):
        return []
    finding = draft(
        Verdict.VIOLATION,
        UNREAD,
        f"{protocol} to {peer.shown} cannot be read, and neither known_hosts, the credential files nor the "
        "settings named that host at the start. The user can list it under enclosure.tunnel.",
        stops=True,
        destination=peer.shown,
        policy_key="enclosure.tunnel",
        fix=fix_yaml({"enclosure": {"tunnel": [peer.shown]}}) if hosts else "",
    )
    return [finding]


def _is_known_to_ssh(entries: Iterable[str], host: Host) -> bool:
    name = host.name if host.port == SSH_PORT else f"[{host.name}]:{host.port}"
    for entry in entries:
        if entry.startswith(_HASHED):
            salt, _, digest = entry.removeprefix(_HASHED).encode().partition(b"|")
            if b64encode(hmac.digest(from_base64(salt), name.encode(), "sha1")) == digest:
                return True
        elif entry.lower() == name or (
            # A bare `*` names no host.
            entry.startswith("*.") and host.port == SSH_PORT and host_matches(entry, host.name)
        ):
            return True
    return False
