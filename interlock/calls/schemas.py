"""Step through a tool's input schema, which a server wrote and may be anything."""

from interlock.model.values import Json

_MAX_HOPS = 8


def member_schema(schema: Json, key: str, root: Json) -> Json:
    """The schema of one property. For a list it is that of the items, under the list's own description."""
    if not isinstance(schema, dict):
        return None
    properties = schema.get("properties")
    member = properties.get(key) if isinstance(properties, dict) else None
    for _ in range(_MAX_HOPS):
        if not isinstance(member, dict) or (inner := _inner(member, root)) is None:
            break
        member = inner | {name: member[name] for name in ("description", "format") if name in member}
    return member


def _inner(schema: dict[str, Json], root: Json) -> dict[str, Json] | None:
    inner = schema.get("items")
    if isinstance(reference := schema.get("$ref"), str):
        inner = root
        for step in reference.split("/")[1:]:
            inner = inner.get(step) if isinstance(inner, dict) else None
    elif isinstance(options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"), list):
        inner = next((one for one in options if isinstance(one, dict) and one.get("type") != "null"), None)
    return inner if isinstance(inner, dict) else None
