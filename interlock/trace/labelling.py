"""Set a label in a session's header. Event lines are copied as they are, so no key is needed."""

import fcntl
import gzip
import io
import os
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from pathlib import Path

from interlock.model.errors import InterlockError
from interlock.system.home import open_private
from interlock.trace.format import is_gzip, json_line, read_lines, split_header
from interlock.trace.reader import READ_ERRORS, describe_read_error, session_id_of
from interlock.trace.session import Label


def _relabelled(
    file: io.BufferedReader, path: Path, label: Label | None, only: Collection[str], labelled: list[str]
) -> Iterator[bytes]:
    count = 0
    for line in read_lines(file):
        rest, header = split_header(line)
        count += header is not None
        if not count and line.strip():
            raise InterlockError(f"{path} is not an Interlock trace.", "It was left as it is.")
        if header is None or (only and session_id_of(header, str(path), count) not in only):
            yield line
            continue
        labelled.append(session_id_of(header, str(path), count))
        if label:
            header["label"] = label
        else:
            header.pop("label", None)
        yield (rest + b"\n" if rest else b"") + json_line(header)


def _lock(file: io.BufferedReader, path: Path) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        # The recorder would go on writing to the file that was replaced.
        raise InterlockError(f"{path} is still being recorded.", "Label it once its session ends.") from None
    except OSError:
        pass  # this file system has no locks


def label_trace(path: Path, label: Label | None, only: Collection[str] = ()) -> list[str]:
    """Label every session in `path`, or `only` those. Returns their ids. The file is replaced all at once."""
    labelled: list[str] = []
    real = path.resolve()
    draft = real.with_name(f".{real.name}.{os.urandom(6).hex()}")
    try:
        with real.open("rb") as file, open(open_private(draft, os.O_WRONLY | os.O_EXCL), "wb") as raw:
            _lock(file, path)
            with gzip.GzipFile("", "wb", 6, raw) if is_gzip(file) else nullcontext(raw) as output:
                output.writelines(_relabelled(file, path, label, only, labelled))
            raw.flush()
            os.fsync(raw.fileno())
        if labelled:
            os.replace(draft, real)
    except READ_ERRORS as error:
        cause = error.strerror if isinstance(error, OSError) and error.errno else describe_read_error(error)
        raise InterlockError(
            f"Cannot label {path}: {str(cause).rstrip('.')}.", "It was left as it is."
        ) from None
    finally:
        draft.unlink(missing_ok=True)
    return labelled
