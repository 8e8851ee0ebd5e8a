"""Lay a scenario's own settings over whatever policy is under test."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from interlock.model.policy import Policy


class Overlay(Struct, frozen=True):
    """As with `extends`, maps merge and lists append. Only what differs from `default` counts as set."""

    layers: tuple[Policy, ...]
    default: Policy

    def __call__(self, policy: Policy) -> Policy:
        for layer in self.layers:
            policy = _lay(policy, self.default, layer)
        return policy


def _lay(base: Any, default: Any, layer: Any) -> Any:
    if layer == default:
        return base
    if isinstance(layer, Struct):
        fields = layer.__struct_fields__
        return replace(
            base, **{name: _lay(*(getattr(part, name) for part in (base, default, layer))) for name in fields}
        )
    if isinstance(layer, dict):
        return base | layer
    if isinstance(layer, tuple):
        return (*base, *(item for item in layer if item not in base))
    return layer
