"""Check a document against schemas/policy.schema.json, and put each breach in a user's words.

The schema's `x-kind` keyword also says how a value is to be read: as a glob, a duration, a host.
"""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from interlock.model.values import Json, JsonObject
from interlock.policy.syntax import meaning, surprise
from interlock.policy.tree import (
    KeyPath,
    Node,
    PolicyFault,
    closest,
    dotted,
    invalid,
    listing,
    quoted,
    suggestion,
)
from interlock.system.bundled import bundled

if TYPE_CHECKING:
    from jsonschema import ValidationError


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


_TYPE_WORDS = {
    "array": "a list",
    "object": "a map",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}
_SHAPE_KEYWORDS = ("type", "enum", "pattern")
_ACTUAL_WORDS = {list: "a list", dict: "a map", str: "text", int: "a number", float: "a decimal number"}


def validate(root: Node, at: KeyPath = ()) -> tuple[Node | None, list[PolicyFault]]:
    """The valid part of the value at `at`, so that later checks can still run, and the faults in the rest."""
    from jsonschema import Draft202012Validator

    schema = schema_at(at)
    faults: list[PolicyFault] = []
    broken: set[KeyPath] = set()
    for error in Draft202012Validator(schema).iter_errors(root.plain()):
        path = tuple(error.absolute_path)
        node = root.get(*path)
        assert node is not None
        here = schema_at((*at, *path))
        if error.validator == "additionalProperties" and is_map(here):
            for key in node.value.keys() - here["properties"].keys():
                faults.append(_unknown_key(key, node.value[key], (*at, *path), here))
                broken.add((*path, key))
        else:
            faults.extend(_bad_value(error, node, (*at, *path), here))
            broken.add(path)
    return (_without(broken, root, (), schema) if broken else root), faults


def _without(broken: set[KeyPath], node: Node, path: KeyPath, schema: JsonObject) -> Node | None:
    if path in broken:
        return None
    if not isinstance(node.value, dict | list):
        return node
    kept = {
        step: valid
        for step, child in node.children()
        if (valid := _without(broken, child, (*path, step), member(schema, step)))
    }
    incomplete = len(kept) < len(node.value)
    if isinstance(node.value, list):
        return replace(node, value=list(kept.values()), incomplete=incomplete)
    if any(key not in kept for key in schema.get("required", ())):
        return None
    return replace(node, value=kept, incomplete=incomplete)


def _unknown_key(key: str, value: Node, path: KeyPath, schema: JsonObject) -> PolicyFault:
    known = list(schema["properties"])
    elsewhere = [dotted(other) for other in fixed_keys(policy_schema()) if other[-1] == key]
    if "\xa0" in key:
        fix = "It holds a no-break space. Use plain spaces."
    elif ":" in key and value.value is None:
        fix = "Put a space after the colon."
    elif elsewhere and not closest(key, known, 0.8):
        fix = f"Did you mean {listing(elsewhere)}? Check the indentation."
    elif "." in key and schema_at((*path, *key.split("."))):
        fix = f"Write it as nested keys: `{key.replace('.', ': {')}: ...{'}' * key.count('.')}`."
    else:
        fix = suggestion(key, known)
    place = f" in {quoted(dotted(path))}" if path else ""
    return invalid("unknown-key", value.label, f"Unknown key {quoted(key)}{place}.", fix)


def _bad_value(
    error: "ValidationError", node: Node, path: KeyPath, schema: JsonObject
) -> Iterator[PolicyFault]:
    name = quoted(dotted(path)) if path else "A policy"
    if error.validator == "required" and is_map(schema):
        strangers = node.value.keys() - schema["properties"].keys()
        misspelt = {closest(key, schema["properties"]) for key in strangers}
        for key in schema["required"]:
            if key not in node.value and key not in misspelt:
                about = schema["properties"][key]["description"]
                yield invalid("missing-key", node.span, f"{name} has no `{key}`.", f"Add `{key}`: {about}")
    elif node.value is None and not node.written:
        yield invalid("wrong-type", node.label, f"{name} has no value.", f"Give it {_expected(schema)}.")
    elif node.unquoted and (reading := surprise(node.written or "")) and error.validator in _SHAPE_KEYWORDS:
        message = f"YAML reads `{node.written}` as {reading}, and {name} must be {_expected(schema)}."
        yield invalid("yaml-surprise", node.span, message, _type_fix(node, schema))
    elif error.validator == "enum" and isinstance(node.value, str) and isinstance(schema["enum"][0], str):
        choices = [str(choice) for choice in schema["enum"] if choice is not None]
        fix = suggestion(node.value, choices)
        if schema.get("x-kind") == "tag":
            yield invalid("unknown-tag", node.span, f"Unknown tag {quoted(node.value)}.", fix)
        else:
            yield invalid("invalid-value", node.span, f"{name} cannot be {quoted(node.value)}.", fix)
    elif error.validator in ("type", "required", "additionalProperties") or (
        error.validator == "enum" and isinstance(node.value, str)
    ):
        actual = _ACTUAL_WORDS.get(type(node.value)) or json.dumps(node.value, default=str)
        message = f"{name} must be {_expected(schema)}, not {actual}."
        yield invalid("wrong-type", node.span, message, _type_fix(node, schema))
    elif error.validator == "minLength":
        yield invalid("invalid-value", node.span, f"{name} is empty.", "Fill it in, or remove it.")
    else:
        yield invalid("invalid-value", node.span, f"{name} must be {_expected(schema)}.", _example(schema))


def _types(schema: JsonObject) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else list(declared)


def _expected(schema: JsonObject) -> str:
    if "enum" in schema:
        return listing([str(choice) for choice in schema["enum"] if choice is not None])
    if "patternErrorMessage" in schema:
        return str(schema["patternErrorMessage"])
    words = _TYPE_WORDS[_types(schema)[0]]
    if "maximum" in schema:
        return f"{words} from {schema['minimum']} to {schema['maximum']}"
    return f"{words} of at least {schema['minimum']}" if "minimum" in schema else words


def _type_fix(node: Node, schema: JsonObject) -> str:
    types = _types(schema)
    is_scalar = not isinstance(node.value, dict | list)
    if is_list(schema):
        return "Put it in brackets: `[...]`." if is_scalar else "Start each entry with `- `."
    if is_map(schema) and not (is_scalar and "string" in types):
        return "Write `key: value` pairs, with a space after each colon and no `- ` before them."
    if "string" in types and "pattern" not in schema and is_scalar:
        return "Put quotes around it."
    if isinstance(node.value, str) and not isinstance(meaning(node.value), str) and not node.unquoted:
        return "Remove the quotes."
    return _example(schema)


def _example(schema: JsonObject) -> str:
    if "default" in schema:
        return f"The default is `{_as_yaml(schema['default'])}`."
    if "examples" in schema:
        return f"For example: `{_as_yaml(schema['examples'][0])}`."
    return f"Write {_expected(schema)}."


def _as_yaml(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value)
