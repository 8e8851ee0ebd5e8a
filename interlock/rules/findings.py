"""A rule's answer when it says no. The engine scrubs it and turns it into a finding.

Write the policy YAML that an objection offers.
"""

import json
import re
from collections.abc import Iterable
from functools import partial

from msgspec import Struct

from interlock.calls.globs import tool_pattern
from interlock.model.decision import Verdict
from interlock.model.secret import Origin
from interlock.model.values import Json, JsonObject


class Objection(Struct, frozen=True):
    rule: str
    message: str
    policy_key: str = ""
    fix: str = ""
    """Policy YAML that lets the same call pass this rule."""
    ask: bool = False
    """A person may still allow it."""
    destination: str = ""
    excerpt: str = ""
    origin: Origin | None = None
    """Where `excerpt` entered the session."""
    verdict: Verdict = Verdict.VIOLATION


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
