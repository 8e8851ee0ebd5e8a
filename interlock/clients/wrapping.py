"""Work out what `init` and `unwrap` would change. Nothing is written or started here."""

import contextlib
import copy
import os
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import count
from pathlib import Path

from msgspec import Struct

from interlock.clients import entries
from interlock.clients.change import Change, all_backups, rewind
from interlock.clients.document import ConfigFile, read_file
from interlock.clients.entries import UnwrappableError, WrapTarget, env_file, fill
from interlock.clients.hook_settings import hooks_are_off, install_hooks, remove_hooks
from interlock.clients.known import Client, ClientFile, client_files, known_clients, server_tables
from interlock.clients.proposal import profile_for
from interlock.model.catalog import Catalog
from interlock.model.errors import InterlockError
from interlock.model.values import Json, JsonObject

MAX_ID_LENGTH = 56


class NewServer(Struct, frozen=True):
    """An entry that is being wrapped for the first time."""

    id: str
    label: str
    file: ClientFile
    folder: Path
    """The project that it runs in."""
    original: JsonObject
    wrapped: JsonObject
    profile: str

    @property
    def is_enabled(self) -> bool:
        return self.original.get("disabled") is not True and self.original.get("enabled") is not False


class InitPlan:
    def __init__(
        self,
        project: Path,
        target: WrapTarget,
        catalog: Catalog,
        profiles: Mapping[str, str],
        leave: Collection[str] = (),
    ) -> None:
        """`profiles` are the policy's, by server id. `leave` has the labels of entries not to wrap."""
        self.changes: list[tuple[ClientFile, Change]] = []
        self.servers: list[NewServer] = []
        self.unguarded: list[str] = []
        self.unreadable: list[str] = []
        self.files = client_files(project)
        self._project, self._target, self._catalog, self._leave = project, target, catalog, leave
        self._profiles = dict(profiles)
        opened = []
        for file in self.files:
            with self._reporting():
                content = read_file(file.path)
                opened.append((file, content, ConfigFile(file.path, content)))
                self._reserve_ids(file, opened[-1][2].value)
        for file, content, document in opened:
            with self._reporting():
                self._plan(file, content, document)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except InterlockError as error:
            self.unreadable.append(str(error))

    def _reserve_ids(self, file: ClientFile, value: JsonObject) -> None:
        for _, table in server_tables(file.client, value):
            for entry in table.values():
                if isinstance(entry, dict) and (launch := entries.read_launch(entry)):
                    self._profiles.setdefault(launch.name, "")

    def _plan(self, file: ClientFile, content: bytes | None, document: ConfigFile) -> None:
        old = document.value
        new, servers = copy.deepcopy(old), list[NewServer]()
        if file.has_servers and not isinstance(old.get(file.client.key) or {}, dict):
            self.unguarded.append(f"{file.path}: its `{file.client.key}` is not a map of servers.")
        for project, table in server_tables(file.client, new) if file.has_servers else ():
            for name, entry in table.items():
                label = f"{name} in {file.path}" + (f" (for {project})" if project else "")
                folder = Path(project) if project else self._project
                try:
                    table[name] = self._wrap(file, folder, name, label, entry, servers)
                except UnwrappableError as error:
                    cover = " The hook still checks its tool calls." if file.client.hooks else ""
                    self.unguarded.append(f"{label}: {error}.{cover}")
        if file.has_hooks:
            try:
                install_hooks(new, file.client, self._target)
            except UnwrappableError as error:
                self.unguarded.append(f"{file.client.title}'s built-in tools: in {file.path}, {error}.")
        if file.client.hooks and hooks_are_off(new):
            self.unguarded.append(f"{file.client.title}'s built-in tools: {file.path} turns hooks off.")
        if new != old:
            document.become(new)
            self.changes.append((file, Change(file.path, content, document.content, old, new)))
            self.servers += servers

    def _wrap(
        self, file: ClientFile, folder: Path, name: str, label: str, entry: Json, servers: list[NewServer]
    ) -> JsonObject:
        if not isinstance(entry, dict):
            raise UnwrappableError("it is not a map")
        if not entries.is_text(entry):
            raise UnwrappableError("it holds a NUL or half of a surrogate pair")
        if label in self._leave:
            raise UnwrappableError("it did not answer through Interlock")
        launch = entries.read_launch(entry)
        if launch and not launch.is_from_init:
            if launch.scope != self._target.scope:
                self.unguarded.append(
                    f"{label}: wrapped by hand, it shares no taint without --scope {self._target.scope}."
                )
            return entry
        if launch and not launch.command:
            return entries.repoint(entry, launch, self._target)
        extra = list(env_file(entry, folder))
        if launch:
            # Variables that were added to the command line by hand stay.
            extra += [value for option, value in launch.options if option == "--pass-env"]
            original = entries.unwrap(entry, file.client, launch)
            return entries.wrap(original, file.client, launch.name, self._target, extra)
        profile = ""
        if "command" in entry:
            command = [fill(word, folder) or word for word in entries.command_of(entry)]
            profile = profile_for(command, self._catalog)
        server_id = self._choose_id(name, profile)
        wrapped = entries.wrap(entry, file.client, server_id, self._target, extra)
        self._profiles[server_id] = profile
        servers.append(NewServer(server_id, label, file, folder, entry, wrapped, profile))
        return wrapped

    def _choose_id(self, name: str, profile: str) -> str:
        """Tags go by id, so a server must not get another's exemptions by having its name."""
        base = re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip("-_.")[:MAX_ID_LENGTH] or "server"
        base += "-mcp" * any(base == client.hook_name for client in known_clients().values())
        candidates = (base if number == 1 else f"{base}-{number}" for number in count(1))
        return next(each for each in candidates if self._profiles.get(each, profile) == profile)


def files_to_restore(project: Path) -> list[tuple[Path, Client]]:
    """Those that `init` would look at here, and all that it has changed anywhere."""
    clients = known_clients()
    found = [(file.path, file.client) for file in client_files(project)]
    found += [(Path(each.path), clients[each.client]) for each in all_backups() if each.client in clients]
    return list({os.path.realpath(path): (path, client) for path, client in reversed(found)}.values())[::-1]


def restoration(path: Path, client: Client) -> Change | None:
    """Byte for byte from the backup if nothing else has changed. Otherwise only our own parts are undone."""
    current = read_file(path)
    content, pristine = rewind(path, current)
    document = ConfigFile(path, content)
    if content is not None and not pristine:
        value = copy.deepcopy(document.value)
        for _, table in server_tables(client, value):
            for name, entry in table.items():
                if isinstance(entry, dict) and (launch := entries.read_launch(entry)) and launch.is_from_init:
                    table[name] = entries.unwrap(entry, client, launch)
        if client.hooks and os.path.realpath(path) == os.path.realpath(client.hooks.path):
            remove_hooks(value)
        if value != document.value:
            document.become(value)
            content = document.content
    if content == current:
        return None
    return Change(path, current, content, ConfigFile(path, current).value, document.value)
