"""`allow_flows`: matching an entry, and writing the narrowest one."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from interlock.calls.hosts import host_matches
from interlock.calls.tools import tool_matches
from interlock.guards.fixes import fix_yaml
from interlock.model.policy import Flow
from interlock.model.secret import SecretRef

MAX_SUGGESTED_FLOWS = 20
_PLAIN_NAME = re.compile(r"[A-Za-z_][\w./-]{0,127}", re.ASCII)


def names_secret(flow: Flow, secret: SecretRef) -> bool:
    return any(
        name and fnmatchcase(name, flow.secret) for name in (secret.kind, secret.name, secret.fingerprint)
    )


def flow_allows(flow: Flow, secret: SecretRef, server: str, tool: str, hosts: Sequence[str]) -> bool:
    """`hosts` is everywhere the call can send to, or empty when that is not known."""
    if not (flow.tool or flow.host) or not names_secret(flow, secret):
        return False
    if flow.tool and not tool_matches(flow.tool, server, tool):
        return False
    return not flow.host or (bool(hosts) and all(host_matches(flow.host, host) for host in hosts))


def suggest_flows(secrets: Iterable[SecretRef], tool: str = "", host: str = "") -> str:
    """Policy YAML that lets these secrets go to this tool and host, and nowhere else."""
    where = {key: text for key, text in (("tool", tool), ("host", host)) if text}
    names = dict.fromkeys(
        secret.name if _PLAIN_NAME.fullmatch(secret.name) else secret.kind for secret in secrets
    )
    return fix_yaml(
        {"allow_flows": [{"secret": name, **where} for name in list(names)[:MAX_SUGGESTED_FLOWS]]}
    )
