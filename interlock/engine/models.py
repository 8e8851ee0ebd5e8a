"""Where models are (policies/catalog/models.yaml), and the settings that name another address for one."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache

from msgspec import Struct, convert

from interlock.model.catalog import Catalog
from interlock.model.secret import BaseUrl
from interlock.taint.logins import host_of


class Models(Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    providers: tuple[str, ...]
    resellers: tuple[str, ...]
    chat_paths: str
    storage_paths: str
    account_headers: tuple[str, ...]
    variables: dict[str, tuple[str, ...]]
    usual_hosts: dict[str, tuple[str, ...]]
    resources: dict[str, BaseUrl]
    any_keys: tuple[str, ...]
    user_settings: tuple[str, ...]
    project_settings: tuple[str, ...]
    options: dict[str, tuple[str, ...]]

    def is_a_provider(self, host: str) -> bool:
        return host in self.providers or bool(_any_reseller(self).fullmatch(host))

    def named_by(self, variables: Mapping[str, object]) -> Iterator[BaseUrl]:
        for name, value in variables.items():
            keys = next((keys for glob, keys in self.variables.items() if fnmatchcase(name, glob)), None)
            if resource := self.resources.get(name):
                value, keys = resource.host.format(value), resource.keys
            if keys is not None and isinstance(value, str) and (host := host_of(value)):
                yield BaseUrl(host, keys)


@cache
def models_of(catalog: Catalog) -> Models:
    return convert(catalog.document("models"), Models)


@cache
def _any_reseller(models: Models) -> re.Pattern[str]:
    return re.compile("|".join(models.resellers))
