"""Find the credentials that lie on this machine, and tell the engine of them whenever they change.

They are in the environment, in the login files that the catalog lists, and in the project's dotenv files.
Looking again costs one `stat` for each folder and each possible file. Nothing is read unless one differs.
"""

import asyncio
import glob
import os
import re
import shutil
import stat
import subprocess
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import cache, partial
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.paths import is_within, resolve_path
from interlock.model.capped import CappedMap
from interlock.model.decision import Notice
from interlock.model.events import Credentials, KnownFile, Prompt, ServerStart
from interlock.policy.catalog import load_catalog
from interlock.session.facts import user_home
from interlock.session.session import Session
from interlock.system.stamp import stamp
from interlock.taint.logins import any_of, logins_of

MAX_FILE_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 4
"""How far below the working folder, and below the repository's root, a sub-project may lie."""
MAX_FOLDERS = 2000
MAX_ENTRIES = 5000
"""Of one folder. A larger one holds data, and only its `.env` is looked for."""
MAX_REMEMBERED = 64
"""Pairs of a folder and an environment."""
GIT_SECONDS = 3.0
POLL_SECONDS = 1.0
MAX_SHARE_OF_TIME = 0.05
"""What looking again between two polls may take."""

_XDG = {"~/.config/": "XDG_CONFIG_HOME", "~/.cache/": "XDG_CACHE_HOME", "~/.local/share/": "XDG_DATA_HOME"}
_TEMPLATE = "template"

LookAgain: TypeAlias = Callable[..., Awaitable[bool]]
"""For a caller that must not wait for the next poll. Without `now`, it does nothing right after a look."""
_Found: TypeAlias = dict[str, str]
"""Paths, each with the name of its login in the catalog, `_TEMPLATE`, or nothing for a dotenv file."""
_GIT = shutil.which("git") or "/usr/bin/git"
"""Found before an agent runs, which could put another on PATH for us to run outside its enclosure."""


class _Listing(Struct, frozen=True):
    stamp: tuple[int, ...]
    files: _Found
    folders: list[str]
    is_repository: bool = False
    path: str = ""


