"""Work out what `init` and `unwrap` would change. Nothing is written or started here."""

import contextlib
import copy
import os
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from pathlib import Path

from msgspec import Struct

from interlock.clients import entries, launchers
from interlock.clients.change import Change, all_backups, rewind
from interlock.clients.coverage import Gap, way_round_launcher, why_hooks_do_not_run
from interlock.clients.document import ConfigFile, read_file
from interlock.clients.entries import UnwrappableError, WrapTarget, env_file, fill
from interlock.clients.hook_settings import install_hooks, remove_hooks
from interlock.clients.known import (
    Client,
    ClientFile,
    client_files,
    installed_program,
    known_clients,
    server_tables,
)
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
        leave: Mapping[str, str],
    ) -> None:
        """`profiles` are the policy's, by server id. `leave` says why not to wrap an entry, by label."""
        self.changes: list[tuple[ClientFile, Change]] = []
        self.servers: list[NewServer] = []
        self.unguarded: list[str] = []
        self.left_to_do: list[str] = []
        """What only the user can do."""
        self.unreadable: list[str] = []
        self.enclosed: list[Client] = []
        self.launchers: list[Change] = []
        self.startup_files: list[Change] = []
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
        planned = {file.path: change.new for file, change in self.changes}
        for client in dict.fromkeys(file.client for file in self.files if file.client.hooks):
            with self._reporting():
                self._leave_to_do(client, why_hooks_do_not_run(client, project, planned))

    @property
    def all_changes(self) -> list[Change]:
        return [*(change for _, change in self.changes), *self.launchers, *self.startup_files]

    def enclose(self, why_not: Callable[[], str]) -> None:
        """Also have the command-line clients start inside the enclosure, unless there is a reason."""
        clients = [client for client in known_clients().values() if client.program]
        # One that has a launcher keeps it, though the PATH of this terminal may not lead to it.
        clients = [client for client in clients if installed_program(client) or launchers.launched_by(client)]
        if clients and (reason := why_not()):
            titles = ", ".join(client.title for client in clients if not launchers.launched_by(client))
            self.unguarded += [f"{titles}: not started inside the enclosure. {reason}"] * bool(titles)
            clients = [client for client in clients if launchers.launched_by(client)]
        if not clients:
            return
        self.enclosed = clients
        with self._reporting():
            self.launchers = list(launchers.launcher_changes(clients, self._target))
            for client in clients:
                self._leave_to_do(client, way_round_launcher(client))
        real: dict[str, tuple[str, Path]] = {}
        for shell, paths in launchers.startup_files().items():
            real |= {os.path.realpath(path): (shell, path) for path in paths}
        for shell, path in real.values():
            with self._reporting():
                self.startup_files += filter(None, [launchers.startup_change(shell, path)])

    def _leave_to_do(self, client: Client, gap: Gap | None) -> None:
        if gap:
            self.left_to_do.append(f"{client.title}: {gap.cause} {gap.fix}")

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except InterlockError as error:
            self.unreadable += [str(error)] * (str(error) not in self.unreadable)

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
            raise UnwrappableError(self._leave[label])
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


def files_to_restore(project: Path) -> list[tuple[Path, Client | None]]:
    """Those that `init` would look at here, and all that it has changed anywhere. A shell's has no client."""
    clients: dict[str, Client | None] = {**known_clients(), launchers.SHELL: None}
    found: list[tuple[Path, Client | None]] = [(file.path, file.client) for file in client_files(project)]
    found += [(path, None) for paths in launchers.startup_files().values() for path in paths]
    found += [(Path(each.path), clients[each.client]) for each in all_backups() if each.client in clients]
    return list({os.path.realpath(path): (path, client) for path, client in reversed(found)}.values())[::-1]


def restoration(path: Path, client: Client | None) -> Change | None:
    """Byte for byte from the backup if nothing else has changed. Otherwise only our own parts are undone."""
    if client is None:
        return launchers.startup_restoration(path)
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
