"""Work out what a call would touch."""

from collections.abc import Mapping

from interlock.calls.addresses import address_destination, resembles_address
from interlock.calls.kinds import Kind, kind_of
from interlock.calls.paths import looks_like_path, resolve_path
from interlock.calls.reach import Command, Destination, PathUse, Reach
from interlock.calls.urls import is_url, url_destination
from interlock.model.catalog import Catalog
from interlock.model.values import Json


def describe(
    arguments: Json,
    catalog: Catalog,
    *,
    schema: Json = None,
    cwd: str = "",
    user_home: str = "",
    kinds: Mapping[str, str] = {},
    tool: str = "",
) -> Reach:
    paths: list[PathUse] = []
    destinations: list[Destination] = []
    commands: list[Command] = []
    pending: list[tuple[str, Json]] = [("", arguments)]
    for name, value in pending:
        if isinstance(value, dict):
            pending.extend(value.items())
        elif isinstance(value, list):
            pending.extend((name, item) for item in value)
        elif isinstance(value, str) and value and (kind := kind_of(name)) is not Kind.TEXT:
            if kind is Kind.COMMAND:
                commands.append(Command(value, (), local=False, network=False))
            elif kind is Kind.URL or is_url(value):
                destinations.extend(filter(None, [url_destination(value, name)]))
            elif kind is Kind.PATH or looks_like_path(value):
                paths.append(PathUse(value, resolve_path(value, cwd, user_home), name, writes=True))
            elif kind is Kind.RECIPIENT or resembles_address(value):
                destinations.append(address_destination(value, name))
    return Reach(tuple(paths), tuple(destinations), tuple(commands))