def read_file(path: str, unread: list[str], limit: int = MAX_FILE_BYTES) -> bytes:
    """Empty unless it is a regular file: a password manager's `.env` is a pipe that asks the user."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            return b""
        with open(path, "rb") as file:
            content = file.read(limit + 1)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return b""
    except OSError as error:
        unread.append(f"{path} ({error.strerror})")
        return b""
    if len(content) > limit:
        unread.append(f"{path} past its first {limit >> 20} MiB")
    return content[:limit]


class Discovery(Struct, frozen=True):
    event: Credentials | Prompt | None = None
    unread: Sequence[str] = ()
    """What a cap or an error kept from being read."""

    async def tell(self, session: Session) -> None:
        if self.event:
            await session.decide(self.event)
        if self.unread:
            await session.notify(
                Notice("credentials", f"Not searched for credentials: {'; '.join(self.unread)}.")
            )


class CredentialFinder:
    def __init__(self, remembered: int = MAX_REMEMBERED) -> None:
        self._known = logins_of(load_catalog())
        self._listings: CappedMap[str, _Listing] = CappedMap(4 * MAX_FOLDERS)
        self._told: CappedMap[int, None] = CappedMap(remembered)
        self._unread: set[str] = set()
        self.found: _Found = {}
        self.searched: list[str] = []
        self.login_places: list[str] = []
        """Of the last look: the files but for templates, the projects' folders, and where logins may be."""

    def look(self, folders: Sequence[str], environment: Mapping[str, str], home: str) -> Discovery | None:
        """None if all is as it was at an earlier look."""
        plain = any_of(self._known.plain_variables)
        variables = {name: value for name, value in environment.items() if not plain.match(name)}
        folders = [os.path.normpath(each) for each in folders if os.path.isabs(each) and os.path.isdir(each)]
        unread: list[str] = []
        projects: dict[str, _Found] = {}
        self.searched, self.login_places = [], []
        for folder in dict.fromkeys(folders):
            for repository, listing in self._walk(folder, home, unread):
                projects.setdefault(repository, {}).update(listing.files)
                self.searched.append(listing.path)
        logins = dict(self._logins(environment, folders[0] if folders else "/", home))
        paths = [*logins, *(path for found in projects.values() for path in found)]
        stamps = {path: stamped for path in paths if (stamped := stamp(path))}
        kinds = {path: kind for found in projects.values() for path, kind in found.items()} | logins
        self.found = {path: kinds[path] for path in stamps if kinds[path] != _TEMPLATE}
        state = hash((tuple(variables.items()), tuple(stamps.items())))
        if state in self._told:
            return None

        def read(path: str, login: str, *, tracked: bool = False) -> KnownFile:
            return KnownFile(os.path.realpath(path), read_file(path, unread), login, tracked)

        files = [read(path, login) for path, login in logins.items() if path in stamps]
        templates: list[KnownFile] = []
        for repository, found in projects.items():
            if own := [path for path, kind in found.items() if kind != _TEMPLATE and path not in logins]:
                tracked, published = _ask_git(repository, found)
                files += [read(path, found[path], tracked=path in tracked) for path in own]
                templates += published
        files = [file for file in dict.fromkeys(files) if file.content]
        event = Credentials(env=variables, files=tuple(files), templates=tuple(templates))
        news = sorted(set(unread) - self._unread)
        self._unread.update(news)
        self._told.put(state, None)
        return Discovery(event if files or not all(map(os.path.isabs, variables.values())) else None, news)

    def _logins(self, environment: Mapping[str, str], cwd: str, home: str) -> Iterator[tuple[str, str]]:
        for name, login in self._known.logins.items():
            for spelling in login.paths:
                for folder, rest in places_of(spelling, environment, cwd, home):
                    self.login_places.append(folder + rest)
                    if "*" in rest:
                        yield from ((path, name) for path in sorted(glob.glob(glob.escape(folder) + rest)))
                    else:
                        yield folder + rest, name

    def _walk(self, folder: str, home: str, unread: list[str]) -> Iterator[tuple[str, _Listing]]:
        """The folders of the project that `folder` is in, nearest first, each with its repository's root."""
        upwards = [folder]
        while upwards[-1].strip("/") and not os.path.lexists(f"{upwards[-1]}/.git"):
            upwards.append(os.path.dirname(upwards[-1]))
        root = upwards[-1] if upwards[-1].strip("/") else ""
        # The home is no project, even if it is a repository, and neither is what lies above it.
        homes = (home or "/", os.path.realpath(home or "/"))
        starts = [each for each in upwards if not any(is_within(one, each) for one in homes)]
        if folder not in starts:
            yield root, self._listing(folder)
            return
        waiting = deque((each, root, 0) for each in (starts if root else [folder]))
        seen = {each for each, _, _ in waiting}
        while waiting:
            each, repository, depth = waiting.popleft()
            listing = self._listing(each)
            repository = each if listing.is_repository else repository
            yield repository, listing
            for below in listing.folders if depth < MAX_DEPTH else ():
                if len(seen) >= MAX_FOLDERS:
                    unread.append(f"{root or folder} past its nearest {MAX_FOLDERS} folders")
                    break
                if below not in seen:
                    seen.add(below)
                    waiting.append((below, repository, depth + 1))

    def _listing(self, folder: str) -> _Listing:
        now, listing = stamp(folder), self._listings.get(folder)
        if listing is None or listing.stamp != now:
            self._listings.put(folder, listing := replace(self._list(folder, now), path=folder))
        return listing

    def _list(self, folder: str, now: tuple[int, ...]) -> _Listing:
        known, files, folders = self._known, {}, []
        logins = {name: login for login, each in known.logins.items() for name in each.in_projects}
        telling = any_of((*known.dotenv_files, *known.other_templates, *logins))
        try:
            with os.scandir(folder) as entries:
                for count, entry in enumerate(entries):
                    name = entry.name
                    if count >= MAX_ENTRIES:
                        return _Listing(now, {os.path.join(folder, ".env"): ""}, [])
                    if entry.is_dir(follow_symlinks=False):
                        is_hidden = name.startswith(".") and name not in known.searched_hidden_folders
                        folders += [] if is_hidden or name in known.skipped_folders else [entry.path]
                    elif telling.match(name):
                        files[entry.path] = _TEMPLATE if known.is_template(name) else logins.get(name, "")
        except (OSError, ValueError):
            pass
        return _Listing(now, dict(sorted(files.items())), sorted(folders), os.path.lexists(f"{folder}/.git"))


class Watch:
    """For `run` and `exec`, whose calls must not wait for the disk: one timer for all their engines."""

    def __init__(self, folders: Sequence[str], home: str) -> None:
        self.folders, self.finder = folders, CredentialFinder(remembered=1)
        self._look = partial(self.finder.look, folders, dict(os.environ), home)
        self._latest = Discovery()
        self._due = 0.0
        self._sessions: list[Session] = []
        self._timer: asyncio.Task[None] | None = None

    @property
    def latest(self) -> Credentials | Prompt | None:
        return self._latest.event

    @asynccontextmanager
    async def telling(self, session: Session) -> AsyncIterator[LookAgain]:
        await self._refresh()
        self._sessions.append(session)
        self._timer = self._timer or asyncio.create_task(self._follow())
        try:
            await self._latest.tell(session)
            yield self.look_again
        finally:
            self._sessions.remove(session)
            if not self._sessions:
                self._timer.cancel()
                self._timer = None

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self._refresh()

    async def look_again(self, *, now: bool = False) -> bool:
        """Returns whether it did."""
        if is_due := now or time.monotonic() >= self._due:
            await self._refresh()
        return is_due

    async def _refresh(self) -> None:
        began, discovery = time.thread_time(), self._look()
        # Reading what has changed costs more than the next look will.
        self._due = time.monotonic() + (0 if discovery else time.thread_time() - began) / MAX_SHARE_OF_TIME
        if discovery:
            self._latest = discovery
            for session in list(self._sessions):
                await discovery.tell(session)


