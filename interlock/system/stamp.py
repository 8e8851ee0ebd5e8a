"""Tell that a file has changed, without reading it."""

import os


def stamp(path: str | os.PathLike[str]) -> tuple[int, ...]:
    """Empty for a file that is missing."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
