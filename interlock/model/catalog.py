"""The data shipped under policies/catalog/, parsed."""

from collections.abc import Mapping

from interlock.model.values import Json


class Catalog:
    """Documents by relative path without suffix, such as `formats/cloud`.

    It hashes by identity, so a part can compile its documents once with `functools.cache`.
    """

    def __init__(self, documents: Mapping[str, Json]) -> None:
        self._documents = documents

    def document(self, name: str) -> Json:
        return self._documents[name]

    def folder(self, name: str) -> dict[str, Json]:
        """The documents in one folder, by file stem, in name order."""
        prefix = f"{name}/"
        return {
            path.removeprefix(prefix): self._documents[path]
            for path in sorted(self._documents)
            if path.startswith(prefix)
        }
