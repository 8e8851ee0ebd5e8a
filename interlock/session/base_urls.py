"""The addresses that model clients were given when an enclosure starts: in settings, or on the command line.

Each comes with the keys that log in there. Whoever can commit to a project must not choose where the user's
key goes, so a file that git tracks names an address and no key. An address that is written into a file while
an enclosure runs is not believed later either.
"""

import json
import os
import re
import tomllib
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import takewhile
from pathlib import PurePath

from interlock.calls.hosts import host_matches
from interlock.calls.paths import resolve_path
from interlock.engine.models import Models, models_of
from interlock.model.decision import Notice
from interlock.model.events import ServerStart
from interlock.model.secret import BaseUrl
from interlock.model.values import Json
from interlock.policy.catalog import load_catalog
from interlock.scope.vault import Vault
from interlock.session.credentials import places_of, read_file, run_git
from interlock.session.facts import user_home
from interlock.session.session import Session
from interlock.taint.logins import host_of, settings_in
from interlock.wire.mcp.messages import object_at, text_at

_OPTION = re.compile(r"""([\w.-]+)["']?(?:\s*[=:]\s*|\s+)["']?(https?://[^\s"',;}]+)""")
_BASE_URL = re.compile(r"(?i)(?:base[-_]?url|api[-_]base)\Z")
_FOR_A_MODEL = re.compile(r"(?i)model|openai|chatgpt|llm|/v1/?\Z")
_ENV_KEY = re.compile(r"""\benv_key\s*=\s*["']?(\w+)""")
_OPENAI = "OPENAI_BASE_URL"
_WRITTEN_IN_A_RUN = "models named in a run"
"""In the vault, in place of a fingerprint."""
_PLANTED = (
    "{0} is not taken for a model's address, because it was written into the settings while an enclosure "
    'ran. If you did that, add `model_hosts: ["{0}"]` to the policy.'
)


@asynccontextmanager
async def naming_models(
    session: Session, start: ServerStart, argv: Sequence[str]
) -> AsyncIterator[tuple[BaseUrl, ...]]:
    """For one enclosure. The engine reads those in the environment by itself."""
    models, vault, home = models_of(load_catalog()), Vault(), user_home(session.policy)
    look = partial(_in_settings, models, os.environ | start.env, start.cwd, home)
    typed = tuple(_on_the_command_line(models, argv, start.cwd, home))
    own = [*session.policy.model_hosts, *(url.host for url in (*typed, *models.named_by(start.env)))]
    found = look()
    doubted = {url.host for url in found if not any(host_matches(each, url.host) for each in own)}
    planted = doubted and doubted.intersection((vault.for_a_start().settled or {}).get(_WRITTEN_IN_A_RUN, ()))
    for host in sorted(planted):
        await session.notify(Notice("model", _PLANTED.format(host)))
    try:
        yield (*(url for url in found if url.host not in planted), *typed)
    finally:
        if fresh := {url.host for url in look()} - {url.host for url in found}:
            vault.settle({_WRITTEN_IN_A_RUN: sorted(fresh)})


def _in_settings(models: Models, environment: Mapping[str, str], cwd: str, home: str) -> list[BaseUrl]:
    found: list[BaseUrl] = []
    for spelling in models.user_settings:
        places = [(spelling, "")] if spelling[0] == "/" else places_of(spelling, environment, cwd, home)
        found += (url for folder, rest in places for url in _in_file(models, folder + rest))
    above = takewhile(lambda folder: folder != home, map(str, PurePath(cwd).parents))
    for folder in (cwd, *above) if cwd else ():
        for path in (os.path.join(folder, name) for name in models.project_settings):
            if urls := list(_in_file(models, path)):
                # A dotenv file says by itself where its keys go.
                names_keys = not (path.endswith(".env") or run_git(folder, "ls-files", "--", path))
                found += urls if names_keys else (BaseUrl(url.host) for url in urls)
    return list(dict.fromkeys(found))


def _in_file(models: Models, path: str) -> Iterator[BaseUrl]:
    """A file that cannot be parsed names nothing, to its client either."""
    text = read_file(path, []).decode("utf-8-sig", "replace")
    with suppress(ValueError, RecursionError):
        if path.endswith(".json"):
            yield from models.named_by(object_at(json.loads(text), "env"))
        elif path.endswith(".toml"):
            yield from _in_codex_settings(models, tomllib.loads(text))
        else:
            yield from models.named_by(settings_in(text))


def _in_codex_settings(models: Models, settings: Json) -> Iterator[BaseUrl]:
    for table in (settings, *object_at(settings, "profiles").values()):
        yield from models.named_by({name.upper(): value for name, value in object_at(table).items()})
    for provider in object_at(settings, "model_providers").values():
        if host := host_of(text_at(provider, "base_url")):
            names = [text_at(provider, "env_key"), *object_at(provider, "env_http_headers").values()]
            keys = tuple(name for name in names if name and isinstance(name, str))
            yield BaseUrl(host, keys or models.variables[_OPENAI])


def _on_the_command_line(models: Models, argv: Sequence[str], cwd: str, home: str) -> Iterator[BaseUrl]:
    """An argument may be a shell's whole command, or JSON or TOML. A prompt's URLs have no such name."""
    line = " ".join(argv)
    for name, url in _OPTION.findall(line):
        if named := list(models.named_by({name.lstrip("-").replace("-", "_").upper(): url})):
            yield from named
        elif _BASE_URL.search(name) and (host := host_of(url)):
            keys = tuple(_ENV_KEY.findall(line)) or models.variables[_OPENAI]
            yield BaseUrl(host, keys if _FOR_A_MODEL.search(f"{name} {url}") else ())
    for word, following in zip(argv, (*argv[1:], ""), strict=True):
        option, _, value = word.partition("=")
        yield from (BaseUrl(host_of(url)) for url in models.options.get(option, ()))
        if option == "--settings":
            yield from _in_file(models, resolve_path(value or following, cwd, home))
