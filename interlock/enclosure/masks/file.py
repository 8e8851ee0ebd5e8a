"""One real file and its mask, kept in step in both directions. The real file is the truth."""

import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from interlock.enclosure.files import Covers
from interlock.enclosure.masks.finding import Finder
from interlock.enclosure.masks.keys import Keys, Place, as_utf8
from interlock.enclosure.masks.merge import added, merge
from interlock.enclosure.masks.rewrite import BusyError, is_open_elsewhere, path_of, read, rewrite
from interlock.enclosure.masks.search import is_seen_uncovered, other_paths
from interlock.system.stamp import stamp
from interlock.taint.stand_ins import marks_in

PATIENCE_SECONDS = 1.0
"""A file that stays open and unchanged for so long is not in the middle of being saved."""
UNREAD_SECONDS = 2.0
"""How long a program may take between reading a file and saving its edit."""
_TICK_NS = 20_000_000
"""Two writes within one tick of the kernel's clock leave the same stamp."""
_OTHERS = 0o077


class Surroundings(NamedTuple):
    """What the masked files of one enclosure share."""

    covers: Covers
    keys: Keys
    finder: Finder
    tell: Callable[[str], None]


def hold(path: str, folder: int | None = None) -> int:
    return os.open(path, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)


class MaskedFile:
    """Methods raise OSError and InterlockError. Nothing is lost then, and they can be called again."""

    def __init__(
        self, around: Surroundings, place: Place, real: int, content: bytes, view: bytes, *, late: bool
    ) -> None:
        """It takes over `real`, which holds `content`. A `late` one is covered while programs run."""
        self.place, self.real = place, real
        self.paths: set[str] = set()
        """All by which the inside reaches it."""
        self._draft: int | None = None
        self._covers, self._keys, self._finder, self._tell = around
        self._is_late = late
        self._view = self._view_last_read = view
        """What the mask held when the two were last in step."""
        self._on_disk, self._on_disk_view = content, view
        self._shown_at = self._changed_at = 0.0
        self._stamps: tuple[tuple[int, ...], ...] = ()
        self._is_in_step = False
        status = os.fstat(real)
        self._mode = stat.S_IMODE(status.st_mode)
        self._name, made = self._covers.new()
        made.touch(0o600)
        made.write_bytes(view)
        with suppress(OSError):
            os.chown(made, status.st_uid, status.st_gid)
        made.chmod(self._mode)
        os.utime(made, ns=(status.st_atime_ns, status.st_mtime_ns))
        self.mask = hold(str(made))
        self._finder.changes.watch(str(made))

    @property
    def path(self) -> str:
        return self.place.path

    @property
    def on_disk(self) -> bytes:
        return self._on_disk

    def cover(self, path: str) -> None:
        """The mask grants no more than the file did."""
        namespaces = self._covers.namespaces
        for each in (path, *other_paths(path, self._finder.roots, self._tell)):
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                inside = namespaces.seen_inside(each)
                if self._is_at(each) and not os.path.samestat(inside.lstat(), os.fstat(self.mask)):
                    is_ours = os.geteuid() in (0, os.fstat(self.real).st_uid) or os.access(each, os.W_OK)
                    is_writable = is_ours and not os.statvfs(inside).f_flag & os.ST_RDONLY
                    namespaces.bind(self._name, each, writable=is_writable)
                self.paths.add(each)

    def follow_own_move(self) -> bool:
        """To where it is now. False if it has been deleted."""
        for path in (self.path, os.readlink(path_of(self.real)), *self.paths):
            if self._is_at(path):
                if path != self.path:
                    self.remember_at(path)
                    self.place, self._is_in_step = self.place._replace(path=path), False
                    self.paths.clear()
                    self.cover(path)
                return True
        return False

    def follow(self) -> bool:
        """The same, or else to the file that an editor outside has put in its place."""
        if self.follow_own_move():
            return True
        try:
            successor = hold(self.path)
        except OSError:
            return False
        if not stat.S_ISREG(os.fstat(successor).st_mode):
            os.close(successor)
            return False
        os.close(self.real)
        self.real, self.paths = successor, set()
        self.cover(self.path)
        return True

    def remember_at(self, path: str) -> None:
        self._keys.ledger.add(entry._replace(path=path) for entry in self._keys.entries_of(self.path))

    def wants_sync(self) -> bool:
        files = (self.real, self.mask, *filter(None, [self._draft]))
        stamps = tuple(stamp(path_of(each)) for each in files)
        if stamps != self._stamps:
            self._stamps, self._changed_at, self._is_in_step = stamps, time.monotonic(), False
        return not self._is_in_step

    def look_again(self) -> None:
        self._is_in_step = False

    def unsaved(self) -> bytes:
        return added(self._view, read(self.mask)[0])

    def is_half_written(self) -> bool:
        written, is_being_written = read(self.mask)
        return is_being_written and not written.startswith(self._view)

    def follow_draft(self, draft: int) -> None:
        """A file that is renamed over it while still open may have more written to it."""
        if self._draft:
            os.close(self._draft)
        self._draft = os.dup(draft)

    async def sync(self) -> None:
        """Saves what was written inside, and shows what was written outside."""
        self.wants_sync()
        is_recent = any(time.time_ns() - each[-1] < _TICK_NS for each in self._stamps)
        insist = self._is_settled()
        self._sync_mode()
        self._take_draft()
        written, is_being_written = read(self.mask)
        # Whoever has emptied it and keeps it open has yet to write it again.
        if is_being_written and not (insist and written.startswith(self._view)):
            raise BusyError
        await self._save(written, insist=insist)
        self._view = written
        self._show(written, insist=insist)
        self._is_in_step = not (is_recent or self._draft or self._is_held_back())

    async def replace(self, written: bytes) -> None:
        """As if a file with this content were renamed over it. If that fails, nothing has changed."""
        await self.sync()
        await self._save(written, insist=self._is_settled())
        self._is_in_step = False
        # If somebody inside has written meanwhile, the next sync joins the two.
        with suppress(OSError):
            self._show(written, insist=True)

    def close(self) -> None:
        for each in filter(None, (self.real, self.mask, self._draft)):
            os.close(each)

    async def _save(self, written: bytes, *, insist: bool) -> None:
        current, is_being_written = read(self.real)
        if is_being_written and not insist:
            raise BusyError
        if (written, current) == (self._view, self._on_disk) and not marks_in(as_utf8(current)):
            return
        if current != self._on_disk:
            await self._finder.learn({self.place: current})
            swaps = await self._keys.swaps_for({self.path: current})
            self._on_disk, self._on_disk_view = current, self._keys.hide(current, swaps, self.place)
        merged, displaced = merge(self._base_of(written), written, self._on_disk_view)
        if self._is_late and not is_seen_uncovered(self.real, self._covers.namespaces):
            # It may be open in another enclosure.
            self._is_late = is_open_elsewhere(self.real)
            if self._is_late and not insist:
                raise BusyError
        wanted = await self._keys.restore(merged, self.place, only_from=current if self._is_late else None)
        if wanted != current:
            if not self._is_at(self.path):
                raise BusyError
            # A key that has gone back must be hidden again at the next start, whatever happens from here.
            self._keys.ledger.save()
            rewrite(self.real, current, wanted, insist=insist, record=self.path)
        self._on_disk, self._on_disk_view = wanted, merged
        if written != self._view:
            self._shown_at = 0.0
        if displaced:
            self._tell(
                f"{self.path} was changed in the same place inside and outside. The change from outside "
                f"stands, and not this one: {displaced.decode('utf-8', 'replace').strip()}"
            )

    def _base_of(self, written: bytes) -> bytes:
        """What the writer set out from. It cannot mean to undo an edit that nobody inside has read yet."""
        return (
            self._view_last_read if self._is_unread() and not written.startswith(self._view) else self._view
        )

    def _is_unread(self) -> bool:
        return time.monotonic() - self._shown_at < UNREAD_SECONDS and not os.fstat(self.mask).st_atime_ns

    def _show(self, written: bytes, *, insist: bool) -> None:
        if self._on_disk_view == self._view:
            return
        if self._on_disk_view != written:
            self._view_last_read = self._view_last_read if self._is_unread() else written
            self._shown_at = time.monotonic()
            # The next read inside sets the access time.
            os.utime(path_of(self.mask), ns=(0, os.fstat(self.mask).st_mtime_ns))
        rewrite(self.mask, self._view, self._on_disk_view, insist=insist)
        self._view = self._on_disk_view

    def _is_settled(self) -> bool:
        return time.monotonic() - self._changed_at > PATIENCE_SECONDS

    def _is_held_back(self) -> bool:
        return self._is_late and bool(self._keys.stand_ins_left(self._on_disk))

    def _take_draft(self) -> None:
        if self._draft:
            content, is_being_written = read(self._draft)
            if not is_being_written:
                rewrite(self.mask, read(self.mask)[0], content, insist=True)
                os.close(self._draft)
                self._draft = None

    def _sync_mode(self) -> None:
        """The inside can keep other users out, but not let them in."""
        outside, inside = (stat.S_IMODE(os.fstat(each).st_mode) for each in (self.real, self.mask))
        if outside != self._mode:
            self.place = self.place._replace(mode=outside)
            wanted = outside
        else:
            wanted = inside & ~(_OTHERS & ~self.place.mode)
            if wanted != inside:
                self._tell(f"{self.path} holds keys, so only a chmod outside opens it to other users.")
        for handle, mode in ((self.real, outside), (self.mask, inside)):
            if mode != wanted:
                os.chmod(path_of(handle), wanted)
        self._mode = wanted

    def _is_at(self, path: str) -> bool:
        try:
            return os.path.samestat(os.lstat(path), os.fstat(self.real))
        except OSError:
            return False
