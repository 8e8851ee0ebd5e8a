"""Find one's way in schemas/policy.schema.json. Its `x-kind` keyword says how a value is to be read."""

from collections.abc import Iterator, Sequence
from functools import cache

import msgspec

from interlock.model.values import Json, JsonObject
from interlock.policy.tree import KeyPath
from interlock.system.bundled import bundled


@cache
def policy_schema() -> JsonObject:
    """The schema with every `$ref` written out, which is simpler to walk and quicker to validate with."""
    schema = msgspec.json.decode(bundled("schemas", "policy.schema.json").read_bytes())
    definitions = schema.pop("$defs")

    def inline(part: Json) -> Json:
        if not isinstance(part, dict):
            return part
        own = {key: inline(value) for key, value in part.items() if key != "$ref"}
        return inline(definitions[part["$ref"].rpartition("/")[2]]) | own if "$ref" in part else own

    inlined: JsonObject = inline(schema)
    return inlined


def is_list(schema: JsonObject) -> bool:
    return "items" in schema


def is_map(schema: JsonObject) -> bool:
    return "additionalProperties" in schema and not is_list(schema)


def member(schema: JsonObject, step: str | int) -> JsonObject:
    """The schema of a key or list item; empty if there can be none."""
    if isinstance(step, int):
        found = schema.get("items")
    else:
        found = schema.get("properties", {}).get(step) or schema.get("additionalProperties")
    return found or {}


def schema_at(path: Sequence[str | int]) -> JsonObject:
    schema = policy_schema()
    for step in path:
        schema = member(schema, step)
    return schema


def fixed_keys(schema: JsonObject, path: KeyPath = ()) -> Iterator[KeyPath]:
    """Every key that is reached without a list index or a name of the user's choosing."""
    if is_map(schema):
        for key, child in schema.get("properties", {}).items():
            yield (*path, key)
            yield from fixed_keys(child, (*path, key))
