"""Read policies/catalog/, so that the engine never has to."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

import yaml

from interlock.model.catalog import Catalog
from interlock.model.values import Json
from interlock.policy.syntax import YAML_LOADER
from interlock.system.bundled import bundled


class _ParsedOnDemand(Mapping[str, Json]):
    """Reads every file at once, and parses only those that a policy turns out to need."""

    def __init__(self, root: Path) -> None:
        self._sources = {
            path.relative_to(root).with_suffix("").as_posix(): path.read_bytes()
            for path in root.rglob("*.yaml")
        }
        self._parsed: dict[str, Json] = {}

    def __getitem__(self, name: str) -> Json:
        if name not in self._parsed:
            self._parsed[name] = yaml.load(self._sources[name], YAML_LOADER)
        return self._parsed[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)


@cache
def load_catalog() -> Catalog:
    return Catalog(_ParsedOnDemand(bundled("policies", "catalog")))


def profile_names() -> list[str]:
    return sorted(path.stem for path in bundled("policies", "catalog", "profiles").glob("*.yaml"))
