"""File locks, which the kernel frees however their holder ends."""

import fcntl
import os
import time
from collections.abc import Callable
from pathlib import Path

from interlock.system.home import open_private

RUNNING, STARTING = "running.lock", "starting.lock"
_POLL_SECONDS = 0.01


def take_lock(path: Path, seconds: float, *, unless: Callable[[], bool] = bool) -> int | None:
    """The descriptor that holds the lock. None when time is up, or as soon as `unless` is true."""
    descriptor, deadline = open_private(path, os.O_RDWR), time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline or unless():
                os.close(descriptor)
                return None
            time.sleep(_POLL_SECONDS)
        else:
            return descriptor
