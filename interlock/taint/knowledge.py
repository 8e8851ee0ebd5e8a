"""What the catalog and the policy say is a secret."""

from fnmatch import fnmatchcase

from interlock.model.catalog import Catalog
from interlock.model.policy import Secrets
from interlock.taint.formats import formats_of
from interlock.taint.patterns import compiled
from interlock.taint.scanner import scanner_for


class Knowledge:
    def __init__(self, catalog: Catalog, secrets: Secrets) -> None:
        self.formats = formats_of(catalog)
        self.scanner = scanner_for(catalog, places=True)
        self.scanner_of_formats = scanner_for(catalog, places=False)
        self.patterns = [compiled(pattern) for pattern in secrets.patterns]
        self.ignored_globs = secrets.ignore

    def ignores(self, *names: str) -> bool:
        return any(fnmatchcase(name, glob) for name in names if name for glob in self.ignored_globs)
