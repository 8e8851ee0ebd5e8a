"""The files that may need a mask, and word of it when one appears or changes."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from interlock.calls.paths import is_within, path_matcher
from interlock.enclosure.files import catalog
from interlock.enclosure.masks.keys import Keys, Place, as_utf8
from interlock.enclosure.masks.ledger import ENVIRONMENT
from interlock.enclosure.masks.names import named_in
from interlock.enclosure.masks.search import Changes, files_under, repository_of, tracked
from interlock.model.events import Credentials, KnownFile
from interlock.policy.catalog import load_catalog
from interlock.session.credentials import MAX_SHARE_OF_TIME, Watch, read_file
from interlock.session.session import Session
from interlock.taint.logins import any_of, logins_of

MAX_WATCHED_FOLDERS = 256
"""The nearest of the project's. A new file in another is found by polling, within about a second."""
SWEEP_SECONDS, SWEEP_DEPTH = 1.0, 3
"""Of the search for files that no catalog lists, which begins once a token has been issued."""
NO_LOGIN = "-"
"""For a file that teaches no secret, and is only searched for those that are known."""


class Finder:
    def __init__(self, session: Session, watch: Watch, keys: Keys, home: str) -> None:
        self.changes = Changes()
        self._session, self._watch, self._keys = session, watch, keys
        self._known, self._home = logins_of(load_catalog()), os.path.realpath(home)
        folders = map(os.path.realpath, watch.folders)
        self._projects = list(dict.fromkeys(repository_of(f"{each}/.") or each for each in folders))
        self.roots = [*self._projects, self._home]
        self._others = {
            os.path.join(folder, name.removeprefix("~/"))
            for name in catalog()["also_masked"]
            for folder in ([self._home] if name.startswith("~/") else self._projects)
        }
        self._patterns: dict[str, set[str]] = {}
        """By watched folder, the names that matter in it."""
        self._watched: object = None
        self.is_stale = False
        self.began_ns, self._sweep_due = time.time_ns(), 0.0

    def matters(self, folder: str, name: str) -> bool:
        """Of a change that inotify reports. With no name, it is to the watched thing itself."""
        if any(fnmatchcase(name, pattern) for pattern in self._patterns.get(folder, ())):
            self.is_stale = True
        return self.is_stale or not name

    async def candidates(self, *, thoroughly: bool = False) -> dict[str, Place]:
        """By the path that leads to each, which may be a symlink."""
        if self.is_stale or thoroughly:
            self.is_stale = not await self._watch.look_again(now=thoroughly)
        self._sweep(now=thoroughly)
        logins = dict.fromkeys(self._others, NO_LOGIN) | self._remembered() | self._watch.finder.found
        if self._watched != (now := (logins, self._watch.finder.searched)) or thoroughly:
            self._watched = now
            self._watch_folders(logins)
        return {
            path: Place(path, login, self._project_of(path) or ("" if login else self.roots[0]))
            for path, login in logins.items()
        }

    async def learn(self, contents: Mapping[Place, bytes]) -> None:
        """Tells the engine of what it has not been told in just this form."""
        told = self._watch.latest if isinstance(self._watch.latest, Credentials) else Credentials()
        seen = {(file.path, file.content) for file in told.files}
        news = {
            place: content
            for place, content in contents.items()
            if place.login != NO_LOGIN and (place.path, content) not in seen
        }
        if news:
            in_git = tracked(place.path for place in news)
            files = [KnownFile(each.path, news[each], each.login, each.path in in_git) for each in news]
            # Some programs name a host in one of their files, for a key in another.
            logins, paths = {each.login for each in news} - {""}, {each.path for each in news}
            files += [file for file in told.files if file.login in logins and file.path not in paths]
            await self._session.decide(
                Credentials(env=told.env, files=tuple(files), templates=told.templates)
            )

    def unlock_folders(self, tell: Callable[[str], None]) -> None:
        """A program could lock a folder in one run, and open it in the next to find the file bare."""
        for folder in sorted({each for path in self._remembered() for each in Path(path).parents}):
            with suppress(OSError):
                if not (mode := folder.stat().st_mode) & stat.S_IXUSR:
                    folder.chmod(stat.S_IMODE(mode) | stat.S_IXUSR)
                    tell(f"{folder} can be entered by its owner again, so that the keys in it are masked.")

    def _remembered(self) -> dict[str, str]:
        return {
            entry.path: entry.login
            for entry in self._keys.ledger.all()
            if entry.path != ENVIRONMENT
            and (entry.project in ("", *self._projects) or self._project_of(entry.path))
        }

    def _project_of(self, path: str) -> str:
        return next((each for each in self._projects if is_within(path, each)), "")

    def _watch_folders(self, candidates: Iterable[str]) -> None:
        in_projects = {name for login in self._known.logins.values() for name in login.in_projects}
        self._patterns = {
            folder: {*self._known.dotenv_files, *in_projects}
            for folder in self._watch.finder.searched[:MAX_WATCHED_FOLDERS]
        }
        for path in (*self._watch.finder.login_places, *candidates, *map(os.path.realpath, candidates)):
            # Of a path that does not exist, the first missing name is waited for.
            folder, name = os.path.split(path)
            while not os.path.isdir(folder):
                folder, name = os.path.split(folder)
            self._patterns.setdefault(folder, set()).add(name)
        for folder in self._patterns:
            self.changes.watch(folder)

    def _sweep(self, *, now: bool) -> None:
        if self._keys.has_issued() and (now or time.monotonic() >= self._sweep_due):
            began = time.monotonic()
            self._others.update(self._new_token_files())
            self._sweep_due = began + max(SWEEP_SECONDS, (time.monotonic() - began) / MAX_SHARE_OF_TIME)

    def _new_token_files(self) -> Iterator[str]:
        is_named_so = any_of(tuple(catalog()["token_files"])).match
        is_sensitive = path_matcher(tuple(self._session.policy.sensitive_paths), self._home)
        settings = [os.environ.get(f"XDG_{kind}_HOME", "") for kind in ("CONFIG", "DATA", "STATE")]
        with suppress(OSError):
            settings += [each.path for each in os.scandir(self._home) if each.name.startswith(".")]
        skipped = self._known.skipped_folders | {".git"}
        of_programs = [
            *(entry for entry in files_under([self._home], 0) if entry.name.startswith(".")),
            *files_under(filter(os.path.isabs, settings), SWEEP_DEPTH, skipped),
        ]
        for entry in (
            *files_under([self._home, *self._watch.finder.searched], 0),
            *of_programs,
            *files_under(self._projects, 2, skipped),
        ):
            is_one = is_named_so(entry.name.lower().lstrip(".")) or is_sensitive(entry.path)
            if is_one and self._has_changed(entry):
                yield entry.path
        is_for_settings = any_of(tuple(catalog()["settings_files"])).match
        for entry in of_programs:
            is_new = entry.path not in self._others and is_for_settings(entry.name.lower())
            if is_new and self._has_changed(entry) and self._saves_a_login(entry.path):
                yield entry.path

    def _has_changed(self, entry: os.DirEntry[str]) -> bool:
        with suppress(OSError):
            return entry.stat().st_ctime_ns >= self.began_ns
        return False

    def _saves_a_login(self, path: str) -> bool:
        """In a field of its own. A saved chat only quotes a token, with its quotes escaped."""
        is_a_login = any_of(tuple(catalog()["token_fields"])).match
        stand_ins = [swap.stand_in for swap in self._session.engine.withheld()]
        text = as_utf8(read_file(path, []))
        return any(
            is_a_login(each.name.lower()) and text[each.end : each.end + 1] != b"\\"
            for each in named_in(text, stand_ins)
        )
