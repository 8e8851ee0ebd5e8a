"""Blank the places in a call where a credential belongs."""

from interlock.model.catalog import Catalog
from interlock.model.values import Json

_NAMES = frozenset({"authorization", "x-api-key", "token", "api_key"})


def without_credentials(arguments: Json, catalog: Catalog) -> Json:
    if not isinstance(arguments, dict):
        return arguments
    return {
        key: ""
        if key.lower() in _NAMES
        else without_credentials(value, catalog)
        if key == "headers"
        else value
        for key, value in arguments.items()
    }
