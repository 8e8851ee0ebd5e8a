"""Draft a finding, and write the policy YAML that it offers as a fix.

Whatever notices something returns a draft: a `Finding` with no event number, whose texts may still hold a
secret, and whose action says only whether it asks to stop the call. `finalize` in engine/findings.py is the
one place that waives it, scrubs it and gives it its real action. No draft leaves the engine.
"""

import json
import re
from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from interlock.calls.globs import tool_pattern
from interlock.model.decision import Action, Finding, Verdict
from interlock.model.secret import Origin, SecretRef
from interlock.model.values import Json, JsonObject


def draft(
    verdict: Verdict,
    rule: str,
    message: str,
    *,
    stops: bool,
    ask: bool = False,
    destination: str = "",
    secret: SecretRef | None = None,
    chain: tuple[str, ...] = (),
    bytes_left: int = 0,
    excerpt: str = "",
    excerpt_origin: Origin | None = None,
    policy_key: str = "",
    fix: str = "",
) -> Finding:
    """`ask` says that a person may still allow it."""
    action = Action.PREVENTED if stops else Action.ALLOWED_MONITOR
    return Finding(
        0,
        verdict,
        action,
        rule,
        message,
        destination=destination,
        secret=secret,
        chain=chain,
        bytes_left=bytes_left,
        excerpt=excerpt,
        excerpt_origin=excerpt_origin,
        policy_key=policy_key,
        fix=fix,
        asked=ask,
    )


def violation(
    rule: str, message: str, policy_key: str, fix: str = "", ask: bool = False, destination: str = ""
) -> Finding:
    return draft(
        Verdict.VIOLATION,
        rule,
        message,
        stops=True,
        ask=ask,
        destination=destination,
        policy_key=policy_key,
        fix=fix,
    )


def would_stop(finding: Finding) -> bool:
    return finding.action is Action.PREVENTED


def only_flagged(finding: Finding) -> Finding:
    return replace(finding, action=Action.ALLOWED_MONITOR)


MAX_FIX_ENTRIES = 20
_EXPONENT = re.compile(r"[\d_.]+[eE][-+]?\d+\Z")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def fix_yaml(document: JsonObject) -> str:
    """One line for each top-level key. Nothing if it names a lone surrogate, which no policy can hold."""
    import yaml

    if _SURROGATE.search(json.dumps(document, ensure_ascii=False)):
        return ""

    class Dumper(yaml.SafeDumper):
        """Also quotes a fingerprint such as 12345678901234e5, which a policy would read as a number."""

    Dumper.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, list("0123456789"))
    dump = partial(yaml.dump, Dumper=Dumper, default_flow_style=True, width=1 << 30, sort_keys=False)
    return "\n".join(f"{key}: {str(dump(value)).strip()}" for key, value in document.items())


def read_fix(fix: str) -> JsonObject:
    import yaml

    return dict(yaml.load(fix, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def waiver(rule: str, server: str, tool: str) -> str:
    """For the whole tool. The engine cuts it down to the call."""
    return fix_yaml({"waivers": [{"rule": rule, "tool": tool_pattern(server, tool)}]})


def nested(keys: Iterable[str], value: Json) -> JsonObject:
    for key in reversed(list(keys)):
        value = {key: value}
    return dict(value)


def joint_fix(fixes: Iterable[str]) -> str:
    """One fix that does what all of these do."""
    document: JsonObject = {}
    for fix in filter(None, fixes):
        document = _merged(document, read_fix(fix))
    return fix_yaml(document)


def _merged(first: Json, second: Json) -> Json:
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: _merged(first.get(key), value) for key, value in second.items()}
    if isinstance(first, list) and isinstance(second, list):
        return first + [item for item in second if item not in first]
    return second
