"""Read the taint that Interlock 0.1 saved, whose scope process may still be running and adding to it.

After the header, each line is a sealed batch of secrets, with the time at which each was last seen. The file
is never changed here, so that process loses nothing. It goes when all in it has expired, or is forgotten.
"""

import base64
import time
from pathlib import Path

from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from interlock.model.operations import Scope
from interlock.model.secret import HeldSecret
from interlock.scope.place import DEFAULT_SCOPE, SOCKET
from interlock.scope.store import damaged
from interlock.system.stamp import stamp
from interlock.trace.packing import unpacker

TAINT = "taint.sealed"
_HEADER = b"interlock-taint 1"


def old_folders(folder: Path) -> list[Path]:
    """Hooks with a policy and no --scope each had a scope of their own, and are now in the default one."""
    by_policy = f"{DEFAULT_SCOPE}-{'[0-9a-f]' * 8}"
    return [folder, *(sorted(folder.parent.glob(by_policy)) if folder.name == DEFAULT_SCOPE else ())]


class OldTaint:
    def __init__(self, folder: Path, scope: str, key: bytes) -> None:
        self._scope, self._key = scope, key
        self._stamps: dict[Path, tuple[int, ...]] = {
            old / TAINT: ()
            for old in old_folders(folder)
            if (old / TAINT).exists() or (old / SOCKET).exists()
        }

    def read(self, ttl: float) -> list[tuple[float, HeldSecret]]:
        """All that has not expired in the files that have changed, with when it was last seen."""
        if not self._stamps:
            return []
        stamps = {path: stamp(path) for path in self._stamps}
        changed = [path for path in stamps if stamps[path] != self._stamps[path]]
        found = [seen for path in changed for seen in self._read(path, ttl)]
        self._stamps = stamps
        return found

    def _read(self, path: Path, ttl: float) -> list[tuple[float, HeldSecret]]:
        box, read_batch = SecretBox(self._key), unpacker(list[tuple[float, HeldSecret]])
        try:
            # Another member's policy may keep it for longer than this one's.
            if path.stat().st_mtime + max(ttl, Scope().taint_ttl) <= time.time():
                path.unlink()
            lines = path.read_bytes().split(b"\n")[:-1]
            if lines[:1] != [_HEADER]:
                raise ValueError
            batches = [read_batch(box.decrypt(base64.b64decode(line))) for line in lines[1:]]
        except FileNotFoundError:
            return []
        except (ValueError, CryptoError):
            raise damaged(path, self._scope) from None
        oldest = time.time() - ttl
        return [(seen, held) for batch in batches for seen, held in batch if seen > oldest]
