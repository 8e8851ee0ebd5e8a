"""The masks of one enclosure: which files get one, and what becomes of it while programs run."""

import asyncio
import errno
import os
import socket
import stat
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial

from interlock.calls.paths import is_within
from interlock.enclosure.files import Covers
from interlock.enclosure.masks import search
from interlock.enclosure.masks.file import PATIENCE_SECONDS, MaskedFile, Surroundings, hold
from interlock.enclosure.masks.finding import NO_LOGIN, Finder
from interlock.enclosure.masks.keys import Keys, Place, as_utf8
from interlock.enclosure.masks.renames import EXCHANGE, NO_REPLACE, Link, Renames, Request
from interlock.enclosure.masks.rewrite import BusyError, finish_torn, path_of, read
from interlock.model.capped import CappedMap
from interlock.model.errors import InterlockError
from interlock.session.credentials import Watch
from interlock.session.session import Session
from interlock.system.reaper import Supervision
from interlock.system.stamp import stamp
from interlock.taint.stand_ins import marks_in

POLL_SECONDS = 0.25
BLIND_POLL_SECONDS = 0.05
"""Where there is no inotify to be had."""
RETRY_SECONDS = 0.01
SAVE_SECONDS = 30.0
"""How long a rename, or the end of the run, waits for a file that others keep changing."""
MAX_QUOTED_CHARACTERS = 2000
_GIT_WRITES_SECONDS, _CALL_SECONDS = 10.0, 0.1


