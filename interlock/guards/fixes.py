"""Write the policy YAML that an objection offers."""

import json
import re
from collections.abc import Iterable

from interlock.calls.tools import tool_pattern
from interlock.model.values import Json, JsonObject

MAX_FIX_ENTRIES = 20
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def fix_yaml(document: JsonObject) -> str:
    """One line for each top-level key. Nothing if it names a lone surrogate, which no policy can hold."""
    import yaml

    if _SURROGATE.search(json.dumps(document, ensure_ascii=False)):
        return ""
    return "\n".join(
        f"{key}: {yaml.safe_dump(value, default_flow_style=True, width=1 << 30, sort_keys=False).strip()}"
        for key, value in document.items()
    )


def waiver(rule: str, server: str, tool: str) -> str:
    return fix_yaml({"waivers": [{"rule": rule, "tool": tool_pattern(server, tool)}]})


def nested(keys: Iterable[str], value: Json) -> JsonObject:
    for key in reversed(list(keys)):
        value = {key: value}
    return dict(value)


def joint_fix(fixes: Iterable[str]) -> str:
    """One fix that does what all of these do."""
    import yaml

    document: JsonObject = {}
    for fix in filter(None, fixes):
        document = _merged(document, yaml.load(fix, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    return fix_yaml(document)


def _merged(first: Json, second: Json) -> Json:
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: _merged(first.get(key), value) for key, value in second.items()}
    if isinstance(first, list) and isinstance(second, list):
        return first + [item for item in second if item not in first]
    return second
