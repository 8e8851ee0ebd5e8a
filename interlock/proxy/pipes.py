"""Descriptors, read and written straight from the event loop's callbacks."""

import asyncio
import contextlib
import fcntl
import os
import select
import sys
import termios
from collections import deque
from collections.abc import Callable

from interlock.proxy.tasks import Backpressure

CONGESTED_BYTES = 4 * 1024 * 1024
_HANG_UP_SECONDS = 1.0
_SMALL = 64 * 1024
_LARGE = 1024 * 1024


def _enlarge(descriptor: int) -> None:
    """Let a large message cross a pipe in one go. Done on first need, since pipe memory has a quota."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _LARGE)


class PipeReader:
    def __init__(
        self,
        descriptor: int,
        on_data: Callable[[bytes], None],
        on_end: Callable[[], None],
        backpressure: Backpressure,
    ) -> None:
        self._descriptor = descriptor
        self._on_data = on_data
        self._on_end = on_end
        self._backpressure = backpressure
        self._loop = asyncio.get_running_loop()
        self._size = _SMALL
        self._enlarged = self._watching = self._closed = False
        os.set_blocking(descriptor, False)
        backpressure.on_change = self._follow_backpressure
        self._follow_backpressure()

    def drain(self) -> None:
        """Take what a process that has ended left in the pipe."""
        for _ in range(_LARGE // _SMALL + 2):
            if self._closed or not self._read():
                return

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._loop.remove_reader(self._descriptor)
            os.close(self._descriptor)

    def _follow_backpressure(self) -> None:
        if self._closed:
            return
        if self._backpressure.released.is_set():
            self._loop.add_reader(self._descriptor, self._read)
        else:
            self._loop.remove_reader(self._descriptor)
            if not self._watching:
                self._watching = True
                self._loop.call_later(_HANG_UP_SECONDS, self._watch_for_hang_up)

    def _watch_for_hang_up(self) -> None:
        """A writer that has gone must be noticed even under backpressure. It can have left only a pipeful."""
        self._watching = False
        if self._closed or self._backpressure.released.is_set():
            return
        poller = select.poll()
        poller.register(self._descriptor, getattr(select, "POLLRDHUP", select.POLLHUP))
        if poller.poll(0):
            self.drain()
        self._follow_backpressure()

    def _read(self) -> bool:
        try:
            chunk = os.read(self._descriptor, self._size)
        except BlockingIOError:
            return False
        except OSError:
            chunk = b""
        if not chunk:
            self.close()
            self._on_end()
            return False
        # A large buffer costs a system call to allocate, so it is kept for large messages.
        self._size = _LARGE if len(chunk) >= _SMALL and b"\n" not in chunk else _SMALL
        if self._size == _LARGE and not self._enlarged:
            self._enlarged = True
            _enlarge(self._descriptor)
        self._on_data(chunk)
        return True


class PipeWriter:
    def __init__(
        self, descriptor: int, on_congestion: Callable[[bool], None], on_broken: Callable[[], None]
    ) -> None:
        self.unsent = 0
        self.was_read = False
        """Once closed: the reader was sent something, and took all of it."""
        self._wrote = False
        self._descriptor = descriptor
        self._on_congestion = on_congestion
        self._on_broken = on_broken
        self._loop = asyncio.get_running_loop()
        self._queue: deque[memoryview] = deque()
        self._enlarged = self._congested = self._closed = False
        os.set_blocking(descriptor, False)

    def write_line(self, data: bytes) -> None:
        if self._closed:
            return
        sent = 0
        if not self._queue:
            if len(data) > _SMALL and not self._enlarged:
                self._enlarged = True
                _enlarge(self._descriptor)
            try:
                if (sent := os.writev(self._descriptor, (data, b"\n"))) > len(data):
                    self._wrote = True
                    return
            except BlockingIOError:
                pass
            except OSError:
                self._break()
                return
            self._loop.add_writer(self._descriptor, self._flush)
        self._queue += (memoryview(data)[sent:], memoryview(b"\n"))
        self.unsent += len(data) + 1 - sent
        if self.unsent > CONGESTED_BYTES:
            self._set_congested(True)

    def close(self) -> None:
        if not self._closed:
            self._closed, self.unsent = True, 0
            with contextlib.suppress(OSError):
                unread = fcntl.ioctl(self._descriptor, termios.FIONREAD, bytes(4))
                self.was_read = self._wrote and not any(unread)
            self._queue.clear()
            self._loop.remove_writer(self._descriptor)
            os.close(self._descriptor)
            self._set_congested(False)

    def _flush(self) -> None:
        try:
            while self._queue:
                sent = os.write(self._descriptor, self._queue[0])
                self.unsent -= sent
                if sent < len(self._queue[0]):
                    self._queue[0] = self._queue[0][sent:]
                    return
                self._queue.popleft()
        except BlockingIOError:
            return
        except OSError:
            self._break()
            return
        self._loop.remove_writer(self._descriptor)
        self._set_congested(False)

    def _set_congested(self, congested: bool) -> None:
        if congested != self._congested:
            self._congested = congested
            self._on_congestion(congested)

    def _break(self) -> None:
        self.close()
        self._on_broken()
