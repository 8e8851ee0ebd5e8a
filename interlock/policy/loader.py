"""Choose a policy, load it, and apply `--set`.

Every command goes through here, so they all accept and refuse the same files.
"""

import os
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.policy import Policy
from interlock.model.values import Json, JsonObject
from interlock.policy.layers import Layers, preset_names
from interlock.policy.schema import fixed_keys, is_list, is_map, member, policy_schema, schema_at
from interlock.policy.syntax import meaning, parse
from interlock.policy.tree import (
    KeyPath,
    Node,
    PolicyError,
    PolicySource,
    Span,
    closest,
    dotted,
    from_plain,
    listing,
    quoted,
)
from interlock.system.home import amended_preset_path, user_policy_path

__all__ = ["LoadedPolicy", "PolicyError", "load_policy", "policy_from_document"]


class LoadedPolicy(Struct, frozen=True):
    policy: Policy
    name: str
    tree: Node
    """The merged values, each with the place where it was written."""
    documents: dict[PolicySource, Node | None]
    """Every source as it was written; None where it could not be parsed."""

    @property
    def files(self) -> tuple[Path, ...]:
        """The absolute path of every file that was read, presets included."""
        return tuple(source.path for source in self.documents if source.path)

    def locate(self, dotted_key: str) -> str | None:
        """FILE:LINE:COLUMN of a key such as `rules.paths.deny.0`, or None if no file sets it."""
        node = self.tree.find(dotted_key)
        return str(node.label) if node and node.label.line else None


def load_policy(path: Path | str | None, *, overrides: Mapping[str, Json] = {}) -> LoadedPolicy:
    """Load a file, a preset by name, or with None the `default` preset."""
    layers = Layers()
    if path is not None:
        layers.add(path)
    for key, value in overrides.items():
        layers.set(key_path(key), from_plain(value, Span(PolicySource(f"setting {key}"))))
    return _checked(layers, str(path or "default"))


def policy_from_document(
    document: JsonObject, *, base: Path | str | None = None, folder: Path = Path()
) -> LoadedPolicy:
    """Lay already parsed YAML over `base`. Its relative paths resolve against `folder`."""
    layers = Layers()
    if base is not None:
        layers.add(base)
    layers.add_document(from_plain(document, Span(PolicySource("inline policy"))), folder)
    return _checked(layers, "inline policy")


def valid_part(layers: Layers, name: str) -> LoadedPolicy:
    """The policy without whatever is at fault: for lint to look into, never to run under."""
    return LoadedPolicy(msgspec.convert(layers.tree.plain(), Policy), name, layers.tree, layers.documents)


def _checked(layers: Layers, name: str) -> LoadedPolicy:
    if faults := layers.faults():
        raise PolicyError(*faults)
    return valid_part(layers, name)


PROJECT_POLICY = Path("interlock.yaml")


def find_policy(explicit: str | None, *, use_cwd: bool) -> Path | str | None:
    """What to hand to `load_policy`.

    A command that starts programs passes `use_cwd=False`: a cloned repository must not choose them.
    """
    if explicit is not None:
        return explicit
    candidates = [PROJECT_POLICY, user_policy_path()] if use_cwd else [user_policy_path()]
    # A dangling link is chosen too, and then refused, rather than silently giving way to a weaker policy.
    return next((path for path in candidates if path.exists() or path.is_symlink()), None)


def policy_to_run_under(named: Path | str | None) -> Path | str | None:
    """For a member. `interlock allow` may have written the user's policy, or added to a preset."""
    if isinstance(named, str) and named in preset_names():
        return path if os.path.lexists(path := amended_preset_path(named)) else named
    return named or find_policy(None, use_cwd=False)


def describe_choice(chosen: Path | str | None) -> str:
    """What `find_policy` returned, and why. It gives text only for a policy that was named."""
    if chosen is None:
        return f"the preset default (no --policy, and no {user_policy_path()})"
    if isinstance(chosen, str) and chosen in preset_names():
        return f"the preset {chosen} (from --policy)"
    places: dict[Path | str, str] = {
        PROJECT_POLICY: "found in this folder",
        user_policy_path(): "found in the per-user folder",
    }
    return f"{os.path.abspath(os.path.expanduser(chosen))} ({places.get(chosen, 'from --policy')})"


def policy_in_use(loaded: LoadedPolicy, chosen: Path | str | None) -> Notice:
    text = f"Policy: {describe_choice(chosen)}"
    if chosen in preset_names() and amended_preset_path(str(chosen)) in loaded.files:
        text += f" with the entries in {loaded.name}"
    text += ", in monitor mode: nothing is blocked." if loaded.policy.enforcement == "monitor" else "."
    if not isinstance(chosen, str) and os.path.exists(PROJECT_POLICY):
        used = {os.path.realpath(file) for file in loaded.files}
        if os.path.realpath(PROJECT_POLICY) not in used:
            text += f" ./{PROJECT_POLICY} is not used unless --policy names it."
    return Notice("policy", text)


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
        node, faults = parse(PolicySource(f"the value of {key}", text))
        if faults:
            raise PolicyError(*faults)
        return node.plain()
    if is_list(schema):
        return [_value(text, schema["items"], key)] if text else []
    if is_map(schema) or schema.get("type") == "string" or schema.get("x-kind") == "text":
        return text
    return meaning(text)
