"""The usual places of credentials, as policies/catalog/logins.yaml lists them."""

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import cache

from msgspec import Struct, convert

from interlock.model.catalog import Catalog


class Login(Struct, frozen=True, forbid_unknown_fields=True):
    """One program's login files."""

    paths: tuple[str, ...]
    in_projects: tuple[str, ...] = ()
    layout: str = ""
    hosts: tuple[str, ...] = ()
    host_variables: tuple[str, ...] = ()
    pooled: bool = False


DOTENV = Login((".env",), layout="settings")


class Logins(Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    logins: dict[str, Login]
    same_service: dict[str, tuple[str, ...]]
    model_hosts: tuple[str, ...]
    host_fields: frozenset[str]
    host_words: frozenset[str]
    words_before_a_host: frozenset[str]
    public_prefixes: tuple[str, ...]
    dotenv_files: tuple[str, ...]
    template_words: frozenset[str]
    other_templates: tuple[str, ...]
    skipped_folders: frozenset[str]
    searched_hidden_folders: frozenset[str]
    plain_variables: tuple[str, ...]

    def is_template(self, name: str) -> bool:
        if any_of(self.dotenv_files).match(name):
            return not self.template_words.isdisjoint(re.split(r"[._-]", name.lower()))
        return any_of(self.other_templates).match(name) is not None

    def is_dotenv(self, name: str) -> bool:
        return any_of(self.dotenv_files).match(name) is not None and not self.is_template(name)

    def login_at(self, path: str) -> Login | None:
        """What kind of file this is, by its usual place in anybody's home or project."""
        if self.is_dotenv(path.rpartition("/")[2]):
            return DOTENV
        return next((login for ending, login in _endings(self) if f"/{path}".endswith(ending)), None)


@cache
def logins_of(catalog: Catalog) -> Logins:
    return convert(catalog.document("logins"), Logins)


@cache
def any_of(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs)) or "(?!)")


@cache
def _endings(known: Logins) -> list[tuple[tuple[str, ...], Login]]:
    return [
        (tuple(path[1:] for path in login.paths if path.startswith("~")), login)
        for login in known.logins.values()
    ]
