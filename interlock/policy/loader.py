"""Load a policy. Every command goes through here, so they all accept and refuse the same files."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from interlock.model.policy import Policy
from interlock.model.values import Json, JsonObject
from interlock.policy.faults import PolicyError
from interlock.policy.layers import Layers
from interlock.policy.overrides import key_path
from interlock.policy.source import Source, Span
from interlock.policy.tree import Node, from_plain

__all__ = ["LoadedPolicy", "PolicyError", "load_policy", "policy_from_document", "valid_part"]


class LoadedPolicy(Struct, frozen=True):
    policy: Policy
    name: str
    tree: Node
    """The merged values, each with the place where it was written."""
    documents: dict[Source, Node | None]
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
        layers.set(key_path(key), from_plain(value, Span(Source(f"setting {key}"))))
    return _checked(layers, str(path or "default"))


def policy_from_document(
    document: JsonObject, *, base: Path | str | None = None, folder: Path = Path()
) -> LoadedPolicy:
    """Lay already parsed YAML over `base`. Its relative paths resolve against `folder`."""
    layers = Layers()
    if base is not None:
        layers.add(base)
    layers.add_document(from_plain(document, Span(Source("inline policy"))), folder)
    return _checked(layers, "inline policy")


def valid_part(layers: Layers, name: str) -> LoadedPolicy:
    """The policy without whatever is at fault: for lint to look into, never to run under."""
    return LoadedPolicy(msgspec.convert(layers.tree.plain(), Policy), name, layers.tree, layers.documents)


def _checked(layers: Layers, name: str) -> LoadedPolicy:
    if faults := layers.faults():
        raise PolicyError(*faults)
    return valid_part(layers, name)
