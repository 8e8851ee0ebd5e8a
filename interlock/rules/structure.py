"""Read the structure in a text, where it has one."""

import msgspec

from interlock.model.values import Json

MAX_YAML_LENGTH = 256 * 1024
MAX_YAML_DEPTH = 32


def embedded_json(text: str) -> Json:
    """The object or list that the whole text spells, or None."""
    if text[:64].lstrip()[:1] not in ("{", "["):
        return None
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return None


def embedded_records(text: str) -> Json:
    """As above, but also YAML and Python's own notation. A few `key: value` lines are only prose."""
    if (parsed := embedded_json(text)) is not None:
        return parsed
    if len(text) > MAX_YAML_LENGTH:
        return None
    parsed = _plain_yaml(text)
    is_record = isinstance(parsed, dict) and (
        text.startswith("{") or (len(parsed) >= 3 and all(key.islower() for key in parsed))
    )
    return parsed if is_record or isinstance(parsed, list) else None


def _plain_yaml(text: str) -> Json:
    """Built from parser events, so that every scalar stays text and no alias or tag is acted on."""
    import yaml

    stack: list[list[Json]] = [[]]
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            if isinstance(event, yaml.ScalarEvent | yaml.AliasEvent):
                stack[-1].append(getattr(event, "value", ""))
            elif isinstance(event, yaml.CollectionStartEvent):
                if len(stack) > MAX_YAML_DEPTH:
                    return None
                stack.append([])
            elif isinstance(event, yaml.CollectionEndEvent):
                items = stack.pop()
                is_list = isinstance(event, yaml.SequenceEndEvent)
                stack[-1].append(
                    items if is_list else dict(zip(map(str, items[::2]), items[1::2], strict=False))
                )
    except (yaml.YAMLError, ValueError):
        return None
    return stack[0][0] if len(stack[0]) == 1 else None
