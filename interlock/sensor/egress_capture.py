"""The pcap beside a recording."""

import contextlib
import os
import time
from pathlib import Path

from msgspec.structs import replace

from interlock.model.decision import Decision
from interlock.model.errors import InterlockError
from interlock.model.events import Egress, Event, SocketEvent
from interlock.model.policy import Policy
from interlock.system.home import make_private_folder, open_private
from interlock.trace.capture.writer import CaptureWriter


class EgressCapture:
    def __init__(self, folder: Path, session_id: str, policy: Policy) -> None:
        self._reveal = policy.sensor.pcap_plaintext
        self._started = time.monotonic()
        try:
            self._path, descriptor = _create(make_private_folder(folder), session_id)
            self._file = open(descriptor, "wb", buffering=0)  # noqa: SIM115
            self._writer = CaptureWriter(self._file, session_id, started_at=time.time(), reveal=self._reveal)
        except OSError as error:
            raise InterlockError(
                f"Cannot record in {folder}: {error.strerror}.",
                "Give --record a folder that you can write to.",
            ) from None

    def write(self, event: Event, decision: Decision) -> str:
        """Returns what went wrong, once. The trace is the record; this only shows it to other tools."""
        is_plaintext = isinstance(event, Egress) and event.via == "tls"
        if self._file.closed or not isinstance(event, SocketEvent) or (is_plaintext and not self._reveal):
            return ""
        try:
            self._writer.write(replace(event, t=time.monotonic() - self._started), decision)
        except OSError as error:
            self.close()
            return f"Cannot write {self._path} ({error.strerror}), so it ends here."
        return ""

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._file.close()


def _create(folder: Path, session_id: str) -> tuple[Path, int]:
    path, flags = folder / f"{session_id.replace('/', '-')}.pcap", os.O_WRONLY | os.O_EXCL
    try:
        return path, open_private(path, flags)
    except FileExistsError:
        # Two guards of one session share its id.
        path = path.with_suffix(f".{os.urandom(4).hex()}.pcap")
        return path, open_private(path, flags)
