"""A resolved policy: presets merged, durations in seconds, sizes in bytes, paths absolute.

`${NAME}` stays unexpanded, so that a policy can be shown and digested without its credentials.
schemas/policy.schema.json describes every key; the defaults here are those of the `default` preset.
"""

import hashlib
from enum import StrEnum
from typing import Literal

import msgspec
from msgspec import Struct

from interlock.model.operations import Alerts, Audit, Metrics, Retention, Scope, Sensor
from interlock.model.rules import Rules


class Tag(StrEnum):
    SENSITIVE_SOURCE = "sensitive_source"
    CONFIDENTIAL = "confidential"
    UNTRUSTED = "untrusted"
    PUBLIC = "public"
    EXTERNAL_SINK = "external_sink"
    LOCAL = "local"
    SHELL = "shell"


class Server(Struct, frozen=True):
    id: str
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    provides_tags: tuple[Tag, ...] = ()
    profile: str = ""
    hosts: tuple[str, ...] = ()
    """Hosts to which the server may send its own configured credentials."""
    user: str = ""
    startup_timeout: float = 30.0


class Token(Struct, frozen=True):
    """A caller's taint follows the name, so the token can be changed."""

    name: str
    token: str


class Transport(Struct, frozen=True):
    mode: Literal["stdio", "http"] = "stdio"
    listen: str = "127.0.0.1:8765"
    tokens: tuple[str | Token, ...] = ()
    allowed_origins: tuple[str, ...] = ()
    allowed_hosts: tuple[str, ...] = ()
    max_sessions: int = 256
    idle_timeout: float = 1800.0
    max_message_bytes: int = 128 * 1024 * 1024


class UntrustedOrigins(Struct, frozen=True):
    tool_results: bool = True


class Trifecta(Struct, frozen=True):
    leg_ttl: float = 1800.0
    decay_after_calls: int = 32
    content_bind_min_len: int = 16
    max_decode_depth: int = 32


class SecretPattern(Struct, frozen=True):
    id: str
    regex: str
    hosts: tuple[str, ...] = ()


class Secrets(Struct, frozen=True):
    patterns: tuple[SecretPattern, ...] = ()
    ignore: tuple[str, ...] = ()
    """Globs of kinds and variable names that are not to be tainted."""
    stand_ins: bool = True
    keep_real: tuple[str, ...] = ()
    """Globs of the kinds, names and fingerprints that get no stand-in inside an enclosure."""
    max_count: int = 50_000
    max_bytes: int = 16 * 1024 * 1024


class Bounds(Struct, frozen=True, kw_only=True):
    """The calls that an entry is for. Every key that is given must match."""

    tool: str = ""
    host: str = ""
    program: str = ""
    recipient: str = ""
    path: str = ""
    command: str = ""
    arguments: tuple[str, ...] | None = None
    """Those that name a channel, a repository or the like, each as `NAME=VALUE`."""


class Flow(Bounds, frozen=True):
    """A wanted flow."""

    secret: str
    """A glob over the secret's kind, variable name or fingerprint."""
    slot: Literal["any", "credential"] = "any"


class Waiver(Bounds, frozen=True):
    """Turns one rule off for some calls. EXFIL is never waived: that takes a `Flow`."""

    rule: str
    tool: str
    reason: str = ""


class Enclosure(Struct, frozen=True):
    tunnel: tuple[str, ...] = ()
    sockets: tuple[str, ...] = ()


class Policy(Struct, frozen=True):
    version: int = 1
    enforcement: Literal["block", "monitor"] = "block"
    fail_closed: bool = True
    on_unchecked: Literal["flag", "block"] = "block"
    block_response: Literal["tool_error", "jsonrpc_error"] = "tool_error"
    protect_self: bool = True
    transport: Transport = Transport()
    servers: tuple[Server, ...] = ()
    profiles: dict[str, str] = {}
    """Tag profiles by server id, for servers that `servers` does not start."""
    tool_tags: dict[str, tuple[Tag, ...]] = {}
    untrusted_origins: UntrustedOrigins = UntrustedOrigins()
    trifecta: Trifecta = Trifecta()
    secrets: Secrets = Secrets()
    allow_flows: tuple[Flow, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    egress_allowlist: tuple[str, ...] = ()
    model_hosts: tuple[str, ...] = ()
    sensitive_paths: tuple[str, ...] = ()
    rules: Rules = Rules()
    audit: Audit = Audit()
    recordings: Retention = Retention()
    metrics: Metrics = Metrics()
    alerts: Alerts = Alerts()
    enclosure: Enclosure = Enclosure()
    sensor: Sensor = Sensor()
    scope: Scope = Scope()

    @property
    def fails_closed(self) -> bool:
        """Whether what Interlock itself failed to judge, record or watch is stopped. Else it goes UNCHECKED.

        A failure on an event becomes a finding, in `Session.decide`. Where there is no session to ask, as in
        a hook without its daemon or a sensor that has gone blind, this gives the same answer.
        """
        return self.fail_closed and self.enforcement == "block"


def policy_digest(policy: Policy) -> str:
    """The same for any two files that resolve to the same policy."""
    return "sha256:" + hashlib.sha256(msgspec.json.encode(policy, order="deterministic")).hexdigest()
