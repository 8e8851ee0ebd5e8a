"""The keys and values of `--set` and `--sweep`."""

from interlock.model.errors import InterlockError
from interlock.model.values import Json, JsonObject
from interlock.policy.faults import PolicyError, closest, listing, quoted
from interlock.policy.scalars import meaning
from interlock.policy.schema import fixed_keys, is_list, is_map, member, policy_schema, schema_at
from interlock.policy.source import Source
from interlock.policy.syntax import parse
from interlock.policy.tree import KeyPath, dotted


def parse_assignment(assignment: str) -> tuple[str, Json]:
    """`KEY=VALUE` as a full dotted key and a value. A single value for a list is a list of one."""
    key, equals, text = assignment.partition("=")
    if not equals:
        raise InterlockError(
            f"{quoted(assignment)} gives no value.", "Write KEY=VALUE, such as content_bind_min_len=24."
        )
    path = key_path(key.strip())
    return dotted(path), _value(text.strip(), schema_at(path), dotted(path))


def resolve_key(key: str) -> str:
    """The full dotted key, given that or an ending that only one key has."""
    return dotted(key_path(key))


def key_path(key: str) -> KeyPath:
    if key.partition(".")[0] == "extends":
        raise InterlockError("`extends` cannot be set from the command line.", "Name a policy with --policy.")
    if path := _follow(key.split("."), policy_schema()):
        return path
    known = {dotted(path): path for path in fixed_keys(policy_schema())}
    endings = [name for name in known if name.endswith(f".{key}")]
    if len(endings) == 1:
        return known[endings[0]]
    if endings:
        raise InterlockError(f"More than one policy key ends in `{key}`.", f"Write {listing(endings)}.")
    by_last_part = {name.rpartition(".")[2]: name for name in known}
    match = closest(key, known, 0.8) or by_last_part.get(closest(key.rpartition(".")[2], by_last_part) or "")
    fix = f"Did you mean `{match}`?" if match else "docs/policy.md lists every key."
    raise InterlockError(f"Unknown policy key {quoted(key)}.", fix)


def _follow(parts: list[str], schema: JsonObject) -> KeyPath | None:
    if not parts:
        return ()
    # Names of the user's choosing, such as a tool's, may hold dots themselves.
    for length in range(1, len(parts) + 1 if schema.get("additionalProperties") else 2):
        name = ".".join(parts[:length])
        if is_list(schema) and not name.isdecimal():
            return None
        step = int(name) if is_list(schema) else name
        if (child := member(schema, step)) and (rest := _follow(parts[length:], child)) is not None:
            return (step, *rest)
    return None


def _value(text: str, schema: JsonObject, key: str) -> Json:
    is_collection = is_list(schema) or is_map(schema)
    if text.isprintable() and text.startswith(("[", "{") if is_collection else ("'", '"')):
        node, faults = parse(Source(f"the value of {key}", text))
        if faults:
            raise PolicyError(*faults)
        return node.plain()
    if is_list(schema):
        return [_value(text, schema["items"], key)] if text else []
    if is_map(schema) or schema.get("type") == "string" or schema.get("x-kind") == "text":
        return text
    return meaning(text)
