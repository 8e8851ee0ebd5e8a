"""The sections of a policy that say how Interlock runs. None of them changes a verdict."""

from typing import Literal

from msgspec import Struct


class Retention(Struct, frozen=True):
    """What to delete, oldest first. Zero sets no limit."""

    max_age: float = 0.0
    max_bytes: int = 0


class Audit(Struct, frozen=True):
    enabled: bool = True
    path: str = ""
    """Empty for audit.jsonl in the per-user folder."""
    max_bytes: int = 64 * 1024 * 1024
    keep: int = 10
    max_age: float = 0.0
    """Zero sets no limit."""
    trips: Retention = Retention()


class Metrics(Struct, frozen=True):
    listen: str = ""


class AlertTarget(Struct, frozen=True):
    type: Literal["webhook", "slack", "pagerduty", "ocsf"]
    url: str = ""
    path: str = ""
    routing_key: str = ""
    headers: dict[str, str] = {}
    verdicts: tuple[str, ...] = ("EXFIL", "VIOLATION", "INJECTION", "UNCHECKED")


class Alerts(Struct, frozen=True):
    targets: tuple[AlertTarget, ...] = ()
    max_queued: int = 100_000
    retries: int = 5
    timeout: float = 10.0


class Sensor(Struct, frozen=True):
    socket: str = "/run/interlock/sensor.sock"
    user: str = ""
    tls: bool = True
    pcap_plaintext: bool = False


class Scope(Struct, frozen=True):
    idle_timeout: float = 900.0
    taint_ttl: float = 86_400.0
    store: str = ""
    """A Redis or Valkey URL. Empty for the per-user folder."""
    key: str = ""