_watch = cache(Watch)


def knowing_credentials(
    session: Session, starts: Iterable[ServerStart] = ()
) -> AbstractAsyncContextManager[LookAgain]:
    return watch_for(session, starts).telling(session)


def watch_for(session: Session, starts: Iterable[ServerStart] = ()) -> Watch:
    """The projects are the working folder, each server's own, and the folders that its arguments name."""
    folders, home = [], user_home(session.policy)
    with suppress(FileNotFoundError):
        folders.append(os.getcwd())
    for start in starts:
        named = (word.partition("=")[2] if word.startswith("-") else word for word in start.command[1:])
        paths = (resolve_path(word, start.cwd, home) for word in named if word)
        folders += filter(os.path.isdir, (start.cwd, *paths))
    return _watch(tuple(folders), home)


def places_of(spelling: str, environment: Mapping[str, str], cwd: str, home: str) -> list[tuple[str, str]]:
    """Where a path of the catalog may be: a folder or file from outside, and the catalog's rest of it."""
    start, slash, rest = spelling.partition("/")
    if start != "~":
        # KUBECONFIG is a list.
        values = filter(None, environment.get(start[1:], "").split(os.pathsep))
        return [(resolve_path(value, cwd, home), slash + rest) for value in values]
    moved = [
        (environment[variable], spelling[len(usual) - 1 :])
        for usual, variable in _XDG.items()
        if spelling.startswith(usual) and environment.get(variable)
    ]
    return [(home.rstrip("/"), slash + rest), *moved] if home else moved


def _ask_git(repository: str, found: _Found) -> tuple[set[str], list[KnownFile]]:
    """Which of the files git tracks, and the templates among those: as last pushed, or else as committed."""
    if not repository:
        return set(), []
    names = {os.path.relpath(path, repository): path for path in found}
    listed = os.fsdecode(run_git(repository, "ls-files", "-z", "--", *names)).split("\0")
    tracked = {names[name] for name in listed if name in names}
    names = {name: path for name, path in names.items() if path in tracked and found[path] == _TEMPLATE}
    if not names:
        return tracked, []
    newest = ("--count=4", "--sort=-committerdate", "--format=%(objectname)", "refs/remotes")
    pushed = run_git(repository, "for-each-ref", *newest).decode().split()
    has_remote = bool(pushed or run_git(repository, "remote"))
    wanted = [
        (commit, name) for commit in dict.fromkeys((*pushed, "HEAD")) for name in names if "\n" not in name
    ]
    answers = run_git(
        repository, "cat-file", "--batch", lines=[f"{commit}:{name}" for commit, name in wanted]
    )
    templates = []
    for commit, name in wanted:
        header, _, answers = answers.partition(b"\n")
        if size := re.fullmatch(rb"\w+ \w+ (\d+)", header):
            content, answers = answers[: int(size[1])], answers[int(size[1]) + 1 :]
            unpushed = has_remote and commit == "HEAD"
            templates.append(
                KnownFile(names[name], content[:MAX_FILE_BYTES], tracked=True, unpushed=unpushed)
            )
    return tracked, templates


def run_git(repository: str, *arguments: str, lines: Sequence[str] = ()) -> bytes:
    """Empty if it fails. A repository's own settings must not make it run a program or fetch."""
    try:
        owner = os.stat(repository)
        as_owner = os.geteuid() == 0 and owner.st_uid != 0
        return subprocess.run(
            [_GIT, "--literal-pathspecs", "-c", "core.fsmonitor=", "-C", repository, *arguments],
            input=os.fsencode("".join(f"{line}\n" for line in lines)),
            capture_output=True,
            env={
                "PATH": os.environ.get("PATH", os.defpath),
                "GIT_NO_LAZY_FETCH": "1",
                "GIT_ALLOW_PROTOCOL": "",
            },
            timeout=GIT_SECONDS,
            # Under sudo, git refuses to work in another user's repository.
            user=owner.st_uid if as_owner else None,
            group=owner.st_gid if as_owner else None,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return b""