class Masks:
    def __init__(
        self, session: Session, covers: Covers, watch: Watch, home: str, tell: Callable[[str], None]
    ) -> None:
        self._namespaces, self._tell, self._keys = covers.namespaces, tell, Keys(session)
        self._finder = Finder(session, watch, self._keys, home)
        self._around = Surroundings(covers, self._keys, self._finder, tell)
        self._files: list[MaskedFile] = []
        self._examined: dict[str, tuple[int, ...]] = {}
        """By the path that leads to it, how each candidate was when it was last found to need no mask."""
        self._copies: dict[str, bytes] = {}
        """Those of them that hold stand-ins."""
        self._indexes: dict[str, tuple[int, ...]] = {}
        self._retry_at: dict[MaskedFile, float] = {}
        self._once_held: set[tuple[str, bytes, str]] = set()
        self._left_to_the_kernel: CappedMap[str, float] = CappedMap(64)
        """When each was last about to be renamed or deleted, which a new mask would make fail."""
        self._turn, self._wake = asyncio.Lock(), asyncio.Event()
        self._is_running = False

    @asynccontextmanager
    async def running(self, variables: Mapping[str, str]) -> AsyncIterator[Supervision]:
        """`variables` hold stand-ins. Leaving kills all that is inside. Raises OSError and InterlockError."""
        loop, changes = asyncio.get_running_loop(), self._finder.changes
        async with AsyncExitStack() as stack:
            stack.callback(changes.close)
            stack.callback(self._close_files)
            mailbox = self._namespaces.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
            self._renames = Renames(mailbox, self._answer, self._tell)
            stack.push_async_callback(self._renames.close)
            self._keys.ledger.catch_up()
            self._keys.note_variables(variables)
            self._finder.unlock_folders(self._tell)
            await self._persist(self._look)
            await self._sync_all()
            self._keys.start()
            self._namespaces.share_mounts()
            self._is_running = True
            if changes.descriptor >= 0:
                loop.add_reader(changes.descriptor, self._changed)
                stack.callback(loop.remove_reader, changes.descriptor)
            stack.push_async_callback(self._finish, asyncio.create_task(self._follow()))
            yield self._renames.supervision

    def _close_files(self) -> None:
        while self._files:
            self._files.pop().close()

    # Following the files.

    def _changed(self) -> None:
        if [each for each in self._finder.changes.take() if self._finder.matters(*each)]:
            self._wake.set()
            # A file that was saved by renaming lies bare, so this does not wait for its turn.
            for file in self._files:
                with suppress(OSError):
                    file.follow()

    async def _follow(self) -> None:
        idle = POLL_SECONDS if self._finder.changes.descriptor >= 0 else BLIND_POLL_SECONDS
        is_waiting = False
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(RETRY_SECONDS if is_waiting else idle):
                    await self._wake.wait()
            self._wake.clear()
            async with self._turn:
                began, is_waiting = time.thread_time(), await self._sync_all()
                with self._reporting("A new file of credentials cannot be masked"):
                    is_waiting |= await self._look() or self._finder.is_stale
            # A flood of changes must leave the gateway half of the time.
            await asyncio.sleep(min(time.thread_time() - began, POLL_SECONDS))

    async def _sync_all(self) -> bool:
        """Returns whether any is busy."""
        is_busy = False
        for file in [each for each in self._files if time.monotonic() >= self._retry_at.get(each, 0)]:
            self._retry_at[file] = time.monotonic() + PATIENCE_SECONDS
            with self._reporting(f"{file.path} is unharmed, but cannot be kept in step with the inside"):
                try:
                    if not file.follow():
                        self._drop(file, "it was deleted outside")
                    elif file.wants_sync():
                        self._note(file)
                        await file.sync()
                except BusyError:
                    is_busy = True
                self._retry_at.pop(file, None)
        return is_busy

    async def _persist(self, step: Callable[[], Awaitable[bool]]) -> bool:
        """Repeats the step for as long as it finds something busy. Returns whether that came to an end."""
        deadline = time.monotonic() + SAVE_SECONDS
        while (is_busy := await step()) and time.monotonic() < deadline:
            await asyncio.sleep(RETRY_SECONDS)
        return not is_busy

    async def _finish(self, follower: asyncio.Task[None]) -> None:
        async with self._turn:
            follower.cancel()
            self._retry_at.clear()
            for file in list(self._files):
                file.look_again()
                with suppress(OSError):
                    if file.is_half_written():
                        self._drop(file, "the program that was writing it had to be killed")
            self._namespaces.kill_all()
            with self._reporting("A new file of credentials did not get its keys"):
                for step in (self._sync_all, partial(self._look, thoroughly=True), self._sync_all):
                    await self._persist(step)
            left = {file.path: file.on_disk for file in self._files} | self._copies
            for file in list(self._files):
                self._drop(file, "the file could not be written")
            self._sum_up(left)

    def _sum_up(self, contents: Mapping[str, bytes]) -> None:
        keys = self._keys
        for path, content in contents.items():
            names = sorted({each.name or "a key" for each in keys.stand_ins_left(content)})
            if names and (stamp(path) or (0,))[-1] >= self._finder.began_ns:
                self._tell(
                    f"{path} holds a stand-in for {', '.join(names)}, which works only inside an enclosure. "
                    "`interlock vault reveal --file` gives it with the real keys."
                )
        for path, name in sorted({(path, name) for path, _, name in self._once_held}):
            # A key that was replaced by a newer one is not missed.
            if all(keys.is_in_no_file(each.stand_in) for each in keys.entries_of(path) if each.name == name):
                self._tell(
                    f"{path} no longer has the key {name or 'that it had'}. `interlock vault` still has it."
                )

    def _note(self, file: MaskedFile) -> None:
        """Before it changes. A key that leaves it may come to belong in a copy."""
        text = as_utf8(file.on_disk)
        swaps = self._keys.swaps_of(file.path)
        self._once_held |= {(file.path, each.stand_in, each.name) for each in swaps if each.real in text}
        for path in self._copies:
            self._examined.pop(path, None)

    def _drop(self, file: MaskedFile, why: str) -> None:
        with suppress(OSError):
            if lines := file.unsaved().decode("utf-8", "replace")[:MAX_QUOTED_CHARACTERS]:
                self._tell(f"An edit of {file.path} was not saved, because {why}. Its new lines: {lines}")
        self._note(file)
        self._files.remove(file)
        file.close()

    @contextmanager
    def _reporting(self, what: str) -> Iterator[None]:
        try:
            yield
        except (OSError, InterlockError) as error:
            self._tell(
                f"{what}: {error.strerror if isinstance(error, OSError) else error.cause.rstrip('.')}."
            )

    # Giving files their masks.

    async def _look(self, *, thoroughly: bool = False) -> bool:
        """Masks the files that have come to need it. Returns whether any was busy."""
        await self._uncover_published()
        candidates = await self._finder.candidates(thoroughly=thoroughly)
        masked = {each for file in self._files for each in file.paths}
        stamps = {path: stamp(path) for path in candidates if path not in masked}
        changed = {
            path: os.path.realpath(path) for path in stamps if stamps[path] != self._examined.get(path, ())
        }
        places: dict[str, Place] = {}
        busy: set[str] = set()
        for path, real in sorted(changed.items(), key=lambda each: candidates[each[0]].login != NO_LOGIN):
            self._copies.pop(real, None)
            if time.monotonic() - self._left_to_the_kernel.get(real, 0.0) < _CALL_SECONDS:
                busy.add(real)
            elif stamps[path] and real not in masked:
                places[real] = candidates[path]._replace(path=real)
        self._catch_renames_of(places)
        busy |= await self._mask(places) if places else set()
        self._examined |= {path: stamps[path] for path, real in changed.items() if real not in busy}
        for file in self._files:
            # `sed -i` puts a file in a symlink's place.
            for link in (path for path, real in changed.items() if real == file.path != path):
                file.remember_at(
                    os.path.join(os.path.realpath(os.path.dirname(link)), os.path.basename(link))
                )
        self._keys.ledger.save()
        self._catch_renames_of(())
        return bool(busy)

    async def _mask(self, places: Mapping[str, Place]) -> set[str]:
        """Each file, with the place that it is judged at. Returns the paths of those that were busy."""
        handles: dict[str, int] = {}
        contents: dict[Place, bytes] = {}
        busy: set[str] = set()
        with ExitStack() as stack:
            for path, place in places.items():
                try:
                    handles[path] = hold(path)
                    stack.callback(os.close, handles[path])
                    contents[place] = self._read_new(handles[path], path)
                except OSError as error:
                    busy |= {path} if isinstance(error, BusyError) else set()
            await self._finder.learn({place: content for place, content in contents.items() if content})
            swaps = await self._keys.swaps_for({place.path: content for place, content in contents.items()})
            texts = {path: as_utf8(contents.get(place, b"")) for path, place in places.items()}
            paths = [
                path
                for path, text in texts.items()
                if marks_in(text) or any(each.real in text for each in swaps)
            ]
            in_git = search.tracked(places[path].path for path in paths)
            for path in paths:
                place, handle = places[path], handles[path]
                if self._is_running and not self._keys.entries_of(place.path) and _git_is_writing(path):
                    busy.add(path)
                elif not (place.path in in_git and self._is_published(place.path, in_git[place.path])):
                    own = self._keys.swaps_of(place.path) if place.path in in_git else []
                    content, place = contents[place], _with_mode(place, handle)
                    view = self._keys.hide(content, [*swaps, *own], place)
                    await self._mask_one(path, place, handle, content, view)
        return busy

    def _read_new(self, handle: int, path: str) -> bytes:
        """Empty for what is no plain file, or is hidden inside."""
        status = os.fstat(handle)
        if not stat.S_ISREG(status.st_mode):
            return b""
        if not os.path.samestat(self._namespaces.seen_inside(path).lstat(), status):
            return b""
        with suppress(InterlockError):
            finish_torn(handle, path)
        return read(handle)[0]

    async def _mask_one(self, path: str, place: Place, handle: int, content: bytes, view: bytes) -> None:
        if view == content:
            # It holds only stand-ins. An editor's swap file is no place for keys.
            if b"\0" in as_utf8(content):
                return
            had = self._keys.entries_of(place.path)
            if await self._keys.restore(content, place) == content:
                self._copies[path] = content
                return
            if had:
                place = place._replace(mode=place.mode & (had[-1].mode | 0o700))
                os.chmod(path_of(handle), place.mode)
        if any(os.path.sameopenfile(handle, file.real) for file in self._files):
            return
        file = MaskedFile(
            self._around, place._replace(path=path), os.dup(handle), content, view, late=self._is_running
        )
        self._keys.ledger.add(each._replace(path=path) for each in self._keys.entries_of(place.path))
        self._files.append(file)
        file.cover(path)
        self._wake.set()

    def _is_published(self, path: str, in_index: bytes) -> bool:
        """A tracked file is never masked, unless all that git has of it was added through its mask."""
        swaps = self._keys.swaps_of(path)
        return not swaps or any(swap.real in as_utf8(in_index) for swap in swaps)

    async def _uncover_published(self) -> None:
        indexes = {
            file: search.index_of(root) for file in self._files if (root := search.repository_of(file.path))
        }
        before, self._indexes = self._indexes, {index: stamp(index) for index in indexes.values()}
        files = {
            file.path: file for file, index in indexes.items() if before.get(index) != self._indexes[index]
        }
        for path, in_index in search.tracked(files).items():
            if self._is_published(path, in_index):
                await self._persist(partial(_is_busy, files[path].sync))
                for each in files[path].paths:
                    self._namespaces.unmount(each)
                self._drop(files[path], "git has come to track it")

    def _catch_renames_of(self, paths: Iterable[str]) -> None:
        """And of every mask, the folders above it, and the places that one has had."""
        names = {name for file in self._files for path in file.paths for name in path.split("/")}
        names.update(map(os.path.basename, {*paths, *(entry.path for entry in self._keys.ledger.all())}))
        self._renames.names = frozenset(map(os.fsencode, names - {""}))

    # Renaming and deleting, on behalf of a program inside.

    async def _answer(self, request: Request) -> bool:
        async with self._turn:
            try:
                if not (is_done := await self._carry_out(request)):
                    links = (link for link in (request.source, request.target) if link and link.status())
                    for link in links:
                        self._left_to_the_kernel.put(link.path, time.monotonic())
                return is_done
            except InterlockError as error:
                self._tell(f"{request.source.path} is left as it is. {error}")
                raise OSError(errno.EIO, error.cause) from None
            finally:
                self._catch_renames_of(())

    async def _carry_out(self, request: Request) -> bool:
        status = request.source.status()
        if not (status and request.is_permitted()):
            return False
        if request.target and stat.S_ISDIR(status.st_mode):
            self._remember_move(request.source.path, request.target.path)
            return False
        source, target = self._file_at(request.source), request.target and self._file_at(request.target)
        for link, file in ((request.source, source), (request.target, target)):
            if link and not file and link.is_mounted_on():
                return False
        if target and (target is source or request.flags & NO_REPLACE):
            return False
        for file in filter(None, (source, target)):
            self._note(file)
            await self._until_done(file.sync)
        is_a_save = stat.S_ISREG(status.st_mode) and not request.flags & EXCHANGE
        if target and is_a_save:
            await self._save_over(target, request, source)
        elif source or target:
            self._move(request, source, target)
        elif request.target and is_a_save and self._keys.entries_of(request.target.path):
            return await self._bring_back(request, request.target.path)
        return bool(source or target)

    def _file_at(self, link: Link) -> MaskedFile | None:
        """A sandbox can mount a mask on any name, so the name must be the file's own too."""
        if status := link.status():
            for file in self._files:
                if os.path.samestat(status, os.fstat(file.mask)) and any(map(link.is_at, file.paths)):
                    return file
        return None

    async def _until_done(self, step: Callable[[], Awaitable[None]]) -> None:
        if not await self._persist(partial(_is_busy, step)):
            raise BusyError

    async def _save_over(self, target: MaskedFile, request: Request, source: MaskedFile | None) -> None:
        with request.as_the_caller():
            draft = hold(request.source.name, request.source.folder)
        try:
            with request.as_the_caller():
                content, is_still_open = read(draft)
            if source:
                source.remember_at(target.path)
            if is_still_open and not source:
                target.follow_draft(draft)
            if content or not is_still_open:
                await self._until_done(partial(target.replace, content))
        finally:
            os.close(draft)
        self._move(request._replace(target=None), source, None)

    def _move(self, request: Request, source: MaskedFile | None, target: MaskedFile | None) -> None:
        if source and request.target:
            source.remember_at(request.target.path)
        if target and request.flags & EXCHANGE:
            target.remember_at(request.source.path)
        self._keys.ledger.save()
        request.carry_out()
        for file in filter(None, (source, target)):
            if not file.follow_own_move():
                self._drop(file, "it was deleted")
        self._finder.is_stale = True
        self._wake.set()

    async def _bring_back(self, request: Request, path: str) -> bool:
        """The new file gets its keys before it takes the name, so the name never leads to stand-ins."""
        entry, draft = self._keys.entries_of(path)[-1], request.source.path
        if not request.source.is_at(draft):
            return False
        await self._mask({draft: Place(path, entry.login, entry.project)})
        self._copies.pop(draft, None)
        return bool(self._file_at(request.source)) and await self._carry_out(request)

    def _remember_move(self, old: str, new: str) -> None:
        """First, or a kill could leave a file where the next start does not look."""
        for file in self._files:
            if is_within(file.path, old):
                file.remember_at(new + file.path[len(old) :])
        self._keys.ledger.save()


async def _is_busy(step: Callable[[], Awaitable[None]]) -> bool:
    try:
        await step()
    except BusyError:
        return True
    return False


def _with_mode(place: Place, handle: int) -> Place:
    return place._replace(mode=stat.S_IMODE(os.fstat(handle).st_mode))


def _git_is_writing(path: str) -> bool:
    """It writes a checkout's files before it lists them."""
    repository = search.repository_of(path)
    lock = stamp(f"{search.index_of(repository)}.lock") if repository else ()
    return bool(lock) and time.time() - lock[-1] / 1e9 < _GIT_WRITES_SECONDS
